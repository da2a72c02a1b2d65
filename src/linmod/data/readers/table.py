"""What every reader gives: named columns that are parsed on demand."""

import copy
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

import polars as pl

from linmod.data.ids import ROW_NAMES
from linmod.data.readers.evidence import (
    Conventions,
    Evidence,
    Reading,
    are_plain_words,
    examine,
    judge,
    trimmed,
    without,
)
from linmod.data.readers.file import DataFile
from linmod.data.readers.options import ReadOptions
from linmod.errors import LinmodError, listing, suggestion

_FEW_ROWS, _MANY_ROWS = 1000, 10_000
_INDEX = re.compile(r"Unnamed: 0(\.[0-9]+)*|\.\.\.1|__index_level_0__|__null_dask_index__")


class Column(NamedTuple):
    values: pl.Series
    doubt: str | None = None  # why no model may use it


class Table(ABC):
    """Subclasses call `name_columns` once they know the header."""

    conventions = Conventions()
    parses_text = False
    total_rows = 0  # left out, as far as the file has been read

    def __init__(self, file: DataFile, options: ReadOptions) -> None:
        self.file, self.options = file, options
        self.variable_labels: dict[str, str] = {}
        self.expected: Mapping[str, str] = {}  # the kinds that a model was fitted on

    def name_columns(self, header: Sequence[str], empty: Collection[int] = ()) -> None:
        """Give each column a name of its own. Those that have no name and seem `empty` are spare.

        The index of a saved frame names the rows. Any further one only counts them, and is no data.
        """
        given = [_tidy(name) for name in header]
        spare = {j for j in empty if not given[j]}
        first = next((j for j in range(len(given)) if j not in spare), 0)
        indexes = [j for j, name in enumerate(given) if _INDEX.fullmatch(name) or (j == first and not name)]
        if indexes and ROW_NAMES not in given:  # each saving puts a new index before the first one
            given[indexes.pop()] = ROW_NAMES
        counts, seen = Counter(given), Counter[str]()
        self.places: dict[str, int] = {}
        self.repeated: dict[str, list[str]] = {}
        for j, name in enumerate(given):
            seen[name] += 1
            own = f"column_{j + 1}" if not name else f"{name}_{seen[name]}" if counts[name] > 1 else name
            while own != name and (own in counts or own in self.places):
                own += "_"
            self.places[own] = j
            if name and counts[name] > 1:
                self.repeated.setdefault(name, []).append(own)
        self.spare = {name for name, j in self.places.items() if j in spare}
        self._counters = {name for name, j in self.places.items() if j in indexes} - self.spare
        # A repeated name stands for its columns, so that `.` cannot take them in unnoticed.
        shown = (given[j] or name for name, j in self.places.items() if j not in spare and j not in indexes)
        self.names = list(dict.fromkeys(shown))
        for name in self.options.named_columns:
            if name not in self.places:
                raise LinmodError(f"no column {name!r} in {self.file.name}. {suggestion(name, self.places, 'columns')}")

    def repetition(self, name: str) -> str:
        own = self.repeated[name]
        return (
            f"columns {listing(self.places[each] + 1 for each in own)} of {self.file.name} are all named {name!r}. "
            f"Rename them, or refer to them as {listing(own)}."
        )

    def require_distinct(self, names: Sequence[str]) -> None:
        for name in self.repeated.keys() & names:
            raise LinmodError(self.repetition(name))

    def expecting(self, kinds: Mapping[str, str]) -> Self:
        """The same table, with columns read as "text", "number", "date" or "datetime" where they can be."""
        other = copy.copy(self)
        other.expected = kinds
        return other

    def is_text(self, name: str) -> bool:
        return name in self.options.text or self.expected.get(name) == "text"

    @property
    @abstractmethod
    def row_count(self) -> int: ...

    @abstractmethod
    def columns(self, names: Sequence[str], as_given: bool = False) -> list[Column]:
        """`as_given` is for showing and copying: codes such as 007 stay text, and so does NA among words."""

    def everything(self, as_given: bool = False) -> list[Column]:
        columns = self.columns([name for name in self.places if as_given or name not in self._counters], as_given)
        return [each for each in columns if each.values.name not in self.spare or each.values.count()]

    def trimmed(self, name: str, raw: pl.Series) -> pl.Series:
        return trimmed(raw, ["NA", *self.options.missing_words(name)])

    def reading(self, name: str, evidence: Evidence, as_given: bool) -> Reading:
        reading = Reading() if self.is_text(name) else judge(name, evidence, self.conventions)
        if (as_given and "code" in evidence.traits) or (name == ROW_NAMES and reading.doubt):
            return Reading()
        if reading.dtype == pl.Date and self.expected.get(name) == "datetime":
            return Reading(reading.kind, pl.Datetime("us"))
        return reading

    def from_text(self, name: str, raw: pl.Series, as_given: bool) -> Column:
        """A whole column of cells, as the type that they spell."""
        is_repetitive = len(raw) <= _FEW_ROWS or raw[:_MANY_ROWS].n_unique() <= 0.8 * min(len(raw), _MANY_ROWS)
        if is_repetitive and (values := self._from_distinct(name, raw, as_given)) is not None:
            return Column(self.finished(name, values))
        text = self.trimmed(name, raw)
        evidence, parsed = (Evidence(), {}) if self.is_text(name) else examine(text)
        reading = self.reading(name, evidence, as_given)
        if as_given and reading.kind == "text":
            return Column(trimmed(raw).alias(name), reading.doubt)
        return Column(self.finished(name, reading.convert(text, parsed.get(reading.kind))), reading.doubt)

    def _from_distinct(self, name: str, raw: pl.Series, as_given: bool) -> pl.Series | None:
        """The same from each distinct cell once, where no count or row number matters."""
        distinct = raw if len(raw) <= _FEW_ROWS else raw.unique()
        if len(distinct) <= _FEW_ROWS:
            cells = set(distinct.to_list())
            if not self.options.missing_words(name) and are_plain_words(list(cells - {None, "", "NA"})):
                missing = [""] if as_given else ["", "NA"]
                return raw if cells.isdisjoint(missing) else without(raw, missing)
        if len(raw) <= _MANY_ROWS:
            return None
        text = self.trimmed(name, distinct)
        evidence, parsed = examine(text)
        reading = self.reading(name, evidence, as_given)
        if reading.doubt or (reading.kind == "text" and (as_given or text.str.contains("[0-9]").any())):
            return None
        values = reading.convert(text, parsed.get(reading.kind))
        return raw if values.equals(distinct) else raw.replace_strict(distinct, values, return_dtype=values.dtype)

    def from_typed(self, name: str, values: pl.Series) -> Column:
        """A column of a format that has types of its own."""
        values = self.finished(name, values)
        if name in self.options.text and not values.dtype.is_nested():
            values = values.alias("").cast(pl.String)
            values = values.str.strip_suffix(".0").alias(name)
        return Column(values)

    def finished(self, name: str, values: pl.Series) -> pl.Series:
        return self.options.without_codes(name, values).alias(name)


def pick(choice: str | int, names: Sequence[str], what: str, file: str) -> str:
    """One of a file's tables, by its name or its number from 1."""
    if isinstance(choice, str) and choice in names:
        return choice
    if str(choice).isdecimal() and 1 <= int(choice) <= len(names):
        return names[int(choice) - 1]
    raise LinmodError(f"{file} has no {what} {choice!r}. {suggestion(str(choice), names, what + 's')}")


def _tidy(name: str) -> str:
    """A name on one line, without the spaces around it."""
    return unicodedata.normalize("NFC", re.sub(r"\s*[\r\n]\s*|\u00a0", " ", name).strip().strip("\ufeff\u200b"))
