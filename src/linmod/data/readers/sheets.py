"""Worksheets, through fastexcel."""

import io
from collections.abc import Sequence
from typing import Literal, NamedTuple

import fastexcel
import polars as pl

from linmod.data.readers.evidence import Conventions, decimal_mark
from linmod.data.readers.file import DataFile
from linmod.data.readers.layout import TOP_ROWS, Row, count_notes, find_layout
from linmod.data.readers.options import ReadOptions
from linmod.data.readers.spelling import is_measure
from linmod.data.readers.table import Column, Table, pick
from linmod.data.readers.totals import find_totals
from linmod.errors import LinmodError, warn
from linmod.threads import ordered_map

_REMEDY = "It may be damaged, cut short or protected by a password."
_FEWEST_WORDS = 20  # a column of so many may be a list rather than notes


class _Sheet(NamedTuple):
    """fastexcel gives a column one type, and rounds numbers to nine decimals as text; so each cell is here twice."""

    cells: pl.DataFrame
    numbers: pl.DataFrame

    def filter(self, kept: pl.Series) -> _Sheet:
        return self if kept.all() else _Sheet(self.cells.filter(kept), self.numbers.filter(kept))

    @property
    def is_notes(self) -> bool:
        cells, *others = [column.drop_nulls() for column in self.cells if column.count()]
        return not others and 2 * sum(map(is_measure, cells[:_FEWEST_WORDS])) < len(cells) < _FEWEST_WORDS


class SheetTable(Table):
    def __init__(self, file: DataFile, options: ReadOptions) -> None:
        super().__init__(file, options)
        with file.reading(fastexcel.FastExcelError, remedy=_REMEDY):
            cells, numbers = _chosen(file, options.sheet)
        top = _rows(cells.slice(options.skip or 0, TOP_ROWS))
        layout = find_layout(top, file.name, has_title=options.skip is None)
        start, first = (options.skip or 0) + layout.header + 1, top[layout.header + 1 :]
        is_filled = cells.select(pl.any_horizontal(pl.all().str.contains(r"\S")).fill_null(False)).to_series()
        stop = int(is_filled.arg_true()[-1]) + 1
        last = _rows(cells[max(stop - TOP_ROWS, start) : stop])
        notes, labelled = count_notes(last, first, layout, file.name)
        rows = slice(start, stop - notes)
        sheet = _Sheet(cells[rows], numbers[rows]).filter(is_filled[rows])
        last = last[: len(last) - notes]
        totals = find_totals(first, last, layout, options.decimal, lambda js: list(sheet.cells[:, js]), file.name)
        self.total_rows = labelled + len(totals)
        self._cells, self._numbers = sheet.filter(pl.repeat(True, len(sheet.cells), eager=True).scatter(totals, False))
        self.name_columns(top[layout.header], [j for j, column in enumerate(self._cells) if not column.count()])
        # Where fractions were typed with a comma, a typed 1.500 may be a thousand.
        decimal = options.decimal or (None if decimal_mark(first[:50]) == "," else ".")
        self.conventions = Conventions(decimal, bool(options.decimal), decimal is not None, options.dates)

    @property
    def row_count(self) -> int:
        return self._cells.height

    def columns(self, names: Sequence[str], as_given: bool = False) -> list[Column]:
        return [self._column(name, self.places[name], as_given) for name in names]

    def _column(self, name: str, place: int, as_given: bool) -> Column:
        cells, numbers = self._cells.to_series(place), self._numbers.to_series(place)
        is_plain = numbers.count() == cells.count() > 0 and not cells.is_in(["true", "false"]).any()
        if as_given or self.is_text(name) or self.conventions.decimal != "." or not is_plain:
            return self.from_text(name, self._exact(place), as_given)
        whole = numbers.cast(pl.Int64, strict=False)
        return Column(self.finished(name, whole if whole.equals(numbers) else numbers))

    def _exact(self, place: int) -> pl.Series:
        """The cells as text, with every digit, and without the midnight that fastexcel adds to a date."""
        cell, number = pl.col("cell"), pl.col("number")
        shown = cell.cast(pl.Float64, strict=False)
        text = pl.when(shown != number).then(number.cast(pl.String)).otherwise(cell)
        if self.options.decimal == ",":  # the option is about numbers that were typed as text
            text = pl.when(shown.is_not_null()).then(text.str.replace(".", ",", literal=True)).otherwise(text)
        elif self._cells.to_series(place).str.contains(r"^\s*-?[0-9]+,[0-9]+\s*$").any():
            # Beside a typed 2,5 the number 1.234 must not pass for a thousand.
            text = text.str.replace(r"^-?[0-9]+\.[0-9]{3}$", "${0}0")
        pair = pl.DataFrame({"cell": self._cells.to_series(place), "number": self._numbers.to_series(place)})
        return pair.select(text.str.strip_suffix(" 00:00:00")).to_series()


def _rows(cells: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip().removesuffix(" 00:00:00") for cell in row] for row in cells.iter_rows()]


def _chosen(file: DataFile, choice: str | int | None) -> _Sheet:
    """That sheet, or else the first visible one that holds more than a few lines of notes."""
    whole = file.whole()
    content = whole.getvalue() if isinstance(whole, io.BytesIO) else whole.read_bytes()
    names, notes = fastexcel.read_excel(content).sheet_names, dict[str, _Sheet]()
    for name in names if choice is None else [pick(choice, names, "sheet", file.name)]:
        sheet, is_visible = _load(content, name)
        if not any(map(pl.Series.count, sheet.cells)) or not (is_visible or choice is not None):
            continue
        if sheet.is_notes:
            notes[name] = sheet
            continue
        if notes:
            warn(
                f"sheet {next(iter(notes))!r} of {file.name} was taken for notes, and {name!r} was read. "
                "Choose another with sheet= (--sheet)."
            )
        return sheet
    if notes:
        return next(iter(notes.values()))
    raise LinmodError(f"{file.name} is empty." if choice is None else f"sheet {choice!r} of {file.name} is empty.")


def _load(content: bytes, name: str) -> tuple[_Sheet, bool]:
    """The sheet, and whether it is visible."""

    def load(dtype: Literal["string", "float"]) -> tuple[pl.DataFrame, bool]:
        loaded = fastexcel.read_excel(content).load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        return loaded.to_polars() if loaded.width else pl.DataFrame(), loaded.visible == "visible"

    dtypes: list[Literal["string", "float"]] = ["string", "float"]
    (cells, is_visible), (numbers, _) = ordered_map(load, dtypes)
    return _Sheet(cells, numbers), is_visible
