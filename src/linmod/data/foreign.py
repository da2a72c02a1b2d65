"""Lists, NumPy arrays and pandas columns as Polars series. Neither pandas nor pyarrow is required."""

import sys
from typing import Any

import numpy as np
import polars as pl
lazy import pandas as pd

from linmod.errors import LinmodError


def is_pandas(value: object, kind: str = "DataFrame") -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, kind))


def own_series(name: str, values: Any) -> pl.Series:
    """A series that shares no memory with `values`."""
    return copied(to_series(name, values).to_frame()).to_series()


def copied(frame: pl.DataFrame) -> pl.DataFrame:
    """A deep copy. `clone` shares memory, which may belong to a NumPy array that the caller can edit."""
    try:
        # Growing shared memory forces a copy, and is several times quicker than a gather.
        return frame.clone().extend(frame.head(1)).head(frame.height)
    except pl.exceptions.InvalidOperationError:  # a column of Python objects cannot grow
        return frame[np.arange(frame.height)]


def to_series(name: str, values: Any) -> pl.Series:
    """A series that shares memory with `values` where it can."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    if is_pandas(values, "Series") or is_pandas(values, "Index") or is_pandas(values, "Categorical"):
        return _from_pandas(name, values)
    if isinstance(values, str | bytes | dict | set) or not hasattr(values, "__len__"):
        raise LinmodError(f"{name!r} must be a list, array or series of values, not {type(values).__name__}.")
    if isinstance(values, np.ndarray):
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise LinmodError(f"{name!r} has the shape {values.shape}. Give each column its own name.")
        if values.dtype.kind in "biufMm" and not np.ma.isMaskedArray(values):
            return pl.Series(name, _in_polars_units(values))
        values = values.tolist()
    elif hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return pl.Series(name, values)
    return _from_objects(name, list(values))


def _in_polars_units(values: Any) -> Any:
    kind = values.dtype.kind
    if kind in "Mm" and np.datetime_data(values.dtype)[0] not in ("ms", "us", "ns"):
        in_days = kind == "M" and np.datetime_data(values.dtype)[0] in "YMWD"
        return values.astype(f"{kind}8[{'D' if in_days else 'ms'}]")
    if kind == "f" and values.itemsize not in (4, 8):
        return values.astype(np.float64)
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def _from_objects(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1:
        values = [None if isinstance(value, float) and value != value else value for value in values]
        kinds = set(map(type, values)) - {type(None)}
    is_text = {issubclass(kind, str) for kind in kinds}
    if len(is_text) > 1:
        text = next(value for value in values if isinstance(value, str))
        raise LinmodError(
            f"column {name!r} mixes text, such as {text!r}, with other values. "
            "Make it all numbers, with None for missing, or all text."
        )
    if len(kinds) > 1 and all(issubclass(kind, int | float | np.number) for kind in kinds):
        return pl.Series(name, np.array(values, dtype=np.float64), nan_to_null=True)
    try:
        return pl.Series(name, values)
    except TypeError, ValueError, OverflowError, pl.exceptions.PolarsError:
        raise LinmodError(f"column {name!r} has values of no one type. Make it numbers or text.") from None


def _from_pandas(name: str, values: Any) -> pl.Series:
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return to_series(name, values.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        levels = [_level(level) for level in dtype.categories]
        return _decode(pl.Series(name, levels, pl.Enum(list(dict.fromkeys(levels)))), pd.Categorical(values).codes)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return to_series(name, pd.DatetimeIndex(values).tz_convert(None).to_numpy())
    if isinstance(dtype, pd.ArrowDtype) or getattr(dtype, "storage", "") == "pyarrow":
        return pl.Series(name, values.array.__arrow_array__())
    if dtype.kind in "biuf":
        filled = values.to_numpy(dtype=getattr(dtype, "numpy_dtype", float), na_value=0)
        return pl.Series(name, filled).clone().scatter(np.flatnonzero(values.isna()), None)
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise LinmodError(f"column {name!r} holds lists or other containers. Make it numbers or text.") from None
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype) or isinstance(values, pd.MultiIndex):
        distinct = distinct.map(str)
    return _decode(_from_objects(name, list(distinct)), codes)


def _level(category: object) -> str:
    if isinstance(category, bool | np.bool_):
        return str(category).upper()
    return str(int(category) if isinstance(category, float) and category.is_integer() else category)


def _decode(distinct: pl.Series, codes: Any) -> pl.Series:
    """The values that pandas codes stand for; -1 picks the null at the end."""
    return distinct.alias("").extend_constant(None, 1).gather(codes.astype(np.int64)).alias(distinct.name)
