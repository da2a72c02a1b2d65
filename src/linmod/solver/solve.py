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
    growth: float  # the largest among the kept columns of Z
    weak: Indices  # columns to replace; the response is the last of them
    leftovers: Matrix  # what is left of each weak column, as a combination of the working columns


def solve(cross: Matrix, rows: int, layout: Layout, shift: Shift, passes: Fold[Problem]) -> Solution:
    """Solve from `cross`, the cross-products of [Z y], going back to the rows through `passes` if need be."""
    small = rows * layout.width <= _SMALL_CELLS
    tolerance = _SMALL_TOLERANCE if small else _TOLERANCE
    spreads = np.sqrt(cross.diagonal())
    sizes = spreads.copy()  # bounds on the uncentred norms
    sizes[:-1] += np.abs(shift.amounts) * spreads[shift.partners]
    floors = ALIASED * sizes
    floors[-1] = 0.0  # the response is never aliased

    result = _factorise(cross, floors, layout.discrete, tolerance)
    if not len(result.weak):
        solution = from_factor(result.factor[result.kept], result.kept, result.rss, shift, result.inverse)
        size = _size(solution, spreads)
        noise = EPSILON * size * (1 + math.sqrt(result.growth))
        is_exact = _is_within(tolerance, noise, solution, 1 / rows if small else 1)
        return solution if is_exact else _polish(solution, passes)

    basis = _Basis(np.empty(0, dtype=np.intp), np.empty((layout.width + 1, 0)))
    for _ in range(_MOST_PASSES - 1):
        basis = basis.replacing(result.weak, result.leftovers)
        # A leftover is no more exact than the columns that it was computed from.
        floors[basis.replaced] = np.maximum(ALIASED * sizes[basis.replaced], 4 * EPSILON * sizes @ abs(basis.recipes))
        floors[-1] = EPSILON * spreads @ abs(basis.recipes[:, -1])
        result = _factorise(_cross_in(basis, layout, shift, passes), floors, layout.discrete, tolerance)
        if not len(result.weak):
            break
    factor, kept = basis.restore(result.factor), result.kept
    inverse = invert_upper(factor[grid(kept, kept)])
    # The residual's own recipe holds the coefficients, free of the rounding in restoring the factor.
    residual = np.append(np.zeros(layout.width), 1.0)
    residual[kept] = -result.inverse @ result.factor[kept, -1]
    shifted = 0.0 - basis.recipes_of(residual)[:-1]
    is_usable = not np.delete(shifted, kept).any()
    solution = from_factor(factor[kept], kept, result.rss, shift, inverse, shifted if is_usable else None)
    # What remains is each row's own rounding, which averages out.
    condition, length = math.sqrt(spreads[kept] ** 2 @ np.vecdot(inverse, inverse)), math.sqrt(solution.rss)
    row_noise = 4 * EPSILON / math.sqrt(rows)
    is_exact = is_usable and row_noise * _size(solution, spreads) <= tolerance * length
    if small or not (is_exact and _is_within(tolerance, row_noise * condition * length, solution, 1)):
        return _polish(solution, passes)
    return solution


def from_factor(
    factor: Matrix, kept: Indices, rss: float, shift: Shift, inverse: Matrix, shifted: Vector | None = None
) -> Solution:
    """The solution from the rank × (p + 1) factor of [Z y], and the inverse of its kept columns."""
    triangle, effects = factor[:, :-1], factor[:, -1]
    width, shifted_inverse = triangle.shape[1], inverse
    if len(kept) < width:
        shifted_inverse = np.zeros((width, len(kept)))
        shifted_inverse[kept] = inverse
    if shifted is None:
        shifted = np.zeros(width)
        shifted[kept] = solve_upper(triangle[:, kept] if len(kept) < width else triangle, effects)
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
    worst = max(growth[:rank].tolist(), default=0.0)
    found = factor, kept[:rank], inverse[:rank, :rank], rss, worst
    if len(kept) > width and max(worst, growth[-1]) * EPSILON <= tolerance:
        return _Factored(*found, kept[:0], inverse[:, :0])

    is_weak = _UNRESOLVED * squares > floors**2
    is_weak[kept] = growth * EPSILON > tolerance
    weak = np.append(is_weak[:-1].nonzero()[0], width)
    leftovers = np.zeros((width + 1, len(weak)))
    leftovers[kept] = -inverse @ (factor[np.ix_(kept, weak)] * (kept[:, None] < weak))
    leftovers[weak, np.arange(len(weak))] = 1
    # Factors' columns that vanish against other such columns do so exactly; nested factors have thousands.
    from_numbers = np.sqrt(squares) * ~np.append(discrete, False) @ np.abs(leftovers)
    exact = ~is_kept[weak] & (from_numbers <= 1e-9 * np.sqrt(squares[weak]))
    exact[-1] = exact[:-1].all() and not is_weak[-1]  # if there is a pass, the response may as well join it
    return _Factored(*found, weak[~exact], leftovers[:, ~exact])


def _cross_in(basis: _Basis, layout: Layout, shift: Shift, passes: Fold[Problem]) -> Matrix:
    cross = layout.assemble(passes(partial(_working_cross, basis.recipes, shift.response), add_parts))
    order = np.arange(layout.width + 1)
    order[basis.replaced] = layout.width + np.arange(len(basis.replaced))
    return cross[np.ix_(order, order)]


def _working_cross(recipes: Matrix, response_shift: float, problem: Problem) -> CrossParts:
    leftovers = problem.matrix.times(recipes[:-1])
    leftovers[-1] += problem.response - response_shift
    return problem.matrix.cross(problem.weights, list(leftovers))


def _size(solution: Solution, spreads: Vector) -> float:
    """The size of the terms that cancel in the residuals."""
    return math.hypot(*(solution.shifted_coefficients * spreads[:-1]).tolist(), spreads[-1])


def _is_within(tolerance: float, noise: float, solution: Solution, share: float) -> bool:
    """Whether an error of `noise` in the fitted values leaves every coefficient within the tolerance.

    A coefficient near zero is measured against the size that `share` of the residual sum of squares could
    give it: its standard error, for a share of one row.
    """
    if noise <= tolerance * math.sqrt(share * solution.rss):
        return True
    reach = np.sqrt(np.vecdot(solution.inverse, solution.inverse))
    return bool((noise * reach <= tolerance * np.abs(solution.coefficients)).all())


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
