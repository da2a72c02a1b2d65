"""A batch's rows as one array, with sums and products by group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linmod.arrays import Indices, Matrix, Vector
lazy from linmod.groups.kernels import cross_of_runs, places_in_order, scatter, transform_runs

_LONG_RUN = 12
_BLAS_PRODUCTS = 20_000  # in a run of one group's rows, to repay a call to BLAS
_BLAS_WIDTH = 24  # from here BLAS is faster than the compiled loop


@dataclass(frozen=True, eq=False)
class Grouping:
    """Rows in runs of one group each. Without `lengths`, every row is a run."""

    owners: Indices
    count: int
    lengths: Indices | None = None
    compiled: bool = False

    @staticmethod
    def of(groups: Indices, count: int, compiled: bool = False) -> Grouping:
        changes = groups[1:] != groups[:-1]
        if (np.count_nonzero(changes) + 1) * _LONG_RUN > len(groups):
            return Grouping(groups, count)
        starts = np.append(0, np.flatnonzero(changes) + 1)
        return Grouping(groups[starts], count, np.diff(starts, append=len(groups)), compiled)

    @cached_property
    def starts(self) -> Indices:
        return np.arange(len(self.owners)) if self.lengths is None else self.lengths.cumsum() - self.lengths

    def long_runs(self, block: Matrix) -> list[tuple[int, slice]]:
        """Each run with its group, if they are long enough to work on one at a time."""
        if self.lengths is None or block.size * len(block) < _BLAS_PRODUCTS * len(self.owners):
            return []
        edges = self.starts.tolist()
        return list(zip(self.owners.tolist(), map(slice, edges, [*edges[1:], None], strict=True), strict=True))

    def sums(self, values: Vector) -> Vector:
        pieces = values if self.lengths is None else np.add.reduceat(values, self.starts)
        return np.bincount(self.owners, pieces, self.count).astype(np.float64, copy=False)

    def spread[Column: (Vector, Indices)](self, by_group: Column) -> Column:
        """Each row's group's value."""
        by_run = by_group.take(self.owners, mode="clip")
        return by_run if self.lengths is None else np.repeat(by_run, self.lengths)


@dataclass(frozen=True, eq=False)
class Block:
    values: Matrix  # columns × rows
    by: Grouping
    places: Indices | None  # where each row went, if they were sorted by group

    def arranged[Column: (Vector, Indices)](self, column: Column) -> Column:
        """Another column of the same rows, in the block's order."""
        if self.places is None:
            return column
        moved = np.empty_like(column)
        moved[self.places] = column
        return moved


def block_of(
    columns: Sequence[Vector], shifts: Matrix, weights: Vector | None, groups: Indices, compiled: bool
) -> Block:
    """(columns[j][i] − shifts[j, groups[i]]) √weights[i], with each group's rows together where that pays."""
    values, count = np.empty((len(columns), len(groups))), shifts.shape[1]
    block = Block(values, Grouping.of(groups, count, compiled), None)
    is_worth_sorting = (
        len(groups) >= _LONG_RUN * count if compiled else values.size * len(values) >= _BLAS_PRODUCTS * count
    )
    if block.by.lengths is None and is_worth_sorting:
        block = _sorted(values, columns, shifts, groups, compiled)
    else:
        for row, column, shift in zip(values, columns, shifts, strict=True):
            np.subtract(column, block.by.spread(shift) if shift.any() else 0.0, out=row)
    if weights is not None:
        values *= np.sqrt(block.arranged(weights))
    return block


def _sorted(values: Matrix, columns: Sequence[Vector], shifts: Matrix, groups: Indices, compiled: bool) -> Block:
    lengths = np.bincount(groups, minlength=shifts.shape[1])
    by = Grouping(np.flatnonzero(lengths), len(lengths), lengths[lengths > 0], compiled)
    if compiled:
        places = places_in_order(groups, lengths.cumsum() - lengths)
        for row, column, shift in zip(values, columns, shifts, strict=True):
            scatter(row, places, np.ascontiguousarray(column), np.ascontiguousarray(shift), groups)
    else:
        order, places = in_groups(groups, by.count)[0], np.empty_like(groups)
        places[order] = np.arange(len(groups))
        for row, column, shift in zip(values, columns, shifts, strict=True):
            np.take(column, order, out=row, mode="clip")
            row -= by.spread(shift)
    return Block(values, by, places)


def in_groups(groups: Indices, count: int) -> tuple[Indices, list[int]]:
    """The order that brings each group's rows together, and the edges between the groups."""
    order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")
    return order, [0, *np.bincount(groups, minlength=count).cumsum().tolist()]


def cross_products(values: Matrix, by: Grouping) -> Matrix:
    """cross[j, k, g] = Σ values[j, i] values[k, i] over the rows i of group g, at least for k ≥ j."""
    width, rows = values.shape
    cross = np.zeros((width, width, by.count))
    if by.compiled and by.lengths is not None and width < _BLAS_WIDTH:
        cross_of_runs(values, by.starts, by.lengths, by.owners, cross)
    elif runs := by.long_runs(values):
        for group, run in runs:
            cross[..., group] += values[:, run] @ values[:, run].T
    else:
        product = np.empty(rows)
        for j, k in zip(*np.triu_indices(width), strict=True):
            cross[j, k] = by.sums(np.multiply(values[j], values[k], out=product))
    return cross


def transform(values: Matrix, by: Grouping, triangles: Matrix) -> None:
    """values[k, i] becomes Σ triangles[j, k, g] values[j, i] over j ≤ k, where g is row i's group."""
    if by.compiled and by.lengths is not None and len(values) < _BLAS_WIDTH:
        transform_runs(values, by.starts, by.lengths, by.owners, triangles)
    elif runs := by.long_runs(values):
        for group, run in runs:
            values[:, run] = triangles[..., group].T.copy() @ values[:, run]
    else:
        for k in reversed(range(len(values))):
            values[k] *= by.spread(triangles[k, k])
            for j in range(k):
                values[k] += by.spread(triangles[j, k]) * values[j]
