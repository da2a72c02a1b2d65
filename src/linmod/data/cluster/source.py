"""Rows in partitions that Dask's workers read for themselves. Only the results of tasks travel, merged as a tree."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, count
from typing import Any, NamedTuple

import polars as pl

from linmod.data.cluster.graphs import Graph, Key, current_client
from linmod.data.source import HEAD_ROWS
from linmod.data.streaming.digests import Digest, anchored
from linmod.data.streaming.pieces import Piece, PositionsNeeded, leading, pieces_of
from linmod.data.streaming.progress import Progress
from linmod.data.streaming.source import PiecewiseSource, Recipe, with_given
from linmod.errors import LinmodError
from linmod.threads import CORES, serial_blas

type Reader = Callable[[Any, str], Iterable[pl.DataFrame]]  # from a partition and its name


@dataclass(frozen=True, eq=False)
class Stop:
    """What a worker knows of one partition before it reads it."""

    name: str
    start: int | None
    seen: Digest | None
    given: Sequence[pl.Series]


class Outcome[T](NamedTuple):
    """Of a run of partitions."""

    digests: list[Digest]
    results: list[T]  # one, or none if the task needs positions that are not known yet


@dataclass(frozen=True, eq=False)
class Job[T]:
    """One pass. It travels to each worker once."""

    read: Reader
    work: Callable[[Piece], T]
    merge: Callable[[T, T], T]
    size: int

    def run(self, partition: Any, stop: Stop) -> Outcome[T]:
        digest, is_placed = Digest(0, {}), True
        results: list[T] = []
        with serial_blas():
            for piece in pieces_of(self.read(partition, stop.name), self.size, stop.start):
                digest += Digest.of(piece.frame)
                try:
                    if is_placed:
                        result = self.work(with_given(piece, stop.given, stop.start or 0))
                        results = [reduce(self.merge, [*results, result])]
                except PositionsNeeded:
                    results, is_placed = [], False
        if change := digest.change_since(stop.seen):
            raise LinmodError(
                f"{stop.name} gave other rows than in an earlier pass: {change}. Its files have changed, or it is "
                "computed at random. Fit again, on data that is written out or kept with .persist()."
            )
        return Outcome([digest], results)

    def join(self, *outcomes: Outcome[T]) -> Outcome[T]:
        digests = [digest for outcome in outcomes for digest in outcome.digests]
        if not all(outcome.results for outcome in outcomes):
            return Outcome(digests, [])
        return Outcome(digests, [reduce(self.merge, (outcome.results[0] for outcome in outcomes))])


def _top_rows(piece: Piece) -> pl.DataFrame:
    return leading([piece.frame], HEAD_ROWS)


def _top_of_both(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    return leading([first, second], HEAD_ROWS)


def listed[T](work: Callable[[Piece], T], piece: Piece) -> list[T]:
    return [work(piece)]


class ClusterSource(PiecewiseSource):
    client: Any = None  # if it is not the user's current one

    def __init__(self, names: Sequence[str], partition_names: Sequence[str]) -> None:
        super().__init__(names)
        self.partition_names = partition_names
        self._seen: dict[int, Digest] = {}

    @abstractmethod
    def partitions(self, columns: Sequence[str]) -> Sequence[Any]:
        """A value, perhaps delayed, for each partition, which holds or names at least these columns."""

    @abstractmethod
    def reader(self, columns: Sequence[str]) -> Reader:
        """How a worker gets frames of these columns, at least one, from such a value."""

    @property
    def row_count(self) -> int | None:  # type: ignore[override]
        starts = self.starts()
        return starts[-1] if len(starts) > len(self.partition_names) else None

    def starts(self) -> list[int]:
        """The position of each partition that has only counted ones before it, and then that of the end."""
        counted = next(i for i in count() if i not in self._seen)
        return [0, *accumulate(self._seen[i].rows for i in range(counted))]

    def read_top(self, columns: Sequence[str]) -> pl.DataFrame:
        return leading(self._tops(columns), HEAD_ROWS)

    def _tops(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        low, total = 0, len(self.partition_names)
        while low < total:
            wave = range(low, min(4 * low + 1, total))
            yield self._fold(wave, columns, _top_rows, _top_of_both, 64 * HEAD_ROWS)[0][list(columns)]
            low = wave.stop

    def fold_pieces[T](
        self, columns: Sequence[str], work: Callable[[Piece], T], merge: Callable[[T, T], T], size: int
    ) -> T:
        everywhere = range(len(self.partition_names))
        results = self._fold(everywhere, columns, work, merge, size)
        # If the task needed positions, that pass has counted the rows.
        return (results or self._fold(everywhere, columns, work, merge, size))[0]

    def frames(self, recipe: Recipe) -> Generator[pl.DataFrame]:
        client, total = self.client or current_client(), len(self.partition_names)
        at_once = max(sum(client.nthreads().values()), 1) if client else CORES
        self.count_rows()
        with Progress(total, "partitions") as progress:
            for low in range(0, total, at_once):
                wave, work = range(low, min(low + at_once, total)), partial(listed, recipe.work)
                yield from self._fold(wave, recipe.columns, work, list.__add__, recipe.batch_rows, quietly=True)[0]
                progress.reach(wave.stop)

    def plan[T](
        self, wave: range, columns: Sequence[str], work: Callable[[Piece], T], merge: Callable[[T, T], T], size: int
    ) -> tuple[Job[T], list[tuple[Any, Stop]]]:
        """The job, and its arguments for each of these partitions."""
        stored, given, starts = self.stored(columns), self.given_among(columns), self.starts()
        read = list(dict.fromkeys(name for i in wave for name in anchored(stored, self._seen.get(i))))
        partitions, arguments = self.partitions(read), []
        for i in wave:
            own = [series.slice(starts[i], starts[i + 1] - starts[i]) for series in given]
            stop = Stop(self.partition_names[i], starts[i] if i < len(starts) else None, self._seen.get(i), own)
            arguments.append((partitions[i], stop))
        return Job(self.reader(read), work, merge, size), arguments

    def _fold[T](
        self,
        wave: range,
        columns: Sequence[str],
        work: Callable[[Piece], T],
        merge: Callable[[T, T], T],
        size: int,
        quietly: bool = False,
    ) -> list[T]:
        job, arguments = self.plan(wave, columns, work, merge, size)
        graph = Graph()
        shared = graph.value(job)
        leaves = [graph.task(Job.run, shared, graph.value(part), graph.value(stop)) for part, stop in arguments]
        outcome: Outcome[T] = self.compute(graph, graph.tree(Job.join, shared, leaves), [] if quietly else leaves)
        self._seen.update({i: own.after(self._seen.get(i)) for i, own in zip(wave, outcome.digests, strict=True)})
        return outcome.results

    def compute(self, graph: Graph, root: Key, steps: Sequence[Key]) -> Any:
        return graph.run(root, steps, self.client)
