"""One file of a table, read a batch at a time in the way that its format allows."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from linmod.data.files import FileStore, open_table
from linmod.data.readers.delimited import DelimitedTable
from linmod.data.readers.file import DataFile
from linmod.data.readers.table import Table
from linmod.data.streaming.scans import FileRows, reading, scanned_in_groups

_SCANS: dict[bytes, Any] = {b"PAR1": pl.scan_parquet, b"ARRO": pl.scan_ipc}  # by a file's first bytes


class _OnDisk(DataFile):
    """Never held in memory, however small. `Stamps` watches it, so a worker may read a copy."""

    def verify(self) -> None:
        pass


@dataclass(frozen=True, eq=False)
class Shard:
    """A file of a format that can only be read whole."""

    path: Path
    names: Sequence[str]
    options: Mapping[str, Any]
    kept: Table | None  # if not, it is opened again for each pass
    constants: Mapping[str, Any] = field(default_factory=dict)  # from folders named column=value
    expected: Mapping[str, str] = field(default_factory=dict)  # see `Table.expecting`
    as_given: bool = False  # see `Table.columns`

    @property
    def table(self) -> Table:
        table = self.kept or open_table(_OnDisk(str(self.path), self.path), **self.options)
        return table.expecting(self.expected) if self.expected else table

    def frames(self, columns: Sequence[str]) -> Generator[pl.DataFrame]:
        """At least one frame."""
        stored = [name for name in columns if name not in self.constants] or list(self.names[:1])
        with closing(self._frames(stored)) as frames:
            yield from (self._with_constants(frame)[list(columns)] for frame in frames)

    def _frames(self, columns: Sequence[str]) -> Generator[pl.DataFrame]:
        if self.as_given:
            yield pl.DataFrame([each.values for each in self.table.columns(columns, as_given=True)])
        else:
            yield pl.DataFrame(FileStore(self.table).load(columns))

    def _with_constants(self, frame: pl.DataFrame) -> pl.DataFrame:
        made = [pl.Series(name, [value]).new_from_index(0, frame.height) for name, value in self.constants.items()]
        return frame.hstack(made) if made else frame

    def sample(self, columns: Sequence[str]) -> tuple[Self, pl.Schema, set[str]]:
        """The columns' types, and those of them that no value vouches for. The shard may have learned on the way."""
        with closing(self.frames(columns)) as frames:
            frame = next(frames)
        return self, frame.schema, {each.name for each in frame.get_columns() if not each.count()}


class TextShard(Shard):
    def _frames(self, columns: Sequence[str]) -> Generator[pl.DataFrame]:
        table = self.table
        assert isinstance(table, DelimitedTable)
        yield from table.batches(columns, self.as_given)


@dataclass(frozen=True, eq=False)
class ColumnarShard(Shard):
    """Parquet or Arrow, whose footer gives the types and the number of rows."""

    scan: Any = None
    schema: pl.Schema = field(default_factory=pl.Schema)
    rows: int = 0
    start: int = 0  # with `rows`, the part of the file to read
    followers: tuple[ColumnarShard, ...] = ()  # further files of the same layout, each read while the last is used

    def _frames(self, columns: Sequence[str]) -> Generator[pl.DataFrame]:
        table = self.table
        table.require_distinct(columns)
        with closing(self._raw([table.places[name] for name in columns])) as frames:
            for frame in frames:
                named = zip(columns, frame.get_columns(), strict=True)
                yield pl.DataFrame([table.from_typed(name, values).values for name, values in named])

    def _raw(self, places: list[int]) -> Generator[pl.DataFrame]:
        def scan(*shards: ColumnarShard) -> pl.LazyFrame:
            return _scan(self.scan, [each.path for each in shards]).select(pl.nth(places))

        if not (shards := [each for each in (self, *self.followers) if each.rows]):
            yield pl.DataFrame(schema=self.schema)[:, places]
            return
        files = [FileRows(scan(each), range(each.start, each.start + each.rows), str(each.path)) for each in shards]
        query = scan(*shards).slice(self.start, sum(each.rows for each in shards))
        yield from scanned_in_groups(query, files[0].what + " or a file after it" * (len(files) > 1), files)

    def sample(self, columns: Sequence[str]) -> tuple[Self, pl.Schema, set[str]]:
        schema = next(replace(self, rows=0, followers=()).frames(columns)).schema
        return self, schema, {name for name, dtype in schema.items() if dtype == pl.Null}


def _scan(scan: Any, paths: list[Path]) -> pl.LazyFrame:
    query: pl.LazyFrame = scan(paths, glob=False, hive_partitioning=False)
    return query


def open_shard(path: Path, options: Mapping[str, Any], constants: Mapping[str, Any]) -> Shard:
    table = open_table(_OnDisk(str(path), path), **options)
    shard = whole_shard(path, table, constants)
    if isinstance(table, DelimitedTable):
        return TextShard(**vars(shard))
    with reading(str(path)), path.open("rb") as file:
        if (scan := _SCANS.get(file.read(4))) is None:
            return replace(shard, kept=None)
        query = _scan(scan, [path])
        return ColumnarShard(**vars(shard), scan=scan, schema=query.collect_schema(), rows=table.row_count)


def whole_shard(path: Path, table: Table, constants: Mapping[str, Any]) -> Shard:
    constants = {name: value for name, value in constants.items() if name not in table.places}
    return Shard(path, [*table.names, *constants], table.options.given, table, constants)
