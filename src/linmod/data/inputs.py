"""From whatever the caller passes as `data` to a source."""

import os
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import polars as pl

from linmod.data import stores
from linmod.data.foreign import is_pandas
from linmod.data.source import Source
from linmod.errors import LinmodError, listing
lazy from linmod.data.cluster.dask_frames import DaskSource
lazy from linmod.data.cluster.files import cluster_files
lazy from linmod.data.paths import path_source
lazy from linmod.data.streaming.lazy_frames import lazy_source


def as_source(data: Any, **read_options: Any) -> Source:
    """`read_options` are those of `linmod.read`, for a path."""
    if isinstance(data, str | os.PathLike):
        return path_source(data, **read_options)
    if read_options:
        raise LinmodError(f"{listing(read_options)} can only be used in reading a file, and this data is not one.")
    if isinstance(data, pl.DataFrame):
        return stores.polars_source(data)
    if isinstance(data, Source):
        return data
    if is_pandas(data):
        return stores.pandas_source(data)
    if isinstance(data, Mapping):
        return stores.mapping_source(data)
    if isinstance(data, pl.LazyFrame):
        return lazy_source(data)
    if isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ())):
        return DaskSource(data)
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pl.Series) and not is_pandas(data, "Series"):
        return stores.arrow_source(data)
    raise LinmodError(
        f"data cannot be of type {type(data).__name__}. "
        "Pass a Polars or pandas frame, an Arrow table, a dict of columns, a file's path, a LazyFrame or a Dask frame."
    )


def scheduler_source(address: str, path: str | os.PathLike[str], **read_options: Any) -> Source:
    """Files that are read by the workers of the Dask scheduler at this address."""
    if find_spec("distributed") is None:
        raise LinmodError('a scheduler needs Dask. Install linmod with its extra, as in pip install ".[dask]".')
    return cluster_files(address, path, read_options)
