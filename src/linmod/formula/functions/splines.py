"""B-spline and natural spline bases."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.errors import LinmodError
from linmod.formula.functions.polynomials import MAX_BASIS, MAX_DEGREE, numbered
from linmod.formula.functions.table import Column, column, flag, function, whole
from linmod.formula.operators import constant_numbers
from linmod.formula.values import Value
from linmod.reductions import quantiles

type Knots = dict[str, list[float]]  # the inner "knots", and the two of the "boundary"

_CACHED_CELLS = 200_000


def _learn_knots(
    natural: bool,
    x: Column,
    df: Value = None,
    knots: Value = None,
    degree: Value = 3.0,
    intercept: Value = 0.0,
    boundary_knots: Value = None,
) -> Knots:
    if boundary_knots is None:
        moments = x.moments()
        ends = [moments.low, moments.high]
    else:
        ends = sorted(constant_numbers(boundary_knots).tolist())
    if len(ends) != 2 or not 0 < np.diff(ends)[0] < math.inf:
        raise LinmodError("a spline needs a column that varies, between two different Boundary.knots.")
    low, high = ends
    inner = np.sort(constant_numbers(knots))
    if knots is None and df is not None:
        fewest = (1 if natural else whole(degree, "degree", 1, MAX_DEGREE)) + flag(intercept, "intercept")
        count = whole(df, "df", fewest, MAX_BASIS) - fewest
        inner = _knots_at_quantiles(x, count, low, high)
    if len(inner) > MAX_BASIS or not ((inner >= low) & (inner <= high)).all():
        raise LinmodError(f"knots must lie between {low:g} and {high:g}, and be at most {MAX_BASIS:,}.")
    if natural and high in inner:
        raise LinmodError(f"the knot at {high:g} lies on the upper boundary. Leave it out of knots.")
    return {"knots": inner.tolist(), "boundary": [low, high]}


def _knots_at_quantiles(x: Column, count: int, low: float, high: float) -> Vector:
    def inside[T](task: Callable[[Vector], T], merge: Callable[[T, T], T], /) -> T:
        return x.finite(lambda values: task(values[(values >= low) & (values <= high)]), merge)

    knots = quantiles(inside, [k * (1 / (count + 1)) for k in range(1, count + 1)]) if count else np.empty(0)
    # As in R, a knot on the boundary moves an eighth of the way to the nearest other knot.
    for end, nearest in ((low, np.min), (high, np.max)):
        on_end = knots == end
        if on_end.any():
            if on_end.all():
                raise LinmodError(f"too many values equal {end:g} to place knots. Give them with knots = c(...).")
            knots[on_end] = end + (nearest(knots[~on_end]) - end) / 8
    return knots


def b_splines(x: Vector, state: Knots, degree: int, derivative: int = 0) -> Matrix:
    """One row for each B-spline, by the recurrence of Cox and de Boor. The end pieces go on beyond the boundary."""
    (low, high), inner = state["boundary"], state["knots"]
    thresholds = [-math.inf if knot == low else math.inf if knot == high else knot for knot in [low, *inner, high]]
    reached = x >= np.array(thresholds)[:, None]
    splines = (reached[:-1] > reached[1:]).astype(np.float64)
    for order in range(1, degree + 1):
        starts, ends = np.array([low] * order + inner)[:, None], np.array(inner + [high] * order)[:, None]
        slopes = 1 / np.where(ends > starts, ends - starts, math.inf)
        raised = np.zeros((len(splines) + 1, len(x)))
        if order > degree - derivative:
            raised[1:] = order * slopes * splines
            raised[:-1] -= raised[1:].copy()
        else:
            splines *= slopes
            np.multiply(ends - x, splines, out=raised[:-1])
            splines *= x - starts
            raised[1:] += splines
        splines = raised
    return splines


def _in_runs(basis: Callable[[Vector], Matrix], x: Vector, width: int) -> Value:
    """The basis, a few rows at a time, so that the recurrence stays in cache."""
    columns, step = np.empty((width, len(x))), max(_CACHED_CELLS // (width + 2), 256)
    for start in range(0, len(x), step):
        columns[:, start : start + step] = basis(x[start : start + step])
    return numbered(list(columns))


@function("bs", "x df knots degree intercept Boundary.knots", learn=partial(_learn_knots, False), partial=True)
def _bs(x: Value, state: Knots, degree: Value = 3.0, intercept: Value = 0.0, **_: Value) -> Value:
    order, first = whole(degree, "degree", 1, MAX_DEGREE), int(not flag(intercept, "intercept"))
    width = len(state["knots"]) + order + 1 - first
    return _in_runs(lambda values: b_splines(values, state, order)[first:], column(x), width)


@function("ns", "x df knots intercept Boundary.knots", learn=partial(_learn_knots, True), partial=True)
def _ns(x: Value, state: Knots, intercept: Value = 0.0, **_: Value) -> Value:
    """Cubic splines with no curvature at the boundary knots, and straight beyond them."""
    ends, first = np.array(state["boundary"]), int(not flag(intercept, "intercept"))
    curvature = b_splines(ends, state, 3, derivative=2)[first:] + 0.0  # a negative zero would flip a reflection
    if ends[1] in state["knots"]:  # only in a saved model, which was fitted free of this end's constraint
        curvature[:, 1] = 0
    natural = np.linalg.qr(curvature, mode="complete").Q[:, 2:].T
    slopes = natural @ b_splines(ends, state, 3, derivative=1)[first:]

    def basis(values: Vector) -> Matrix:
        inside = np.clip(values, *ends)
        columns: Matrix = np.dot(natural, b_splines(inside, state, 3)[first:])
        if np.count_nonzero(beyond := values - inside):
            columns += slopes @ np.array([np.minimum(beyond, 0), np.maximum(beyond, 0)])
        return columns

    return _in_runs(basis, column(x), len(natural))
