"""Products with separate columns of numbers, each less its shift: z[j] = columns[j] − shift[j]."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linmod.arrays import Indices, Matrix, Vector
lazy from linmod.solver import kernels

MOST_COMPILED = 64  # with more columns, BLAS is faster
_PAD = 3
_SHORT = 2048  # rows, below which a call costs more than its arithmetic
_BLAS_TILE = 4


def _gram(block: Matrix) -> Matrix:
    """block block'. `np.dot` releases the GIL, which `@` keeps when its result is small."""
    count, size = block.shape
    if size <= _SHORT or count > MOST_COMPILED:
        return np.asarray(np.dot(block, block.T))
    # BLAS takes longer over a part of a tile than over a whole one, so the odd rows go one at a time.
    gram, tiled = np.empty((count, count)), count - count % _BLAS_TILE
    gram[:tiled, :tiled] = np.dot(block[:tiled], block[:tiled].T)
    for j in range(tiled, count):
        gram[j, : j + 1] = gram[: j + 1, j] = np.dot(block[: j + 1], block[j])
    return gram


@dataclass(slots=True, eq=False)
class Dense:
    size: int
    columns: list[Vector]
    shift: Vector
    compiled: bool = False

    def part(self, rows: slice | Indices) -> Dense:
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        return Dense(size, [column[rows] for column in self.columns], self.shift, self.compiled)

    def block(self) -> Matrix:
        """Z', one row per column."""
        count = len(self.columns)
        if count and (self.size <= _SHORT or count > MOST_COMPILED):
            block = np.concatenate(self.columns, dtype=np.float64).reshape(count, self.size)
            block -= self.shift[:, None]
            return block
        block = np.empty((count, self.size))
        for row, column, shift in zip(block, self.columns, self.shift.tolist(), strict=True):
            np.subtract(column, shift, out=row)
        return block

    def cross(self, weights: Vector | None) -> Matrix:
        """Z' diag(weights) Z, for weights that are not negative."""
        scale = None if weights is None else np.sqrt(weights)
        if not self.uses_kernels():
            block = self.block()
            if scale is not None:
                block *= scale
            return _gram(block)
        width = len(self.columns)
        out = np.zeros((width + _PAD, width + _PAD))
        kernels.cross(self.addresses(), self.shift, np.empty(0) if scale is None else scale, self.size, out)
        upper = np.triu(out[:width, :width])
        return upper + np.triu(upper, 1).T

    def by_cell(self, groupings: Sequence[tuple[Indices, int, Vector | None]]) -> list[Matrix]:
        """For each grouping (the rows' cells, how many cells, the rows' scale), each cell's sums of the columns."""
        tables = [np.zeros((count, len(self.columns))) for _, count, _ in groupings]
        if self.uses_kernels():
            for table, (cells, count, scale) in zip(tables, groupings, strict=True):
                assert len(cells) == self.size and cells.min(initial=0) >= 0 and cells.max(initial=0) < count
                kernels.by_cell(self.addresses(), self.shift, np.empty(0) if scale is None else scale, cells, table)
            return tables
        for j, column in enumerate(self.columns):
            shifted = column - self.shift[j]
            for table, (cells, count, scale) in zip(tables, groupings, strict=True):
                table[:, j] = np.bincount(cells, shifted if scale is None else scale * shifted, count)
        return tables

    def times(self, weights: Matrix) -> Matrix:
        """(Z weights)', one row per column of weights."""
        return self._combine(weights, squared=False) if self.uses_kernels() else weights.T @ self.block()

    def squared_norms(self, weights: Matrix) -> Vector:
        """The squared length of each row of Z weights."""
        if self.uses_kernels():
            return self._combine(weights, squared=True).ravel()
        products = self.times(weights)
        return np.asarray(np.einsum("ki,ki->i", products, products))

    def uses_kernels(self) -> bool:
        return self.compiled and len(self.columns) <= MOST_COMPILED

    def addresses(self) -> Indices:
        # The kernels trust these addresses, so the columns' shape and type are made sure of here.
        self.columns = [np.ascontiguousarray(column, dtype=np.float64) for column in self.columns]
        assert all(column.shape == (self.size,) for column in self.columns)
        return np.array([column.ctypes.data for column in self.columns], dtype=np.int64)

    def _combine(self, weights: Matrix, squared: bool) -> Matrix:
        padded = np.zeros((weights.shape[1], len(self.columns) + _PAD))
        padded[:, : len(self.columns)] = weights.T
        out = np.zeros((1 if squared else len(padded), self.size))
        kernels.combine(self.addresses(), self.shift, padded, squared, out)
        return out
