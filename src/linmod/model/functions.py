"""Public functions on data and model files."""

import os
from collections.abc import Sequence
from typing import Any, Literal

import polars as pl

from linmod.data.inputs import as_source
from linmod.data.output import Table
from linmod.model.model import Model
lazy from linmod.data.files import read_file
lazy from linmod.overview.correlations import correlation_table
lazy from linmod.overview.describe import describe_columns, table_of
lazy from linmod.overview.dummies import with_dummies
lazy from linmod.saving.load import load as load_fit


def read(
    path: str | os.PathLike[str],
    na: Any = None,
    labels: bool = True,
    sheet: str | int | None = None,
    *,
    sep: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    skip: int | None = None,
    dates: Literal["dmy", "mdy", "ymd"] | None = None,
    text: str | Sequence[str] | None = None,
    **unknown: Any,
) -> pl.DataFrame:
    """Read delimited text, Parquet, Arrow, Excel, SPSS, Stata, SAS or R data. Few files need an option.

    A column that is ambiguous stays text, and a warning says why.

    Args:
        path: The file, which may be compressed.
        na: Further codes for missing: a value, a list, or a dict of them by column.
        labels: Whether a survey column whose values all have labels becomes a factor.
        sheet: A worksheet, or a data frame in an .RData file, by name or by number from 1.
        sep: The separator: a character, "tab" or "space".
        decimal: The decimal mark.
        encoding: The text's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        skip: How many lines stand above the column names.
        dates: The order of day, month and year, where the dates do not show it.
        text: Columns to keep as text, whatever they look like.
    """
    options = {"sep": sep, "decimal": decimal, "encoding": encoding, "skip": skip, "dates": dates, "text": text}
    return read_file(path, na=na, labels=labels, sheet=sheet, **options, **unknown)


def describe(data: Any, *, id: str | None = None, **read_options: Any) -> Table:
    """A first look, with one row per column: its type, missing values, quartiles, frequencies, extremes and suspects.

    `id` is the column that names the rows of the extremes. For a path, the options of `read` apply.
    """
    source = as_source(data, **read_options)
    return source.output.table(table_of(describe_columns(source, id)))


def correlations(
    data: Any,
    columns: Sequence[str] | None = None,
    *,
    missing: Literal["pairwise", "complete"] = "pairwise",
    **read_options: Any,
) -> Table:
    """Pearson's correlations of the numeric and logical columns, or of those named.

    Each pair uses the rows that have both values; with `missing="complete"`, the rows that have them all.
    """
    return correlation_table(as_source(data, **read_options), columns, missing)


def dummies(
    data: Any, columns: str | Sequence[str] | None = None, *, drop_first: bool = False, **read_options: Any
) -> Table:
    """The data with each text column, or each one named, replaced by a 0/1 column for each level.

    Models make their own; this is for other tools. `drop_first` leaves out the reference level.
    """
    return with_dummies(as_source(data, **read_options), columns, drop_first)


def load(path: str | os.PathLike[str]) -> Model:
    """A model that `.save()` wrote. It predicts, and answers everything else that needs no rows."""
    return Model(load_fit(path))
