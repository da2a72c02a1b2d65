"""Rows that are read afresh for each pass, a few batches at a time, and worked on by all cores."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import reduce

import polars as pl

from linmod.data.streaming.digests import Digest, anchored
from linmod.data.streaming.pieces import Piece, pieces_of
from linmod.data.streaming.progress import Progress
from linmod.data.streaming.source import PiecewiseSource, Recipe, with_given
from linmod.errors import LinmodError
from linmod.threads import ordered_map


def changed_query(change: str) -> LinmodError:
    return LinmodError(
        f"the LazyFrame gave other rows than in an earlier pass: {change}. Its files have changed, or its query "
        "is random. Write it out with .sink_parquet() or .collect() it, and fit on that."
    )


class StreamedSource(PiecewiseSource):
    is_repeatable = True  # it gives the same rows each time or raises an error; if not, digests check it
    _seen: Digest | None = None

    @abstractmethod
    def read(self, columns: Sequence[str]) -> Generator[pl.DataFrame]:
        """At least one frame, of consecutive rows from the top."""

    def fold_pieces[T](
        self, columns: Sequence[str], work: Callable[[Piece], T], merge: Callable[[T, T], T], size: int
    ) -> T:
        with closing(self._map(columns, work, size)) as results:
            return reduce(merge, results)

    def frames(self, recipe: Recipe) -> Generator[pl.DataFrame]:
        return self._map(recipe.columns, recipe.work, recipe.batch_rows)

    def _map[T](self, columns: Sequence[str], work: Callable[[Piece], T], size: int) -> Generator[T]:
        given, total = self.given_among(columns), Digest(0, {})

        def run(piece: Piece) -> tuple[Digest, T]:
            digest = Digest(piece.frame.height, {}) if self.is_repeatable else Digest.of(piece.frame)
            return digest, work(with_given(piece, given))

        with (
            Progress(self.row_count, "rows") as progress,
            closing(self.read(anchored(self.stored(columns), self._seen))) as frames,
            closing(ordered_map(run, pieces_of(frames, size))) as results,
        ):
            for digest, result in results:
                total += digest
                progress.reach(total.rows)
                yield result
        if not self.is_repeatable:
            if change := total.change_since(self._seen):
                raise changed_query(change)
            self._seen = total.after(self._seen)
        self.row_count = total.rows
