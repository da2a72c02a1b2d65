"""Orthogonal and raw polynomial bases."""

import itertools
import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from linmod.arrays import Vector
from linmod.errors import LinmodError
from linmod.formula.functions.table import Column, column, flag, function, whole
from linmod.formula.operators import power
from linmod.formula.values import Basis, Value, is_per_row

MAX_DEGREE = 30
MAX_BASIS = 1000

type Recurrence = dict[str, list[float]]


def numbered(columns: list[Vector]) -> Basis:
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


def _degree[T](others: tuple[T, ...], sample: Callable[[T], Value], degree: Value) -> tuple[tuple[T, ...], int]:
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


@function("poly", "x ... degree raw", learn=_learn_poly, partial=True)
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
        return numbered(bases[0])
    # Each choice of `order` variables, where the extra one stands for "none", is one monomial.
    choices = itertools.combinations_with_replacement(range(len(bases) + 1), order)
    powers = sorted((tuple(map(choice.count, range(len(bases)))) for choice in choices), key=lambda p: p[::-1])
    return Basis(
        [reduce(np.multiply, [b[k - 1] for b, k in zip(bases, each, strict=True) if k]) for each in powers[1:]],
        [".".join(map(str, each)) for each in powers[1:]],
    )
