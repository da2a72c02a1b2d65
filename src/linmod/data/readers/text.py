"""A text file as runs of whole lines in UTF-8, which is what Polars parses."""

import codecs
import io
import math
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import IO

lazy from charset_normalizer import from_bytes

from linmod.data.readers.file import DataFile
from linmod.data.readers.options import option
from linmod.errors import LinmodError

LONGEST_RECORD = 64 << 20


class Text:
    def __init__(self, file: DataFile, encoding: str | None) -> None:
        self.file = file
        self._encoding = encoding and codecs.lookup(encoding).name

    def pieces(self, size: int) -> Generator[bytes]:
        """Runs of about `size` bytes."""
        with self.file.stream() as stream, self.decoding():
            for piece in self._recoded(stream, size):
                is_old_mac = piece.count(b"\r", 0, 4096) > 2 * piece.count(b"\n", 0, 4096) + 1
                yield piece.replace(b"\r", b"\n") if is_old_mac else piece

    def _recoded(self, stream: IO[bytes], size: int) -> Iterator[bytes]:
        while piece := _lines(stream, size):
            # ASCII is the same in each encoding, and the first accent may come anywhere in the file.
            if self._encoding is None and not piece.isascii():
                self._encoding = self._encoding_of(piece)
            if self._encoding not in (None, "utf-8"):
                stream.seek(-len(piece), io.SEEK_CUR)
                text = io.TextIOWrapper(stream, self._encoding, newline="")
                while rest := text.read(size) + text.readline(LONGEST_RECORD):
                    yield rest.encode()
                return
            yield piece

    def _encoding_of(self, sample: bytes) -> str:
        best = from_bytes(
            sample + b"\0" * (len(sample) % 2),  # the second byte of a line end in UTF-16
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            preemptive_behaviour=False,
            # A table is no prose, so how natural it reads must not count.
            steps=1,
            chunk_size=1,
            threshold=math.inf,
        ).best()
        if best is None:
            raise self.undecodable()
        return codecs.lookup(best.encoding).name

    @contextmanager
    def decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise self.undecodable() from None

    def undecodable(self) -> LinmodError:
        return LinmodError(
            f"{self.file.name} is not text in {self._encoding or 'UTF-8, UTF-16 or Windows-1252'}, or it is damaged. "
            f"If it is text, name its encoding, as in {option('encoding', 'cp1250')}."
        )


def _lines(stream: IO[bytes], size: int) -> bytes:
    if not isinstance(stream, io.BufferedReader):
        return stream.read(size) + stream.readline(LONGEST_RECORD)
    start = stream.tell()  # looking ahead for the line's end spares a copy
    stream.seek(start + size)
    size += len(stream.readline(LONGEST_RECORD))
    stream.seek(start)
    return stream.read(size)
