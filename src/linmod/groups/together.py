"""Fits whole cohorts from sums by group, and keeps the groups whose answers have all their digits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from linmod.arrays import Indices, Matrix, Vector
from linmod.design.design import Design
from linmod.design.selection import Selection, select
from linmod.formula.values import take
from linmod.groups import algebra
from linmod.groups.algebra import Grouping, Problems, Solutions
from linmod.groups.cohorts import Cohort
from linmod.groups.passes import Census, Passes
from linmod.groups.results import Fits, glances
from linmod.groups.rows import batch_at

_Summaries: TypeAlias = dict[int, Matrix]  # by the cohort's place, for those that have rows in a batch


@dataclass(frozen=True, eq=False)
class _Anchored:
    """A cohort with one row of [X y] from each group, to shift by. Differences from a row are exact."""

    design: Design
    groups: Indices
    anchors: Matrix

    def only(self, places: Indices) -> "_Anchored":
        return _Anchored(self.design, self.groups[places], self.anchors[:, places])

    @cached_property
    def shifts(self) -> Matrix:
        """What is taken off each row of `block`."""
        none = np.zeros((1, len(self.groups)))
        if self.design.layout.intercept:
            return np.concatenate([none, self.anchors[1:]])
        return np.concatenate([0 * self.anchors, none, self.anchors[-1:]])

    def block(self, selection: Selection, places: Indices) -> tuple[Matrix, Grouping]:
        """[Z y]' √W. Without an intercept nothing is shifted, and 1 and the shifted y follow for the centred R²."""
        columns, shifts, weights = _columns(self.design, selection), self.shifts, selection.weights
        if not self.design.layout.intercept:
            columns += [np.ones(selection.size), columns[-1]]
        block, by, order = np.empty((len(columns), selection.size)), Grouping(places, len(self.groups)), None
        if by.starts is None and algebra.suits_blas(len(places), len(columns), by.count):
            order, _ = algebra.in_groups(places, by.count)
            by, weights = Grouping(places[order], by.count), None if weights is None else weights[order]
        runs = by.long_runs(len(columns))
        for row, column, shift in zip(block, columns, shifts, strict=True):
            ordered = column if order is None else column.take(order, out=row, mode="clip")
            if not runs and shift.any():
                np.subtract(ordered, by.spread(shift), out=row)
            elif order is None:
                row[:] = column
        for group, run in runs:
            block[:, run] -= shifts[:, group, None]
        if weights is not None:
            block *= np.sqrt(weights)
        return block, by

    def problems(self, cross: Matrix, census: Census) -> Problems:
        size = len(self.anchors)
        return Problems(self.shifts[:size], np.einsum("jjg->jg", cross)[:size], census.used[self.groups])


def fit_together(passes: Passes, census: Census, cohorts: Sequence[Cohort]) -> list[Fits]:
    """One pass for the cross-products, and another for the groups in which those lose digits."""
    anchored = _anchor(passes, census, cohorts)
    fits, unsettled = [], []
    with np.errstate(all="ignore"):  # a group that overflows is not exact
        for cohort, cross in zip(anchored, _summarise(passes, anchored, algebra.cross_products, np.add), strict=True):
            problems, size = cohort.problems(cross, census), len(cohort.anchors)
            solutions = problems.from_cross(cross[:size, :size])
            is_tame = algebra.in_range(cohort.anchors, np.sqrt(problems.squares))
            fits.append(_fits(cohort, cross, solutions, census).only(solutions.is_exact & is_tame))
            if len(places := np.flatnonzero(~solutions.is_exact & is_tame)):
                unsettled.append((cohort.only(places), cross[..., places]))
        factors = _summarise(passes, [cohort for cohort, _ in unsettled], _factor, _merge_factors)
        for (cohort, cross), factor in zip(unsettled, factors, strict=True):
            size = len(cohort.anchors)
            solutions = cohort.problems(cross, census).from_factor(factor[:size, :size])
            fits.append(_fits(cohort, cross, solutions, census).only(solutions.is_exact))
    return fits


def _columns(design: Design, selection: Selection) -> list[Vector]:
    matrix = design.matrix(selection)
    return [*(matrix.columns() if design.layout.strips else matrix.dense.columns), design.target(selection)]


def _anchor(passes: Passes, census: Census, cohorts: Sequence[Cohort]) -> list[_Anchored]:
    groups = np.concatenate([cohort.groups for cohort in cohorts])
    batch = batch_at(passes.source, passes.columns, census.first_used[groups])
    selection = select(passes.selector.request, passes.selector.learned, batch)
    places = np.split(np.arange(len(groups)), np.cumsum([len(cohort.groups) for cohort in cohorts[:-1]], dtype=int))
    return [
        _Anchored(cohort.design, cohort.groups, np.array(_columns(cohort.design, _part(selection, own))))
        for cohort, own in zip(cohorts, places, strict=True)
    ]


def _part(selection: Selection, places: Indices) -> Selection:
    values = {label: take(value, places) for label, value in selection.values.items()}
    weights = selection.weights
    return Selection(selection.batch, places, values, precision=None if weights is None else weights[places])


def _summarise(
    passes: Passes,
    cohorts: Sequence[_Anchored],
    summary: Callable[[Matrix, Grouping], Matrix],
    merge: Callable[[Matrix, Matrix], Matrix],
) -> list[Matrix]:
    """One pass, for a summary by group of each cohort's block."""
    if not cohorts:
        return []
    count = passes.selector.numbering.count
    cohort_of, place_of = np.full(count, -1), np.zeros(count, dtype=np.intp)
    for number, cohort in enumerate(cohorts):
        cohort_of[cohort.groups], place_of[cohort.groups] = number, np.arange(len(cohort.groups))

    def parts(selection: Selection, groups: Indices) -> Iterator[tuple[int, Selection, Indices]]:
        if len(cohorts) == 1:
            yield 0, selection, groups if len(cohorts[0].groups) == count else place_of[groups]
            return
        order, edges = algebra.in_groups(cohort_of[groups], len(cohorts))
        for number, places in enumerate(np.split(order, edges[1:-1])):
            if len(places):
                yield number, _part(selection, places), place_of[groups[places]]

    def task(selection: Selection, groups: Indices) -> _Summaries:
        summaries = {}
        with np.errstate(all="ignore"):
            for number, part, places in parts(selection, groups) if len(groups) else ():
                summaries[number] = summary(*cohorts[number].block(part, places))
        return summaries

    merged = passes(cohort_of >= 0, task, partial(_merge, merge), max(len(cohort.anchors) for cohort in cohorts))
    return [merged[number] for number in range(len(cohorts))]


def _merge(merge: Callable[[Matrix, Matrix], Matrix], first: _Summaries, second: _Summaries) -> _Summaries:
    with np.errstate(all="ignore"):
        return first | second | {number: merge(first[number], second[number]) for number in first.keys() & second}


def _factor(block: Matrix, by: Grouping) -> Matrix:
    return algebra.gram_schmidt(block, by)[0]


def _merge_factors(first: Matrix, second: Matrix) -> Matrix:
    merged, shared = first + second, first.any(axis=(0, 1)) & second.any(axis=(0, 1))
    merged[..., shared] = algebra.refactor(first[..., shared], second[..., shared])[0]
    return merged


def _fits(cohort: _Anchored, cross: Matrix, solutions: Solutions, census: Census) -> Fits:
    first, groups = int(cohort.design.layout.intercept), cohort.groups
    explained = (solutions.effects[first:] ** 2).sum(axis=0)
    ones = 0 if first else -2
    weight, total = cross[ones, ones], cross[ones, -1]
    centered = explained + solutions.rss if first else np.maximum(cross[-1, -1] - total**2 / weight, 0)
    measures = glances(
        explained=explained,
        rss=solutions.rss,
        centered=centered,
        level=weight * (cohort.anchors[-1] + total / weight) ** 2,
        nobs=census.observations[groups],
        log_weights=census.log_weights[groups],
        rank=solutions.kept.sum(axis=0),
        first=first,
    )
    estimate = np.where(solutions.kept, solutions.coefficients, np.nan)
    std_error = np.where(solutions.kept, solutions.reach * measures["sigma"], np.nan)
    return Fits(
        groups, cohort.design.names, estimate.T, std_error.T, measures["df_residual"], census.used[groups], measures
    )
