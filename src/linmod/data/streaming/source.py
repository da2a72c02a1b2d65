"""What all sources share whose rows are never in memory together."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from operator import add, methodcaller
from typing import Any, cast

import numpy as np
import polars as pl
lazy from polars.io.plugins import register_io_source

from linmod.arrays import Indices
from linmod.data.foreign import own_series
from linmod.data.output import Output, frame_of
from linmod.data.source import BATCH_ROWS, HEAD_ROWS, Batch, RowColumns, RowFrame, Source
from linmod.data.streaming.pieces import Piece, picked, stacked
from linmod.errors import LinmodError


@dataclass(frozen=True, eq=False)
class Recipe:
    """How a lazy result's columns follow from each piece of the data."""

    columns: Sequence[str]
    work: Callable[[Piece], pl.DataFrame]
    schema: pl.Schema
    batch_rows: int


class LazyRows(pl.LazyFrame):
    """A row-level result. While it has its recipe, it can be made beside the data, or left on a cluster."""

    origin: tuple[PiecewiseSource, Recipe] | None = None  # other operations than these two lose it

    def drop(self, *columns: Any, **options: Any) -> pl.LazyFrame:
        return self._then("drop", *columns, **options)

    def rename(self, mapping: Any, **options: Any) -> pl.LazyFrame:
        return self._then("rename", mapping, **options)

    def _then(self, method: str, *arguments: Any, **options: Any) -> pl.LazyFrame:
        step = methodcaller(method, *arguments, **options)
        if self.origin is None:
            return cast(pl.LazyFrame, step(super()))
        source, recipe = self.origin
        schema = step(pl.DataFrame(schema=recipe.schema)).schema
        return source.lazily(replace(recipe, work=lambda piece: step(recipe.work(piece)), schema=schema))


def origin_of(table: RowFrame) -> tuple[PiecewiseSource, Recipe] | None:
    return table.origin if isinstance(table, LazyRows) else None


class PiecewiseSource(Source):
    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.output = names, Output()
        self.given: dict[str, pl.Series] = {}  # hidden columns, held in memory
        self.top: dict[str, pl.Series] = {}  # the first rows of the columns that were asked for

    @abstractmethod
    def read_top(self, columns: Sequence[str]) -> pl.DataFrame:
        """Exactly the first `HEAD_ROWS` rows, if there are as many."""

    @abstractmethod
    def fold_pieces[T](
        self, columns: Sequence[str], work: Callable[[Piece], T], merge: Callable[[T, T], T], size: int
    ) -> T:
        """As `fold`. A piece may have further columns."""

    @abstractmethod
    def frames(self, recipe: Recipe) -> Generator[pl.DataFrame]:
        """The recipe's result for each piece, in order and only a little ahead of the consumer."""

    def has(self, name: str) -> bool:
        return name in self.given or name in self.names or (name is not None and name == self.labels)

    def stored(self, columns: Sequence[str]) -> list[str]:
        """The columns to read for these: at least one, which tells how many rows there are."""
        return [name for name in columns if name not in self.given] or [self.names[0]]

    def given_among(self, columns: Sequence[str]) -> list[pl.Series]:
        return [self.given[name] for name in columns if name in self.given]

    def head(self, columns: Sequence[str]) -> Batch:
        return self._first_piece(columns).batch(columns)

    def _first_piece(self, columns: Sequence[str]) -> Piece:
        stored = self.stored(columns)
        if new := [name for name in stored if name not in self.top]:
            self.top |= self.read_top(new).to_dict()
        return with_given(Piece(pl.DataFrame([self.top[name] for name in stored]), 0), self.given_among(columns))

    def fold[T](
        self,
        columns: Sequence[str],
        task: Callable[[Batch], T],
        merge: Callable[[T, T], T],
        batch_rows: int = BATCH_ROWS,
    ) -> T:
        return self.fold_pieces(columns, lambda piece: task(piece.batch(columns)), merge, batch_rows)

    def per_row(
        self, columns: Sequence[str], task: Callable[[Batch], RowColumns], batch_rows: int = BATCH_ROWS
    ) -> RowFrame:
        def work(piece: Piece) -> pl.DataFrame:
            return frame_of(task(piece.batch(columns)))

        return self.lazily(Recipe(columns, work, work(self._first_piece(columns)).schema, batch_rows))

    def take(self, columns: Sequence[str], positions: Indices) -> pl.DataFrame:
        return (self if self.given_among(columns) else self.as_given()).rows_at(columns, positions)

    def rows_at(self, columns: Sequence[str], positions: Indices) -> pl.DataFrame:
        """`take`, with the columns as a model reads them."""
        if not columns:
            return pl.DataFrame()
        if positions.max(initial=0) < HEAD_ROWS:
            return self._first_piece(columns).frame[list(columns)][positions]
        wanted, places = np.unique(positions, return_inverse=True)

        def pick(piece: Piece) -> list[pl.DataFrame]:
            low, high = np.searchsorted(wanted, [piece.start, piece.start + piece.frame.height])
            return [picked(piece.frame[list(columns)], wanted[low:high] - piece.start)] if low < high else []

        return stacked(self.fold_pieces(columns, pick, add, 2 * BATCH_ROWS))[places]

    def beside(self, table: RowFrame) -> Any:
        names, origin, shown = list(self.names), origin_of(table), self.as_given()
        schema = shown.schema()
        if origin is None or shown is not self:
            kept = [name for name in names if name not in table.collect_schema()]
            data = shown.lazily(Recipe(names, lambda piece: piece.frame[names], schema, BATCH_ROWS))
            return pl.concat([data.select(kept), table.lazy()], how="horizontal")
        added = origin[1]

        def work(piece: Piece) -> pl.DataFrame:
            return piece.frame[names].with_columns(added.work(piece))

        columns = list(dict.fromkeys([*names, *added.columns]))
        return origin[0].lazily(Recipe(columns, work, pl.Schema({**schema, **added.schema}), added.batch_rows))

    def as_given(self) -> PiecewiseSource:
        """The rows for showing and copying, where that differs from how a model reads them: 007 stays 007."""
        return self

    def schema(self) -> pl.Schema:
        """Types that hold every row of every column."""
        return self._first_piece(self.names).frame.schema

    def count_rows(self) -> int:
        if self.row_count is not None:
            return self.row_count
        return self.fold_pieces([], lambda piece: piece.frame.height, int.__add__, 2 * BATCH_ROWS)

    def with_values(self, name: str, values: Any) -> Source:
        series, rows = own_series(name, values), self.count_rows()
        if len(series) != rows:
            raise LinmodError(
                f"{name.strip('()')} has {len(series):,} values but the data has {rows:,} rows. "
                "Give one value for each row, or a column's name."
            )
        other = copy.copy(self)
        other.given = self.given | {name: series}
        return other

    def lazily(self, recipe: Recipe) -> pl.LazyFrame:
        def produce(
            columns: list[str] | None, condition: pl.Expr | None, most: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            with closing(self.frames(recipe)) as frames:
                for made in frames:
                    frame = (made if made.schema == recipe.schema else made.cast(recipe.schema)).slice(0, most)
                    most = None if most is None else most - frame.height
                    frame = frame if condition is None else frame.filter(condition)
                    yield frame if columns is None else frame.select(columns)
                    if most == 0:
                        return

        lazy = register_io_source(produce, schema=recipe.schema)
        lazy.__class__ = LazyRows
        assert isinstance(lazy, LazyRows)
        lazy.origin = self, recipe
        return lazy


def with_given(piece: Piece, given: Sequence[pl.Series], origin: int = 0) -> Piece:
    """The piece with its rows of some columns that start at the position `origin`."""
    if not given:
        return piece
    parts = [series.slice(piece.start - origin, piece.frame.height) for series in given]
    if len(parts[0]) < piece.frame.height:
        raise LinmodError("the data has more rows than when it was counted. Fit on a copy that does not change.")
    return piece._replace(frame=piece.frame.hstack(parts))
