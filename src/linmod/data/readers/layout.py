"""Finds a table among the titles and notes that surround it."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from linmod.data.readers.spelling import is_date, is_measure, is_number
from linmod.errors import LinmodError, warn

type Row = Sequence[str]  # trimmed cells; a blank one is ""

TOP_ROWS = 200  # the header lies among so many rows, and the notes among so many at the end
_JUDGED_ROWS = 12
_NAMED_NOTE = re.compile(r"(?i)(data )?(sources?|notes?|footnotes?|quelle|fuente)\s*:")
_NOTE = re.compile(rf"{_NAMED_NOTE.pattern}|[*#†©]+\s+\S|```|.*:$|\(\d+ rows?\b")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt):?")
_BELOW_TOTAL = re.compile(r"(?i)(average|mean|median|count):?")
_FRACTION = re.compile(r"-?[0-9]*[.,][0-9]+")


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
    sizes = list(map(filled, rows))
    places = [i for i, size in enumerate(sizes) if size]
    if not places:
        raise LinmodError(
            f"{name} holds no table: {'it is blank' if has_title else 'nothing follows the skipped lines'}."
        )
    most = sorted(sizes)[-1 - len(places) // 4]
    full = [rows[i] for i in places if 2 * sizes[i] > most]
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
    are_titles = all(layout.is_sparse(rows[i]) for i in above)
    if _are_periods(rows[first], layout):
        # Group names such as "Place,Sales," leave gaps above the years.
        are_groups = all(any(j and not any(rows[i][j : j + 1]) for j in layout.measured) for i in above)
        if are_titles or (are_groups and not any(_are_periods(row, layout) for row in rows[first + 1 : first + 4])):
            return first
    if not above or (are_titles and layout.width > 1 and not filled(rows[first - 1]) and rows[above[-1]][0]):
        _require_names(rows[first], rows[first + 1 :], name)
        # "Sales by shop, 2024" above the names looks just like names above a row with a word for its number.
        below = next((i for i in places if i > first), first)
        if layout.measures(rows[below])[1] == len(layout.measured) and not _recurs(rows[below], rows[below + 1 :]):
            warn(
                f"{_quoted(rows[first])} in {name} was taken for the names of the columns. If it is a title, "
                f"and {_quoted(rows[below])} are the names, pass skip={below} (--skip {below})."
            )
        return first
    return above[0] if len(above) == 1 else _fullest(rows, above, first, layout, name)


def _fullest(rows: Sequence[Row], above: list[int], first: int, layout: Layout, name: str) -> int:
    """The names, among several rows `above` the `first` that is plainly data."""
    # Among rows as full as each other, a title is set off by a blank row, and units come after the names.
    sections = list(itertools.accumulate(not filled(row) for row in rows[:first]))

    def fullness(i: int) -> tuple[bool, int]:
        cells = set(rows[i]) - {""} if layout.is_sparse(list(set(rows[i]))) else rows[i]
        size = sum(map(bool, cells)) + (not rows[i][0] and all(rows[i][1:]))  # an index column has no name
        return not rows[i][0].startswith(("# ", "```")), min(size, layout.width + 1)

    def could_be_names(i: int) -> bool:
        names_measures = layout.measures(rows[i])[1] == len(layout.measured) and len(rows[i]) >= layout.width
        fewest = min(2, layout.width - 1) if names_measures else max(layout.width - 1, 2)
        return filled(rows[i]) >= fewest and fullness(i)[0]

    # Below such a row, one that holds values is data with a word among its numbers.
    names = next(filter(could_be_names, above), first)
    above = [i for i in above if i <= names or not _holds_values(rows[i], rows[first:], layout)]
    header = max(above, key=lambda i: (*fullness(i), sections[i]))
    rival = max(above, key=fullness)
    # One word in place of its numbers is all that may set a first row of data apart from a row of names.
    has_one_word = len({rows[header][j] for j in layout.measured if j < len(rows[header])}) == 1
    if has_one_word and header - 1 in above and could_be_names(header - 1):
        rival = header - 1
    if rival != header and not any(map(is_measure, rows[rival])):
        warn(
            f"{_quoted(rows[rival])} in {name} was taken for a title, and {_quoted(rows[header])} for the names of "
            f"the columns. If the first are the names, pass skip={rival} (--skip {rival})."
        )
    return header


def _quoted(row: Row) -> str:
    return repr(", ".join(filter(None, row))[:60])


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    """Whether one of the row's words comes again in its column, in a row that is not a copy of it."""
    words = [(j, cell) for j, cell in enumerate(row) if cell and not is_measure(cell)]
    return any(j < len(other) and other[j] == cell and other != row for j, cell in words for other in below)


def _holds_values(row: Row, below: Sequence[Row], layout: Layout) -> bool:
    return (layout.measures(row)[0] > 0 and not _are_periods(row, layout)) or _recurs(row, below)


def _require_names(row: Row, below: Sequence[Row], name: str) -> None:
    """Columns may be named 1, 2, 3 beside a word, but hardly 0.455, or as one of their own categories."""
    if all(is_number(cell) for cell in row if cell) or any(map(_FRACTION.fullmatch, row)) or _recurs(row, below):
        raise LinmodError(
            f"{name} starts with numbers, and not with the names of its columns: {_quoted(row)}. Add a row of names, "
            "or if these are the names, pass the number of lines above them, as in skip=0 (--skip 0)."
        )


def _are_periods(row: Row, layout: Layout) -> bool:
    """Whether the row names its measured columns by year or by date."""
    cells = [row[j] for j in layout.measured if j < len(row) and is_measure(row[j])]
    is_period = [re.fullmatch(r"(1[89]|2[01])\d\d", cell) or is_date(cell) for cell in cells]
    return len(set(cells)) == len(cells) > 1 and all(is_period)


def count_notes(last: Sequence[Row], first: Sequence[Row], layout: Layout, name: str | None) -> tuple[int, int]:
    """How many of the `last` rows lie below the table, and how many of those are totals.

    The `first` rows show what data looks like. A row that holds a measurement is data, unless it is labelled as a note
    or a total. With a `name`, leaving out a total, or a note that could be a row of data, gives a warning.
    """

    def label(row: Row) -> str:
        return next((cell for cell in row if cell), "")

    def is_bare(row: Row) -> bool:
        return layout.is_sparse(row) and not layout.measures(row)[0]

    def has_values(row: Row) -> bool:
        return not layout.is_sparse(row) and layout.measures(row)[0] > 0

    def is_marked(row: Row) -> bool:
        if not has_values(row):
            return bool(_NOTE.match(label(row)))
        # "Source: ONS, 2024" has one value, and is a note unless the data is worded like that too.
        is_named = _NAMED_NOTE.match(label(row)) and not _NAMED_NOTE.match(label(next(filter(any, first), row)))
        return bool(is_named) and layout.measures(row)[0] == 1

    def is_wordy(row: Row) -> bool:
        is_misplaced = filled(row) == layout.measures(row)[1] == 1 and label(row)[0].isalpha()
        return layout.width > 1 and (is_misplaced or any(len(cell.split()) > 3 for cell in row))

    def left_out(row: Row, what: str) -> None:
        if name is not None:
            warn(f"{_quoted(row)} at the end of {name} was left out as {what}")

    start = len(last)
    while start and (is_bare(last[start - 1]) or is_marked(last[start - 1])):
        start -= 1
    # Data may have bare rows of its own; then a note must say that it is one.
    body = [row for row in [*first[: -(len(last) - start) or None], *last[:start]] if start < len(last) and any(row)]
    is_unusual = bool(body) and not any(map(is_bare, body))
    is_double_spaced = start > 2 and not any(map(filled, last[start - 2 :: -2]))
    margin = min((row.index(label(row)) for row in body), default=0) if is_unusual else 0
    end = start
    while end < len(last) and not is_marked(last[end]):
        is_at_margin = any(last[end][: margin + 1])
        if is_unusual and is_at_margin and any(map(is_wordy, itertools.takewhile(filled, last[end:]))):
            if not layout.measures(last[end])[1]:
                left_out(last[end], "a note. If it is data, write NA in its empty cells.")
            break
        if is_unusual and not filled(last[end]) and not (is_double_spaced and any(map(filled, last[end : end + 2]))):
            break
        end += 1
    for row in filter(has_values, last[end:]):
        left_out(row, "a note. If it is data, give it another label.")
    while end and not filled(last[end - 1]):
        end -= 1
    total = end - 1
    while total > 0 and _BELOW_TOTAL.fullmatch(label(last[total])):
        total -= 1
    if total > 0 and layout.measured and _TOTAL.fullmatch(word := label(last[total])):
        others = [*first[: total - len(last)], *last[:total]]
        if not any(word in row for row in others):
            for row in last[total:end]:
                left_out([label(row)], "a total. If it is data, give it another label.")
            return len(last) - total, end - total
    return len(last) - end, 0
