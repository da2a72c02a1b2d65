"""Output files: each is written whole or not at all, and never over an input."""

import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
lazy import xlsxwriter

from linmod.errors import LinmodError

type PathLike = str | os.PathLike[str]

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_575, 16_384, 32_767
# Spreadsheets run a CSV field that starts so as a formula. A signed number or a bare sign is harmless.
_FORMULA = r"^\s*[=@+-]"
_HARMLESS = r"^\s*[+-]+[\d\s.,%]*([eE][+-]?\d+)?$"
_EXACT_INTEGER = 10**15  # a spreadsheet keeps 15 digits


def output_path(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """The path, once it is known to be a place for a file that is none of `inputs`."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise LinmodError(f"the output must be a file's path, not {path!r:.60}.")
    target = Path(path).expanduser()
    try:
        if target.is_dir():
            raise LinmodError(f"cannot write {target}: it is a folder. Give a file's name.")
        if not target.parent.is_dir():
            raise LinmodError(f"cannot write {target}: there is no folder {target.parent}. Create it first.")
        if target.exists() and any(Path(each).exists() and target.samefile(each) for each in inputs):
            raise LinmodError(f"{target} is an input, and writing to it would overwrite it. Choose another name.")
    except OSError as error:
        raise _unwritable(target, error) from None
    return target


def _unwritable(target: Path, error: OSError) -> LinmodError:
    return LinmodError(f"cannot write {target}: {error.strerror or error}.")


@contextmanager
def atomic_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which takes the place of `path` if the block succeeds."""
    given = output_path(path, inputs)
    if given.exists() and not given.is_file():  # a pipe or a device must not be replaced
        yield given
        return
    target = given.resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}{given.suffix}")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise _unwritable(given, error) from None
    finally:
        scratch.unlink(missing_ok=True)


def write_text(text: str, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    with atomic_output(path, inputs) as scratch:
        scratch.write_text(text, encoding="utf-8")


def table_path(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Check the path for `write_table`, before the work of making the table."""
    target = output_path(path, inputs)
    if target.suffix.lower() not in _WRITERS:
        raise LinmodError(f"cannot tell which format to write {target} in. End the name with {', '.join(_WRITERS)}.")
    return target


def write_table(frame: pl.DataFrame | pl.LazyFrame, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Write in the format that the suffix names. A LazyFrame is streamed."""
    target = table_path(path, inputs)
    with atomic_output(target) as scratch:
        try:
            _WRITERS[target.suffix.lower()](frame.lazy(), scratch)
        except pl.exceptions.PolarsError as error:
            raise LinmodError(f"cannot write {target}: {str(error).splitlines()[0]}") from None


def print_table(frame: pl.DataFrame | pl.LazyFrame) -> None:
    """Write CSV to stdout, a batch at a time."""
    table = _for_text(frame.lazy())
    sys.stdout.flush()
    sys.stdout.buffer.write(pl.DataFrame(schema=table.collect_schema()).write_csv().encode())
    for batch in table.collect_batches():
        sys.stdout.buffer.write(batch.write_csv(include_header=False).encode())


def _write_delimited(frame: pl.LazyFrame, target: Path, separator: str = ",") -> None:
    _for_text(frame).sink_csv(target, separator=separator)


def _for_text(frame: pl.LazyFrame) -> pl.LazyFrame:
    """With an apostrophe before any text that a spreadsheet would run."""
    frame = _flat(frame)
    schema = frame.collect_schema()
    names = pl.DataFrame({"name": schema.names()}, {"name": pl.String}).select(_inert(pl.col("name")))["name"]
    columns = [
        (_inert(pl.nth(j)) if dtype == pl.String else pl.nth(j)).alias(name)
        for j, (name, dtype) in enumerate(zip(names, schema.dtypes(), strict=True))
    ]
    return frame.select(columns)


def _inert(text: pl.Expr) -> pl.Expr:
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return pl.when(is_formula).then("'" + text).otherwise(text).name.keep()


def _flat(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Only the types that a cell can hold."""

    def flat(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        if dtype.is_nested():
            return column.map_batches(_spelled, pl.String, is_elementwise=True)
        if dtype == pl.Binary:
            return column.bin.encode("hex")
        if dtype == pl.Duration:
            return column.dt.total_microseconds() / 1e6
        return column.cast(pl.String) if isinstance(dtype, pl.Categorical | pl.Enum) else column

    return frame.select(flat(pl.nth(j), dtype) for j, dtype in enumerate(frame.collect_schema().dtypes()))


def _spelled(values: pl.Series) -> pl.Series:
    return pl.Series([None if value is None else str(value) for value in values.to_list()], dtype=pl.String)


def _write_sheet(frame: pl.LazyFrame, target: Path) -> None:
    table = _flat(frame).head(SHEET_ROWS + 1).collect()
    if table.height > SHEET_ROWS or table.width > SHEET_COLUMNS:
        limit = f"{SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns"
        raise LinmodError(f"a worksheet holds at most {limit}. Write a .csv or .parquet file.")
    table = pl.DataFrame([_for_cells(series.name, series.alias("")).alias(series.name) for series in table])
    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True, "use_zip64": True}
    with target.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for j, name in enumerate(table.columns):
            sheet.set_column(j, j, min(max(len(name) + 2, 19 if table.dtypes[j] == pl.Datetime else 12), 40))
            sheet.write_string(0, j, name, bold)
        writers = [_cell_writer(book, sheet, dtype) for dtype in table.dtypes]
        for i, row in enumerate(table.iter_rows(), start=1):
            for j, value in enumerate(row):
                if value is not None:
                    writers[j](i, j, value)


def _for_cells(name: str, series: pl.Series) -> pl.Series:
    if series.dtype == pl.String and (series.str.len_chars() > CELL_CHARACTERS).any():
        raise LinmodError(
            f"column {name!r} has text longer than the {CELL_CHARACTERS:,} characters that a worksheet's "
            "cell holds. Write a .csv or .parquet file."
        )
    is_long = series.dtype.is_integer() and (series.cast(pl.Float64).abs() >= _EXACT_INTEGER).any()
    is_early = series.dtype in (pl.Date, pl.Datetime) and (series.dt.year() < 1900).any()  # before Excel's calendar
    if is_long or is_early:
        return series.cast(pl.String)
    return series.fill_nan(None) if series.dtype.is_float() else series


def _cell_writer(book: Any, sheet: Any, dtype: pl.DataType) -> Any:
    formats = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
    for kind, pattern in formats.items():
        if dtype == kind:
            return partial(sheet.write_datetime, cell_format=book.add_format({"num_format": pattern}))
    if dtype == pl.Boolean:
        return sheet.write_boolean
    return sheet.write_number if dtype.is_numeric() else sheet.write_string


_WRITERS: dict[str, Callable[[pl.LazyFrame, Path], object]] = {
    ".csv": _write_delimited,
    ".tsv": partial(_write_delimited, separator="\t"),
    ".xlsx": _write_sheet,
    ".parquet": lambda frame, target: frame.sink_parquet(target),
}
