"""What the model predicts along one predictor, by the values of another, with the rest at typical ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linmod.arrays import Matrix, Vector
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

MOST_GROUPS = 8
_CURVE_POINTS = 101


class Input(NamedTuple):
    """A predictor as the user knows it: x, where the model has log(x)."""

    name: str
    along: Along
    values: Sequence[Any]  # its levels, or the only numbers that the model can take; empty if it takes any


def predictor_names(fit: Fit) -> list[str]:
    inputs = inputs_of(fit)
    return list(dict.fromkeys(name for label in fit.design.variables for name in inputs[label]))


def input_named(fit: Fit, name: str) -> Input:
    axis = axes_for(fit, inputs_of(fit), [name], {}, spread=False)[1][0]
    is_discrete = axis.is_variable or bool(typical_values(fit)[axis.key].values)
    has_levels = is_discrete and (axis.kind in ("text", "logical") or len(axis.values) <= 2)
    along = Along(axis.key, not axis.is_variable, axis.kind, tuple(axis.labels()) if has_levels else ())
    return Input(name, along, axis.values if is_discrete else ())


def moderators(fit: Fit, name: str) -> list[str]:
    """The predictors that share an interaction with this one."""
    inputs = inputs_of(fit)
    names = ([each for label in term for each in inputs[label]] for term in fit.design.terms.terms if len(term) > 1)
    return list(dict.fromkeys(other for each in names if name in each for other in each if other != name))


@dataclass(frozen=True, eq=False)
class Effect:
    """Matrices here have a row for each group, and NaN where the data determine nothing."""

    x: Vector
    groups: Sequence[Any]  # the values of `by`, or one None
    estimate: Matrix
    low: Matrix
    high: Matrix
    p_varies: float  # of the test that the prediction, averaged over the groups, is the same for every x
    p_differs: float  # of the test that the groups' lines are parallel; NaN if the model makes them so


def effect(fit: Fit, x: Input, by: Input | None, level: float, prediction: bool = False) -> Effect:
    at: dict[str, Sequence[Any]] = {}
    if not x.values:
        typical = typical_values(fit)[x.along.name]
        at[x.name] = np.linspace(typical.low or 0.0, typical.high or 0.0, _CURVE_POINTS).tolist()
    if by is not None and not by.values:
        at[by.name] = _low_middle_high(fit, by)
    grid = reference_grid(fit, [x.name] if by is None else [x.name, by.name], at)
    size, table = len(grid.axes[0].values), grid_estimates(fit, grid, level)
    margin = t_critical(level, fit.covariance.df) * np.hypot(table["std_error"], fit.sigma if prediction else 0.0)
    estimate, margin = table["estimate"].reshape(-1, size), margin.reshape(-1, size)
    places = np.arange(float(size)) if x.along.levels else np.array(grid.axes[0].values) * x.along.unit
    functions = grid.functions.reshape(-1, size, fit.solution.width)
    changes = functions - functions[:, :1]
    groups = [None] if by is None else by.along.levels or grid.axes[1].values
    tests = (
        _p_value(fit, changes.mean(axis=0)),
        _p_value(fit, np.vstack(changes - changes[0]), np.abs(functions).max((0, 1))),
    )
    return Effect(places, groups, estimate, estimate - margin, estimate + margin, *tests)


def _low_middle_high(fit: Fit, by: Input) -> list[float]:
    """The mean and a standard deviation either side, rounded and within the data."""
    typical = typical_values(fit)[by.along.name]
    mean, sd = typical.mean or 0.0, typical.sd or 1.0
    values = np.round(mean + sd * np.array([-1.0, 0, 1]), 1 - int(np.floor(np.log10(sd))))
    return list(np.unique(np.clip(values, typical.low, typical.high)).tolist())


def _p_value(fit: Fit, functions: Matrix, sizes: Vector | float = 0.0) -> float:
    """Wald's test that all these linear functions are zero, as far as the data determine them."""
    solution, covariance = fit.solution, fit.covariance
    functions = np.where(np.abs(functions) <= 1e-13 * sizes, 0.0, functions)
    functions = functions[functions.any(axis=1) & solution.estimable(functions)]
    if not len(functions) or not covariance.scale > 0:
        return np.nan
    _, lengths, directions = np.linalg.svd(solution.whiten(functions), full_matrices=False)
    directions = directions[lengths > 1e-9 * lengths[0]]
    if not len(directions):
        return np.nan
    estimates = directions @ solution.effects
    wald = estimates @ np.linalg.pinv(covariance.of(directions), hermitian=True) @ estimates
    return float(f_p_value(wald / len(directions), len(directions), covariance.df))


class Observed(NamedTuple):
    cloud: Cloud  # its extras are each row's fitted value and group
    extents: Cloud  # x, by group


def observed(fit: Fit, x: Along | None, by: Along | None) -> Observed:
    """The response along a predictor, or without one along the rows."""
    return Observed(*clouds(fit, f"observed {x} {by}", [0, 1], partial(_observed, x, by)))


def _observed(x: Along | None, by: Along | None, rows: Rows, _: Sequence[int]) -> Iterator[Scatter]:
    places = rows.selection.positions + 1.0 if x is None else x.places(rows)
    groups = np.zeros(len(places)) if by is None else by.places(rows)
    yield Scatter(places, rows.response, [rows.fitted, groups], shape_for(x or Along("")))
    yield Scatter(groups, places, shape=shape_for(by or Along("")))
