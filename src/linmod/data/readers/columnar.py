"""Parquet and Arrow, through Polars."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from linmod.data.foreign import copied
from linmod.data.readers.file import DataFile
from linmod.data.readers.options import ReadOptions
from linmod.data.readers.table import Column, Table


class ColumnarTable(Table):
    def __init__(self, file: DataFile, options: ReadOptions, format: str) -> None:
        super().__init__(file, options)
        self._format = format
        with file.reading():
            self.name_columns(self._scan().collect_schema().names())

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
        with self.file.reading():
            return int(self._scan().select(pl.len()).collect().item())

    def columns(self, names: Sequence[str], as_given: bool = False) -> list[Column]:
        if not names:
            return []
        with self.file.reading():
            frame = self._scan().select(pl.nth([self.places[name] for name in names])).collect()
        if self._format == "Arrow" and self.file.held is None:
            frame = copied(frame)  # Polars may map the file, which can be rewritten later
        self.__dict__["row_count"] = frame.height
        return [self.from_typed(name, values) for name, values in zip(names, frame, strict=True)]
