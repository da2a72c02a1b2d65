"""The model matrix of one batch, in which wide factors stay integer codes."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linmod.arrays import Indices, Matrix, Vector
from linmod.solver.dense import Dense
from linmod.solver.layout import Coding, CrossParts, Layout, Strip, grid

_SLICE_CELLS = 1 << 21


def _product(*factors: Vector | None) -> Vector | None:
    result = None
    for factor in factors:
        if factor is not None:
            result = factor if result is None else result * factor
    return result


@dataclass(slots=True, eq=False)
class ModelMatrix:
    """Z, for the rows of one batch: column j of the model matrix less shift[j] times its partner column."""

    layout: Layout
    dense: Dense
    cells: Sequence[Indices]  # for each strip
    values: Sequence[Vector | None]  # for each strip, not yet shifted
    shift: Vector

    @property
    def size(self) -> int:
        return self.dense.size

    def shifted(self, shift: Vector, compiled: bool = False) -> ModelMatrix:
        dense = Dense(self.size, self.dense.columns, shift[self.layout.dense], compiled)
        return ModelMatrix(self.layout, dense, self.cells, self.values, shift)

    def part(self, rows: slice | Indices) -> ModelMatrix:
        values = [None if each is None else each[rows] for each in self.values]
        return ModelMatrix(
            self.layout, self.dense.part(rows), [cells[rows] for cells in self.cells], values, self.shift
        )

    def runs(self, size: int) -> Iterator[tuple[slice, ModelMatrix]]:
        """Consecutive parts of `size` rows, each with its place."""
        for start in range(0, self.size, size):
            yield (rows := slice(start, start + size)), self.part(rows)

    def absolute(self) -> ModelMatrix:
        """A bound on the size of each entry of a matrix that is not shifted."""
        dense = Dense(self.size, [np.abs(column) for column in self.dense.columns], self.dense.shift)
        strips = [
            strip
            if strip.coding.table is None
            else replace(strip, coding=Coding(strip.coding.cells, table=np.abs(strip.coding.table)))
            for strip in self.layout.strips
        ]
        values = [None if each is None else np.abs(each) for each in self.values]
        return ModelMatrix(replace(self.layout, strips=strips), dense, self.cells, values, self.shift)

    def strips(self) -> list[tuple[Strip, Indices, Vector | None]]:
        return [
            (strip, cells, None if values is None else values - self.shift[strip.positions[0]])
            for strip, cells, values in zip(self.layout.strips, self.cells, self.values, strict=True)
        ]

    def cross(
        self, weights: Vector | None, extra: Sequence[Vector] = (), extra_shift: Sequence[float] = ()
    ) -> CrossParts:
        """[Z extra]' diag(weights) [Z extra]. A strip's blocks are grouped sums and cross-tabulations."""
        shift = np.concatenate([self.dense.shift, extra_shift if len(extra_shift) else np.zeros(len(extra))])
        dense = Dense(self.size, [*self.dense.columns, *extra], shift, self.dense.compiled)
        parts = [dense.cross(weights)]
        if not self.cells:
            return parts
        strips = self.strips()
        parts += dense.by_cell([(cells, strip.coding.cells, _product(weights, by)) for strip, cells, by in strips])
        for (a, a_cells, a_values), (b, b_cells, b_values) in itertools.combinations_with_replacement(strips, 2):
            scale = _product(weights, a_values, b_values)
            if a.grouping == b.grouping:
                parts.append(_sums(a_cells, scale, a.coding.cells))
            else:
                shape = a.coding.cells, b.coding.cells
                parts.append(_sums(a_cells * shape[1] + b_cells, scale, shape[0] * shape[1]).reshape(shape))
        return parts

    def times(self, weights: Matrix) -> Matrix:
        """(Z weights)' for width × k weights, or Z weights for a vector."""
        if weights.ndim == 1:
            return self.times(weights[:, None]).ravel()
        products = self.dense.times(weights[self.layout.dense])
        for strip, cells, values in self.strips():
            picked = strip.coding.spread(weights[strip.positions]).T.take(cells, axis=1)
            products += picked if values is None else picked * values
        return products

    def transposed_times(self, columns: Matrix) -> Matrix:
        """Z' columns', width × k, for k × size columns; or Z' columns for a vector."""
        if columns.ndim == 1:
            return self.transposed_times(columns[None]).ravel()
        result = np.empty((self.layout.width, len(columns)))
        result[self.layout.dense] = np.dot(self.dense.block(), columns.T)
        for strip, cells, values in self.strips():
            for k, column in enumerate(columns):
                sums = _sums(cells, _product(column, values), strip.coding.cells)
                result[strip.positions, k] = strip.coding.collect(sums)
        return result

    def squared_norms(self, weights: Matrix) -> Vector:
        """The squared length of each row of Z weights, a few columns at a time."""
        if not self.layout.strips:
            return self.dense.squared_norms(weights)
        norms, step = np.zeros(self.size), max(_SLICE_CELLS // max(self.size, 1), 1)
        for start in range(0, weights.shape[1], step):
            products = self.times(weights[:, start : start + step])
            norms += np.einsum("ki,ki->i", products, products)
        return norms

    def quadratic_form(self, by_cell: CellForm) -> Vector:
        """z' V z for each row z, at a cost that does not grow with the number of levels."""
        block, strips = self.dense.block(), self.strips()
        form = np.einsum("ji,ji->i", by_cell.dense @ block, block)
        for (_, cells, values), table in zip(strips, by_cell.mixed, strict=True):
            form += 2 * np.einsum("ij,ji->i", table.take(cells, axis=0), block) * (1 if values is None else values)
        pairs = itertools.combinations_with_replacement(strips, 2)
        for ((a, a_cells, a_values), (b, b_cells, b_values)), table in zip(pairs, by_cell.pairs, strict=True):
            picked = table.take(a_cells) if table.ndim == 1 else table[a_cells, b_cells]
            scale = _product(a_values, b_values)
            form += (1 if a is b else 2) * (picked if scale is None else picked * scale)
        return np.asarray(form)

    def columns(self) -> Matrix:
        """Z' written out: width × size."""
        written = np.empty((self.layout.width, self.size))
        written[self.layout.dense] = self.dense.block()
        for strip, cells, values in self.strips():
            block = strip.coding.written().T.take(cells, axis=1)
            written[strip.positions] = block if values is None else block * values + 0.0
        return written


class Problem(NamedTuple):
    """The rows of one batch."""

    matrix: ModelMatrix
    response: Vector
    weights: Vector | None


@dataclass(frozen=True, eq=False)
class CellForm:
    """A symmetric matrix V over the columns, restated over the cells of the strips."""

    dense: Matrix
    mixed: list[Matrix]
    pairs: list[Matrix]

    @staticmethod
    def of(form: Matrix, layout: Layout) -> CellForm:
        def pair(a: Strip, b: Strip) -> Matrix:
            if a is b and a.coding.table is None:
                return a.coding.spread(form.diagonal()[a.positions])
            table = a.coding.spread(b.coding.spread(form[grid(b.positions, a.positions)]).T)
            return table.diagonal().copy() if a.grouping == b.grouping else table

        return CellForm(
            form[grid(layout.dense, layout.dense)].copy(),
            [strip.coding.spread(form[grid(strip.positions, layout.dense)]) for strip in layout.strips],
            [pair(a, b) for a, b in itertools.combinations_with_replacement(layout.strips, 2)],
        )


def _sums(cells: Indices, weights: Vector | None, count: int) -> Vector:
    return np.bincount(cells, weights, count).astype(np.float64, copy=False)
