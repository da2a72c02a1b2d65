"""Rows in memory, passed over on all cores."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Protocol

import polars as pl

from linmod.arrays import Indices
from linmod.data.columns import is_plain, is_text, to_value, to_values
from linmod.data.foreign import own_series
from linmod.data.output import Output, PandasOutput, frame_of
from linmod.data.source import BATCH_ROWS, HEAD_ROWS, Batch, RowColumns, RowFrame, Source
from linmod.data.watch import Watch
from linmod.errors import LinmodError
from linmod.formula.values import Factor, Value, take
from linmod.threads import ordered_map, serial_map, shared_map

# Below these sizes, handing the GIL between threads costs more than a second core saves.
_PARALLEL_CELLS, _PARALLEL_TEXT_ROWS = 2_000_000, 20_000
_FILLED_CELLS = 2_000_000


class Store(Protocol):
    """Columns in memory, converted or parsed only when they are asked for."""

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def row_count(self) -> int: ...

    @property
    def borrowed(self) -> bool:
        """Whether the caller may still write to the columns' memory."""

    def load(self, names: Sequence[str]) -> list[pl.Series]: ...

    def beside(self, table: pl.DataFrame) -> Any: ...


class FrameSource(Source):
    def __init__(self, store: Store, output: Output, labels: str | None = None) -> None:
        self.store, self.output, self.labels = store, output, labels
        self.names = store.names
        self._available = {*self.names, labels}
        self.watch = Watch(store.borrowed)
        self._series: dict[str, pl.Series] = {}
        self._whole: dict[str, Value] = {}
        self._filled: set[str] = set()  # those of `_whole` that are copies, out of the reach of edits

    @property
    def row_count(self) -> int:  # type: ignore[override]
        return self.store.row_count

    def has(self, name: str) -> bool:
        return name in self._available

    def head(self, columns: Sequence[str]) -> Batch:
        self._convert_whole(columns)
        return self._batch(columns, 0, min(self.row_count, HEAD_ROWS))

    def fold[T](
        self,
        columns: Sequence[str],
        task: Callable[[Batch], T],
        merge: Callable[[T, T], T],
        batch_rows: int = BATCH_ROWS,
    ) -> T:
        return reduce(merge, self._map(columns, task, batch_rows))

    def per_row(
        self, columns: Sequence[str], task: Callable[[Batch], RowColumns], batch_rows: int = BATCH_ROWS
    ) -> RowFrame:
        frames = list(self._map(columns, lambda batch: frame_of(task(batch)), batch_rows))
        return frames[0] if len(frames) == 1 else pl.concat(frames, rechunk=False)

    def take(self, columns: Sequence[str], positions: Indices) -> pl.DataFrame:
        self._verify(columns)
        return pl.DataFrame(self._fetch(columns))[positions]

    def beside(self, table: RowFrame) -> Any:
        self._verify(list(self.watch.checksums))
        return self.store.beside(table.collect() if isinstance(table, pl.LazyFrame) else table)

    def with_values(self, name: str, values: Any) -> Source:
        what = name.strip("()")
        index = self.output.index if isinstance(self.output, PandasOutput) else None
        if index is not None and hasattr(values, "reindex") and not values.index.equals(index):
            raise LinmodError(f"{what} has another index than the data. Reindex it, or pass .to_numpy().")
        series = own_series(name, values)
        if len(series) != self.row_count:
            raise LinmodError(
                f"{what} has {len(series):,} values but the data has {self.row_count:,} rows. "
                "Give one value for each row, or a column's name."
            )
        other = copy.copy(self)
        other._available = self._available | {name}
        other._series = self._series | {name: series}
        other._whole = {key: value for key, value in self._whole.items() if key != name}
        other._filled = self._filled - {name}
        checksums = {key: value for key, value in self.watch.checksums.items() if key != name}
        other.watch = replace(self.watch, checksums=checksums)
        return other

    def unwatched(self, after_checking: Sequence[str] = ()) -> Source:
        self._verify([name for name in after_checking if name not in self._filled])
        other = copy.copy(self)
        other.watch = Watch(False, checksums=self.watch.checksums)
        return other

    def __copy__(self) -> FrameSource:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def __deepcopy__(self, _: Any) -> FrameSource:
        return self  # a copy would share the columns' memory, and lose their checksums

    def __getstate__(self) -> dict[str, Any]:
        # Digests hold within one process only, so they are checked now and taken afresh later.
        self._verify(list(self.watch.checksums))
        return self.__dict__ | {
            "_whole": {name: self._whole[name] for name in self._filled},
            "watch": replace(self.watch, checksums={}),
        }

    def _fetch(self, columns: Sequence[str]) -> dict[str, pl.Series]:
        if missing := [name for name in columns if name not in self._series]:
            self._series.update(zip(missing, self.store.load(missing), strict=True))
        return {name: self._series[name] for name in columns}

    def _convert_whole(self, columns: Sequence[str]) -> None:
        """Convert short columns, text, whose levels are found once, and columns that need no copy.

        The others are converted a batch at a time, in memory that stays in cache. But for a moderate number of
        cells with nulls among them, a filled copy costs less than a checksum.
        """
        series = self._fetch([name for name in columns if name not in self._whole])
        if self.row_count > HEAD_ROWS:
            gapped = {name: each for name, each in series.items() if each.null_count() and each.dtype.is_numeric()}
            if self.row_count * (len(self._filled) + len(gapped)) <= _FILLED_CELLS:
                self._whole.update(to_values(gapped))
                self._filled.update(gapped)
            text = {name: each for name, each in series.items() if is_text(each.dtype)}
            factors = shared_map(to_value, list(text.values()), self.row_count >= _PARALLEL_TEXT_ROWS)
            self._whole.update(zip(text, factors, strict=True))
            series = {name: each for name, each in series.items() if is_plain(each)}
        self._whole.update(zip(series, map(to_value, series.values()), strict=True))

    def _verify(self, columns: Sequence[str]) -> None:
        if self.row_count > HEAD_ROWS:  # shorter data is always a copy
            self.watch.check(self._fetch(self.watch.due(columns)), self.store.borrowed)

    def _map[T](self, columns: Sequence[str], task: Callable[[Batch], T], batch_rows: int) -> Iterator[T]:
        self._convert_whole(columns)
        self._verify([name for name in columns if name not in self._filled])
        rows = self.row_count
        if rows <= batch_rows:
            return iter([task(self._batch(columns, 0, rows))])
        # Equal batches, and an even number of them, keep the cores busy to the end.
        count = 2 * -(-rows // (2 * batch_rows))
        edges = [rows * i // count for i in range(count + 1)]
        run = ordered_map if rows * max(len(columns), 8) >= _PARALLEL_CELLS else serial_map
        return run(lambda i: task(self._batch(columns, edges[i], edges[i + 1])), range(count))

    def _batch(self, columns: Sequence[str], start: int, stop: int) -> Batch:
        size, values = stop - start, {name: self._whole.get(name) for name in columns}
        if size == self.row_count <= HEAD_ROWS:
            return Batch(start, size, values)
        rows, unconverted = slice(start, stop), {}
        for name, whole in values.items():
            # A batch of an ID-like column should not carry the levels of all the others.
            if whole is None or (isinstance(whole, Factor) and len(whole.levels) > 4 * max(size, HEAD_ROWS)):
                unconverted[name] = self._series[name].slice(start, size)
            else:
                values[name] = take(whole, rows)
        return Batch(start, size, values | to_values(unconverted), self.watch.complete(columns))
