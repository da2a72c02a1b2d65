"""Frames of any size and from several places, cut into batches of one size and type."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from linmod.arrays import Indices
from linmod.data.columns import is_text, to_values
from linmod.data.source import Batch
from linmod.errors import LinmodError


class PositionsNeeded(Exception):
    """A task asked where its rows are, before the partitions ahead of it were counted."""


class Piece(NamedTuple):
    """Consecutive rows, as they were given."""

    frame: pl.DataFrame
    position: int | None  # of the first row in the whole data, if that is known yet

    @property
    def start(self) -> int:
        if self.position is None:
            raise PositionsNeeded
        return self.position

    def batch(self, columns: Iterable[str]) -> Batch:
        series = [self.frame.get_column(name) for name in columns]
        values = to_values({each.name: each for each in series})
        complete = {each.name for each in series if _is_surely_complete(each)}
        if self.position is not None:
            return Batch(self.position, self.frame.height, values, complete)
        batch = _Unplaced(0, self.frame.height, values, complete)
        del batch.start
        return batch


class _Unplaced(Batch):
    """Most tasks never ask for `start`, and so spare a cluster the pass that would find it."""

    def __getattr__(self, name: str) -> int:
        raise PositionsNeeded if name == "start" else AttributeError(name)


def _is_surely_complete(series: pl.Series) -> bool:
    return (series.dtype.is_integer() or is_text(series.dtype)) and not series.null_count()


def pieces_of(frames: Iterable[pl.DataFrame], size: int, start: int | None = 0) -> Iterator[Piece]:
    """At least one piece from at least one frame. Small frames are joined, and large ones cut evenly."""
    for frame in _joined(frames, size // 2):
        count = max(-(-frame.height // size), 1)
        for i in range(count):
            low, high = frame.height * i // count, frame.height * (i + 1) // count
            yield Piece(frame.slice(low, high - low), None if start is None else start + low)
        start = None if start is None else start + frame.height


def _joined(frames: Iterable[pl.DataFrame], least: int) -> Iterator[pl.DataFrame]:
    held: list[pl.DataFrame] = []
    rows = 0
    for frame in frames:
        held = [*held, frame] if rows else [frame]
        rows += frame.height
        if rows >= least:
            yield stacked(held)
            held, rows = [], 0
    if held:
        yield stacked(held)


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One frame, in the widest of the frames' types."""
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="vertical_relaxed", rechunk=False)


def leading(frames: Iterable[pl.DataFrame], rows: int) -> pl.DataFrame:
    """The first rows, in memory of their own."""
    first = next(_joined(frames, rows))
    return picked(first, np.arange(min(rows, first.height)))


def picked(frame: pl.DataFrame, places: Indices) -> pl.DataFrame:
    """Some rows, which do not keep the rest in memory. Gathered text would, until it is built anew."""
    return pl.DataFrame([each + "" if each.dtype == pl.String else each for each in frame[places].get_columns()])


def _kind(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "numbers"
    return "text" if is_text(dtype) else f"values of type {dtype.base_type()}"


def _mismatch(name: str, where: str, dtype: pl.DataType, elsewhere: str, expected: pl.DataType) -> LinmodError:
    return LinmodError(
        f"column {name!r} holds {_kind(dtype)} in {where}, but {_kind(expected)} in {elsewhere}. "
        "Give it one type throughout."
    )


def common_type(name: str, types: Mapping[str, pl.DataType]) -> pl.DataType:
    """The type that holds a column's values from all these places."""
    known = {where: dtype for where, dtype in types.items() if dtype != pl.Null}
    origin, first = next(iter(known.items()), ("", pl.Null()))
    if all(dtype == first for dtype in known.values()):
        return first
    for where, dtype in known.items():
        if _kind(dtype) != _kind(first):
            raise _mismatch(name, where, dtype, origin, first)
    if first.is_numeric():
        return pl.Int64() if all(dtype.is_integer() for dtype in known.values()) else pl.Float64()
    return pl.String() if is_text(first) else first


def conformed(frame: pl.DataFrame, schema: Mapping[str, pl.DataType], where: str) -> pl.DataFrame:
    """The frame in the types of the first rows, except that fractions stay fractions."""
    odd = [series for series in frame.get_columns() if series.dtype != schema[series.name]]
    return frame.with_columns(_conformed(series, schema[series.name], where) for series in odd) if odd else frame


def _conformed(series: pl.Series, dtype: pl.DataType, where: str) -> pl.Series:
    if series.null_count() == len(series) or (series.dtype.is_float() and series.is_nan().all()):
        return pl.Series(series.name, dtype=dtype).extend_constant(None, len(series))
    if _kind(series.dtype) != _kind(dtype):
        raise _mismatch(series.name, where, series.dtype, "the first rows", dtype)
    if dtype.is_numeric():
        return series
    cast = (series.cast(pl.String) if is_text(dtype) else series).cast(dtype, strict=False)
    if cast.null_count() > series.null_count():
        stray = series.filter(cast.is_null()).drop_nulls()[0]
        raise LinmodError(
            f"column {series.name!r} holds {stray!r} in {where}, which is not among its declared levels. "
            "Declare the same levels throughout, or make it plain text."
        )
    return cast
