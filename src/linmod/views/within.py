"""A slope over all rows, beside the same slope within the groups of another column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from linmod.arrays import Indices, Matrix, Vector
from linmod.diagnostics.confounders import MOST_LEVELS
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.formula.values import Factor, Logical, Time, add_counts, as_factor, in_order, label
from linmod.inference.rowwise import or_ones
from linmod.reductions import quantiles
from linmod.rows import Rows
from linmod.views.along import Along
from linmod.views.clouds import Cloud, Scatter
from linmod.views.effects import MOST_GROUPS
from linmod.views.passes import clouds
from linmod.views.smoother import Curve


class Within(NamedTuple):
    cloud: Cloud
    parts: list[Cloud]  # the rows in no group, then each group; none if colours could not tell them apart
    pooled: Curve
    names: list[str]
    lines: list[Curve | None]  # None for a group in which the column does not vary


@dataclass(frozen=True, eq=False)
class _Grouping:
    along: Along
    cuts: Vector  # of a number, at its quartiles

    @property
    def size(self) -> int:
        return len(self.along.levels) or len(self.cuts) + 1

    def codes(self, places: Vector) -> Indices:
        groups = places if self.along.levels else np.searchsorted(self.cuts, places)
        return np.where(np.isfinite(places), groups, -1).astype(np.intp)


def _grouping(fit: Fit, by: str) -> _Grouping:
    along, sample = Along(by, is_column=True), fit.source.head([by])[by]
    if not isinstance(sample, Factor | Logical):

        def numbers[T](task: Callable[[Vector], T], merge: Callable[[T, T], T], /) -> T:
            return fit.fold(lambda rows: task((each := along.places(rows))[np.isfinite(each)]), merge, [by])

        kind = sample.kind if isinstance(sample, Time) else "number"
        named = Along(by, is_column=True, kind=kind)
        return _Grouping(named, np.unique(quantiles(numbers, [0.25, 0.5, 0.75])) * named.unit)

    def limited(counts: dict[str, int]) -> dict[str, int]:
        if sum(map(bool, counts.values())) > MOST_LEVELS:
            raise LinmodError(f"{by} has over {MOST_LEVELS} levels, too many to draw a line for each. Merge some.")
        return counts

    counts = fit.fold(
        lambda rows: limited(as_factor(along.value(rows)).counts()), lambda a, b: limited(add_counts(a, b)), [by]
    )
    levels = in_order((level for level, count in counts.items() if count), as_factor(sample).declared)
    if not levels:
        raise LinmodError(f"{by} has no values in the rows used. Choose another column.")
    return _Grouping(Along(by, is_column=True, levels=levels), np.empty(0))


def _coordinates(column: int, center: float, rows: Rows) -> tuple[Vector, Vector]:
    """The column, and the response with every other column held at its mean."""
    unit = np.zeros(rows.solution.width)
    unit[column] = 1
    x, solution = rows.design.matrix(rows.selection).times(unit), rows.solution
    mean = solution.factor[0, column] / solution.factor[0, 0] if rows.design.layout.intercept else 0.0
    return x, center + rows.residuals + solution.coefficients[column] * (x - mean)


def within(fit: Fit, column: int, by: str) -> Within:
    grouping, has_intercept = _grouping(fit, by), fit.design.layout.intercept
    coordinates = partial(_coordinates, column, fit.totals.mean if has_intercept else 0.0)

    def scatters(rows: Rows, wanted: Sequence[int | None]) -> Iterator[Scatter]:
        whole, groups = Scatter(*coordinates(rows)), grouping.codes(grouping.along.places(rows))
        return (whole if k is None else whole.only(groups == k) for k in wanted)

    keys = [None, *range(-1, grouping.size)] if grouping.size <= MOST_GROUPS else [None]
    cloud, *parts = clouds(fit, f"within {column} {by}", keys, scatters, [by])
    origin = float(cloud.points.x.mean()), float(cloud.points.y.mean())
    task = partial(_sums, coordinates, grouping, origin)
    sums, tops = fit.fold(task, lambda a, b: (a[0] + b[0], np.maximum(a[1], b[1])), [by])
    groups = range(1, grouping.size + 1)
    names = [*grouping.along.levels] or [_range_text(grouping.along, -tops[2, k], tops[3, k]) for k in groups]
    lines = [_line(sums[:, k], np.array([-tops[0, k], tops[1, k]]), origin) for k in groups]
    ends, (weight, u, v) = np.array([cloud.points.x.min(), cloud.points.x.max()]), sums.sum(axis=1)[:3]
    x, y = (origin[0] + u / weight, origin[1] + v / weight) if has_intercept else (0.0, 0.0)
    return Within(cloud, parts, Curve(ends, y + fit.solution.coefficients[column] * (ends - x)), names, lines)


def _sums(
    coordinates: Callable[[Rows], tuple[Vector, Vector]], grouping: _Grouping, origin: tuple[float, float], rows: Rows
) -> tuple[Matrix, Matrix]:
    """For the rows in no group, and then for each group: what a line needs, and the ranges of x and the grouping."""
    places, (x, y) = grouping.along.places(rows), coordinates(rows)
    weights = or_ones(rows.selection.weights, rows)
    slots = np.where(weights > 0, grouping.codes(places) + 1, 0)
    u, v, tops = x - origin[0], y - origin[1], np.full((4, grouping.size + 1), -np.inf)
    for top, values in zip(tops, (-x, x, -places, places), strict=True):
        np.fmax.at(top, slots, values)
    sums = [np.bincount(slots, weights * each, grouping.size + 1) for each in (1, u, v, u * u, u * v)]
    return np.array(sums), tops


def _line(sums: Vector, ends: Vector, origin: tuple[float, float]) -> Curve | None:
    weight, u, v, uu, uv = sums.tolist()
    if not ends[0] < ends[1] or not (squares := uu - u * u / weight) > 0:
        return None
    return Curve(ends, origin[1] + v / weight + (uv - u * v / weight) / squares * (ends - origin[0] - u / weight))


def _range_text(along: Along, low: float, high: float) -> str:
    """Empty for a group without rows."""
    ends = (
        label(end / along.unit, along.kind) if along.is_time else f"{end:.6g}" for end in (low, high) if low <= high
    )
    return " to ".join(dict.fromkeys(ends))
