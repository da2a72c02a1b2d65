"""Arithmetic with about 30 digits: a number is the unevaluated sum of a high and a low double."""

from typing import Any

import numpy as np

from linmod.arrays import Matrix

type Pair = tuple[Matrix, Matrix]

_SPLITTER = 2.0**27 + 1


def two_sum(a: Any, b: Any) -> Pair:
    """a + b, and its rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _halves(a: Any) -> Pair:
    scaled = _SPLITTER * a
    high = scaled - (scaled - a)
    return high, a - high


def two_product(a: Any, b: Any) -> Pair:
    """a · b, and its rounding error (Dekker)."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return product, a_low * b_low - (((product - a_high * b_high) - a_low * b_high) - a_high * b_low)


def multiply(a: Pair, b: Any, b_low: Any = 0.0) -> Pair:
    high, error = two_product(a[0], b)
    return high, error + (a[1] * b + a[0] * b_low)


def add(a: Pair, b: Pair) -> Pair:
    high, error = two_sum(a[0], b[0])
    return two_sum(high, error + (a[1] + b[1]))


def total(terms: Pair, axis: int) -> Pair:
    """The sum along an axis. Terms are cut at a common power of two, above which they add exactly (Rump)."""
    high, low = terms
    bound = np.abs(high).sum(axis=axis, keepdims=True)
    pivot = np.ldexp(2.0, np.frexp(bound)[1])
    exact = (high + pivot) - pivot
    return two_sum(exact.sum(axis=axis), ((high - exact) + low).sum(axis=axis))
