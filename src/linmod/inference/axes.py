"""The dimensions of a reference grid, and the values along each."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from linmod.arrays import Indices, Vector
from linmod.data.columns import to_value
from linmod.design.variables import Categorical
from linmod.errors import LinmodError, suggestion
from linmod.fit import Fit
from linmod.formula.parser import parse_expression
from linmod.formula.tree import deparse
from linmod.formula.values import LOGICAL_LEVELS, Factor, Logical, Time, Value, label
from linmod.inference.typical import Typical, is_bare, is_logical, typical_values

_SECONDS = {"date": 86400.0, "datetime": 1.0, "duration": 1.0}


@dataclass(frozen=True)
class Axis:
    """A column of the data, or a factor of the model whose columns nothing else reads, such as cut(x, 3)."""

    key: str  # the column's name, or the factor's label
    title: str  # as the user called it
    kind: str  # as in `Typical`
    values: Sequence[Any]
    is_variable: bool = False

    def value(self, places: Indices) -> Value:
        if self.kind == "text":
            return Factor(places, tuple(self.values), declared=True)
        return self.typed(np.array(self.values, dtype=np.float64)[places])

    def typed(self, numbers: Vector) -> Value:
        if self.kind in _SECONDS:
            return Time(numbers, self.kind)
        return Logical(numbers) if self.kind == "logical" else numbers

    def labels(self) -> list[str]:
        if self.kind == "logical":
            return [LOGICAL_LEVELS[int(value)] for value in self.values]
        return [label(value, self.kind) for value in self.values]

    def shown(self) -> pl.Series:
        if self.kind in ("text", "logical"):
            return pl.Series(self.labels())
        numbers = pl.Series(self.values, dtype=pl.Float64)
        if self.kind == "number":
            return numbers
        micro = (numbers * _SECONDS[self.kind] * 1e6).round().cast(pl.Int64)
        times = micro.cast(pl.Duration("us") if self.kind == "duration" else pl.Datetime("us"))
        return times.cast(pl.Date) if self.kind == "date" and (numbers % 1 == 0).all() else times


def axes_for(
    fit: Fit, inputs: Mapping[str, list[str]], chosen: Sequence[str], at: Mapping[str, Any], spread: bool
) -> tuple[dict[str, Axis], list[Axis]]:
    """Every axis by its key, and the chosen ones. With `spread`, a chosen number defaults to its mean and ± 1 SD."""
    readers = Counter(column for columns in inputs.values() for column in columns)
    factors = {
        name: variable
        for name, variable in fit.design.variables.items()
        if isinstance(variable, Categorical) and all(readers[column] == 1 for column in inputs[name])
    }
    keys = {name: _key_of(fit, name, inputs, factors, at.get(name)) for name in [*chosen, *at]}
    for name in at:  # the values decide what a name means, under either spelling
        keys |= {other: keys[name] for other in chosen if inputs.get(keys[other]) == [keys[name]]}
    if len({keys[name] for name in chosen}) < len(chosen):
        raise LinmodError(f"a predictor is named twice among {', '.join(chosen)}. Name each once.")
    named, axes = set(keys.values()), {}
    for name, columns in inputs.items():
        # As in emmeans, a condition such as I(x > 0) follows its column unless it is asked for.
        is_own = name in factors and (name in named or is_bare(fit, name) or not is_logical(factors[name]))
        if is_own and (name in named or named.isdisjoint(columns)):
            axes[name] = Axis(name, name, "text", factors[name].levels, is_variable=True)
            continue
        for column in columns:
            is_spread = spread and any(keys[each] == column for each in chosen)
            axes[column] = _column_axis(column, fit, is_spread)
    for name, given in at.items():
        axes[keys[name]] = replace(axes[keys[name]], values=_given_values(axes[keys[name]], name, given))
    return axes, [replace(axes[keys[name]], title=name) for name in chosen]


def _key_of(
    fit: Fit, name: object, inputs: Mapping[str, list[str]], factors: Mapping[str, Categorical], given: Any
) -> str:
    if not isinstance(name, str):
        raise LinmodError(f"a predictor is named by text, not by {name!r}.")
    for factor, variable in factors.items():
        if name == factor:
            return factor
        if inputs[factor] == [name]:
            are_levels = given is None or all(_level_text(item) in variable.levels for item in _items(given))
            is_numeric = not is_bare(fit, factor) and not are_levels
            is_text = is_logical(variable) and not is_bare(fit, factor) and typical_values(fit)[name].kind == "text"
            return name if is_numeric or is_text else factor
    columns = dict.fromkeys(column for each in inputs.values() for column in each)
    if name in columns:
        return name
    if "(" in name and (spelled := deparse(parse_expression(name))) in inputs:
        if spelled in factors:
            return spelled
        if isinstance(fit.design.variables.get(spelled), Categorical) and len(inputs[spelled]) == 1:
            return inputs[spelled][0]
    raise LinmodError(f"the model has no predictor {name!r}. {suggestion(name, columns, 'predictors')}")


def _column_axis(name: str, fit: Fit, spread: bool) -> Axis:
    typical: Typical = typical_values(fit)[name]
    values = typical.values
    if not values:
        if typical.mean is None:
            raise LinmodError(f"{name} has no values in the rows used, so it has no typical one. Refit without it.")
        values = [typical.mean + step * (typical.sd or 0.0) for step in ((-1, 0, 1) if spread else (0,))]
    return Axis(name, name, typical.kind, values)


def _items(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _level_text(item: Any) -> str:
    if isinstance(item, bool | np.bool_):
        return LOGICAL_LEVELS[int(item)]
    return label(float(item)) if isinstance(item, Real) else str(item)


def _given_values(axis: Axis, name: str, given: Any) -> list[Any]:
    items = _items(given)
    if not items:
        raise LinmodError(f"at gives no value for {name}. Give at least one.")
    if axis.kind not in ("text", "logical"):
        return [_number(axis, name, item) for item in items]
    by_label = dict(zip(axis.labels(), axis.values, strict=True))
    for text in map(_level_text, items):
        if text not in by_label:
            raise LinmodError(f"{name} has no level {text!r}. {suggestion(text, by_label, 'levels')}")
    return [by_label[text] for text in dict.fromkeys(map(_level_text, items))]


def _number(axis: Axis, name: str, item: Any) -> float:
    if isinstance(item, Real) and np.isfinite(float(item)):
        return float(item)
    if axis.kind in _SECONDS and isinstance(value := to_value(pl.Series([item])), Time):
        return float(np.asarray(value.values)[0]) * _SECONDS[value.kind] / _SECONDS[axis.kind]
    raise LinmodError(
        f"at must give {name} as {'numbers' if axis.kind == 'number' else 'dates or times'}, not {item!r}."
    )
