"""What each term's coefficients measure, as comparisons that a sentence can state."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from linmod.arrays import Mask, Vector
from linmod.design.building import fully_coded
from linmod.design.variables import Categorical, Numeric
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.formula.terms import Term
from linmod.formula.tree import quote_name
from linmod.inference.anova import containing
from linmod.inference.coefficients import t_table
from linmod.inference.grid import coding_of, grid_estimates, reference_grid
from linmod.inference.spans import is_evidence
from linmod.inference.typical import inputs_of


@dataclass(frozen=True)
class Estimate:
    value: float  # NaN if it cannot be estimated
    low: float
    high: float


@dataclass(frozen=True)
class Step:
    """One unit of a number, or from a factor's `reference` level to `level`."""

    label: str
    level: str | None = None
    reference: str | None = None


@dataclass(frozen=True)
class Comparison:
    """The difference that goes with one step; with more, how that difference changes with each further step."""

    steps: list[Step]
    within: dict[str, str]  # the levels of fully coded factors, for which alone it holds
    estimate: Estimate


@dataclass(frozen=True)
class Reading:
    term: Term
    comparisons: list[Comparison] = field(default_factory=list)
    unlisted: int = 0  # further comparisons
    given: dict[str, str | float | None] = field(default_factory=dict)  # where moderators stand; None: averaged
    held: list[str] = field(default_factory=list)
    curved_in: list[str] = field(default_factory=list)  # columns that it shares, so that it cannot move alone


def readings(fit: Fit, level: float, most: int) -> Iterator[Reading]:
    """One for each term, with at most `most` comparisons."""
    design, inputs = fit.design, inputs_of(fit)
    terms = design.terms.terms
    dropped = _in_dropped_terms(fit)
    active = {
        label for term, span in zip(terms, design.spans, strict=True) if not dropped[span.start] for label in term
    }
    numeric = {label: each for label, each in design.variables.items() if label in active and isinstance(each, Numeric)}
    readers = Counter(column for label in numeric for column in inputs[label])
    for place, (term, full, above) in enumerate(
        zip(terms, fully_coded(design.terms, design.variables), containing(terms), strict=True)
    ):
        given = {label: _origin(fit, label) for other in above for label in terms[other] if label not in term}
        present = (label for label in inputs if label in active or label in design.terms.offsets)
        held = _held([label for label in present if label not in term and label not in given], term, given, inputs)
        curved = [
            column
            for label in term
            if label in numeric
            for column in inputs[label]
            if len(numeric[label].suffixes) > 1 or (len(inputs[label]) == 1 and readers[column] > 1)
        ]
        if curved:
            yield Reading(term, curved_in=list(dict.fromkeys(curved)))
            continue
        choices = [_choices(fit, label, label in full and len(term) > 1, label in full, most) for label in term]
        listed = [
            _comparison(fit, place, each[::-1], level)
            for each in itertools.islice(itertools.product(*choices[::-1]), most)
        ]
        count = len(design.spans[place]) - (len(term) == 1 and len(full))
        yield Reading(term, listed, max(count - len(listed), 0), given, held)


def _held(others: Sequence[str], term: Term, given: Iterable[str], inputs: Mapping[str, list[str]]) -> list[str]:
    """The columns behind the other variables; a variable itself where it reads a column that the term moves."""
    moving, fixed = ({column for label in labels for column in inputs[label]} for labels in (term, given))
    names = (
        name
        for label in others
        for name in (
            [quote_name(column) for column in inputs[label] if column not in fixed]
            if moving.isdisjoint(inputs[label])
            else [label]
        )
    )
    return list(dict.fromkeys(names))


def _in_dropped_terms(fit: Fit) -> Mask:
    """The columns of terms that are wholly aliased. The model is read as if it lacked these terms."""
    dropped = np.zeros(fit.solution.width, dtype=bool)
    dropped[fit.solution.aliased] = True
    for span in fit.design.spans if dropped.any() else ():
        dropped[span.start : span.stop] = dropped[span.start : span.stop].all()
    return dropped


def _origin(fit: Fit, label: str) -> str | float | None:
    """Where all of a variable's columns are zero."""
    variable = fit.design.variables[label]
    if not isinstance(variable, Categorical):
        return 0.0
    return variable.levels[variable.contrast.base] if variable.contrast.kind == "treatment" else None


# With the weights on the variable's columns. A step without a reference stays in its level.
type _Choice = tuple[Step, Vector]


def _choices(fit: Fit, label: str, is_within: bool, is_full: bool, most: int) -> list[_Choice]:
    variable = fit.design.variables[label]
    if not isinstance(variable, Categorical):
        return [(Step(label), np.ones(len(variable.suffixes)))]
    coding, levels = coding_of(fit.design, label, is_full), variable.levels
    if is_within:
        return [(Step(label, name), row) for name, row in zip(levels[:most], coding, strict=False)]
    base = variable.contrast.base % len(levels)
    others = [i for i in range(len(levels)) if i != base][:most]
    return [(Step(label, levels[i], levels[base]), coding[i] - coding[base]) for i in others]


def _comparison(fit: Fit, place: int, choices: Sequence[_Choice], level: float) -> Comparison:
    span, function = fit.design.spans[place], np.zeros(fit.solution.width)
    function[span.start : span.stop] = reduce(
        lambda fast, slow: np.outer(slow, fast).ravel(), (each[1] for each in choices)
    )
    steps = [step for step, _ in choices]
    within = {step.label: step.level for step in steps if step.level is not None and step.reference is None}
    return Comparison([step for step in steps if step.label not in within], within, estimate_of(fit, function, level))


def estimate_of(fit: Fit, function: Vector, level: float) -> Estimate:
    """Of a linear function of the coefficients; NaN if aliasing leaves it undetermined."""
    solution, row = fit.solution, function[None]
    if function[solution.aliased].any():
        return Estimate(math.nan, math.nan, math.nan)
    if solution.rank < solution.width:
        vectors = solution.null_space[:, ~_in_dropped_terms(fit)[solution.aliased]]
        if (np.abs(row @ vectors) > 1e-8 * np.abs(row) @ np.abs(vectors)).any():
            return Estimate(math.nan, math.nan, math.nan)
    whitened, value = row @ solution.inverse, row @ solution.coefficients
    if fit.is_perfect and whitened.any():
        value = np.where(is_evidence(fit, value**2 / np.sum(whitened**2)), value, 0.0)
    table = t_table(value, fit.covariance.std_errors(whitened), fit.covariance.df, level)
    return Estimate(*(float(table[name][0]) for name in ("estimate", "conf_low", "conf_high")))


def slopes_along(fit: Fit, column: str, level: float) -> list[tuple[float, Estimate]]:
    """The slope of a curve at its column's mean and one SD to either side; none where the curve is undefined."""
    try:
        grid = reference_grid(fit, [column], slope=column)
    except LinmodError:
        return []
    table = grid_estimates(fit, grid, level)
    estimates = map(Estimate, *(table[name].tolist() for name in ("estimate", "conf_low", "conf_high")), strict=True)
    return [(at, each) for at, each in zip(grid.axes[0].values, estimates, strict=True) if math.isfinite(each.value)]
