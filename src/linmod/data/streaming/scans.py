"""The rows of a Polars query, a few frames at a time."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl

from linmod.errors import LinmodError

_GROUPS_AHEAD = 10  # the row groups that a scan may keep ready
LARGE_GROUP = 2_500_000  # cells; larger groups are asked for one by one
_MOST_GROUP_ROWS = 1 << 21


@contextmanager
def reading(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        raise LinmodError(f"cannot read {what}: {error}") from None


def scanned(query: pl.LazyFrame, what: str) -> Generator[pl.DataFrame]:
    """At least one frame. Polars stops when the generator is closed."""
    with reading(what):
        yield pl.DataFrame(schema=query.collect_schema())
        yield from query.collect_batches(lazy=True)


class FileRows(NamedTuple):
    """The rows of a query that come from one Parquet or Arrow file."""

    query: pl.LazyFrame
    rows: range
    what: str


def scanned_in_groups(query: pl.LazyFrame, what: str, files: Sequence[FileRows]) -> Generator[pl.DataFrame]:
    """`scanned`, in less memory if the files that hold the query's rows have large row groups."""
    with reading(what):
        large = LARGE_GROUP / len(query.collect_schema())
    lengths = [len(file.rows) for file in files]
    if sum(lengths) > _GROUPS_AHEAD * large and max(lengths) > large:
        size = _group_rows(files[lengths.index(max(lengths))])
        if size > large:
            return _one_ahead(_groups(files, size))
    return scanned(query, what)


def _group_rows(file: FileRows) -> int:
    """The in-memory engine leaves each row group in a chunk of its own."""
    with reading(file.what):
        top = file.query.select(pl.nth(0)).slice(file.rows.start, _MOST_GROUP_ROWS).collect(engine="in-memory")
    return max(top.to_series().chunk_lengths())


def _groups(files: Sequence[FileRows], size: int) -> Iterator[pl.DataFrame]:
    for query, rows, what in files:
        with reading(what):
            yield from (query.slice(start, min(size, rows.stop - start)).collect() for start in rows[::size])


def _one_ahead(frames: Iterator[pl.DataFrame]) -> Generator[pl.DataFrame]:
    """Each frame, while the next is being read."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, frames, None)
        while (frame := coming.result()) is not None:
            coming = reader.submit(next, frames, None)
            yield frame
