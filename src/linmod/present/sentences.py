"""A plain sentence for each term. They speak of association only."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linmod.design.variables import Numeric
from linmod.errors import counted
from linmod.fit import Fit
from linmod.formula.evaluate import arguments_of
from linmod.formula.tree import Call, Literal, Node, deparse
from linmod.formula.values import label as value_text
from linmod.inference.distributions import check_level
from linmod.inference.readings import Comparison, Estimate, Reading, Step, estimate_of, readings, slopes_along
from linmod.present.numbers import significant
from linmod.present.text import Text

_MOST_COMPARISONS = 12
_MOST_NAMED = 6
_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0, "log1p": math.e}
_UNITS = {None: "unit", "date": "day", "datetime": "second", "duration": "second"}


def explain(fit: Fit, level: float = 0.95) -> Text:
    lines = sentences(fit, level)
    if fit.covariance.middle is not None:
        lines.append(f"The intervals use these standard errors: {fit.covariance.name}.")
    if fit.search is not None:
        lines.append(
            f"The terms were chosen by {fit.search.description} on these rows, so the intervals are too narrow."
        )
    return Text("\n".join(lines))


def sentences(fit: Fit, level: float = 0.95) -> list[str]:
    writer = _Writer(fit, check_level(level))
    return [line for each in readings(fit, level, _MOST_COMPARISONS) for line in writer.lines(each)] or [
        writer.average()
    ]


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


def _joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


class _Writer:
    def __init__(self, fit: Fit, level: float) -> None:
        terms = fit.design.terms
        self.fit, self.level = fit, level
        self.log = _logarithm(terms.variables[str(terms.response)])
        self.response = str(terms.response) if self.log is None else self.log.of
        self.curves: set[str] = set()

    def average(self) -> str:
        terms = self.fit.design.terms
        if not terms.intercept:
            return "The model has no coefficients to explain."
        mean, less = estimate_of(self.fit, np.ones(1), self.level), "".join(f" less {each}" for each in terms.offsets)
        return f"The mean of {terms.response}{less} is {significant(mean.value)}{self._interval(mean, '')}."

    def lines(self, reading: Reading) -> list[str]:
        name = ":".join(reading.term)
        if reading.curved_in:
            return [self._curve(name, reading)]
        if not reading.comparisons[0].steps:
            return [f"The term {name} gives each combination of {_joined(reading.term)} its own mean; see means()."]
        lines = [self._sentence(each, reading) for each in reading.comparisons]
        if reading.unlisted:
            lines.append(f"The term {name} has {counted(reading.unlisted, 'more comparison')}; see tidy().")
        return lines

    def _sentence(self, comparison: Comparison, reading: Reading) -> str:
        first, *others = sorted(comparison.steps, key=lambda step: step.level is not None)
        size = math.prod(self._step(step)[1] for step in comparison.steps)
        estimate = self._scaled(comparison.estimate, size)
        subject = self._step(first)[0]
        if others:
            further = ", and that in turn ".join(self._further(step) for step in others)
            subject = f"the difference in {self.response} associated with {subject}"
            if self.log:
                subject = subject.replace("difference", "ratio", 1)
        conditions = self._conditions({**comparison.within, **reading.given})
        if math.isnan(estimate.value):
            what = (
                f"how {subject} changes {further}"
                if others
                else f"the difference in {self.response} associated with {subject}"
            )
            start = f"{conditions}these" if conditions else "These"
            return f"{start} rows cannot determine {what}, as columns are aliased."
        amount = significant(abs(estimate.value)) + "%" * bool(self.log)
        interval = self._interval(estimate, "%" * bool(self.log))
        if len(others) > 1:
            change = f"changes {further} by {significant(estimate.value)}{'%' * bool(self.log)}"
        elif others:
            change = f"is {amount} {'lower' if estimate.value < 0 else 'higher'} {further}"
        else:
            direction = "a decrease" if estimate.value < 0 else "an increase"
            change = f"is associated with {direction} of {amount} in {self.response} on average"
        text = f"{conditions}{subject} {change}{interval}{self._held(reading.held)}."
        if estimate.low <= 0 <= estimate.high:
            text += " The interval includes zero, so the direction is uncertain."
        return text[0].upper() + text[1:]

    def _step(self, step: Step) -> tuple[str, float]:
        """A step in words, and its size in the units of its column."""
        if step.level is not None:
            return f"having {step.label} = {step.level} rather than the reference level {step.reference}", 1.0
        node, variable = self.fit.design.terms.variables[step.label], self.fit.design.variables[step.label]
        assert isinstance(variable, Numeric)
        if log := _logarithm(node):
            return f"a 1% increase in {log.of}", math.log(1.01) / log.per_unit
        if isinstance(node, Call) and node.function == "scale" and len(node.arguments) == 1:
            return f"an increase of one standard deviation in {deparse(node.arguments[0])}", 1.0
        return f"a 1-{_UNITS[variable.time]} increase in {step.label}", 1.0

    def _further(self, step: Step) -> str:
        if step.level is None:
            return f"with {self._step(step)[0]}"
        return f"for {step.label} = {step.level} compared with the reference level {step.reference}"

    def _scaled(self, estimate: Estimate, size: float) -> Estimate:
        values = np.array([estimate.value, estimate.low, estimate.high]) * size
        with np.errstate(over="ignore"):
            return Estimate(*(100 * np.expm1(values * self.log.per_unit) if self.log else values).tolist())

    def _interval(self, estimate: Estimate, unit: str) -> str:
        if math.isnan(estimate.low):
            return " (too few rows for an interval)"
        return f" ({100 * self.level:.6g}% CI {significant(estimate.low)}{unit} to {significant(estimate.high)}{unit})"

    def _conditions(self, given: dict[str, str | float | None]) -> str:
        """The start of a sentence that holds only at these values."""
        fixed = [self._condition(label, value) for label, value in given.items() if value is not None]
        averaged = [label for label, value in given.items() if value is None]
        parts = [f"when {_joined(fixed)}"] * bool(fixed) + [f"averaged over the levels of {_joined(averaged)}"] * bool(
            averaged
        )
        text = "".join(f"{part}, " for part in parts)
        return text[:1].upper() + text[1:]

    def _condition(self, label: str, value: str | float) -> str:
        node = self.fit.design.terms.variables[label]
        if isinstance(value, str):
            return f"{label} is {value}"
        if isinstance(node, Call) and node.function == "scale" and len(node.arguments) == 1:
            return f"{deparse(node.arguments[0])} is at its mean"
        return f"{log.of} is 1" if (log := _logarithm(node)) else f"{label} is 0"

    def _held(self, labels: Sequence[str]) -> str:
        if len(labels) > _MOST_NAMED:
            return f", holding the other {len(labels):,} predictors constant"
        return f", holding {_joined(labels)} constant" if labels else ""

    def _curve(self, name: str, reading: Reading) -> str:
        """A term that moves together with others is read through the slope that they give jointly."""
        text = f"The term {name} is part of a curve in {_joined(reading.curved_in)} and cannot be read alone."
        for column in (each for each in reading.curved_in if each not in self.curves):
            self.curves.add(column)
            slopes = [
                f"{significant(slope.value)} at {column} = {value_text(float(f'{at:.4g}'))}{self._interval(slope, '')}"
                + ", where the interval includes zero" * (slope.low <= 0 <= slope.high)
                for at, slope in slopes_along(self.fit, column, self.level)
            ]
            if slopes:
                others = ", with the other predictors at typical values," * bool(reading.held)
                text += f" The slope of {self.fit.design.terms.response} on {column}{others} is {'; '.join(slopes)}."
        return text
