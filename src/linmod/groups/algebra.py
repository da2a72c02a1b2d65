"""Least squares for many groups at once. The last axis of every small array runs over the groups."""

from dataclasses import dataclass

import numpy as np

from linmod.arrays import EPSILON, Indices, Mask, Matrix, Vector
from linmod.solver.solve import ALIASED

TOLERANCE = 1e-11  # a group whose answer could be further off is left to a more careful method

_LONG_RUN = 12
_BLAS_PRODUCTS = 20_000
_SMALLEST, _LARGEST = 1e-100, 1e100


class Grouping:
    """Sums over the rows of each group."""

    def __init__(self, groups: Indices, count: int) -> None:
        self.groups, self.count = groups, count
        changes = groups[1:] != groups[:-1]
        has_runs = (np.count_nonzero(changes) + 1) * _LONG_RUN <= len(groups)
        self.starts = np.append(0, np.flatnonzero(changes) + 1) if has_runs else None
        self.owners = groups if self.starts is None else groups[self.starts]
        self.lengths = None if self.starts is None else np.diff(self.starts, append=len(groups))

    def long_runs(self, width: int) -> list[tuple[int, slice]]:
        """Each run of one group's rows with that group, if they are long enough to work on one at a time."""
        if self.starts is None or not suits_blas(len(self.groups), width, len(self.starts)):
            return []
        edges = self.starts.tolist()
        return list(zip(self.owners.tolist(), map(slice, edges, [*edges[1:], None]), strict=True))

    def sums(self, values: Vector) -> Vector:
        pieces = values if self.starts is None else np.add.reduceat(values, self.starts)
        return np.bincount(self.owners, pieces, self.count).astype(np.float64, copy=False)

    def spread(self, by_group: Vector) -> Vector:
        """Each row's group's value."""
        if self.lengths is None:
            return by_group.take(self.groups, mode="clip")
        return np.repeat(by_group[self.owners], self.lengths)


def in_groups(groups: Indices, count: int) -> tuple[Indices, list[int]]:
    """The order that brings each group's rows together, and the edges between the groups."""
    order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")
    return order, [0, *np.bincount(groups, minlength=count).cumsum().tolist()]


def suits_blas(rows: int, width: int, runs: int) -> bool:
    """Whether runs of one group's rows are so long that a call to BLAS for each is the faster way."""
    return rows * width**2 >= _BLAS_PRODUCTS * runs


def cross_products(block: Matrix, by: Grouping) -> Matrix:
    """cross[j, k, g] = Σ block[j, i] block[k, i] over the rows i of group g, at least for k ≥ j."""
    width, rows = block.shape
    cross = np.zeros((width, width, by.count))
    if runs := by.long_runs(width):
        for group, run in runs:
            cross[..., group] += block[:, run] @ block[:, run].T
    else:
        product = np.empty(rows)
        for j, k in zip(*np.triu_indices(width), strict=True):
            cross[j, k] = by.sums(np.multiply(block[j], block[k], out=product))
    return cross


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


def _diagonal(squares: Matrix) -> Matrix:
    return np.asarray(np.einsum("jjg->jg", squares))


def _invert(factor: Matrix) -> Matrix:
    """R⁻¹ on the kept columns, and zero on the others."""
    inverse, scales = np.zeros_like(factor), _reciprocal(_diagonal(factor))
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
    reach: Matrix  # the standard errors in units of σ
    effects: Matrix
    rss: Vector
    is_exact: Mask  # by group; the others' numbers are not to be used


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
        inverse = _invert(factor)
        growth = np.einsum("kg,kjg,kjg->jg", self.squares, inverse, inverse)
        is_clear = ((_diagonal(factor) > 0) & (growth * EPSILON <= TOLERANCE)) | (self.squares == 0)
        return self._solve(factor, inverse[:-1, :-1], is_clear, from_rows=False)

    def from_factor(self, rough: Matrix) -> Solutions:
        """From `gram_schmidt`'s factor. A column near the edge of being aliased leaves its group unsettled."""
        floors = self.floors
        factor, pivots = refactor(rough, floors=floors)
        is_clear = (pivots > 100 * floors) | (pivots <= floors / 100)
        return self._solve(factor, _invert(factor[:-1, :-1]), is_clear, from_rows=True)

    def _solve(self, factor: Matrix, inverse: Matrix, is_clear: Mask, from_rows: bool) -> Solutions:
        kept, effects = _diagonal(factor)[:-1] > 0, factor[:-1, -1]
        is_saturated = kept.sum(axis=0) == self.rows
        residual = np.where(is_saturated, 0.0, factor[-1, -1])
        coefficients = np.einsum("jkg,kg->jg", inverse, effects)
        variances = np.einsum("jkg,jkg->jg", inverse, inverse)

        # The bounds on rounding error are those that decide on further passes in a single fit.
        size = np.sqrt((coefficients**2 * self.squares[:-1]).sum(axis=0) + self.squares[-1])
        condition = np.sqrt((variances * self.squares[:-1]).max(axis=0))
        noise = EPSILON * (size + condition * (residual if from_rows else size))

        coefficients[0] += self.shift[-1] - (self.shift[:-1] * coefficients).sum(axis=0)
        variances[0] = ((inverse[0] - np.einsum("jg,jkg->kg", self.shift[:-1], inverse)) ** 2).sum(axis=0)
        reach = np.sqrt(variances)
        smallest = np.where(kept, np.abs(coefficients) * _reciprocal(reach), np.inf).min(axis=0)
        is_exact = is_clear.all(axis=0) & (noise <= TOLERANCE * np.maximum(smallest, residual))
        is_exact &= (EPSILON * condition <= TOLERANCE) & (is_saturated | (EPSILON * size <= TOLERANCE * residual))
        return Solutions(kept, coefficients, reach, effects, residual**2, is_exact)


def in_range(*sizes: Matrix) -> Mask:
    """The groups whose numbers are far from overflow and underflow."""
    size = np.abs(np.concatenate(sizes))
    return np.asarray(((size == 0) | ((size > _SMALLEST) & (size < _LARGEST))).all(axis=0))
