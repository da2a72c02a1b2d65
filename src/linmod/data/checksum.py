"""Notices edits to memory that the caller still holds, at the cost of reading it once."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

_KEY_LENGTH = 8192  # BLAS splits longer sums among threads, and the rounding would then vary
_PLAIN = (pl.Float64, pl.Float32, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)


class Checksum(NamedTuple):
    digest: int
    complete: bool  # no value is missing or infinite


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


def checksum(series: pl.Series) -> Checksum:
    """Only a column of plain numbers can share a NumPy array's memory; any other needs no digest."""
    dtype = series.dtype
    if series.null_count() or not (isinstance(dtype, _PLAIN) or dtype.is_temporal()):
        return Checksum(0, not series.null_count() and not dtype.is_float())
    plain = series.to_physical() if dtype.is_temporal() else series
    if plain.n_chunks() == 1:
        return _of_array(plain.to_numpy())
    chunks = [_of_array(chunk.to_numpy()) for chunk in plain.get_chunks()]
    return Checksum(hash(tuple(chunks)), all(chunk.complete for chunk in chunks))
