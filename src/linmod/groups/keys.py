"""Numbers the groups from 0, in no particular order, and tells each row's number."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeAlias, cast

import numpy as np
import polars as pl

from linmod.arrays import EXACT_INTEGERS, Indices
from linmod.data.frame import FrameSource
from linmod.data.source import Batch, Source
from linmod.errors import LinmodError, suggestion
from linmod.formula.values import Factor, Value, numbers

_NUMBER = "(group)"


@dataclass(frozen=True, eq=False)
class _ByPosition:
    count: int
    groups: Indices
    columns: Sequence[str] = ()

    def of(self, batch: Batch) -> Indices:
        return self.groups[batch.start : batch.start + batch.size]


@dataclass(frozen=True, eq=False)
class _ByValue:
    count: int
    distinct: pl.DataFrame
    columns: Sequence[str]

    def of(self, batch: Batch) -> Indices:
        return _places(_keys_in(self.columns, batch), self.distinct) if batch.size else np.empty(0, dtype=np.intp)


Numbering: TypeAlias = _ByPosition | _ByValue


def group_columns(by: object, source: Source) -> list[str]:
    names = [by] if isinstance(by, str) else by
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise LinmodError('by must be a column\'s name or a list of them, such as by="site".')
    for name in names:
        if name not in source.names:
            raise LinmodError(f"no column {name!r} to group by. {suggestion(name, source.names, 'columns')}")
    return list(dict.fromkeys(names))


def keys_at(source: Source, by: Sequence[str], positions: Indices) -> pl.DataFrame:
    return _as_keys(source.take(by, positions))


def number_groups(source: Source, by: Sequence[str]) -> Numbering:
    """Rows in memory are numbered once. Others are looked up in each batch, which takes no memory per row."""
    if isinstance(source, FrameSource):
        keys = _as_keys(pl.DataFrame(source.store.load(by)))
    else:
        rows, distinct = source.fold(by, partial(_distinct, by), _merge_distinct)
        if not rows or _doubles_tell_apart(distinct, keys_at(source, by, np.arange(1))):
            return _ByValue(distinct.height, distinct, by)
        keys = keys_at(source, by, np.arange(rows))
    if keys.is_empty():
        return _ByPosition(0, np.empty(0, dtype=np.intp))
    return reduce(_crossed, map(_numbered, keys))


def _as_keys(keys: pl.DataFrame) -> pl.DataFrame:
    """The keys keep their own types. NaN is a missing key, as null is."""
    for name, dtype in keys.schema.items():
        if dtype.is_nested() or dtype.is_object():
            raise LinmodError(f"column {name!r} holds values of type {dtype}. Group by numbers, text or dates.")
    return keys.fill_nan(None) if any(dtype.is_float() for dtype in keys.dtypes) else keys


def _numbered(key: pl.Series) -> _ByPosition:
    if key.dtype == pl.String:
        key = key.cast(pl.Categorical(pl.Categories.random()))
    key = key.to_physical().alias("key")
    if key.dtype.is_integer() and not key.has_nulls():
        low, high = cast(int, key.min()), cast(int, key.max())
        if high - low <= 4 * len(key) and abs(low) < EXACT_INTEGERS:  # a table is several times faster than hashing
            places = key.cast(pl.Int64).to_numpy()
            places = places - low if low else places
            is_taken = np.zeros(high - low + 1, dtype=bool)
            is_taken[places] = True
            return _ByPosition(int(is_taken.sum()), places if is_taken.all() else (is_taken.cumsum() - 1)[places])
    distinct = key.unique().to_frame()
    return _ByPosition(distinct.height, _places(key.to_frame(), distinct))


def _crossed(first: _ByPosition, second: _ByPosition) -> _ByPosition:
    return _numbered(pl.Series(first.groups * second.count + second.groups))


def sorting_order(keys: pl.DataFrame) -> Indices:
    order = keys.with_row_index(_NUMBER).sort(keys.columns, nulls_last=True)[_NUMBER]
    return order.to_numpy().astype(np.intp)


def _places(keys: pl.DataFrame, distinct: pl.DataFrame) -> Indices:
    joined = keys.join(distinct.with_row_index(_NUMBER), keys.columns, "left", nulls_equal=True, maintain_order="left")
    return joined[_NUMBER].to_numpy().astype(np.intp)


def key_column(name: str, value: Value) -> pl.Series:
    """Keys that mean the same in every batch."""
    if isinstance(value, Factor):
        return pl.Series(name, [*value.levels, None], pl.String).gather(value.codes)
    return pl.Series(name, np.asarray(numbers(value)), nan_to_null=True)


def _keys_in(by: Sequence[str], batch: Batch) -> pl.DataFrame:
    return pl.DataFrame([key_column(name, batch[name]) for name in by])


def _distinct(by: Sequence[str], batch: Batch) -> tuple[int, pl.DataFrame]:
    return batch.size, _keys_in(by, batch).unique()


def _merge_distinct(first: tuple[int, pl.DataFrame], second: tuple[int, pl.DataFrame]) -> tuple[int, pl.DataFrame]:
    if not (first[0] and second[0]):
        return first if first[0] else second
    return first[0] + second[0], pl.concat([first[1], second[1]]).unique()


def _doubles_tell_apart(distinct: pl.DataFrame, sample: pl.DataFrame) -> bool:
    """Batches hold numbers as doubles, in which two long ids or nanosecond times may be the same."""
    for name, dtype in sample.schema.items():
        if isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns":
            return False
        unit = 10.0**-dtype.scale if isinstance(dtype, pl.Decimal) else 1.0
        is_whole = dtype.is_integer() or dtype.is_decimal()
        if is_whole and (distinct[name].abs() >= unit * EXACT_INTEGERS / 2).any():
            return False
    return True
