"""Least squares from cross-products, with further passes only where digits would be lost.

1. One pass gives the cross-products of the shifted columns and the response; Cholesky gives their factor.
2. Cross-products square the condition number. A column (the response too) that nearly cancels against
   earlier ones is replaced by what is left of it, computed from the rows, and the pass is repeated. That
   restores the accuracy of a QR factorisation, and shows whether the column is aliased.
3. If the coefficients could still be off, one step of refinement in compensated arithmetic corrects them.
"""

import math
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linmod.arrays import EPSILON, Fold, Indices, Mask, Matrix, Vector
from linmod.solver.layout import Layout, grid
from linmod.solver.matrix import Problem
from linmod.solver.refinement import refined
from linmod.solver.solution import Shift, Solution
from linmod.solver.triangle import cholesky_in_order, invert_upper, solve_upper
from linmod.solver.working import WorkingColumns
from linmod.threads import serial_blas

ALIASED = 1e-12  # of a column's uncentred norm
_UNRESOLVED = 1e-11  # a squared pivot below this share of its column's square may be mostly rounding
_TOLERANCE = 1e-11
_SMALL_TOLERANCE, _SMALL_CELLS = 1e-13, 20_000  # where a pass costs next to nothing, ask for more
_ROUNDING, _FEW_ALIASED = 1e-14, 16
_MOST_PASSES = 5
_SERIAL_WIDTHS = range(60, 1000)  # narrower work wakes no threads, and wider work repays them


class _Factored(NamedTuple):
    factor: Matrix  # (p + 1) × (p + 1), with zero rows for columns that are not kept
    kept: Indices  # without the response
    inverse: Matrix  # of the kept columns' triangle
    rss: float
    growth: float  # the largest among the kept columns of Z
    # Columns to replace, of which the response is the last, and what is left of each, as a combination of columns.
    weak: tuple[Indices, Matrix] | None = None

    def coefficients(self) -> Vector:
        """On the columns that were factored."""
        coefficients = np.zeros(len(self.factor) - 1)
        coefficients[self.kept] = np.dot(self.inverse, self.factor[self.kept, -1])
        return coefficients


def solve(cross: Matrix, rows: int, layout: Layout, shift: Shift, passes: Fold[Problem]) -> Solution:
    """Solve from `cross`, the cross-products of [Z y], going back to the rows through `passes` if need be."""
    # Once woken, BLAS's threads spin for a tenth of a second, and would take a core from the next pass.
    with serial_blas() if layout.width in _SERIAL_WIDTHS else nullcontext():
        return _solve(cross, rows, layout, shift, passes)


def _solve(cross: Matrix, rows: int, layout: Layout, shift: Shift, passes: Fold[Problem]) -> Solution:
    small = rows * layout.width <= _SMALL_CELLS
    tolerance = _SMALL_TOLERANCE if small else _TOLERANCE
    spreads = np.sqrt(cross.diagonal())
    sizes = spreads.copy()  # bounds on the uncentred norms
    sizes[:-1] += abs(shift.amounts) * spreads[shift.partners]
    floors = ALIASED * sizes
    floors[-1] = 0.0  # the response is never aliased

    found = _factorise(cross, floors, layout.discrete, tolerance)
    if found.weak is None:
        factor = found.factor[found.kept]
        solution = from_factor(factor, found.kept, found.rss, shift, found.inverse, found.coefficients())
        noise = EPSILON * _size(solution, spreads) * (1 + math.sqrt(found.growth))
        is_exact = _is_within(tolerance, noise, solution, 1 / rows if small else 1)
        return solution if is_exact else refined(solution, passes)

    working = WorkingColumns(np.empty(0, dtype=np.intp), np.empty((layout.width + 1, 0)))
    for _ in range(_MOST_PASSES - 1):
        if found.weak is not None:
            working = working.replacing(*found.weak)
            # A leftover is no more exact than the columns that it was computed from.
            replaced, recipes = working.replaced, abs(working.recipes)
            floors[replaced] = np.maximum(ALIASED * sizes[replaced], 4 * EPSILON * sizes @ recipes)
            floors[-1] = EPSILON * spreads @ recipes[:, -1]
            found = _factorise(working.cross(layout, shift.response, passes), floors, layout.discrete, tolerance)
    factor, kept = working.restore(found.factor), found.kept
    inverse = invert_upper(factor[grid(kept, kept)])
    # The residual's own recipe holds the coefficients, free of the rounding in restoring the factor.
    shifted = 0.0 - working.recipes_of(np.append(-found.coefficients(), 1.0))[:-1]
    is_usable = not np.delete(shifted, kept).any()
    solution = from_factor(factor[kept], kept, found.rss, shift, inverse, shifted if is_usable else None)
    is_exact = is_usable and not small and _survives_rounding(solution, spreads, rows)
    return solution if is_exact else refined(solution, passes)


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
    if shift.response:
        coefficients[0] += shift.response
    solution = Solution(shift, kept, triangle, effects, rss, shifted, shifted_inverse, coefficients)
    return solution if len(kept) == width else replace(solution, coefficients=solution.on_kept(coefficients))


def _factorise(cross: Matrix, floors: Vector, discrete: Mask, tolerance: float) -> _Factored:
    width, squares = len(cross) - 1, cross.diagonal()
    factor, is_kept = cholesky_in_order(cross, np.maximum(floors * floors, _UNRESOLVED * squares))
    kept = is_kept.nonzero()[0]
    inverse = invert_upper(factor if len(kept) > width else factor[grid(kept, kept)])
    # How many times larger the terms that cancel in a squared pivot are than the pivot itself.
    growth = np.dot(squares[kept], inverse * inverse)
    rank, effects, growths = len(kept) - int(is_kept[width]), factor[:width, width], growth.tolist()
    rss = max(squares.item(width) - float(np.dot(effects, effects)), 0.0)
    found = factor, kept[:rank], inverse[:rank, :rank], rss, max(growths[:rank], default=0.0)
    if len(kept) > width and max(growths) * EPSILON <= tolerance:
        return _Factored(*found)

    is_weak = _UNRESOLVED * squares > floors**2
    is_weak[kept] = growth * EPSILON > tolerance
    weak = np.append(is_weak[:-1].nonzero()[0], width)
    leftovers = np.zeros((width + 1, len(weak)))
    leftovers[kept] = -inverse @ (factor[np.ix_(kept, weak)] * (kept[:, None] < weak))
    leftovers[weak, np.arange(len(weak))] = 1
    # Factors' columns that vanish against other such columns do so exactly; nested factors have thousands.
    from_numbers = np.sqrt(squares) * ~np.append(discrete, False) @ np.abs(leftovers)
    exact = ~is_kept[weak] & (from_numbers <= 1e-9 * np.sqrt(squares[weak]))
    if np.count_nonzero(exact) <= _FEW_ALIASED:  # a level of very little weight leaves a trace, and merits a look
        exact &= squares[weak] - np.vecdot(factor[:, weak].T, factor[:, weak].T) <= _ROUNDING * squares[weak]
    exact[-1] = exact[:-1].all() and not is_weak[-1]  # if there is a pass, the response may as well join it
    return _Factored(*found, None if exact.all() else (weak[~exact], leftovers[:, ~exact]))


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


def _survives_rounding(solution: Solution, spreads: Vector, rows: int) -> bool:
    """Whether the tolerance holds against all that further passes leave: each row's rounding, which averages out."""
    condition = math.sqrt(spreads[:-1] ** 2 @ np.vecdot(solution.shifted_inverse, solution.shifted_inverse))
    noise, length = 4 * EPSILON / math.sqrt(rows), math.sqrt(solution.rss)
    has_exact_residuals = noise * _size(solution, spreads) <= _TOLERANCE * length
    return has_exact_residuals and _is_within(_TOLERANCE, noise * condition * length, solution, 1)
