"""A data file's bytes: unpacked, recognised, and the same each time that they are read."""

import hashlib
import importlib
import io
import os
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
lazy import lzma
lazy import zipfile

from linmod.errors import LinmodError, listing, suggestion

HELD_BYTES = 16 << 20  # a file up to this size is kept in memory, so later edits cannot affect a model
_DAMAGED = "It may be damaged or cut short; get a fresh copy."
TEXT, WORKBOOK = "delimited text", "an Excel workbook"

# How packed content begins, the module that unpacks it, and its error if that is no OSError.
_PACKINGS = {
    rb"\x1f\x8b": ("gzip", None),
    rb"BZh\d(1AY|\x17rE)": ("bz2", None),
    rb"\xfd7zXZ": ("lzma", "LZMAError"),
    rb"\x28\xb5\x2f\xfd": ("compression.zstd", "ZstdError"),
}
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
# Each format's suffixes, and how its content begins.
_FORMATS = {
    "Parquet": (".parquet .pq", rb"PAR1[^ -~]"),
    "Arrow": (".arrow .arrows .feather .ipc", rb"ARROW1\0|\xff\xff\xff\xff"),
    WORKBOOK: (".xlsx .xlsm .xlsb .xls .ods", rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
    "SPSS": (".sav .zsav", rb"\$FL[23]"),
    "SPSS portable": (".por", rb"(?s).{0,500}SPSSPORT"),
    "Stata": (".dta", rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01"),
    "SAS": (".sas7bdat", rb"\0{12}\xc2\xea\x81\x60"),
    "SAS transport": (".xpt", rb"HEADER RECORD\*{7}"),
    "an R object": (".rds", rb"X\n\0\0\0|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n"),
    "an R workspace": (".rdata .rda", rb"RD[XA][23]\r?\n"),
    TEXT: (".csv .tsv .tab .txt", rb""),
}
_NOT_TABLES = {
    "a catalogue of SAS labels. Give the .sas7bdat file, and keep this beside it under the same name": (
        rb"\0{12}\xc2\xea\x81\x63"
    ),
    "a PDF document or an image. Export the table as CSV": rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "a web page or XML. Export the table as CSV": rb"(?i)(\xef\xbb\xbf)?\s*<(!doc|html|\?xml|table)",
    "JSON. Export the table as CSV or Parquet": rb'\s*(\[\s*)?\{\s*"',
    "a database. Export the table as CSV or Parquet": rb"SQLite format 3",
    "a tar archive. Unpack it first": rb"(?s).{257}ustar",
    "a Git LFS pointer to the data. Fetch the data with git lfs pull": rb"version https://git-lfs",
}


class DataFile:
    """A file, or the bytes that came through a pipe."""

    def __init__(self, name: str, path: Path | None = None, held: bytes | None = None) -> None:
        self.name, self.path, self.held = name, path, held
        self._stamp: tuple[int, ...] | None = None

    @staticmethod
    def at(given: str | os.PathLike[str]) -> DataFile:
        if not isinstance(given, str | os.PathLike):
            raise LinmodError(f"a file's path is needed here, not {type(given).__name__}.")
        path = Path(os.path.expanduser(given)).absolute()  # noqa: PTH111 (Path.expanduser fails on "~$book.xlsx")
        file = DataFile(os.fspath(given), path)
        with file.reading():
            if "\0" in file.name or not path.exists():
                raise LinmodError(f"there is no file {file.name}. {_instead(file.name, path)}".strip())
            status = path.stat()
            if stat.S_ISDIR(status.st_mode):
                raise LinmodError(f"{file.name} is a folder. Give the path of a file in it.")
            if not stat.S_ISREG(status.st_mode):
                if stat.S_ISCHR(status.st_mode):
                    raise LinmodError(f"{file.name} is a device. Give a file or a pipe.")
                return DataFile(file.name, None, path.read_bytes())
            if status.st_size <= HELD_BYTES:
                file.held = path.read_bytes()
            else:
                file._stamp = stamp(path)
        return file

    @property
    def size(self) -> int:
        """In bytes, before any unpacking."""
        return self._stamp[0] if self._stamp else len(self.held or b"")

    def fingerprint(self) -> tuple[int, str]:
        """The size and SHA-256 of the bytes that were read: they are either held, or an error if they have changed."""
        if self.held is not None or self.path is None:
            return len(self.held or b""), hashlib.sha256(self.held or b"").hexdigest()
        with self.reading(), self.path.open("rb") as stream:
            return self.path.stat().st_size, hashlib.file_digest(stream, "sha256").hexdigest()

    def verify(self) -> None:
        if self._stamp is not None and self.path is not None and stamp(self.path) != self._stamp:
            raise LinmodError(f"{self.name} has changed or gone since it was first read. Fit the model again.")

    @contextmanager
    def reading(self, *refusals: type[BaseException], remedy: str = _DAMAGED) -> Iterator[None]:
        """Reword the system's errors, and those with which a library refuses content, as this file's."""
        self.verify()
        try:
            yield
        except BaseException as error:
            is_panic = type(error).__name__ == "PanicException"  # each Rust library has its own, and it is no Exception
            if is_panic or isinstance(error, Exception):
                self.verify()  # a change is the true cause of any error
            if not (is_panic or isinstance(error, (OSError, *refusals))):
                raise
            if isinstance(error, OSError) and error.strerror:
                raise LinmodError(f"cannot read {self.name}: {error.strerror}.") from None
            cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")
            raise LinmodError(f"cannot read {self.name}: {cause}. {remedy}") from None
        self.verify()

    @contextmanager
    def stream(self) -> Iterator[IO[bytes]]:
        """The content, unpacked."""
        with self.reading(EOFError, zlib.error), ExitStack() as stack:
            raw = self.path.open("rb") if self.held is None and self.path else io.BytesIO(self.held or b"")
            stream: IO[bytes] = stack.enter_context(raw)
            start = stream.read(8)
            stream.seek(0)
            for magic, (name, refusal) in _PACKINGS.items():
                if re.match(magic, start):
                    module = importlib.import_module(name)
                    stack.enter_context(self.reading(getattr(module, refusal) if refusal else OSError))
                    stream = stack.enter_context(module.open(stream))
            if start.startswith(b"PK\x03\x04"):
                stream = stack.enter_context(self._member(stream))
            yield stream

    @contextmanager
    def _member(self, stream: IO[bytes]) -> Iterator[IO[bytes]]:
        """The one file in a zip archive. A workbook is an archive too, and stays whole."""
        # A password or an unknown method of packing is a RuntimeError.
        with self.reading(zipfile.BadZipFile, RuntimeError, ValueError):
            archive = zipfile.ZipFile(stream)
            names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX|(^|/)\.[^/]*$", name)]
            if any(name.startswith("xl/") or name == "content.xml" for name in names):
                stream.seek(0)
            elif len(names) == 1:
                stream = archive.open(names[0])
            else:
                raise LinmodError(
                    f"{self.name} is an archive of {len(names)} files ({listing(names)}). Unpack it first."
                )
        with self.reading(zipfile.BadZipFile, lzma.LZMAError), stream:
            yield stream

    def whole(self) -> Any:
        """For a library that needs to seek: the path if the content lies there as it is, and otherwise a buffer."""
        with self.stream() as stream:
            return self.path if isinstance(stream, io.BufferedReader) else io.BytesIO(stream.read())

    def format(self) -> str:
        """What the content is, provided that the name does not say otherwise."""
        with self.stream() as stream:
            start = stream.read(512)
        if not start:
            raise LinmodError(f"{self.name} is empty. Export or download it again.")
        for what, magic in _NOT_TABLES.items():
            if re.match(magic, start):
                raise LinmodError(f"cannot read {self.name} as a table: it is {what}.")
        found = next(name for name, (_, magic) in _FORMATS.items() if re.match(magic, start))
        suffixes = [each for each in Path(self.name.lower()).suffixes if each not in PACKED_SUFFIXES]
        for named, (known, _) in _FORMATS.items():
            if suffixes and suffixes[-1] in known.split() and named != found:
                if found == TEXT and b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
                    raise LinmodError(f"{self.name} is not {named}, or its start is damaged. Get a fresh copy.")
                raise LinmodError(
                    f"{self.name} is named as {named}, but its content is {found}. "
                    f"Rename it to end in {_FORMATS[found][0].split()[0]}."
                )
        return found


def stamp(path: Path) -> tuple[int, ...] | None:
    """What changes when a file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


def _instead(name: str, path: Path) -> str:
    if re.match(r"\w\w+://", name):
        return "linmod reads local files only; download it first."
    if not path.parent.is_dir():
        return f"The folder {path.parent} does not exist."
    hint = suggestion(path.name, (each.name for each in path.parent.iterdir()))
    return hint if hint.startswith("Did") else ""
