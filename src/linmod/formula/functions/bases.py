"""Polynomial and spline bases."""

import itertools
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.errors import LinmodError
from linmod.formula.functions.table import Column, column, flag, function, whole
from linmod.formula.operators import constant_numbers, power
from linmod.formula.values import Basis, Value, is_per_row
from linmod.reductions import quantiles

MAX_DEGREE = 30
MAX_BASIS = 1000

T = TypeVar("T")
Recurrence = dict[str, list[float]]


def _numbered(columns: list[Vector]) -> Basis:
    return Basis(columns, [str(j + 1) for j in range(len(columns))] if len(columns) > 1 else [""])


def _polynomials(x: Vector, centers: list[float], norms: list[float]) -> list[Vector]:
    """Orthonormal polynomials by their recurrence: n[k+1] p[k+1] = (x − c[k]) p[k] − n[k] p[k−1]."""
    polynomials = [np.full(len(x), 1 / norms[0])]
    for k, norm in enumerate(norms[1:]):
        following = (x - centers[k]) * polynomials[k]
        if k:
            following -= norms[k] * polynomials[k - 1]
        polynomials.append(following / norm)
    return polynomials


def _learn_recurrence(x: Column, degree: int) -> Recurrence:
    """Stieltjes's procedure on the centred column, one pass for each degree after the first."""
    moments = x.moments()
    centers, norms = [0.0], [math.sqrt(moments.count)]

    def next_sums(values: Vector) -> Vector:
        centred = values - moments.mean
        squares = _polynomials(centred, centers, [*norms, 1.0])[-1] ** 2
        return np.array([squares.sum(), squares @ centred, centred.sum()])

    for k in range(degree):
        squares, tilt, drift = x.finite(next_sums, lambda a, b: a + b) if moments.squares else np.zeros(3)
        if squares <= 1e-20 * moments.sd * moments.sd or not squares:
            raise LinmodError(f"degree {degree} needs more than {degree} distinct values. Lower the degree.")
        if k == 0:
            centers[0] = float(drift) / moments.count
        norms.append(math.sqrt(squares))
        centers.append(float(tilt / squares))
    return {"mean": [moments.mean], "centers": centers[:degree], "norms": norms}


def _degree(others: tuple[T, ...], sample: Callable[[T], Value], degree: Value) -> tuple[tuple[T, ...], int]:
    """In `poly(x, 2)` the second argument is the degree; in `poly(x, z, degree = 2)` it is a variable."""
    if len(others) == 1 and not is_per_row(second := sample(others[0])):
        others, degree = (), second
    order = whole(degree, "degree", 1, MAX_DEGREE)
    if math.comb(order + len(others) + 1, order) > MAX_BASIS:
        raise LinmodError(f"this polynomial has over {MAX_BASIS:,} columns. Lower the degree.")
    return others, order


def _learn_poly(*others: Column, x: Column, degree: Value = 1.0, raw: Value = 0.0) -> list[Recurrence] | None:
    others, order = _degree(others, lambda other: other.sample, degree)
    return None if flag(raw, "raw") else [_learn_recurrence(each, order) for each in (x, *others)]


@function("poly", "x ... degree raw", learn=_learn_poly)
def _poly(*others: Value, x: Value, state: list[Recurrence] | None, degree: Value = 1.0, **_: Value) -> Value:
    others, order = _degree(others, lambda other: other, degree)
    variables = [column(each) for each in (x, *others)]
    if state is None:
        bases = [[values, *(power(values, k) for k in range(2, order + 1))] for values in variables]
    else:
        bases = [
            _polynomials(values - learned["mean"][0], learned["centers"], learned["norms"])[1:]
            for values, learned in zip(variables, state, strict=True)
        ]
    if not others:
        return _numbered(bases[0])
    # Each choice of `order` variables, where the extra one stands for "none", is one monomial.
    choices = itertools.combinations_with_replacement(range(len(bases) + 1), order)
    powers = sorted((tuple(map(choice.count, range(len(bases)))) for choice in choices), key=lambda p: p[::-1])
    return Basis(
        [reduce(np.multiply, [b[k - 1] for b, k in zip(bases, each, strict=True) if k]) for each in powers[1:]],
        [".".join(map(str, each)) for each in powers[1:]],
    )


def _learn_knots(
    natural: bool,
    x: Column,
    df: Value = None,
    knots: Value = None,
    degree: Value = 3.0,
    intercept: Value = 0.0,
    boundary_knots: Value = None,
) -> dict[str, list[float]]:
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
    return {"knots": inner.tolist(), "boundary": [low, high]}


def _knots_at_quantiles(x: Column, count: int, low: float, high: float) -> Vector:
    def inside(task: Callable[[Vector], T], merge: Callable[[T, T], T], /) -> T:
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


def _splines(state: dict[str, list[float]], degree: int, intercept: Value) -> Any:
    """All the B-splines on the learned knots, as one vector-valued spline."""
    from scipy.interpolate import BSpline

    low, high = state["boundary"]
    knots = np.array([low] * (degree + 1) + state["knots"] + [high] * (degree + 1))
    selection = np.eye(len(knots) - degree - 1)[:, 0 if flag(intercept, "intercept") else 1 :]
    return BSpline(knots, selection, degree)


def _columns(values: Matrix) -> Basis:
    return _numbered(list(np.ascontiguousarray(values.T)))


@function("bs", "x df knots degree intercept Boundary.knots", learn=partial(_learn_knots, False))
def _bs(x: Value, state: Any, degree: Value = 3.0, intercept: Value = 0.0, **_: Value) -> Value:
    return _columns(_splines(state, whole(degree, "degree", 1, MAX_DEGREE), intercept)(column(x)))


@function("ns", "x df knots intercept Boundary.knots", learn=partial(_learn_knots, True))
def _ns(x: Value, state: Any, intercept: Value = 0.0, **_: Value) -> Value:
    """Cubic splines with no curvature at the boundary knots, and straight beyond them."""
    splines, values = _splines(state, 3, intercept), column(x)
    curvature = splines(state["boundary"], nu=2) + 0.0  # a negative zero would flip a reflection
    splines.c = splines.c @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    inside = np.clip(values, *state["boundary"])
    basis = splines(inside)
    beyond = np.flatnonzero(np.abs(values - inside) > 0)
    basis[beyond] += (values - inside)[beyond, None] * splines(inside[beyond], nu=1)
    return _columns(basis)
