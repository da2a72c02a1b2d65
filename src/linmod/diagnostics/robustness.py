"""Does each coefficient's conclusion survive HC3 errors, deleting any one row, and deleting the flagged rows?"""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from linmod.arrays import Mask, Vector
from linmod.data.output import frame_of
from linmod.diagnostics.changes import Change, Removed, without_rows
from linmod.diagnostics.deletions import Conclusions, Deletions
from linmod.diagnostics.findings import SIGNIFICANCE
from linmod.diagnostics.flagged import Cutoffs, flag
from linmod.diagnostics.influence import Influence, Scale, directions, has_residuals, unit_errors
from linmod.diagnostics.refit import CANCELLED, exact_scale
from linmod.diagnostics.robust import hc3_errors, inflation
from linmod.fit import Fit
from linmod.inference.coefficients import tidy
from linmod.inference.distributions import check_level, t_critical, t_p_value
from linmod.inference.rowwise import scaled, widest_strip
from linmod.rows import Rows

_FEWEST_SCREENED = 100  # levels


def robustness(fit: Fit, level: float = 1 - SIGNIFICANCE, cutoffs: Cutoffs | None = None) -> pl.DataFrame:
    limits = cutoffs or Cutoffs.of(fit)
    return fit.remember(f"robustness {check_level(level)} {limits}", lambda: _robustness(fit, level, limits)).clone()


def _one_pass(fit: Fit, tests: Conclusions, cutoffs: Cutoffs) -> tuple[Deletions, Change]:
    def task(rows: Rows) -> tuple[Deletions, Removed]:
        each = Influence(rows, tests.scale)
        return tests.deletions(each), Removed.of(rows, flag(each, cutoffs, tests.along))

    found, removed = fit.fold(task, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    is_settled = (np.minimum(found.high, -found.low) >= tests.negligible) | (found.size == np.inf)
    if tests.negligible[~is_settled].any():
        return _one_pass(fit, replace(tests, negligible=tests.negligible * is_settled), cutoffs)
    return found, without_rows(fit, removed)


def _negligible(fit: Fit) -> Vector:
    """For the levels of a wide factor, a move that their own rows nearly always pass in both directions."""
    strip, negligible = widest_strip(fit.design.layout), np.zeros(fit.solution.width)
    if strip is not None and len(strip.positions) >= _FEWEST_SCREENED and has_residuals(fit):
        negligible[strip.positions] = 2 * fit.sigma / math.sqrt(fit.nobs)
    return negligible[fit.solution.kept]


def _remaining_squares(fit: Fit, tests: Conclusions, cutoffs: Cutoffs, step: Vector) -> float:
    """The residual sum of squares without the flagged rows, summed afresh."""
    change = fit.solution.shifted_inverse @ step

    def task(rows: Rows) -> float:
        left = (rows.residuals - rows.matrix.times(change)) * ~flag(Influence(rows, tests.scale), cutoffs, tests.along)
        return float(np.dot(left, scaled(left, rows.selection.weights)))

    return fit.fold(task, float.__add__)


def _robustness(fit: Fit, level: float, cutoffs: Cutoffs) -> pl.DataFrame:
    solution, own, scale = fit.solution, tidy(fit), Scale.of(fit)
    kept, unit, widening = solution.kept, unit_errors(solution), inflation(fit)
    estimate = solution.coefficients[kept]
    df = min(fit.covariance.df, scale.df - 1)
    critical, significant = t_critical(level, df) * widening[kept], own["p_value"][kept] < 1 - level
    tests = Conclusions(scale, directions(fit), estimate / unit, critical, significant, _negligible(fit))

    found, rest = _one_pass(fit, tests, cutoffs)
    if rest.rss < CANCELLED * solution.rss:
        found = _one_pass(fit, replace(tests, scale=exact_scale(fit)), cutoffs)[0]
        rest = replace(rest, rss=_remaining_squares(fit, tests, cutoffs, rest.step))
    without, errors = rest.coefficients(solution)

    def by_column(values: Vector, known: Mask) -> Vector:
        spread = np.full(solution.width, np.nan)
        spread[kept] = np.where(known, values, np.nan)
        return spread

    is_bounded, has_tests = np.isfinite(found.size), np.isfinite(critical * scale.sigma)
    worst = np.full(solution.width, -1)
    worst[kept] = found.worst if has_residuals(fit) else -1
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {
            "term": pl.Series(own["term"], dtype=pl.String),
            "estimate": own["estimate"],
            "p_value": own["p_value"],
            "p_robust": t_p_value(own["estimate"] / hc3_errors(fit), scale.df),
            "loo_low": by_column(estimate - found.high * unit, is_bounded),
            "loo_high": by_column(estimate - found.low * unit, is_bounded),
            "flips": pl.Series(by_column(found.flips, has_tests), nan_to_null=True).cast(pl.Int64),
            "worst_row": fit.ids(np.maximum(worst, 0)).scatter(np.flatnonzero(worst < 0), None),
            "estimate_without_flagged": without,
            "p_without_flagged": t_p_value(without / (errors * widening), min(rest.df, fit.covariance.df)),
        }
    return frame_of(columns)
