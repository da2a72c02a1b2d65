"""Branch and bound one term at a time, on all open choices at once. It is over before Numba could be loaded.

A stack holds one triangular factor for each choice among the terms so far: that of the columns still to come and
the response, given the chosen ones. Its last entry shows the fit with all of those columns, which no model that
goes on from the choice can beat.
"""

import numpy as np

from linmod.arrays import Matrix
from linmod.selection.branch import Best, Problem

MOST_COLUMNS = 26
_MOST_CELLS = 2_000_000
_TIE = 1e-12
_UPPER = np.tri(MOST_COLUMNS).T


def search(problem: Problem) -> Best | None:
    """None if too many choices stay open. A choice has one bit for each term."""
    largest, bits = problem.largest, 1 << np.arange(len(problem.within))
    stack, chosen, sizes = problem.factor[None], np.zeros(1, dtype=np.int64), np.zeros(1, dtype=np.intp)
    best_rss, tried = np.full(largest + 2, np.inf), []
    best_rss[-1] = 0  # so that no choice grows beyond the largest size
    # A model that ties can grow by the same terms as the one it displaces, unless those need their margins.
    slack = 1 + 1e-9 if problem.within.any() else 1.0
    starts, floors = problem.starts.tolist(), problem.floors.tolist()
    for term, (bit, margins) in enumerate(zip(bits.tolist(), (bits @ problem.within).tolist(), strict=True)):
        may_take = chosen & margins == margins if margins else slice(None)
        taken, grown, larger = stack[may_take], chosen[may_take] | bit, sizes[may_take] + 1
        for floor in floors[starts[term] : starts[term + 1]]:
            taken = _given_first(taken, floor)
        rss = np.maximum(np.vecdot(taken[..., -1], taken[..., -1]), problem.least_rss)
        np.minimum.at(best_rss, larger, rss)
        tried.append((grown, rss))

        stack = np.concatenate([taken, _triangles(stack[..., starts[term + 1] - starts[term] :])])
        chosen, sizes = np.concatenate([grown, chosen]), np.concatenate([larger, sizes])
        # A larger size has a best model that is no worse, so the next size decides for them all.
        is_open = np.maximum(stack[:, -1, -1] ** 2, problem.least_rss) < slack * best_rss[sizes + 1]
        stack, chosen, sizes = stack[is_open], chosen[is_open], sizes[is_open]
        if stack.size > _MOST_CELLS:
            return None
    models, rss = (np.concatenate(each) for each in zip(*tried, strict=True))
    tied = models[rss <= best_rss[np.bitwise_count(models)] * (1 + _TIE)].tolist()
    best = {model.bit_count(): model for model in sorted(tied, reverse=True)}  # the earlier terms win
    terms = [[term for term in range(len(bits)) if best[size] >> term & 1] for size in range(1, largest + 1)]
    return Best(terms, best_rss[1:-1])


def _triangles(stack: Matrix) -> Matrix:
    size = stack.shape[-1]
    packed = np.linalg.qr(stack, mode="raw")[0].mT  # on small stacks, mode "r" takes twice as long
    return np.asarray(packed[:, :size] * _UPPER[:size, :size])


def _given_first(stack: Matrix, floor: float) -> Matrix:
    """With the first column in the model, where it explains nothing if it is aliased."""
    given = stack[:, 1:, 1:]
    if (is_aliased := np.abs(stack[:, 0, 0]) <= floor).any():
        given = given.copy()
        given[is_aliased] = _triangles(stack[is_aliased, :, 1:])
    return given
