"""Least squares for many groups at once. The last axis of every small array runs over the groups."""

from dataclasses import dataclass

import numpy as np

from linmod.arrays import EPSILON, Indices, Mask, Matrix, Vector
from linmod.groups.blocks import Grouping
from linmod.solver.solve import ALIASED

TOLERANCE = 1e-11  # a group whose answer could be further off is left to a more careful method

_SMALLEST, _LARGEST = 1e-100, 1e100


def cholesky(cross: Matrix, floors: Matrix) -> Matrix:
    """R with R'R = cross. A column whose pivot is not above its floor gets a zero row."""
    factor = np.zeros_like(cross)
    for j in range(len(cross)):
        row = cross[j, j:] - np.einsum("ig,ikg->kg", factor[:j, j], factor[:j, j:])
        factor[j, j:] = row * _reciprocal(np.sqrt(np.maximum(row[0], 0)), floors[j])
    return factor


def gram_schmidt(block: Matrix, by: Grouping, floors: Matrix | None = None) -> tuple[Matrix, Matrix]:
    """The same factor from the rows, with the accuracy of QR, and the pivots. The block is overwritten."""
    width = len(block)
    factor, pivots = np.zeros((width, width, by.count)), np.zeros((width, by.count))
    for j in range(width):
        pivots[j] = np.sqrt(by.sums(block[j] ** 2))
        scale = _reciprocal(pivots[j], 0.0 if floors is None else floors[j])
        factor[j, j], unit = pivots[j] * (scale > 0), block[j] * by.spread(scale)
        for k in range(j + 1, width):
            factor[j, k] = by.sums(unit * block[k])
            block[k] -= unit * by.spread(factor[j, k])
    return factor, pivots


def refactor(*factors: Matrix, floors: Matrix | None = None) -> tuple[Matrix, Matrix]:
    """A factor's rows stand in for the rows that it came from, so this merges factors."""
    stacked = np.concatenate(factors)
    rows, width, count = stacked.shape
    block = stacked.transpose(1, 0, 2).reshape(width, rows * count)
    return gram_schmidt(block, Grouping(np.tile(np.arange(count), rows), count), floors)


def _reciprocal(values: Matrix, floors: Matrix | float = 0.0) -> Matrix:
    return np.divide(1.0, values, out=np.zeros_like(values), where=values > floors)


def diagonal(squares: Matrix) -> Matrix:
    return np.asarray(np.einsum("jjg->jg", squares))


def invert(factor: Matrix) -> Matrix:
    """R⁻¹ on the kept columns, and zero on the others."""
    inverse, scales = np.zeros_like(factor), _reciprocal(diagonal(factor))
    for j in reversed(range(len(factor))):
        inverse[j, j] = 1.0
        inverse[j, j + 1 :] = -np.einsum("ig,ikg->kg", factor[j, j + 1 :], inverse[j + 1 :, j + 1 :])
        inverse[j, j:] *= scales[j]
    return inverse


@dataclass(frozen=True, eq=False)
class Solutions:
    """Of y on the p columns of X. Aliased columns have zeros."""

    kept: Mask
    coefficients: Matrix
    inverse: Matrix  # K, with K K' = (X'WX)⁻¹
    whitener: Matrix  # the triangle that takes the shifted [X y] to [X K, residuals]
    reach: Matrix  # the standard errors in units of σ
    effects: Matrix
    rss: Vector
    uncertainty: Vector  # the relative error of K
    is_exact: Mask  # by group; the others' numbers are not to be used

    @property
    def rank(self) -> Indices:
        return np.asarray(self.kept.sum(axis=0))

    @property
    def start(self) -> Matrix:
        """The coefficients of the shifted columns, where they are good enough to improve on."""
        return np.where(self.uncertainty < 1e-4, -self.whitener[:-1, -1], 0.0)

    def put(self, places: Indices, better: Solutions) -> None:
        for name, values in vars(self).items():
            values[..., places] = getattr(better, name)


@dataclass(frozen=True, eq=False)
class Problems:
    """What is known of [X y] before it is factored. The shift has been taken off its columns."""

    shift: Matrix  # along the intercept; zero if there is none
    squares: Matrix  # of each shifted column
    rows: Indices

    @property
    def floors(self) -> Matrix:
        """What may be left of an aliased column. The response is never aliased."""
        spreads = np.sqrt(self.squares)
        floors = ALIASED * (spreads + np.abs(self.shift) * spreads[0])
        floors[-1] = 0
        return np.asarray(floors)

    def from_cross(self, cross: Matrix) -> Solutions:
        """Cross-products square the condition number, so this settles well-conditioned groups only."""
        factor = cholesky(cross, 100 * self.floors)
        inverse = invert(factor)
        growth = np.einsum("kg,kjg,kjg->jg", self.squares, inverse, inverse)
        is_clear = ((diagonal(factor) > 0) & (growth * EPSILON <= TOLERANCE)) | (self.squares == 0)
        return self._solve(factor, inverse[:-1, :-1], is_clear)

    def from_factor(self, rough: Matrix, start: Matrix) -> Solutions:
        """From `gram_schmidt`'s factor of [X, y − X start]. A nearly aliased column leaves its group unsettled."""
        floors = self.floors
        factor, pivots = refactor(rough, floors=floors)
        is_clear = (pivots > 100 * floors) | (pivots <= floors / 100)
        return self._solve(factor, invert(factor[:-1, :-1]), is_clear, start)

    def _solve(self, factor: Matrix, inverse: Matrix, is_clear: Mask, start: Matrix | None = None) -> Solutions:
        kept, effects = diagonal(factor)[:-1] > 0, factor[:-1, -1]
        is_saturated = kept.sum(axis=0) == self.rows
        residual = np.where(is_saturated, 0.0, factor[-1, -1])
        coefficients = np.einsum("jkg,kg->jg", inverse, effects)
        variances = np.einsum("jkg,jkg->jg", inverse, inverse)

        condition = np.sqrt((variances * self.squares[:-1]).max(axis=0))
        if start is None:
            size = self._size(coefficients)
            noise, uncertainty = EPSILON * size * (1 + condition), EPSILON * condition**2
        else:
            # Only the step from the start is rounded as a whole. What is rounded row by row averages out.
            step = np.sqrt((coefficients**2 * self.squares[:-1] + effects**2).sum(axis=0))
            coefficients, effects = start + coefficients, effects + np.einsum("jkg,kg->jg", factor[:-1, :-1], start)
            size = self._size(coefficients)
            noise = EPSILON * (step + (size + condition * residual) / np.sqrt(self.rows))
            uncertainty = EPSILON * condition

        whitener = np.zeros_like(factor)
        whitener[:-1, :-1], whitener[:-1, -1], whitener[-1, -1] = inverse, -coefficients, 1.0
        coefficients[0] += self.shift[-1] - (self.shift[:-1] * coefficients).sum(axis=0)
        inverse[0] -= np.einsum("jg,jkg->kg", self.shift[:-1], inverse)
        variances[0] = (inverse[0] ** 2).sum(axis=0)
        reach = np.sqrt(variances)

        # As in a single fit, rounding is measured against each coefficient, or its standard error if that is larger.
        allowed = TOLERANCE * np.maximum(np.abs(coefficients), reach * residual / np.sqrt(self.rows))
        is_exact = is_clear.all(axis=0) & (noise * reach <= allowed).all(axis=0)
        is_exact &= EPSILON * np.abs(self.shift[:-1] * coefficients).sum(axis=0) <= allowed[0]
        is_exact &= (EPSILON * condition <= TOLERANCE) & (is_saturated | (EPSILON * size <= TOLERANCE * residual))
        return Solutions(kept, coefficients, inverse, whitener, reach, effects, residual**2, uncertainty, is_exact)

    def _size(self, coefficients: Matrix) -> Vector:
        """Of the terms that cancel in the residuals."""
        return np.asarray(np.sqrt((coefficients**2 * self.squares[:-1]).sum(axis=0) + self.squares[-1]))


def in_range(*sizes: Matrix) -> Mask:
    """The groups whose numbers are far from overflow and underflow."""
    size = np.abs(np.concatenate(sizes))
    return np.asarray(((size == 0) | ((size > _SMALLEST) & (size < _LARGEST))).all(axis=0))
