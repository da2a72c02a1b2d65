"""Residuals by predictor: as they are, with a term's part added back, and beside what only one column knows."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.fit import Fit
from linmod.formula.evaluate import evaluate
from linmod.formula.values import Time
from linmod.inference.typical import columns_in
from linmod.rows import Rows
from linmod.views.along import Along, along_variable
from linmod.views.clouds import FINE, SHAPE, Cloud, Scatter
from linmod.views.passes import clouds
from linmod.views.smoother import Curve

MOST_BOXES = 40
_CURVE_POINTS = 101


def shape_for(along: Along | None) -> tuple[int, int]:
    """Boxes need each level in a cell of its own, and fine cells of height for their quartiles."""
    return (len(along.levels) + 1, FINE) if along and 0 < len(along.levels) <= MOST_BOXES else SHAPE


def by_predictor(fit: Fit, alongs: Sequence[Along]) -> list[Cloud]:
    def scatters(rows: Rows, wanted: Sequence[Along]) -> Iterator[Scatter]:
        residuals = rows.weighted_residuals
        return (Scatter(along.places(rows), residuals, shape=shape_for(along)) for along in wanted)

    return clouds(fit, "predictors", alongs, scatters)


def added_variable(fit: Fit, columns: Sequence[int]) -> list[Cloud]:
    """The response against a column, each less what the other columns explain. The slope is its coefficient."""
    return clouds(fit, "added variable", columns, _added_variable)


def _added_variable(rows: Rows, columns: Sequence[int]) -> Iterator[Scatter]:
    # Column j of X (X'WX)⁻¹, over its jth diagonal entry, is what the other columns leave of column j.
    solution = rows.solution
    inverse = solution.inverse[list(columns)]
    unexplained = rows.matrix.times(solution.shifted_inverse @ inverse.T / (inverse**2).sum(axis=1))
    for x, slope in zip(unexplained, solution.coefficients[list(columns)], strict=True):
        yield Scatter(x, rows.residuals + slope * x)


def main_effects(fit: Fit) -> dict[str, range]:
    """The columns of each term that is one variable, in no interaction and not wholly aliased."""
    design = fit.design
    interacting = {label for term in design.terms.terms if len(term) > 1 for label in term}
    return {
        term[0]: span
        for term, span in zip(design.terms.terms, design.spans, strict=True)
        if term[0] not in interacting and np.isin(span, fit.solution.kept).any()
    }


def component(rows: Rows, span: range) -> Vector:
    """These columns' part of the fitted values; about its weighted mean, if there is an intercept."""
    solution = rows.solution
    weights = np.zeros(solution.width)
    weights[span] = solution.coefficients[span]
    if len(span) == 1 and span[0] in rows.matrix.layout.dense:  # the usual case needs no other column
        column = rows.matrix.dense.columns[int(np.searchsorted(rows.matrix.layout.dense, span[0]))]
        part = (column - solution.shift.amounts[span[0]]) * weights[span[0]]
    else:
        part = rows.matrix.times(weights)
    mean = solution.triangle[0] @ weights / solution.triangle[0, 0] if rows.design.layout.intercept else 0.0
    return np.asarray(part - mean)


def partial_residuals(fit: Fit, labels: Sequence[str]) -> list[Cloud]:
    spans = main_effects(fit)
    terms = {label: (along_variable(fit, label), spans[label]) for label in labels}
    return clouds(fit, "partial residuals", labels, partial(_partial_residuals, terms))


def _partial_residuals(terms: dict[str, tuple[Along, range]], rows: Rows, labels: Sequence[str]) -> Iterator[Scatter]:
    for along, span in map(terms.__getitem__, labels):
        part = component(rows, span)
        yield Scatter(along.places(rows), rows.residuals + part, [part], shape_for(along))


def component_curve(fit: Fit, label: str, cloud: Cloud) -> Curve:
    """A numeric term's part of the fitted values, over the range of its partial residuals."""
    along, span, solution, points = along_variable(fit, label), main_effects(fit)[label], fit.solution, cloud.points
    if not along.is_column:
        ends = [points.x.argmin(), points.x.argmax()]
        return Curve(points.x[ends], points.extras[0][ends])
    x = np.linspace(points.x.min(), points.x.max(), _CURVE_POINTS)
    given = x if along.kind == "number" else Time(x / along.unit, along.kind)
    basis: Matrix = np.array(
        columns_in(evaluate(fit.design.terms.variables[label], {along.name: given}, fit.design.learned))
    )
    y = solution.coefficients[span] @ basis
    return Curve(x, y - y[0] + points.extras[0][points.x.argmin()])
