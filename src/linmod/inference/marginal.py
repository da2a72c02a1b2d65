"""Marginal means, their pairwise differences, and slopes: R's emmeans, pairs and emtrends."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from linmod.arrays import Matrix, Vector
from linmod.errors import LinmodError, choose
from linmod.fit import Fit
from linmod.inference.axes import Axis
from linmod.inference.coefficients import t_table
from linmod.inference.distributions import check_level, t_critical
from linmod.inference.grid import Grid, grid_estimates, reference_grid
from linmod.inference.options import Names
lazy from linmod.inference.tukey import StudentizedRange

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "none")
MAX_PAIRS = 1_000_000
_INTERVAL = ("estimate", "std_error", "conf_low", "conf_high")


def means(fit: Fit, factor: Names = None, by: Names = None, at: Any = None, level: float = 0.95) -> dict[str, Any]:
    factors, groups = _names(factor), _names(by)
    grid = reference_grid(fit, factors + groups, _values(at, groups or factors))
    table = grid_estimates(fit, grid, level)
    return _beside(grid.columns(), {name: table[name] for name in _INTERVAL})


def slopes(fit: Fit, x: str, by: Names = None, at: Any = None, level: float = 0.95) -> dict[str, Any]:
    if not isinstance(x, str) or not x:
        raise LinmodError(f"a slope is taken along one predictor, named by text, not {x!r}.")
    groups = _names(by) or ([x] if at is not None and not isinstance(at, Mapping) else [])
    grid = reference_grid(fit, groups, _values(at, groups), slope=x)
    table = _tested(fit, grid_estimates(fit, grid, level))
    return _beside(grid.columns(), {name: table[name] for name in (*_INTERVAL, "statistic", "p_value")})


def pairwise(
    fit: Fit, factor: Names, adjust: str = "tukey", by: Names = None, at: Any = None, level: float = 0.95
) -> dict[str, Any]:
    """Each mean less each later one. The pairs within one group of `by` are a family for the adjustment."""
    adjust, factors, groups = choose("adjust", adjust, ADJUSTMENTS), _names(factor), _names(by)
    check_level(level)
    grid = reference_grid(fit, factors + groups, _values(at, groups or factors))
    count = math.prod(len(axis.values) for axis in grid.axes[: len(factors)])
    if count < 2:
        raise LinmodError("there is only one mean, and so no pair. Name a factor, or give two or more values with at.")
    if len(grid.offsets) * (count - 1) // 2 > MAX_PAIRS:
        raise LinmodError(f"there would be over {MAX_PAIRS:,} pairs. Choose fewer levels with at.")
    first, second = np.triu_indices(count, 1)
    starts = np.arange(0, len(grid.offsets), count)
    families = [_differences(fit, grid.functions[i : i + count], grid.offsets[i : i + count]) for i in starts]
    estimate, std_error = (np.array(each) for each in zip(*families, strict=True))
    table = _tested(fit, _adjusted(estimate, std_error, fit.covariance.df, level, adjust))
    labels = pl.Series(_cell_labels(grid.axes[: len(factors)]))
    contrasts = labels.gather(np.tile(first, len(starts))) + " - " + labels.gather(np.tile(second, len(starts)))
    shown = {name: column.gather(starts.repeat(len(first))) for name, column in _group_columns(grid, groups).items()}
    return {"contrast": contrasts} | _beside(shown, {name: column.ravel() for name, column in table.items()})


def _tested(fit: Fit, table: dict[str, Matrix]) -> dict[str, Matrix]:
    """A perfect fit has no tests: its errors are rounding, beside which any other rounding looks significant."""
    return table | {name: np.full_like(table[name], np.nan) for name in ("statistic", "p_value") if fit.is_perfect}


def _names(given: Names) -> list[str]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]  # type: ignore[list-item]


def _values(at: Any, names: Sequence[str]) -> Mapping[str, Any]:
    if at is None or isinstance(at, Mapping):
        return at or {}
    if len(names) != 1:
        raise LinmodError('it is not clear whose values at gives. Name them, as in at={"x": [1, 2]}.')
    return {names[0]: at}


def _group_columns(grid: Grid, groups: Sequence[str]) -> dict[str, Any]:
    return {name: column for name, column in grid.columns().items() if name in groups}


def _beside(keys: Mapping[str, Any], table: Mapping[str, Any]) -> dict[str, Any]:
    """A predictor that shares its name with a column of results gets an underscore."""
    return {name + "_" * (name in table or name == "contrast"): column for name, column in keys.items()} | dict(table)


def _cell_labels(axes: Sequence[Axis]) -> list[str]:
    """As emmeans writes them: `cyl4` for a number, and in parentheses if a sign could be misread."""
    cells = [""]
    for axis in axes:
        labels = axis.labels()
        if all(re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", each) for each in labels):
            labels = [axis.title + each for each in labels]
        cells = [f"{cell} {each}" if cell else each for each in labels for cell in cells]
    return [f"({cell})" if re.search(r"[-+*/]", cell) else cell for cell in cells]


def _differences(fit: Fit, functions: Matrix, offsets: Vector) -> tuple[Vector, Vector]:
    """Estimates and errors of all pairs, from the means' own covariance."""
    solution, (first, second) = fit.solution, np.triu_indices(len(functions), 1)
    relative = functions - functions[0]  # what the means share would only cost digits
    estimates, covariance = solution.estimate(relative) + offsets, fit.covariance.of(solution.whiten(relative))
    variances = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
    unknown = np.zeros(len(first))
    if solution.rank < solution.width:
        leaks, sizes = relative @ solution.null_space, np.abs(functions) @ np.abs(solution.null_space)
        known = [
            solution.within_rounding(leaks[i] - leaks[i + 1 :], sizes[i] + sizes[i + 1 :]) for i in range(len(leaks))
        ]
        unknown[~np.concatenate(known)] = np.nan
    return estimates[first] - estimates[second] + unknown, np.sqrt(np.maximum(variances, 0)) + unknown


def _adjusted(estimate: Matrix, std_error: Matrix, df: float, level: float, adjust: str) -> dict[str, Matrix]:
    """One family in each row, made of the pairs that can be estimated. Holm's intervals are Bonferroni's."""
    table = t_table(estimate, std_error, df, level)
    sizes = np.isfinite(estimate).sum(axis=1)
    for size in set(sizes[sizes > 1].tolist()) if adjust != "none" and df > 0 else ():
        rows = sizes == size
        p_values, critical = table["p_value"][rows], t_critical(1 - (1 - level) / size, df)
        if adjust == "tukey":
            distribution = StudentizedRange(math.ceil((1 + math.sqrt(1 + 8 * size)) / 2), df)
            ranges = math.sqrt(2) * np.abs(table["statistic"][rows])
            p_values = distribution.tail(ranges.ravel()).reshape(ranges.shape)
            critical = distribution.quantile(level) / math.sqrt(2)
        else:
            p_values = np.minimum(p_values * size if adjust == "bonferroni" else _holm(p_values, size), 1)
        table["p_value"][rows] = p_values
        table["conf_low"][rows] = estimate[rows] - critical * std_error[rows]
        table["conf_high"][rows] = estimate[rows] + critical * std_error[rows]
    return table


def _holm(p_values: Matrix, size: int) -> Matrix:
    """The i-th smallest times (size − i + 1), never below the one before."""
    order = p_values.argsort(axis=1)
    stepped = np.take_along_axis(p_values, order, axis=1) * (size - np.arange(p_values.shape[1]))
    return np.take_along_axis(np.maximum.accumulate(stepped, axis=1), order.argsort(axis=1), axis=1)
