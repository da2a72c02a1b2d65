"""Files that the workers of a Dask cluster read, at the same paths as here."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, Self

import polars as pl
lazy from distributed import Client

from linmod.data.cluster.graphs import Graph, Key, map_on_workers
from linmod.data.cluster.source import ClusterSource, Reader
from linmod.data.paths import Files
from linmod.data.streaming.many_files import OfFiles, ShardedTable, typed_frames
from linmod.data.streaming.one_file import ColumnarShard, Shard
from linmod.errors import LinmodError

PARTITION_ROWS = 1 << 22
CONNECT_SECONDS = 10


class ClusterFiles(OfFiles, ClusterSource):
    def __init__(self, table: ShardedTable, client: Any) -> None:
        self.use(table)
        super().__init__(table.names, [str(part.path) for part in self._parts()])
        self.client = client

    def over(self, table: ShardedTable) -> Self:
        return type(self)(table, self.client)

    def _parts(self) -> Iterator[Shard]:
        for shard in self.table.shards:
            if isinstance(shard, ColumnarShard):
                for start in range(0, max(shard.rows, 1), PARTITION_ROWS):
                    yield replace(shard, start=start, rows=min(PARTITION_ROWS, shard.rows - start))
            else:
                yield shard

    def partitions(self, columns: Sequence[str]) -> Sequence[Any]:
        self.table.types(columns)  # what the shards learn by it, they take along
        return list(self._parts())

    def reader(self, columns: Sequence[str]) -> Reader:
        return partial(_read, self.table.types(columns))

    def starts(self) -> list[int]:
        if not self.table.is_columnar:
            return super().starts()
        return [0, *accumulate(part.rows for part in self._parts() if isinstance(part, ColumnarShard))]

    def compute(self, graph: Graph, root: Key, steps: Sequence[Key]) -> Any:
        with self.table.stamps.unchanged():
            return super().compute(graph, root, steps)


def _found(shard: Shard) -> Shard:
    if not shard.path.is_file():
        raise LinmodError(f"a worker cannot find {shard.path}. Put the files where every worker has them at this path.")
    return shard


def _read(types: Mapping[str, pl.DataType], shard: Shard, _: str) -> Iterator[pl.DataFrame]:
    return typed_frames(_found(shard), types)


def _on_workers(client: Any, look: Callable[[Shard], Any], shards: Sequence[Shard]) -> Any:
    return map_on_workers(lambda shard: look(_found(shard)), shards, client=client)


def cluster_files(address: str, given: str | os.PathLike[str], options: Mapping[str, Any]) -> ClusterFiles:
    files = Files.matching(given)
    if files.is_single and not files.paths[0].is_file():
        raise LinmodError(f"workers read only files, and there is no file {given}. Check it, or leave out --scheduler.")
    table, client = files.table(options), _connect(address)
    table.spread = partial(_on_workers, client)
    return ClusterFiles(table, client)


def _connect(address: str) -> Any:
    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError, ValueError, TypeError:
        remedy = "Start one with `dask scheduler`, and give the address that it prints."
        raise LinmodError(f"cannot reach a Dask scheduler at {address!r}. {remedy}") from None
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        remedy = f"Start some with `dask worker {address}`."
        raise LinmodError(f"the scheduler at {address} has no workers. {remedy}") from None
    return client
