"""Files that together hold one table, as a stream or in memory."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from operator import methodcaller
from pathlib import Path
from typing import Any, Self

import polars as pl

from linmod.arrays import Indices
from linmod.data.frame import FrameSource
from linmod.data.output import Output
from linmod.data.readers.file import stamp
from linmod.data.source import HEAD_ROWS, Source
from linmod.data.streaming.local import StreamedSource
from linmod.data.streaming.one_file import ColumnarShard, Shard, TextShard
from linmod.data.streaming.pieces import common_type, conformed, leading, stacked
from linmod.errors import LinmodError, listing


class Stamps:
    """The files as they were before the first look inside them."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._stamps = {path: stamp(path) for path in paths}

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Check before and after. A change is also the true cause of any error in between."""
        self._check()
        try:
            yield
        except Exception:
            self._check()
            raise
        self._check()

    def _check(self) -> None:
        for path, before in self._stamps.items():
            if (now := stamp(path)) != before:
                raise LinmodError(
                    f"{path} has {'been removed' if now is None else 'changed'} since it was first read, and the "
                    "data is too large to have been kept in memory. Fit again, on files that nothing is writing to."
                ) from None


class ShardedTable:
    def __init__(
        self, shards: Sequence[Shard], stamps: Stamps, spread: Callable[[Any, Sequence[Shard]], Iterable[Any]] = map
    ) -> None:
        """`spread` is the `map` that looks into each shard."""
        self.shards, self.stamps, self.spread, self.names = shards, stamps, spread, shards[0].names
        for shard in shards[1:]:
            _check_names(shard, shards[0])
        counts = [shard.rows for shard in shards if isinstance(shard, ColumnarShard)]
        self.is_columnar = len(counts) == len(shards)
        self.row_count = sum(counts) if self.is_columnar else None
        self._types: dict[str, pl.DataType] = {}

    def changed(self, **changes: Any) -> ShardedTable:
        return ShardedTable([replace(shard, **changes) for shard in self.shards], self.stamps, self.spread)

    @cached_property
    def as_given(self) -> ShardedTable:
        return self if self.is_columnar or self.shards[0].as_given else self.changed(as_given=True)

    def types(self, columns: Sequence[str]) -> dict[str, pl.DataType]:
        if new := [name for name in columns if name not in self._types]:
            sample = methodcaller("sample", new)
            with self.stamps.unchanged():
                samples = list(map(sample, self._runs()) if self.is_columnar else self.spread(sample, self.shards))
            if not self.is_columnar:
                self.shards = [shard for shard, _, _ in samples]
            for name in new:
                sure = {str(shard.path): schema[name] for shard, schema, unsure in samples if name not in unsure}
                self._types[name] = self._common_type(name, sure) if sure else samples[0][1][name]
        return {name: self._types[name] for name in columns}

    def _common_type(self, name: str, types: Mapping[str, pl.DataType]) -> pl.DataType:
        try:
            return common_type(name, types)
        except LinmodError:
            if self.shards[0].as_given:  # such as the codes 007 in one file and 123 in the next
                return pl.String()
            raise

    def top(self, columns: Sequence[str]) -> pl.DataFrame:
        tops = (
            replace(shard, rows=min(shard.rows, HEAD_ROWS)) if isinstance(shard, ColumnarShard) else shard
            for shard in self.shards
        )
        with closing(self._read(tops, columns)) as frames:
            return leading(frames, HEAD_ROWS)

    def frames(self, columns: Sequence[str]) -> Generator[pl.DataFrame]:
        return self._read(self._runs(), columns)

    def _read(self, shards: Iterable[Shard], columns: Sequence[str]) -> Generator[pl.DataFrame]:
        types = self.types(columns)
        with self.stamps.unchanged():
            for shard in shards:
                yield from typed_frames(shard, types)

    def whole(self, columns: Sequence[str]) -> pl.DataFrame:
        """All the rows, from one reading of each file."""
        frames = [stacked(list(shard.frames(columns))) for shard in self.shards]
        found = list(zip(self.shards, frames, strict=True))
        types = {}
        for name in columns:
            sure = {str(shard.path): frame.schema[name] for shard, frame in found if frame[name].count()}
            types[name] = self._common_type(name, sure) if sure else frames[0].schema[name]
        return stacked([_in_types(frame, types, shard) for shard, frame in found])

    def _runs(self) -> Iterator[Shard]:
        """The shards, with neighbouring Parquet or Arrow files of one layout as one."""

        def layout(shard: Shard) -> Any:
            return (shard.scan, shard.schema, shard.constants) if isinstance(shard, ColumnarShard) else shard

        for _, (first, *others) in groupby(self.shards, layout):
            followers = tuple(shard for shard in others if isinstance(shard, ColumnarShard))
            yield replace(first, followers=followers) if isinstance(first, ColumnarShard) else first


def typed_frames(shard: Shard, types: Mapping[str, pl.DataType]) -> Generator[pl.DataFrame]:
    """The shard's frames in the types of the whole table."""
    with closing(shard.frames(list(types))) as frames:
        yield from (_in_types(frame, types, shard) for frame in frames)


def _in_types(frame: pl.DataFrame, types: Mapping[str, pl.DataType], shard: Shard) -> pl.DataFrame:
    if shard.as_given:
        spelled = [each for each in frame.get_columns() if types[each.name] == pl.String != each.dtype]
        frame = frame.with_columns(each.cast(pl.String) for each in spelled)
    frame = conformed(frame, types, str(shard.path))
    # Only whole numbers are left to convert, and fractions that the sample did not foresee, which must stay.
    exact = [each for each in frame.get_columns() if not (each.dtype.is_float() and types[each.name].is_integer())]
    odd = [each.cast(types[each.name]) for each in exact if each.dtype != types[each.name]]
    return frame.with_columns(odd) if odd else frame


def _check_names(shard: Shard, first: Shard) -> None:
    own, expected = set(shard.names), set(first.names)
    if own != expected:
        differences = {
            "lacks": [name for name in first.names if name not in own],
            "also has": [name for name in shard.names if name not in expected],
        }
        said = " and ".join(f"{verb} {listing(map(repr, names))}" for verb, names in differences.items() if names)
        raise LinmodError(
            f"{shard.path} has other columns than {first.path}: it {said}. "
            "Give all files the same columns, or use a pattern that leaves this one out."
        )


class OfFiles(Source):
    """What the sources that read a `ShardedTable` share, wherever they do it."""

    def use(self, table: ShardedTable) -> None:
        self.table, first = table, table.shards[0]
        self.paths, self.read_options = tuple(shard.path for shard in table.shards), first.options
        self.variable_labels = first.table.variable_labels
        self.parses_text = all(isinstance(shard, TextShard) for shard in table.shards)

    def total_rows(self) -> int:
        return sum(shard.kept.total_rows for shard in self.table.shards if shard.kept)

    def fingerprints(self) -> list[tuple[int, str]]:
        with self.table.stamps.unchanged():
            return [shard.table.file.fingerprint() for shard in self.table.shards]

    def over(self, table: ShardedTable) -> Self:
        """The same kind of source for another reading of the files."""
        return type(self)(table)  # type: ignore[call-arg]

    def as_given(self) -> Self:
        return self if self.table.as_given is self.table else self.over(self.table.as_given)

    def expecting(self, kinds: Mapping[str, str]) -> Self:
        """The same files, read to match the columns that a model was fitted on."""
        return self.over(self.table.changed(expected=kinds))

    def read_top(self, columns: Sequence[str]) -> pl.DataFrame:
        return self.table.top(columns)

    def schema(self) -> pl.Schema:
        return pl.Schema(self.table.types(self.names))


class StreamedFiles(OfFiles, StreamedSource):
    def __init__(self, table: ShardedTable) -> None:
        super().__init__(table.names)
        self.use(table)
        self.row_count = table.row_count

    def read(self, columns: Sequence[str]) -> Generator[pl.DataFrame]:
        return self.table.frames(columns)


class _ShardStore:
    borrowed = False

    def __init__(self, table: ShardedTable) -> None:
        self.table, self.names = table, table.names

    @cached_property
    def row_count(self) -> int:
        return sum(shard.table.row_count for shard in self.table.shards)

    def load(self, names: Sequence[str]) -> list[pl.Series]:
        return self.table.whole(names).get_columns()

    def beside(self, table: pl.DataFrame) -> pl.DataFrame:
        return self.table.as_given.whole(self.names).with_columns(table)


class HeldFiles(OfFiles, FrameSource):
    """Files of ordinary size. A column is put together when it is first used, and then kept."""

    def __init__(self, table: ShardedTable) -> None:
        super().__init__(_ShardStore(table), Output())
        self.use(table)
        self._shown: dict[str, pl.Series] = {}
        self.parses_text = table.shards[0].table.parses_text

    def take(self, columns: Sequence[str], positions: Indices) -> pl.DataFrame:
        if new := [name for name in columns if name not in self._series and name not in self._shown]:
            self._shown |= self.table.as_given.whole(new).to_dict()
        return pl.DataFrame([(self._series | self._shown)[name] for name in columns])[positions]
