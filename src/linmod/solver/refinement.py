"""One step of iterative refinement, with the residuals in compensated arithmetic."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from linmod.arrays import Fold, Vector
from linmod.solver import compensated
from linmod.solver.matrix import Problem
from linmod.solver.solution import Solution


def refined(solution: Solution, passes: Fold[Problem]) -> Solution:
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
