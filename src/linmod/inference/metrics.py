"""How far predictions fall from the response, on the fitted rows or on new ones."""

import math
from collections.abc import Callable
from operator import add
from typing import Any

import numpy as np

from linmod.arrays import Matrix, Vector, ones
from linmod.data.ids import naming_rows
from linmod.data.source import Batch, Source
from linmod.design.selection import checked_weights
from linmod.errors import LinmodError, counted, warn
from linmod.fit import Fit, batch_rows
from linmod.formula.evaluate import columns_used
from linmod.inference.covariance import FULL_LEVERAGE
from linmod.inference.measures import varies
from linmod.inference.new_data import estimable, id_in, needed_columns, new_rows, predictor_nodes
from linmod.inference.rowwise import copies, or_ones, scaled
from linmod.rows import Rows


def error_sums(
    errors: Vector, response: Vector, counts: Vector | None, total: Callable[[Vector], Any] = np.sum
) -> Matrix:
    """The `total` of 1, |e|, e² and |e / y|, which merge by adding. The last is not finite if a response is zero."""
    sizes = np.abs(errors)
    if counts is None:
        counts, each = ones(len(errors)), sizes
    else:
        each, response = sizes * counts, np.where(counts > 0, response, 1.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.array([total(counts), total(each), total(each * sizes), total(each / np.abs(response))])


def error_measures(sums: Vector) -> dict[str, float]:
    mae, mse, relative = (sums[1:4] / sums[0]).tolist()
    return {"mae": mae, "mse": mse, "rmse": math.sqrt(mse), "mape": 100 * relative if relative < math.inf else math.nan}


def fitted_metrics(fit: Fit) -> dict[str, Any]:
    """PRESS is weighted as the fit is, so that it compares with the total sum of squares; the others are not."""

    def task(rows: Rows) -> Vector:
        return np.append(error_sums(rows.residuals, rows.response, copies(rows)), _press(rows))

    sums = fit.fold(task, add)
    press = float(sums[-1])
    predicted = 1 - press / fit.totals.centered_squares if varies(fit) else math.nan
    return error_measures(sums) | {"press": press, "predicted_r_squared": predicted, "nobs": fit.nobs}


def _press(rows: Rows) -> float:
    """Σ w (e / (1 − h))². A row of leverage 1 cannot be predicted from the others."""
    leverage, weights = rows.leverage, rows.selection.weights
    if weights is not None:
        leverage = leverage * (weights > 0)
    if leverage.max(initial=0) > FULL_LEVERAGE:
        return math.nan
    deleted = rows.residuals / (1 - leverage)
    return float(np.dot(deleted, scaled(deleted, weights)))


def new_metrics(fit: Fit, new: Source) -> dict[str, Any]:
    """Over the new rows that have a response and a prediction. They have frequencies if they have that column."""
    terms, frequencies, scorer = fit.design.terms, fit.design.request.frequencies, fit.scorer(new)
    nodes = predictor_nodes(fit) | {str(terms.response): terms.variables[str(terms.response)]}
    if frequencies is not None and all(map(new.has, columns_used([frequencies], fit.columns))):
        nodes["(frequencies)"] = frequencies

    def task(batch: Batch) -> Vector:
        rows = new_rows(scorer, nodes, batch)
        counts = checked_weights("frequencies", nodes.get("(frequencies)"), rows.selection)
        if not (known := estimable(rows)).all():
            counts = or_ones(counts, rows) * known
        sums = error_sums(rows.residuals, rows.response, counts)
        return np.append(sums, [batch.size - rows.selection.size, np.count_nonzero(~known)])

    with naming_rows(new, id_in(fit, new)):
        sums = new.fold(needed_columns(fit, nodes, new), task, add, batch_rows(fit.design.layout, scorer.compiled))
    causes = zip(sums[-2:], ("with missing values", "that the fitted data cannot determine"), strict=True)
    skipped = " and ".join(f"{counted(count, 'row')} {cause}" for count, cause in causes if count)
    if not sums[0]:
        raise LinmodError(f"the new data has no row to score{skipped and f', only {skipped}'}. Give complete rows.")
    if skipped:
        warn(f"the metrics leave out {skipped}.")
    return error_measures(sums) | {"nobs": round(sums[0])}
