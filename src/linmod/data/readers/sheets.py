"""Worksheets, through fastexcel."""

import io
from collections.abc import Sequence
from typing import Any

import polars as pl

from linmod.data.readers.evidence import Conventions
from linmod.data.readers.file import DataFile
from linmod.data.readers.layout import TOP_ROWS, Row, count_notes, find_layout
from linmod.data.readers.options import ReadOptions
from linmod.data.readers.table import Column, Table, pick
from linmod.errors import LinmodError
from linmod.threads import ordered_map


class SheetTable(Table):
    def __init__(self, file: DataFile, options: ReadOptions) -> None:
        super().__init__(file, options)
        self.conventions = Conventions(options.decimal or ".", bool(options.decimal), dates=options.dates)
        with file.reading("It may be damaged, cut short or protected by a password."):
            cells, numbers = _load(file, options.sheet)
        is_blank = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
        top = _rows(cells.slice(options.skip or 0, TOP_ROWS))
        layout = find_layout(top, file.name, has_title=options.skip is None)
        start = (options.skip or 0) + layout.header + 1
        blank = cells.select(is_blank).to_series()
        stop = int((~blank).arg_true()[-1]) + 1
        stop -= count_notes(
            _rows(cells[max(stop - TOP_ROWS, start) : stop]), top[layout.header + 1 :], layout, file.name
        )
        self._cells, self._numbers = (each[start:stop].filter(~blank[start:stop]) for each in (cells, numbers))
        self.name_columns(top[layout.header], [j for j, column in enumerate(self._cells) if not column.count()])

    @property
    def row_count(self) -> int:
        return self._cells.height

    def columns(self, names: Sequence[str], as_given: bool = False) -> list[Column]:
        return [self.from_text(name, self._exact(self.places[name]), as_given) for name in names]

    def _exact(self, place: int) -> pl.Series:
        """As text, fastexcel rounds numbers to nine decimals and gives every date a time."""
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


def _load(file: DataFile, sheet: str | int | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cells as text and as numbers, of the chosen sheet or else the first visible one with any."""
    import fastexcel

    whole = file.whole()
    content = whole.getvalue() if isinstance(whole, io.BytesIO) else whole.read_bytes()
    names = fastexcel.read_excel(content).sheet_names
    for name in names if sheet is None else [pick(sheet, names, "sheet", file.name)]:

        def load(dtype: Any, name: str = name) -> tuple[pl.DataFrame, bool]:
            loaded = fastexcel.read_excel(content).load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
            return loaded.to_polars() if loaded.width else pl.DataFrame(), loaded.visible == "visible"

        (cells, is_visible), (numbers, _) = ordered_map(load, ["string", "float"])
        if any(column.count() for column in cells) and (is_visible or sheet is not None):
            return cells, numbers
    raise LinmodError(f"{file.name} is empty." if sheet is None else f"sheet {sheet!r} of {file.name} is empty.")
