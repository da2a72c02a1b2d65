"""Where rows come from. Every statistic sees them as batches, wherever they are kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

import polars as pl
from numpy.typing import NDArray

from linmod.arrays import Indices
from linmod.data.output import Output
from linmod.formula.values import Value

type RowColumns = Mapping[str, NDArray[Any] | pl.Series]
type RowFrame = pl.DataFrame | pl.LazyFrame

BATCH_ROWS = 65_536
HEAD_ROWS = 2048


@dataclass(slots=True, eq=False)
class Batch:
    """Consecutive rows of some columns."""

    start: int  # the position of the first row in the whole data
    size: int
    columns: Mapping[str, Value]
    complete: Collection[str] = ()  # columns known to hold no missing or infinite value

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Value:
        return self.columns[name]


class Source(ABC):
    """Rows that can be passed over again and again, and are the same each time or raise an error.

    A task may run on another thread or machine: it should hold only what it needs, never the source.
    """

    names: Sequence[str]
    output: Output
    row_count: int | None = None  # if it is known without a pass
    labels: str | None = None  # the hidden column that holds a pandas index of labels
    paths: tuple[Path, ...] = ()  # the files that the rows come from
    read_options: Mapping[str, Any] = MappingProxyType({})  # those of `linmod.read` that were given
    variable_labels: Mapping[str, str] = MappingProxyType({})  # a survey file's description of each column
    parses_text = False  # reading costs far more than the arithmetic, so compiled kernels would not repay

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether the column exists, among `names` or hidden."""

    @abstractmethod
    def head(self, columns: Sequence[str]) -> Batch:
        """The first `HEAD_ROWS` rows or fewer."""

    @abstractmethod
    def fold[T](
        self,
        columns: Sequence[str],
        task: Callable[[Batch], T],
        merge: Callable[[T, T], T],
        batch_rows: int = BATCH_ROWS,
    ) -> T:
        """Run `task` on at least one batch, and merge the results in row order. A batch may be empty."""

    @abstractmethod
    def per_row(
        self, columns: Sequence[str], task: Callable[[Batch], RowColumns], batch_rows: int = BATCH_ROWS
    ) -> RowFrame:
        """Stack the columns that `task` makes from each batch. NaN becomes null."""

    @abstractmethod
    def take(self, columns: Sequence[str], positions: Indices) -> pl.DataFrame:
        """The data as it was given, at these positions, in their order."""

    @abstractmethod
    def beside(self, table: RowFrame) -> Any:
        """All the data with the columns of a `per_row` result after it, as the caller's kind of frame."""

    def total_rows(self) -> int:
        """How many rows of the files were taken for totals, and so are not among these."""
        return 0

    def fingerprints(self) -> list[tuple[int, str]]:
        """The size and SHA-256 of each of `paths`, as it was read."""
        return []

    def unwatched(self, after_checking: Sequence[str] = ()) -> Source:
        """The same rows, no longer checked for edits: for the passes of one call, which nobody can edit between."""
        return self

    @abstractmethod
    def with_values(self, name: str, values: Any) -> Source:
        """The same rows with a hidden column, copied from a list, array or series."""
