"""What the start of a text file shows: its separator, header and first rows."""

import itertools
import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace

from linmod.data.readers.layout import TOP_ROWS, Layout, Row, filled, find_layout
from linmod.data.readers.options import ReadOptions
from linmod.data.readers.records import split_rows
from linmod.data.readers.spelling import is_measure
from linmod.data.readers.text import LONGEST_RECORD, Text

_SEPARATORS = "\t;|,"
_TOP_BYTES = 1 << 18
_FEWEST_ROWS = 20
_SNIFFED_ROWS = 60
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_LABEL = re.compile(r"#|\w+:")  # before the names in "# y x" and "Data: y x"
# As R's write.table starts: names in quotes between spaces, or one above a row's name and its value.
_QUOTED_NAMES = re.compile(r'"[^"\n]*"(?:(?: "[^"\n]*")+|\r?\n"[^"\n]*" (?:"[^"\n]*"|[^\s"]+))\r?\n')
_SPACED_NUMBERS = re.compile(r" *+(?:[-+]?[0-9.]++(?:[eE][-+]?[0-9]+)?(?: ++|$)){2,}")


@dataclass(frozen=True)
class Dialect:
    sep: str
    header: Row  # one name for each field
    start: int  # the bytes of UTF-8 before the first row of data
    rows: list[Row]  # the first ones, as wide as the header
    is_whole: bool  # there are no others
    layout: Layout


def sniff(text: Text, options: ReadOptions) -> Dialect:
    skip, sep = options.skip or 0, options.sep
    start, lines, is_whole = _first_lines(text, skip)
    with text.decoding():
        top = b"".join(lines).decode().removeprefix("\ufeff")
    if 10 * len(_CONTROL.findall(top, 0, 4096)) > len(top[:4096]):
        raise text.undecodable()
    if declared := re.match(r'"?sep=([!-~\t])"?[,;]*\r?\n', top):
        top, sep, skip, start = top[declared.end() :], sep or declared[1], skip + 1, start + len(lines.pop(0))
    if sep in (None, " ") and options.skip is None and (prose := _lines_of_prose(top)):
        return sniff(text, replace(options, sep=" ", skip=skip + prose))
    sep = sep or _separator(top)
    reader, rows, ends = split_rows(top, sep), list[Row](), []
    for row in reader:
        rows.append(list(map(str.strip, row)) or [""])
        ends.append(reader.line_num)
    layout = find_layout(rows, text.file.name, has_title=options.skip is None)
    body = rows[layout.header + 1 :]
    header = _names(rows[layout.header], body, sep)
    width = len(header)
    padded: list[Row] = [row if len(row) == width else [*row, *[""] * width][:width] for row in body]
    return Dialect(sep, header, start + sum(map(len, lines[: ends[layout.header]])), padded, is_whole, layout)


def _first_lines(text: Text, skip: int) -> tuple[int, list[bytes], bool]:
    """The size of the skipped lines, some lines after them, and whether those reach the end."""
    with closing(text.pieces(_TOP_BYTES)) as pieces:
        coming = itertools.chain.from_iterable(piece.splitlines(keepends=True) for piece in pieces)
        start, lines, size = sum(map(len, itertools.islice(coming, skip))), list[bytes](), 0
        for line in coming:
            if len(lines) == TOP_ROWS or size > (_TOP_BYTES if len(lines) >= _FEWEST_ROWS else LONGEST_RECORD):
                return start, lines, False
            lines.append(line)
            size += len(line)
    return start, lines, True


def _names(row: Row, body: list[Row], sep: str) -> Row:
    header = list(row)
    if sep == " " and not header[-1]:
        header.pop()
    if sep == " " and _LABEL.fullmatch(header[0]) and max(map(filled, body), default=0) == len(header) - 1:
        header.pop(0)
    return ["", *header] if _has_row_names(header, body) else header


def _lines_of_prose(top: str) -> int:
    """How many lines stand above the names of a closing table of numbers between spaces."""
    lines = top.split("\n")
    places = [i for i, line in enumerate(lines) if line.strip()]
    rows = sum(1 for _ in itertools.takewhile(lambda i: _SPACED_NUMBERS.fullmatch(lines[i].rstrip()), places[::-1]))
    if not 1 < rows < len(places) - 1:
        return 0
    names = lines[places[-rows - 1]].split()
    return 0 if len(names) < len(lines[places[-1]].split()) or any(map(is_measure, names)) else places[-rows - 1]


def _has_row_names(header: Row, body: list[Row]) -> bool:
    """R's `write.table` leaves the header one field short."""
    if all(len(row) <= len(header) for row in body):
        return False
    rows = [row for row in body if filled(row) > 1]
    longer = [row for row in rows if len(row) == len(header) + 1]
    is_trailing_separator = not any(row[-1] for row in longer)
    return not is_trailing_separator and len(longer) > 0.9 * len(rows) and len({row[0] for row in rows}) == len(rows)


def _separator(top: str) -> str:
    """The one that gives rows of one length, and leaves their numbers whole."""
    if _QUOTED_NAMES.match(top):
        return " "
    candidates = [sep for sep in _SEPARATORS if sep in top]
    if candidates == [","] and re.fullmatch(r"[^,\n]*\n(-?\d+(,\d+)?\s*)+", top):
        return ";"  # one column, with decimal commas
    if len(candidates) == 1 and 2 * top.count(candidates[0]) > top.count("\n"):
        return candidates[0]
    scores = {sep: _score(top, sep) for sep in candidates}
    best = max(scores, key=scores.__getitem__, default=",")
    if scores.get(best):
        return best
    is_spaced = len(top.lstrip().partition("\n")[0].split()) > 1 and _score(top, " ") > 1.2
    return " " if is_spaced else ","


def _score(top: str, sep: str) -> float:
    rows = [row for row in itertools.islice(split_rows(top, sep), _SNIFFED_ROWS) if row]
    lengths = Counter(map(len, rows))
    usual = max(lengths, key=lambda length: (lengths[length] * min(length, 3), length), default=1)
    if usual == 1:
        return 0
    cells = [cell.strip() for row in [row for row in rows if len(row) == usual][-5:] for cell in row[:50]]
    score = lengths[usual] / len(rows) + sum(map(is_measure, cells)) / len(cells)
    # Decimal commas cut the rows evenly too, but leave the names above them in one piece.
    above = list(itertools.takewhile(lambda row: len(row) != usual, rows))
    return score / 2 if sep == "," and above and re.search(r"[\t;|]", "".join(above[-1])) else score
