"""Where each column of the model matrix is kept, and how the parts of its cross-products fit together."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linmod.arrays import Indices, Mask, Matrix

type CrossParts = list[Matrix]  # mergeable by `add_parts`; `Layout.assemble` joins them


def add_parts(first: CrossParts, second: CrossParts) -> CrossParts:
    return [a + b for a, b in zip(first, second, strict=True)]


@dataclass(frozen=True, eq=False)
class Coding:
    """The cells × columns matrix T that turns a row's cell into its columns."""

    cells: int
    indicated: Indices | None = None  # if each column is the indicator of one cell: those cells
    table: Matrix | None = None  # otherwise T itself

    def collect(self, by_cell: Matrix) -> Matrix:
        """T' by_cell."""
        return by_cell[self.indicated] if self.table is None else self.table.T @ by_cell

    def spread(self, by_column: Matrix) -> Matrix:
        """T by_column."""
        if self.table is not None:
            return self.table @ by_column
        by_cell = np.zeros((self.cells, *by_column.shape[1:]))
        by_cell[self.indicated] = by_column
        return by_cell

    def written(self) -> Matrix:
        """T."""
        if self.table is not None:
            return self.table
        assert self.indicated is not None
        return np.equal.outer(np.arange(self.cells), self.indicated).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Strip:
    """Columns of the form T[cell of the row] · (one number per row, or 1)."""

    positions: Indices
    coding: Coding
    grouping: int  # strips with the same grouping have the same cell in every row


@dataclass(frozen=True, eq=False)
class Layout:
    """Which columns of the model matrix are plain numbers, and which lie in strips."""

    width: int
    intercept: bool
    dense: Indices
    strips: Sequence[Strip]
    partners: Indices  # the earlier column that each one is shifted along, or -1
    discrete: Mask  # made of factors alone

    def assemble(self, parts: CrossParts) -> Matrix:
        """The whole cross-product matrix, with any extra columns last."""
        if not self.strips:
            return parts[0]
        size = self.width + len(parts[0]) - len(self.dense)
        dense = np.concatenate([self.dense, np.arange(self.width, size)])
        cross = np.zeros((size, size))

        def put(rows: Indices, columns: Indices, block: Matrix) -> None:
            cross[grid(rows, columns)] = block
            if rows is not columns:
                cross[grid(columns, rows)] = block.T

        remaining = iter(parts)
        put(dense, dense, next(remaining))
        for strip in self.strips:
            put(strip.positions, dense, strip.coding.collect(next(remaining)))
        for a, b in itertools.combinations_with_replacement(self.strips, 2):
            part = next(remaining)
            if part.ndim == 1 and a is b and a.coding.table is None:
                cross[a.positions, a.positions] = a.coding.collect(part)
            else:
                by_cell = np.diag(part) if part.ndim == 1 else part
                put(a.positions, b.positions, b.coding.collect(a.coding.collect(by_cell).T).T)
        return cross


def grid(rows: Indices, columns: Indices) -> tuple[slice, slice] | tuple[Indices, ...]:
    """`np.ix_` for ascending indices, as slices where they are consecutive, since those copy nothing."""
    if all(len(each) and each[-1] - each[0] == len(each) - 1 for each in (rows, columns)):
        return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return np.ix_(rows, columns)
