"""A plain sentence for each term. They speak of association only."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linmod.design.variables import Numeric
from linmod.errors import counted
from linmod.fit import Fit
from linmod.formula.evaluate import arguments_of
from linmod.formula.tree import Call, Literal, Node, children, deparse
from linmod.formula.values import label as value_text
from linmod.inference.distributions import check_level
from linmod.inference.readings import Comparison, Estimate, Reading, Step, estimate_of, readings, slopes_along
from linmod.inference.typical import inputs_of
from linmod.present.numbers import significant
from linmod.present.phrases import names
from linmod.present.text import Text

_MOST_COMPARISONS = 12
_MOST_NAMED = 6
_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0, "log1p": math.e}
_FACTORS = ("factor", "as.factor", "ordered", "as.ordered", "as.character")
_UNITS = {None: "unit", "date": "day", "datetime": "second", "duration": "second"}


class Sentence(NamedTuple):
    text: str
    estimates: Sequence[Estimate] = ()  # those that it states
    is_relative: bool = False  # it speaks of the response in percent
    place: int = 0  # among the sentences of its term


def explain(fit: Fit, level: float = 0.95) -> Text:
    said, terms = sentences(fit, level), fit.design.terms
    lines = [each.text for each in said]
    if (log := _logarithm(terms.variables[str(terms.response)])) and any(each.is_relative for each in said):
        lines.append(f"As the response is a logarithm, the average is the geometric mean of {log.of}.")
    if fit.covariance.middle is not None:
        lines.append(f"The intervals use these standard errors: {fit.covariance.name}.")
    if fit.search is not None:
        lines.append(
            f"The terms were chosen by {fit.search.description} on these rows, so the intervals are too narrow."
        )
    return Text("\n".join(lines))


def sentences(fit: Fit, level: float = 0.95) -> list[Sentence]:
    writer = _Writer(fit, check_level(level))
    by_term = map(writer.lines, readings(fit, level, _MOST_COMPARISONS))
    said = [line._replace(place=place) for lines in by_term for place, line in enumerate(lines)]
    return said or [Sentence(writer.average())]


def clearest_first(said: Sequence[Sentence], leading: int) -> list[str]:
    """Those that state a clear direction, then an uncertain one, then none. The `leading` ones spread over terms."""

    def doubt(sentence: Sentence) -> int:
        return min((each.low <= 0 <= each.high for each in sentence.estimates if not math.isnan(each.value)), default=2)

    first = set(sorted(range(len(said)), key=lambda k: (doubt(said[k]), said[k].place))[:leading])
    return [said[k].text for k in sorted(range(len(said)), key=lambda k: (k not in first, doubt(said[k])))]


@dataclass(frozen=True)
class _Logarithm:
    of: str
    per_unit: float  # the natural logarithm of the base


def _logarithm(node: Node) -> _Logarithm | None:
    if not isinstance(node, Call) or node.function not in _BASES:
        return None
    arguments, base = dict(arguments_of(node)), _BASES[node.function]
    if (given := arguments.get("base")) is not None:
        if not (isinstance(given, Literal) and isinstance(given.value, float) and given.value > 1):
            return None
        base = given.value
    inner = deparse(arguments["x"])
    return _Logarithm(f"1 + {inner}" if node.function == "log1p" else inner, math.log(base))


def _scaled_from(node: Node) -> str | None:
    """What a plain scale() standardizes."""
    is_scale = isinstance(node, Call) and node.function == "scale" and len(node.arguments) == 1
    return deparse(children(node)[0]) if is_scale else None


def _joined(items: Sequence[str]) -> str:
    return names(items, len(items))


class _Writer:
    def __init__(self, fit: Fit, level: float) -> None:
        terms = fit.design.terms
        self.fit, self.level = fit, level
        self.log = _logarithm(terms.variables[str(terms.response)])
        scaled = _scaled_from(terms.variables[str(terms.response)])
        self.response = self.log.of if self.log else scaled or str(terms.response)
        self.unit = "%" if self.log else " standard deviations" if scaled else ""
        self.curves: set[str] = set()

    def average(self) -> str:
        terms = self.fit.design.terms
        if not terms.intercept:
            return "The model has no coefficients to explain."
        mean, less = estimate_of(self.fit, np.ones(1), self.level), "".join(f" less {each}" for each in terms.offsets)
        return f"The mean of {terms.response}{less} is {significant(mean.value)}{self._interval(mean)}."

    def lines(self, reading: Reading) -> list[Sentence]:
        name = ":".join(reading.term)
        if reading.curved_in:
            return [self._curve(name, reading)]
        if curves := [label for label in reading.given if self._has_columns(label)]:
            remark = f"interacts with the curve {_joined(curves)} and cannot be read alone"
            return [Sentence(f"The term {name} {remark}; see means().")]
        if not reading.comparisons[0].steps:
            remark = f"gives each combination of {_joined(reading.term)} its own mean"
            return [Sentence(f"The term {name} {remark}; see means().")]
        lines = [self._sentence(each, reading) for each in reading.comparisons]
        if reading.unlisted:
            lines.append(Sentence(f"The term {name} has {counted(reading.unlisted, 'more comparison')}; see tidy()."))
        return lines

    def _has_columns(self, label: str) -> bool:
        """Whether a number is spread over several columns, which need never be zero together."""
        variable = self.fit.design.variables[label]
        return isinstance(variable, Numeric) and len(variable.suffixes) > 1

    def _sentence(self, comparison: Comparison, reading: Reading) -> Sentence:
        steps = sorted(comparison.steps, key=lambda step: step.level is not None)
        estimate = self._scaled(comparison.estimate, math.prod(self._step(step)[1] for step in steps))
        subject = self._subject(steps[:-1] or steps)
        conditions = self._conditions({**comparison.within, **reading.given})
        amount, falls = significant(abs(estimate.value)) + self.unit, estimate.value < 0
        if math.isnan(estimate.value):
            what = f"how {subject} changes {self._further(steps[-1])}" if len(steps) > 1 else subject
            text = f"{conditions}these rows cannot determine {what}, as columns are aliased."
            return Sentence(text[0].upper() + text[1:])
        if len(steps) > 1:
            claim = f"{subject} is {amount} {'lower' if falls else 'higher'} {self._further(steps[-1])}"
        else:
            change = f"{'a decrease' if falls else 'an increase'} of {amount}" if estimate.value else "no change"
            claim = f"{self._step(steps[0])[0]} is associated with {change} in {self.response} on average"
        text = f"{conditions}{claim}{self._interval_of_size(estimate)}{self._held(reading.held)}."
        if self._includes_zero(estimate):
            text += " The interval includes zero, so the direction is uncertain."
        return Sentence(text[0].upper() + text[1:], [estimate], is_relative=self.log is not None)

    def _subject(self, steps: Sequence[Step]) -> str:
        words = _joined([self._step(step)[0] for step in steps])
        if len(steps) > 1:
            return f"the interaction between {words}"
        if self.log:
            return f"the factor by which {self.response} differs with {words}"
        return f"the difference in {self.response} associated with {words}"

    def _name(self, label: str) -> str:
        """factor(x) as x, whose values its levels are."""
        node = self.fit.design.terms.variables[label]
        is_plain = isinstance(node, Call) and node.function in _FACTORS and len(node.arguments) == 1
        return deparse(children(node)[0]) if is_plain else label

    def _step(self, step: Step) -> tuple[str, float]:
        """A step in words, and its size in the units of its column."""
        if step.level is not None:
            level = f"{self._name(step.label)} = {step.level}"
            return f"having {level} rather than the reference level {step.reference}", 1.0
        node, variable = self.fit.design.terms.variables[step.label], self.fit.design.variables[step.label]
        assert isinstance(variable, Numeric)
        if log := _logarithm(node):
            return f"a 1% increase in {log.of}", math.log(1.01) / log.per_unit
        if scaled := _scaled_from(node):
            return f"an increase of one standard deviation in {scaled}", 1.0
        return f"a 1-{_UNITS[variable.time]} increase in {step.label}", 1.0

    def _further(self, step: Step) -> str:
        if step.level is None:
            return f"with {self._step(step)[0]}"
        return f"for {self._name(step.label)} = {step.level} compared with the reference level {step.reference}"

    def _scaled(self, estimate: Estimate, size: float) -> Estimate:
        values = np.array([estimate.value, estimate.low, estimate.high]) * size
        with np.errstate(over="ignore"):
            return Estimate(*(100 * np.expm1(values * self.log.per_unit) if self.log else values).tolist())

    def _includes_zero(self, estimate: Estimate) -> bool:
        return estimate.low <= 0 <= estimate.high and not self.fit.is_perfect

    def _interval(self, estimate: Estimate, ends: str | None = None) -> str:
        if math.isnan(estimate.low):
            return " (too few rows for an interval)"
        if self.fit.is_perfect:
            return " (the fit is exact, so there is no interval)"
        ends = ends or f"{significant(estimate.low)} to {significant(estimate.high)}"
        return f" ({100 * self.level:.6g}% CI {ends})"

    def _interval_of_size(self, estimate: Estimate) -> str:
        """For words that carry the sign: the interval of a decrease is one of decreases."""
        low, high = (significant(abs(end)) + "%" * bool(self.log) for end in (estimate.low, estimate.high))
        if self._includes_zero(estimate):
            return self._interval(estimate, f"{low} lower to {high} higher")
        return self._interval(estimate, f"{high} to {low}" if estimate.value < 0 else f"{low} to {high}")

    def _conditions(self, given: dict[str, str | float | None]) -> str:
        """The start of a sentence that holds only at these values."""
        fixed = [self._condition(label, value) for label, value in given.items() if value is not None]
        averaged = [self._name(label) for label, value in given.items() if value is None]
        parts = ("when", fixed), ("averaged over the levels of", averaged)
        return "".join(f"{words} {_joined(items)}, " for words, items in parts if items)

    def _condition(self, label: str, value: str | float) -> str:
        node, variable = self.fit.design.terms.variables[label], self.fit.design.variables[label]
        if not isinstance(variable, Numeric):
            return f"{self._name(label)} is {value}"
        if scaled := _scaled_from(node):
            return f"{scaled} is at its mean"
        if log := _logarithm(node):
            return f"{log.of} is 1"
        return f"{label} is {'1970-01-01' if variable.time in ('date', 'datetime') else 0}"

    def _held(self, labels: Sequence[str]) -> str:
        if len(labels) > _MOST_NAMED:
            return f", holding the other {len(labels):,} predictors constant"
        return f", holding {_joined(labels)} constant" if labels else ""

    def _curve(self, name: str, reading: Reading) -> Sentence:
        """A term that moves together with others is read through the slope that they give jointly."""
        text = f"The term {name} is part of a curve in {_joined(reading.curved_in)} and cannot be read alone."
        stated: list[Estimate] = []
        for column in (each for each in reading.curved_in if each not in self.curves):
            self.curves.add(column)
            if slopes := list(slopes_along(self.fit, column, self.level)):
                stated += [slope for _, slope in slopes]
                values = "; ".join(
                    f"{significant(slope.value)} at {column} = {value_text(float(f'{at:.4g}'))}{self._interval(slope)}"
                    + ", where the interval includes zero" * self._includes_zero(slope)
                    for at, slope in slopes
                )
                has_others = any(each != [column] for each in inputs_of(self.fit).values())
                others = ", with the other predictors at typical values," * has_others
                text += f" The slope of {self.fit.design.terms.response} on {column}{others} is {values}."
        return Sentence(text, stated)
