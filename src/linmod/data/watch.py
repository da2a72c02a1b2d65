"""Notices edits to memory that the caller still holds, at the cost of reading it once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linmod.data.columns import NUMPY_TYPES
from linmod.errors import LinmodError
from linmod.threads import shared_map

_PARALLEL_ROWS = 200_000
_JOINED_ROWS = 65_536  # of a column in chunks, at a time
_KEY_LENGTH = 8192  # BLAS splits longer sums among threads, and the rounding would then vary


class Checksum(NamedTuple):
    digest: int
    complete: bool  # no value is missing or infinite


@dataclass(slots=True, eq=False)
class Watch:
    """The checksum of each column, from when it was first read."""

    is_borrowed: bool  # whether the caller may still write to the columns' memory
    from_the_start: Sequence[str] = ()  # columns to watch from the first pass, even if it reads none of them
    checksums: dict[str, Checksum] = field(default_factory=dict)

    def due(self, columns: Sequence[str]) -> list[str]:
        """The columns to `check` before a pass over these."""
        unseen = [name for name in (*columns, *self.from_the_start) if name not in self.checksums]
        return list(dict.fromkeys([*columns, *unseen] if self.is_borrowed else unseen))

    def check(self, columns: Mapping[str, pl.Series]) -> None:
        series = list(columns.values())
        found = shared_map(_checksum, series, any(len(each) >= _PARALLEL_ROWS for each in series))
        for name, checksum in zip(columns, found, strict=True):
            if self.checksums.setdefault(name, checksum) != checksum:
                raise LinmodError(
                    f"column {name!r} was edited in place after the model was fitted, and the data is too "
                    "large for the model to have kept a copy. Fit again, or fit on a copy of the data."
                )

    def complete(self, columns: Sequence[str]) -> set[str]:
        """Those that are known to hold no missing or infinite value."""
        return {name for name in columns if name in self.checksums and self.checksums[name].complete}


@cache
def _keys() -> tuple[NDArray[np.float64], NDArray[np.uint64]]:
    words = np.random.default_rng(0).integers(1 << 64, size=_KEY_LENGTH, dtype=np.uint64) | np.uint64(1)
    return 1 + words / 2.0**64, words


def _keyed_sums(values: NDArray[Any], key: NDArray[Any]) -> tuple[Any, ...]:
    """Each run of values times the key, so that moving a value counts as a change."""
    whole = len(values) - len(values) % len(key)
    last = np.vdot(values[whole:], key[: len(values) - whole]).item()
    if not whole:
        return (last,)
    with np.errstate(all="ignore"):
        return *np.dot(values[:whole].reshape(-1, len(key)), key).tolist(), last


def _of_array(values: NDArray[Any]) -> Checksum:
    floats, words = _keys()
    if values.dtype == np.float64 and math.isfinite(sum(sums := _keyed_sums(values, floats))):
        return Checksum(hash(sums), True)
    # NaN would hide the rest of its run, so sum the bits instead.
    raw = np.ascontiguousarray(values).view(np.uint8)
    whole = len(raw) // 8 * 8
    sums = _keyed_sums(raw[:whole].view(np.uint64), words)
    return Checksum(hash((sums, raw[whole:].tobytes())), values.dtype.kind != "f")


def _checksum(series: pl.Series) -> Checksum:
    """Only a column of plain numbers can share a NumPy array's memory; any other needs no digest."""
    dtype = series.dtype
    if series.null_count() or not (type(dtype) in NUMPY_TYPES or dtype.is_temporal()):
        return Checksum(0, not series.null_count() and not dtype.is_float())
    plain = series.to_physical() if dtype.is_temporal() else series
    if plain.n_chunks() == 1:
        return _of_array(plain.to_numpy())
    runs = [_of_array(plain.slice(start, _JOINED_ROWS).to_numpy()) for start in range(0, len(plain), _JOINED_ROWS)]
    return Checksum(hash(tuple(runs)), all(run.complete for run in runs))
