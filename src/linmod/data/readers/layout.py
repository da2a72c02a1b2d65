"""Finds a table among the titles and notes that surround it."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from linmod.data.readers.spelling import is_date, is_measure, is_number
from linmod.errors import LinmodError, warn

Row: TypeAlias = Sequence[str]  # trimmed cells; a blank one is ""

TOP_ROWS = 200  # the header lies among so many rows, and the notes among so many at the end
_JUDGED_ROWS = 12
_NOTE = re.compile(r"(?i)(data )?(sources?|notes?|footnotes?|quelle|fuente)\s*:|[*#†©]+\s+\S|```|.*:$|\(\d+ rows?\b")
_TOTAL = re.compile(r"(?i)(grand )?totals?:?")


def filled(row: Row) -> int:
    return len(row) - row.count("")


@dataclass(frozen=True)
class Layout:
    """What the first rows show of a table."""

    header: int
    width: int  # the columns in use
    measured: tuple[int, ...]  # the columns of numbers and dates

    def measures(self, row: Row) -> tuple[int, int]:
        """How many of the row's cells in measured columns are at home there, and how many are words."""
        cells = [row[j] for j in self.measured if j < len(row) and row[j]]
        at_home = sum(map(is_measure, cells))
        return at_home, len(cells) - at_home

    def is_sparse(self, row: Row) -> bool:
        return filled(row) <= max(self.width // 2, 1)


def find_layout(rows: Sequence[Row], name: str, has_title: bool = True) -> Layout:
    """The header is the fullest row above the first row of data."""
    places = [i for i, row in enumerate(rows) if filled(row)]
    if not places:
        raise LinmodError(
            f"{name} holds no table: {'it is blank' if has_title else 'nothing follows the skipped lines'}."
        )
    most = sorted(filled(rows[i]) for i in places)[-1 - len(places) // 4]
    full = [rows[i] for i in places if 2 * filled(rows[i]) > most]
    lower = full[len(full) // 2 :]
    judged = lower[:: max(len(lower) // _JUDGED_ROWS, 1)]
    columns = [[cell for cell in column if cell] for column in itertools.zip_longest(*judged, fillvalue="")]
    measured = tuple(j for j, cells in enumerate(columns) if 2 * sum(map(is_measure, cells)) > len(cells))
    layout = Layout(places[0], sum(map(bool, columns)), measured)
    return Layout(_header(rows, places, layout, name), layout.width, measured) if has_title else layout


def _header(rows: Sequence[Row], places: list[int], layout: Layout, name: str) -> int:
    def is_data(row: Row) -> bool:
        at_home, words = layout.measures(row)
        return at_home >= max(words, 1) and filled(row) > min(max(layout.width // 2, 2), layout.width - 1)

    first = next((i for i in places if is_data(rows[i])), None)
    if first is None:
        return next((i for i in places if not layout.is_sparse(rows[i])), places[0])
    above = [i for i in places if i < first]
    if all(layout.is_sparse(rows[i]) for i in above) and _are_periods(rows[first], layout):
        return first
    if not above:
        if all(is_number(cell) for cell in rows[first] if cell):
            raise LinmodError(
                f"{name} starts with numbers, and not with the names of its columns. Add a row of names, "
                "or pass skip=0 (--skip 0) if these are the names."
            )
        return first
    # Among rows as full as each other, a title is set off by a blank row, and units come after the names.
    sections = list(itertools.accumulate(not filled(row) for row in rows[:first]))

    def fullness(i: int) -> tuple[bool, int, int]:
        cells = set(rows[i]) - {""} if layout.is_sparse(list(set(rows[i]))) else rows[i]
        size = sum(map(bool, cells)) + (not rows[i][0] and all(rows[i][1:]))  # an index column has no name
        return not rows[i][0].startswith("# "), min(size, layout.width + 1), sections[i]

    return max(above, key=fullness)


def _are_periods(row: Row, layout: Layout) -> bool:
    """Whether the row names its measured columns by year or by date."""
    cells = [row[j] for j in layout.measured if j < len(row) and is_measure(row[j])]
    is_period = [re.fullmatch(r"(1[89]|2[01])\d\d", cell) or is_date(cell) for cell in cells]
    return len(set(cells)) == len(cells) > 1 and all(is_period)


def count_notes(last: Sequence[Row], first: Sequence[Row], layout: Layout, name: str | None) -> int:
    """How many of the `last` rows lie below the table, whose `first` rows show what its data looks like.

    A row that holds a measurement is data, unless it is labelled as a note or a total. With a `name`, leaving
    out a total gives a warning.
    """

    def label(row: Row) -> str:
        return next((cell for cell in row if cell), "")

    def is_bare(row: Row) -> bool:
        return layout.is_sparse(row) and not layout.measures(row)[0]

    def is_marked(row: Row) -> bool:
        return bool(_NOTE.match(label(row))) and (layout.is_sparse(row) or not layout.measures(row)[0])

    def is_wordy(row: Row) -> bool:
        return layout.width > 1 and (layout.measures(row)[1] > 0 or len(" ".join(row).split()) > 3)

    start = len(last)
    while start and (is_bare(last[start - 1]) or is_marked(last[start - 1])):
        start -= 1
    # Data may have bare rows of its own; then a note must say that it is one.
    body = [row for row in [*first[: -(len(last) - start) or None], *last[:start]] if filled(row)]
    is_unusual = bool(body) and start < len(last) and not any(map(is_bare, body))
    end = start
    while end < len(last) and not is_marked(last[end]):
        rest = last[end:]
        if is_unusual and any(map(is_wordy, itertools.takewhile(filled, rest) if filled(rest[0]) else ())):
            break
        if is_unusual and not filled(rest[0]):
            break
        end += 1
    while end and not filled(last[end - 1]):
        end -= 1
    if end > 1 and layout.measured and _TOTAL.fullmatch(word := label(last[end - 1])):
        others = [*first[: -(len(last) - end + 1)], *last[: end - 1]]
        if not any(word in row for row in others):
            end -= 1
            if name is not None:
                warn(
                    f"the last row of {name}, {word!r}, was left out as a total. If it is data, give it another label."
                )
    return len(last) - end
