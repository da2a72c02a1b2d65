"""What the model predicts along one predictor, by the values of another, with the rest at typical ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.diagnostics.influence import has_residuals
from linmod.fit import Fit
from linmod.inference.axes import axes_for
from linmod.inference.distributions import f_p_value, t_critical
from linmod.inference.grid import grid_estimates, reference_grid
from linmod.inference.typical import inputs_of, typical_values
from linmod.rows import Rows
from linmod.views.along import Along
from linmod.views.clouds import Cloud, Scatter
from linmod.views.passes import clouds
from linmod.views.terms import shape_for

type At = Mapping[str, Any] | None  # values for predictors, as in `means`

MOST_GROUPS = 8
_CURVE_POINTS = 101
_MOST_TESTED = 500


class Input(NamedTuple):
    """A predictor as the user knows it: x, where the model has log(x)."""

    name: str
    along: Along
    values: Sequence[Any]  # its levels, or the only numbers to use; empty if any will do


ROWS = Input("Row", Along("Row"), ())  # stands in for a predictor where the model has none


def predictor_names(fit: Fit) -> list[str]:
    inputs = inputs_of(fit)
    return list(dict.fromkeys(name for label in fit.design.variables for name in inputs[label]))


def input_named(fit: Fit, name: str, at: At) -> Input:
    axis = axes_for(fit, inputs_of(fit), [name], at or {}, spread=False)[1][0]
    own = axis.values if axis.is_variable else typical_values(fit)[axis.key].values
    has_levels = bool(own) and (axis.kind in ("text", "logical") or len(own or ()) <= 2)
    along = Along(axis.key, not axis.is_variable, axis.kind, tuple(axis.labels()) if has_levels else ())
    return Input(name, along, axis.values if own or name in (at or ()) else ())


def moderators(fit: Fit, name: str) -> list[str]:
    """The predictors that share an interaction with this one."""
    inputs = inputs_of(fit)
    names = ([each for label in term for each in inputs[label]] for term in fit.design.terms.terms if len(term) > 1)
    return list(dict.fromkeys(other for each in names if name in each for other in each if other != name))


@dataclass(frozen=True, eq=False)
class Effect:
    """Matrices here have a row for each group, or just one, and NaN where the data determine nothing."""

    x: Vector
    groups: Sequence[str]
    estimate: Matrix
    low: Matrix
    high: Matrix
    p_varies: float  # of the test that the prediction, averaged over the groups, is the same for every x
    p_differs: float  # of the test that the groups' lines are parallel; NaN if the model makes them so


def effect(fit: Fit, x: Input, by: Input | None, at: At, level: float, interval: str | None = "confidence") -> Effect:
    chosen, at = [each.name for each in (x, by) if each is not None and each is not ROWS], dict(at or {})
    if x is not ROWS and not x.along.levels:
        typical = typical_values(fit)[x.along.name]
        low, high = (typical.low or 0.0, typical.high or 0.0)
        at[x.name] = sorted(x.values) or np.linspace(low, high, _CURVE_POINTS).tolist()
    if by is not None and not by.values:
        at[by.name] = _low_middle_high(fit, by)
    grid = reference_grid(fit, chosen, at)
    table = grid_estimates(fit, grid, level)
    noise = {"confidence": 0.0, "prediction": fit.sigma, None: np.nan}[interval]
    margin = t_critical(level, fit.covariance.df) * np.hypot(table["std_error"], noise)
    estimate = table["estimate"]
    if x is ROWS:
        flat, ends = estimate.repeat(2)[None], np.array([1.0, fit.tally.read])
        return Effect(ends, (), flat, flat - margin, flat + margin, np.nan, np.nan)
    size = len(grid.axes[0].values)
    places = np.arange(float(size)) if x.along.levels else np.array(grid.axes[0].values) * x.along.unit
    functions = grid.functions.reshape(-1, size, fit.solution.width)
    changes, sizes = functions - functions[:, :1], np.abs(grid.functions).max(axis=0)
    tests = _p_value(fit, changes.mean(axis=0), sizes), _p_value(fit, np.vstack(changes - changes[0]), sizes)
    estimate, margin, groups = estimate.reshape(-1, size), margin.reshape(-1, size), by and grid.axes[1].labels()
    return Effect(places, groups or (), estimate, estimate - margin, estimate + margin, *tests)


def _low_middle_high(fit: Fit, by: Input) -> list[float]:
    """The mean and a standard deviation either side, rounded and within the data."""
    typical = typical_values(fit)[by.along.name]
    mean, sd = typical.mean or 0.0, typical.sd or 1.0
    values = np.round(mean + sd * np.array([-1.0, 0, 1]), 1 - int(np.floor(np.log10(sd))))
    return list(np.unique(np.clip(values, typical.low, typical.high)).tolist())


def _p_value(fit: Fit, functions: Matrix, sizes: Vector) -> float:
    """Wald's test that all these linear functions are zero, as far as the data determine them."""
    solution, covariance = fit.solution, fit.covariance
    functions = np.where(np.abs(functions) <= 1e-14 * sizes, 0.0, functions)
    functions = functions[functions.any(axis=1) & solution.estimable(functions)]
    if not 0 < min(len(functions), solution.rank) <= _MOST_TESTED or not has_residuals(fit):
        return np.nan
    _, lengths, directions = np.linalg.svd(solution.whiten(functions), full_matrices=False)
    directions = directions[lengths > 1e-9 * lengths[0]]
    variance = covariance.of(directions)
    if not len(directions) or not np.isfinite(variance).all() or np.linalg.matrix_rank(variance) < len(variance):
        return np.nan
    estimates = directions @ solution.effects
    return float(
        f_p_value(estimates @ np.linalg.solve(variance, estimates) / len(variance), len(variance), covariance.df)
    )


def observed(fit: Fit, x: Input, by: Along | None) -> list[Cloud]:
    """The response along a predictor: for all rows, then for each group. Extras are the fitted value and group."""
    along = None if x is ROWS else x.along
    return clouds(fit, f"observed {along} {by}", range(-1, len(by.levels) if by else 0), partial(_observed, along, by))


def _observed(x: Along | None, by: Along | None, rows: Rows, wanted: Sequence[int]) -> Iterator[Scatter]:
    places = rows.selection.positions + 1.0 if x is None else x.places(rows)
    groups = np.zeros(len(places)) if by is None else by.places(rows)
    whole = Scatter(np.where(np.isnan(groups), np.nan, places), rows.response, [rows.fitted, groups], shape_for(x))
    return (whole.only(groups == k) if k >= 0 else whole for k in wanted)
