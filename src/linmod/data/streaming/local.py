"""Rows that are read afresh for each pass, a few batches at a time, and worked on by all cores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import reduce
from typing import TypeVar

import polars as pl

from linmod.data.output import Output
from linmod.data.streaming.digests import Digest, anchored
from linmod.data.streaming.pieces import Piece, pieces_of
from linmod.data.streaming.progress import Progress
from linmod.data.streaming.source import PiecewiseSource, Recipe, with_given
from linmod.errors import LinmodError
from linmod.threads import ordered_map

T = TypeVar("T")


class Stream(ABC):
    """Frames of consecutive rows, from the top."""

    names: Sequence[str]
    row_count: int | None = None
    is_repeatable = True  # it gives the same rows each time or raises an error; if not, digests check it
    seen: Digest | None = None

    @abstractmethod
    def first(self, columns: Sequence[str]) -> pl.DataFrame:
        """Exactly the first `HEAD_ROWS` rows, if there are as many."""

    @abstractmethod
    def frames(self, columns: Sequence[str]) -> Generator[pl.DataFrame]:
        """At least one frame."""

    @abstractmethod
    def schema(self) -> pl.Schema:
        """Types that hold every row of every column."""


def changed_query(change: str) -> LinmodError:
    return LinmodError(
        f"the LazyFrame gave other rows than in an earlier pass: {change}. Its files have changed, or its query "
        "is random. Write it out with .sink_parquet() or .collect() it, and fit on that."
    )


class StreamedSource(PiecewiseSource):
    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self.stream, self.names, self.output = stream, stream.names, Output()

    @property
    def row_count(self) -> int | None:  # type: ignore[override]
        return self.stream.row_count

    def first(self, columns: Sequence[str]) -> pl.DataFrame:
        return self.stream.first(columns)

    def schema(self) -> pl.Schema:
        return self.stream.schema()

    def fold_pieces(
        self, columns: Sequence[str], work: Callable[[Piece], T], merge: Callable[[T, T], T], size: int
    ) -> T:
        with closing(self._map(columns, work, size)) as results:
            return reduce(merge, results)

    def frames(self, recipe: Recipe) -> Generator[pl.DataFrame]:
        return self._map(recipe.columns, recipe.work, recipe.batch_rows)

    def _map(self, columns: Sequence[str], work: Callable[[Piece], T], size: int) -> Generator[T]:
        stream, given, total = self.stream, self.given_among(columns), Digest(0, {})

        def run(piece: Piece) -> tuple[Digest, T]:
            digest = Digest(piece.frame.height, {}) if stream.is_repeatable else Digest.of(piece.frame)
            return digest, work(with_given(piece, given))

        with (
            Progress(stream.row_count, "rows") as progress,
            closing(stream.frames(anchored(self.stored(columns), stream.seen))) as frames,
            closing(ordered_map(run, pieces_of(frames, size))) as results,
        ):
            for digest, result in results:
                total += digest
                progress.reach(total.rows)
                yield result
        if not stream.is_repeatable:
            if change := total.change_since(stream.seen):
                raise changed_query(change)
            stream.seen = total.after(stream.seen)
        stream.row_count = total.rows
