"""Notices edits to memory that the caller still holds, at the cost of reading it once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linmod.data.columns import NUMPY_TYPES
from linmod.errors import LinmodError
from linmod.threads import shared_map

_PARALLEL_ROWS = 200_000
_JOINED_ROWS = 262_144  # of a column with chunks or nulls, at a time
_LARGEST_SUM = 1e12  # the rounding of a larger one would hide small edits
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

    def check(self, columns: Mapping[str, pl.Series], is_shared: bool) -> None:
        series = list(columns.values())
        found = shared_map(partial(_checksum, is_shared), series, any(len(each) >= _PARALLEL_ROWS for each in series))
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
    is_double = values.dtype == np.float64
    if is_double and np.abs(sums := _keyed_sums(values, floats)).max() < _LARGEST_SUM:
        return Checksum(hash(sums), True)
    # NaN would hide the rest of its run, so sum the bits instead. Two flips of a top bit cancel, so signs go apart.
    signs = _of_array(np.signbit(values)) if is_double else None
    raw = np.ascontiguousarray(values).view(np.uint8)
    whole = len(raw) // 8 * 8
    sums = _keyed_sums(raw[:whole].view(np.uint64), words)
    return Checksum(hash((sums, signs, raw[whole:].tobytes())), values.dtype.kind != "f")


def _checksum(is_shared: bool, series: pl.Series) -> Checksum:
    """Only a column of plain numbers can share a NumPy array's memory, which it may do under a mask of nulls too."""
    dtype, nulls = series.dtype, series.null_count()
    if (nulls and not is_shared) or not (type(dtype) in NUMPY_TYPES or dtype.is_temporal()):
        return Checksum(0, not nulls and not dtype.is_float())
    plain = series.alias("").to_physical() if nulls or dtype.is_temporal() else series
    if plain.n_chunks() == 1 and not nulls:
        return _of_array(plain.to_numpy())
    parts = (plain.slice(start, _JOINED_ROWS) for start in range(0, len(plain), _JOINED_ROWS))
    runs = [_of_array((part.fill_null(0) if nulls else part).to_numpy()) for part in parts]
    return Checksum(hash(tuple(runs)), not nulls and all(run.complete for run in runs))
