"""A path, a pattern or a folder as a source: read whole if it is of ordinary size, and otherwise streamed."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from linmod.data.files import FileSource, file_source, open_table
from linmod.data.readers.columnar import ColumnarTable
from linmod.data.readers.file import PACKED_SUFFIXES
from linmod.data.source import Source
from linmod.data.streaming.many_files import HeldFiles, ShardedTable, Stamps, StreamedFiles
from linmod.data.streaming.one_file import open_shard, whole_shard
from linmod.errors import LinmodError

WHOLE_BYTES = 500_000_000  # of files, once unpacked
WHOLE_CELLS = 50_000_000  # of Parquet, which packs any number of them into few bytes

_PARQUET = (".parquet", ".pq", ".parq")
_PACKING = 4  # about how much smaller a packed file is
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Files:
    paths: tuple[Path, ...]
    folder: Path | None = None  # if they were given as one
    is_single: bool = False  # given by its own name

    @staticmethod
    def matching(given: str | os.PathLike[str]) -> Files:
        """A file that exists is itself, whatever signs its name has. Matches are in natural order."""
        path = Path(os.path.expanduser(given))  # noqa: PTH111, since Path.expanduser fails on "~$book.xlsx"
        if "://" in str(given) or "\0" in str(given) or not str(given):
            return Files((path.absolute(),), is_single=True)
        if os.path.isdir(path):  # noqa: PTH112, since Path.is_dir raises for a name that is too long
            found = [each for each in path.rglob("*") if _is_parquet(each) and not _is_hidden(each.relative_to(path))]
            if not (found := [each for each in found if each.is_file()]):
                raise LinmodError(
                    f"{path} is a folder with no Parquet files. Give a file, or a pattern such as {path / '*.csv'}."
                )
            return Files(_in_order(found), path.absolute())
        if os.path.exists(path) or glob.escape(str(path)) == str(path):  # noqa: PTH110
            return Files((path.absolute(),), is_single=True)
        found = [Path(each) for each in glob.glob(str(path), recursive=True) if Path(each).is_file()]  # noqa: PTH207
        if not found:
            raise LinmodError(f"no file matches {path}. Check the folder and the pattern.")
        return Files(_in_order(found))

    @property
    def size(self) -> int:
        files = (path for path in self.paths if os.path.isfile(path))  # noqa: PTH113
        return sum(path.stat().st_size * (_PACKING if path.suffix.lower() in PACKED_SUFFIXES else 1) for path in files)

    def table(self, options: Mapping[str, Any]) -> ShardedTable:
        stamps = Stamps(self.paths)
        with stamps.unchanged():
            return ShardedTable(list(map(open_shard, self.paths, repeat(options), self.constants())), stamps)

    def constants(self) -> list[dict[str, Any]]:
        """Each file's values of the columns that a partitioned folder keeps in names such as year=2024."""
        if self.folder is None:
            return [{}] * len(self.paths)
        folders = [path.relative_to(self.folder).parent.parts for path in self.paths]
        pairs = [[part.split("=", 1) for part in parts if "=" in part] for parts in folders]
        texts = [{unquote(name): unquote(value) for name, value in own} for own in pairs]
        for name in {name for own in texts for name in own}:
            values = _typed(pl.Series([own.get(name) for own in texts], dtype=pl.String).replace(_NO_VALUE, None))
            for own, value in zip(texts, values, strict=True):
                own.update({name: value} if name in own else {})
        return texts


def _typed(texts: pl.Series) -> pl.Series:
    for dtype in (pl.Int64, pl.Float64):
        if (numbers := texts.cast(dtype, strict=False)).null_count() == texts.null_count():
            return numbers
    return texts


def _in_order(paths: Sequence[Path]) -> tuple[Path, ...]:
    """part-2 before part-10."""

    def key(path: Path) -> tuple[list[str | int], Path]:
        return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"(\d+)", str(path)))], path

    return tuple(path.absolute() for path in sorted(paths, key=key))


def _is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "_")) and "=" not in part for part in path.parts)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET


def path_source(given: str | os.PathLike[str], **options: Any) -> Source:
    files = Files.matching(given)
    if files.size <= WHOLE_BYTES:
        tables = [open_table(given if files.is_single else path, **options) for path in files.paths]
        cells = sum(table.row_count * len(table.names) for table in tables if isinstance(table, ColumnarTable))
        if cells <= WHOLE_CELLS and files.is_single:
            return FileSource(tables[0])
        if cells <= WHOLE_CELLS:
            return HeldFiles(
                ShardedTable(list(map(whole_shard, files.paths, tables, files.constants(), strict=True)), Stamps(()))
            )
    table = files.table(options)
    if files.is_single and table.shards[0].kept is None:  # its format cannot be read in parts
        return file_source(given, **options)
    return StreamedFiles(table)
