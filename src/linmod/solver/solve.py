"""Least squares from cross-products, with further passes only where digits would be lost.

1. One pass gives the cross-products of the shifted columns and the response; Cholesky gives their factor.
2. Cross-products square the condition number. A column (the response too) that nearly cancels against
   earlier ones is replaced by what is left of it, computed from the rows, and the pass is repeated. That
   restores the accuracy of a QR factorisation, and shows whether the column is aliased.
3. If the coefficients could still be off, one step of refinement in compensated arithmetic corrects them.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from linmod.arrays import EPSILON, Fold, Indices, Mask, Matrix, Vector
from linmod.solver import compensated
from linmod.solver.matrix import CrossParts, Layout, ModelMatrix, add_parts, grid
from linmod.solver.solution import Shift, Solution
from linmod.solver.triangle import cholesky_in_order, invert_upper, solve_upper

ALIASED = 1e-12  # of a column's uncentred norm
_UNRESOLVED = 1e-11  # a squared pivot below this share of its column's square may be mostly rounding
_TOLERANCE = 1e-11
_SMALL_TOLERANCE, _SMALL_CELLS = 1e-13, 20_000  # where a pass costs next to nothing, ask for more
_MOST_PASSES = 5


class Problem(NamedTuple):
    """The rows of one batch."""

    matrix: ModelMatrix
    response: Vector
    weights: Vector | None


@dataclass(frozen=True, eq=False)
class _Basis:
    """The working columns: those of [Z y], except that each `replaced` one is [Z y] times its `recipe`."""

    replaced: Indices
    recipes: Matrix

    def recipes_of(self, combinations: Matrix) -> Matrix:
        """Combinations of working columns, as combinations of [Z y]."""
        direct = combinations.copy()
        direct[self.replaced] = 0
        return direct + self.recipes @ combinations[self.replaced]

    def replacing(self, columns: Indices, combinations: Matrix) -> "_Basis":
        merged = dict(zip(self.replaced.tolist(), self.recipes.T, strict=True))
        merged |= dict(zip(columns.tolist(), self.recipes_of(combinations).T, strict=True))
        order = sorted(merged)
        return _Basis(np.array(order), np.array([merged[j] for j in order]).T)

    def restore(self, factor: Matrix) -> Matrix:
        """The factor of [Z y] from that of the working columns."""
        restored = factor.copy()
        for j, recipe in zip(self.replaced, self.recipes.T, strict=True):
            restored[:, j] -= restored[:, :j] @ recipe[:j]
        return restored


class _Factored(NamedTuple):
    factor: Matrix  # (p + 1) × (p + 1), with zero rows for columns that are not kept
    kept: Indices  # without the response
    inverse: Matrix  # of the kept columns' triangle
    rss: float
    weak: Indices  # columns to replace
    leftovers: Matrix  # what is left of each weak column, as a combination of the working columns


def solve(cross: Matrix, rows: int, layout: Layout, shift: Shift, passes: Fold[Problem]) -> Solution:
    """Solve from `cross`, the cross-products of [Z y], going back to the rows through `passes` if need be."""
    width = layout.width
    small = rows * width <= _SMALL_CELLS
    tolerance = _SMALL_TOLERANCE if small else _TOLERANCE
    spreads = np.sqrt(cross.diagonal())
    # Bounds on the uncentred norms; the response is never aliased, so it has only rounding as its floor.
    sizes = spreads.copy()
    sizes[:width] += np.abs(shift.amounts) * spreads[shift.partners]
    floors = ALIASED * sizes
    floors[width], sizes[width] = 0.0, spreads[width]

    result = _factorise(cross, floors, layout.discrete, tolerance)
    factor, inverse, refined = result.factor, result.inverse, len(result.weak) > 0
    if refined:
        basis = _Basis(np.empty(0, dtype=np.intp), np.empty((width + 1, 0)))
        for _ in range(_MOST_PASSES - 1):
            basis = basis.replacing(result.weak, result.leftovers)
            # A leftover is no more exact than the columns that it was computed from.
            rounding = 4 * EPSILON * (sizes @ np.abs(basis.recipes))
            if basis.replaced[-1] == width:
                rounding[-1] = EPSILON * (spreads @ np.abs(basis.recipes[:, -1]))
            floors[basis.replaced] = np.maximum(ALIASED * sizes[basis.replaced] * (basis.replaced < width), rounding)
            result = _factorise(_cross_in(basis, layout, shift, passes), floors, layout.discrete, tolerance)
            if not len(result.weak):
                break
        factor = basis.restore(result.factor)
        inverse = invert_upper(factor[grid(result.kept, result.kept)])

    solution = from_factor(factor[result.kept], result.kept, result.rss, shift, inverse)
    # A residual is rounded at the size of the terms that cancel in it; over the rows, such errors average out.
    rounding = EPSILON * (np.abs(solution.shifted_coefficients) @ spreads[:-1] + spreads[-1]) if refined else 0.0
    if rounding > tolerance * math.sqrt(solution.rss * rows) / 4:
        return _polish(solution, passes)
    if (refined and small) or _coefficient_error(solution, spreads, 1 / rows if small else 1, refined) > tolerance:
        return _polish(solution, passes)
    return solution


def from_factor(factor: Matrix, kept: Indices, rss: float, shift: Shift, inverse: Matrix) -> Solution:
    """The solution from the rank × (p + 1) factor of [Z y], and the inverse of its kept columns."""
    triangle, effects = factor[:, :-1], factor[:, -1]
    width = triangle.shape[1]
    if len(kept) == width:
        shifted, shifted_inverse = solve_upper(triangle, effects), inverse
    else:
        shifted, shifted_inverse = np.zeros(width), np.zeros((width, len(kept)))
        shifted[kept], shifted_inverse[kept] = solve_upper(triangle[:, kept], effects), inverse
    coefficients = shift.to_coefficients(shifted)
    coefficients[:1] += shift.response
    solution = Solution(shift, kept, triangle, effects, rss, shifted, shifted_inverse, coefficients)
    return solution if len(kept) == width else replace(solution, coefficients=solution.on_kept(coefficients))


def _factorise(cross: Matrix, floors: Vector, discrete: Mask, tolerance: float) -> _Factored:
    width, squares = len(cross) - 1, cross.diagonal()
    factor, is_kept = cholesky_in_order(cross, np.maximum(floors**2, _UNRESOLVED * squares))
    kept = is_kept.nonzero()[0]
    inverse = invert_upper(factor if len(kept) > width else factor[grid(kept, kept)])
    # How many times larger the terms that cancel in a squared pivot are than the pivot itself.
    growth = np.einsum("k,kj,kj->j", squares[kept], inverse, inverse)
    rank = len(kept) - int(is_kept[width])
    rss = max(float(squares[width] - factor[:width, width] @ factor[:width, width]), 0.0)
    found = factor, kept[:rank], inverse[:rank, :rank], rss
    if len(kept) > width and growth.max() * EPSILON <= tolerance:
        return _Factored(*found, kept[:0], inverse[:, :0])

    is_weak = _UNRESOLVED * squares > floors**2
    is_weak[kept] = growth * EPSILON > tolerance
    weak = is_weak.nonzero()[0]
    leftovers = np.zeros((width + 1, len(weak)))
    leftovers[kept] = -inverse @ (factor[np.ix_(kept, weak)] * (kept[:, None] < weak))
    leftovers[weak, np.arange(len(weak))] = 1
    # Factors' columns that vanish against other such columns do so exactly; nested factors have thousands.
    from_numbers = np.sqrt(squares) * ~np.append(discrete, False) @ np.abs(leftovers)
    exact = ~is_kept[weak] & (from_numbers <= 1e-9 * np.sqrt(squares[weak]))
    return _Factored(*found, weak[~exact], leftovers[:, ~exact])


def _cross_in(basis: _Basis, layout: Layout, shift: Shift, passes: Fold[Problem]) -> Matrix:
    cross = layout.assemble(passes(partial(_working_cross, basis.recipes, shift.response), add_parts))
    order = np.arange(layout.width + 1)
    order[basis.replaced] = layout.width + 1 + np.arange(len(basis.replaced))
    return cross[np.ix_(order, order)]


def _working_cross(recipes: Matrix, response_shift: float, problem: Problem) -> CrossParts:
    response = problem.response - response_shift
    leftovers = problem.matrix.times(recipes[:-1])
    if recipes[-1, -1]:
        leftovers[-1] += response
    return problem.matrix.cross(problem.weights, [response, *leftovers])


def _coefficient_error(solution: Solution, spreads: Vector, share: float, refined: bool) -> float:
    """An estimate of the largest relative error in a coefficient.

    A coefficient near zero is measured against the size that `share` of the residual sum of squares could
    give it: its standard error, for a share of one row.
    """
    if not solution.rank:
        return 0.0
    terms = solution.shifted_coefficients * spreads[:-1]
    size = math.hypot(*terms.tolist(), spreads[-1])
    scaled = solution.shifted_inverse * spreads[:-1, None]
    condition = math.sqrt(max(np.vecdot(scaled, scaled).tolist()))
    noise = EPSILON * (size + condition * (math.sqrt(solution.rss) if refined else size))
    against = math.sqrt(share * solution.rss)
    if noise > _SMALL_TOLERANCE * against:
        reach = np.sqrt(np.vecdot(solution.inverse, solution.inverse))[solution.kept]
        against = max(against, (np.abs(solution.coefficients[solution.kept]) / reach).min())
    return noise / against if against else math.inf if noise else 0.0


def _polish(solution: Solution, passes: Fold[Problem]) -> Solution:
    """Add the step (Z'WZ)⁻¹ Z'W r, with the residuals r and the gradient Z'W r to twice the usual digits."""
    shift, before = solution.shift, solution.shifted_coefficients
    sums = passes(partial(_gradient, before, shift.response), compensated.add)[0]
    whitened = sums[:-1] @ solution.shifted_inverse
    step = solution.shifted_inverse @ whitened
    # Undoing the shift cancels digits too, so it starts from the unrounded sum of the two.
    coefficients = before + step
    for partner in {*shift.partners[shift.amounts != 0].tolist(), *([0] if shift.response else [])}:
        amounts = np.where(shift.partners == partner, -shift.amounts, 0.0)
        own = [before[partner], step[partner], shift.response if partner == 0 else 0.0]
        coefficients[partner] = math.fsum(
            np.concatenate([own, *compensated.two_product(amounts, before), amounts * step])
        )
    rss = float(sums[-1] - whitened @ whitened)
    return replace(
        solution,
        rss=rss if rss > 1e-13 * sums[-1] else 0.0,
        shifted_coefficients=before + step,
        coefficients=solution.on_kept(coefficients),
    )


def _gradient(coefficients: Vector, response_shift: float, problem: Problem) -> compensated.Pair:
    """Z'W r, followed by r'W r."""
    matrix, layout = problem.matrix, problem.matrix.layout
    in_strips = coefficients.copy()
    in_strips[layout.dense] = 0
    strip_part = matrix.times(in_strips) if layout.strips else np.zeros(matrix.size)
    columns = np.array([*matrix.dense.columns, strip_part, problem.response])
    shifts = np.append(matrix.dense.shift, [0.0, response_shift])[:, None]
    weights = np.append(-coefficients[layout.dense], [-1.0, 1.0])[:, None]

    high, low = np.zeros(layout.width + 1), np.zeros(layout.width + 1)
    weighted = np.empty(matrix.size)
    step = max(32_768 // len(columns), 64)  # the many temporaries stay in cache
    for start in range(0, matrix.size, step):
        rows = slice(start, start + step)
        shifted = compensated.two_sum(columns[:, rows], -shifts)
        residuals = compensated.total(compensated.multiply(shifted, weights), axis=0)
        scaled = residuals if problem.weights is None else compensated.multiply(residuals, problem.weights[rows])
        weighted[rows] = scaled[0]
        shifted[0][-2], shifted[1][-2] = residuals
        places = np.append(layout.dense, layout.width)
        sums = compensated.total(compensated.multiply((shifted[0][:-1], shifted[1][:-1]), *scaled), axis=1)
        high[places], low[places] = compensated.add((high[places], low[places]), sums)
    if layout.strips:
        by_column = matrix.transposed_times(weighted)
        for strip in layout.strips:
            high[strip.positions] = by_column[strip.positions]
    return high, low
