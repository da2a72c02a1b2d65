"""DATA, and the options for reading it."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from linmod.data.datasets import DATASETS, dataset
from linmod.data.inputs import as_source, scheduler_source
from linmod.data.source import Source
from linmod.errors import LinmodError
lazy from linmod.data.files import file_source
lazy from linmod.data.readers.file import DataFile

STDIN = "-"
_READ_OPTIONS = ("na", "sep", "decimal", "encoding", "skip", "sheet", "labels", "dates", "text")


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


@dataclass(frozen=True)
class DataOptions:
    """DATA, and how to read it."""

    data: Annotated[
        str, typer.Argument(metavar="DATA", help=f"A data file, - for stdin, or an example: {', '.join(DATASETS)}.")
    ]
    na: Annotated[list[str] | None, _option("VALUE", "A further code for missing, such as -99. Repeatable.")] = None
    sep: Annotated[str | None, _option("CHAR", "The separator: a character, tab or space.")] = None
    decimal: Annotated[str | None, _option(".|,", "The decimal mark.")] = None
    encoding: Annotated[str | None, _option("NAME", "The file's encoding, such as cp1251.")] = None
    skip: Annotated[int | None, _option("LINES", "How many lines stand above the column names.")] = None
    sheet: Annotated[str | None, _option("NAME", "A worksheet or R data frame, by name or number from 1.")] = None
    labels: Annotated[bool, typer.Option(help="Make factors of a survey file's value labels.")] = True
    dates: Annotated[str | None, _option("dmy|mdy", "The order of day and month in dates.")] = None
    text: Annotated[list[str] | None, _option("COLUMN", "A column to keep as text. Repeatable.")] = None
    scheduler: Annotated[str | None, _option("ADDRESS", "A Dask scheduler whose workers read the files.")] = None

    @property
    def read_options(self) -> dict[str, Any]:
        """The options that were given, as `linmod.read` takes them."""
        given = {name: getattr(self, name) for name in _READ_OPTIONS}
        return {name: value for name, value in given.items() if value is not None and value is not True and value != []}

    @property
    def redirected(self) -> list[Path]:
        """The file behind `< data.csv`, which is an input too."""
        return [Path("/dev/stdin")] if self.data == STDIN else []

    def source(self) -> Source:
        if self.scheduler is not None:
            return scheduler_source(self.scheduler, self.data, **self.read_options)
        if self.data == STDIN:
            if sys.stdin.isatty():
                raise LinmodError("DATA is -, but nothing is piped in. Try: cat data.csv | linmod ...")
            return file_source(DataFile("the standard input", held=sys.stdin.buffer.read()), **self.read_options)
        is_example = self.data in DATASETS and not Path(self.data).is_file()
        return as_source(dataset(self.data) if is_example else self.data, **self.read_options)
