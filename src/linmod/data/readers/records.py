"""Delimited text as blocks of whole records, whose shape is checked before Polars parses them.

When Polars parses only some columns, it passes over rows with too many fields, and joins rows at an inch mark.
"""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linmod.arrays import Indices, Mask
from linmod.errors import LinmodError

Bits: TypeAlias = NDArray[np.uint64]  # one bit for each byte of a block

BLOCK_BYTES = 8 << 20
LONGEST_RECORD = 64 << 20
_LAST_BYTES = 1 << 16  # the last block has at least so many, to hold all the notes below the table
_CACHED_BYTES = 1 << 18
_ONE = np.uint64(1)


class Recoded(io.RawIOBase):
    """A stream in another encoding, or with old Mac line ends, as UTF-8."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding)
        self._pending = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or self._text.read(1 << 16).encode()
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        return size


def blocks(stream: IO[bytes], sep: str, name: str) -> Iterator[tuple[bytes, bool]]:
    """Each block, and whether it is the last. There is at least one."""
    block = _next_block(stream, sep, name)
    while len(following := _next_block(stream, sep, name)) >= min(_LAST_BYTES, BLOCK_BYTES):
        yield block, False
        block = following
    yield block + following, True


def _next_block(stream: IO[bytes], sep: str, name: str) -> bytes:
    block = _lines(stream, BLOCK_BYTES)
    while _ends_in_quotes(block, sep) and (more := _lines(stream, max(len(block) - BLOCK_BYTES, 1))):
        block += more
        if len(block) > BLOCK_BYTES + LONGEST_RECORD:
            break
    if len(block) >= BLOCK_BYTES + LONGEST_RECORD:
        raise LinmodError(f"{name} has a row of over {LONGEST_RECORD >> 20} MB. Look for a quote that is never closed.")
    return block


def _lines(stream: IO[bytes], size: int) -> bytes:
    if not (isinstance(stream, io.BufferedReader) and stream.seekable()):
        return stream.read(size) + stream.readline(LONGEST_RECORD)
    start = stream.tell()  # looking ahead for the line's end spares a copy
    stream.seek(start + size)
    size += len(stream.readline(LONGEST_RECORD))
    stream.seek(start)
    return stream.read(size)


def _parts(block: bytes) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Runs of bytes that fit in the cache, each with its start."""
    content = np.frombuffer(block, np.uint8)
    return ((start, content[start : start + _CACHED_BYTES]) for start in range(0, len(content), _CACHED_BYTES))


def _ends_in_quotes(block: bytes, sep: str) -> bool:
    if b'"' not in block or not sum(np.count_nonzero(part == ord('"')) for _, part in _parts(block)) % 2:
        return False
    inside = b"[^" + re.escape(sep.encode()) + b"\r\n ]"  # after such a byte, a quote is an inch mark
    closed = re.match(rb'(?:[^"]++|(?<=' + inside + rb')"|"(?:[^"]++|"")*+")*+', block)
    return closed is not None and closed.end() < len(block)


def split_rows(text: str, sep: str) -> Any:
    """A `csv.reader`, which forgives what Polars does not."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    return csv.reader(io.StringIO(text, newline=""), delimiter=sep, skipinitialspace=True)


def rewritten(text: str, sep: str, width: int) -> "Records":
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
    def _quoted(self) -> Bits:
        """The bytes from each opening quote up to its closing one: a running parity of the quotes."""
        parity = self._where('"')
        for step in (1, 2, 4, 8, 16, 32):
            parity ^= parity << np.uint64(step)
        parity[1:] ^= -np.bitwise_xor.accumulate(parity >> np.uint64(63))[:-1]
        return parity

    def _unquoted(self, byte: str) -> Bits:
        return self._where(byte) & ~self._quoted if self.has_quotes else self._where(byte)

    @cached_property
    def _separators(self) -> Bits:
        return self._unquoted(self.sep)

    @cached_property
    def _newlines(self) -> Bits:
        bits = self._unquoted("\n")
        if self.block and not self.block.endswith(b"\n"):
            bits[-1] |= _ONE << np.uint64(len(self.block) % 64)
        return bits

    @cached_property
    def ends(self) -> Indices:
        """The place of each record's line end."""
        words = np.flatnonzero(self._newlines)
        bits, found = self._newlines[words], [np.empty(0, np.intp)]
        while len(words):
            rest = bits & (bits - _ONE)
            found.append(words * 64 + np.bitwise_count((bits ^ rest) - _ONE))
            words, bits = words[rest != 0], rest[rest != 0]
        return np.sort(np.concatenate(found), kind="stable")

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
        return np.asarray(
            self._per_record(content & ~self._where('"') if self.has_quotes and width > 1 else content) == 0
        )

    @property
    def is_regular(self) -> bool:
        """Whether quotes only surround whole fields, and a carriage return only comes before a line feed."""
        has_bare_returns = b"\r" in self.block and (_next_byte(self._unquoted("\r")) & ~self._newlines).any()
        return not has_bare_returns and self.has_regular_quotes

    @property
    def has_regular_quotes(self) -> bool:
        if not self.has_quotes:
            return True
        places = np.concatenate([start + np.flatnonzero(part == ord('"')) for start, part in _parts(self.block)])
        if len(places) % 2:
            return False
        beside = places + np.tile([-1, 1], len(places) // 2)  # before an opening, after a closing
        is_edge = np.zeros(256, np.bool_)
        is_edge[list(f'"\r\n{self.sep}'.encode())] = True
        # At either end of the block, clipping makes a quote its own neighbour.
        return bool(is_edge[np.frombuffer(self.block, np.uint8).take(beside, mode="clip")].all())

    def text(self, first: int, stop: int) -> bytes:
        """Some of the records."""
        start = self.ends[first - 1] + 1 if first else 0
        return self.block[start : self.ends[stop - 1] + 1] if stop > first else b""


def _next_byte(bits: Bits) -> Bits:
    moved = bits << _ONE
    moved[1:] |= bits[:-1] >> np.uint64(63)
    return moved
