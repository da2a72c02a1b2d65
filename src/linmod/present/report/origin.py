"""Where the rows came from: files by name and hash, never by their place on the author's disk."""

import os
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from linmod.data.datasets import DATASETS, dataset
from linmod.data.paths import Files
from linmod.data.source import Source
from linmod.errors import LinmodError, counted

_LARGEST_EXAMPLE = 400


class File(NamedTuple):
    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Origin:
    name: str = ""  # an example's, or what `lm` takes to read just these files; empty if nothing does
    files: tuple[File, ...] = ()

    @property
    def is_example(self) -> bool:
        return bool(self.name) and not self.files

    @property
    def title(self) -> str:
        if self.is_example:
            return f"the {self.name} data"
        return self.name or (counted(len(self.files), "file") if self.files else "")


def origin_of(source: Source | None) -> Origin:
    if source is None:
        return Origin()
    if not source.paths:
        return Origin(_example(source))
    paths = [path.absolute() for path in source.paths]
    if len(paths) == 1:
        return Origin(paths[0].name, _hashed(source, [paths[0].name]))
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    while "=" in folder.name:  # part of a partitioned folder's columns
        folder = folder.parent
    is_partitioned = any("=" in part for path in paths for part in path.parent.relative_to(folder).parts)
    base = folder if folder == Path.cwd() and not is_partitioned else folder.parent
    files = _hashed(source, [path.relative_to(base).as_posix() for path in paths])
    name = folder.name if is_partitioned else _pattern([file.name for file in files])
    return Origin(name if _matches(base / name, paths) else "", files)


def _hashed(source: Source, names: list[str]) -> tuple[File, ...]:
    return tuple(File(name, *found) for name, found in zip(names, source.fingerprints(), strict=True))


def _pattern(names: list[str]) -> str:
    """How all the names start and end, with * between."""
    start = _shared_start(names)
    return f"{start}*{_shared_start([name[len(start) :][::-1] for name in names])[::-1]}"


def _shared_start(names: list[str]) -> str:
    pairs = zip(min(names), max(names), strict=False)  # all the others sort between these
    return "".join(letter for letter, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _matches(pattern: Path, paths: list[Path]) -> bool:
    try:
        return list(Files.matching(pattern).paths) == paths
    except LinmodError:
        return False


def all_rows(source: Source, columns: list[str]) -> pl.DataFrame:
    """Of a small source."""
    return source.take(columns, np.arange(source.row_count or 0))


def _example(source: Source) -> str:
    for name in DATASETS if 0 < (source.row_count or 0) <= _LARGEST_EXAMPLE else ():
        example = dataset(name)
        if example.columns == list(source.names) and all_rows(source, example.columns).equals(example):
            return name
    return ""
