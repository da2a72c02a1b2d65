"""Means, spreads and levels of a model's inputs, over the fitted observations.

Frequencies count, and precision weights do not: they say nothing of how common a value is. What takes a pass
is kept in `Fit.facts` as plain JSON.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from linmod.arrays import Vector
from linmod.design.variables import Categorical, Numeric
from linmod.fit import Fit
from linmod.formula.evaluate import columns_used
from linmod.formula.tree import Name
from linmod.formula.values import LOGICAL_LEVELS, Basis, Factor, Logical, Time, Value, in_order, numbers
from linmod.inference.new_data import predictor_nodes
from linmod.inference.rowwise import copies
from linmod.reductions import Moments
from linmod.rows import Rows

_MOST_VALUES = 1000
_GLIMPSE = 64  # so many rows nearly always show that a column has more than two values


@dataclass(frozen=True)
class Typical:
    """One column of the data."""

    kind: str  # "number", "text", "logical", "date", "datetime" or "duration"
    values: list[Any] | None  # its levels, if it is a grouping: text, a number with two values, or in factor()
    mean: float | None = None
    sd: float | None = None
    low: float | None = None
    high: float | None = None


def inputs_of(fit: Fit) -> dict[str, list[str]]:
    """The columns of the data that each predictor and offset reads."""
    available = dict.fromkeys(fit.columns)
    return {label: columns_used([node], available) for label, node in predictor_nodes(fit).items()}


def is_logical(variable: object) -> bool:
    return isinstance(variable, Categorical) and variable.levels == LOGICAL_LEVELS


def typical_values(fit: Fit) -> dict[str, Typical]:
    """Each column that a predictor or an offset reads."""
    return {name: Typical(**facts) for name, facts in fit.remember("columns", lambda: _survey(fit)).items()}


@dataclass(frozen=True)
class _Seen:
    kind: str
    most: float  # more distinct values than this are not kept
    values: dict[Any, bool] | None  # in order, with whether each occurs
    moments: Moments
    declared: bool = False

    def __add__(self, other: _Seen) -> _Seen:
        values = None
        if self.values is not None and other.values is not None:
            values = self.values | {key: seen or self.values.get(key, False) for key, seen in other.values.items()}
        values = values if values is not None and len(values) <= self.most else None
        kind = self.kind if self.moments.count or self.values else other.kind
        return _Seen(kind, self.most, values, self.moments + other.moments, self.declared or other.declared)

    def facts(self) -> dict[str, Any]:
        present = None if self.values is None else [key for key, seen in self.values.items() if seen]
        if self.kind == "text":
            return {"kind": self.kind, "values": list(in_order(present or (), self.declared))}
        moments = self.moments
        sizes = {"mean": moments.mean, "sd": moments.sd, "low": moments.low, "high": moments.high}
        known = {name: size for name, size in sizes.items() if math.isfinite(size)}
        return {"kind": self.kind, "values": present and sorted(present), **known}


def _survey(fit: Fit) -> dict[str, dict[str, Any]]:
    variables, most = fit.design.variables, dict[str, int]()
    for label, names in inputs_of(fit).items():
        is_factor = isinstance(variables.get(label), Categorical) and not is_logical(variables[label])
        groups = is_factor and not label.startswith("cut(")
        most |= {name: _MOST_VALUES if groups else most.get(name, 2) for name in names}

    def task(rows: Rows) -> dict[str, _Seen]:
        selection, counts = rows.selection, copies(rows)
        return {name: _see(selection.of(selection.batch[name]), counts, limit) for name, limit in most.items()}

    seen = fit.fold(task, _add_each) if most else {}
    return {name: each.facts() for name, each in seen.items()}


def _add_each(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: value + second[key] for key, value in first.items()}


def _see(value: Value, counts: Vector | None, most: int) -> _Seen:
    if isinstance(value, Factor):
        present = np.bincount(value.codes + 1, counts, len(value.levels) + 1)[1:] > 0
        return _Seen(
            "text", math.inf, dict(zip(value.levels, present.tolist(), strict=True)), Moments(), value.declared
        )
    column = np.asarray(numbers(value))
    if counts is not None or not math.isfinite(np.vdot(column, column)):
        usable = np.isfinite(column) if counts is None else np.isfinite(column) & (counts > 0)
        column, counts = column[usable], None if counts is None else counts[usable]
    distinct = None if len(set(column[:_GLIMPSE].tolist())) > most else np.unique(column)
    values = None if distinct is None or len(distinct) > most else dict.fromkeys(distinct.tolist(), True)
    kind = value.kind if isinstance(value, Time) else "logical" if isinstance(value, Logical) else "number"
    return _Seen(kind, most, values, _moments(column, counts))


def _moments(values: Vector, counts: Vector | None) -> Moments:
    if counts is None:
        return Moments.of(values)
    if not (total := counts.sum()):
        return Moments()
    rough = np.dot(values, counts) / total
    mean = rough + np.dot(values - rough, counts) / total
    return Moments(int(total), float(mean), float(np.dot((values - mean) ** 2, counts)), values.min(), values.max())


def means_and_spreads(fit: Fit) -> dict[str, tuple[Vector, Vector]]:
    """The mean and SD of each column of each numeric variable, and of the response."""
    found = _from_factor(fit) or fit.remember("variables", lambda: _from_rows(fit))
    return {label: (np.array(means), np.array(sds)) for label, (means, sds) in found.items()}


def _numeric_labels(fit: Fit) -> list[str]:
    return [label for label, variable in fit.design.variables.items() if isinstance(variable, Numeric)]


def _from_factor(fit: Fit) -> dict[str, Any] | None:
    """With an intercept, the factor's first row holds the columns' means, and the others their spread."""
    design, factor = fit.design, fit.solution.factor
    spans: dict[tuple[str | None, ...], Any] = dict(zip(design.terms.terms, design.spans, strict=True))
    spans[design.terms.response,] = [-1]
    labels = [*_numeric_labels(fit), str(design.terms.response)]
    is_plain = design.terms.intercept and design.request.weights is None and not design.terms.offsets
    if not is_plain or any((label,) not in spans for label in labels):
        return None
    means, sds = factor[0] / factor[0, 0], np.linalg.norm(factor[1:], axis=0) / math.sqrt(max(fit.nobs - 1, 1))
    return {label: (means[spans[label,]], sds[spans[label,]]) for label in labels}


def _from_rows(fit: Fit) -> dict[str, Any]:
    labels = [*_numeric_labels(fit), str(fit.design.terms.response)]

    def task(rows: Rows) -> dict[str, Any]:
        counts, values = copies(rows), rows.selection.values
        return {label: np.array([_moments(column, counts) for column in columns_in(values[label])]) for label in labels}

    return {
        label: [[each.mean for each in columns], [each.sd if each.count > 1 else 0.0 for each in columns]]
        for label, columns in fit.fold(task, _add_each).items()
    }


def columns_in(value: Value) -> list[Vector]:
    """The columns of a numeric variable."""
    return value.columns if isinstance(value, Basis) else [np.asarray(numbers(value))]


def is_bare(fit: Fit, label: str) -> bool:
    """Whether a variable is a column of the data as it stands."""
    return isinstance(fit.design.terms.variables[label], Name)
