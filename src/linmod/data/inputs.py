"""From whatever the caller passes as `data` to a source."""

import os
from collections.abc import Mapping
from typing import Any

import polars as pl

from linmod.data import stores
from linmod.data.foreign import is_pandas
from linmod.data.source import Source
from linmod.errors import LinmodError


def as_source(data: Any, **read_options: Any) -> Source:
    if isinstance(data, pl.DataFrame):
        return stores.polars_source(data)
    if isinstance(data, Source):
        return data
    if is_pandas(data):
        return stores.pandas_source(data)
    if isinstance(data, Mapping):
        return stores.mapping_source(data)
    if isinstance(data, str | os.PathLike):
        from linmod.data.files import file_source

        return file_source(data, **read_options)
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pl.Series) and not is_pandas(data, "Series"):
        return stores.arrow_source(data)
    raise LinmodError(
        f"data cannot be of type {type(data).__name__}. "
        "Pass a Polars or pandas frame, an Arrow table, a dict of columns or a file's path."
    )
