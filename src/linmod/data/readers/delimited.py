"""CSV and its kin. Blocks are parsed on all cores, and only an untidy block pays for its untidiness."""

import csv
import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from linmod.arrays import Indices
from linmod.data.readers import records as blocking
from linmod.data.readers.dialect import sniff
from linmod.data.readers.evidence import Conventions, Evidence, Reading, decimal_mark, examine, trimmed
from linmod.data.readers.file import DataFile
from linmod.data.readers.gathering import Gathering
from linmod.data.readers.layout import TOP_ROWS, Row, count_notes, filled
from linmod.data.readers.options import ReadOptions, option
from linmod.data.readers.parsing import Guess, Parser, guess
from linmod.data.readers.records import Block, Records, rewritten, split_rows
from linmod.data.readers.spelling import CODE
from linmod.data.readers.table import Column, Table
from linmod.data.readers.text import Text
from linmod.data.readers.totals import find_totals
from linmod.errors import LinmodError
from linmod.threads import ordered_map

_PARALLEL_ROWS = 20_000


class _OddRow(Exception):
    """The place in its block of a row with the wrong number of fields, that number, and its text."""


class DelimitedTable(Table):
    parses_text = True

    def __init__(self, file: DataFile, options: ReadOptions) -> None:
        super().__init__(file, options)
        self._text = Text(file, options.encoding)
        self._dialect = dialect = sniff(self._text, options)
        self._width = len(dialect.header)
        self._first = list(zip(*dialect.rows, strict=True)) or [()] * self._width
        self.name_columns(dialect.header, [j for j, cells in enumerate(self._first) if not any(cells)])
        decimal = options.decimal or ("." if dialect.sep == "," else decimal_mark(dialect.rows[:50]))
        self.conventions = Conventions(decimal, bool(options.decimal), dialect.sep != ";", options.dates)
        self._evidence: dict[str, Evidence] = {}
        self._holds: dict[str, bool] = {}
        # What the first pass to the end shows:
        self._rows: int | None = None
        self._last: Sequence[Row] | None = None
        self._totals: Indices | None = None

    @property
    def row_count(self) -> int:
        while self._rows is None or self._finds_totals():
            self._rows = sum(rows for rows, _ in self._parsed([], {}))
        return self._rows

    def columns(self, names: Sequence[str], as_given: bool = False) -> list[Column]:
        if not names:
            return []
        found = self._gathered(names, self._guesses(names, as_given))
        if self._finds_totals():
            return self.columns(names, as_given)
        texts = [name for name in names if found[name].dtype == pl.String]
        run = ordered_map if len(texts) > 1 and self.row_count > _PARALLEL_ROWS else map
        read = dict(zip(texts, run(lambda name: self.from_text(name, found[name], as_given), texts), strict=True))
        return [read.get(name) or Column(self.finished(name, found[name])) for name in names]

    def _gathered(self, names: Sequence[str], guesses: Mapping[str, Guess]) -> dict[str, pl.Series]:
        """Whole columns. One that has numbers in some blocks and text in others is read again, as text."""
        columns: list[Gathering] = []
        count = self.file.size / blocking.BLOCK_BYTES
        for rows, pieces in self._parsed(names, guesses):
            columns = columns or [Gathering(int(1.25 * rows * count) if count > 2 else 0) for _ in names]
            for column, piece in zip(columns, pieces, strict=True):
                column.add(piece)
        wholes = zip(names, map(Gathering.whole, columns), strict=True)
        found = {name: values for name, values in wholes if values is not None}
        mixed = [name for name in names if name not in found]
        return found | self._gathered(mixed, {}) if mixed else found

    def _finds_totals(self) -> bool:
        """Look for totals once, when the last rows are known. Later passes leave them out."""
        if self._totals is not None:
            return False

        def load(places: list[int]) -> list[pl.Series]:
            names = [name for name, j in self.places.items() if j in places]
            return list(self._gathered(names, self._guesses(names, False)).values())

        self._totals, dialect, decimal = np.empty(0, np.intp), self._dialect, self.conventions.decimal
        self._totals = find_totals(dialect.rows, self._last or [], dialect.layout, decimal, load, self.file.name)
        self.total_rows += len(self._totals)
        return len(self._totals) > 0

    def batches(self, columns: Sequence[str], as_given: bool = False) -> Iterator[pl.DataFrame]:
        """At least one frame, all of the same types, in bounded memory.

        Columns that start as plain numbers are Float64 and cost no pass of their own; the others cost one, once.
        `as_given` keeps integers and codes, and leaves doubtful columns as text instead of refusing them.
        """
        self.require_distinct(columns)
        guesses = {name: guess._replace(dtype=pl.Float64()) for name, guess in self._guesses(columns, as_given).items()}
        guesses = self._holding(guesses) if as_given else guesses
        readings = self._readings([name for name in columns if name not in guesses], as_given)
        for rows, found in self._parsed(columns, guesses):
            converted = []
            for name, values in zip(columns, found, strict=True):
                if values.dtype == pl.String:
                    readings[name] = readings.get(name) or self._late_reading(name)
                    if as_given and readings[name].kind == "text":
                        converted.append(trimmed(values).alias(name))
                        continue
                    values = readings[name].convert(self.trimmed(name, values))
                converted.append(self.finished(name, values.cast(pl.Float64) if name in guesses else values))
            yield pl.DataFrame(converted) if converted else pl.DataFrame(height=rows)

    def _holding(self, guesses: Mapping[str, Guess]) -> dict[str, Guess]:
        """Those that hold in the whole file, which is far quicker to try than to examine each cell as text."""
        if untried := [name for name in guesses if name not in self._holds]:
            failed: set[str] = set()
            for _, found in self._parsed(untried, {name: guesses[name] for name in untried}):
                failed.update(name for name, values in zip(untried, found, strict=True) if values.dtype == pl.String)
            self._holds.update({name: name not in failed for name in untried})
        return {name: each for name, each in guesses.items() if self._holds[name]}

    def _readings(self, names: Sequence[str], as_given: bool) -> dict[str, Reading]:
        if unknown := [name for name in names if name not in self._evidence and not self.is_text(name)]:
            totals = [Evidence()] * len(unknown)
            for _, found in self._parsed(unknown, {}):
                seen = [examine(self.trimmed(name, raw))[0] for name, raw in zip(unknown, found, strict=True)]
                totals = [total + more for total, more in zip(totals, seen, strict=True)]
            self._evidence.update(zip(unknown, totals, strict=True))
        readings = {name: self.reading(name, self._evidence.get(name, Evidence()), as_given) for name in names}
        for reading in () if as_given else readings.values():
            if reading.doubt:
                raise LinmodError(reading.doubt)
        return readings

    def _late_reading(self, name: str) -> Reading:
        """For a column that has already been handed out as numbers."""
        reading = self._readings([name], False)[name]
        if not reading.dtype.is_numeric():
            cell = self._evidence[name].failures["."]
            raise LinmodError(
                f"column {name!r} starts with numbers, but has {cell}. "
                f"If it holds categories, use {option('text', name)}."
            )
        return reading

    def _guesses(self, names: Sequence[str], as_given: bool) -> dict[str, Guess]:
        guesses = {}
        for name in itertools.filterfalse(self.is_text, names):
            cells = self._first[self.places[name]]
            found = guess(cells, self.options.missing_words(name), self.conventions)
            if found and not (as_given and (found.dtype == pl.Int64 or any(map(CODE.match, cells)))):
                guesses[name] = found
        return guesses

    def _parsed(self, names: Sequence[str], guesses: Mapping[str, Guess]) -> Iterator[tuple[int, list[pl.Series]]]:
        """Each block's row count and columns: numbers where the guess held, and otherwise raw text."""
        by_place = {self.places[name]: each for name, each in guesses.items()}
        parser = Parser(self._width, [self.places[name] for name in names], by_place, self.conventions)
        parse, start = partial(self._parse_block, parser), 0
        coming = blocking.blocks(self._text, self._dialect.start, self._dialect.sep)
        try:
            first = next(coming)
            parsed = [parse(first)] if first.is_last else ordered_map(parse, itertools.chain([first], coming))
            if first.is_last:
                self._finds_totals()
            for count, found in parsed:
                self.file.verify()
                yield _without_rows(self._totals, start, count, found)
                start += count
        except _OddRow as error:
            place, fields, text = error.args
            remedy = "Put quotes around values that contain the separator"
            raise LinmodError(
                f"row {start + place + 1:,} of {self.file.name} has {fields} fields, but there are {self._width} "
                f"column names: {text[:80]!r}. {remedy if fields > self._width else 'Write NA for gaps'}, "
                "or set sep or skip if the header was not found."
            ) from None
        except csv.Error as error:
            raise LinmodError(f"cannot read {self.file.name}: {error}. The file may be cut short.") from None
        self._rows = start - (0 if self._totals is None else len(self._totals))

    def _parse_block(self, parser: Parser, block: Block) -> tuple[int, list[pl.Series]]:
        records = Records(block.content, self._dialect.sep)
        is_whole = len(parser.places) == self._width and parser.guesses and not block.is_last
        if is_whole and records.sep != " " and records.has_regular_quotes:
            # Polars refuses long rows by itself when it parses every column.
            found = parser.as_guessed(records)
            if found and not _may_have_blank_rows(found):
                return len(found[0]), found
        with self._text.decoding():
            records = self._checked(records, block.is_last)
            found = parser.columns(records) if parser.places else []
        if found and len(found[0]) != len(records.ends):
            raise LinmodError(f"cannot tell where the rows of {self.file.name} end. Save it again as CSV.")
        if found and not _may_have_blank_rows(found):
            return len(found[0]), found
        kept = pl.Series(~records.blank(self._width))
        return int(kept.sum()), found if kept.all() else [series.filter(kept) for series in found]

    def _checked(self, records: Records, is_last: bool) -> Records:
        """The block as regular records, without the notes at its end."""
        sep, is_open = records.sep, is_last and not records.block.endswith((b"\n", b"\r")) and len(records.ends) > 1
        is_cut = is_open and bool(records.fields[-1] < self._width <= records.fields[:-1].min())
        if not records.is_regular or records.fields.max(initial=0) > self._width:
            records = rewritten(records.block.decode(), sep, self._width)
        if is_last:
            records = self._without_notes(records, is_cut)
        # Between spaces, a short row does not show which of its values is missing.
        odd = (records.fields != self._width) & ~records.blank(2) if sep == " " else records.fields > self._width
        if odd.any():
            place = int(np.argmax(odd))
            text = records.text(place, place + 1).decode().strip()
            raise _OddRow(place - int(records.blank(self._width)[:place].sum()), records.fields[place], text)
        return records

    def _without_notes(self, records: Records, is_cut: bool) -> Records:
        count, dialect = len(records.ends), self._dialect
        last = dialect.rows
        if not dialect.is_whole or len(last) != count or records.fields.max(initial=0) > self._width:
            tail = records.text(max(count - TOP_ROWS, 0), count).decode()
            last = [list(map(str.strip, row)) for row in split_rows(tail, records.sep)]
        notes, totals = count_notes(last, dialect.rows, dialect.layout, self.file.name if self._last is None else None)
        if self._last is None:
            self.total_rows = totals
        self._last = last[: len(last) - notes]
        if is_cut and not notes and filled(last[-1]):
            raise LinmodError(
                f"{self.file.name} seems cut short: it stops in the middle of the row "
                f"{records.text(count - 1, count).decode().strip()[:80]!r}. "
                "Get a fresh copy, or complete or delete that row."
            )
        return Records(records.text(0, count - notes), records.sep) if notes else records


def _without_rows(rows: Indices | None, start: int, count: int, block: list[pl.Series]) -> tuple[int, list[pl.Series]]:
    """A block's row count and columns, without those of the table's `rows` that lie in it."""
    if rows is None or not len(rows):
        return count, block
    kept = np.setdiff1d(np.arange(count), rows - start)
    return len(kept), [each.gather(kept) for each in block]


def _may_have_blank_rows(columns: Sequence[pl.Series]) -> bool:
    if any(each.dtype != pl.String and not each.has_nulls() for each in columns):
        return False
    return all(each.has_nulls() or (each.str.strip_chars() == "").any() for each in columns)
