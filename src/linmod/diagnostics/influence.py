"""What deleting one row would change, in closed form (Belsley, Kuh and Welsch, 1980).

`Influence(rows, Scale.of(fit))` gives each measure over one batch. A row of zero weight has none. With
frequencies, a measure is that of one of the row's copies.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linmod.arrays import EPSILON, Vector
from linmod.data.source import RowFrame
from linmod.fit import Fit
from linmod.inference.distributions import t_p_value
from linmod.inference.rowwise import Multiplier, pieces, score_factors
from linmod.rows import Rows
from linmod.solver.solution import Solution


@dataclass(frozen=True)
class Scale:
    """What a batch needs to know of the whole fit. It holds no rows, so it can travel to a worker."""

    rss: float  # NaN if the residuals are only rounding error
    df: int
    rank: int
    rounding: float  # a leverage this close to 1 is 1
    dominant: tuple[int, float] | None = None  # a row's position, and its `variance_ratio` from a refit

    @staticmethod
    def of(fit: Fit) -> Scale:
        solution = fit.solution
        inflation = solution.inflation.sum()
        rss = solution.rss if has_residuals(fit) else math.nan
        return Scale(rss, fit.df_residual, solution.rank, min(50 * EPSILON * float(inflation), 1e-9))

    @property
    def nobs(self) -> int:
        return self.df + self.rank

    @property
    def sigma(self) -> float:
        return math.sqrt(self.rss / max(self.df, 1))

    def bonferroni(self, rstudent: Vector) -> Vector:
        """The chance, at most, that any of the n rows is this far out."""
        return np.asarray(np.minimum(self.nobs * t_p_value(rstudent, self.df - 1), 1))


def has_residuals(fit: Fit) -> bool:
    return fit.df_residual > 0 and not fit.is_perfect


class Influence:
    """The measures of one batch, NaN where they are undefined. Residuals here are the weighted ones."""

    def __init__(self, rows: Rows, scale: Scale) -> None:
        self.rows, self.scale = rows, scale
        self.hat, self.residuals = rows.leverage, rows.weighted_residuals
        if (weights := rows.selection.weights) is not None and not weights.all():
            self.hat = np.where(weights > 0, self.hat, np.nan)
        self.free = 1 - self.hat  # the share of a row's error that shows in its residual
        if (decisive := self.free <= scale.rounding).any():
            self.hat, self.free[decisive] = np.where(decisive, 1.0, self.hat), np.nan
        self.rstandard = self.residuals / (scale.sigma * np.sqrt(self.free))

    @cached_property
    def variance_ratio(self) -> Vector:
        """s₍ᵢ₎² / s² = (df − r²) / (df − 1)."""
        df = self.scale.df
        ratio: Vector = np.maximum(df - self.rstandard**2, 0) / (df - 1 if df > 1 else math.nan)
        if (dominant := self.scale.dominant) is not None:
            ratio[self.rows.selection.positions == dominant[0]] = dominant[1]
        return ratio

    @property
    def sigma(self) -> Vector:
        """The residual standard error without the row. One of leverage 1 takes a coefficient with it."""
        return self.scale.sigma * np.sqrt(np.where(self.hat == 1, 1.0, self.variance_ratio))

    @cached_property
    def rstudent(self) -> Vector:
        """The residual in units of its standard error, estimated without the row."""
        with np.errstate(divide="ignore"):
            return self.rstandard / np.sqrt(self.variance_ratio)

    @property
    def cooks_d(self) -> Vector:
        """How far all fitted values move when a row is deleted: r² h / (p (1 − h))."""
        return self.rstandard**2 * self.hat / ((self.scale.rank or math.nan) * self.free)

    @property
    def dffits(self) -> Vector:
        """How many standard errors the row's own fitted value moves: t √(h / (1 − h))."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.rstudent * np.sqrt(self.hat / self.free))

    @property
    def covratio(self) -> Vector:
        """The determinant of the coefficients' covariance without the row, over that with it."""
        return np.asarray(self.variance_ratio**self.scale.rank / self.free)

    @property
    def pull(self) -> Vector:
        """b − b₍ᵢ₎ is (X'WX)⁻¹x times this: w e / (1 − h)."""
        return score_factors(self.rows) / self.free

    @property
    def scaled_pull(self) -> Vector:
        """DFBETAS is `directions` of x, times this."""
        with np.errstate(divide="ignore"):
            return self.pull / self.sigma


def unit_errors(solution: Solution) -> Vector:
    """The kept coefficients' standard errors for σ = 1."""
    return np.asarray(np.linalg.norm(solution.inverse[solution.kept], axis=1))


def directions(fit: Fit) -> Multiplier:
    """Turns each row x into (X'WX)⁻¹x over `unit_errors`, for the kept coefficients."""
    solution = fit.solution
    weights = solution.shifted_inverse @ solution.inverse[solution.kept].T / unit_errors(solution)
    return Multiplier.of(fit.design.layout, weights)


def influence(fit: Fit) -> RowFrame:
    scale = Scale.of(fit)

    def measures(rows: Rows) -> dict[str, Vector]:
        each = Influence(rows, scale)
        return {name: getattr(each, name) for name in ("hat", "rstandard", "rstudent", "cooks_d", "dffits", "covratio")}

    return fit.per_row(measures)


def augmented(fit: Fit) -> RowFrame:
    """The columns that broom's `augment` adds to the data."""
    scale = Scale.of(fit)

    def measures(rows: Rows) -> dict[str, Vector]:
        each = Influence(rows, scale)
        return {
            ".fitted": rows.fitted,
            ".resid": rows.residuals,
            ".hat": each.hat,
            ".sigma": each.sigma,
            ".cooksd": each.cooks_d,
            ".std.resid": each.rstandard,
        }

    return fit.per_row(measures)


def dfbetas(fit: Fit) -> RowFrame:
    """How many standard errors each row moves each coefficient. An aliased coefficient's column is null."""
    scale, along, kept = Scale.of(fit), directions(fit), fit.solution.kept

    def measures(rows: Rows) -> dict[str, Vector]:
        pull = Influence(rows, scale).scaled_pull
        moves = np.empty((rows.solution.width, len(pull)))
        moves[rows.solution.aliased] = np.nan
        with np.errstate(invalid="ignore"):
            for part, matrix in pieces(rows.matrix, len(kept)):
                moves[kept, part] = along(matrix) * pull[part]
        return dict(zip(rows.design.names, moves, strict=True))

    return fit.per_row(measures)
