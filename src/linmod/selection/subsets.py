"""The best model of each size, on whole terms and with every interaction's margins."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from linmod.arrays import Indices
from linmod.errors import LinmodError, counted, suggestion
from linmod.fit import Fit
from linmod.formula.terms import Terms
from linmod.inference.measures import information
from linmod.inference.options import Given, check_count
from linmod.selection import branch, breadthwise, criteria
from linmod.selection.pool import Choice, Pool
from linmod.selection.sample import Sample
from linmod.selection.scope import Scope, named_terms
from linmod.selection.walk import Walk, first_lowest

type Progress = Callable[[float, int], None]  # told the seconds spent and the branches searched

MOST_CELLS = 200_000_000
_BUDGET = 200_000_000  # a fraction of a second, after which Python can see an interrupt


class Fitted(NamedTuple):
    model: Choice
    rss: float
    rank: int


@dataclass(frozen=True)
class BestSubset:
    """The search that takes, of the best models of each size, the one that a criterion prefers."""

    criterion: str
    max_size: int | None
    keep: Given | None
    progress: Progress

    folding = None

    @property
    def description(self) -> str:
        return f"best subsets and {criteria.TITLES[self.criterion]}"

    def scope(self, model: Terms) -> Scope:
        return Scope(replace(model, terms=()), replace(model, terms=()), model)

    def run(self, sample: Sample, scope: Scope) -> Walk:
        return self.choose(sample, scope, best_models(sample, self.max_size, self.keep, self.progress))

    def choose(self, sample: Sample, scope: Scope, models: list[Fitted]) -> Walk:
        """The history adds the chosen terms in the formula's order. The empty model competes too."""
        models = models if self.keep else _fitted(sample, [[]]) + models
        values = measures(sample, models)[self.criterion] * (-1 if self.criterion == "adj_r_squared" else 1)
        if np.isnan(values).all():
            raise LinmodError(f"too few rows for {criteria.TITLES[self.criterion]}. Use fewer candidates, or BIC.")
        best = models[first_lowest(np.where(np.isnan(values), np.inf, values))].model
        path = measures(sample, _fitted(sample, [best[:size] for size in range(len(best) + 1)]))[
            self.criterion
        ].tolist()
        walk = Walk(sample, scope)
        walk.record(path[0])
        for term, value in zip(best, path[1:], strict=True):
            walk.record(value, 1, term, walk.become(walk.after(1, term)))
        return walk


def best_subsets(fit: Fit, max_size: int | None, keep: Given | None, progress: Progress) -> dict[str, Any]:
    sample = Sample.whole(Pool(fit, fit.design.terms))
    return measures(sample, best_models(sample, max_size, keep, progress))


def best_models(sample: Sample, max_size: int | None, keep: Given | None, progress: Progress) -> list[Fitted]:
    count, forced = len(sample.pool.keys), _forced(sample.pool, keep)
    if not count:
        raise LinmodError("the model has no terms to choose from. Fit it with all the candidates.")
    largest = count if max_size is None else min(check_count("max_size", max_size, 1), count)
    if largest < len(forced):
        raise LinmodError(f"max_size is {largest}, but keep holds {counted(len(forced), 'term')} with their margins.")
    free = [place for place in range(count) if place not in forced]
    found = _search(sample, forced, free, largest - len(forced), progress) if largest > len(forced) else []
    return (_fitted(sample, [forced]) if forced else []) + found


def _fitted(sample: Sample, models: list[Choice]) -> list[Fitted]:
    span, fitted = sample.span(models[0]), []
    for model in models:
        span.move_to(sample.pool.columns(model))
        fitted.append(Fitted(model, span.rss, span.rank))
    return fitted


def measures(sample: Sample, fitted: list[Fitted]) -> dict[str, Any]:
    pool, labels = sample.pool, sample.pool.candidates.labels
    rss, rank = np.array([(each.rss, each.rank) for each in fitted]).T.copy()
    nobs, log_weights, judged = sample.nobs, sample.log_weights, np.maximum(rss, sample.least_rss)
    rank[rank >= nobs] = np.nan
    return {
        "size": [len(each.model) for each in fitted],
        "terms": [[labels[place] for place in each.model] for each in fitted],
        "rss": rss,
        "adj_r_squared": criteria.adjusted_r_squared(judged, rank, nobs, sample.variance([])),
        "cp": criteria.mallows_cp(judged, rank, nobs, sample.variance(list(range(len(pool.keys))))),
        "aic": information(judged, rank, nobs, log_weights),
        "bic": information(judged, rank, nobs, log_weights, math.log(nobs)),
    }


def _forced(pool: Pool, keep: Given | None) -> Choice:
    """The terms to keep, and those that they contain."""
    if keep is None:
        return []
    terms = named_terms(pool.candidates, "keep", keep)
    for term, label in zip(terms.terms, terms.labels, strict=True):
        if frozenset(term) not in pool.places:
            hint = suggestion(label, pool.candidates.labels, "terms")
            raise LinmodError(f"keep names {label}, which is not a term of the model. {hint}")
    mask = pool.mask(pool.choice(terms.terms))
    mask[pool.inner[mask[pool.outer]]] = True
    return list(np.flatnonzero(mask).tolist())


def _search(sample: Sample, forced: Choice, free: Choice, largest: int, progress: Progress) -> list[Fitted]:
    pool, blocks, best = sample.pool, _blocks(sample.pool), None
    width = sum(len(blocks[place]) for place in free)
    if (largest + 2) * (width + 1) ** 2 > MOST_CELLS:
        raise LinmodError(f"best subsets of {width:,} columns would need too much memory. Give a small max_size.")
    if width <= breadthwise.MOST_COLUMNS and "linmod.selection.compiled" not in sys.modules:
        # The bounds prune most if the terms that would be missed most come first.
        without = sample.span(list(range(len(blocks)))).without_each(blocks)[0].tolist()
        free = sorted(free, key=lambda place: (len(pool.keys[place]), -without[place]))
        best = breadthwise.search(_problem(sample, forced, free, blocks, largest))
    best = best or _depthwise(_problem(sample, forced, free, blocks, largest), progress)
    models = [sorted(forced + [free[term] for term in terms]) for terms in best.terms]
    # The search does not tell what is aliased, nor an rss that is only rounding.
    if len(sample.kept) < pool.fit.solution.width or best.rss[-1] <= sample.least_rss:
        return _fitted(sample, models)
    ranks = (np.count_nonzero(pool.columns(model)) for model in models)
    return list(map(Fitted, models, best.rss.tolist(), map(int, ranks), strict=True))


def _depthwise(problem: branch.Problem, progress: Progress) -> branch.Best:
    from linmod.selection.compiled import advance  # `_search` goes by whether this is in sys.modules

    tree = branch.plant(problem)
    depth, nodes = advance(tree, len(tree.slots), _BUDGET)
    start = time.perf_counter()
    while depth >= 0:
        progress(time.perf_counter() - start, nodes)
        depth, more = advance(tree, depth, _BUDGET)
        nodes += more
    return branch.Best([terms[:size].tolist() for size, terms in enumerate(tree.best_terms) if size], tree.best_rss[1:])


def _problem(sample: Sample, forced: Choice, free: Choice, blocks: list[Indices], largest: int) -> branch.Problem:
    """The free terms, with the forced ones taken out of every column."""
    pool, space, columns = sample.pool, sample.space, np.concatenate([blocks[place] for place in free])
    root = np.linalg.qr(sample.span(forced).left[np.append(columns, -1)].T, mode="r")
    factor, within = np.zeros((len(columns) + 1,) * 2), np.zeros((len(pool.keys),) * 2, dtype=bool)
    factor[: len(root)], within[pool.inner, pool.outer] = root, True
    # Terms can share columns, and a repeat must count as aliased even where the fit has no such column.
    is_shared = (np.bincount(columns)[columns] > 1) | pool.columns(forced)[columns]
    floors = np.maximum(space.floors[columns], 1e-11 * np.sqrt(space.squares[columns]) * is_shared)
    starts = np.cumsum([0, *(len(blocks[place]) for place in free)])
    return branch.Problem(factor, floors, starts, within[free].take(free, axis=1), sample.least_rss, largest)


def _blocks(pool: Pool) -> list[Indices]:
    """Each term's columns in the smallest model that has it. Any model then spans the same as its terms' blocks."""
    everything = list(range(len(pool.keys)))
    if pool.has_margins(everything):
        return pool.blocks(everything, everything, everything)
    pieces = {
        place: pool.pieces([*sorted(pool.inner[pool.outer == place].tolist()), place])[place] for place in everything
    }
    _require_fixed_coding(pool, pieces)
    return [pool.gather(own) for own in pieces.values()]


def _require_fixed_coding(pool: Pool, pieces: dict[int, list[frozenset[str]]]) -> None:
    """In `x:z + x:g` R codes g as if x were there, so adding `x:z` can make the fit worse, and no bound holds."""
    for place, own in pieces.items():
        for piece in own[1:]:
            for earlier, key in enumerate(pool.keys[:place] if piece and piece not in pool.places else ()):
                if piece <= key and piece not in pieces[earlier]:
                    labels = pool.candidates.labels
                    raise LinmodError(
                        f"the columns of {labels[place]} depend on whether {labels[earlier]} is in the model, so "
                        f"its subsets cannot be searched. Add the term {':'.join(sorted(piece))} to the formula."
                    )
