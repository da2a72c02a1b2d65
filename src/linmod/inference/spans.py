"""What a set of restrictions costs a fit, from its factor alone.

In the whitened basis the fitted values are the vector `effects`, and restrictions L b = 0 remove its projection
on the rows of L K. The squared length of that part is the rise in the residual sum of squares.
"""

from typing import NamedTuple

import numpy as np

from linmod.arrays import Indices, Mask, Matrix, Vector
from linmod.fit import Fit
from linmod.solver.solution import Solution

_DEPENDENT = 1e-8  # among vectors of length 1


def is_evidence(fit: Fit, squares: Vector | float) -> Mask:
    """False for a sum of squares that is only rounding in a perfect fit, where a test would divide it by rounding."""
    size = fit.totals.centered_squares + fit.totals.weight * fit.totals.mean**2
    return np.asarray((np.abs(squares) > 1e-26 * size) | (not fit.is_perfect))


class Part(NamedTuple):
    """A projection of the effects on a subspace of `df` dimensions."""

    df: int
    effects: Vector

    @property
    def squares(self) -> float:
        return float(self.effects @ self.effects) if self.df else 0.0

    def beyond(self, inner: Part) -> Part:
        return Part(self.df - inner.df, self.effects - inner.effects)


def lost_without(solution: Solution, columns: Indices) -> Part:
    """The part of the fit that needs these ascending columns, which do not include the intercept."""
    effects, count = solution.effects, len(columns)
    if not count or columns[0] == solution.width - count:
        is_later = solution.kept >= solution.width - count
        return Part(int(is_later.sum()), effects * is_later)
    if solution.rank == solution.width and 2 * count > solution.width:
        others = np.delete(solution.factor[:-1, :-1], columns, axis=1)
        return Part(count, effects - _projection(others, effects))
    return _testable_part(solution, solution.inverse[columns], solution.null_space[columns], columns)


def lost_if_zero(solution: Solution, functions: Matrix, columns: Indices) -> Part:
    """Likewise for linear functions that are the coefficients of `columns` under another coding."""
    leaks = functions @ solution.null_space
    leaks[np.abs(leaks) <= 1e-9 * np.abs(functions) @ np.abs(solution.null_space)] = 0
    return _testable_part(solution, solution.whiten(functions), leaks, columns)


def _testable_part(solution: Solution, whitened: Matrix, leaks: Matrix, columns: Indices) -> Part:
    """Only the combinations of the restrictions that the data determine restrict anything."""
    if leaks.any():
        sizes = np.linalg.norm(solution.factor[:, columns], axis=0)[:, None]
        sizes[sizes == 0] = 1
        scaled = (leaks * sizes)[:, leaks.any(axis=0)]
        directions, lengths, _ = np.linalg.svd(scaled / np.linalg.norm(scaled, axis=0))
        whitened = directions[:, (lengths > _DEPENDENT).sum() :].T @ (whitened * sizes)
    return Part(len(whitened), _projection(whitened.T, solution.effects))


def _projection(columns: Matrix, vector: Vector) -> Vector:
    basis = columns / np.linalg.norm(columns) if columns.shape[1] == 1 else np.linalg.qr(columns).Q
    return np.asarray(basis @ (vector @ basis))


def gained_with(solution: Solution, leading: int, columns: range) -> Part:
    """What these columns add to the `leading` ones, as a part of the effects that those leave."""
    first, places = int((solution.kept < leading).sum()), slice(columns.start, columns.stop)
    whole, effects = solution.factor[:-1, places], solution.effects[first:]
    noise = 1e-10 * np.linalg.norm(solution.triangle[:, places], axis=0) + 1e-12 * np.linalg.norm(whole, axis=0)
    directions, lengths, _ = np.linalg.svd(whole[first:] / np.where(noise > 0, noise, 1), full_matrices=False)
    basis = directions[:, lengths > 1]
    return Part(basis.shape[1], basis @ (effects @ basis))
