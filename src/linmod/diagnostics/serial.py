"""The Durbin-Watson test, in the rows' own order or in that of a column."""

import math
from dataclasses import dataclass
from operator import add

import numpy as np
from scipy import special

from linmod.arrays import Matrix, Vector
from linmod.diagnostics.residual_tests import require_residuals
from linmod.errors import LinmodError, suggestion
from linmod.fit import Fit
from linmod.formula.values import Factor, numbers
from linmod.inference.grouping import require_observed
from linmod.inference.results import TestResult
from linmod.inference.rowwise import Multiplier, pieces
from linmod.rows import Rows
from linmod.threads import serial_blas

EXACT_BELOW = 100  # observations, as in lmtest
_MOST_PRODUCTS = 2e10  # n · rank², beyond which the exact moments would cost many seconds
_MOST_SORTED_CELLS = 4_000_000


@dataclass(frozen=True, repr=False, kw_only=True)
class DurbinWatson(TestResult):
    autocorrelation: float  # at lag 1


@dataclass(frozen=True, eq=False)
class _Run:
    """Differences along consecutive rows of [Q e], the whitened columns and the residuals. Adding joins two."""

    first: Matrix  # the cross-products of the first differences
    second: float  # the sum of Q's squared second differences
    head: Matrix  # the first two rows, as columns
    tail: Matrix

    @staticmethod
    def of(block: Matrix) -> _Run:
        steps = np.diff(block)
        bends = np.diff(steps[:-1])
        return _Run(np.dot(steps, steps.T), float(np.vdot(bends, bends)), block[:, :2].copy(), block[:, -2:].copy())

    def __add__(self, other: _Run) -> _Run:
        joint, left, right = _Run.of(np.hstack([self.tail, other.head])), _Run.of(self.tail), _Run.of(other.head)
        head, tail = np.hstack([self.head, other.head])[:, :2], np.hstack([self.tail, other.tail])[:, -2:]
        first = self.first + other.first + (joint.first - left.first - right.first)
        return _Run(first, self.second + other.second + joint.second, head, tail)


@dataclass(frozen=True)
class _Span:
    """The first and last of some values of the order, and whether they never fall."""

    first: float = math.nan
    last: float = math.nan
    is_sorted: bool = True

    def __add__(self, other: _Span) -> _Span:
        if math.isnan(self.first) or math.isnan(other.first):
            return other if math.isnan(self.first) else self
        return _Span(self.first, other.last, self.is_sorted and other.is_sorted and self.last <= other.first)


def require_column(fit: Fit, name: object, option: str) -> str:
    if not isinstance(name, str):
        raise LinmodError(f"{option} must be a column's name, not {type(name).__name__}.")
    if not fit.source.has(name):
        raise LinmodError(f"no column {name!r} for {option}. {suggestion(name, fit.source.names, 'columns')}")
    return name


def _times(rows: Rows, order: str) -> Vector:
    value = require_observed(rows.selection.batch[order], rows.selection, f"the order column {order!r}")
    if not isinstance(value, Factor):
        return rows.counted(np.asarray(numbers(value)))
    if value.declared:
        return rows.counted(value.codes.astype(np.float64))
    try:
        seconds = np.array(value.levels, dtype="datetime64[ms]").astype(np.float64)
    except ValueError:
        raise LinmodError(f"the order column {order!r} is text. Use numbers, or dates such as 2024-01-31.") from None
    return rows.counted(seconds.take(value.codes))


def is_in_order(fit: Fit, order: str) -> bool:
    def span(rows: Rows) -> _Span:
        times = _times(rows, order)
        return _Span(times[0], times[-1], bool((times[1:] >= times[:-1]).all())) if len(times) else _Span()

    require_column(fit, order, "order")
    return fit.remember(f"in order of {order}", lambda: fit.fold(span, _Span.__add__, [order]).is_sorted)


def _block(rows: Rows, whitened: Matrix | None, part: slice = slice(None)) -> Matrix:
    """[Q e]' on the observations in this part of a batch; without the whitened rows, e alone."""
    precision, block = rows.selection.precision, rows.residuals[None, part]
    if whitened is not None:
        block = np.vstack([whitened, block])
    return block if precision is None else (block * np.sqrt(precision[part]))[:, precision[part] > 0]


def _streamed(fit: Fit, with_columns: bool) -> _Run:
    whiten = Multiplier.of(fit.design.layout, fit.solution.shifted_inverse)

    def run(rows: Rows) -> _Run:
        if not with_columns:
            return _Run.of(_block(rows, None))
        height = rows.solution.rank + 1
        runs = (_Run.of(_block(rows, whiten(matrix), part)) for part, matrix in pieces(rows.matrix, 3 * height))
        return sum(runs, _Run.of(np.empty((height, 0))))

    return fit.fold(run, _Run.__add__)


def _gathered(fit: Fit, order: str | None, with_columns: bool) -> Matrix:
    """Rows that are not in order must be held to be sorted. Ties keep their order."""

    def held(rows: Rows) -> list[tuple[Vector, Matrix]]:
        block = _block(rows, rows.whitened() if with_columns else None)
        return [(np.zeros(block.shape[1]) if order is None else _times(rows, order), block)]

    times, blocks = zip(*fit.fold(held, add, [] if order is None else [order]), strict=True)
    return np.hstack(blocks).take(np.argsort(np.concatenate(times), kind="stable"), axis=1)


def durbin_watson(fit: Fit, order: str | None = None) -> DurbinWatson:
    require_residuals(fit, "the Durbin-Watson test", 2)
    if fit.design.request.frequencies is not None:
        raise LinmodError("rows with frequencies have no order in time. Fit the single observations instead.")
    n, rank, rss = fit.nobs, fit.solution.rank, fit.solution.rss
    in_order = order is None or is_in_order(fit, order)
    with_columns = n * rank**2 <= _MOST_PRODUCTS and (in_order or n * rank <= _MOST_SORTED_CELLS)
    block = _gathered(fit, order, with_columns) if n < EXACT_BELOW or not in_order else None
    run = _streamed(fit, with_columns) if block is None else _Run.of(block)
    statistic = float(run.first[-1, -1]) / rss
    if block is not None and n < EXACT_BELOW:
        variant, p_value = "exact p-value", _exact_p_value(statistic, block[:-1].T)
    else:
        mean, variance = _moments(run, n, rank) if with_columns else (2.0, 4 / n)
        variant = "normal approximation" if with_columns else "large-sample normal approximation"
        p_value = 2 * float(special.ndtr(-abs(statistic - mean) / math.sqrt(variance)))
    return DurbinWatson(
        statistic=statistic,
        p_value=p_value,
        method=f"Durbin-Watson test (two-sided, {variant}, in the order of {order or 'the rows'})",
        null="successive errors are uncorrelated",
        symbol="DW",
        autocorrelation=1 - statistic / 2 - float(run.head[-1, 0] ** 2 + run.tail[-1, -1] ** 2) / (2 * rss),
    )


def _moments(run: _Run, n: int, rank: int) -> tuple[float, float]:
    """The statistic's exact mean and variance (Durbin and Watson, 1971), with A the differencing form."""
    form = run.first[:-1, :-1]  # Q'AQ
    squared = run.second + float((np.diff(run.head[:-1]) ** 2).sum() + (np.diff(run.tail[:-1]) ** 2).sum())  # tr Q'A²Q
    trace, trace_of_square = 2 * (n - 1) - float(form.trace()), 2 * (3 * n - 4) - 2 * squared + float((form**2).sum())
    df = n - rank
    return trace / df, max(2 * (trace_of_square - trace**2 / df) / (df * (df + 2)), 1e-300)


def _exact_p_value(statistic: float, whitened: Matrix) -> float:
    """Under normal errors the statistic is Σ λ z² / Σ z², over A's eigenvalues in the residuals' space."""
    with serial_blas():  # waking BLAS's threads would take longer than the work
        steps = np.diff(np.linalg.qr(whitened, mode="complete")[0][:, whitened.shape[1] :], axis=0)
        weights = np.linalg.eigvalsh(steps.T @ steps) - statistic
    if np.ptp(weights) < 1e-9:
        return 1.0  # the design leaves the statistic no freedom
    tail = chance_positive(weights if weights.sum() < 0 else -weights)  # the smaller one, which needs the digits
    return 2 * min(tail, 1 - tail)


def chance_positive(weights: Vector) -> float:
    """P(Σ weight · z² > 0) for independent standard normal z, by inverting the moment generating function.

    The path of integration passes through the saddle point, so that even a tiny chance keeps its digits.
    """
    if weights.max() <= 1e-13:
        return 0.0
    weights = weights / (2 * weights.max())  # the function is now finite for s below 1
    grid = np.linspace(0, 1, 402)[1:-1]
    saddle = grid[np.argmin(-np.log1p(-2 * np.outer(grid, weights)).sum(axis=1) / 2 - np.log(grid))]
    width = 1 / math.sqrt(float((2 * (weights / (1 - 2 * saddle * weights)) ** 2).sum()) + saddle**-2)
    step = 0.1
    u = np.arange(step / 2, 30, step)
    s = saddle + 1j * width * np.sinh(u)
    factors = 1 - 2 * np.outer(s, weights)
    generating = np.exp(-(np.log(np.abs(factors)).sum(axis=1) + 1j * np.angle(factors).sum(axis=1)) / 2)
    return float((generating / s).real @ np.cosh(u)) * width * step / math.pi
