"""The rows that a search learns from: all those fitted, or those outside a fold."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from linmod.arrays import Indices, Matrix, Vector
from linmod.inference.covariance import FULL_LEVERAGE
from linmod.inference.rowwise import or_ones
from linmod.rows import Rows
from linmod.selection.folds import Folds
from linmod.selection.pool import Choice, Pool
from linmod.selection.span import Space, Span, squared_lengths
from linmod.solver.solve import ALIASED
from linmod.solver.triangle import invert_upper

_UNRESOLVED = 1e-8  # of a column's spread: the factor cannot tell a smaller remainder from none


@dataclass(frozen=True, eq=False)
class Sample:
    pool: Pool
    shifted: Matrix  # (rank + 1) × (p + 1): the factor of the pool's [Z y]
    kept: Indices
    nobs: float
    log_weights: float
    outside: tuple[Folds, int] | None = None  # the fold that is held out
    # For a search that cross-validates: inner training samples, and the squared error on its fold
    # of any coefficients.
    splits: Callable[[], Iterator[tuple[Sample, Callable[[Vector], float]]]] | None = None

    @staticmethod
    def whole(pool: Pool) -> Sample:
        solution, tally = pool.fit.solution, pool.fit.tally
        shifted = np.zeros((solution.rank + 1, solution.width + 1))
        shifted[:-1, :-1] = solution.triangle
        shifted[:, -1] = [*solution.effects, np.sqrt(solution.rss)]
        return Sample(pool, shifted, solution.kept, tally.observations, tally.log_weights)

    @cached_property
    def space(self) -> Space:
        return Space(np.ascontiguousarray(self.pool.unshifted(self.shifted).T), self._floors(), self.kept)

    @cached_property
    def _inverse(self) -> Matrix:
        """p × rank: takes the factor's first rows to combinations of Z."""
        inverse = np.zeros((self.shifted.shape[1] - 1, len(self.kept)))
        inverse[self.kept] = invert_upper(np.triu(self.shifted[:-1, self.kept]))
        return inverse

    def _floors(self) -> Vector:
        solution = self.pool.fit.solution
        if len(self.kept) == solution.width:
            return np.zeros(solution.width)
        pivots = np.full(solution.width, np.inf)
        pivots[self.kept] = np.abs(self.shifted[np.arange(len(self.kept)), self.kept])
        rounding = ALIASED * np.linalg.norm(solution.factor[:, :-1], axis=0)
        spreads = np.linalg.norm(solution.triangle, axis=0)
        spreads[: self.pool.fit.design.terms.intercept] /= 1000  # it is exact, and a timestamp leaves little of it
        return np.asarray(np.minimum(np.maximum(rounding, _UNRESOLVED * spreads), pivots / 2))

    @cached_property
    def least_rss(self) -> float:
        """Any less is rounding error, so that all perfect fits tie."""
        totals = self.pool.fit.totals
        noise = 1e-25 * float(self.space.squares[-1]) + 1e-30 * totals.weight * totals.mean**2
        return max(noise, 1e-300)

    def span(self, model: Choice) -> Span:
        return Span(self.space, self.pool.columns(model))

    def variance(self, model: Choice) -> float:
        """The model's residual variance; NaN if it has no degrees of freedom left."""
        span = self.span(model)
        return max(span.rss, self.least_rss) / (self.nobs - span.rank) if span.rank < self.nobs else math.nan

    def press(self, span: Span, changes: Sequence[Matrix], sign: int) -> Vector:
        """PRESS after the model gains (`sign` 1) or loses (−1) each set of directions. It costs one pass."""
        inverse, response = self._inverse, self.space.vectors[-1]
        directions = np.concatenate([np.empty((0, len(response))), *changes])
        owners = np.repeat(np.arange(len(changes)), [len(change) for change in changes])
        task = partial(
            _press,
            inverse @ (self.shifted[:, -1] - span.residual)[:-1],
            inverse @ span.basis()[:, :-1].T,
            inverse @ directions[:, :-1].T,
            directions @ response,
            np.searchsorted(owners, np.arange(len(changes) + 1)).tolist(),
            sign,
            self.outside,
        )
        also = () if self.outside is None else self.outside[0].columns
        return np.maximum(self.pool.fit.fold(task, lambda a, b: a + b, also), self.least_rss)


def _press(
    coefficients: Vector,
    basis: Matrix,
    directions: Matrix,
    effects: Vector,
    edges: list[int],
    sign: int,
    outside: tuple[Folds, int] | None,
    rows: Rows,
) -> Vector:
    """Σ w (e / (1 − h))² for each change, whose directions lie between two `edges`."""
    selection, matrix = rows.selection, rows.matrix
    weights = or_ones(selection.weights, rows)
    weights = weights if outside is None else weights * (outside[0].of(selection) != outside[1])
    precision = (weights > 0) * or_ones(selection.precision, rows)
    residuals = (rows.design.target(selection) - rows.solution.shift.response) - matrix.times(coefficients)
    slack = 1 - precision * matrix.squared_norms(basis)
    along = matrix.times(directions)
    sums = np.full(len(edges) - 1, np.inf)
    for place, (start, stop) in enumerate(itertools.pairwise(edges)):
        changed = slack - sign * precision * squared_lengths(along[start:stop].T)
        if changed.min(initial=1) > 1 - FULL_LEVERAGE:
            errors = (residuals - sign * np.dot(effects[start:stop], along[start:stop])) / changed
            sums[place] = np.dot(weights, errors * errors)
    return sums
