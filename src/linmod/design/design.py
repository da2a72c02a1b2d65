"""The frozen design: R's columns for the terms, and how to make them from any batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from linmod.arrays import Indices, Vector, ones
from linmod.design.request import Request
from linmod.design.selection import Selection
from linmod.design.variables import Categorical, Numeric, Variable
from linmod.errors import LinmodError
from linmod.formula.evaluate import Learned, located
from linmod.formula.functions.factors import conform
from linmod.formula.terms import Term, Terms
from linmod.formula.values import Basis, Factor, Time, Value, as_factor, describe, numbers
from linmod.solver.dense import Dense
from linmod.solver.layout import Layout
from linmod.solver.matrix import ModelMatrix

INTERCEPT = "(Intercept)"


class Product(NamedTuple):
    """How to make a dense column, or a strip's values: a product of numeric columns and coded levels."""

    numeric: tuple[tuple[str, int], ...]  # a variable, and one of its columns
    coded: tuple[tuple[str, Vector], ...] = ()  # a factor, and this column's value for each level


@dataclass(frozen=True, eq=False)
class Design:
    request: Request
    learned: Learned
    variables: Mapping[str, Variable]  # the predictors
    names: tuple[str, ...]  # of the columns
    spans: tuple[range, ...]  # each term's columns
    layout: Layout
    dense_parts: Sequence[Product]
    strip_parts: Sequence[tuple[Term, Product]]  # each strip's factors and values

    @property
    def terms(self) -> Terms:
        return self.request.terms

    def matrix(self, selection: Selection) -> ModelMatrix:
        """The model matrix of the selected rows, not shifted."""
        columns: dict[str, list[Vector]] = {}
        codes: dict[str, Indices] = {}
        size = selection.size
        for label, variable in self.variables.items():
            value = selection.values[label]
            if isinstance(variable, Categorical):
                codes[label] = located(self.terms.variables[label], _codes, value, variable)
            elif isinstance(value, np.ndarray) and variable.time is None:
                columns[label] = [value]
            else:
                columns[label] = located(self.terms.variables[label], _numeric, value, variable, size)

        def values(product: Product) -> Vector:
            if len(product.numeric) == 1 and not product.coded:
                return columns[product.numeric[0][0]][product.numeric[0][1]]
            parts = [columns[label][j] for label, j in product.numeric]
            parts += [by_level.take(codes[label]) for label, by_level in product.coded]
            return reduce(np.multiply, parts) if parts else ones(size)

        by_factors: dict[Term, Indices] = {}
        cells, strip_values = [], []
        for factors, product in self.strip_parts:
            if factors not in by_factors:
                by_factors[factors] = self._cells(factors, codes)
            cells.append(by_factors[factors])
            strip_values.append(values(product) if product.numeric else None)
        no_shift = np.zeros(self.layout.width)
        dense = Dense(size, list(map(values, self.dense_parts)), no_shift[: len(self.dense_parts)])
        return ModelMatrix(self.layout, dense, cells, strip_values, no_shift)

    def levels(self, label: str) -> tuple[str, ...]:
        variable = self.variables[label]
        assert isinstance(variable, Categorical)
        return variable.levels

    def _cells(self, factors: Term, codes: Mapping[str, Indices]) -> Indices:
        cells = codes[factors[-1]].astype(np.intp, copy=False)
        for label in reversed(factors[:-1]):
            cells = cells * len(self.levels(label)) + codes[label]
        return cells

    def offset(self, selection: Selection) -> Vector | None:
        labels = self.terms.offsets
        return reduce(np.add, [np.asarray(numbers(selection.values[label])) for label in labels]) if labels else None

    def response(self, selection: Selection) -> Vector:
        assert self.terms.response is not None
        label = self.terms.response
        return np.asarray(located(self.terms.variables[label], numbers, selection.values[label]))

    def target(self, selection: Selection) -> Vector:
        """What the columns are fitted to: the response less any offset."""
        response, offset = self.response(selection), self.offset(selection)
        return response if offset is None else response - offset


def _codes(value: Value, variable: Categorical) -> Indices:
    return conform(as_factor(value), variable.levels).codes


def _numeric(value: Value, variable: Numeric, size: int) -> list[Vector]:
    if isinstance(value, Basis):
        return value.columns
    if not size:
        return [np.empty(0)]
    if isinstance(value, Factor):
        wanted = "dates or times" if variable.time else "numbers"
        raise LinmodError(f"the model was fitted on {wanted}, but here this is {describe(value)}. Convert it.")
    if isinstance(value, Time) and value.kind != variable.time:
        if {value.kind, variable.time} != {"date", "datetime"}:
            raise LinmodError(f"the model was fitted on another type than this {value.kind}. Convert it.")
        return [np.asarray(value.values * 86400 if value.kind == "date" else value.values / 86400)]
    return [np.asarray(numbers(value))]
