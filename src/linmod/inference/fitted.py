"""Results about the rows that a model was fitted on."""

from collections.abc import Callable
from operator import add

import numpy as np
import polars as pl

from linmod.arrays import Indices, Matrix, Vector
from linmod.data.source import RowFrame
from linmod.fit import Fit
from linmod.reductions import quantiles
from linmod.rows import Rows


def fitted_values(fit: Fit) -> RowFrame:
    return fit.per_row(lambda rows: {"fitted": rows.fitted})


def residuals(fit: Fit) -> RowFrame:
    return fit.per_row(lambda rows: {"residuals": rows.residuals})


def model_matrix(fit: Fit) -> RowFrame:
    def columns(rows: Rows) -> dict[str, Matrix]:
        return dict(zip(rows.design.names, rows.design.matrix(rows.selection).columns(), strict=True))

    return fit.per_row(columns)


def residual_quartiles(fit: Fit) -> list[float]:
    """The least, the quartiles and the greatest of the weighted residuals."""

    def fold[T](task: Callable[[Vector], T], merge: Callable[[T, T], T], /) -> T:
        return fit.fold(lambda rows: task(rows.weighted_residuals), merge)

    count = fit.tally.used + fit.tally.zero_weight
    return fit.remember("residual_quartiles", lambda: list(quantiles(fold, [0, 0.25, 0.5, 0.75, 1], count).tolist()))


def residuals_by_id(fit: Fit) -> list[tuple[str, float]]:
    """Every weighted residual with its row's name; for small fits."""
    parts = fit.fold(lambda rows: [(rows.selection.positions, rows.weighted_residuals)], add)
    positions, values = (np.concatenate(each) for each in zip(*parts, strict=True))
    return list(zip(map(str, fit.ids(positions)), values.tolist(), strict=True))


def left_out(fit: Fit) -> pl.DataFrame:
    """Each row that is not an observation, and why."""
    parts = fit.fold(lambda rows: [_reasons(rows)], add) if fit.tally.used < fit.tally.read else []
    positions = np.concatenate([np.empty(0, dtype=np.int64), *(part[0] for part in parts)])
    reasons = pl.concat([pl.Series("reason", [], pl.String), *(part[1] for part in parts)])
    return pl.DataFrame([fit.ids(positions), reasons])


def _reasons(rows: Rows) -> tuple[Indices, pl.Series]:
    selection = rows.selection
    weights = selection.spread(np.ones(selection.size) if selection.weights is None else selection.weights)
    places = np.flatnonzero(~(weights > 0))
    codes, reasons = (weights[places] == 0).astype(np.intp), ["", "zero weight"]
    # Each distinct set of missing columns gets a code, so that text is built once per set and not per row.
    for name, missing in sorted(selection.missing.items()):
        lacking = missing[places]
        before, inverse = np.unique(codes[lacking], return_inverse=True)
        codes[lacking] = len(reasons) + inverse
        reasons += [f"{reasons[code]}, {name}" if code else f"missing {name}" for code in before]
    reasons[0] = "outside the subset"
    return selection.batch.start + places, pl.Series("reason", reasons).gather(codes)
