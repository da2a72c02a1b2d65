"""What many passes over the rows do with one batch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linmod.arrays import Indices, Matrix, Vector, ones
from linmod.fit import Fit
from linmod.rows import Rows
from linmod.solver.dense import MOST_COMPILED, Dense
from linmod.solver.layout import CrossParts, Layout, Strip
from linmod.solver.matrix import ModelMatrix
from linmod.solver.solution import Solution
lazy from linmod.inference.kernels import add_by_group

_PIECE_CELLS = 1 << 18
_FEWEST_ROWS = 256


def copies(rows: Rows) -> Vector | None:
    """How many observations each row is; None if each is one."""
    selection = rows.selection
    if selection.precision is None or selection.precision.all():
        return selection.frequencies
    return scaled((selection.precision > 0).astype(np.float64), selection.frequencies)


def scaled(values: Vector, factors: Vector | None) -> Vector:
    """The values times some weights or counts, which are None where they are all 1."""
    return values if factors is None else values * factors


def or_ones(factors: Vector | None, rows: Rows) -> Vector:
    return ones(rows.selection.size) if factors is None else factors


def score_factors(rows: Rows) -> Vector:
    """precision · residual, which times the row of the model matrix is its score."""
    return scaled(rows.residuals, rows.selection.precision)


def pieces(matrix: ModelMatrix, height: int, least: int = 0) -> Iterator[tuple[slice, ModelMatrix]]:
    """Runs of rows so short that `height` numbers for each stay in cache, yet worth slicing each column for."""
    fewest = _FEWEST_ROWS * (4 if len(matrix.dense.columns) > MOST_COMPILED else 1)
    return matrix.runs(max(_PIECE_CELLS // max(height, 1), fewest, least))


def cross_parts(solution: Solution, matrix: ModelMatrix, weights: Vector | None, extra: list[Vector]) -> CrossParts:
    """Of [Z extra], or of [Q extra] where those would lose too many digits on the way to the whitened basis Q."""
    if not solution.is_collinear:
        return matrix.cross(weights, extra)
    total = np.zeros((width := solution.rank + len(extra), width))
    for part, piece in pieces(matrix, 2 * solution.width, least=1024):
        columns = [*piece.times(solution.shifted_inverse), *(column[part] for column in extra)]
        total += Dense(piece.size, columns, np.zeros(width)).cross(None if weights is None else weights[part])
    return [total]


def assembled(fit: Fit, parts: CrossParts) -> tuple[Matrix, Matrix]:
    """The matrix of `cross_parts`, and the weights that turn its own columns into Q."""
    if fit.solution.is_collinear:
        return parts[0], np.eye(fit.solution.rank)
    return fit.design.layout.assemble(parts), fit.solution.shifted_inverse


def widest_strip(layout: Layout) -> Strip | None:
    """Among those whose columns are indicators, so that no row has two of them."""
    strips = (strip for strip in layout.strips if strip.coding.table is None)
    return max(strips, key=lambda strip: len(strip.positions), default=None)


def sums_by_group(matrix: ModelMatrix, factors: Vector | None, groups: Indices, count: int) -> Matrix:
    """out[j, g] = Σ z[j, i] factors[i] over the rows i of group g."""
    sums, dense = np.zeros((matrix.layout.width, count)), matrix.dense
    for j, column, shift in zip(matrix.layout.dense, dense.columns, dense.shift.tolist(), strict=True):
        if dense.compiled and factors is not None:
            unsigned = groups.view(np.uintp)  # spares the kernel a test for negative indices
            add_by_group(sums[j], unsigned, np.ascontiguousarray(column), shift, factors)  # type: ignore[arg-type]
        else:
            sums[j] = np.bincount(groups, scaled(column - shift, factors), count)
    for strip, cells, values in matrix.strips():
        weights, size = factors if values is None else scaled(values, factors), strip.coding.cells
        by_cell = np.bincount(cells * count + groups, weights, size * count).reshape(size, count)
        sums[strip.positions] = strip.coding.collect(np.asarray(by_cell, dtype=np.float64))
    return sums


@dataclass(frozen=True, eq=False)
class Multiplier:
    """width × k weights, laid out by cell once, so that each small piece of rows need not do it again."""

    dense: Matrix
    tables: list[Matrix]  # cells × k, for each strip

    @staticmethod
    def of(layout: Layout, weights: Matrix) -> Multiplier:
        tables = [strip.coding.spread(weights[strip.positions]) for strip in layout.strips]
        return Multiplier(weights[layout.dense], tables)

    def __call__(self, matrix: ModelMatrix) -> Matrix:
        """(Z weights)'."""
        if not self.tables:
            return matrix.dense.times(self.dense)
        products = matrix.dense.block().T @ self.dense  # row by row, so that picking a cell is one copy
        for (_, cells, values), table in zip(matrix.strips(), self.tables, strict=True):
            picked = table.take(cells, axis=0)
            products += picked if values is None else picked * values[:, None]
        return products.T

    def only(self, columns: Indices) -> Multiplier:
        return Multiplier(self.dense[:, columns], [table.take(columns, axis=1) for table in self.tables])

    def bound(self, matrix: ModelMatrix) -> Vector:
        """For each column of Z weights, a size that no entry passes. It is cheap for rows that lie in few cells."""
        block = matrix.dense.block()
        low, high = block.min(axis=1), block.max(axis=1)
        middle, radius = (high + low) / 2 @ self.dense, (high - low) / 2 @ np.abs(self.dense)
        for (_, cells, values), table in zip(matrix.strips(), self.tables, strict=True):
            present = table[np.bincount(cells, minlength=len(table)) > 0]
            if values is None:
                low, high = present.min(axis=0), present.max(axis=0)
                middle, radius = middle + (high + low) / 2, radius + (high - low) / 2
            else:
                radius = radius + np.abs(present).max(axis=0) * np.abs(values).max()
        return np.asarray(np.abs(middle) + radius)
