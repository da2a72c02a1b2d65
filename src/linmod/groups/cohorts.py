"""Which groups have the same columns, and so can be fitted together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linmod.arrays import Indices, Mask
from linmod.design.building import build
from linmod.design.design import Design
from linmod.design.selection import Selection
from linmod.design.variables import Categorical, Variable, survey
from linmod.errors import LinmodError
from linmod.formula.values import Factor, as_factor
from linmod.groups.blocks import in_groups
from linmod.groups.passes import Census, Passes
from linmod.groups.transforms import named_reference

_MOST_COLUMNS = 200
_MOST_CELLS = 40_000_000  # in the cross-products of all groups
_FEWEST_GROUPS, _FEWEST_ROWS = 4, 50_000  # a cohort below both is faster one by one


@dataclass(frozen=True, eq=False)
class Cohort:
    design: Design
    groups: Indices


def find_cohorts(passes: Passes, census: Census, wanted: Mask) -> list[Cohort]:
    """The wanted groups by the levels that they have. Those in no cohort must be fitted alone."""
    request, learned = passes.selector.request, passes.selector.learned
    wanted = wanted & ~census.is_doubtful
    is_whole, wanted = wanted.all(), wanted & (census.used > 0)
    sample, _ = passes.selector(passes.source.head(passes.all_columns), wanted)

    def selections[T](task: Callable[[Selection], T], merge: Callable[[T, T], T], /) -> T:
        return passes(wanted, lambda selection, _: task(selection), merge)

    try:
        variables = survey(request, sample, selections)
    except LinmodError:
        if not is_whole:  # the fault may not be that of the groups that were not surveyed
            return []
        raise
    factors = {
        label: variable
        for label, variable in variables.items()
        if isinstance(variable, Categorical) and isinstance(sample.values[label], Factor)
    }
    if len(wanted) * sum(len(factor.levels) for factor in factors.values()) > _MOST_CELLS:
        return []
    alike: list[tuple[Mapping[str, Variable], Indices]] = [({}, np.flatnonzero(wanted))]
    if factors:
        present = passes(wanted, partial(_levels_present, factors, len(wanted)), _either)
        for label, has in zip(factors, present, strict=True):
            # One level is an error, and so may be as many levels as rows; the single fit words both.
            levels = has.sum(axis=1)
            wanted = wanted & (levels > 1) & ((levels < 0.9 * census.used) | (label not in request.terms.swept))
            if (reference := named_reference(request.terms.variables[label])) is not None:
                wanted &= has[:, 0] & (factors[label].levels[0] == reference)
        alike = [(_with_levels(factors, present, groups[0]), groups) for groups in _same_rows(present, wanted)]

    cohorts, cells = [], 0
    for own, groups in alike:
        if len(groups) < _FEWEST_GROUPS and census.used[groups].sum() < _FEWEST_ROWS:
            continue
        try:
            design = build(request, learned, {**variables, **own})
        except LinmodError:
            continue
        needed = len(groups) * (design.layout.width + 1) ** 2
        if 0 < design.layout.width <= _MOST_COLUMNS and cells + needed <= _MOST_CELLS:
            cohorts.append(Cohort(design, groups))
            cells += needed
    return cohorts


def _levels_present(
    factors: Mapping[str, Categorical], count: int, selection: Selection, groups: Indices
) -> list[Mask]:
    present = [np.zeros((count, len(factor.levels)), dtype=bool) for factor in factors.values()]
    for (label, factor), has in zip(factors.items(), present, strict=True):
        has[groups, as_factor(selection.values[label]).recoded(factor.levels)] = True
    return present


def _either(first: list[Mask], second: list[Mask]) -> list[Mask]:
    return [a | b for a, b in zip(first, second, strict=True)]


def _same_rows(present: list[Mask], wanted: Mask) -> list[Indices]:
    groups = np.flatnonzero(wanted)
    if not len(groups):
        return []
    packed = np.packbits(np.hstack(present)[groups], axis=1)
    patterns, places = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)
    order, edges = in_groups(places, len(patterns))
    return np.split(groups[order], edges[1:-1])


def _with_levels(factors: Mapping[str, Categorical], present: list[Mask], group: int) -> dict[str, Variable]:
    return {
        label: replace(factor, levels=tuple(factor.levels[j] for j in np.flatnonzero(has[group])))
        for (label, factor), has in zip(factors.items(), present, strict=True)
    }
