"""Data files as sources."""

import os
from pathlib import Path

import polars as pl

from linmod.data.source import Source
from linmod.data.stores import owned_source
from linmod.errors import LinmodError


def file_source(path: str | os.PathLike[str]) -> Source:
    path = Path(path).expanduser()
    try:
        if path.suffix.lower() == ".parquet":
            return owned_source(pl.read_parquet(path.read_bytes()))
        return owned_source(pl.read_csv(path, infer_schema_length=None, null_values=["NA", ""]))
    except (OSError, pl.exceptions.PolarsError) as error:
        raise LinmodError(f"cannot read {path}: {error}") from None
