"""Pieces of a batch's model matrix, and the least squares of adding columns or removing rows.

The algebra is in the whitened basis Q = Z K, where the fitted rows' cross-products are the identity.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linmod.arrays import Mask, Matrix, Vector
from linmod.fit import Fit
from linmod.rows import Rows
from linmod.solver.dense import MOST_COMPILED
from linmod.solver.matrix import CrossParts, Layout, ModelMatrix, add_parts
from linmod.solver.solution import Solution

_PIECE_CELLS = 1 << 18
_FEWEST_ROWS = 256
SINGULAR = 1e-9  # a share of a sum of squares that cross-products cannot tell from zero


def pieces(matrix: ModelMatrix, height: int) -> Iterator[tuple[slice, ModelMatrix]]:
    """Runs of rows so short that `height` numbers for each stay in cache, yet worth slicing each column for."""
    step = max(_PIECE_CELLS // max(height, 1), _FEWEST_ROWS * (4 if len(matrix.dense.columns) > MOST_COMPILED else 1))
    return matrix.runs(step)


@dataclass(frozen=True, eq=False)
class Multiplier:
    """width × k weights, laid out by cell once, so that each small piece of rows need not do it again."""

    dense: Matrix
    tables: list[Matrix]  # cells × k, for each strip

    @staticmethod
    def of(layout: Layout, weights: Matrix) -> "Multiplier":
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


def copies(rows: Rows) -> Vector | None:
    """How many observations each row is; None if each is one."""
    selection = rows.selection
    if selection.precision is None or selection.precision.all():
        return selection.frequencies
    return np.where(selection.precision > 0, 1.0 if selection.frequencies is None else selection.frequencies, 0.0)


@dataclass(frozen=True, eq=False)
class Removed:
    """The cross-products of [Z e] over some rows. Adding two merges them."""

    count: float = 0.0
    parts: CrossParts | None = None

    @staticmethod
    def of(rows: Rows, chosen: Mask) -> "Removed":
        if not len(places := np.flatnonzero(chosen)):
            return Removed()
        weights, counts = rows.selection.weights, copies(rows)
        parts = rows.matrix.part(places).cross(None if weights is None else weights[places], [rows.residuals[places]])
        return Removed(len(places) if counts is None else float(counts[places].sum()), parts)

    def __add__(self, other: "Removed") -> "Removed":
        if self.parts is None or other.parts is None:
            return other if self.parts is None else self
        return Removed(self.count + other.count, add_parts(self.parts, other.parts))


@dataclass(frozen=True, eq=False)
class Change:
    """A fit near the model's own: how its coefficients in the whitened basis differ."""

    step: Vector
    rss: float
    df: float
    inverse: Matrix | None  # their covariance for σ = 1; None is the identity
    undetermined: Matrix  # rank × k: the directions that the data no longer fix

    def solve(self, right: Matrix) -> Matrix:
        return right if self.inverse is None else self.inverse @ right

    def coefficients(self, solution: Solution) -> tuple[Vector, Vector]:
        """The estimates and their classical errors, NaN for those that are not determined."""
        functions = solution.inverse
        lost = np.abs(functions @ self.undetermined).sum(axis=1) >= 1e-6 * np.linalg.norm(functions, axis=1)
        unit_variances = np.maximum(np.einsum("kj,jk->j", self.solve(functions.T), functions), 0)
        errors = np.sqrt(unit_variances * (self.rss / self.df if self.df > 0 else np.nan))
        return np.where(lost, np.nan, solution.coefficients + functions @ self.step), np.where(lost, np.nan, errors)


def pseudo_inverse(cross: Matrix, sizes: Vector) -> tuple[Matrix, Matrix]:
    """A generalised inverse and the null space of cross-products, which are rounded relative to `sizes`."""
    unit = 1 / np.sqrt(np.where(sizes > 0, sizes, 1.0))
    values, vectors = np.linalg.eigh(cross * np.outer(unit, unit))
    vectors, real = vectors * unit[:, None], values > SINGULAR
    return (vectors[:, real] / values[real]) @ vectors[:, real].T, vectors[:, ~real]


def without_rows(fit: Fit, removed: Removed) -> Change:
    solution, rank = fit.solution, fit.solution.rank
    if removed.parts is None:
        return Change(np.zeros(rank), solution.rss, fit.df_residual, None, np.empty((rank, 0)))
    cross, whiten = fit.design.layout.assemble(removed.parts), solution.shifted_inverse
    inverse, null = pseudo_inverse(np.eye(rank) - whiten.T @ cross[:-1, :-1] @ whiten, np.ones(rank))
    score = -whiten.T @ cross[:-1, -1]  # the residuals were orthogonal to Q over all rows
    step = inverse @ score
    rss = max(solution.rss - cross[-1, -1] - float(score @ step), 0.0)
    return Change(step, rss, fit.df_residual - removed.count + null.shape[1], inverse, null)


def with_columns(before: Change, along: Matrix, squares: Matrix, residual: Vector) -> Change:
    """The fit with further columns U, given Q'WU, U'WU and U'We for the model's own residuals e."""
    explained = before.solve(along)
    inverse, null = pseudo_inverse(squares - along.T @ explained, squares.diagonal())
    score = residual - along.T @ before.step
    slopes = inverse @ score
    spread = explained @ inverse @ explained.T
    return Change(
        before.step - explained @ slopes,
        max(before.rss - float(score @ slopes), 0.0),
        before.df - (len(squares) - null.shape[1]),
        spread + (np.eye(len(spread)) if before.inverse is None else before.inverse),
        np.hstack([before.undetermined, explained @ null]),
    )
