"""What one pass learns of a column. Adding two tallies merges them, in bounded memory."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from linmod.arrays import Vector
from linmod.formula.values import Factor, Value, add_counts, numbers
from linmod.reductions import Moments

EXTREMES = 3
_AT_EACH_END = 12
_SAMPLED = 64  # one value in so many
_MOST_LEVELS = 10_000


class Seen(NamedTuple):
    times: int
    first: int | None  # the first row's position; known for the `EXTREMES` at each end


@dataclass(frozen=True)
class NumberTally:
    moments: Moments = field(default_factory=Moments)  # of the finite values
    infinite: int = 0
    ends: dict[float, Seen] = field(default_factory=dict)  # the lowest and highest distinct values, in order
    is_complete: bool = True  # `ends` holds every distinct value
    repeats: bool = False  # within some batch
    is_whole: bool = True

    @property
    def count(self) -> int:
        return self.moments.count + self.infinite

    @staticmethod
    def of(column: Vector, start: int) -> NumberTally:
        """Measurements that are not whole numbers need only their tails sorted; a sample shows where those start."""
        sample = np.unique(column[::_SAMPLED]) if len(column) > _SAMPLED**2 else column[:0]
        if len(sample) <= 4 * _AT_EACH_END or not math.isfinite(np.vdot(column, column)) or not (sample % 1).any():
            return NumberTally._by_sorting(column, start)
        places = np.flatnonzero((column <= sample[_AT_EACH_END]) | (column >= sample[-1 - _AT_EACH_END]))
        tails = NumberTally._by_sorting(column[places], 0)
        ends = {
            value: Seen(times, None if first is None else start + int(places[first]))
            for value, (times, first) in tails.ends.items()
        }
        return NumberTally(Moments.of(column), 0, ends, False, tails.repeats, False)

    @staticmethod
    def _by_sorting(column: Vector, start: int) -> NumberTally:
        ordered = np.sort(column)
        low, high, stop = np.searchsorted(ordered, [np.finfo(float).min, np.inf, np.nan])
        ordered, infinite = ordered[low:high], int(stop - high + low)
        if not len(ordered):
            return NumberTally(infinite=infinite)
        edges = np.concatenate([[0], np.flatnonzero(ordered[1:] != ordered[:-1]) + 1, [len(ordered)]])
        distinct, ends = len(edges) - 1, {}
        for i in sorted({*range(distinct)[:_AT_EACH_END], *range(distinct)[-_AT_EACH_END:]}):
            value, is_extreme = float(ordered[edges[i]]), min(i, distinct - 1 - i) < EXTREMES
            first = start + int(np.argmax(column == value)) if is_extreme else None
            ends[value] = Seen(int(edges[i + 1] - edges[i]), first)
        is_whole = all(map(float.is_integer, ends)) and bool((ordered == np.floor(ordered)).all())
        with np.errstate(all="ignore"):
            moments = Moments.of(ordered)
        return NumberTally(moments, infinite, ends, distinct == len(ends), distinct < len(ordered), is_whole)

    def __add__(self, other: NumberTally) -> NumberTally:
        ends = other.ends | self.ends
        for value in self.ends.keys() & other.ends.keys():
            ends[value] = Seen(self.ends[value].times + other.ends[value].times, self.ends[value].first)
        values = sorted(ends)
        kept = {value: ends[value] for value in (*values[:_AT_EACH_END], *values[-_AT_EACH_END:])}
        return NumberTally(
            self.moments + other.moments,
            self.infinite + other.infinite,
            kept,
            self.is_complete and other.is_complete and len(kept) == len(ends),
            self.repeats or other.repeats or len(ends) < len(self.ends) + len(other.ends),
            self.is_whole and other.is_whole,
        )


@dataclass(frozen=True)
class TextTally:
    count: int
    levels: dict[str, int] | None  # None if there are too many to keep
    distinct: int  # at most so many; exactly, if there are `levels`
    declared: bool

    @staticmethod
    def of(factor: Factor) -> TextTally:
        counts = np.bincount(factor.codes + 1, minlength=1)[1:]
        seen = np.flatnonzero(counts)
        levels = {factor.levels[i]: int(counts[i]) for i in seen.tolist()} if len(seen) <= _MOST_LEVELS else None
        return TextTally(int(counts.sum()), levels, len(seen), factor.declared)

    def __add__(self, other: TextTally) -> TextTally:
        count, declared = self.count + other.count, self.declared or other.declared
        if self.levels is None or other.levels is None:
            return TextTally(count, None, self.distinct + other.distinct, declared)
        levels = add_counts(self.levels, other.levels)
        return TextTally(count, levels if len(levels) <= _MOST_LEVELS else None, len(levels), declared)


def tally(value: Value, start: int) -> NumberTally | TextTally:
    return TextTally.of(value) if isinstance(value, Factor) else NumberTally.of(np.asarray(numbers(value)), start)
