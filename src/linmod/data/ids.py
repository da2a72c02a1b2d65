"""What rows are called in tables and messages."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from linmod.arrays import Indices
from linmod.data.source import Source
from linmod.errors import LISTED, LinmodError, RowError, suggestion

ROW_NAMES = "rownames"


def id_column(source: Source, chosen: str | None) -> str | None:
    """The column that names rows, or None if they go by their numbers."""
    if chosen is None:
        return ROW_NAMES if source.has(ROW_NAMES) else source.labels
    if not isinstance(chosen, str):
        raise LinmodError(f"id must be a column's name, not {type(chosen).__name__}.")
    if not source.has(chosen):
        raise LinmodError(f"no column {chosen!r} for id. {suggestion(chosen, source.names, 'columns')}")
    return chosen


def row_ids(source: Source, column: str | None, positions: Indices) -> pl.Series:
    """The ids of the rows at these positions, as a series called "row"."""
    positions = np.asarray(positions, dtype=np.int64)
    if column is None:
        return pl.Series("row", positions + 1)
    return source.take([column], positions).to_series().alias("row")


@contextmanager
def naming_rows(source: Source, column: str | None) -> Iterator[None]:
    """Reword an error about rows with their ids."""
    try:
        yield
    except RowError as error:
        names = row_ids(source, column, np.array(error.positions[:LISTED])).to_list()
        raise LinmodError(error.worded(names)) from None
