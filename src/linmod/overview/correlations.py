"""Pearson's correlations in one pass, from the cross-products of shifted columns."""

from collections.abc import Sequence
from functools import partial
from operator import add

import numpy as np
import polars as pl

from linmod.arrays import Matrix, Vector
from linmod.data.output import PandasOutput, Table
from linmod.data.source import Batch, Source
from linmod.errors import LinmodError, choose
from linmod.formula.values import Factor, numbers
from linmod.overview.columns import chosen

MOST_COLUMNS = 5000
_CACHED_CELLS = 100_000


def correlation_table(given: Source, columns: Sequence[str] | None, missing: str) -> Table:
    is_complete = choose("missing", missing, ("pairwise", "complete")) == "complete"
    source, names = chosen(given, columns, ("number", "logical"))
    if not 0 < len(names) <= MOST_COLUMNS:
        raise LinmodError(f"correlations need from 1 to {MOST_COLUMNS:,} numeric columns, not {len(names):,}.")
    table = given.output.matrix(correlation_matrix(source, names, is_complete), names, names)
    if isinstance(given.output, PandasOutput):
        return table
    heading = "column"
    while heading in names:
        heading += "_"
    return table.insert_column(0, pl.Series(heading, names))


def correlation_matrix(source: Source, names: Sequence[str], complete_rows: bool = False) -> Matrix:
    """NaN where a pair has under two rows, or a column does not vary on them."""
    head = source.head(names)
    for name in names:
        if isinstance(head[name], Factor):
            raise LinmodError(f"column {name!r} is not numeric. Leave it out, or make 0/1 columns with dummies().")
    centers = _some_values(names, head)
    if np.isnan(centers).any():
        centers = source.fold(names, partial(_some_values, names), lambda a, b: np.where(np.isnan(a), b, a))
    count, sums, squares, products = source.fold(names, partial(_sums, names, centers, complete_rows), add)
    with np.errstate(all="ignore"):
        spread = squares - sums**2 / count
        deviation = np.sqrt(np.where(spread > 1e-13 * squares, spread, np.nan))
        matrix = np.clip((products - sums * sums.T / count) / (deviation * deviation.T), -1, 1)
    np.fill_diagonal(matrix, np.where(np.isnan(matrix.diagonal()), np.nan, 1))
    return np.asarray(matrix)


def _some_values(names: Sequence[str], batch: Batch) -> Vector:
    """A middling value of each column, which is as good a shift as the mean."""
    finite = (values[np.isfinite(values)] for values in (np.asarray(numbers(batch[name])) for name in names))
    return np.array([np.sort(values)[len(values) // 2] if len(values) else np.nan for values in finite])


def _sums(names: Sequence[str], centers: Vector, complete_rows: bool, batch: Batch) -> Matrix:
    """For each pair (j, k), over the rows that have both: n, Σ xⱼ, Σ xⱼ² and Σ xⱼxₖ."""
    columns, width = [np.asarray(numbers(batch[name])) for name in names], len(names)
    total, step = np.zeros((4, width, width)), max(_CACHED_CELLS // width, 2048)
    buffer = np.empty((width, min(step, batch.size)))
    with np.errstate(all="ignore"):
        for start in range(0, batch.size, step):
            block = buffer[:, : batch.size - start]
            for row, column, center in zip(block, columns, centers, strict=True):
                np.subtract(column[start : start + step], center, out=row)
            if complete_rows:
                block = block[:, ~np.isnan(block).any(axis=0)]
            _add_block(total, block)
    return total


def _add_block(total: Matrix, block: Matrix) -> None:
    sums = block.sum(axis=1)
    if not np.isnan(sums).any():
        products = block @ block.T
        parts = [block.shape[1], sums[:, None], products.diagonal()[:, None], products]
    else:
        absent = np.isnan(block)
        block[absent], present = 0, 1.0 - absent
        parts = [present @ present.T, block @ present.T, block**2 @ present.T, block @ block.T]
    for running, part in zip(total, parts, strict=True):
        running += part
