"""Does each coefficient's conclusion survive HC3 errors, deleting any one row, and deleting the flagged rows?"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from linmod.arrays import Indices, Matrix, Vector
from linmod.data.output import frame_of
from linmod.diagnostics.findings import SIGNIFICANCE
from linmod.diagnostics.flagged import Cutoffs, flag
from linmod.diagnostics.influence import Influence, Scale, directions, unit_errors
from linmod.diagnostics.products import Removed, copies, pieces, without_rows
from linmod.diagnostics.robust import hc3_errors, inflation
from linmod.fit import Fit
from linmod.inference.coefficients import tidy
from linmod.inference.distributions import check_level, t_critical, t_p_value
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


@dataclass(frozen=True, eq=False)
class _Tests:
    """The kept coefficients' t tests, with estimates over their `unit_errors`."""

    scale: Scale
    along: Matrix
    estimates: Vector
    critical: Vector  # after a deletion, and widened as far as the fit's own errors are
    significant: Vector

    def deletions(self, each: Influence) -> _Deletions:
        rows, found = each.rows, _Deletions.none(self.scale.rank)
        precision, counts = rows.selection.precision, copies(rows)
        counts = np.ones(len(each.hat)) if counts is None else counts
        growth = (1.0 if precision is None else precision) / each.free  # of a variance, for a reach of 1
        pull, sigma, positions = each.pull, each.sigma, rows.selection.positions
        for part, matrix in pieces(rows.matrix, self.scale.rank) if self.scale.rank else ():
            reach, used, decisive = matrix.times(self.along), counts[part] > 0, each.hat[part] == 1
            moves = reach * pull[part]
            if decisive.any():  # such a row takes its coefficients with it, and leaves the others as they are
                moves[:, decisive] = np.where(np.abs(reach[:, decisive]) > 1e-7, np.inf, 0.0)
            if used.any():
                at = slice(None) if used.all() else used
                by_row = sigma[part][at], np.nan_to_num(growth[part][at]), counts[part][at], positions[part][at]
                found += self._of_piece(moves[:, at], reach[:, at], *by_row)
        return found

    def _of_piece(
        self, moves: Matrix, reach: Matrix, sigma: Vector, growth: Vector, counts: Vector, positions: Indices
    ) -> _Deletions:
        columns, lowest, highest = np.arange(len(moves)), moves.argmin(axis=1), moves.argmax(axis=1)
        low, high = moves[columns, lowest], moves[columns, highest]
        size, flips = np.maximum(high, -low), np.zeros(len(moves))
        # Bounds on t after a deletion settle most coefficients. The variance grows by at most 1 / (1 − h).
        widest = sigma.max() * np.sqrt(1 + np.maximum(reach.max(axis=1), -reach.min(axis=1)) ** 2 * growth.max())
        stays_in = np.abs(self.estimates) - size > self.critical * widest
        stays_out = np.abs(self.estimates) + size < self.critical * sigma.min()
        for j in np.flatnonzero(~np.where(self.significant, stays_in, stays_out)):
            errors = sigma * np.sqrt(1 + reach[j] ** 2 * growth)
            significant = (np.abs(self.estimates[j] - moves[j]) > self.critical[j] * errors) & np.isfinite(moves[j])
            flips[j] = counts @ (significant != self.significant[j])
        return _Deletions(low, high, positions[np.where(high >= -low, highest, lowest)], flips)


def robustness(fit: Fit, level: float = 1 - SIGNIFICANCE, cutoffs: Cutoffs | None = None) -> pl.DataFrame:
    limits = cutoffs or Cutoffs.of(fit)
    return fit.remember(f"robustness {check_level(level)} {limits}", lambda: _robustness(fit, level, limits)).clone()


def _robustness(fit: Fit, level: float, cutoffs: Cutoffs) -> pl.DataFrame:
    solution, own, scale = fit.solution, tidy(fit), Scale.of(fit)
    kept, unit, widening = solution.kept, unit_errors(solution), inflation(fit)
    estimate = solution.coefficients[kept]
    df = min(fit.covariance.df, scale.df - 1)
    critical, significant = t_critical(level, df) * widening[kept], own["p_value"][kept] < 1 - level
    tests = _Tests(scale, directions(solution), estimate / unit, critical, significant)

    def task(rows: Rows) -> tuple[_Deletions, Removed]:
        each = Influence(rows, tests.scale)
        return tests.deletions(each), Removed.of(rows, flag(each, cutoffs, tests.along))

    found, removed = fit.fold(task, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    rest = without_rows(fit, removed)
    without, errors = rest.coefficients(solution)

    def by_column(values: Vector, known: np.typing.ArrayLike = True) -> Vector:
        spread = np.full(solution.width, np.nan)
        spread[kept] = np.where(known, values, np.nan)
        return spread

    is_bounded, has_tests = np.isfinite(found.size), np.isfinite(critical * scale.sigma)
    worst = fit.ids(np.maximum(np.nan_to_num(by_column(found.worst.astype(np.float64))), 0).astype(np.int64))
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {
            "term": pl.Series(own["term"], dtype=pl.String),
            "estimate": own["estimate"],
            "p_value": own["p_value"],
            "p_robust": t_p_value(own["estimate"] / hc3_errors(fit), scale.df),
            "loo_low": by_column(estimate - found.high * unit, is_bounded),
            "loo_high": by_column(estimate - found.low * unit, is_bounded),
            "flips": pl.Series(by_column(found.flips, has_tests), nan_to_null=True).cast(pl.Int64),
            "worst_row": worst.scatter(solution.aliased, None),
            "estimate_without_flagged": without,
            "p_without_flagged": t_p_value(without / (errors * widening), min(rest.df, fit.covariance.df)),
        }
    return frame_of(columns)
