"""The immutable result: design, solution and source of rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from linmod.arrays import Indices, Matrix, Vector
from linmod.data.ids import naming_rows, row_ids
from linmod.data.output import Output
from linmod.data.source import BATCH_ROWS, RowColumns, RowFrame, Source
from linmod.design.design import Design
from linmod.design.selection import Tally
from linmod.errors import LinmodError
from linmod.rows import Rows, Scorer
from linmod.solver.dense import MOST_COMPILED
from linmod.solver.layout import Layout
from linmod.solver.solution import Solution

COMPILED_CELLS = 8_000_000  # smaller fits are over long before Numba could be imported
_ONE_JOB_CELLS = 150_000_000


def expect_one_job() -> None:
    """For a process that ends with its first answer, Numba must repay its import within that one job."""
    global COMPILED_CELLS
    COMPILED_CELLS = _ONE_JOB_CELLS


def uses_kernels(layout: Layout, source: Source) -> bool:
    width = len(layout.dense) + 1
    is_large = source.row_count is None or source.row_count * width >= COMPILED_CELLS
    return is_large and width <= MOST_COMPILED and not source.parses_text


def batch_rows(layout: Layout, compiled: bool) -> int:
    """Enough rows to hide Python's share of the time, and few enough to stay in cache."""
    if compiled:
        return 2 * BATCH_ROWS
    return min(max(1_200_000 // (len(layout.dense) + 1), 8192), BATCH_ROWS)


@dataclass(frozen=True, eq=False)
class Covariance:
    """The coefficients' covariance, as K (scale · middle) K' with K = `Solution.inverse`."""

    scale: float
    df: float  # of its t and F tests
    middle: Matrix | None = None  # rank × rank; None is the identity
    name: str = "classical"
    options: dict[str, Any] = field(default_factory=dict)  # `vcov` and `lag` as given to `lm`, to refit alike

    def of(self, whitened: Matrix) -> Matrix:
        """The covariance of linear functions, given as rows by `Solution.whiten`."""
        with np.errstate(over="ignore"):  # in extreme units, a variance may lie beyond any double
            return self.scale * ((whitened if self.middle is None else whitened @ self.middle) @ whitened.T)

    def std_errors(self, whitened: Matrix) -> Vector:
        """The roots of the diagonal of `of`, also in units where that would overflow."""
        if self.middle is None:
            return np.asarray(math.sqrt(self.scale) * np.sqrt(np.vecdot(whitened, whitened)))
        size = float(self.middle.diagonal().max(initial=0)) or 1.0
        squares = np.maximum(np.vecdot(whitened @ (self.middle / size), whitened), 0)
        return np.asarray(np.sqrt(self.scale * size) * np.sqrt(squares))

    @staticmethod
    def classical(solution: Solution, tally: Tally) -> Covariance:
        df = tally.observations - solution.rank
        return Covariance(solution.rss / df if df > 0 else math.nan, df)


@dataclass(frozen=True, eq=False)
class Totals:
    """Weighted sums of the response less any offset."""

    weight: float
    mean: float
    centered_squares: float


@dataclass(frozen=True, eq=False)
class Search:
    """How a model's terms were selected."""

    description: str  # such as "stepwise search by AIC"
    history: dict[str, list[Any]]  # a table of plain values, one row per move
    plan: Any = None  # what it takes to repeat the search; a saved model has none


@dataclass(frozen=True, eq=False)
class Fit:
    design: Design
    solution: Solution
    tally: Tally
    totals: Totals
    covariance: Covariance
    columns: tuple[str, ...]  # of the data, that the model reads
    id: str | None  # the column that names rows
    data: Source | None  # None for a model that was loaded without its rows
    search: Search | None = None
    facts: dict[str, Any] = field(default_factory=dict, init=False)  # see `remember`

    @property
    def nobs(self) -> int:
        return round(self.tally.observations)

    @property
    def df_residual(self) -> int:
        return self.nobs - self.solution.rank

    @property
    def sigma(self) -> float:
        return math.sqrt(self.solution.rss / self.df_residual) if self.df_residual > 0 else math.nan

    @property
    def is_perfect(self) -> bool:
        """Whether the residuals are only rounding error, so that nothing can be read from them."""
        size = self.totals.centered_squares + self.totals.weight * self.totals.mean**2
        return self.solution.rss <= 1e-30 * size

    @property
    def source(self) -> Source:
        if self.data is None:
            raise LinmodError("this needs the fitted rows, which a saved model does not hold. Fit it again.")
        return self.data

    @property
    def output(self) -> Output:
        return Output() if self.data is None else self.data.output

    def remember[T](self, name: str, compute: Callable[[], T]) -> T:
        """A small result that costs a pass, computed once."""
        if name not in self.facts:
            self.facts[name] = compute()
        result: T = self.facts[name]
        return result

    def scorer(self, source: Source) -> Scorer:
        return Scorer(self.design, self.solution, uses_kernels(self.design.layout, source))

    def fold[T](self, task: Callable[[Rows], T], merge: Callable[[T, T], T], also: Sequence[str] = ()) -> T:
        """One pass over the fitted rows. `also` names further columns for `rows.selection.batch`."""
        scorer, columns, size = self._plan(also)
        with naming_rows(self.source, self.id):
            return self.source.fold(columns, lambda batch: task(scorer.rows(batch)), merge, size)

    def per_row(self, task: Callable[[Rows], dict[str, Vector]], also: Sequence[str] = ()) -> RowFrame:
        """Columns computed on the fitted rows, with one entry per input row: null where it was left out."""
        scorer, columns, size = self._plan(also)

        def spread(rows: Rows) -> RowColumns:
            return {name: rows.selection.spread(values) for name, values in task(rows).items()}

        with naming_rows(self.source, self.id):
            return self.source.per_row(columns, lambda batch: spread(scorer.rows(batch)), size)

    def ids(self, positions: Indices) -> pl.Series:
        return row_ids(self.source, self.id, positions)

    def _plan(self, also: Sequence[str]) -> tuple[Scorer, list[str], int]:
        scorer = self.scorer(self.source)
        return (
            scorer,
            list(dict.fromkeys([*self.columns, *also])),
            batch_rows(self.design.layout, scorer.compiled),
        )
