"""Notices edits to memory that the caller still holds, at the cost of reading it once."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

_KEY_LENGTH = 2048


class Checksum(NamedTuple):
    digest: int
    complete: bool  # no value is missing or infinite


@cache
def _keys() -> tuple[NDArray[np.float64], NDArray[np.uint64]]:
    words = np.random.default_rng(0).integers(1 << 64, size=_KEY_LENGTH, dtype=np.uint64) | np.uint64(1)
    return 1 + words / 2.0**64, words


def _keyed_sums(values: NDArray[Any], key: NDArray[Any]) -> NDArray[Any]:
    """Each run of values times the key, so that moving a value counts as a change."""
    whole = len(values) - len(values) % len(key)
    runs = np.vecdot(values[:whole].reshape(-1, len(key)), key)
    return np.append(runs, values[whole:] @ key[: len(values) - whole])


def _of_array(values: NDArray[Any]) -> Checksum:
    floats, words = _keys()
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            sums = _keyed_sums(values, floats.astype(values.dtype, copy=False))
        if np.isfinite(sums).all():
            return Checksum(hash(sums.tobytes()), True)
    # NaN would hide the rest of its run, so sum the bits instead.
    raw = np.ascontiguousarray(values).view(np.uint8)
    whole = len(raw) // 8 * 8
    sums = _keyed_sums(raw[:whole].view(np.uint64), words)
    return Checksum(hash(sums.tobytes() + raw[whole:].tobytes()), values.dtype.kind != "f")


def checksum(series: pl.Series) -> Checksum:
    """Only a column of plain numbers can share a NumPy array's memory; any other needs no digest."""
    plain = series.to_physical() if series.dtype.is_temporal() else series
    is_plain = plain.dtype.is_float() or (plain.dtype.is_integer() and plain.dtype != pl.Int128)
    if series.null_count() or not is_plain:
        return Checksum(0, not series.null_count() and not isinstance(series.dtype, pl.Null))
    chunks = [_of_array(chunk.to_numpy()) for chunk in plain.get_chunks()]
    return Checksum(hash(tuple(chunks)), all(chunk.complete for chunk in chunks))
