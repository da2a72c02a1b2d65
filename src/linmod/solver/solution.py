"""The solved problem: a small triangular factor, from which every coefficient-level result follows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linmod.arrays import EPSILON, Indices, Mask, Matrix, Vector
from linmod.solver.triangle import solve_upper

MOST_INFLATION = 1e5  # any more would cost plain cross-products their 11th digit


@dataclass(frozen=True, eq=False)
class Shift:
    """The change of basis that keeps large means out of the cross-products.

    Z[:, j] = X[:, j] − amounts[j] · X[:, partners[j]], and the response loses `response` times the intercept.
    A partner is an earlier column that is not shifted itself, so Z = X S with S unit upper triangular.
    """

    amounts: Vector
    partners: Indices
    response: float

    def apply(self, rows: Matrix) -> Matrix:
        """rows S: rows of the model matrix, or linear functions of the coefficients, in terms of Z."""
        return rows - rows[..., self.partners] * self.amounts

    def undo(self, rows: Matrix) -> Matrix:
        """rows S⁻¹."""
        return rows + rows[..., self.partners] * self.amounts

    def to_coefficients(self, weights: Matrix) -> Matrix:
        """S weights: weights on the columns of Z as weights on those of X."""
        result = weights.copy()
        if max(self.partners.tolist(), default=-1) > 0:
            moved = self.amounts.nonzero()[0]
            np.subtract.at(result, self.partners[moved], (self.amounts[moved] * weights[moved].T).T)
        elif len(result):  # the only partner is the first column
            result[0] -= np.vecdot(self.amounts, weights.T)  # unlike `np.dot`, this wakes no BLAS threads
        return result


@dataclass(frozen=True, eq=False)
class Solution:
    """Weighted least squares of y on the p columns of X, of which `rank` are kept.

    With Q the orthonormal basis that the kept columns give in their order, √W Z = Q triangle. Arrays
    over the columns have all p entries, with zeros for aliased columns.
    """

    shift: Shift
    kept: Indices
    triangle: Matrix  # rank × p
    effects: Vector  # Q' √W (y − shift.response)
    rss: float
    shifted_coefficients: Vector  # on Z
    shifted_inverse: Matrix  # p × rank: Z shifted_inverse = Q / √W
    coefficients: Vector  # on X

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def width(self) -> int:
        return len(self.coefficients)

    @cached_property
    def aliased(self) -> Indices:
        return np.delete(np.arange(self.width), self.kept)

    @cached_property
    def factor(self) -> Matrix:
        """The (rank + 1) × (p + 1) matrix F with F'F = [X y]' W [X y].

        It stands in for the rows in any least squares among these columns. With an intercept, only its
        first row holds the means: the others are the factor of the centred columns.
        """
        factor = np.zeros((self.rank + 1, self.width + 1))
        factor[:-1, :-1] = self.shift.undo(self.triangle)
        factor[:, -1] = [*self.effects, np.sqrt(self.rss)]
        factor[0, -1] += self.shift.response * factor[0, 0]
        return factor

    @cached_property
    def inverse(self) -> Matrix:
        """The p × rank matrix K with K K' = (X'WX)⁻¹ on the kept columns."""
        return self.on_kept(self.shift.to_coefficients(self.shifted_inverse))

    @cached_property
    def inflation(self) -> Vector:
        """The variance inflation of each shifted column."""
        inverse, triangle = self.shifted_inverse, self.triangle
        return np.asarray(np.einsum("jk,jk->j", inverse, inverse) * np.einsum("kj,kj->j", triangle, triangle))

    @cached_property
    def is_collinear(self) -> bool:
        """Whether rows must be whitened before they are multiplied together."""
        return bool(self.inflation.max(initial=0) > MOST_INFLATION)

    @cached_property
    def full_leverage(self) -> float:
        """From here on, rounding in the whitened rows leaves a leverage no different from 1."""
        return 1 - 10 * EPSILON * float(np.sqrt(self.inflation.sum()))

    @cached_property
    def dependencies(self) -> Matrix:
        """p × aliased: each aliased column as a combination of kept ones, with rounding noise set to zero."""
        shifted, plain = self.triangle, self.factor[:-1, :-1]
        weights = np.zeros((self.width, len(self.aliased)))
        weights[self.kept] = solve_upper(plain[:, self.kept], plain[:, self.aliased])
        spread, size = np.linalg.norm(shifted, axis=0), np.linalg.norm(plain, axis=0)
        noise = 1e-9 * spread[self.aliased] + 1e-12 * (size @ np.abs(weights))
        # Noise on a column with a large mean was balanced by its partner, so it leaves both.
        weights -= self.shift.to_coefficients(weights * (np.abs(weights) * spread[:, None] <= noise))
        weights[np.abs(weights) * spread[:, None] <= noise] = weights[self.aliased] = 0
        return weights

    def on_kept(self, weights: Matrix) -> Matrix:
        """The same combination of columns, without aliased ones, which undoing the shift can bring in."""
        if self.rank == self.width or not weights[self.aliased].any():
            return weights
        moved = weights + self.dependencies @ weights[self.aliased]
        moved[self.aliased] = 0
        return moved

    def whiten(self, functions: Matrix) -> Matrix:
        """L K for rows L of linear functions of the coefficients, with no cancellation from large means."""
        return self.shift.apply(functions) @ self.shifted_inverse

    def estimate(self, functions: Matrix) -> Vector:
        """L b, likewise. It has a meaning only where L is `estimable`."""
        lifted = self.shift.response * functions[..., 0] if self.shift.response else 0.0
        return self.shift.apply(functions) @ self.shifted_coefficients + lifted

    @cached_property
    def null_space(self) -> Matrix:
        """p × aliased: the combinations of columns that are zero in every fitted row."""
        vectors = -self.dependencies
        vectors[self.aliased, np.arange(len(self.aliased))] = 1
        return vectors

    def estimable(self, functions: Matrix) -> Mask:
        """Whether the data determine each linear function: an empty cell's mean, say, they do not."""
        functions = np.atleast_2d(functions)
        if self.rank == self.width:
            return np.ones(len(functions), dtype=bool)
        return self.within_rounding(functions @ self.null_space, np.abs(functions) @ np.abs(self.null_space))

    def within_rounding(self, leaks: Matrix, sizes: Matrix, first: int = 0) -> Mask:
        """Whether each row keeps to the null vectors from `first` on, given its terms' sums and sizes.

        Beside rounding in the sum, a row may be off by what still let the column count as aliased.
        """
        allowed = 1e-11 * np.linalg.norm(self.factor[:, self.aliased[first : first + leaks.shape[1]]], axis=0)
        return np.asarray((np.abs(leaks) <= 1e-9 * sizes + allowed).all(axis=1))
