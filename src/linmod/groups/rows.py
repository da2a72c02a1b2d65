"""Some rows of the data, as a batch or as a source of their own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
import polars as pl

from linmod.arrays import Indices
from linmod.data.columns import to_values
from linmod.data.source import BATCH_ROWS, Batch, Source
from linmod.data.streaming.source import PiecewiseSource
from linmod.errors import RowError
from linmod.formula.values import take
from linmod.groups.keys import Numbering


def part_of(batch: Batch, places: Indices) -> Batch:
    """Some rows of a batch. They are counted from its start, as if they were consecutive."""
    columns = {name: take(value, places) for name, value in batch.columns.items()}
    return Batch(batch.start, len(places), columns, batch.complete)


def frame_at(source: Source, columns: Sequence[str], positions: Indices) -> pl.DataFrame:
    """Some rows as a model reads them. `take` alone would keep a file's 007 as text."""
    if isinstance(source, PiecewiseSource):
        return source.rows_at(columns, positions)
    source.head(columns)
    return source.take(columns, positions)


def batch_at(source: Source, columns: Sequence[str], positions: Indices, start: int = 0) -> Batch:
    return Batch(start, len(positions), to_values(frame_at(source, columns, positions).to_dict()))


class _OnlyToFit(Source):
    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a group's rows serve only to fit it")

    per_row = beside = with_values = _refuse


class OneBatch(_OnlyToFit):
    """Rows to learn from, at far less cost for each pass than a frame."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.names = batch, list(batch.columns)

    def has(self, name: str) -> bool:
        return name in self.batch

    def head(self, columns: Sequence[str]) -> Batch:
        return self.batch

    def fold[T](self, columns: Sequence[str], task: Callable[[Batch], T], *_: Any, **__: Any) -> T:
        return task(self.batch)

    take = _OnlyToFit._refuse


class LargeGroup(_OnlyToFit):
    """Passes over the whole data that see one group, which is enough to fit it. Positions are the whole data's."""

    def __init__(self, whole: Source, numbering: Numbering, group: int, first_row: Batch) -> None:
        self.whole, self.numbering, self.group, self.first_row = whole, numbering, group, first_row
        self.names, self.output, self.parses_text = whole.names, whole.output, whole.parses_text

    def has(self, name: str) -> bool:
        return self.whole.has(name)

    def head(self, columns: Sequence[str]) -> Batch:
        return self.first_row

    def fold[T](
        self,
        columns: Sequence[str],
        task: Callable[[Batch], T],
        merge: Callable[[T, T], T],
        batch_rows: int = BATCH_ROWS,
    ) -> T:
        columns = list(dict.fromkeys([*columns, *self.numbering.columns]))
        return self.whole.fold(columns, partial(_on_group, task, self.numbering, self.group), merge, batch_rows)

    def take(self, columns: Sequence[str], positions: Indices) -> pl.DataFrame:
        return self.whole.take(columns, positions)


def _on_group[T](task: Callable[[Batch], T], numbering: Numbering, group: int, batch: Batch) -> T:
    places = np.flatnonzero(numbering.of(batch) == group)
    try:
        return task(part_of(batch, places))
    except RowError as error:
        positions = batch.start + places[np.array(error.positions) - batch.start]
        raise RowError(error.problem, positions.tolist(), error.remedy) from None
