"""Dask frames as sources. Tables come back as pandas, and row-level results as Dask frames with the same index."""

import copy
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dask.dataframe
import pandas as pd
import polars as pl

from linmod.data.cluster.graphs import Graph, Key, current_client, map_on_workers
from linmod.data.cluster.source import ClusterSource, Job, Reader, Stop, listed
from linmod.data.foreign import to_series
from linmod.data.output import PandasOutput, Series, Table
from linmod.data.source import RowFrame, Source
from linmod.data.stores import INDEX
from linmod.data.streaming.pieces import conformed, stacked
from linmod.data.streaming.source import Recipe, origin_of
from linmod.errors import LinmodError, listing
from linmod.formula.values import sort_key

dd: Any = dask.dataframe

_UNNAMED = (None, "__null_dask_index__")


class DaskSource(ClusterSource):
    def __init__(self, frame: Any) -> None:
        names = [str(key) for key in frame.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise LinmodError(f"the data has several columns named {listing(map(repr, repeated))}. Rename them.")
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self.frame = self._in_fixed_order(frame.copy())
        super().__init__(names, [f"partition {i} of the Dask frame" for i in range(self.frame.npartitions)])
        self._keys = dict(zip(self.names, frame.columns, strict=True))
        self._types: dict[str, pl.DataType] = {}
        self._narrowed: tuple[Sequence[str] | None, Sequence[Any]] = None, ()
        self.output = DaskOutput()
        # An unnamed index of whole numbers starts again in each partition, and so names no row.
        index = frame._meta.index
        self.labels = None if index.dtype.kind in "iu" and index.name in _UNNAMED else INDEX

    def _in_fixed_order(self, frame: Any) -> Any:
        """A shuffle orders rows anew each time that it runs, so it runs once."""
        if not any("Shuffle" in type(step).__name__ for step in frame.expr.lower_completely().walk()):
            return frame
        if current_client() is not None:
            return frame.persist()
        self._folder = tempfile.TemporaryDirectory(prefix="linmod-")
        parts = frame.to_delayed()
        paths = [Path(self._folder.name) / f"{i}.pickle" for i in range(len(parts))]
        map_on_workers(pd.DataFrame.to_pickle, parts, paths)
        return dd.from_map(pd.read_pickle, paths, meta=frame._meta, enforce_metadata=False)

    def partitions(self, columns: Sequence[str]) -> Sequence[Any]:
        if self._narrowed[0] != columns:
            # In the frame's own order, they need no copying.
            keys = [key for name, key in self._keys.items() if name in columns] or [self.frame.columns[0]]
            # Full optimisation would join partitions, and differently for each choice of columns.
            narrow = self.frame[keys].simplify()
            same = narrow if narrow.npartitions == len(self.partition_names) else self.frame
            self._narrowed = columns, same.to_delayed(optimize_graph=False)
        return self._narrowed[1]

    def reader(self, columns: Sequence[str]) -> Reader:
        self._types |= {name: self._type_of(name) for name in columns if name not in self._types}
        return partial(_read, {name: (self._keys.get(name), self._types[name]) for name in columns})

    def _type_of(self, name: str) -> pl.DataType:
        empty = _column(self.frame._meta, name, self._keys.get(name))
        if isinstance(empty.dtype, pd.CategoricalDtype) and name != INDEX and not self.frame[empty.name].cat.known:
            lists = self._each(_categories, name)
            if any(each != lists[0] for each in lists):
                lists = [sorted(set().union(*lists), key=_in_level_order)]
            return to_series(name, pd.Categorical([], lists[0] if lists else [])).dtype
        if empty.dtype == object:
            return next(iter(self._each(_type_inside, name)), pl.String())
        return pl.String() if name == INDEX and isinstance(empty, pd.CategoricalIndex) else _series(name, empty).dtype

    def _each(self, look: Any, name: str) -> list[Any]:
        """What Dask's description of a column leaves open, from each partition that can tell."""
        key, partitions = self._keys.get(name), self.partitions([name])
        with self._naming_absent_columns():
            return [found for found in map_on_workers(lambda part: look(part, name, key), partitions) if found]

    def compute(self, graph: Graph, root: Key, steps: Sequence[Key]) -> Any:
        with self._naming_absent_columns():
            return super().compute(graph, root, steps)

    @contextmanager
    def _naming_absent_columns(self) -> Iterator[None]:
        try:
            yield
        except KeyError:
            found = map_on_workers(list, self.frame.to_delayed(optimize_graph=False))
            for where, columns in zip(self.partition_names, found, strict=True):
                if lacking := [repr(name) for name, key in self._keys.items() if key not in columns]:
                    remedy = "Give every partition the same columns."
                    raise LinmodError(f"{where} has no column {listing(lacking)}. {remedy}") from None
            raise

    def with_values(self, name: str, values: Any) -> Source:
        if not isinstance(values, dd.Series):
            return super().with_values(name, values)
        if self._folder is not None or not dd.dask_expr._expr.are_co_aligned(self.frame.expr, values.expr):
            raise LinmodError(
                f"{name.strip('()')} is a Dask series that may not line up with the data. "
                "Assign it to a column of the frame, and give that column's name."
            )
        other = copy.copy(self)
        other.frame, other._keys = self.frame.assign(**{name: values}), self._keys | {name: name}
        other.given, other._types, other.top = _without(name, self.given), _without(name, self._types), {}
        other._narrowed = None, ()
        other._seen = {i: seen.without(name) for i, seen in self._seen.items()}
        return other

    def has(self, name: str) -> bool:
        return name in self._keys or super().has(name)

    def beside(self, table: RowFrame) -> Any:
        if (origin := origin_of(table)) and isinstance(origin[0], DaskSource):
            return origin[0].as_dask(origin[1], with_data=True)
        return super().beside(table)

    def as_dask(self, recipe: Recipe, with_data: bool) -> Any:
        self.count_rows()
        everywhere, work = range(len(self.partition_names)), partial(listed, recipe.work)
        job, arguments = self.plan(everywhere, recipe.columns, work, list.__add__, recipe.batch_rows)
        kept = list(self.frame.columns) if with_data else []
        parts = self.frame.to_delayed(optimize_graph=False) if with_data else [part for part, _ in arguments]
        graph = Graph()
        shared, stops = graph.value(_Placing(job, recipe.schema, kept)), [stop for _, stop in arguments]
        keys = [graph.task(_Placing.run, shared, *map(graph.value, each)) for each in zip(parts, stops, strict=True)]
        meta = _assigned(self.frame._meta[kept], pl.DataFrame(schema=recipe.schema))
        return graph.frame(keys, meta, self.frame.divisions)


@dataclass(frozen=True, eq=False)
class _Placing:
    """Puts a partition's results under its own index."""

    job: Job[list[pl.DataFrame]]
    schema: pl.Schema
    kept: list[Any]  # the columns of the data that stand before them

    def run(self, partition: Any, stop: Stop) -> Any:
        return _assigned(partition[self.kept], stacked(self.job.run(partition, stop).results[0]).cast(self.schema))


def _assigned(data: Any, table: pl.DataFrame) -> Any:
    added = PandasOutput().rows(table)
    # Every partition must have the same types, whether or not it has nulls.
    added = added.astype({name: "boolean" for name, dtype in table.schema.items() if dtype == pl.Boolean})
    return pd.concat([data.drop(columns=table.columns, errors="ignore"), added.set_axis(data.index)], axis=1)


class DaskOutput(PandasOutput):
    def rows(self, frame: pl.DataFrame | pl.LazyFrame) -> Table:
        if isinstance(frame, pl.DataFrame):
            return super().rows(frame)
        if (origin := origin_of(frame)) and isinstance(origin[0], DaskSource):
            return origin[0].as_dask(origin[1], with_data=False)
        return frame

    def column(self, frame: pl.DataFrame | pl.LazyFrame) -> Series:
        rows = self.rows(frame)
        return rows if isinstance(rows, pl.LazyFrame) else rows[rows.columns[0]]


def _without(name: str, mapping: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key != name}


def _column(partition: Any, name: str, key: Any) -> Any:
    return partition.index if name == INDEX else partition[key]


def _series(name: str, values: Any) -> pl.Series:
    is_mixed = name == INDEX and values.inferred_type.startswith("mixed")
    return to_series(name, values.map(str) if is_mixed else values)


def _categories(partition: Any, name: str, key: Any) -> list[Any]:
    return list(_column(partition, name, key).astype("category").cat.categories)


def _in_level_order(category: Any) -> Any:
    return sort_key(category) if isinstance(category, str) else category


def _type_inside(partition: Any, name: str, key: Any) -> pl.DataType | None:
    series = _series(name, _column(partition, name, key).dropna())
    return series.dtype if len(series) else None


def _read(columns: Mapping[str, tuple[Any, pl.DataType]], partition: Any, where: str) -> list[pl.DataFrame]:
    frame = pl.DataFrame([_series(name, _column(partition, name, key)) for name, (key, _) in columns.items()])
    return [conformed(frame, {name: dtype for name, (_, dtype) in columns.items()}, where)]
