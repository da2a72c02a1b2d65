"""Hands a block of records to Polars, with the columns that start as plain numbers typed as such."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from linmod.data.readers.evidence import MARKER_SPELLINGS, Conventions, trimmed, without_markers
from linmod.data.readers.records import Records
from linmod.data.readers.spelling import PLAIN

_MATCHED_CELLS = 8  # enough to tell numbers from dates, which have the same characters


class Guess(NamedTuple):
    dtype: pl.DataType
    markers: list[str]  # the words for missing: first those that were seen, then those of the option `na`


def guess(cells: Sequence[str], missing: Sequence[str], conventions: Conventions) -> Guess | None:
    """The type of a column that starts with these cells, if they are plain numbers."""
    distinct = dict.fromkeys(cells)
    markers = sorted(distinct.keys() & MARKER_SPELLINGS) + [word for word in missing if word in distinct]
    for word in ("", *markers):
        distinct.pop(word, None)
    signs = "".join(distinct).encode().translate(None, b"+-0123456789")
    is_plain = not signs.translate(None, f"{conventions.decimal or '.'}eE".encode())
    if not (distinct and is_plain and all(map(PLAIN.fullmatch, list(distinct)[:_MATCHED_CELLS]))):
        return None
    if signs and not conventions.knows_fractions:
        return None
    return Guess(pl.Float64() if signs else pl.Int64(), markers + list(missing))


@dataclass(frozen=True)
class Parser:
    """Gives numbers where a guess holds for the whole block, and otherwise the cells as they stand."""

    width: int
    places: Sequence[int]
    guesses: Mapping[int, Guess]
    conventions: Conventions

    def columns(self, records: Records) -> list[pl.Series]:
        if self.guesses and (found := self.as_guessed(records)):
            return found
        try:
            cells = zip(self.places, self._read(records, {}), strict=True)
        except pl.exceptions.ComputeError:
            records.block.decode()  # names the cause, if it is the encoding
            raise
        return [self._plain(raw, self.guesses[j]) if j in self.guesses else raw for j, raw in cells]

    def as_guessed(self, records: Records) -> list[pl.Series] | None:
        """None if Polars refuses a cell or a row."""
        has_points = self.conventions.decimal == "," and b"." in records.block
        if self.conventions.decimal == records.sep or (has_points and b"\0" in records.block):
            return None
        if has_points:  # Polars would take them for decimal marks too, so they are hidden from it
            records = Records(records.block.replace(b".", b"\0"), records.sep)
        try:
            found = self._read(records, self.guesses)
        except pl.exceptions.PolarsError:
            return None
        return [
            each.str.replace_all("\0", ".", literal=True) if has_points and each.dtype == pl.String else each
            for each in found
        ]

    def _read(self, records: Records, guesses: Mapping[int, Guess]) -> list[pl.Series]:
        schema: dict[str, pl.DataType] = dict.fromkeys(map(str, range(self.width)), pl.String())
        schema |= {str(j): each.dtype for j, each in guesses.items()}
        keys = list(map(str, self.places))
        if not records.block:
            return [pl.Series(key, [], schema[key]) for key in keys]
        # Polars skips blank lines at the start, and takes some first bytes for a sign of compression.
        needs_lead = records.block[:1] in b"\r\n(x"
        query = pl.scan_csv(
            b"0\n" + records.block if needs_lead else records.block,
            has_header=False,
            separator=records.sep,
            quote_char='"' if records.has_quotes else None,
            schema=schema,
            null_values={str(j): each.markers[0] for j, each in guesses.items() if each.markers} or None,
            decimal_comma=self.conventions.decimal == "," and bool(guesses),
            missing_columns="insert",
            raise_if_empty=False,
        )
        # Joining the chunks while they are in cache spares every later pass hundreds of them.
        return query.select(keys).collect()[int(needs_lead) :].rechunk().get_columns()

    def _plain(self, raw: pl.Series, guessed: Guess) -> pl.Series:
        """The cells as numbers if they are plain but for spaces and markers, and otherwise as they are."""
        kinds = (pl.Int64, pl.Float64) if self.conventions.knows_fractions else (pl.Int64,)
        for needs_cleaning in (False, True):
            text = without_markers(trimmed(raw, guessed.markers)) if needs_cleaning else raw
            text = text.str.replace_many([".", ","], ["x", "."]) if self.conventions.decimal == "," else text
            for kind in kinds:
                if (values := text.cast(kind, strict=False)).null_count() == text.null_count():
                    return values
        return raw
