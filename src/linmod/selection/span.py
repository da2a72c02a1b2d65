"""Least squares on some columns of a small matrix, kept up to date as columns come and go.

Vectors are stored as rows here, so that picking some of them copies whole lines of memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linmod.arrays import Indices, Mask, Matrix, Vector
from linmod.solver.triangle import invert_upper

_MOST_INFLATION = 1e8  # taking out a column with a larger VIF would cost the others digits
_FEW = 32  # columns, which cost no more to move than one


def squared_lengths(vectors: Matrix) -> Vector:
    return np.asarray(np.vecdot(vectors, vectors))


def independent(vectors: Matrix, floors: Vector) -> tuple[Indices, Matrix]:
    """The vectors that reach further than their floor beyond the earlier ones, and an orthonormal basis of them."""
    lengths = np.sqrt(squared_lengths(vectors))
    places = (lengths > floors).nonzero()[0]
    vectors, floors = vectors[places], floors[places]
    if len(places) <= 1:
        return places, vectors / lengths[places, None]
    if len(places) <= vectors.shape[1]:
        basis, triangle = np.linalg.qr(vectors.T)
        if (np.abs(triangle.diagonal()) > floors).all():
            return places, basis.T
    half = len(places) // 2
    early, first = independent(vectors[:half], floors[:half])
    late, second = independent(_beyond(_beyond(vectors[half:], first), first), floors[half:])
    return places[np.concatenate([early, half + late])], np.concatenate([first, second])


def _beyond(vectors: Matrix, basis: Matrix) -> Matrix:
    return vectors - (vectors @ basis.T) @ basis


@dataclass(frozen=True, eq=False)
class Space:
    """The columns of a triangular factor, and last the response."""

    vectors: Matrix
    floors: Vector  # how little may be left of each column before it counts as aliased
    kept: Indices  # the columns that are not aliased when all are in

    @cached_property
    def squares(self) -> Vector:
        return squared_lengths(self.vectors)

    @cached_property
    def duals(self) -> Matrix:
        """When all columns are in."""
        duals = np.zeros_like(self.vectors[:-1])
        duals[self.kept, :-1] = invert_upper(self.vectors[self.kept, :-1].T)
        return duals


class Span:
    """The fit of the response on the columns that are `inside`.

    `left` holds what the fit leaves of every vector. A kept vector's dual is orthogonal to the other kept
    ones: it is the direction that the model loses without it.
    """

    def __init__(self, space: Space, inside: Mask) -> None:
        self.space, self.vectors, self.floors = space, space.vectors, space.floors
        self._restart(inside)
        self._move(inside)

    def _restart(self, near: Mask | None = None) -> None:
        """From no columns, or from all if that is nearer."""
        self.kept = np.zeros(len(self.floors), dtype=bool)  # inside, and not aliased
        if near is None or 2 * np.count_nonzero(near) <= len(near):
            self.left, self.duals = self.vectors.copy(), np.zeros(self.vectors[:-1].shape)
        else:
            self.left, self.duals = np.zeros(self.vectors.shape), self.space.duals.copy()
            self.left[:, -1], self.kept[self.space.kept] = self.vectors[:, -1], True

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.kept))

    @property
    def residual(self) -> Vector:
        return np.asarray(self.left[-1])

    @property
    def rss(self) -> float:
        return float(self.residual @ self.residual)

    @property
    def aliased(self) -> Indices:
        return (self.inside & ~self.kept).nonzero()[0]

    def coefficients(self, of: int | Indices = -1) -> Matrix:
        """Of the response or other vectors; zero for a column that is outside or aliased."""
        return np.asarray(self.vectors[of] @ self.duals.T)

    def basis(self) -> Matrix:
        return np.asarray(np.linalg.qr(self.vectors[:-1][self.kept].T)[0].T)

    def move_to(self, inside: Mask) -> None:
        count = int(np.count_nonzero(inside))
        if changes := np.count_nonzero(inside != self.inside):
            if changes > max(min(count, len(inside) - count), _FEW):
                self._restart(inside)
            self._move(inside)

    def _move(self, inside: Mask) -> None:
        if len(leaving := (self.kept & ~inside).nonzero()[0]):
            self._remove(leaving)
        self.inside = inside
        if len(entering := self.aliased):
            self._add(entering)

    def _remove(self, columns: Indices) -> None:
        if (squared_lengths(self.duals[columns]) * self.space.squares[columns]).max() > _MOST_INFLATION:
            self._restart()
            return
        lost = self._own_directions(columns)
        self.left += np.dot(self.vectors @ lost.T, lost)
        self.duals -= np.dot(self.duals @ lost.T, lost)
        self.duals[columns], self.kept[columns] = 0, False

    def _add(self, columns: Indices) -> None:
        places, gained = independent(self.left[columns], self.floors[columns])
        if not len(columns := columns[places]):
            return
        along = self.left @ gained.T
        triangle = along[columns].T
        duals = gained / triangle if len(columns) == 1 else invert_upper(np.triu(triangle)) @ gained
        self.duals -= np.dot(self.duals @ self.vectors[columns].T, duals)
        self.duals[columns], self.kept[columns] = duals, True
        self.left -= np.dot(along, gained)

    def _own_directions(self, columns: Indices) -> Matrix:
        return independent(self.duals[columns], np.zeros(len(columns)))[1]

    def lost(self, block: Indices) -> Matrix:
        """An orthonormal basis of what the model loses without these columns."""
        lost = self._own_directions(block[self.kept[block]])
        if not (len(lost) and len(self.aliased) and len(others := np.setdiff1d(self.aliased, block))):
            return lost
        # Aliased columns of other terms step in for some of it.
        restored = independent(self.vectors[others] @ lost.T, self.floors[others])[1]
        return np.asarray(np.linalg.qr(restored.T, mode="complete")[0].T[len(restored) :] @ lost)

    def gained(self, block: Indices) -> Matrix:
        """An orthonormal basis of what the model gains with these columns."""
        return independent(self.left[block], self.floors[block])[1]

    def without_each(self, blocks: Sequence[Indices]) -> tuple[Vector, Indices]:
        """The residual sum of squares without each block, and the degrees of freedom that it takes along."""
        sums, df = np.empty(len(blocks)), np.ones(len(blocks), dtype=np.intp)
        single, columns, others = _singles(blocks, possible=not len(self.aliased))
        duals = self.duals[columns]
        sums[single] = (duals @ self.vectors[-1] / np.sqrt(squared_lengths(duals))) ** 2
        for place in others:
            sums[place], df[place] = self._loss(blocks[place])
        return self.rss + sums, df

    def _loss(self, block: Indices) -> tuple[float, int]:
        if len(block) <= max(self.rank / 2, _FEW):
            effects = self.lost(block) @ self.vectors[-1]
            return float(effects @ effects), len(effects)
        # For a wide factor it is quicker to fit the other columns afresh.
        rest = np.setdiff1d(np.flatnonzero(self.inside), block, assume_unique=True)
        basis = independent(self.vectors[rest], self.floors[rest])[1]
        lost = _beyond(self.vectors[-1] - self.residual, basis)
        return float(lost @ lost), self.rank - len(basis)

    def with_each(self, blocks: Sequence[Indices]) -> tuple[Vector, Indices]:
        """The residual sum of squares with each block, and the degrees of freedom that it brings."""
        rss, df = np.empty(len(blocks)), np.empty(len(blocks), dtype=np.intp)
        single, columns, others = _singles(blocks)
        left = self.left[columns]
        squares = squared_lengths(left)
        df[single] = is_new = squares > self.floors[columns] ** 2
        slopes = np.divide(left @ self.residual, squares, out=np.zeros(len(left)), where=is_new)
        rss[single] = squared_lengths(self.residual - slopes[:, None] * left)
        for place in others:
            rss[place], df[place] = self._with(blocks[place])
        return rss, df

    def _with(self, block: Indices) -> tuple[float, int]:
        inside = self.inside.copy()
        inside[block] = True
        if len(block) > max(int(np.count_nonzero(~inside)), _FEW):  # it is quicker to take the others out of the whole
            larger = Span(self.space, inside)
            return larger.rss, larger.rank - self.rank
        residual = _beyond(self.residual, gained := self.gained(block))
        return float(residual @ residual), len(gained)


def _singles(blocks: Sequence[Indices], possible: bool = True) -> tuple[Mask, Indices, list[int]]:
    """Which blocks are one column and can be scored all at once, those columns, and the places of the rest."""
    single = np.array([possible and len(block) == 1 for block in blocks], dtype=bool)
    columns = np.array([block[0] for block in blocks if possible and len(block) == 1], dtype=np.intp)
    return single, columns, (~single).nonzero()[0].tolist()
