"""Every subset of a few terms at once, which is over before the compiled search could be loaded.

A stack holds one triangular factor for each choice among the terms so far: that of the columns still to come and
the response, given the chosen ones. Its last axis runs over the choices.
"""

import numpy as np

from linmod.arrays import Matrix
from linmod.selection.branch import Tree


def best_of_each_size(tree: Tree) -> list[list[int]]:
    """The terms of each best model, from the root of a tree that has not been searched."""
    largest = len(tree.best_rss) - 1
    stack, chosen = tree.factors[0, :-1, :, None], np.zeros(1, dtype=np.int64)  # one bit for each term
    bits = 1 << np.arange(len(tree.degrees))
    for term, bit in enumerate(bits):
        margins = bits[tree.within[:, term]].sum()
        is_open = (chosen & margins == margins) & (np.bitwise_count(chosen) < largest)
        taken = stack if is_open.all() else stack[..., is_open]
        for floor in tree.floors[0, tree.starts[0, term] : tree.starts[0, term + 1]]:
            stack, taken = _without_first(stack), _given_first(taken, floor)
        stack, chosen = np.concatenate([stack, taken], axis=2), np.concatenate([chosen, chosen[is_open] | bit])
    rss, sizes = np.maximum(stack[0, 0] ** 2, tree.least_rss), np.bitwise_count(chosen)
    by_size = (np.flatnonzero(sizes == size) for size in range(1, largest + 1))
    return [np.flatnonzero(chosen[places[rss[places].argmin()]] & bits).tolist() for places in by_size]


def _given_first(stack: Matrix, floor: float) -> Matrix:
    """With the first column in the model, where it explains nothing if it is aliased."""
    is_kept = np.abs(stack[0, 0]) > floor
    return stack[1:, 1:] if is_kept.all() else np.where(is_kept, stack[1:, 1:], _without_first(stack))


def _without_first(stack: Matrix) -> Matrix:
    """Givens rotations make the other columns triangular again."""
    result, upper = np.zeros_like(stack[1:, 1:]), stack[0, 1:]
    for row in range(len(result)):
        lower = stack[row + 1, row + 1 :]
        result[row, row] = length = np.sqrt(upper[0] ** 2 + lower[0] ** 2)
        if row + 1 < len(result):
            is_zero = length == 0
            cos, sin = (upper[0] + is_zero) / (length + is_zero), lower[0] / (length + is_zero)
            result[row, row + 1 :], upper = cos * upper[1:] + sin * lower[1:], cos * lower[1:] - sin * upper[1:]
    return result
