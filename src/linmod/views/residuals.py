"""The clouds of residuals, leverage and influence."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from linmod.arrays import Vector
from linmod.diagnostics.influence import Influence, Scale, has_residuals
from linmod.fit import Fit
from linmod.inference.rowwise import copies
from linmod.rows import Rows
from linmod.views.clouds import FINE, Cloud, Scatter
from linmod.views.passes import clouds


def _row_numbers(each: Influence) -> Vector:
    return each.rows.selection.positions.astype(np.float64) + 1


_VIEWS: dict[str, Callable[[Influence], Scatter]] = {
    "residuals": lambda each: Scatter(each.rows.fitted, each.residuals),
    "qq": lambda each: Scatter(np.zeros(len(each.hat)), each.rstandard, shape=(2, 4 * FINE)),
    "scale_location": lambda each: Scatter(each.rows.fitted, np.sqrt(np.abs(each.rstandard))),
    "cooks": lambda each: Scatter(_row_numbers(each), each.cooks_d),
    "leverage": lambda each: Scatter(each.hat, each.rstandard),
    "cooks_leverage": lambda each: Scatter(each.hat / each.free, each.cooks_d),
    "actual": lambda each: Scatter(each.rows.fitted, each.rows.response),
    "studentized": lambda each: Scatter(each.rows.fitted, each.rstudent),
    "order": lambda each: Scatter(_row_numbers(each), each.residuals),
}


def residual_cloud(fit: Fit, name: str, *others: str) -> Cloud:
    """The `others` are made in the same pass, for later."""
    return clouds(fit, "residuals", [name, *others], partial(_scatters, Scale.of(fit)))[0]


def prepare_diagnostics(fit: Fit) -> None:
    """Make in one pass the clouds that illustrate the checks."""
    if has_residuals(fit):
        residual_cloud(fit, "residuals", "scale_location", "qq", "studentized", "leverage", "cooks")


def _scatters(scale: Scale, rows: Rows, names: Sequence[str]) -> Iterator[Scatter]:
    each = Influence(rows, scale)
    return (_VIEWS[name](each) for name in names)


def residual_counts(fit: Fit, edges: Vector) -> Vector:
    """The observations in each bar. As in R, a bar includes its right edge."""

    def task(rows: Rows) -> Vector:
        bars = np.searchsorted(edges[1:-1], rows.weighted_residuals)
        return np.bincount(bars, copies(rows), len(edges) - 1).astype(np.float64)

    return fit.fold(task, np.add)
