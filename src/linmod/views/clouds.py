"""A scatter of any size: every point while there are few, and beyond that their density and the extreme ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linmod.arrays import Indices, Mask, Vector
from linmod.diagnostics.flagged import largest
from linmod.views.bins import Bins

MOST_POINTS = 5000
EXTREMES = 25  # kept at each end of each axis
SHAPE = (160, 128)
FINE = 4096  # cells along an axis whose quantiles are wanted


class Scatter(NamedTuple):
    """One batch's coordinates. A row with NaN or infinity in either is not drawn, and is counted."""

    x: Vector
    y: Vector
    extras: Sequence[Vector] = ()  # carried along with each point that is kept
    shape: tuple[int, int] = SHAPE

    def only(self, rows: Mask) -> Scatter:
        return self._replace(x=np.where(rows, self.x, np.nan))


class Points(NamedTuple):
    """Rows in the order of the data."""

    positions: Indices
    x: Vector
    y: Vector
    counts: Vector  # the observations that each stands for
    extras: Sequence[Vector]

    def take(self, rows: Indices) -> Points:
        extras = [each[rows] for each in self.extras]
        return Points(self.positions[rows], self.x[rows], self.y[rows], self.counts[rows], extras)

    def then(self, other: Points) -> Points:
        x, y, counts = np.append(self.x, other.x), np.append(self.y, other.y), np.append(self.counts, other.counts)
        return Points(
            np.append(self.positions, other.positions),
            x,
            y,
            counts,
            list(map(np.append, self.extras, other.extras, strict=True)),
        )

    def places(self, positions: Indices) -> Indices:
        """Where these rows are among the points, in the order given. Absent ones are skipped."""
        if not len(self.positions):
            return positions[:0]
        places = np.minimum(np.searchsorted(self.positions, positions), len(self.positions) - 1)
        return np.asarray(places[self.positions[places] == positions])


@dataclass(frozen=True, eq=False)
class Cloud:
    """Adding two merges them."""

    points: Points
    bins: Bins | None  # None without rows
    rows: int
    undefined: int
    marked: Indices  # the positions of rows to keep wherever they lie

    @staticmethod
    def of(scatter: Scatter, positions: Indices, counts: Vector | None, marked: Indices) -> Cloud:
        """A row whose count is zero is no observation, and is left out."""
        x, y, undefined = scatter.x, scatter.y, 0
        points = Points(positions, x, y, np.broadcast_to(1.0, len(x)) if counts is None else counts, scatter.extras)
        drawn = np.isfinite(x) & np.isfinite(y)
        if not drawn.all() or (counts is not None and not counts.all()):
            observed = points.counts > 0
            points, undefined = points.take(np.flatnonzero(drawn & observed)), int((observed & ~drawn).sum())
        rows = len(points.x)
        bins = Bins.of(points.x, points.y, None if counts is None else points.counts, scatter.shape) if rows else None
        return Cloud(_kept(points, rows, bins, marked), bins, rows, undefined, marked)

    def __add__(self, other: Cloud) -> Cloud:
        rows = self.rows + other.rows
        bins = self.bins + other.bins if self.bins and other.bins else self.bins or other.bins
        points = _kept(self.points.then(other.points), rows, bins, self.marked)
        return Cloud(points, bins, rows, self.undefined + other.undefined, self.marked)

    @property
    def is_whole(self) -> bool:
        """Whether `points` holds every row."""
        return len(self.points.x) == self.rows

    def masses(self) -> tuple[Vector, Vector, Vector]:
        """x, y and count: of each row if all are here, and otherwise of each cell."""
        if self.is_whole or self.bins is None:
            return self.points.x, self.points.y, self.points.counts
        return self.bins.occupied()


def _kept(points: Points, rows: int, bins: Bins | None, marked: Indices) -> Points:
    if rows <= MOST_POINTS or bins is None:
        return points.take(np.arange(rows))
    axes = [points.y] if bins.y.most >= FINE else [points.x, points.y]  # no level is more extreme than another
    ends = [largest(signed, EXTREMES) for values in axes for signed in (values, -values)]
    return points.take(np.unique(np.concatenate([*ends, points.places(marked)])))
