"""How far deleting any one row moves each kept coefficient, and how often that changes its significance.

Estimates and moves are in units of the coefficient's `unit_errors`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linmod.arrays import Indices, Mask, Matrix, Vector
from linmod.diagnostics.influence import Influence, Scale
from linmod.inference.rowwise import Multiplier, copies, or_ones, pieces, scaled, widest_strip
from linmod.solver.matrix import ModelMatrix

_SCREENED_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Deletions:
    """The range of b − b₍ᵢ₎ over some rows. Adding two merges them."""

    low: Vector
    high: Vector
    worst: Indices  # the position of the row that moves it most
    flips: Vector

    @staticmethod
    def none(rank: int) -> Deletions:
        return Deletions(np.full(rank, np.inf), np.full(rank, -np.inf), np.full(rank, -1), np.zeros(rank))

    @property
    def size(self) -> Vector:
        return np.maximum(self.high, -self.low)

    def __add__(self, other: Deletions) -> Deletions:
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Deletions(low, high, np.where(other.size > self.size, other.worst, self.worst), self.flips + other.flips)


class _Deleted(NamedTuple):
    """Rows to delete one at a time."""

    pull: Vector
    sigma: Vector
    hat: Vector
    growth: Vector  # w / (1 − h): a coefficient's variance grows by this times its squared reach
    counts: Vector
    positions: Indices

    def at(self, rows: slice | Indices) -> _Deleted:
        return _Deleted(*(values[rows] for values in self))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Conclusions:
    """The coefficients' t tests."""

    scale: Scale
    along: Multiplier
    estimates: Vector
    critical: Vector  # after a deletion, and widened as far as the fit's own errors are
    significant: Mask
    # Moves below this may be missed. A row hardly moves the coefficients of other levels than its own, so in the
    # order of a wide factor, a run of rows can pass over nearly all of them.
    negligible: Vector

    def deletions(self, each: Influence) -> Deletions:
        rows, rank, found = each.rows, self.scale.rank, Deletions.none(self.scale.rank)
        counts, growth = or_ones(copies(rows), rows), np.nan_to_num(scaled(1 / each.free, rows.selection.precision))
        matrix, deleted = (
            rows.matrix,
            _Deleted(each.pull, each.sigma, each.hat, growth, counts, rows.selection.positions),
        )
        if (screens := bool(self.negligible.any())) or not counts.all():
            order = np.flatnonzero(counts)
            if screens:
                cells = matrix.cells[matrix.layout.strips.index(widest_strip(matrix.layout))]
                order = order[np.argsort(np.where(each.hat == 1, -1, cells)[order], kind="stable")]
            matrix, deleted = matrix.part(order), deleted.at(order)
        for part, piece in pieces(matrix, 2 * rank, screens * _SCREENED_CELLS // rank) if rank else ():
            found += self._of_piece(piece, deleted.at(part), found.size, screens)
        return found

    def _of_piece(self, matrix: ModelMatrix, rows: _Deleted, record: Vector, screens: bool) -> Deletions:
        """`worst` is looked for only where a move beats the `record` so far."""
        found, columns, along = Deletions.none(len(record)), np.arange(len(record)), self.along
        if screens:
            bound = along.bound(matrix) * np.abs(rows.pull).max()
            columns = np.flatnonzero(~(bound < self.negligible) | self._may_flip(bound, rows))
            along = along.only(columns) if len(columns) < len(record) else along
        reach, decisive = along(matrix), rows.hat == 1
        moves = reach * rows.pull
        if decisive.any():  # such a row takes its coefficients with it, and leaves the others as they are
            moves[:, decisive] = np.where(np.abs(reach[:, decisive]) > 1e-7, np.inf, 0.0)
        found.low[columns], found.high[columns] = moves.min(axis=1), moves.max(axis=1)
        beats, near = (found.size > record)[columns], self._may_flip(found.size, rows)[columns]
        found.worst[columns[beats]] = rows.positions[np.abs(moves[beats]).argmax(axis=1)]
        if near.any():
            found.flips[columns[near]] = self._flips(columns[near], reach[near], moves[near], rows)
        return found

    def _may_flip(self, size: Vector, rows: _Deleted) -> Mask:
        """Bounds on t after moves of at most this size, as a variance grows by at most 1 / (1 − h)."""
        widest = rows.sigma.max() / np.sqrt(1 - rows.hat[rows.hat < 1].max(initial=0))
        stays_in = np.abs(self.estimates) - size > self.critical * widest
        stays_out = np.abs(self.estimates) + size < self.critical * rows.sigma.min()
        return np.asarray(~np.where(self.significant, stays_in, stays_out))

    def _flips(self, columns: Indices, reach: Matrix, moves: Matrix, rows: _Deleted) -> Vector:
        errors, after = rows.sigma * np.sqrt(1 + reach**2 * rows.growth), self.estimates[columns, None] - moves
        significant = (np.abs(after) > self.critical[columns, None] * errors) & np.isfinite(after)
        return np.asarray(np.dot(significant != self.significant[columns, None], rows.counts))
