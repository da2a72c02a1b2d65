"""The auditor's list: rows that lie outside the interval which all the other rows predict for them."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from linmod.arrays import Matrix
from linmod.data.output import frame_of
from linmod.diagnostics.flagged import largest
from linmod.diagnostics.influence import Influence, Scale
from linmod.diagnostics.refit import CANCELLED, exact_scale
from linmod.fit import Fit
from linmod.inference.distributions import t_critical, t_p_value
from linmod.inference.options import check_count
from linmod.inference.rowwise import copies
from linmod.rows import Rows


@dataclass(frozen=True, eq=False)
class Exceptions:
    table: pl.DataFrame  # worst first
    count: int  # of all rows outside their intervals, which is more than the table has if `top` cut it
    by_chance: float  # how many a true model would leave outside
    level: float


def exceptions(fit: Fit, level: float = 0.95, top: int | None = None) -> Exceptions:
    top = None if top is None else check_count("top", top, 1)
    found = _exceptions(fit, Scale.of(fit), level, top)
    if (found.table["rstudent"].abs() > math.sqrt(fit.df_residual / CANCELLED)).any():
        return _exceptions(fit, exact_scale(fit), level, top)
    return found


def _exceptions(fit: Fit, scale: Scale, level: float, top: int | None) -> Exceptions:
    critical = t_critical(level, scale.df - 1)

    def worst(table: Matrix) -> Matrix:
        return table[:, largest(np.abs(table[-1]), top)]

    def outside(rows: Rows) -> tuple[float, list[Matrix]]:
        each, precision, counts = Influence(rows, scale), rows.selection.precision, copies(rows)
        rstudent = each.rstudent
        places = np.flatnonzero(np.abs(rstudent) > critical)
        free = each.free[places]
        error = each.sigma[places] / np.sqrt(free if precision is None else free * precision[places])
        gap = rows.residuals[places] / free
        table = np.array([rows.selection.positions[places], rows.response[places], gap, error, rstudent[places]])
        return len(places) if counts is None else float(counts[places].sum()), [table if top is None else worst(table)]

    def merge(a: tuple[float, list[Matrix]], b: tuple[float, list[Matrix]]) -> tuple[float, list[Matrix]]:
        return a[0] + b[0], a[1] + b[1] if top is None else [worst(np.hstack(a[1] + b[1]))]

    count, tables = fit.fold(outside, merge)
    positions, actual, gap, error, rstudent = worst(np.hstack(tables))
    expected, as_far_out = actual - gap, fit.nobs * t_p_value(rstudent, scale.df - 1)
    columns = {
        "row": fit.ids(positions.astype(np.int64)),
        "actual": actual,
        "expected": expected,
        "lower": expected - critical * error,
        "upper": expected + critical * error,
        "gap": gap,
        "rstudent": rstudent,
        "p_adjusted": np.minimum(as_far_out, 1),
        "by_chance": as_far_out,
    }
    return Exceptions(frame_of(columns), round(count), fit.nobs * (1 - level), level)
