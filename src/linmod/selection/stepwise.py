"""Stepwise search: make the best single move until none helps."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linmod.arrays import Vector
from linmod.errors import LinmodError
from linmod.formula.terms import Terms
from linmod.inference.measures import information
from linmod.selection import criteria
from linmod.selection.pool import Choice
from linmod.selection.sample import Sample
from linmod.selection.scope import Scope, joined, keys_of, named_terms
from linmod.selection.walk import Options, Walk, first_lowest

DIRECTIONS = {"both": "stepwise search", "backward": "backward elimination", "forward": "forward selection"}


class _Pick(NamedTuple):
    sign: int
    term: int
    value: float = math.nan  # the p-value that decided it


@dataclass(frozen=True)
class Stepwise:
    direction: str
    criterion: str
    lower: str | None
    upper: str | None
    enter: float
    stay: float
    adjust: str | None
    steps: int | None

    folding = None  # it does not cross-validate

    @property
    def description(self) -> str:
        return f"{DIRECTIONS[self.direction]} by {criteria.TITLES[self.criterion]}"

    def scope(self, model: Terms) -> Scope:
        lower, upper = named_terms(model, "lower", self.lower), named_terms(model, "upper", self.upper)
        start = joined(model, lower)
        if self.direction == "forward" and self.upper is None:
            return Scope(lower, lower, start)
        return Scope(start, lower, joined(upper, start) if set(keys_of(upper)) - set(keys_of(start)) else start)

    def run(self, sample: Sample, scope: Scope) -> Walk:
        walk = Walk(sample, scope)
        judge = _ByTest(walk, self) if self.criterion == "p" else _ByMeasure(walk, self.criterion)
        walk.record(judge.value(None))
        seen = {_identity(walk, walk.model)}
        while self.steps is None or len(walk.moves) <= self.steps:
            pick = self._pick(walk, judge)
            if pick is None or (model := _identity(walk, walk.after(pick.sign, pick.term))) in seen:
                break
            seen.add(model)
            before = walk.model
            df = walk.become(walk.after(pick.sign, pick.term))
            value = judge.value(pick) if walk.span.rank < sample.nobs else math.nan
            # A move can recode a factor, and then the model is not the one that was scored.
            if walk.span.rank >= sample.nobs or (df and judge.is_worse(value)):
                walk.become(before)
                break
            walk.record(value, pick.sign, pick.term, df)
        return walk

    def _pick(self, walk: Walk, judge: _ByTest | _ByMeasure) -> _Pick | None:
        options = []
        if self.direction != "forward":
            options.append(drops := walk.drops())
            if len(idle := np.flatnonzero(drops.df == 0)):
                return _Pick(-1, drops.terms[idle[-1]])  # as in R, wholly aliased terms go first, from the last
        if self.direction != "backward":
            options.append(walk.adds())
        return judge.pick([each for each in options if each.terms])


def _identity(walk: Walk, model: Choice) -> tuple[frozenset[int], bytes]:
    """The same terms in another order can have other columns, as in `x:z + x:g`."""
    return frozenset(model), walk.pool.columns(model).tobytes()


class _ByMeasure:
    """Takes the move that improves a measure of the whole model most."""

    def __init__(self, walk: Walk, criterion: str) -> None:
        self.walk, self.sample, self.criterion = walk, walk.sample, criterion
        self.sign = -1 if criterion == "adj_r_squared" else 1

    def value(self, _: _Pick | None) -> float:
        """Of the current model."""
        span = self.walk.span
        if self.criterion == "press":
            return float(self.sample.press(span, [span.vectors[:0]], 1)[0])
        return float(self._measure(self.walk.rss, span.rank))

    def is_worse(self, value: float) -> bool:
        return first_lowest(self.sign * np.array([value, self.walk.moves[-1].value])) == 1

    def pick(self, options: list[Options]) -> _Pick | None:
        current = self.walk.moves[-1].value
        values = np.concatenate([[current], *map(self._values, options)])
        if np.isinf(values).all():
            raise LinmodError(
                "PRESS is undefined here: some row has leverage 1, such as the only row of a level, so the others "
                "cannot predict it. Merge rare levels, or use another criterion."
            )
        best = first_lowest(self.sign * values) - 1
        for each in options if best >= 0 else ():
            if best < len(each.terms):
                return _Pick(each.sign, each.terms[best])
            best -= len(each.terms)
        return None

    def _values(self, options: Options) -> Vector:
        if self.criterion != "press":
            return np.asarray(self._measure(options.rss, options.rank))
        change = options.base.gained if options.sign > 0 else options.base.lost
        return self.sample.press(options.base, [change(block) for block in options.blocks], options.sign)

    def _measure(self, rss: Any, rank: Any) -> Any:
        nobs = self.sample.nobs
        if self.criterion == "adj_r_squared":
            return criteria.adjusted_r_squared(rss, rank, nobs, self._variance)
        if self.criterion == "cp":
            return criteria.mallows_cp(rss, rank, nobs, self._variance)
        penalty = 2 if self.criterion == "aic" else math.log(nobs)
        return information(rss, rank, nobs, self.sample.log_weights, penalty)

    @cached_property
    def _variance(self) -> float:
        """Of the model that the measure compares with: the largest for Cp, and the empty one for R²."""
        variance = self.sample.variance(self.walk.pool.extended([], self.walk.upper) if self.criterion == "cp" else [])
        if math.isnan(variance):
            raise LinmodError(
                "Cp needs the residual variance with all candidates in the model, and they leave no degrees of "
                "freedom. Use fewer candidates, or another criterion."
            )
        return variance


class _ByTest:
    """Drops the least significant term if it misses `stay`; otherwise adds the most significant that meets `enter`."""

    def __init__(self, walk: Walk, settings: Stepwise) -> None:
        self.walk, self.settings = walk, settings

    def value(self, pick: _Pick | None) -> float:
        return math.nan if pick is None else pick.value

    def is_worse(self, _: float) -> bool:
        return False

    def pick(self, options: list[Options]) -> _Pick | None:
        walk, settings = self.walk, self.settings
        forced = int(walk.lower.sum())
        for each in options:
            statistics, df_residual = walk.f_tests(each)
            logs = criteria.log_p_value(statistics, each.df, df_residual)
            best, adding = first_lowest(each.sign * logs), each.sign > 0
            times = criteria.multiplier(settings.adjust, len(walk.upper) - forced, len(walk.model) - forced + adding)
            log_p = min(logs[best] + math.log(times), 0.0)
            if log_p <= math.log(settings.enter) if adding else log_p > math.log(settings.stay):
                return _Pick(each.sign, each.terms[best], math.exp(log_p))
        return None
