"""Snapshots of the caller's frames, so that later edits cannot change a model.

Small data is copied. Large data is borrowed, and `FrameSource` checks it before each pass.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
lazy import pandas as pd

from linmod.data.foreign import copied, is_pandas, to_series
from linmod.data.frame import FrameSource
from linmod.data.output import Output, PandasOutput
from linmod.data.source import HEAD_ROWS
from linmod.errors import LinmodError, listing

COPIED_CELLS = 250_000
INDEX = "(index)"


def _is_large(rows: int, columns: int) -> bool:
    """Data that fits in its head is fitted with no pass, and so with no checksum: it is always copied."""
    return rows > HEAD_ROWS and rows * columns > COPIED_CELLS


class PolarsStore:
    def __init__(self, frame: pl.DataFrame, borrowed: bool) -> None:
        self.frame, self.borrowed = frame, borrowed
        self.names, self.row_count = frame.columns, frame.height

    def load(self, names: Sequence[str]) -> list[pl.Series]:
        return [self.frame.get_column(name) for name in names]

    def beside(self, table: pl.DataFrame) -> Any:
        return self.frame.with_columns(table)


class PandasStore:
    def __init__(self, frame: Any) -> None:
        # Before version 3, pandas writes edits through to shallow copies.
        self.borrowed = _is_large(*frame.shape) and int(pd.__version__.partition(".")[0]) >= 3
        self.frame = frame.copy(deep=not self.borrowed)
        self.row_count = len(frame)
        keys = frame.columns.tolist()
        self.names = list(map(str, keys))
        self._keys = dict(zip(self.names, keys, strict=True))
        self._repeated = {name for name, count in Counter(self.names).items() if count > 1}

    def load(self, names: Sequence[str]) -> list[pl.Series]:
        if repeated := self._repeated.intersection(names):
            raise LinmodError(f"the data has several columns named {listing(map(repr, repeated))}. Rename them.")
        return [to_series(name, self.frame[self._keys[name]]) if name != INDEX else self._labels() for name in names]

    def _labels(self) -> pl.Series:
        index = self.frame.index
        return to_series(INDEX, index.map(str) if index.inferred_type.startswith("mixed") else index)

    def beside(self, table: pl.DataFrame) -> Any:
        added = PandasOutput().rows(table)
        return self.frame.assign(**{name: added[name].array for name in added})


def polars_source(frame: pl.DataFrame) -> FrameSource:
    borrowed = _is_large(*frame.shape)
    return FrameSource(PolarsStore(frame.clone() if borrowed else copied(frame), borrowed), Output())


def owned_source(frame: pl.DataFrame, output: Output | None = None) -> FrameSource:
    """A source for a frame that nobody will edit while it is in use."""
    return FrameSource(PolarsStore(frame, borrowed=False), output or Output())


def pandas_source(frame: Any) -> FrameSource:
    store, index = PandasStore(frame), frame.index
    counts_rows = is_pandas(index, "RangeIndex") and (index.start, index.step) == (0, 1)
    return FrameSource(store, PandasOutput(store.frame.index), None if counts_rows else INDEX)


def mapping_source(columns: Mapping[Any, Any]) -> FrameSource:
    """A dict of columns. Single values stand for every row, so `{"x": 5}` is one row."""
    single = {key for key, values in columns.items() if isinstance(values, str) or not hasattr(values, "__len__")}
    series = {key: to_series(str(key), [values] if key in single else values) for key, values in columns.items()}
    lengths = {len(each): each.name for key, each in series.items() if key not in single}
    if len(lengths) > 1:
        sizes = listing(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise LinmodError(f"the columns differ in length: {sizes}. Give each the same number of values.")
    rows = next(iter(lengths), 1)
    filled = [each.new_from_index(0, rows) if key in single else each for key, each in series.items()]
    source = polars_source(pl.DataFrame(filled))
    # Arrays are often edited in place, and later calls may read columns that the formula does not.
    source.watch.from_the_start = source.names if source.store.borrowed else ()
    return source


def arrow_source(table: Any) -> FrameSource:
    frame = pl.DataFrame(table)
    for field in getattr(table, "schema", ()) if hasattr(table, "column") else ():
        if getattr(getattr(field, "type", None), "ordered", False):
            column = table.column(field.name)
            chunks = getattr(column, "chunks", [column])
            levels = dict.fromkeys(str(level) for chunk in chunks for level in chunk.dictionary.to_pylist())
            frame = frame.with_columns(frame[field.name].cast(pl.String).cast(pl.Enum(list(levels))))
    return polars_source(frame)
