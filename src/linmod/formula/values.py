"""What an expression evaluates to on a batch of rows. A missing number is NaN."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linmod.arrays import EXACT_INTEGERS, Indices, Mask, Vector
from linmod.errors import LinmodError, listing
from linmod.formula.tree import number_text

LOGICAL_LEVELS = ("FALSE", "TRUE")


@dataclass(slots=True, eq=False)
class Logical:
    """0, 1 or NaN for each row, or one such number for all rows."""

    values: Vector | float


@dataclass(slots=True, eq=False)
class Time:
    """Dates as days since 1970; times and durations as seconds."""

    values: Vector | float
    kind: str  # "date", "datetime" or "duration"


@dataclass(frozen=True)
class Contrast:
    kind: str = "treatment"  # or "sum", "helmert", "poly"
    base: int = 0  # the reference level of treatment contrasts; -1 is the last
    most: int | None = None  # keep only this many columns
    numbered: bool = False  # name columns by position instead of by level


@dataclass(slots=True, eq=False)
class Factor:
    """Codes into `levels`, with -1 for missing.

    Plain text is a factor that is not `declared`: its levels come in no order and differ between batches.
    """

    codes: Indices
    levels: Sequence[str]
    declared: bool = False
    ordered: bool = False
    contrast: Contrast | None = None

    def recoded(self, levels: Sequence[str], absent: int = -1) -> Indices:
        """The codes into other levels, with `absent` for a value that is not among them."""
        if levels == self.levels:
            return self.codes
        place = {level: i for i, level in enumerate(levels)}
        return np.array([*(place.get(level, absent) for level in self.levels), -1]).take(self.codes)

    def counts(self) -> dict[str, int]:
        """Rows per level, empty levels included."""
        counts = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        return dict(zip(self.levels, counts.tolist(), strict=True))


@dataclass(slots=True, eq=False)
class Basis:
    """Several numeric columns from one expression, such as `poly(x, 2)`."""

    columns: list[Vector]
    suffixes: Sequence[str]


@dataclass(slots=True, eq=False)
class Constants:
    """A vector that does not run along the rows, such as `c(1, 2)`."""

    items: Sequence[float | str]


type Value = Vector | float | str | Logical | Time | Factor | Basis | Constants | None


def describe(value: Value) -> str:
    """The value's type, for messages."""
    if isinstance(value, Factor):
        return "a factor" if value.declared else "text"
    names = {str: "text", Logical: "logical", Time: "a date or time", Basis: "several columns"}
    names |= {Constants: "a list of constants", type(None): "NULL"}
    return names.get(type(value), "numeric")


def numbers(value: Value) -> Vector | float:
    """The value as numbers, as arithmetic sees it."""
    if isinstance(value, np.ndarray | float):
        return value
    if isinstance(value, Logical | Time):
        return value.values
    if isinstance(value, Basis) and len(value.columns) == 1:
        return value.columns[0]
    message = f"numbers are needed here, but this is {describe(value)}"
    if isinstance(value, Factor):
        message += f" ({listing(map(repr, value.levels[:4]))})"
        if value.declared:
            message += ". If these are a survey file's value labels, read it with labels=False to keep the codes"
    raise LinmodError(message + ".")


def is_per_row(value: Value) -> bool:
    inner = value.values if isinstance(value, Logical | Time) else value
    return isinstance(inner, np.ndarray | Factor | Basis)


def is_missing(value: Value) -> Mask:
    if isinstance(value, Factor):
        return value.codes < 0
    if isinstance(value, Basis):
        return np.asarray(np.isnan(value.columns).any(axis=0))
    if value is None or isinstance(value, str | Constants):
        return np.asarray(False)
    return np.asarray(np.isnan(numbers(value)))


def take(value: Value, rows: Indices | slice) -> Value:
    """The value on some of its rows."""
    if isinstance(value, np.ndarray):
        return value[rows] if isinstance(rows, slice) else value.take(rows)
    if isinstance(value, Factor):
        return replace(value, codes=value.codes[rows])
    if isinstance(value, Basis):
        return Basis([column[rows] for column in value.columns], value.suffixes)
    if isinstance(value, Logical | Time) and isinstance(value.values, np.ndarray):
        return replace(value, values=value.values[rows])
    return value


def label(item: float | str, kind: str = "") -> str:
    """The level that a constant, or a time of this kind, stands for."""
    if isinstance(item, str):
        return item
    if kind in ("date", "datetime") and abs(item) < 1e12:
        return str(np.datetime64(int(item), "D" if kind == "date" else "s")).replace("T", " ")
    # R keeps 15 digits, which would make one level of neighbouring 16-digit codes.
    return number_text(item, 17 if 1e15 <= abs(item) < EXACT_INTEGERS else 15)


def as_factor(value: Value) -> Factor:
    """Any column as a factor, with the levels that this batch has."""
    if isinstance(value, Factor):
        return value
    column = numbers(value)
    if not isinstance(column, np.ndarray):
        raise LinmodError("a column is needed here, but this is a single value.")
    if isinstance(value, Logical):
        return Factor(np.fmax(column, -1).astype(np.intp), LOGICAL_LEVELS, declared=True)
    distinct = np.unique(column)
    distinct = distinct[~np.isnan(distinct)]
    kind = value.kind if isinstance(value, Time) else ""
    return with_labels(find(column, distinct), [label(item, kind) for item in distinct.tolist()])


def with_labels(codes: Indices, labels: Sequence[str]) -> Factor:
    """A declared factor, in which levels with the same label become one."""
    factor, levels = Factor(codes, tuple(labels)), tuple(dict.fromkeys(labels))
    return Factor(factor.recoded(levels), levels, declared=True)


def find(column: Vector, distinct: Vector) -> Indices:
    """The place of each value among sorted distinct ones, or -1."""
    if not len(distinct):
        return np.full(len(column), -1)
    low, span = distinct[0], distinct[-1] - distinct[0]
    if span <= len(column) and (distinct == np.floor(distinct)).all():
        # Whole numbers in a short range: a table is many times faster than a binary search.
        table = np.zeros(int(span) + 1, dtype=np.intp)
        table[(distinct - low).astype(np.intp)] = np.arange(len(distinct))
        places = table.take((column - low).astype(np.intp), mode="clip")
    else:
        places = np.searchsorted(distinct, column)
    return np.where(distinct.take(places, mode="clip") == column, places, -1)


# Signs sort before digits and letters, in the order of the Unicode collation algorithm.
_SIGNS = "\t\n\r _-–—,;:!?.'’\"()[]{}§@*/\\&#%`^°+±<=>|~≤≥¢$£¥€"
_RANKS = {ord(sign): chr(rank) for rank, sign in enumerate(_SIGNS)}
_RANKS |= str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "đ": "d", "ð": "d", "ł": "l", "ı": "i"})


def sort_key(text: str) -> tuple[str, str, str]:
    """Alphabetical order; accents and then case (lower first) only break ties."""
    accented = letters = text.casefold()
    if not text.isascii():
        accented = unicodedata.normalize("NFKD", accented)
        letters = "".join(char for char in accented if not unicodedata.combining(char))
    return letters.translate(_RANKS), accented, text.swapcase()


def in_order(levels: Iterable[str], declared: bool) -> tuple[str, ...]:
    return tuple(levels if declared else sorted(levels, key=sort_key))


def add_counts(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    return first | {key: first.get(key, 0) + count for key, count in second.items()}
