"""Does each coefficient's conclusion survive HC3 errors, deleting any one row, and deleting the flagged rows?"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from linmod.arrays import Indices, Mask, Matrix, Vector
from linmod.data.output import frame_of
from linmod.diagnostics.changes import Change, Removed, without_rows
from linmod.diagnostics.findings import SIGNIFICANCE
from linmod.diagnostics.flagged import Cutoffs, flag
from linmod.diagnostics.influence import Influence, Scale, directions, has_residuals, unit_errors
from linmod.diagnostics.refit import CANCELLED, exact_scale
from linmod.diagnostics.robust import hc3_errors, inflation
from linmod.fit import Fit
from linmod.inference.coefficients import tidy
from linmod.inference.distributions import check_level, t_critical, t_p_value
from linmod.inference.rowwise import Multiplier, copies, pieces
from linmod.rows import Rows


@dataclass(frozen=True, eq=False)
class _Deletions:
    """The range of b − b₍ᵢ₎ over some rows, for each kept coefficient, over its `unit_errors`."""

    low: Vector
    high: Vector
    worst: Indices  # the position of the row that moves it most
    flips: Vector

    @staticmethod
    def none(rank: int) -> "_Deletions":
        return _Deletions(np.full(rank, np.inf), np.full(rank, -np.inf), np.full(rank, -1), np.zeros(rank))

    @property
    def size(self) -> Vector:
        return np.maximum(self.high, -self.low)

    def __add__(self, other: "_Deletions") -> "_Deletions":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return _Deletions(
            low, high, np.where(other.size > self.size, other.worst, self.worst), self.flips + other.flips
        )


class _Deleted(NamedTuple):
    """Rows to delete one at a time."""

    pull: Vector
    sigma: Vector
    hat: Vector
    growth: Vector  # w / (1 − h): a coefficient's variance grows by this times its squared reach
    counts: Vector
    positions: Indices

    def at(self, rows: slice | Mask) -> "_Deleted":
        return _Deleted(*(values[rows] for values in self))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class _Tests:
    """The kept coefficients' t tests, with estimates over their `unit_errors`."""

    scale: Scale
    along: Multiplier
    estimates: Vector
    critical: Vector  # after a deletion, and widened as far as the fit's own errors are
    significant: Vector

    def deletions(self, each: Influence) -> _Deletions:
        rows, found = each.rows, _Deletions.none(self.scale.rank)
        precision, counts = rows.selection.precision, copies(rows)
        counts = np.ones(len(each.hat)) if counts is None else counts
        growth = np.nan_to_num((1.0 if precision is None else precision) / each.free)
        deleted = _Deleted(each.pull, each.sigma, each.hat, growth, counts, rows.selection.positions)
        for part, matrix in pieces(rows.matrix, 2 * self.scale.rank) if self.scale.rank else ():
            if (used := counts[part] > 0).all():
                found += self._of_piece(self.along(matrix), deleted.at(part), found.size)
            elif used.any():
                found += self._of_piece(self.along(matrix)[:, used], deleted.at(part).at(used), found.size)
        return found

    def _of_piece(self, reach: Matrix, rows: _Deleted, record: Vector) -> _Deletions:
        """`worst` is looked for only where a move beats the `record` so far."""
        moves, decisive = reach * rows.pull, rows.hat == 1
        if decisive.any():  # such a row takes its coefficients with it, and leaves the others as they are
            moves[:, decisive] = np.where(np.abs(reach[:, decisive]) > 1e-7, np.inf, 0.0)
        low, high = moves.min(axis=1), moves.max(axis=1)
        size, worst, flips = np.maximum(high, -low), np.full(len(moves), -1), np.zeros(len(moves))
        worst[size > record] = rows.positions[np.abs(moves[size > record]).argmax(axis=1)]
        # Bounds on t after a deletion settle most coefficients, as a variance grows by at most 1 / (1 − h).
        widest = rows.sigma.max() / np.sqrt(1 - rows.hat[~decisive].max(initial=0))
        stays_in = np.abs(self.estimates) - size > self.critical * widest
        stays_out = np.abs(self.estimates) + size < self.critical * rows.sigma.min()
        if (near := ~np.where(self.significant, stays_in, stays_out)).any():
            errors, after = (
                rows.sigma * np.sqrt(1 + reach[near] ** 2 * rows.growth),
                self.estimates[near, None] - moves[near],
            )
            significant = (np.abs(after) > self.critical[near, None] * errors) & np.isfinite(after)
            flips[near] = (significant != self.significant[near, None]) @ rows.counts
        return _Deletions(low, high, worst, flips)


def robustness(fit: Fit, level: float = 1 - SIGNIFICANCE, cutoffs: Cutoffs | None = None) -> pl.DataFrame:
    limits = cutoffs or Cutoffs.of(fit)
    return fit.remember(f"robustness {check_level(level)} {limits}", lambda: _robustness(fit, level, limits)).clone()


def _one_pass(fit: Fit, tests: _Tests, cutoffs: Cutoffs) -> tuple[_Deletions, Change]:
    def task(rows: Rows) -> tuple[_Deletions, Removed]:
        each = Influence(rows, tests.scale)
        return tests.deletions(each), Removed.of(rows, flag(each, cutoffs, tests.along))

    found, removed = fit.fold(task, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    return found, without_rows(fit, removed)


def _remaining_squares(fit: Fit, tests: _Tests, cutoffs: Cutoffs, step: Vector) -> float:
    """The residual sum of squares without the flagged rows, summed afresh."""
    change = fit.solution.shifted_inverse @ step

    def task(rows: Rows) -> float:
        is_kept, weights = ~flag(Influence(rows, tests.scale), cutoffs, tests.along), rows.selection.weights
        return float(
            (rows.residuals - rows.matrix.times(change)) ** 2 @ (is_kept * (1.0 if weights is None else weights))
        )

    return fit.fold(task, float.__add__)


def _robustness(fit: Fit, level: float, cutoffs: Cutoffs) -> pl.DataFrame:
    solution, own, scale = fit.solution, tidy(fit), Scale.of(fit)
    kept, unit, widening = solution.kept, unit_errors(solution), inflation(fit)
    estimate = solution.coefficients[kept]
    df = min(fit.covariance.df, scale.df - 1)
    critical, significant = t_critical(level, df) * widening[kept], own["p_value"][kept] < 1 - level
    tests = _Tests(scale, directions(fit), estimate / unit, critical, significant)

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
