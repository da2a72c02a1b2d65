"""Columns that nearly cancel against earlier ones, replaced by what is left of them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from linmod.arrays import Fold, Indices, Matrix
from linmod.solver.layout import CrossParts, Layout, add_parts
from linmod.solver.matrix import Problem


@dataclass(frozen=True, eq=False)
class WorkingColumns:
    """The columns of [Z y], except that each `replaced` one is [Z y] times its `recipe`."""

    replaced: Indices
    recipes: Matrix

    def recipes_of(self, combinations: Matrix) -> Matrix:
        """Combinations of working columns, as combinations of [Z y]."""
        direct = combinations.copy()
        direct[self.replaced] = 0
        return direct + self.recipes @ combinations[self.replaced]

    def replacing(self, columns: Indices, combinations: Matrix) -> WorkingColumns:
        merged = dict(zip(self.replaced.tolist(), self.recipes.T, strict=True))
        merged |= dict(zip(columns.tolist(), self.recipes_of(combinations).T, strict=True))
        order = sorted(merged)
        return WorkingColumns(np.array(order), np.array([merged[j] for j in order]).T)

    def restore(self, factor: Matrix) -> Matrix:
        """The factor of [Z y] from that of the working columns."""
        restored = factor.copy()
        for j, recipe in zip(self.replaced, self.recipes.T, strict=True):
            restored[:, j] -= restored[:, :j] @ recipe[:j]
        return restored

    def cross(self, layout: Layout, response_shift: float, passes: Fold[Problem]) -> Matrix:
        """The working columns' cross-products, from a pass over the rows."""
        cross = layout.assemble(passes(partial(_cross_with_leftovers, self.recipes, response_shift), add_parts))
        order = np.arange(layout.width + 1)
        order[self.replaced] = layout.width + np.arange(len(self.replaced))
        return cross[np.ix_(order, order)]


def _cross_with_leftovers(recipes: Matrix, response_shift: float, problem: Problem) -> CrossParts:
    leftovers = problem.matrix.times(recipes[:-1])
    leftovers[-1] += problem.response - response_shift
    return problem.matrix.cross(problem.weights, list(leftovers))
