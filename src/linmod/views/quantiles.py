"""Quantiles of a cloud's heights: boxes, and the normal Q-Q plot."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from linmod.arrays import Mask, Vector
from linmod.diagnostics.flagged import largest
from linmod.views.clouds import EXTREMES, Cloud, Points

_MIDDLE_POINTS = 400


def quantiles(values: Vector, counts: Vector, probabilities: Sequence[float] | Vector) -> Vector:
    """R's default quantiles of the values, each repeated `counts` times."""
    order = np.argsort(values)
    ends = counts[order].cumsum()
    places = np.asarray(probabilities) * (ends[-1] - 1)
    low, high = (values[order[np.searchsorted(ends, rank(places), side="right")]] for rank in (np.floor, np.ceil))
    return np.asarray(low + (high - low) * (places % 1))


class Box(NamedTuple):
    """Tukey's box. The whiskers end at the last values within 1.5 box lengths."""

    place: int
    low: float
    lower_quartile: float
    median: float
    upper_quartile: float
    high: float
    beyond: Vector


def by_level(cloud: Cloud) -> dict[int, tuple[Vector, Vector]]:
    """The heights and their counts at each x, for a cloud whose x is a level's code."""
    x, y, counts = cloud.masses()
    codes = np.floor(x).astype(np.intp)
    return {code: (y[codes == code], counts[codes == code]) for code in np.unique(codes).tolist()}


def boxes(cloud: Cloud) -> list[Box]:
    def box(place: int, values: Vector, counts: Vector) -> Box:
        lower, median, upper = quantiles(values, counts, [0.25, 0.5, 0.75]).tolist()
        inside: Mask = (values >= lower - 1.5 * (upper - lower)) & (values <= upper + 1.5 * (upper - lower))
        low, high = values[inside].min(initial=lower), values[inside].max(initial=upper)
        return Box(place, low, lower, median, upper, high, values[~inside])

    return [box(place, *each) for place, each in by_level(cloud).items()]


class NormalPlot(NamedTuple):
    points: Points  # rows, at their normal quantiles
    middle: tuple[Vector, Vector]  # of a large cloud: quantiles that stand for the other rows
    intercept: float  # of the line through the quartiles
    slope: float
    total: float

    def band(self, z: Vector, level: float = 0.95) -> tuple[Vector, Vector]:
        """Where each order statistic of a normal sample lies with this probability: Φ⁻¹ of a beta quantile."""
        offset = _offset(self.total)
        rank = np.clip(special.ndtr(z) * (self.total + 1 - 2 * offset) + offset, 1, self.total)
        low, high = (
            self.intercept + self.slope * special.ndtri(special.betaincinv(rank, self.total + 1 - rank, tail))
            for tail in ((1 - level) / 2, (1 + level) / 2)
        )
        return low, high


def _offset(total: float) -> float:
    """That of R's `ppoints`."""
    return 3 / 8 if total <= 10 else 1 / 2


def normal_plot(cloud: Cloud) -> NormalPlot:
    """A row that counts several times stands at the middle of its ranks."""
    _, heights, counts = cloud.masses()
    points, total = cloud.points, float(counts.sum())
    ranks, middle = np.empty(len(points.y)), (np.empty(0), np.empty(0))

    def normal(ranks: Vector) -> Vector:
        return np.asarray(special.ndtri((ranks - _offset(total)) / (total + 1 - 2 * _offset(total))))

    lowest = np.argsort(points.y, kind="stable")
    if not cloud.is_whole:
        assert cloud.bins is not None
        below = np.concatenate([[0], cloud.bins.counts.sum(axis=0).cumsum()])
        ranks = np.clip(np.interp(points.y, cloud.bins.y.edges, below) + 0.5, 1, total)
        lowest, highest = lowest[:EXTREMES], largest(points.y, EXTREMES)
        ranks[highest] = total - points.counts[highest].cumsum() + (points.counts[highest] + 1) / 2
        ends = normal(np.array([points.counts[lowest].sum() + 1, total - points.counts[highest].sum()]))
        z = np.linspace(ends[0], ends[1], _MIDDLE_POINTS)
        middle = z, quantiles(heights, counts, np.clip((special.ndtr(z) * total - 0.5) / (total - 1), 0, 1))
    ranks[lowest] = points.counts[lowest].cumsum() - (points.counts[lowest] - 1) / 2
    lower, upper = quantiles(heights, counts, [0.25, 0.75]).tolist()
    slope = (upper - lower) / (2 * float(special.ndtri(0.75)))
    return NormalPlot(points._replace(x=normal(ranks)), middle, (lower + upper) / 2, slope, total)
