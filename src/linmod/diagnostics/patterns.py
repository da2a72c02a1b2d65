"""One pass that sums what the checks of curvature, spread and shape need."""

from dataclasses import dataclass, fields, replace
from operator import add
from typing import NamedTuple

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.design.variables import Categorical, Numeric
from linmod.diagnostics.influence import Influence, Scale
from linmod.fit import Fit
from linmod.formula.evaluate import columns_used
from linmod.formula.functions.factors import conform
from linmod.formula.tree import quote_name
from linmod.formula.values import Factor, Time, Value, as_factor, numbers
from linmod.inference.measures import explained_squares
from linmod.inference.rowwise import copies, or_ones, pieces, scaled
from linmod.rows import Rows

FITTED = "the fitted values"
TAIL = 1.959963984540054  # normal errors leave 2.5% beyond this on each side
_ROWS_PER_GROUP = 10  # smaller groups say nothing about their spread


@dataclass(frozen=True)
class Axis:
    """A quantity along which the residuals may bend or fan out."""

    label: str  # as a formula spells it, or FITTED
    column: str | None = None  # set if it is a column of the data, and not a variable of the model
    center: float = 0.0
    unit: float = 1.0
    is_time: bool = False

    def value(self, rows: Rows) -> Value:
        selection = rows.selection
        if self.label == FITTED:
            return rows.design.target(selection) - rows.residuals
        return selection.values[self.label] if self.column is None else selection.of(selection.batch[self.column])

    def values(self, rows: Rows) -> Vector:
        values = np.asarray(numbers(self.value(rows)))
        return values if self.column is None else np.where(np.isfinite(values), values, self.center)


def has_constant(fit: Fit) -> bool:
    """Whether the columns span the constant, by an intercept or by a factor with all its levels."""
    design = fit.design
    factors = (all(isinstance(design.variables[label], Categorical) for label in term) for term in design.terms.terms)
    return design.layout.intercept or any(factors)


def fitted_axis(fit: Fit) -> list[Axis]:
    unit = float(np.sqrt(explained_squares(fit) / fit.totals.weight))
    return [Axis(FITTED, None, fit.totals.mean if has_constant(fit) else 0.0, unit)] if unit > 0 else []


def predictor_axes(fit: Fit) -> list[Axis]:
    """Each numeric main effect. Where several columns come from one column of the data, that column."""
    design, by_columns = fit.design, dict[tuple[str, ...], list[str]]()
    for label, *others in design.terms.terms:
        if not others and isinstance(design.variables[label], Numeric):
            by_columns.setdefault(tuple(columns_used([design.terms.variables[label]], fit.columns)), []).append(label)
    axes = []
    for columns, labels in by_columns.items():
        single = [label for label in labels if len(design.variables[label].suffixes) == 1]  # type: ignore[union-attr]
        if len(columns) == 1 and (len(labels) > 1 or not single):
            axes.append(Axis(quote_name(columns[0]), columns[0]))
        else:
            axes += map(Axis, single)
    return _centered(fit, axes)


def _centered(fit: Fit, axes: list[Axis]) -> list[Axis]:
    """Any centre within the data keeps the powers apart, so that of the first rows will do."""
    constant = has_constant(fit)

    def placed(rows: Rows) -> list[Axis]:
        usable = []
        for axis in axes if rows.selection.size else ():
            if not isinstance(value := axis.value(rows), Factor):
                values = axis.values(rows)
                center = float(values.mean()) if constant else 0.0
                unit = float(np.abs(values - center).max()) or abs(center) or 1.0
                usable.append(replace(axis, center=center, unit=unit, is_time=isinstance(value, Time)))
        return usable

    first = fit.scorer(fit.source).rows(fit.source.head(fit.columns))
    return placed(first) if first.selection.size or not axes else fit.fold(placed, lambda a, b: a or b)


def powers(columns: list[Vector], axes: list[Axis], part: slice, size: int) -> Matrix:
    """3 × axes × rows: u, u² and u³ for u = (x − centre) / unit."""
    result = np.empty((3, len(axes), size))
    for row, column, axis in zip(result[0], columns, axes, strict=True):
        np.subtract(column[part], axis.center, out=row)
    result[0] *= np.array([1 / axis.unit for axis in axes])[:, None]
    np.multiply(result[0], result[0], out=result[1])
    np.multiply(result[1], result[0], out=result[2])
    return result


@dataclass(frozen=True, eq=False)
class Sums:
    """With e the residual, r the standardised one, w the weight and c the count of a row."""

    along: Matrix  # Z'W [u², u³]: width × 2 × axes
    squares: Matrix  # Σ w u⁴, Σ w u⁵, Σ w u⁶, Σ c u⁴: 4 × axes
    against: Matrix  # Σ uᵏ [w e, c, c |r|] for k = 1, 2, 3: 3 × axes × 3
    moments: Vector  # Σ c [1, r, r², r³, r⁴, |r|, r |r|, sign r, r < −TAIL, r > TAIL]
    groups: Matrix  # Σ [c, c |r|] for each level of each factor: 2 × levels
    not_positive: int  # responses that have no logarithm

    def __add__(self, other: Sums) -> Sums:
        return Sums(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))


class Patterns(NamedTuple):
    axes: list[Axis]
    factors: dict[str, tuple[str, ...]]  # the levels of those whose groups are compared
    sums: Sums


def patterns(fit: Fit, axes: list[Axis], exact: bool = True) -> Patterns:
    """Unless `exact`, leverage is taken as zero, which saves its cost where it is known to be tiny."""
    scale = Scale.of(fit)
    factors = {
        label: variable.levels
        for label, variable in fit.design.variables.items()
        if isinstance(variable, Categorical) and _ROWS_PER_GROUP * len(variable.levels) <= fit.nobs
    }

    def task(rows: Rows) -> Sums:
        counts = or_ones(copies(rows), rows)
        r = Influence(rows, scale).rstandard if exact else rows.weighted_residuals / scale.sigma
        if exact and (undefined := np.isnan(r)).any():
            r, counts = np.where(undefined, 0, r), np.where(undefined, 0, counts)
        size = np.abs(r)
        groups = [np.empty((2, 0))]
        for label, levels in factors.items():
            codes = conform(as_factor(rows.selection.values[label]), levels).codes
            groups.append(np.array([np.bincount(codes, each, len(levels)) for each in (counts, counts * size)]))
        not_positive = int(np.count_nonzero(rows.response <= 0))
        return Sums(*_along_axes(rows, axes, counts, size), _moments(r, size, counts), np.hstack(groups), not_positive)

    return Patterns(axes, factors, fit.fold(task, add))


def _moments(r: Vector, size: Vector, counts: Vector) -> Vector:
    once, square = counts * r, r * r
    raw = counts.sum(), once.sum(), once.dot(r), once.dot(square), (once * r).dot(square)
    tails = counts[r < -TAIL].sum(), counts[r > TAIL].sum()
    return np.array([*raw, counts.dot(size), once.dot(size), counts.dot(np.sign(r)), *tails])


def _along_axes(rows: Rows, axes: list[Axis], counts: Vector, size: Vector) -> tuple[Matrix, Matrix, Matrix]:
    weights, count, width = rows.selection.weights, len(axes), rows.solution.width
    columns = [axis.values(rows) for axis in axes]
    targets = np.array([scaled(rows.residuals, weights), counts, counts * size])
    along, squares, against = np.zeros((width, 2 * count)), np.zeros((4, count)), np.zeros((3 * count, 3))
    for part, matrix in pieces(rows.matrix, 3 * count + len(rows.matrix.dense.columns)) if count else ():
        u = powers(columns, axes, part, matrix.size)
        weighted = u[1:] if weights is None else u[1:] * weights[part]
        along += matrix.transposed_times(weighted.reshape(2 * count, -1))
        against += np.dot(u.reshape(3 * count, -1), targets[:, part].T)
        fourth = np.vecdot(weighted[0], u[1])
        counted = fourth if weights is None and counts[part].all() else np.vecdot(u[1] * counts[part], u[1])
        squares += [fourth, np.vecdot(weighted[0], u[2]), np.vecdot(weighted[1], u[2]), counted]
    return along.reshape(width, 2, count), squares, against.reshape(3, count, 3)
