"""Results in the caller's kind of frame: pandas if the data was pandas, and otherwise Polars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
lazy import pandas as pd

from linmod.arrays import Matrix, Vector

type Table = Any  # a Polars or pandas DataFrame
type Series = Any  # a Polars or pandas Series

_SHORT = 64


def frame_of(columns: Mapping[str, Any]) -> pl.DataFrame:
    """A Polars frame from arrays, lists or series, in which NaN is null."""
    short = {name: values for name, values in columns.items() if _is_doubles(values) and len(values) <= _SHORT}
    joined = _as_one_series(short) if len(short) > 1 else {}
    series = [joined[name] if name in joined else _series(name, values) for name, values in columns.items()]
    return series[0].to_frame().hstack(series[1:]) if series else pl.DataFrame()  # quicker than the constructor


def _is_doubles(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype.char == "d" and values.ndim == 1


def _as_one_series(columns: Mapping[str, Vector]) -> dict[str, pl.Series]:
    """Slices of one series, since making a series costs several times more than slicing it."""
    cells = [cell if cell == cell else None for values in columns.values() for cell in values.tolist()]
    whole, start, pieces = pl.Series("", cells, pl.Float64), 0, {}
    for name, values in columns.items():
        pieces[name] = whole.slice(start, len(values)).alias(name)
        start += len(values)
    return pieces


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, np.ndarray):
        return pl.Series(name, values, nan_to_null=True)
    if isinstance(values, tuple) and values and isinstance(values[0], str):
        return pl.Series(name, values, pl.String, strict=False)
    series = pl.Series(name, values, strict=False)
    return series.fill_nan(None) if series.dtype.is_float() and series.is_nan().any() else series


class Output:
    """Hands results back as Polars."""

    def table(self, columns: pl.DataFrame | Mapping[str, Any]) -> Table:
        return columns if isinstance(columns, pl.DataFrame) else frame_of(columns)

    def matrix(self, values: Matrix, columns: Sequence[str], rows: Sequence[str]) -> Table:
        """A table of numbers only. Its rows are named where the frame has an index."""
        return frame_of(dict(zip(columns, np.array(values.T, order="C"), strict=True)))

    def rows(self, frame: pl.DataFrame | pl.LazyFrame) -> Table:
        """A result with one entry per input row."""
        return frame

    def column(self, frame: pl.DataFrame | pl.LazyFrame) -> Series:
        """The same for a single column."""
        return frame.to_series() if isinstance(frame, pl.DataFrame) else frame


class LazyOutput(Output):
    """Row-level results for a LazyFrame are lazy at any size, so that code tried on a sample runs on the whole."""

    def rows(self, frame: pl.DataFrame | pl.LazyFrame) -> Table:
        return frame.lazy()

    def column(self, frame: pl.DataFrame | pl.LazyFrame) -> Series:
        return frame.lazy()


@dataclass(frozen=True, eq=False)
class PandasOutput(Output):
    index: Any = None

    def table(self, columns: pl.DataFrame | Mapping[str, Any]) -> Table:
        if isinstance(columns, Mapping) and all(map(_is_ready, columns.values())):
            return pd.DataFrame({name: np.array(values) for name, values in columns.items()}, copy=False)
        return _to_pandas(super().table(columns), None)

    def matrix(self, values: Matrix, columns: Sequence[str], rows: Sequence[str]) -> Table:
        return pd.DataFrame(values, index=list(rows), columns=list(columns), copy=True)

    def rows(self, frame: pl.DataFrame | pl.LazyFrame) -> Table:
        return _to_pandas(frame.collect() if isinstance(frame, pl.LazyFrame) else frame, self.index)

    def column(self, frame: pl.DataFrame | pl.LazyFrame) -> Series:
        return self.rows(frame).iloc[:, 0]


def _is_ready(values: Any) -> bool:
    """Whether pandas can take the column as it is, without Polars to settle its type."""
    if isinstance(values, np.ndarray):
        return _is_doubles(values)
    return isinstance(values, tuple) and bool(values) and all(isinstance(value, str) for value in values)


def _to_pandas(frame: pl.DataFrame, index: Any) -> Table:
    """Column by column through NumPy, since `to_pandas` needs pyarrow, which pandas does not."""

    def values(series: pl.Series) -> Any:
        if series.dtype == pl.Boolean and series.null_count():
            return pd.arrays.BooleanArray(series.fill_null(False).to_numpy(), series.is_null().to_numpy())
        if series.dtype.is_nested():
            return np.fromiter(series.to_list(), dtype=object, count=len(series))
        return series.to_numpy(writable=True)

    return pd.DataFrame({series.name: values(series) for series in frame.get_columns()}, index, copy=False)
