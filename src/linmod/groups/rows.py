"""Each group's rows as a source of their own, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn, TypeVar

import numpy as np
import polars as pl

from linmod.arrays import Indices, Mask
from linmod.data.columns import to_value
from linmod.data.frame import FrameSource
from linmod.data.source import BATCH_ROWS, Batch, Source
from linmod.data.stores import owned_source
from linmod.errors import RowError
from linmod.formula.values import take
from linmod.groups.blocks import in_groups
from linmod.groups.keys import Numbering

T = TypeVar("T")

_ROW = "(row)"
_HELD_CELLS = 8_000_000


def part_of(batch: Batch, places: Indices) -> Batch:
    """Some rows of a batch. They are counted from its start, as if they were consecutive."""
    columns = {name: take(value, places) for name, value in batch.columns.items()}
    return Batch(batch.start, len(places), columns, batch.complete)


def batch_at(source: Source, columns: Sequence[str], positions: Indices, start: int = 0) -> Batch:
    return Batch(start, len(positions), {each.name: to_value(each) for each in source.take(columns, positions)})


def each_group(
    source: Source,
    columns: list[str],
    id: str | None,
    numbering: Numbering,
    extents: tuple[Indices, Indices],
    wanted: Mask,
) -> Iterator[tuple[int, Source, str | None]]:
    """Each wanted group, its rows, and the column that names them as they are named in the whole data."""
    sizes, starts = extents
    columns = columns if id is None or id in columns else [*columns, id]
    cells = sizes * (len(columns) + 2)
    is_large = wanted & (cells > _HELD_CELLS) & (not isinstance(source, FrameSource))
    for group in np.flatnonzero(is_large).tolist():
        yield group, _LargeGroup(source, numbering, group, int(starts[group])), id

    wanted = wanted & ~is_large
    loads = (cells * wanted).cumsum() // _HELD_CELLS
    for load in np.unique(loads[wanted]):
        chosen = wanted & (loads == load)
        pieces = source.fold(numbering.columns, partial(_rows_of, numbering, chosen), lambda a, b: a + b)
        owners, positions = np.concatenate(pieces, axis=1)
        positions = positions[in_groups(owners, numbering.count)[0]]
        frame, start = source.take(columns, positions).with_columns(pl.Series(_ROW, positions + 1)), 0
        for group, size in zip(np.flatnonzero(chosen).tolist(), sizes[chosen].tolist(), strict=True):
            yield group, owned_source(frame.slice(start, size)), id or _ROW
            start += size


def _rows_of(numbering: Numbering, chosen: Mask, batch: Batch) -> list[Indices]:
    groups = numbering.of(batch)
    places = np.flatnonzero(chosen[groups])
    return [np.array([groups[places], batch.start + places])]


class _LargeGroup(Source):
    """Passes over the whole data that see one group, which is enough to fit it. Positions are the whole data's."""

    def __init__(self, whole: Source, numbering: Numbering, group: int, start: int) -> None:
        self.whole, self.numbering, self.group, self.start = whole, numbering, group, start
        self.names, self.output, self.parses_text = whole.names, whole.output, whole.parses_text

    def has(self, name: str) -> bool:
        return self.whole.has(name)

    def head(self, columns: Sequence[str]) -> Batch:
        return batch_at(self.whole, columns, np.array([self.start]), self.start)

    def fold(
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

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a group's rows serve only to fit it")

    per_row = beside = with_values = _refuse


def _on_group(task: Callable[[Batch], T], numbering: Numbering, group: int, batch: Batch) -> T:
    places = np.flatnonzero(numbering.of(batch) == group)
    try:
        return task(part_of(batch, places))
    except RowError as error:
        positions = batch.start + places[np.array(error.positions) - batch.start]
        raise RowError(error.problem, positions.tolist(), error.remedy) from None
