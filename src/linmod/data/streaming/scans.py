"""The rows of a Polars query, a few frames at a time."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import polars as pl

from linmod.errors import LinmodError

# A scan keeps about ten row groups ready. Past this many cells in each, we ask for them one by one instead.
LARGE_GROUP = 2_500_000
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


def group_rows(query: pl.LazyFrame, what: str) -> int:
    """The rows in a file's first row group, which is what the first frame of a scan holds."""
    with closing(scanned(query.select(pl.nth(0)).head(_MOST_GROUP_ROWS), what)) as frames:
        return next((frame.height for frame in frames if frame.height), 0)


def windows(query: pl.LazyFrame, start: int, stop: int, size: int) -> Iterator[pl.LazyFrame]:
    """At least one slice of the query."""
    return (query.slice(low, min(size, stop - low)) for low in range(start, max(stop, start + 1), size))


def one_ahead(queries: Iterable[tuple[pl.LazyFrame, str]]) -> Generator[pl.DataFrame]:
    """Each query's result, while the next is being read."""

    def collect(query: pl.LazyFrame, what: str) -> pl.DataFrame:
        with reading(what):
            return query.collect()

    with ThreadPoolExecutor(1) as reader:
        coming = []
        for query, what in queries:
            coming.append(reader.submit(collect, query, what))
            if len(coming) > 1:
                yield coming.pop(0).result()
        if coming:
            yield coming.pop().result()
