"""Data files as sources."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from linmod.arrays import Indices
from linmod.data.frame import FrameSource
from linmod.data.output import Output
from linmod.data.readers.delimited import DelimitedTable
from linmod.data.readers.file import TEXT, WORKBOOK, DataFile
from linmod.data.readers.options import ReadOptions
from linmod.data.readers.table import Column, Table
from linmod.errors import LinmodError, warn
lazy from linmod.data.readers.columnar import ColumnarTable
lazy from linmod.data.readers.r_files import RTable
lazy from linmod.data.readers.sheets import SheetTable
lazy from linmod.data.readers.surveys import SurveyTable

type Location = str | os.PathLike[str] | DataFile

_MOST_WARNINGS = 5


def open_table(path: Location, **read_options: Any) -> Table:
    """The reader for a file's format. It has read the header, and as little else as the format allows."""
    options = ReadOptions.checked(read_options)
    file = path if isinstance(path, DataFile) else DataFile.at(path)
    format = file.format()
    _require_applicable(options, format, file.name)
    if format == TEXT:
        return DelimitedTable(file, options)
    if format == WORKBOOK:
        return SheetTable(file, options)
    if format in ("Parquet", "Arrow"):
        return ColumnarTable(file, options, format)
    if format.startswith("an R"):
        return RTable(file, options, is_workspace=format == "an R workspace")
    return SurveyTable(file, options, format)


def _require_applicable(options: ReadOptions, format: str, name: str) -> None:
    is_cells = format in (TEXT, WORKBOOK)
    applies = {
        "sep": format == TEXT,
        "sheet": format == WORKBOOK or format.startswith("an R"),
        "encoding": format not in (WORKBOOK, "Parquet", "Arrow", "SPSS portable"),
    } | dict.fromkeys(("decimal", "skip", "dates"), is_cells)
    for option in options.given:
        if not applies.get(option, True):
            raise LinmodError(f"the option {option} does not apply to {name}, which is {format}. Leave it out.")


def _usable(column: Column) -> pl.Series:
    if column.doubt:
        raise LinmodError(column.doubt)
    return column.values


class FileStore:
    borrowed = False

    def __init__(self, table: Table) -> None:
        self.table, self.names = table, table.names

    @property
    def row_count(self) -> int:
        return self.table.row_count

    def load(self, names: Sequence[str]) -> list[pl.Series]:
        self.table.require_distinct(names)
        return [_usable(column) for column in self.table.columns(names)]

    def beside(self, table: pl.DataFrame) -> pl.DataFrame:
        return _frame(self.table.everything(as_given=True)).with_columns(table)


class FileSource(FrameSource):
    """A file whose columns are parsed when they are first used, and then kept."""

    def __init__(self, table: Table) -> None:
        super().__init__(FileStore(table), Output())
        self.table = table
        self._available |= table.places.keys()
        self._shown: dict[str, pl.Series] = {}
        self.paths = () if table.file.path is None else (table.file.path,)
        self.read_options = table.options.given
        self.variable_labels = table.variable_labels
        self.parses_text = table.parses_text

    def take(self, columns: Sequence[str], positions: Indices) -> pl.DataFrame:
        """A column that only names rows may be doubtful, and keeps its leading zeros."""
        self.table.require_distinct(columns)
        new = [name for name in columns if name not in self._series and name not in self._shown]
        self._shown.update({each.values.name: each.values for each in self.table.columns(new, as_given=True)})
        return pl.DataFrame([(self._series | self._shown)[name] for name in columns])[positions]

    def total_rows(self) -> int:
        return self.table.total_rows

    def fingerprints(self) -> list[tuple[int, str]]:
        return [self.table.file.fingerprint() for _ in self.paths]

    def _verify(self, columns: Sequence[str]) -> None:
        """Nobody else holds the parsed columns, so they need no checksums."""

    def expecting(self, kinds: Mapping[str, str]) -> FileSource:
        """The same file, read to match the columns that a model was fitted on."""
        return FileSource(self.table.expecting(kinds))


def file_source(path: Location, **read_options: Any) -> FileSource:
    return FileSource(open_table(path, **read_options))


def read_file(path: Location, **read_options: Any) -> pl.DataFrame:
    """Every column. A doubtful one stays text, with a warning."""
    table = open_table(path, **read_options)
    columns = table.everything()
    doubts = [
        *map(table.repetition, table.repeated),
        *(f"{each.doubt} It was read as it is." for each in columns if each.doubt),
    ]
    for doubt in doubts[:_MOST_WARNINGS]:
        warn(doubt)
    if len(doubts) > _MOST_WARNINGS:
        warn(f"{len(doubts) - _MOST_WARNINGS} more columns are doubtful. linmod.describe(path) lists them all.")
    return _frame(columns)


def _frame(columns: Sequence[Column]) -> pl.DataFrame:
    def without_nan(values: pl.Series) -> pl.Series:
        return values.fill_nan(None) if values.dtype.is_float() and math.isnan(values.sum()) else values

    return pl.DataFrame([without_nan(column.values) for column in columns])
