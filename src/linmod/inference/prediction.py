"""Predictions, with intervals and a flag for extrapolation."""

from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np
import polars as pl

from linmod.arrays import Mask, Vector
from linmod.data.ids import naming_rows
from linmod.data.source import Batch, RowColumns, RowFrame, Source
from linmod.design.learn import columns_of
from linmod.design.request import expression_for
from linmod.design.selection import Selection, checked_weights, complete_rows
from linmod.errors import choose, counted, warn
from linmod.fit import Covariance, Fit, batch_rows
from linmod.inference.distributions import check_level, t_critical
from linmod.inference.new_data import estimable, id_in, needed_columns, new_rows, predictor_nodes
from linmod.rows import Rows

INTERVALS = ("confidence", "prediction")
_UNDETERMINED = "(undetermined)"


def greatest_reach(fit: Fit) -> float:
    """The largest x'(X'WX)⁻¹x among the fitted rows. A new row beyond it is an extrapolation."""
    return fit.remember(
        "greatest_reach", lambda: fit.fold(lambda rows: float(rows.counted(rows.reach).max(initial=0)), max)
    )


@dataclass(frozen=True, eq=False)
class _Intervals:
    covariance: Covariance
    critical: float
    noise: float  # σ² for a prediction interval, 0 for a confidence interval
    greatest_reach: float

    def around(self, center: Vector, rows: Rows) -> dict[str, Any]:
        selection, covariance = rows.selection, self.covariance
        if covariance.middle is None:
            variance = covariance.scale * rows.reach
        else:
            variance = covariance.std_errors(rows.whitened().T) ** 2
        if self.noise:
            with np.errstate(divide="ignore"):
                variance = variance + self.noise / (1.0 if selection.precision is None else selection.precision)
        margin = self.critical * np.sqrt(variance)
        beyond = (rows.reach > self.greatest_reach * (1 + 1e-8)) | np.isnan(center)
        return {
            "lower": selection.spread(center - margin),
            "upper": selection.spread(center + margin),
            "extrapolated": _flags(selection, beyond),
        }


def _flags(selection: Selection, flags: Mask) -> pl.Series:
    if selection.kept is None:
        return pl.Series(flags)
    return pl.Series(selection.spread(flags.astype(np.float64)), nan_to_null=True).cast(pl.Boolean)


def predict(
    fit: Fit, new: Source | None, interval: str | None = None, level: float = 0.95, weights: Any = None
) -> RowFrame:
    """One row per row of `new`, or of the fitted data: fit, and with an interval lower, upper, extrapolated."""
    check_level(level)
    intervals = None
    if interval is not None:
        interval = choose("interval", interval, INTERVALS)
        noise = fit.sigma**2 if interval == "prediction" else 0.0
        intervals = _Intervals(fit.covariance, t_critical(level, fit.covariance.df), noise, greatest_reach(fit))
    source, request = fit.source if new is None else new, fit.design.request
    scorer, nodes = fit.scorer(source), predictor_nodes(fit)
    columns = list(fit.columns) if new is None else needed_columns(fit, nodes, new)
    if weights is not None:
        if not isinstance(weights, str):
            source, weights = source.with_values("(new weights)", weights), "(new weights)"
        nodes["(weights)"] = expression_for(weights, source)
        columns = list(dict.fromkeys(columns + columns_of([nodes["(weights)"]], source)))
    elif interval == "prediction" and request.weights is not None and new is not None:
        warn("the fit is weighted, and these intervals are for new rows of weight 1. Pass weights= to predict.")
    is_fitted, is_deficient = new is None, fit.solution.rank < fit.solution.width

    def rows_of(batch: Batch) -> Rows:
        return scorer.rows(batch) if is_fitted else new_rows(scorer, nodes, batch)

    def task(batch: Batch) -> RowColumns:
        rows = rows_of(batch)
        if "(weights)" in nodes:
            given = complete_rows({"(weights)": nodes["(weights)"]}, scorer.design.learned, batch)
            precision = given.spread(np.asarray(checked_weights("weights", nodes["(weights)"], given)))
            rows.selection.precision = np.asarray(rows.selection.of(precision))
        center, extra = rows.fitted, {}
        if is_deficient:
            determined = estimable(rows)
            center, extra[_UNDETERMINED] = np.where(determined, center, np.nan), _flags(rows.selection, ~determined)
        return {"fit": rows.selection.spread(center), **(intervals.around(center, rows) if intervals else {}), **extra}

    def undetermined(batch: Batch) -> int:
        return int((~estimable(rows_of(batch))).sum())

    size, count = batch_rows(fit.design.layout, scorer.compiled), 0
    with naming_rows(source, id_in(fit, source)):
        table = source.per_row(columns, task, size)
        if is_deficient and (not is_fitted or fit.tally.zero_weight):  # a row that counted in the fit is determined
            if isinstance(table, pl.DataFrame):
                count = int(table[_UNDETERMINED].sum())
            else:
                count = source.fold(columns, undetermined, add, size)
    if count:
        warn(
            f"the prediction is null for {counted(count, 'row')} that the fitted data cannot determine, such as "
            "a combination of levels that never occurred. See the model's .aliased, and simplify it."
        )
    return table.drop(_UNDETERMINED) if is_deficient else table
