"""What the start of a text file shows: its encoding, separator, header and first rows."""

import codecs
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO

from linmod.data.readers.evidence import option
from linmod.data.readers.file import DataFile
from linmod.data.readers.layout import TOP_ROWS, Layout, Row, filled, find_layout
from linmod.data.readers.options import ReadOptions
from linmod.data.readers.records import LONGEST_RECORD, Recoded, split_rows
from linmod.data.readers.spelling import is_measure
from linmod.errors import LinmodError

_SEPARATORS = "\t;|,"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_START_BYTES = 1 << 16
_TOP_BYTES = 1 << 18
_FEWEST_ROWS = 20
_SNIFFED_ROWS = 60
_LABEL = re.compile(r"#|\w+:")  # before the names in "# y x" and "Data: y x"
_SPACED_NUMBERS = re.compile(r" *+(?:[-+]?[0-9.]++(?:[eE][-+]?[0-9]+)?(?: ++|$)){2,}")


@dataclass(frozen=True)
class Text:
    """A file as lines of UTF-8."""

    file: DataFile
    encoding: str | None  # None while all that was seen is ASCII
    is_recoded: bool

    @staticmethod
    def of(file: DataFile, encoding: str | None) -> "Text":
        with file.stream() as stream:
            start = stream.read(_START_BYTES)
        if encoding is None and not start.isascii():
            # The sample must not end in the middle of a character.
            stop = next((i for i in range(len(start) - 2, 0, -2) if start[i] < 0x80), len(start))
            encoding = _detected(start if len(start) < _START_BYTES else start[:stop], file)
        encoding = encoding and codecs.lookup(encoding).name
        is_old_mac = start.count(b"\r") > 2 * start.count(b"\n") + 1
        return Text(file, encoding, is_old_mac or encoding not in (None, "utf-8"))

    @contextmanager
    def lines(self, skip: int) -> Iterator[IO[bytes]]:
        with self.file.stream() as raw:
            stream = io.BufferedReader(Recoded(raw, self.encoding or "utf-8")) if self.is_recoded else raw
            try:
                for _ in range(skip):
                    if not stream.readline():
                        break
                yield stream
            except UnicodeError:
                raise _undecodable(self.file, self.encoding) from None

    def decode(self, block: bytes) -> str:
        encoding = "utf-8" if self.encoding or self.is_recoded or block.isascii() else _detected(block, self.file)
        try:
            return block.decode(encoding)
        except UnicodeError:
            raise _undecodable(self.file, self.encoding) from None


def _detected(content: bytes, file: DataFile) -> str:
    from charset_normalizer import from_bytes

    # Its own ranking looks for prose, and can take a table in UTF-8 for Windows-1252.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise _undecodable(file, None)
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def _undecodable(file: DataFile, encoding: str | None) -> LinmodError:
    return LinmodError(
        f"{file.name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}, or it is damaged. "
        f"If it is text, name its encoding, as in {option('encoding', 'cp1250')}."
    )


@dataclass(frozen=True)
class Dialect:
    text: Text
    sep: str
    header: Row  # one name for each field
    lines_above: int  # before the first row of data
    rows: list[Row]  # the first ones, as wide as the header
    layout: Layout


def sniff(text: Text, options: ReadOptions) -> Dialect:
    name, skip = text.file.name, options.skip or 0
    with text.lines(skip) as stream:
        lines, size = list[bytes](), 0
        while len(lines) < TOP_ROWS and (size < _TOP_BYTES or len(lines) < _FEWEST_ROWS) and size < LONGEST_RECORD:
            lines.append(line := stream.readline(LONGEST_RECORD))
            size += len(line)
            if not line:
                break
    top, sep = text.decode(b"".join(lines)).removeprefix("\ufeff"), options.sep
    if 10 * len(re.findall(r"[\x00-\x08\x0e-\x19]", top[:4096])) > len(top[:4096]):
        raise _undecodable(text.file, options.encoding)
    if declared := re.match(r'"?sep=([!-~\t])"?[,;]*\r?\n', top):
        top, sep, skip = top[declared.end() :], sep or declared[1], skip + 1
    if sep in (None, " ") and options.skip is None and (prose := _lines_of_prose(top)):
        return sniff(text, replace(options, sep=" ", skip=skip + prose))
    sep = sep or _separator(top)
    reader, rows, ends = split_rows(top, sep), list[Row](), []
    for row in reader:
        rows.append(list(map(str.strip, row)) or [""])
        ends.append(reader.line_num)
    layout = find_layout(rows, name, has_title=options.skip is None)
    header, body = list(rows[layout.header]), rows[layout.header + 1 :]
    if sep == " " and not header[-1]:
        header.pop()
    if sep == " " and _LABEL.fullmatch(header[0]) and max(map(filled, body), default=0) == len(header) - 1:
        header.pop(0)
    if _has_row_names(header, body):
        header.insert(0, "")
    above = "".join(itertools.islice(io.StringIO(top, newline=""), ends[layout.header]))
    if above.endswith("\r") and top[len(above) :]:
        return sniff(Text(text.file, text.encoding, True), options)
    width = len(header)
    padded: list[Row] = [row if len(row) == width else [*row, *[""] * width][:width] for row in body]
    return Dialect(text, sep, header, skip + above.count("\n") + (not above.endswith("\n")), padded, layout)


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
