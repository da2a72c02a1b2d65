"""Recursive elimination: drop the term with the smallest partial F, refit, and repeat."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from linmod.formula.terms import Terms
from linmod.selection.folds import Folding
from linmod.selection.sample import Sample
from linmod.selection.scope import Scope
from linmod.selection.walk import Walk, first_lowest


@dataclass(frozen=True)
class Elimination:
    keep: int | None
    folding: Folding | None  # to find the size, if `keep` does not give it

    criterion = "partial_f"

    @property
    def description(self) -> str:
        return "recursive elimination" + (" to the size that cross-validates best" if self.keep is None else "")

    def scope(self, model: Terms) -> Scope:
        return Scope(model, replace(model, terms=()), model)

    def run(self, sample: Sample, scope: Scope) -> Walk:
        walk = Walk(sample, scope)
        keep = _best_size(sample, scope) if self.keep is None else self.keep
        return next(each for each in _shrinking(walk) if len(each.model) <= keep)


def _shrinking(walk: Walk) -> Iterator[Walk]:
    """The walk at each size, down to no terms."""
    walk.record(math.nan)
    yield walk
    while walk.model:
        drops = walk.drops()
        statistics = walk.f_tests(drops)[0]
        # Of terms that tie, as aliased ones do, the last goes.
        weakest = len(statistics) - 1 - first_lowest(np.where(drops.df > 0, statistics, -1.0)[::-1])
        df = walk.become(walk.after(-1, drops.terms[weakest]))
        walk.record(float(statistics[weakest]) if drops.df[weakest] else math.nan, -1, drops.terms[weakest], df)
        yield walk


def _best_size(sample: Sample, scope: Scope) -> int:
    """The elimination is repeated without each fold, and each size is scored on that fold."""
    assert sample.splits is not None
    errors = np.zeros(len(scope.start.terms) + 1)
    for training, held_out_error in sample.splits():
        for walk in _shrinking(Walk(training, scope)):
            errors[len(walk.model)] += held_out_error(walk.span.coefficients())
    return first_lowest(np.maximum(errors, sample.least_rss))
