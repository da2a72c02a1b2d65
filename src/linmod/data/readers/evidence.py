"""What a column of text really holds. The evidence merges, so a file of any size is judged by the same rules."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from linmod.data.readers.options import option
from linmod.data.readers.spelling import (
    CODE,
    DATE_KINDS,
    MARKERS,
    NUMBER,
    NUMBER_KINDS,
    PARSERS,
    UNIT,
    are_measurements,
    likely_kinds,
)
from linmod.errors import counted

_MOST_LEVELS = 20_000
_PROBED = 64
MARKER_SPELLINGS = {form for each in MARKERS for form in (each, each.upper(), each.title(), "NaN", "NaT")}


class Cell(NamedTuple):
    row: int  # from 0
    text: str

    def __str__(self) -> str:
        return f"{self.text[:60]!r} in row {self.row + 1:,}"


@dataclass(frozen=True)
class Conventions:
    """What settles a doubt: the caller's options, and what the rest of the file shows."""

    decimal: str | None = "."
    strict: bool = False  # the caller named the decimal mark
    trusts_point: bool = True  # with no other sign, 1.234 is not a thousand
    dates: str | None = None

    @property
    def knows_fractions(self) -> bool:
        return self.decimal is not None or self.trusts_point


@dataclass(frozen=True)
class Reading:
    """How to convert a column. If it has a doubt, it stays text, and no model may use it."""

    kind: str = "text"  # or a key of `PARSERS`
    dtype: pl.DataType = field(default_factory=pl.String)
    doubt: str | None = None

    def convert(self, text: pl.Series, parsed: pl.Series | None = None) -> pl.Series:
        if self.kind == "text":
            return text
        if self.dtype == pl.Int64:
            return text.cast(pl.Int64, strict=False)
        return (PARSERS[self.kind](without_markers(text)) if parsed is None else parsed).cast(self.dtype)


def trimmed(raw: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Without surrounding spaces, with one form for each accented letter, and with null for what is missing."""
    text = raw.alias("text").str.strip_chars()
    if text.str.len_bytes().sum() != text.str.len_chars().sum():
        text = text.str.strip_chars("\u200b\ufeff").str.normalize("NFC")
    return without(text, ["", *missing])


def without_markers(text: pl.Series) -> pl.Series:
    return without(text, list(MARKER_SPELLINGS))


def without(text: pl.Series, words: list[str]) -> pl.Series:
    found = text.is_in(words)
    return text.set(found.fill_null(False), None) if found.any() else text


@dataclass(frozen=True)
class Evidence:
    rows: int = 0
    values: int = 0  # neither blank nor a marker
    matches: Mapping[str, int] = field(default_factory=dict)  # by kind; exact if it is all the values
    failures: Mapping[str, Cell] = field(default_factory=dict)  # the first value that each kind cannot read
    splits: Mapping[str, Cell] = field(default_factory=dict)  # the first number and date with two readings
    units: Mapping[str, Cell] = field(default_factory=dict)  # "" for a bare number
    levels: Mapping[str, Cell] = field(default_factory=dict)
    traits: frozenset[str] = frozenset()  # "fraction", "clock", "code"

    def __add__(self, other: Evidence) -> Evidence:
        def earliest(first: Mapping[str, Cell], second: Mapping[str, Cell]) -> Mapping[str, Cell]:
            if len(first) > _MOST_LEVELS:
                return first
            return {**first, **{k: Cell(self.rows + row, text) for k, (row, text) in second.items() if k not in first}}

        return Evidence(
            self.rows + other.rows,
            self.values + other.values,
            {kind: self.matches.get(kind, 0) + other.matches.get(kind, 0) for kind in PARSERS},
            earliest(self.failures, other.failures),
            earliest(self.splits, other.splits),
            earliest(self.units, other.units),
            earliest(self.levels, other.levels),
            self.traits | other.traits,
        )


def _first(text: pl.Series, found: pl.Series) -> Cell:
    row = int(found.arg_true()[0])
    return Cell(row, text[row])


def _firsts(keys: pl.Series, text: pl.Series) -> dict[str, Cell]:
    rows = keys.arg_unique()[:_MOST_LEVELS]
    found = zip(keys.gather(rows), rows, text.gather(rows), strict=True)
    return {key: Cell(row, cell) for key, row, cell in found if key is not None}


def examine(trimmed_text: pl.Series) -> tuple[Evidence, dict[str, pl.Series]]:
    """The evidence in some rows, and the conversions that were made on the way."""
    text = without_markers(trimmed_text)
    count = len(text) - text.null_count()
    if not count:
        return Evidence(len(text)), {}
    present = text.drop_nulls()
    probe = present.gather_every(max(count // _PROBED, 1))
    kinds, start = likely_kinds(probe.unique().to_list()), _first(text, text.is_not_null())
    if "." in kinds and probe.str.contains(r"^[+-]?[0-9]+$").all():
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return _of_integers(text, count, start, whole), {}
    parsed: dict[str, pl.Series] = {}
    matches, failures = dict[str, int](), dict.fromkeys(PARSERS, start)
    for kind in kinds:
        # Once one kind reads every value, another matters only if it does too.
        if count in matches.values() and (missed := PARSERS[kind](probe).is_null()).any():
            failures[kind] = _first(text, text == probe.filter(missed)[0])
            continue
        parsed[kind] = PARSERS[kind](text)
        matches[kind] = len(text) - parsed[kind].null_count()
        if matches[kind] == count:
            del failures[kind]
        else:
            failures[kind] = _first(text, parsed[kind].is_null() & text.is_not_null())
    complete = {kind: values for kind, values in parsed.items() if kind not in failures}
    evidence = Evidence(len(text), count, matches, failures, _splits(text, complete), traits=frozenset({"fraction"}))
    if numeric := [complete[kind] for kind in NUMBER_KINDS if kind in complete]:
        code = {"code"} if text.str.contains(f"^(?:{CODE.pattern})").any() else set()
        return replace(evidence, units=_units(text, numeric[0]), traits=evidence.traits | code), complete
    if complete.keys() & DATE_KINDS:
        clock = {"clock"} if text.str.contains(":", literal=True).any() else set()
        return replace(evidence, traits=evidence.traits | clock), complete
    levels = _firsts(text, text)
    code = {"code"} if levels.keys() & {"T", "F"} else set()
    return replace(evidence, levels=levels, traits=evidence.traits | code), complete


def _of_integers(text: pl.Series, count: int, start: Cell, whole: pl.Series) -> Evidence:
    failures = {kind: start for kind in PARSERS if kind not in NUMBER_KINDS}
    units = {"": _first(text, whole != 0)} if (whole != 0).any() else {}
    traits = frozenset({"code"} if text.str.contains(r"^(0[0-9]|\+)").any() else ())
    return Evidence(len(text), count, dict.fromkeys(NUMBER_KINDS, count), failures, units=units, traits=traits)


def _splits(text: pl.Series, complete: Mapping[str, pl.Series]) -> dict[str, Cell]:
    splits = {}
    for what, kinds in (("number", NUMBER_KINDS), ("date", DATE_KINDS)):
        readings = [complete[kind] for kind in kinds if kind in complete]
        for other in readings[1:]:
            if (differs := readings[0] != other).any():
                splits[what] = _first(text, differs)
    return splits


def _units(text: pl.Series, values: pl.Series) -> dict[str, Cell]:
    signs = text.str.extract(UNIT).fill_null("")
    return _firsts(signs.set((values == 0).fill_null(True), None), text)


def judge(name: str, evidence: Evidence, conventions: Conventions) -> Reading:
    """The one reading that fits every value, or else text, with a doubt if text is unlikely to be meant."""
    if not evidence.values:
        return Reading(".", pl.Float64())
    number_kinds = [conventions.decimal] if conventions.strict and conventions.decimal else list(NUMBER_KINDS)
    ruled_out = {"dmy": "mdy", "mdy": "dmy"}.get(conventions.dates or "")
    date_kinds = [kind for kind in DATE_KINDS if kind != ruled_out]
    if fitting := [kind for kind in number_kinds if kind not in evidence.failures]:
        return _as_numbers(name, fitting, evidence, conventions)
    if fitting := [kind for kind in date_kinds if kind not in evidence.failures]:
        dtype = pl.Datetime("us") if "clock" in evidence.traits else pl.Date()
        if conventions.dates not in fitting and len(fitting) > 1 and "date" in evidence.splits:
            return Reading(
                doubt=f"column {name!r} has dates such as {evidence.splits['date']}, where the day or the month "
                f"could come first. Say which with {option('dates', 'dmy')} or {option('dates', 'mdy')}."
            )
        return Reading(conventions.dates if conventions.dates in fitting else fitting[0], dtype)
    if "logical" not in evidence.failures and evidence.levels.keys() not in ({"F"}, {"T"}):
        return Reading("logical", pl.Boolean())
    return Reading(doubt=_stray(name, evidence, number_kinds, date_kinds) or _near_twins(name, evidence.levels))


def _as_numbers(name: str, fitting: list[str], evidence: Evidence, conventions: Conventions) -> Reading:
    signs = [cell for sign, cell in evidence.units.items() if sign or "%" in evidence.units]
    if len(signs) > 1:
        return Reading(doubt=f"column {name!r} mixes units: {signs[0]} and {signs[1]}. Put its values in one unit.")
    kind = conventions.decimal if conventions.decimal in fitting else fitting[0]
    split = evidence.splits.get("number") if len(fitting) > 1 and conventions.decimal is None else None
    if split is not None and not (conventions.trusts_point and "." in split.text):
        return Reading(
            doubt=f"column {name!r} has numbers such as {split}, where the mark could separate thousands or "
            f"decimals. Name the decimal mark with {option('decimal', ',')} or {option('decimal', '.')}."
        )
    return Reading(str(kind), pl.Float64() if "fraction" in evidence.traits else pl.Int64())


def _stray(name: str, evidence: Evidence, number_kinds: list[str], date_kinds: list[str]) -> str | None:
    kind = max([*number_kinds, *date_kinds], key=lambda kind: evidence.matches.get(kind, 0))
    matched = evidence.matches.get(kind, 0)
    is_other_decimal = any(each not in evidence.failures for each in NUMBER_KINDS)
    if 2 * matched < evidence.values and not is_other_decimal and not are_measurements(list(evidence.levels)):
        return None
    kind = kind if matched else number_kinds[0]
    cell, others = evidence.failures[kind], evidence.values - matched - 1
    more = f" and {counted(others, 'more such value')}" if matched and others else ""
    return (
        f"column {name!r} holds {'numbers' if kind in NUMBER_KINDS else 'dates'}, but also {cell}{more}. "
        f"Correct the file; or make that missing with {option('na', cell.text[:60])}; "
        f"or, if these are categories, use {option('text', name)}."
    )


def are_plain_words(cells: Sequence[str]) -> bool:
    """Whether these distinct cells are text as they stand, with nothing to trim, convert or doubt."""
    is_tidy = all(cell.isprintable() and cell == unicodedata.normalize("NFC", cell.strip()) for cell in cells)
    words = [cell for cell in cells if cell.lower() not in MARKERS]
    return is_tidy and not likely_kinds(words) and len(set(map(_loosely, words))) == len(words)


def _loosely(level: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", level).casefold().removesuffix(".").split())


def _near_twins(name: str, levels: Mapping[str, Cell]) -> str | None:
    """Levels that differ only in letter case, width, spacing or a final full stop."""
    seen: dict[str, Cell] = {}
    for level, cell in levels.items():
        if (first := seen.setdefault(_loosely(level), cell)) is not cell:
            how = "letter case" if first.text.casefold() == level.casefold() else "case, spacing or punctuation"
            return (
                f"column {name!r} has {first} and {cell}, which differ only in {how}. "
                f"Spell them alike, or keep them apart with {option('text', name)}."
            )
    return None


def decimal_mark(rows: Sequence[Sequence[str]]) -> str | None:
    """The decimal mark that the first rows show, if they show just one."""
    marks: set[str] = set()
    for column in zip(*rows, strict=True):
        cells = [cell for cell in column if cell and cell.lower() not in MARKERS]
        if any("." in cell or "," in cell for cell in cells):
            fitting = [mark for mark, pattern in NUMBER.items() if all(pattern.match(cell[:400]) for cell in cells)]
            marks.update(fitting if len(fitting) == 1 else ())
    return marks.pop() if len(marks) == 1 else None
