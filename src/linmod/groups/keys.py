"""Numbers the groups from 0, in no particular order, and tells each row's number."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from linmod.arrays import EXACT_INTEGERS, Indices
from linmod.data.columns import to_value
from linmod.data.frame import FrameSource
from linmod.data.source import Batch, Source
from linmod.data.streaming.pieces import Piece, stacked
from linmod.data.streaming.source import PiecewiseSource
from linmod.errors import LinmodError, suggestion
from linmod.formula.values import Factor, Value, numbers

NO_ROW = np.iinfo(np.intp).max

_NUMBER, _SIZE, _START = "(group)", "(size)", "(start)"
_KEY_ROWS = 1 << 20  # in a piece, so that even many keys repeat within it


@dataclass(frozen=True, eq=False)
class ByPosition:
    count: int
    groups: Indices
    columns: Sequence[str] = ()

    def of(self, batch: Batch) -> Indices:
        return self.groups[batch.start : batch.start + batch.size]


@dataclass(frozen=True, eq=False)
class ByValue:
    count: int
    distinct: pl.DataFrame
    columns: Sequence[str]

    def of(self, batch: Batch) -> Indices:
        values = [batch[name] for name in self.columns]
        if not batch.size:
            return np.arange(0)
        if len(values) == 1 and isinstance(text := values[0], Factor):  # look up its levels, and not every row
            levels = pl.DataFrame({"0": [*text.levels, None]}, {"0": pl.String})
            return _places(levels, self.distinct).take(text.codes)
        return _places(_as_doubles_or_text(values), self.distinct)


type Numbering = ByPosition | ByValue


class Groups(NamedTuple):
    numbering: Numbering
    keys: pl.DataFrame  # in their own types, and named by their places, since Polars takes some names for patterns
    sizes: Indices
    starts: Indices  # the position of each one's first row


def group_columns(by: object, source: Source) -> list[str]:
    names = [by] if isinstance(by, str) else by
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise LinmodError('by must be a column\'s name or a list of them, such as by="site".')
    for name in names:
        if name not in source.names:
            raise LinmodError(f"no column {name!r} to group by. {suggestion(name, source.names, 'columns')}")
    return list(dict.fromkeys(names))


def find_groups(source: Source, by: Sequence[str]) -> Groups:
    """Rows in memory are numbered once. Others are looked up in each batch, which takes no memory per row."""
    if isinstance(source, FrameSource):
        every = _as_keys(source.store.load(by))
    else:
        assert isinstance(source, PiecewiseSource)
        if groups := _by_value(source, by):
            return groups
        every = stacked(source.as_given().fold_pieces(by, lambda piece: [_piece_keys(by, piece)], add, _KEY_ROWS))
    numbering = reduce(_crossed, map(_numbered, every)) if every.height else ByPosition(0, np.arange(0))
    sizes = np.bincount(numbering.groups)
    starts = first_rows(numbering.groups, sizes)
    return Groups(numbering, every[starts], sizes, starts)


def _by_value(source: PiecewiseSource, by: Sequence[str]) -> Groups | None:
    """None if batches, which hold numbers as doubles, cannot tell long ids or nanosecond times apart."""
    found = _extents(source.fold_pieces(by, partial(_piece_extents, by), partial(merge_tables, _extents), _KEY_ROWS))
    keys = found.drop(_SIZE, _START)
    distinct = _as_doubles_or_text(to_value(key.alias(name)) for name, key in zip(by, keys, strict=True))
    if distinct.is_duplicated().any():
        return None
    for key in keys if source.parses_text else ():  # all its numbers are doubles, in case a fraction comes later
        if key.dtype.is_float() and (key.abs() >= EXACT_INTEGERS).any():
            return None
        if key.dtype.is_float() and (whole := key.cast(pl.Int64)).equals(key):
            keys = keys.with_columns(whole)
    return Groups(ByValue(keys.height, distinct, by), keys, found[_SIZE].to_numpy(), found[_START].to_numpy())


def first_rows(groups: Indices, sizes: Indices, start: int = 0, places: Indices | None = None) -> Indices:
    """The position of each group's first row, or NO_ROW. In shuffled rows they all come early."""
    first, present = np.full(len(sizes), NO_ROW), int(np.count_nonzero(sizes))
    for stop in (min(16 * present, len(groups)), len(groups)):
        np.minimum.at(first, groups[:stop], start + (np.arange(stop) if places is None else places[:stop]))
        if np.count_nonzero(first != NO_ROW) == present:
            break
    return first


def _as_keys(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """NaN is a missing key, as null is."""
    keys: list[pl.Series] = []
    for column in columns:
        if column.dtype.is_nested() or column.dtype.is_object():
            remedy = "Group by numbers, text or dates."
            raise LinmodError(f"column {column.name!r} holds values of type {column.dtype}. {remedy}")
        key = column.alias(str(len(keys)))
        keys.append(key.fill_nan(None) if key.dtype.is_float() else key)
    return pl.DataFrame(keys)


def _numbered(key: pl.Series) -> ByPosition:
    if key.dtype == pl.String:
        key = key.cast(pl.Categorical(pl.Categories.random()))
    key = key if key.dtype.is_integer() else key.to_physical()
    if key.dtype.is_integer() and not key.has_nulls():
        low, high = cast(int, key.min()), cast(int, key.max())
        if high - low <= 4 * len(key) and abs(low) < EXACT_INTEGERS:  # a table is several times faster than hashing
            places = key.cast(pl.Int64).to_numpy()
            places = places - low if low else places
            is_taken = np.zeros(high - low + 1, dtype=bool)
            is_taken[places] = True
            return ByPosition(int(is_taken.sum()), places if is_taken.all() else (is_taken.cumsum() - 1)[places])
    distinct = key.unique().to_frame()
    return ByPosition(distinct.height, _places(key.to_frame(), distinct))


def _crossed(first: ByPosition, second: ByPosition) -> ByPosition:
    return _numbered(pl.Series("both", first.groups * second.count + second.groups))


def sorting_order(keys: pl.DataFrame) -> Indices:
    if keys.width == 1:  # several times quicker on a few keys
        order = keys.to_series().arg_sort(nulls_last=True)
    else:
        order = keys.with_row_index(_NUMBER).sort(keys.columns, nulls_last=True)[_NUMBER]
    return order.to_numpy().astype(np.intp)


def _places(keys: pl.DataFrame, distinct: pl.DataFrame) -> Indices:
    """0 for a key that is not among them, such as a level that no row has."""
    joined = keys.join(distinct.with_row_index(_NUMBER), keys.columns, "left", nulls_equal=True, maintain_order="left")
    return joined[_NUMBER].fill_null(0).to_numpy().astype(np.intp)


def key_column(name: str, value: Value) -> pl.Series:
    """Keys that mean the same in every batch."""
    if isinstance(value, Factor):
        return pl.Series(name, [*value.levels, None], pl.String).gather(value.codes)
    return pl.Series(name, np.asarray(numbers(value)), nan_to_null=True)


def _as_doubles_or_text(values: Iterable[Value]) -> pl.DataFrame:
    return pl.DataFrame([key_column(str(place), value) for place, value in enumerate(values)])


def _piece_keys(by: Sequence[str], piece: Piece) -> pl.DataFrame:
    return _as_keys(map(piece.frame.get_column, by))


def _piece_extents(by: Sequence[str], piece: Piece) -> list[pl.DataFrame]:
    size = piece.frame.height
    rows = pl.DataFrame({_SIZE: np.ones(size, dtype=np.intp), _START: piece.start + np.arange(size)})
    return [_extents([_piece_keys(by, piece).hstack(rows)])]


def _extents(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Each key's number of rows and first position."""
    return stacked(tables).group_by(pl.exclude(_SIZE, _START)).agg(pl.col(_SIZE).sum(), pl.col(_START).min())


def merge_tables(
    summed: Callable[[list[pl.DataFrame]], pl.DataFrame], first: list[pl.DataFrame], second: list[pl.DataFrame]
) -> list[pl.DataFrame]:
    """Tables wait to be summed until they outweigh the first, so that the work stays linear."""
    tables = first + second
    return [summed(tables)] if sum(map(len, tables[1:])) > 2 * len(tables[0]) else tables
