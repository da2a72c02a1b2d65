"""A two-way histogram that needs no range in advance.

Cells are a power of two wide and aligned on zero, so two histograms merge exactly by joining cells of the finer.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linmod.arrays import Indices, Matrix, Vector

_FINEST = 44  # bits below the values' size; finer cells would only tell rounding errors apart


@dataclass(frozen=True)
class Ruler:
    """The finest cells of which `most` cover the range."""

    low: float
    high: float
    most: int

    @cached_property
    def power(self) -> int:
        size = max(abs(self.low), abs(self.high), 1e-250)
        power = math.frexp(max((self.high - self.low) / self.most, math.ldexp(size, -_FINEST)))[1] - 1
        while math.floor(math.ldexp(self.high, -power)) - math.floor(math.ldexp(self.low, -power)) >= self.most:
            power += 1
        return power

    @property
    def width(self) -> float:
        return math.ldexp(1.0, self.power)

    @property
    def first(self) -> int:
        return math.floor(self.low / self.width)

    @property
    def size(self) -> int:
        return math.floor(self.high / self.width) - self.first + 1

    @property
    def edges(self) -> Vector:
        return (self.first + np.arange(self.size + 1.0)) * self.width

    @property
    def centers(self) -> Vector:
        return np.clip(self.edges[:-1] + self.width / 2, self.low, self.high)

    def cells(self, values: Vector) -> Indices:
        scaled = values * (1 / self.width)
        cells: Indices = np.floor(scaled, out=scaled).astype(np.intp)
        cells -= self.first
        return cells

    def __add__(self, other: Ruler) -> Ruler:
        return Ruler(min(self.low, other.low), max(self.high, other.high), self.most)


@dataclass(frozen=True, eq=False)
class Bins:
    x: Ruler
    y: Ruler
    counts: Matrix  # x cells × y cells

    @staticmethod
    def of(x: Vector, y: Vector, counts: Vector | None, shape: tuple[int, int]) -> Bins:
        across, up = Ruler(float(x.min()), float(x.max()), shape[0]), Ruler(float(y.min()), float(y.max()), shape[1])
        cells = across.cells(x)
        cells *= up.size
        cells += up.cells(y)
        totals = np.bincount(cells, counts, across.size * up.size).astype(np.float64)
        return Bins(across, up, totals.reshape(across.size, up.size))

    def __add__(self, other: Bins) -> Bins:
        x, y = self.x + other.x, self.y + other.y
        counts = np.zeros((x.size, y.size))
        for part in (self, other):
            across, joined = _joined(part.counts, part.x, x)
            up, joined = _joined(joined.T, part.y, y)
            counts[across, up] += joined.T
        return Bins(x, y, counts)

    def occupied(self) -> tuple[Vector, Vector, Vector]:
        """The centre and count of each cell that has rows."""
        across, up = self.counts.nonzero()
        return self.x.centers[across], self.y.centers[up], self.counts[across, up]


def _joined(counts: Matrix, fine: Ruler, coarse: Ruler) -> tuple[slice, Matrix]:
    """The rows of `counts` summed into the coarser cells, and which cells those are."""
    cells = coarse.cells(fine.centers)
    if fine.power != coarse.power:
        counts = np.add.reduceat(counts, np.flatnonzero(np.diff(cells, prepend=-1)), axis=0)
    return slice(cells[0], cells[-1] + 1), counts
