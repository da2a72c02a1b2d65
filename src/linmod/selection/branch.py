"""Branch and bound over the tree of dropped terms (Gatu and Kontoghiorghes 2006; Hofmann and others 2007).

A node has some terms *fixed* in its models and an ordered list of *free* ones, and holds the triangular factor
of the free columns and the response, given the fixed ones. That shows the fit of each leading part of the list.
Child j fixes the first j free terms and drops the next. No model below a child fits better than the child
itself, so it is skipped once every size that it could offer has a better model.

Beside `plant`, these are plain loops on arrays, which `compiled` hands to Numba.
"""

import math
from typing import NamedTuple

import numpy as np

from linmod.arrays import Indices, Mask, Matrix, Vector

_LEAST_SORTED = 6  # with fewer free terms, sorting them costs more than it prunes


class Problem(NamedTuple):
    """Terms to choose among, each after those that it contains."""

    factor: Matrix  # triangular: of their columns and the response
    floors: Vector  # a column with no more than this left of it is aliased
    starts: Indices  # each term's first column, and then the response's
    within: Mask  # [a, b]: term b contains term a
    least_rss: float
    largest: int  # number of terms


class Best(NamedTuple):
    """The best model of each size from 1."""

    terms: list[list[int]]
    rss: Vector


class Tree(NamedTuple):
    """The problem, the best models so far, and the stack of open nodes."""

    within: Mask
    has_inner: Mask  # whether each term contains another
    least_rss: float
    best_rss: Vector  # by the number of terms
    best_terms: Indices
    fixed: Indices  # the terms fixed on the way to the top node
    # The first axis of these is the node's slot.
    factors: Matrix
    floors: Matrix
    free: Indices
    starts: Indices  # each free term's first column, and then the response's
    ranks: Indices  # of the free columns before each column
    bounds: Matrix  # by term: no model below the node that lacks the term has a smaller rss
    free_count: Indices
    fixed_count: Indices
    next_child: Indices
    slots: Indices  # by depth; those above the top are spare
    places: Indices  # scratch: which free terms to copy
    dual: Vector  # scratch
    costs: Vector  # scratch


def plant(problem: Problem) -> Tree:
    """The root, in which all terms are free."""
    count, width, slots = len(problem.within), len(problem.factor), problem.largest + 2

    def whole_numbers(*shape: int) -> Indices:
        return np.zeros(shape, dtype=np.int64)

    tree = Tree(
        within=problem.within,
        has_inner=np.asarray(problem.within.any(axis=0)),
        least_rss=problem.least_rss,
        best_rss=np.full(problem.largest + 1, np.inf),
        best_terms=whole_numbers(problem.largest + 1, problem.largest),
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
    tree.factors[0, :-1], tree.floors[0, :-1] = problem.factor, problem.floors
    tree.free[0], tree.starts[0] = np.arange(count), problem.starts
    return tree


def triangulate(tree: Tree, slot: int, rows: int) -> None:
    """Givens rotations, column by column. An aliased column gets no row."""
    factor, floors, ranks = tree.factors[slot], tree.floors[slot], tree.ranks[slot]
    response, rank = tree.starts[slot, tree.free_count[slot]], 0
    for column in range(response + 1):
        ranks[column] = rank
        pivot = factor[rank, column] if rank < rows else 0.0
        for row in range(rank + 1, rows):
            below = factor[row, column]
            if below != 0:
                length = math.sqrt(pivot * pivot + below * below)
                if length > 0:
                    cos, sin, pivot = pivot / length, below / length, length
                    upper, lower = factor[rank, column + 1 : response + 1], factor[row, column + 1 : response + 1]
                    for k in range(len(upper)):
                        upper[k], lower[k] = cos * upper[k] + sin * lower[k], cos * lower[k] - sin * upper[k]
                factor[row, column] = 0.0
        is_kept = column == response or abs(pivot) > floors[column]
        factor[rank, column] = pivot if is_kept else 0.0
        rank += int(is_kept)


def copy_terms(tree: Tree, source: int, target: int, count: int, fixing: int) -> float:
    """Make a node of the source's free terms at `places`, given its first `fixing`. Returns its rss."""
    old, new, starts = tree.factors[source], tree.factors[target], tree.starts[source]
    response = starts[tree.free_count[source]]
    top = tree.ranks[source, starts[fixing]]
    rows, column = tree.ranks[source, response] + 1 - top, 0
    for i in range(count):
        place = tree.places[i]
        tree.free[target, i], tree.starts[target, i] = tree.free[source, place], column
        for taken in range(starts[place], starts[place + 1]):
            tree.floors[target, column] = tree.floors[source, taken]
            for row in range(rows):
                new[row, column] = old[top + row, taken]
            column += 1
        tree.bounds[target, tree.free[source, place]] = tree.bounds[source, tree.free[source, place]]
    for row in range(rows):
        new[row, column] = old[top + row, response]
    tree.starts[target, count], tree.free_count[target] = column, count
    tree.fixed_count[target] = tree.fixed_count[source] + fixing
    triangulate(tree, target, rows)
    return rss_of(tree, target)


def rss_of(tree: Tree, slot: int) -> float:
    response = tree.starts[slot, tree.free_count[slot]]
    return max(float(tree.factors[slot, tree.ranks[slot, response], response]) ** 2, tree.least_rss)


def record(tree: Tree, slot: int) -> None:
    """Offer the model of each leading part of the free terms."""
    fixed, count = tree.fixed_count[slot], tree.free_count[slot]
    response = tree.starts[slot, count]
    row, rss = tree.ranks[slot, response], 0.0
    for taken in range(count, 0, -1):
        while row >= tree.ranks[slot, tree.starts[slot, taken]]:
            rss, row = rss + tree.factors[slot, row, response] ** 2, row - 1
        size = fixed + taken
        if size < len(tree.best_rss) and max(rss, tree.least_rss) < tree.best_rss[size]:
            tree.best_rss[size] = max(rss, tree.least_rss)
            for i in range(size):
                tree.best_terms[size, i] = tree.fixed[i] if i < fixed else tree.free[slot, i - fixed]


def can_improve(tree: Tree, bound: float, fixed: int, free: int) -> bool:
    for size in range(fixed + 1, min(fixed + free + 1, len(tree.best_rss))):  # noqa: SIM110
        if bound < tree.best_rss[size]:
            return True
    return False


def rank_terms(tree: Tree, slot: int) -> None:
    """Set `places` to the free terms, those missed most first, and each after the terms that it contains."""
    factor, ranks, starts, free = tree.factors[slot], tree.ranks[slot], tree.starts[slot], tree.free[slot]
    count, rss, dual = tree.free_count[slot], rss_of(tree, slot), tree.dual
    response, costs = starts[count], tree.costs
    for place in range(count):
        costs[place] = 0.0
        for column in range(starts[place], starts[place + 1]):
            # Without a column, the rss rises by b² over the squared length of its row of the inverse.
            dual[column : response + 1] = 0.0
            dual[column], squares = 1.0, 0.0
            for later in range(column, response):
                if ranks[later + 1] > ranks[later]:
                    entry = dual[later] / factor[ranks[later], later]
                    squares += entry * entry
                    row, rest = factor[ranks[later], later + 1 : response + 1], dual[later + 1 : response + 1]
                    for k in range(len(rest)):
                        rest[k] -= entry * row[k]
            rise = dual[response] ** 2 / squares if squares > 0 else 0.0
            costs[place] += rise
            if ranks[response] == response:  # otherwise an aliased column might step in
                tree.bounds[slot, free[place]] = max(tree.bounds[slot, free[place]], rss + rise * (1 - 1e-6))
    for outer in range(count):
        for inner in range(count if tree.has_inner[free[outer]] else 0):
            if tree.within[free[inner], free[outer]]:
                costs[inner] = max(costs[inner], costs[outer])
    # Inner terms are already earlier, and an insertion sort keeps ties in order.
    for place in range(count):
        i = place
        while i and costs[tree.places[i - 1]] < costs[place]:
            tree.places[i], i = tree.places[i - 1], i - 1
        tree.places[i] = place


def try_each(tree: Tree, slot: int, spare: int) -> None:
    """With room for just one more term, offer each that contains no other free term."""
    for place in range(1, tree.free_count[slot]):
        is_open = True
        for inner in range(place if tree.has_inner[tree.free[slot, place]] else 0):
            is_open = is_open and not tree.within[tree.free[slot, inner], tree.free[slot, place]]
        if is_open:
            tree.places[0] = place
            copy_terms(tree, slot, spare, 1, 0)
            record(tree, spare)


def open_node(tree: Tree, depth: int) -> None:
    slot, spare = tree.slots[depth], tree.slots[depth + 1]
    record(tree, slot)
    tree.next_child[slot] = -1
    if tree.fixed_count[slot] + 2 >= len(tree.best_rss):
        try_each(tree, slot, spare)
        return
    if tree.free_count[slot] >= _LEAST_SORTED:
        rank_terms(tree, slot)
        copy_terms(tree, slot, spare, tree.free_count[slot], 0)
        tree.slots[depth], tree.slots[depth + 1], slot = spare, slot, spare
        record(tree, slot)
    tree.next_child[slot] = min(tree.free_count[slot] - 2, len(tree.best_rss) - 2 - tree.fixed_count[slot])


def advance(tree: Tree, depth: int, budget: int) -> tuple[int, int]:
    """Search on for about `budget` operations. Returns the top node's depth, −1 when done, and the nodes made.

    A depth equal to the number of slots starts the search from the columns in slot 0.
    """
    if depth == len(tree.slots):
        triangulate(tree, 0, tree.factors.shape[1])
        open_node(tree, 0)
        depth = 0
    nodes = 0
    while depth >= 0 and budget > 0:
        slot, spare = tree.slots[depth], tree.slots[depth + 1]
        child, fixed, free = tree.next_child[slot], tree.fixed_count[slot], tree.free[slot]
        if child < 0:
            depth -= 1
            continue
        tree.next_child[slot] -= 1
        bound = max(rss_of(tree, slot), tree.bounds[slot, free[child]])
        if not can_improve(tree, bound, fixed + child, tree.free_count[slot] - child - 1):
            continue
        count = 0
        for place in range(child + 1, tree.free_count[slot]):
            if not tree.within[free[child], free[place]]:
                tree.places[count], count = place, count + 1
        bound = copy_terms(tree, slot, spare, count, child)
        nodes, budget = nodes + 1, budget - (tree.starts[spare, count] + 4) ** 3
        if can_improve(tree, bound, fixed + child, count):
            for i in range(child):
                tree.fixed[fixed + i] = free[i]
            if child:
                depth += 1
            else:  # the last child takes its parent's place, so that the stack is no deeper than the largest size
                tree.slots[depth], tree.slots[depth + 1] = spare, slot
            open_node(tree, depth)
    return depth, nodes
