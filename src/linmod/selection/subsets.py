"""The best model of each size, on whole terms and with every interaction's margins."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linmod.arrays import Indices
from linmod.errors import LinmodError, counted, suggestion
from linmod.fit import Fit
from linmod.formula.terms import Terms
from linmod.inference.measures import information
from linmod.inference.options import Given, check_count
from linmod.selection import branch, criteria, exhaustive
from linmod.selection.pool import Choice, Pool
from linmod.selection.sample import Sample
from linmod.selection.scope import Scope, named_terms
from linmod.selection.walk import Walk, first_lowest

Progress = Callable[[float, int], None]  # told the seconds spent and the branches searched

MOST_CELLS = 200_000_000
_MOST_EXHAUSTIVE = 20  # columns, with the response
_BUDGET = 200_000_000  # a fraction of a second, after which Python can see an interrupt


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

    def choose(self, sample: Sample, scope: Scope, models: list[Choice]) -> Walk:
        """The history adds the chosen terms in the formula's order. The empty model competes too."""
        models = models if self.keep else [[], *models]
        values = measures(sample, models)[self.criterion] * (-1 if self.criterion == "adj_r_squared" else 1)
        if np.isnan(values).all():
            raise LinmodError(f"too few rows for {criteria.TITLES[self.criterion]}. Use fewer candidates, or BIC.")
        best = models[first_lowest(np.where(np.isnan(values), np.inf, values))]
        path = measures(sample, [best[:size] for size in range(len(best) + 1)])[self.criterion].tolist()
        walk = Walk(sample, scope)
        walk.record(path[0])
        for term, value in zip(best, path[1:], strict=True):
            walk.record(value, 1, term, walk.become(walk.after(1, term)))
        return walk


def best_subsets(fit: Fit, max_size: int | None, keep: Given | None, progress: Progress) -> dict[str, Any]:
    sample = Sample.whole(Pool(fit, fit.design.terms))
    return measures(sample, best_models(sample, max_size, keep, progress))


def best_models(sample: Sample, max_size: int | None, keep: Given | None, progress: Progress) -> list[Choice]:
    count, forced = len(sample.pool.keys), _forced(sample.pool, keep)
    if not count:
        raise LinmodError("the model has no terms to choose from. Fit it with all the candidates.")
    largest = count if max_size is None else min(check_count("max_size", max_size, 1), count)
    if largest < len(forced):
        raise LinmodError(f"max_size is {largest}, but keep holds {counted(len(forced), 'term')} with their margins.")
    free = [place for place in range(count) if place not in forced]
    found = _search(sample, forced, free, largest - len(forced), progress) if largest > len(forced) else []
    return [sorted(forced + terms) for terms in [[], *found] if forced or terms]


def measures(sample: Sample, models: list[Choice]) -> dict[str, Any]:
    pool = sample.pool
    span, rss, rank = sample.span([]), np.empty(len(models)), np.empty(len(models))
    for i, model in enumerate(models):
        span.move_to(pool.columns(model))
        rss[i], rank[i] = span.rss, span.rank
    nobs, log_weights, judged = sample.nobs, sample.log_weights, np.maximum(rss, sample.least_rss)
    rank[rank >= nobs] = np.nan
    return {
        "size": [len(model) for model in models],
        "terms": [list(pool.terms_of(model).labels) for model in models],
        "rss": rss,
        "adj_r_squared": criteria.adjusted_r_squared(judged, rank, nobs, sample.variance([])),
        "cp": criteria.mallows_cp(judged, rank, nobs, sample.variance(list(range(len(pool.keys))))),
        "aic": information(judged, rank, nobs, log_weights),
        "bic": information(judged, rank, nobs, log_weights, math.log(nobs)),
    }


def _forced(pool: Pool, keep: Given | None) -> Choice:
    """The terms to keep, and those that they contain."""
    terms = named_terms(pool.candidates, "keep", keep)
    for term, label in zip(terms.terms, terms.labels, strict=True):
        if frozenset(term) not in pool.places:
            hint = suggestion(label, pool.candidates.labels, "terms")
            raise LinmodError(f"keep names {label}, which is not a term of the model. {hint}")
    mask = pool.mask(pool.choice(terms.terms))
    mask[pool.inner[mask[pool.outer]]] = True
    return list(np.flatnonzero(mask).tolist())


def _search(sample: Sample, forced: Choice, free: Choice, largest: int, progress: Progress) -> list[Choice]:
    tree = _plant(sample, forced, free, largest)
    is_small = tree.factors.shape[2] <= _MOST_EXHAUSTIVE and "linmod.selection.compiled" not in sys.modules
    found = exhaustive.best_of_each_size(tree) if is_small else _branch_and_bound(tree, progress)
    return [[free[term] for term in terms] for terms in found]


def _branch_and_bound(tree: branch.Tree, progress: Progress) -> list[Choice]:
    from linmod.selection.compiled import advance

    depth, nodes = advance(tree, len(tree.slots), _BUDGET)
    start = time.perf_counter()
    while depth >= 0:
        progress(time.perf_counter() - start, nodes)
        depth, more = advance(tree, depth, _BUDGET)
        nodes += more
    return [terms[:size].tolist() for size, terms in enumerate(tree.best_terms) if size]


def _plant(sample: Sample, forced: Choice, free: Choice, largest: int) -> branch.Tree:
    """The root: all free terms, with the forced ones taken out of every column."""
    pool, blocks = sample.pool, _blocks(sample.pool, free)
    columns, count, slots = np.concatenate(blocks), len(free), largest + 2
    left = sample.span(forced).left[np.append(columns, -1)].T
    width = left.shape[1]
    if slots * width**2 > MOST_CELLS:
        raise LinmodError(f"best subsets of {width - 1:,} columns would need too much memory. Give a small max_size.")
    within = np.zeros((len(pool.keys),) * 2, dtype=bool)
    within[pool.inner, pool.outer] = True

    def whole_numbers(*shape: int) -> Indices:
        return np.zeros(shape, dtype=np.int64)

    tree = branch.Tree(
        degrees=np.array([len(pool.keys[place]) for place in free], dtype=np.int64),
        within=np.ascontiguousarray(within[np.ix_(free, free)]),
        least_rss=sample.least_rss,
        best_rss=np.full(largest + 1, np.inf),
        best_terms=whole_numbers(largest + 1, largest),
        fixed=whole_numbers(count),
        factors=np.zeros((slots, width + 1, width)),
        floors=np.zeros((slots, width)),
        free=whole_numbers(slots, count),
        starts=whole_numbers(slots, count + 1),
        ranks=whole_numbers(slots, width),
        bounds=np.zeros((slots, count)),
        free_count=np.full(slots, count, dtype=np.int64),
        fixed_count=whole_numbers(slots),
        next_child=whole_numbers(slots),
        slots=np.arange(slots, dtype=np.int64),
        places=whole_numbers(count),
        dual=np.zeros(width),
        costs=np.zeros(count),
    )
    root = np.linalg.qr(left, mode="r")
    tree.factors[0, : len(root)], tree.free[0] = root, np.arange(count)
    tree.starts[0, 1:] = np.cumsum([len(block) for block in blocks])
    # Terms can share columns, and a repeat must count as aliased even where the fit has no such column.
    is_shared = np.bincount(columns)[columns] > 1
    is_shared |= pool.columns(forced)[columns]
    lengths = np.linalg.norm(sample.vectors[columns], axis=1)
    tree.floors[0, :-1] = np.maximum(sample.floors[columns], 1e-11 * lengths * is_shared)
    return tree


def _blocks(pool: Pool, free: Choice) -> list[Indices]:
    """Each term's columns in the smallest model that has it. Any model then spans the same as its terms' blocks."""
    pieces = {}
    for place in range(len(pool.keys)):
        margins = sorted(pool.inner[pool.outer == place].tolist())
        pieces[place] = pool.pieces([*margins, place])[place]
    _require_fixed_coding(pool, pieces)
    return [pool.gather(pieces[place]) for place in free]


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
