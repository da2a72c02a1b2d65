"""A Polars series as the value that formulas compute with."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from linmod.arrays import Vector
from linmod.data.levels import codes_of, text_factor
from linmod.errors import LinmodError
from linmod.formula.values import Factor, Logical, Time, Value

_PER_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}
_FILLED, _FILLED_CELLS = pl.all().cast(pl.Float64).fill_null(np.nan), 30_000
_TEXT = (pl.String, pl.Categorical, pl.Enum)
NUMPY_TYPES = frozenset(
    {pl.Float64, pl.Float32, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64}
)


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, _TEXT)


def is_plain(series: pl.Series) -> bool:
    """Whether the series already is an array of doubles."""
    return isinstance(series.dtype, pl.Float64) and series.n_chunks() == 1 and not series.null_count()


def to_values(columns: Mapping[str, pl.Series]) -> dict[str, Value]:
    """`to_value` of several columns of one length."""
    gapped = {name: series for name, series in columns.items() if series.null_count() and series.dtype.is_numeric()}
    if sum(map(len, gapped.values())) > _FILLED_CELLS:
        # One query for them all is several times faster than leaving the nulls to `to_numpy`.
        columns = {**columns, **pl.DataFrame(gapped).select(_FILLED).to_dict()}
    return {name: to_value(series) for name, series in columns.items()}


def to_value(series: pl.Series) -> Value:
    dtype = series.dtype
    if type(dtype) in NUMPY_TYPES and not series.null_count():
        return np.ascontiguousarray(series.to_numpy(), dtype=np.float64)
    if dtype.is_numeric() or isinstance(dtype, pl.Null):
        return _floats(series)
    if isinstance(dtype, pl.Boolean):
        return Logical(_floats(series))
    name, series = series.name, series.alias("")  # Polars would read a name such as ^x$ as a pattern
    if isinstance(dtype, pl.Enum):
        return Factor(codes_of(series), tuple(dtype.categories.to_list()), declared=True)
    if is_text(dtype):
        return text_factor(series)
    if isinstance(dtype, pl.Date):
        return Time(_floats(series.to_physical()), "date")
    if isinstance(dtype, pl.Datetime | pl.Duration):
        kind = "datetime" if isinstance(dtype, pl.Datetime) else "duration"
        return Time(_floats(series.to_physical()) / _PER_SECOND[dtype.time_unit], kind)
    if isinstance(dtype, pl.Time):
        return Time(_floats(series.to_physical()) / _PER_SECOND["ns"], "duration")
    raise LinmodError(
        f"column {name!r} holds values of type {dtype}, which a model cannot use. "
        "Convert it to numbers or text, or leave it out."
    )


def _floats(series: pl.Series) -> Vector:
    return series.cast(pl.Float64).to_numpy()
