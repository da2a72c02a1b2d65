"""Parquet and Arrow, through Polars."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from linmod.data.foreign import copied
from linmod.data.readers.file import DataFile
from linmod.data.readers.options import ReadOptions
from linmod.data.readers.table import Column, Table

_SMALL_BYTES, _FEW_ROWS = 1 << 16, 10_000


class ColumnarTable(Table):
    def __init__(self, file: DataFile, options: ReadOptions, format: str) -> None:
        super().__init__(file, options)
        self._format = format
        self._frame: pl.DataFrame | None = None
        with file.reading(pl.exceptions.PolarsError):
            # One query for a small file costs less than one each for its names, its length and its columns.
            is_small = file.held is not None and file.size <= _SMALL_BYTES
            if is_small and len(top := self._scan().head(_FEW_ROWS).collect()) < _FEW_ROWS:
                self._frame = top
            self.name_columns(self._scan().collect_schema().names() if self._frame is None else top.columns)

    def _scan(self) -> pl.LazyFrame:
        content = self.file.whole()
        if self._format == "Parquet":
            return pl.scan_parquet(content, glob=False, hive_partitioning=False)
        with self.file.stream() as stream:
            if stream.read(6) != b"ARROW1":
                return pl.read_ipc_stream(content).lazy()
        return pl.scan_ipc(content, glob=False, hive_partitioning=False)

    @cached_property
    def row_count(self) -> int:
        with self.file.reading(pl.exceptions.PolarsError):
            return int(self._scan().select(pl.len()).collect().item()) if self._frame is None else len(self._frame)

    def columns(self, names: Sequence[str], as_given: bool = False) -> list[Column]:
        found = self._read([self.places[name] for name in names]) if names else []
        return [self.from_typed(name, values) for name, values in zip(names, found, strict=True)]

    def _read(self, places: list[int]) -> list[pl.Series]:
        if self._frame is not None:
            return list(map(self._frame.to_series, places))
        with self.file.reading(pl.exceptions.PolarsError):
            frame = self._scan().select(pl.nth(places)).collect()
        if self._format == "Arrow" and self.file.held is None:
            frame = copied(frame)  # Polars may map the file, which can be rewritten later
        return frame.get_columns()
