"""Robust locally weighted regression (Cleveland, 1979), on points that may each count many times."""

from typing import NamedTuple

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.views.clouds import Cloud
from linmod.views.quantiles import quantiles

SPAN = 2 / 3
_ROUNDS = 3  # of weighing outliers down
_MOST_ANCHORS = 80  # between them the curve is interpolated
_FEWEST_POINTS = 10
_UNSUPPORTED = 2  # the rows at each end that the curve does not follow


class Curve(NamedTuple):
    x: Vector
    y: Vector


def trend(cloud: Cloud) -> Curve | None:
    """The smoother, cut short of the outermost rows, where a single one would steer it."""
    x, y, counts = cloud.masses()
    total = counts.sum()
    if total < _FEWEST_POINTS or np.ptp(x) <= 1e-12 * np.abs(x).max():
        return None
    curve, share = lowess(x, y, counts), max(_UNSUPPORTED / (total - 1), 0.001)
    low, high = quantiles(x, counts, [share, 1 - share])
    at = np.unique(np.clip(curve.x, low, high))
    return Curve(at, np.interp(at, *curve)) if len(at) > 1 else None


def lowess(x: Vector, y: Vector, counts: Vector) -> Curve:
    sites, site_of = np.unique(x, return_inverse=True)
    anchors = sites
    if len(sites) > _MOST_ANCHORS:
        shares = np.linspace(0, 1, _MOST_ANCHORS // 2)
        anchors = np.union1d(quantiles(x, counts, shares), np.linspace(sites[0], sites[-1], len(shares)))
    offsets = (sites - anchors[:, None]) / (sites[-1] - sites[0])

    def by_site(values: Vector) -> Vector:
        return np.asarray(np.bincount(site_of, values), dtype=np.float64)

    nearness = _tricube(np.abs(offsets), by_site(counts))
    weights, heights = counts, np.zeros(len(anchors))
    for _ in range(_ROUNDS + 1):
        found = _local_lines(offsets, nearness, by_site(weights), by_site(weights * y))
        heights = np.where(np.isnan(found), heights, found)
        misses = np.abs(y - np.interp(x, anchors, heights))
        limit = 6 * quantiles(misses, counts, [0.5])[0]
        if limit <= 1e-7 * misses.max():
            break
        weights = counts * (1 - np.minimum(misses / limit, 1) ** 2) ** 2
    return Curve(anchors, heights)


def _tricube(distances: Matrix, counts: Vector) -> Matrix:
    """Each site's weight at each anchor, falling to zero where the nearest `SPAN` of the observations end."""
    order = np.argsort(distances, axis=1, kind="stable")
    last = (counts[order].cumsum(axis=1) >= np.floor(SPAN * counts.sum() + 1e-7)).argmax(axis=1)
    anchors = np.arange(len(distances))
    reach = np.minimum(distances / np.maximum(distances[anchors, order[anchors, last]], 1e-100)[:, None], 1)
    closeness = 1 - reach * reach * reach
    return np.asarray(closeness * closeness * closeness)


def _local_lines(offsets: Matrix, nearness: Matrix, weights: Vector, sums: Vector) -> Vector:
    """The height at each anchor of its weighted least-squares line; level where its sites all but coincide."""
    moments = nearness * offsets
    with np.errstate(divide="ignore", invalid="ignore"):
        total = nearness @ weights
        center, mean = moments @ weights / total, nearness @ sums / total
        variance = (moments * offsets) @ weights / total - center**2
        slope = np.where(variance > 1e-6, (moments @ sums / total - center * mean) / variance, 0.0)
    return np.asarray(mean - slope * center)
