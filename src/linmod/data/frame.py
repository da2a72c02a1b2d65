"""Rows in memory, passed over on all cores."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import reduce
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl

from linmod.arrays import Indices
from linmod.data.checksum import Checksum, checksum
from linmod.data.columns import is_text, to_value
from linmod.data.foreign import own_series
from linmod.data.output import Output, PandasOutput, frame_of
from linmod.data.source import BATCH_ROWS, HEAD_ROWS, Batch, RowColumns, RowFrame, Source
from linmod.errors import LinmodError
from linmod.formula.values import Factor, Value, take
from linmod.threads import CORES, ordered_map, serial_blas, serial_map

T = TypeVar("T")

# Below these sizes, handing the GIL between threads costs more than a second core saves.
_PARALLEL_CELLS, _PARALLEL_TEXT_ROWS, _PARALLEL_CHECK_ROWS = 2_000_000, 20_000, 200_000
_CONVERTED_CELLS = 2_000_000  # beyond this, a converted copy of whole columns takes too much memory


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
        self._is_watched = True
        self.also_watched: Sequence[str] = ()  # columns whose checksums the first pass takes, though it reads none
        self._series: dict[str, pl.Series] = {}
        self._whole: dict[str, Value] = {}  # where the whole column converts for free, or best at once
        self._checksums: dict[str, Checksum] = {}

    @property
    def row_count(self) -> int:  # type: ignore[override]
        return self.store.row_count

    def has(self, name: str) -> bool:
        return name in self._available

    def head(self, columns: Sequence[str]) -> Batch:
        self._load(columns)
        return self._batch(columns, 0, min(self.row_count, HEAD_ROWS))

    def fold(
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
        self._fetch(columns)
        self._verify(columns)
        return pl.DataFrame([self._series[name].gather(positions) for name in columns])

    def beside(self, table: RowFrame) -> Any:
        self._verify(list(self._checksums))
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
        other._checksums = {key: value for key, value in self._checksums.items() if key != name}
        return other

    def unwatched(self) -> Source:
        other = copy.copy(self)
        other._is_watched = False
        return other

    def __copy__(self) -> "FrameSource":
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def __getstate__(self) -> dict[str, Any]:
        # Digests hold within one process only, so they are checked now and taken afresh later.
        self._verify(list(self._checksums))
        return self.__dict__ | {"_whole": {}, "_checksums": {}}

    def _fetch(self, columns: Sequence[str]) -> None:
        if missing := [name for name in columns if name not in self._series]:
            self._series.update(zip(missing, self.store.load(missing), strict=True))

    def _load(self, columns: Sequence[str]) -> None:
        missing = [name for name in columns if name not in self._whole]
        self._fetch(missing)
        if self.row_count * len(self._series) > _CONVERTED_CELLS:
            missing = [name for name in missing if _converts_whole(self._series[name])]
        if self.row_count > HEAD_ROWS:
            text = [name for name in missing if is_text(self._series[name].dtype)]
            self._whole.update(zip(text, self._each(to_value, text, _PARALLEL_TEXT_ROWS), strict=True))
        self._whole.update({name: to_value(self._series[name]) for name in missing if name not in self._whole})

    def _each(self, work: Callable[[pl.Series], T], columns: Sequence[str], parallel_rows: int) -> list[T]:
        series = [self._series[name] for name in columns]
        if len(series) < 2 or self.row_count < parallel_rows:
            with serial_blas() if self.row_count > HEAD_ROWS else nullcontext():
                return [work(each) for each in series]
        share = -(-len(series) // (4 * CORES))
        shares = [series[i : i + share] for i in range(0, len(series), share)]
        return [result for part in ordered_map(lambda some: list(map(work, some)), shares) for result in part]

    def _verify(self, columns: Sequence[str]) -> None:
        may_change = self._is_watched and self.store.borrowed
        if self.row_count <= HEAD_ROWS and not may_change:
            return
        if may_change and (unseen := [name for name in self.also_watched if name not in self._checksums]):
            self._fetch(unseen)
            columns = list(dict.fromkeys([*columns, *unseen]))
        due = columns if may_change else [name for name in columns if name not in self._checksums]
        for name, found in zip(due, self._each(checksum, due, _PARALLEL_CHECK_ROWS), strict=True):
            if self._checksums.setdefault(name, found) != found:
                raise LinmodError(
                    f"column {name!r} was edited in place after the model was fitted, and the data is too "
                    "large for the model to have kept a copy. Fit again, or fit on a copy of the data."
                )

    def _map(self, columns: Sequence[str], task: Callable[[Batch], T], batch_rows: int) -> Iterator[T]:
        self._load(columns)
        self._verify(columns)
        rows = self.row_count
        if rows <= batch_rows:
            return iter([task(self._batch(columns, 0, rows))])
        # Equal batches, and an even number of them, keep the cores busy to the end.
        count = 2 * -(-rows // (2 * batch_rows))
        edges = [rows * i // count for i in range(count + 1)]
        run = ordered_map if rows * max(len(columns), 8) >= _PARALLEL_CELLS else serial_map
        return run(lambda i: task(self._batch(columns, edges[i], edges[i + 1])), range(count))

    def _batch(self, columns: Sequence[str], start: int, stop: int) -> Batch:
        complete = {name for name in columns if name in self._checksums and self._checksums[name].complete}
        return Batch(start, stop - start, {name: self._slice(name, start, stop) for name in columns}, complete)

    def _slice(self, name: str, start: int, stop: int) -> Value:
        whole = self._whole.get(name)
        if isinstance(whole, np.ndarray):
            return whole[start:stop]
        # A batch of an ID-like column should not carry the levels of all the others.
        if whole is None or (isinstance(whole, Factor) and len(whole.levels) > 4 * max(stop - start, HEAD_ROWS)):
            return to_value(self._series[name].slice(start, stop - start))
        return take(whole, slice(start, stop))


def _converts_whole(series: pl.Series) -> bool:
    if isinstance(series.dtype, pl.Float64):
        return series.n_chunks() == 1 and not series.null_count()
    return is_text(series.dtype)
