"""The reference grid: what the model predicts at chosen values of some inputs, with the others at typical ones.

As in emmeans, a grouping that is not chosen is averaged over with equal weight on each level, and a number is
held at its mean. The whole grid is never built: each term is averaged over just the inputs that it reads.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from linmod.arrays import Indices, Matrix, Vector
from linmod.design.building import fully_coded
from linmod.design.contrasts import contrasts
from linmod.design.design import Design
from linmod.design.variables import Categorical
from linmod.errors import LinmodError, listing, suggestion
from linmod.fit import Fit
from linmod.formula.evaluate import evaluate, located
from linmod.formula.functions.factors import conform
from linmod.formula.terms import Term
from linmod.formula.values import Factor, Value, as_factor
from linmod.inference.axes import Axis, axes_for
from linmod.inference.coefficients import t_table
from linmod.inference.typical import columns_in, inputs_of, means_and_spreads, typical_values

MAX_CELLS = 100_000_000


def remember_for_saving(fit: Fit) -> None:
    """Put in `fit.facts` what means, slopes and standardized coefficients need to know of the rows."""
    typical_values(fit)
    means_and_spreads(fit)


@dataclass(frozen=True, eq=False)
class Grid:
    """Linear functions of the coefficients, one for each combination of the chosen axes; the first varies fastest."""

    axes: list[Axis]
    functions: Matrix
    offsets: Vector

    def columns(self) -> dict[str, Any]:
        places = _places([len(axis.values) for axis in self.axes])
        return {axis.title: axis.shown().gather(each) for axis, each in zip(self.axes, places, strict=True)}


def reference_grid(
    fit: Fit, chosen: Sequence[str], at: Mapping[str, Any] | None = None, slope: str | None = None
) -> Grid:
    """Predictions over the `chosen` inputs, or with `slope` their derivatives along that input.

    `at` gives values for any inputs, chosen or not.
    """
    inputs = inputs_of(fit)
    axes, kept = axes_for(fit, inputs, chosen, at or {}, spread=slope is not None)
    sizes = [len(axis.values) for axis in kept]
    _limit(math.prod(sizes) * max(fit.solution.width, 1))
    places = dict(zip((axis.key for axis in kept), _places(sizes), strict=True))
    averager = _Averager(fit, inputs, axes, places, math.prod(sizes), slope and _slope_input(fit, inputs, slope))
    design = fit.design
    functions = np.zeros((averager.size, fit.solution.width))
    if design.terms.intercept and slope is None:
        functions[:, 0] = 1
    for term, full, span in zip(
        design.terms.terms, fully_coded(design.terms, design.variables), design.spans, strict=True
    ):
        functions[:, span.start : span.stop] = averager.average(term, full)
    offsets = sum((averager.average((label,), set())[:, 0] for label in design.terms.offsets), np.zeros(averager.size))
    return Grid(kept, functions, offsets)


def grid_estimates(fit: Fit, grid: Grid, level: float = 0.95) -> dict[str, Vector]:
    """The columns of `t_table` for each point, NaN where the data do not determine it."""
    solution = fit.solution
    unknown = np.where(solution.estimable(grid.functions), 0.0, np.nan)
    std_error = fit.covariance.std_errors(solution.whiten(grid.functions))
    estimate = solution.estimate(grid.functions) + grid.offsets
    return t_table(estimate + unknown, std_error + unknown, fit.covariance.df, level)


def coding_of(design: Design, label: str, is_full: bool) -> Matrix:
    """A factor's levels × columns matrix within a term."""
    variable = design.variables[label]
    assert isinstance(variable, Categorical)
    return np.eye(len(variable.levels)) if is_full else contrasts(variable.levels, variable.contrast)[0].written()


def crossed(blocks: Sequence[Matrix]) -> Matrix:
    """Row by row, all products of one column from each block; the first block's vary fastest."""
    return reduce(lambda fast, slow: (slow[:, :, None] * fast[:, None, :]).reshape(len(fast), -1), blocks)


def _places(sizes: Sequence[int]) -> list[Indices]:
    return list(np.unravel_index(np.arange(math.prod(sizes)), sizes, order="F")) if sizes else []


def _limit(cells: int) -> None:
    if cells > MAX_CELLS:
        raise LinmodError(f"the grid would hold over {MAX_CELLS:,} numbers. Choose fewer values with at.")


def _slope_input(fit: Fit, inputs: Mapping[str, list[str]], name: str) -> str:
    """The numeric column, or the whole variable such as log(x), that `name` means."""
    typical, variables = typical_values(fit), fit.design.variables
    numeric = [label for label in inputs if not isinstance(variables.get(label), Categorical)]
    choices = [column for label in numeric for column in inputs[label] if typical[column].kind != "text"]
    choices += [label for label in numeric if len(getattr(variables.get(label), "suffixes", ())) == 1]
    if name not in choices:
        hint = suggestion(str(name), dict.fromkeys(choices), "numeric predictors")
        raise LinmodError(f"the model has no numeric predictor {name!r} to take a slope along. {hint}")
    return name


@dataclass(frozen=True, eq=False)
class _Averager:
    fit: Fit
    inputs: Mapping[str, list[str]]
    axes: Mapping[str, Axis]
    places: Mapping[str, Indices]  # of each point, on each chosen axis
    size: int
    slope: str | None

    def average(self, term: Term, full: set[str]) -> Matrix:
        """The term's columns at each point, averaged over the axes that are not chosen."""
        varying = [label for label in term if self._varies(label)]
        if self.slope is not None and not varying:
            return np.zeros((self.size, 1))
        keys = dict.fromkeys(key for label in term for key in self._keys(label))
        chosen, others = [key for key in keys if key in self.places], [key for key in keys if key not in self.places]
        sizes = [len(self.axes[key].values) for key in chosen + others]
        _limit(math.prod(sizes))
        scope = {key: self.axes[key].value(each) for key, each in zip(chosen + others, _places(sizes), strict=True)}
        blocks = {label: self._block(label, label in full, scope) for label in term}
        _limit(math.prod(sizes) * math.prod(block.shape[1] for block in blocks.values()))
        if self.slope is None:
            columns = crossed(list(blocks.values()))
        else:  # the product rule
            products = (blocks | {label: self._derivative(label, scope)} for label in varying)
            columns = reduce(np.add, (crossed(list(each.values())) for each in products))
        if not np.isfinite(columns).all():
            raise LinmodError(f"{':'.join(term)} is undefined at these values of {listing(keys)}. Give others with at.")
        means = columns.reshape(-1, math.prod(sizes[: len(chosen)]), columns.shape[1]).mean(axis=0)
        if not chosen:
            return np.asarray(means.repeat(self.size, axis=0))
        return np.asarray(
            means[np.ravel_multi_index([self.places[key] for key in chosen], sizes[: len(chosen)], order="F")]
        )

    def _keys(self, label: str) -> list[str]:
        return [label] if label in self.axes and self.axes[label].is_variable else self.inputs[label]

    def _varies(self, label: str) -> bool:
        is_numeric = not isinstance(self.fit.design.variables.get(label), Categorical)
        return is_numeric and (self.slope == label or self.slope in self.inputs[label])

    def _block(self, label: str, is_full: bool, scope: Mapping[str, Value]) -> Matrix:
        design = self.fit.design
        node, variable = design.terms.variables[label], design.variables.get(label)
        value = scope[label] if self._keys(label) == [label] else evaluate(node, scope, design.learned)
        if not isinstance(variable, Categorical):
            return np.column_stack(columns_in(value))
        factor: Factor = located(node, conform, as_factor(value), variable.levels)
        return np.where(factor.codes[:, None] < 0, np.nan, coding_of(design, label, is_full)[factor.codes])

    def _derivative(self, label: str, scope: Mapping[str, Value]) -> Matrix:
        assert self.slope is not None
        if label == self.slope:
            return np.ones_like(self._block(label, False, scope))
        name, axis = self.slope, self.axes[self.slope]
        here = columns_in(scope[name])[0]
        spread = typical_values(self.fit)[name].sd or 1.0
        return derivative(lambda step: self._block(label, False, {**scope, name: axis.typed(here + step)}), spread)


def derivative(function: Callable[[float], Matrix], scale: float) -> Matrix:
    """At 0, by five-point differences. Each entry takes the step that agrees best with the next shorter one."""
    steps = 2.0 ** (math.floor(math.log2(scale)) - 3 * np.arange(1, 10))
    with np.errstate(all="ignore"):
        tries = np.array(
            [(8 * (function(h) - function(-h)) - (function(2 * h) - function(-2 * h))) / (12 * h) for h in steps]
        )
        rounding = 1e-15 * np.abs(function(0.0)) / steps[:-1, None, None]
        errors = np.nan_to_num(np.abs(np.diff(tries, axis=0)) + rounding, nan=np.inf)
    return np.asarray(np.take_along_axis(tries, errors.argmin(axis=0)[None], axis=0)[0])
