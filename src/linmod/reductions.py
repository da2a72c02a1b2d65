"""Statistics of a column that comes in pieces, in bounded memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from linmod.arrays import Fold, Vector

_MOST_HELD = 4_000_000
_DIGIT_BITS = 16
_SIGN = np.uint64(1 << 63)


@dataclass(frozen=True)
class Moments:
    """Count, mean, centred sum of squares and range. Adding two merges them (Chan's update)."""

    count: int = 0
    mean: float = math.nan
    squares: float = 0.0
    low: float = math.inf
    high: float = -math.inf

    @staticmethod
    def of(values: Vector) -> Moments:
        if not len(values):
            return Moments()
        rough = values.mean()
        deviations = values - rough
        drift = deviations.mean()
        squares = max(float(deviations @ deviations - len(values) * drift * drift), 0.0)
        return Moments(len(values), float(rough + drift), squares, float(values.min()), float(values.max()))

    def __add__(self, other: Moments) -> Moments:
        if not (self.count and other.count):
            return self if self.count else other
        count, gap = self.count + other.count, other.mean - self.mean
        return Moments(
            count,
            self.mean + gap * other.count / count,
            self.squares + other.squares + gap * gap * self.count * other.count / count,
            min(self.low, other.low),
            max(self.high, other.high),
        )

    @property
    def sd(self) -> float:
        return math.sqrt(self.squares / (self.count - 1)) if self.count > 1 else math.nan


def quantiles(fold: Fold[Vector], probabilities: Sequence[float] | Vector, count: int = 0) -> Vector:
    """Exact sample quantiles (R's default, type 7) of values without NaN.

    One pass if the values fit in `_MOST_HELD`; otherwise each further pass narrows the search by 16 bits.
    A caller that knows their `count` spares the pass that finds them too many.
    """
    pieces: list[Vector] = []
    if count <= _MOST_HELD:
        count, pieces = fold(lambda values: (len(values), [values]), _hold)
    if not count:
        return np.full(len(probabilities), np.nan)
    places = np.asarray(probabilities, dtype=np.float64) * (count - 1)
    below, above = np.floor(places).astype(np.int64), np.ceil(places).astype(np.int64)
    ranks = np.concatenate([below, above])
    ranked = _at_ranks(np.concatenate(pieces), ranks) if pieces else _select(fold, ranks.tolist())
    low, high = np.split(ranked, 2)
    share = places - below
    return np.asarray(np.where(low == high, low, (1 - share) * low + share * high))


def _at_ranks(values: Vector, ranks: NDArray[np.int64]) -> Vector:
    """The values at these ranks. Reorders them; a few partitions of many values cost less than a sort."""
    if len(ranks) > 10 or len(values) < 10_000:
        return np.sort(values)[ranks]
    found, start = {}, 0
    for rank in np.unique(ranks).tolist():
        if rank == start:  # the neighbour of the last one
            found[rank] = values[start:].min()
        else:
            values[start:].partition(rank - start)
            found[rank], start = values[rank], rank + 1
    return np.array([found[rank] for rank in ranks.tolist()])


def _hold(a: tuple[int, list[Vector]], b: tuple[int, list[Vector]]) -> tuple[int, list[Vector]]:
    count = a[0] + b[0]
    return count, a[1] + b[1] if count <= _MOST_HELD else []


def _sort_keys(values: Vector) -> NDArray[np.uint64]:
    """Unsigned integers in the same order as the values."""
    bits = np.ascontiguousarray(values).view(np.uint64)
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)


def _digit_counts(values: Vector, prefixes: list[int], unknown_bits: int) -> NDArray[np.int64]:
    """For the keys that start with each prefix, a histogram of their next digit."""
    leading = _sort_keys(values) >> np.uint64(unknown_bits - _DIGIT_BITS)
    starts, size = leading >> np.uint64(_DIGIT_BITS), 1 << _DIGIT_BITS
    digits = (leading & np.uint64(size - 1)).astype(np.intp)
    return np.array([np.bincount(digits[starts == prefix], minlength=size) for prefix in prefixes])


def _starting_with(values: Vector, prefixes: list[int], unknown_bits: int) -> list[list[Vector]]:
    starts = _sort_keys(values) >> np.uint64(unknown_bits)
    return [[values[starts == prefix] for prefix in prefixes]]


def _select(fold: Fold[Vector], ranks: list[int]) -> Vector:
    """The values at these ranks, by radix selection."""
    targets = [(0, rank) for rank in ranks]  # the key's known prefix, and the rank among such keys
    for unknown_bits in range(64, 0, -_DIGIT_BITS):
        prefixes = sorted({prefix for prefix, _ in targets})
        counts = fold(partial(_digit_counts, prefixes=prefixes, unknown_bits=unknown_bits), lambda a, b: a + b)
        sizes = {}
        for i, (prefix, rank) in enumerate(targets):
            histogram = counts[prefixes.index(prefix)]
            digit = int(np.searchsorted(histogram.cumsum(), rank, side="right"))
            targets[i] = (prefix << _DIGIT_BITS | digit, rank - int(histogram[:digit].sum()))
            sizes[targets[i][0]] = histogram[digit]
        if sum(sizes.values()) <= _MOST_HELD:
            gather = partial(_starting_with, prefixes=list(sizes), unknown_bits=unknown_bits - _DIGIT_BITS)
            found = zip(*fold(gather, lambda a, b: a + b), strict=True)
            ordered = {key: np.sort(np.concatenate(pieces)) for key, pieces in zip(sizes, found, strict=True)}
            return np.array([ordered[prefix][rank] for prefix, rank in targets])
    keys = np.array([prefix for prefix, _ in targets], dtype=np.uint64)
    return np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
