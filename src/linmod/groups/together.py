"""Fits whole cohorts from sums by group, and keeps the groups whose answers have all their digits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from linmod import fit
from linmod.arrays import Indices, Matrix, Vector
from linmod.design.design import Design
from linmod.design.selection import Selection
from linmod.formula.values import take
from linmod.groups import algebra, robust
from linmod.groups.algebra import Problems, Solutions
from linmod.groups.blocks import Block, block_of, cross_products, in_groups
from linmod.groups.cohorts import Cohort, find_cohorts
from linmod.groups.passes import Census, Passes
from linmod.groups.results import Fits
from linmod.inference.measures import glances

_COST = 4  # of a cell beside one in a single fit, so Numba repays its import sooner


@dataclass(frozen=True, eq=False)
class _Anchored:
    """A cohort with one row of [X y] from each group, to shift by. Differences from a row are exact."""

    design: Design
    groups: Indices
    anchors: Matrix

    def only(self, places: Indices) -> _Anchored:
        return _Anchored(self.design, self.groups[places], self.anchors[:, places])

    @cached_property
    def shifts(self) -> Matrix:
        """What is taken off each row of `block`."""
        none = np.zeros((1, len(self.groups)))
        if self.design.layout.intercept:
            return np.concatenate([none, self.anchors[1:]])
        return np.concatenate([0 * self.anchors, none, self.anchors[-1:]])

    def block(self, selection: Selection, places: Indices, compiled: bool) -> Block:
        """[Z y]' √W. Without an intercept nothing is shifted, and 1 and the shifted y follow for the centred R²."""
        columns = _columns(self.design, selection)
        if not self.design.layout.intercept:
            columns += [np.ones(selection.size), columns[-1]]
        return block_of(columns, self.shifts, selection.weights, places, compiled)

    def problems(self, cross: Matrix, census: Census) -> Problems:
        size = len(self.anchors)
        return Problems(self.shifts[:size], np.einsum("jjg->jg", cross)[:size], census.used[self.groups])


def fit_together(passes: Passes, kind: str, lag: int | None) -> list[Fits]:
    """One pass for the cross-products, one for the groups in which those lose digits, and one for robust errors."""
    census, request = passes.census(), passes.selector.request
    estimator = robust.estimator_for(kind, request)
    if not (cohorts := find_cohorts(passes, census, estimator.suits(census.observations, request, lag))):
        return []
    anchored = _anchor(passes, census, cohorts)
    with np.errstate(all="ignore"):  # a group that overflows is not exact
        crosses: list[Matrix] = _summarise(passes, census, anchored, [_cross] * len(anchored), np.add)
        solved = _solve(passes, census, anchored, crosses)
        estimators = [
            estimator(kind, lag, solutions, census.observations[cohort.groups], int(request.terms.intercept))
            for cohort, solutions in zip(anchored, solved, strict=True)
        ]
        summaries: list[Any] = [None] * len(anchored)
        if kind != "classical":
            summaries = _summarise(passes, census, anchored, [each.summary for each in estimators], estimator.merge)
        errors = [each.errors(summary) for each, summary in zip(estimators, summaries, strict=True)]
        return [_fits(census, *each) for each in zip(anchored, crosses, solved, errors, strict=True)]


def _solve(passes: Passes, census: Census, cohorts: list[_Anchored], crosses: list[Matrix]) -> list[Solutions]:
    solved, unsettled = [], []
    for cohort, cross in zip(cohorts, crosses, strict=True):
        problems, size = cohort.problems(cross, census), len(cohort.anchors)
        solutions = problems.from_cross(cross[:size, :size])
        is_tame = algebra.in_range(cohort.anchors, np.sqrt(problems.squares))
        solutions.is_exact[~is_tame] = False
        solved.append(solutions)
        if len(places := np.flatnonzero(~solutions.is_exact & is_tame)):
            unsettled.append((cohort.only(places), cross[..., places], solutions, places))
    summaries = [partial(_factor, solutions.start[:, places]) for *_, solutions, places in unsettled]
    factors = _summarise(passes, census, [each[0] for each in unsettled], summaries, _merge_factors)
    for (cohort, cross, solutions, places), factor in zip(unsettled, factors, strict=True):
        solutions.put(places, cohort.problems(cross, census).from_factor(factor, solutions.start[:, places]))
    return solved


def _columns(design: Design, selection: Selection) -> list[Vector]:
    matrix = design.matrix(selection)
    return [*(matrix.columns() if design.layout.strips else matrix.dense.columns), design.target(selection)]


def _anchor(passes: Passes, census: Census, cohorts: Sequence[Cohort]) -> list[_Anchored]:
    groups = np.concatenate([cohort.groups for cohort in cohorts])
    selection = passes.at(census.first_used[groups])
    places = np.split(np.arange(len(groups)), np.cumsum([len(cohort.groups) for cohort in cohorts[:-1]], dtype=int))
    return [
        _Anchored(cohort.design, cohort.groups, np.array(_columns(cohort.design, _part(selection, own))))
        for cohort, own in zip(cohorts, places, strict=True)
    ]


def _part(selection: Selection, places: Indices) -> Selection:
    values = {label: take(value, places) for label, value in selection.values.items()}
    roles = {name: getattr(selection, name) for name in ("precision", "frequencies", "clusters")}
    own: dict[str, Any] = {name: take(value, places) for name, value in roles.items() if value is not None}
    return Selection(selection.batch, places, values, **own)


def _summarise[T](
    passes: Passes,
    census: Census,
    cohorts: Sequence[_Anchored],
    summaries: Sequence[Callable[[Block, Selection], T]],
    merge: Callable[[T, T], T],
) -> list[T]:
    """One pass, for a summary by group of each cohort's block."""
    if not cohorts:
        return []
    count = passes.selector.numbering.count
    cohort_of, place_of = np.full(count, -1), np.zeros(count, dtype=np.intp)
    for number, cohort in enumerate(cohorts):
        cohort_of[cohort.groups], place_of[cohort.groups] = number, np.arange(len(cohort.groups))

    cells = sum(int(census.used[cohort.groups].sum()) * len(cohort.anchors) for cohort in cohorts)
    compiled = _COST * cells >= fit.COMPILED_CELLS

    def parts(selection: Selection, groups: Indices) -> Iterator[tuple[int, Selection, Indices]]:
        if len(cohorts) == 1:
            yield 0, selection, groups if len(cohorts[0].groups) == count else place_of[groups]
            return
        order, edges = in_groups(cohort_of[groups], len(cohorts))
        for number, places in enumerate(np.split(order, edges[1:-1])):
            if len(places):
                yield number, _part(selection, places), place_of[groups[places]]

    def task(selection: Selection, groups: Indices) -> dict[int, T]:
        with np.errstate(all="ignore"):
            return {
                number: summaries[number](cohorts[number].block(part, places, compiled), part)
                for number, part, places in (parts(selection, groups) if len(groups) else ())
            }

    merged = passes(cohort_of >= 0, task, partial(_merge, merge), max(len(cohort.anchors) for cohort in cohorts))
    return [merged[number] for number in range(len(cohorts))]


def _merge[T](merge: Callable[[T, T], T], first: dict[int, T], second: dict[int, T]) -> dict[int, T]:
    with np.errstate(all="ignore"):
        return first | second | {number: merge(first[number], second[number]) for number in first.keys() & second}


def _cross(block: Block, _: Selection) -> Matrix:
    return cross_products(block.values, block.by)


def _factor(start: Matrix, block: Block, _: Selection) -> Matrix:
    values = block.values[: len(start) + 1]
    for row, coefficient in zip(values[:-1], start, strict=True):
        values[-1] -= row * block.by.spread(coefficient)
    return algebra.gram_schmidt(values, block.by)[0]


def _merge_factors(first: Matrix, second: Matrix) -> Matrix:
    merged, shared = first + second, first.any(axis=(0, 1)) & second.any(axis=(0, 1))
    merged[..., shared] = algebra.refactor(first[..., shared], second[..., shared])[0]
    return merged


def _fits(census: Census, cohort: _Anchored, cross: Matrix, solutions: Solutions, errors: robust.Errors) -> Fits:
    first, groups = int(cohort.design.layout.intercept), cohort.groups
    explained = (solutions.effects[first:] ** 2).sum(axis=0)
    ones = 0 if first else -2
    weight, total = cross[ones, ones], cross[ones, -1]
    centered: Any = explained + solutions.rss if first else np.maximum(cross[-1, -1] - total**2 / weight, 0)
    measures = glances(
        explained=explained,
        rss=solutions.rss,
        totals=fit.Totals(weight, cohort.anchors[-1] + total / weight, centered),
        nobs=census.observations[groups],
        log_weights=census.log_weights[groups],
        rank=solutions.rank,
        first=first,
        statistic=errors.statistic,
        df_tests=errors.df,
    )
    estimate = np.where(solutions.kept, solutions.coefficients, np.nan)
    std_error = np.where(solutions.kept, errors.std_error, np.nan)
    fits = Fits(groups, cohort.design.names, estimate.T, std_error.T, errors.df, census.used[groups], measures)
    return fits.only(errors.is_exact)
