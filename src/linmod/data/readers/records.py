"""Delimited text as blocks of whole records, whose shape is checked before Polars parses them.

When Polars parses only some columns, it passes over rows with too many fields, and joins rows at an inch mark.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linmod.arrays import Indices, Mask
from linmod.data.readers.text import LONGEST_RECORD, Text

type Bits = NDArray[np.uint64]  # one bit for each byte of a block

BLOCK_BYTES = 8 << 20
_LAST_BYTES = 1 << 16  # the last block has at least so many, to hold all the notes below the table
_CACHED_BYTES = 1 << 20
_ONE = np.uint64(1)
# A field in quotes as CSV has it, and as R's write.table has it, with a backslash before each quote inside.
_DOUBLED, _ESCAPED = r'"(?:[^"]++|"")*+"', r'"(?:[^"\\\n]++|\\"|\\)*"'


class Block(NamedTuple):
    content: bytes
    is_last: bool


def blocks(text: Text, start: int, sep: str) -> Iterator[Block]:
    """At least one block, from the text after its first `start` bytes."""
    block, rest = b"", b""
    for piece in _after(text.pieces(BLOCK_BYTES), start):
        rest += piece
        if len(rest) >= min(_LAST_BYTES, BLOCK_BYTES) and (end := _end_of_records(rest, sep)):
            if block:
                yield Block(block, False)
            block, rest = rest[:end], rest[end:]
        if len(rest) > LONGEST_RECORD:
            raise csv.Error(f"a row has over {LONGEST_RECORD >> 20} MB, or a quote is never closed")
    yield Block(block + rest, True)


def _after(pieces: Iterable[bytes], start: int) -> Iterator[bytes]:
    for piece in pieces:
        yield piece[start:]
        start = max(start - len(piece), 0)


def _parts(block: bytes) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Runs of bytes that fit in the cache, each with its start."""
    content = np.frombuffer(block, np.uint8)
    return ((start, content[start : start + _CACHED_BYTES]) for start in range(0, len(content), _CACHED_BYTES))


def _end_of_records(block: bytes, sep: str) -> int:
    """The place after the last line end that is not within quotes."""
    end = block.rfind(b"\n") + 1
    if b'"' not in block or not sum(np.count_nonzero(part == ord('"')) for _, part in _parts(block[:end])) % 2:
        return end
    edge = rf"{re.escape(sep)}\r\n"
    part = rf'[^"\n]++|(?<=[^{edge} ])"|{_ESCAPED}(?=[{edge}])|{_DOUBLED}'  # a quote within a word is an inch mark
    records = re.match(rf"(?:(?:{part})*+\n)*+".encode(), block)
    return records.end() if records else 0


def split_rows(text: str, sep: str) -> Any:
    """A `csv.reader`, which forgives what Polars does not."""
    if '\\"' in text and not Records(text.encode(), sep).has_regular_quotes:  # sound CSV has no escapes
        edge = rf"{re.escape(sep)}\r\n"
        field = rf"(?<![^{edge} ])(?:({_ESCAPED})|{_DOUBLED})(?![^{edge}])"
        text = re.sub(field, lambda found: found[0][:-1].replace('\\"', '""') + '"' if found[1] else found[0], text)
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    return csv.reader(io.StringIO(text, newline=""), delimiter=sep, skipinitialspace=True)


def rewritten(text: str, sep: str, width: int) -> Records:
    """The same rows with regular quoting, and without blank fields past the `width`."""
    text = re.sub(rf'" +(?=[{re.escape(sep)}\r\n]|$)', '"', text) if sep != " " else text
    rows = split_rows(text + '\n"end"', sep)
    output = io.StringIO()
    writer, last = csv.writer(output, lineterminator="\r\n"), None
    for row in rows:
        if last is not None:
            while len(last) > width and not last[-1].strip():
                last.pop()
            writer.writerow(last if any(last) else [])
        last = row
    if last != ["end"]:
        raise csv.Error(f"the quote before {(last or [''])[-1][:30]!r} is never closed")
    return Records(output.getvalue().encode(), ",")


@dataclass(frozen=True)
class Records:
    """Where a block's records end, and how many fields they have. The work is done on 64 bytes at a time."""

    block: bytes
    sep: str

    def _where(self, byte: str, test: Any = np.equal) -> Bits:
        bits = np.zeros(len(self.block) // 64 * 8 + 8, np.uint8)
        for start, part in _parts(self.block):
            packed = np.packbits(test(part, ord(byte)), bitorder="little")
            bits[start // 8 : start // 8 + len(packed)] = packed
        return bits.view("<u8")

    @cached_property
    def has_quotes(self) -> bool:
        return b'"' in self.block

    @cached_property
    def _quotes(self) -> Bits:
        return self._where('"')

    @cached_property
    def _quoted(self) -> Bits:
        """The bytes from each opening quote up to its closing one: a running parity of the quotes."""
        parity = self._quotes ^ (self._quotes << _ONE)
        for step in (2, 4, 8, 16, 32):
            parity ^= parity << np.uint64(step)
        parity[1:] ^= -np.bitwise_xor.accumulate(parity >> np.uint64(63))[:-1]
        return parity

    def _unquoted(self, byte: str) -> Bits:
        return self._where(byte) & ~self._quoted if self.has_quotes else self._where(byte)

    @cached_property
    def _separators(self) -> Bits:
        return self._unquoted(self.sep)

    @cached_property
    def _returns(self) -> Bits:
        return self._unquoted("\r") if b"\r" in self.block else np.zeros_like(self._newlines)

    @cached_property
    def _newlines(self) -> Bits:
        bits = self._unquoted("\n")
        if self.block and not self.block.endswith(b"\n"):
            bits[-1] |= _ONE << np.uint64(len(self.block) % 64)
        return bits

    @cached_property
    def ends(self) -> Indices:
        """The place of each record's line end."""
        return _places(self._newlines)

    def _per_record(self, bits: Bits) -> Indices:
        words, places = self.ends >> 6, (self.ends & 63).astype(np.uint64)
        through = np.bitwise_count(bits).cumsum(dtype=np.intp)[words]
        return np.asarray(np.diff(through - np.bitwise_count(bits[words] >> places), prepend=0))

    @cached_property
    def fields(self) -> Indices:
        return self._per_record(self._separators) + 1

    def blank(self, width: int) -> Mask:
        """The records of nothing but separators, spaces and quotes. In a single column, "" is a missing value."""
        content = self._where(" ", np.greater) & ~self._separators
        return np.asarray(self._per_record(content & ~self._quotes if self.has_quotes and width > 1 else content) == 0)

    @property
    def is_regular(self) -> bool:
        """Whether Polars would split it as `split_rows` does."""
        if b"\r" in self.block and (_next_byte(self._returns) & ~self._newlines).any():
            return False
        return not (self.sep == " " and self._has_padding) and self.has_regular_quotes

    @property
    def _has_padding(self) -> bool:
        """Whether a separator stands beside another, or at either end of a line."""
        edges = self._separators | self._newlines | self._returns
        beside = (_next_byte(self._separators) & edges) | (_next_byte(edges) & self._separators)
        return self.block[:1] == self.sep.encode() or bool(beside.any())

    @cached_property
    def has_regular_quotes(self) -> bool:
        """Whether quotes only surround whole fields."""
        if not self.has_quotes:
            return True
        places = _places(self._quotes)
        places[::2] -= 1  # before an opening quote
        places[1::2] += 1  # after a closing one
        # At either end of the block, clipping makes a quote its own neighbour.
        beside = np.frombuffer(self.block, np.uint8).take(places, mode="clip").tobytes()
        return not len(places) % 2 and not beside.translate(None, f'"\r\n{self.sep}'.encode())

    def text(self, first: int, stop: int) -> bytes:
        """Some of the records."""
        start = self.ends[first - 1] + 1 if first else 0
        return self.block[start : self.ends[stop - 1] + 1] if stop > first else b""


def _places(bits: Bits) -> Indices:
    groups = bits.view(np.uint8)
    used = np.flatnonzero(groups != 0)
    found = np.flatnonzero(np.unpackbits(groups[used], bitorder="little").view(np.bool_))
    return np.asarray(used[found >> 3] * 8 + (found & 7))


def _next_byte(bits: Bits) -> Bits:
    moved = bits << _ONE
    moved[1:] |= bits[:-1] >> np.uint64(63)
    return moved
