"""CSV and its kin. Blocks are parsed on all cores, and only an untidy block pays for its untidiness."""

import csv
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from linmod.data.readers import records as blocking
from linmod.data.readers.dialect import Text, sniff
from linmod.data.readers.evidence import (
    Conventions,
    Evidence,
    Reading,
    decimal_mark,
    examine,
    option,
    trimmed,
    without_markers,
)
from linmod.data.readers.file import DataFile
from linmod.data.readers.gathering import Gathering
from linmod.data.readers.layout import TOP_ROWS, count_notes, filled
from linmod.data.readers.options import ReadOptions
from linmod.data.readers.records import Records, rewritten, split_rows
from linmod.data.readers.spelling import CODE, MARKERS
from linmod.data.readers.table import Column, Table
from linmod.errors import LinmodError
from linmod.threads import ordered_map

_INTEGER = re.compile(r"[+-]?[0-9]{1,15}")
_PLAIN = {mark: re.compile(rf"[+-]?([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][+-]?[0-9]+)?") for mark in ".,"}


class _Guess(NamedTuple):
    """A column whose first rows are plain numbers, which Polars can parse at full speed."""

    dtype: pl.DataType
    marker: str | None


class _OddRow(Exception):
    """The place in its block of a row with the wrong number of fields, that number, and its text."""


class DelimitedTable(Table):
    parses_text = True

    def __init__(self, file: DataFile, options: ReadOptions) -> None:
        super().__init__(file, options)
        self._dialect = dialect = sniff(Text.of(file, options.encoding), options)
        self._text = dialect.text
        self._width = len(dialect.header)
        self._first = list(zip(*dialect.rows, strict=True)) or [()] * self._width
        self.name_columns(dialect.header, [j for j, cells in enumerate(self._first) if not any(cells)])
        decimal = options.decimal or ("." if dialect.sep == "," else decimal_mark(dialect.rows[:50]))
        self.conventions = Conventions(decimal, bool(options.decimal), dialect.sep != ";", options.dates)
        self._rows: int | None = None
        self._evidence: dict[str, Evidence] = {}
        self._is_warned = False

    @property
    def row_count(self) -> int:
        return sum(rows for rows, _ in self._parsed([], {})) if self._rows is None else self._rows

    def columns(self, names: Sequence[str], as_given: bool = False) -> list[Column]:
        if not names:
            return []
        found = self._gathered(names, self._guesses(names, as_given))
        if mixed := [name for name in names if name not in found]:
            found |= self._gathered(mixed, {})

        def whole(name: str) -> Column:
            values = found[name]
            is_text = values.dtype == pl.String
            return self.from_text(name, values, as_given) if is_text else Column(self.finished(name, values))

        return list((ordered_map if self.row_count > 20_000 else map)(whole, names))

    def _gathered(self, names: Sequence[str], guesses: Mapping[str, _Guess]) -> dict[str, pl.Series]:
        columns: list[Gathering] = []
        for rows, pieces in self._parsed(names, guesses):
            blocks = self.file.size / blocking.BLOCK_BYTES
            columns = columns or [Gathering(int(1.25 * rows * blocks) if blocks > 2 else 0) for _ in names]
            for column, piece in zip(columns, pieces, strict=True):
                column.add(piece)
        wholes = zip(names, map(Gathering.whole, columns), strict=True)
        return {name: values for name, values in wholes if values is not None}

    def batches(self, columns: Sequence[str], as_given: bool = False) -> Iterator[pl.DataFrame]:
        """At least one frame, all of the same types, in bounded memory.

        Columns that start as plain numbers are Float64 and cost no pass of their own; the others cost one, once.
        `as_given` keeps integers and codes, and leaves doubtful columns as text instead of refusing them.
        """
        self.require_distinct(columns)
        guesses = {} if as_given else self._guesses(columns, False)
        guesses = {name: guess._replace(dtype=pl.Float64()) for name, guess in guesses.items()}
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

    def _guesses(self, names: Sequence[str], as_given: bool) -> dict[str, _Guess]:
        guesses = {}
        for name in names:
            cells = set(self._first[self.places[name]][: 4 * TOP_ROWS // 5]) - {""}
            missing = self.options.missing_words(name)
            odd = list(itertools.filterfalse(_PLAIN[self.conventions.decimal or "."].fullmatch, cells))
            is_marked = all(cell.lower() in MARKERS or cell in missing for cell in odd)
            is_code = as_given and any(map(CODE.match, cells))
            if self.is_text(name) or len(odd) == len(cells) or not is_marked or is_code:
                continue
            cells.difference_update(odd)
            if all(map(_INTEGER.fullmatch, cells)):
                if not as_given:
                    guesses[name] = _Guess(pl.Int64(), min(odd, default=None))
            elif self._parses_fractions and not all(cell.lstrip("+-").isdigit() for cell in cells):
                guesses[name] = _Guess(pl.Float64(), min(odd, default=None))
        return guesses

    @property
    def _parses_fractions(self) -> bool:
        return self.conventions.decimal is not None or self.conventions.trusts_point

    def _parsed(self, names: Sequence[str], guesses: Mapping[str, _Guess]) -> Iterator[tuple[int, list[pl.Series]]]:
        """Each block's row count and columns: numbers where the guess held, and otherwise raw text."""
        rows, parse = 0, partial(self._parse_block, names, guesses)
        with self._text.lines(self._dialect.lines_above) as stream:
            blocks = blocking.blocks(stream, self._dialect.sep, self.file.name)
            try:
                first = next(blocks)
                for count, found in (
                    [parse(first)] if first[1] else ordered_map(parse, itertools.chain([first], blocks))
                ):
                    rows += count
                    self.file.verify()
                    yield count, found
            except _OddRow as error:
                place, fields, text = error.args
                remedy = "Put quotes around values that contain the separator"
                raise LinmodError(
                    f"row {rows + place + 1:,} of {self.file.name} has {fields} fields, but there are {self._width} "
                    f"column names: {text[:80]!r}. {remedy if fields > self._width else 'Write NA for gaps'}, "
                    "or set sep or skip if the header was not found."
                ) from None
            except csv.Error as error:
                raise LinmodError(f"cannot read {self.file.name}: {error}. The file may be cut short.") from None
        self._rows = rows

    def _parse_block(
        self, names: Sequence[str], guesses: Mapping[str, _Guess], item: tuple[bytes, bool]
    ) -> tuple[int, list[pl.Series]]:
        block, is_last = item
        records = Records(block, self._dialect.sep)
        is_whole = len(names) == self._width and guesses and not is_last and records.sep != " "
        if is_whole and records.has_regular_quotes:
            # Polars refuses long rows by itself when it parses every column.
            found = self._typed(records, names, guesses)
            if found and not _may_have_blank_rows(found):
                return len(found[0]), found
        records = self._checked(records, is_last)
        found = self._converted(records, names, guesses) if names else []
        if found and len(found[0]) != len(records.ends):
            raise LinmodError(f"cannot tell where the rows of {self.file.name} end. Save it again as CSV.")
        if found and not _may_have_blank_rows(found):
            return len(found[0]), found
        kept = pl.Series(~records.blank(self._width))
        return int(kept.sum()), found if kept.all() else [series.filter(kept) for series in found]

    def _checked(self, records: Records, is_last: bool) -> Records:
        """The block as regular UTF-8 records, without the notes at its end."""
        sep, is_cut = records.sep, is_last and not records.block.endswith((b"\n", b"\r"))
        if not self._text.is_recoded and np.frombuffer(records.block, np.uint8).max(initial=0) > 127:
            records = Records(self._text.decode(records.block).encode(), sep)
        is_cut = is_cut and len(records.ends) > 1 and records.fields[-1] < self._width <= records.fields[:-1].min()
        if sep == " " or not records.is_regular or records.fields.max(initial=0) > self._width:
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
        for size in (4, TOP_ROWS):  # most tables end in plain data, which a few rows show
            tail = records.text(max(count - size, 0), count).decode()
            last = [[cell.strip() for cell in row] for row in split_rows(tail, records.sep)]
            name = None if self._is_warned or size < TOP_ROWS else self.file.name
            if not (notes := count_notes(last, dialect.rows, dialect.layout, name)):
                break
        self._is_warned = True
        if is_cut and not notes and filled(last[-1]):
            raise LinmodError(
                f"{self.file.name} seems cut short: it stops in the middle of the row {','.join(last[-1])[:80]!r}. "
                "Get a fresh copy, or complete or delete that row."
            )
        return Records(records.text(0, count - notes), records.sep) if notes else records

    def _converted(self, records: Records, names: Sequence[str], guesses: Mapping[str, _Guess]) -> list[pl.Series]:
        if guesses and (found := self._typed(records, names, guesses)):
            return found
        raw = self._read(records, names, {})
        return [self._plain(name, each) if name in guesses else each for name, each in zip(names, raw, strict=True)]

    def _typed(self, records: Records, names: Sequence[str], guesses: Mapping[str, _Guess]) -> list[pl.Series] | None:
        has_points = self.conventions.decimal == "," and b"." in records.block
        if self.conventions.decimal == records.sep or (has_points and b"\0" in records.block):
            return None
        if has_points:  # Polars would take them for decimal marks too, so they are hidden from it
            records = Records(records.block.replace(b".", b"\0"), records.sep)
        try:
            found = self._read(records, names, guesses)
        except pl.exceptions.PolarsError:
            return None
        return [
            each.str.replace_all("\0", ".", literal=True) if has_points and each.dtype == pl.String else each
            for each in found
        ]

    def _read(self, records: Records, names: Sequence[str], guesses: Mapping[str, _Guess]) -> list[pl.Series]:
        keys = {name: f"c{self.places[name]}" for name in names}
        schema: dict[str, pl.DataType] = dict.fromkeys((f"c{j}" for j in range(self._width)), pl.String())
        schema |= {keys[name]: guess.dtype for name, guess in guesses.items()}
        if not records.block:
            return [pl.Series(key, [], schema[key]) for key in keys.values()]
        # Polars skips blank lines at the start, and takes some first bytes for a sign of compression.
        needs_lead = records.block[:1] in b"\r\n(x"
        frame = pl.scan_csv(
            b"0\n" + records.block if needs_lead else records.block,
            has_header=False,
            separator=records.sep,
            quote_char='"' if records.has_quotes else None,
            schema=schema,
            null_values={keys[name]: guess.marker for name, guess in guesses.items() if guess.marker} or None,
            decimal_comma=self.conventions.decimal == "," and bool(guesses),
            missing_columns="insert",
            raise_if_empty=False,
        )
        # Joining the chunks while they are in cache spares every later pass hundreds of them.
        return frame.select(*keys.values()).collect()[int(needs_lead) :].rechunk().get_columns()

    def _plain(self, name: str, raw: pl.Series) -> pl.Series:
        """The cells as numbers if they are plain but for spaces and markers, and otherwise as they are."""
        kinds = (pl.Int64, pl.Float64) if self._parses_fractions else (pl.Int64,)
        is_comma = self.conventions.decimal == ","
        for needs_cleaning in (False, True):
            text = without_markers(self.trimmed(name, raw)) if needs_cleaning else raw
            text = text.str.replace_many([".", ","], ["x", "."]) if is_comma else text
            for kind in kinds:
                if (values := text.cast(kind, strict=False)).null_count() == text.null_count():
                    return values
        return raw


def _may_have_blank_rows(columns: Sequence[pl.Series]) -> bool:
    if any(each.dtype != pl.String and not each.has_nulls() for each in columns):
        return False
    return all(each.has_nulls() or (each.str.strip_chars() == "").any() for each in columns)
