"""Polars LazyFrames as sources.

A small result is collected. A query whose order is not fixed runs once, into temporary files. Any other is
run again for each pass, on the columns that the pass needs.
"""

import re
import tempfile
from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from linmod.data.foreign import copied
from linmod.data.frame import FrameSource
from linmod.data.output import LazyOutput
from linmod.data.source import HEAD_ROWS, Source
from linmod.data.stores import PolarsStore
from linmod.data.streaming import scans
from linmod.data.streaming.digests import Digest
from linmod.data.streaming.local import StreamedSource, changed_query
from linmod.data.streaming.pieces import leading
from linmod.data.streaming.progress import Progress
from linmod.data.streaming.scans import FileRows, reading, scanned, scanned_in_groups
from linmod.errors import LinmodError

COLLECTED_CELLS = 1_000_000
HELD_BYTES = 64_000_000
MOST_SLICED_FILES = 1000  # a slice may open every file before its own, to count their rows

_WHAT = "the LazyFrame"
_REORDERS = re.compile(r"^\s*(\w+ )*(JOIN|AGGREGATE|UNIQUE|SORT BY|UNPIVOT)\b|maintain_order: false", re.MULTILINE)


def lazy_source(query: pl.LazyFrame) -> Source:
    with reading(_WHAT):
        width = len(query.collect_schema())
        if _REORDERS.search(query.explain(optimized=False)):
            return _run_once(query)
    most = max(COLLECTED_CELLS // max(width, 1), HEAD_ROWS)
    source = _Query(query)
    with suppress(OSError, pl.exceptions.PolarsError):  # the fault may be in a column that no model reads
        if (top := query.head(most + 1).collect(engine="streaming")).height <= most:
            return _collected(top)
        source.top = leading([top], HEAD_ROWS).to_dict()
    return source


class _LazyStore(PolarsStore):
    def beside(self, table: pl.DataFrame) -> Any:
        return super().beside(table).lazy()


def _collected(frame: pl.DataFrame) -> Source:
    return FrameSource(_LazyStore(copied(frame), borrowed=False), LazyOutput())


def _run_once(query: pl.LazyFrame) -> Source:
    folder: tempfile.TemporaryDirectory[str] | None = None
    paths: list[Path] = []
    held: list[pl.DataFrame] = []
    rows, size = 0, 0.0
    with Progress(None, "rows") as progress:
        for frame in scanned(query, _WHAT):
            if size > HELD_BYTES:
                folder = folder or tempfile.TemporaryDirectory(prefix="linmod-")
                paths.append(_spill(held, Path(folder.name) / f"{len(paths)}.arrow"))
                held, size = [], 0
            held.append(frame)
            rows, size = rows + frame.height, size + frame.estimated_size()
            progress.reach(rows)
    if folder is None:
        return _collected(pl.concat(held))
    paths.append(_spill(held, Path(folder.name) / "last.arrow"))
    return _Spilled(pl.scan_ipc(paths, glob=False), rows, folder)


def _spill(frames: list[pl.DataFrame], path: Path) -> Path:
    try:
        pl.concat(frames).write_ipc(path, compression="lz4")
    except (OSError, pl.exceptions.PolarsError) as error:
        raise LinmodError(
            f"cannot keep the LazyFrame's rows in {path.parent}: {error}. "
            "Select fewer columns, or set TMPDIR to a folder with more room."
        ) from None
    return path


class _Query(StreamedSource):
    is_repeatable = False

    def __init__(self, query: pl.LazyFrame) -> None:
        super().__init__(query.collect_schema().names())
        self.query = query

    def schema(self) -> pl.Schema:
        return self.query.collect_schema()

    def read_top(self, columns: Sequence[str]) -> pl.DataFrame:
        with reading(_WHAT):
            top = self._select([*self.top, *columns]).head(HEAD_ROWS).collect()
        self._check_top(top)
        return leading([top], HEAD_ROWS)

    def read(self, columns: Sequence[str]) -> Generator[pl.DataFrame]:
        query, edges = self._select(columns), self._file_edges(len(columns))
        frames = scanned_in_groups(query, _WHAT, [FileRows(query, range(*rows), _WHAT) for rows in pairwise(edges)])
        for frame in frames:
            self._check_top(frame)
            yield frame
            if frame.height:
                break
        yield from frames

    def _file_edges(self, width: int) -> list[int]:
        """Where each file's rows start and end, unless the first is too small to have large row groups."""
        edges = [0]
        # A scan of no columns reads only footers, and gives one frame for each file.
        for frame in scanned(self.query.drop("*"), _WHAT) if self._is_sliceable else ():
            if not edges[-1] and 0 < frame.height * width <= scans.LARGE_GROUP:
                return []
            edges.append(edges[-1] + frame.height)
        return edges

    @cached_property
    def _is_sliceable(self) -> bool:
        """Whether the query is one scan of Parquet, and a slice of it reads only that slice."""
        with reading(_WHAT):
            plan = self.query.slice(1, 1).explain()
        others = re.search(r"(\d+) other source", plan)
        if others and (int(others[1]) >= MOST_SLICED_FILES or "://" in plan):
            return False
        is_one_scan = plan.count("SCAN") == plan.count("Parquet SCAN") == 1
        return is_one_scan and plan.count("SLICE") == plan.count("SLICE: Positive") == 1

    def _select(self, columns: Sequence[str]) -> pl.LazyFrame:
        return self.query.select(pl.nth([self.names.index(name) for name in columns]))  # a name may look like a pattern

    def _check_top(self, frame: pl.DataFrame) -> None:
        """Most changes show in the first rows, which is all that a reader who stops early would see."""
        before = pl.DataFrame([self.top[name] for name in frame.columns if name in self.top]).head(frame.height)
        if before.width and (change := Digest.of(frame.head(before.height)).change_since(Digest.of(before))):
            raise changed_query(change)


class _Spilled(_Query):
    is_repeatable = True

    def __init__(self, query: pl.LazyFrame, rows: int, folder: tempfile.TemporaryDirectory[str]) -> None:
        super().__init__(query)
        self.row_count = rows
        self._folder = folder  # deleted with the last model that uses it
