"""Lays out R's columns for the terms: their names, their coding, and which of them stay integer codes."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from linmod.arrays import Indices, Vector
from linmod.design.contrasts import contrasts, indicators
from linmod.design.design import INTERCEPT, Design, Product
from linmod.design.request import Request
from linmod.design.variables import PLAIN, Categorical, Numeric, Variable
from linmod.formula.evaluate import Learned, located
from linmod.formula.terms import Term, Terms
from linmod.formula.tree import error_at
from linmod.solver.layout import Coding, Layout, Strip

MAX_COLUMNS = 10_000
_MOST_WRITTEN_OUT = 4  # a factor with so few columns is faster as numbers than as codes


def fully_coded(terms: Terms, variables: Mapping[str, Variable]) -> list[set[str]]:
    """For each term, the factors that get all their indicators instead of contrasts.

    A factor has contrasts if the rest of its term is empty or lies within an earlier term. Without an
    intercept, the first factor met is fully coded whatever its term.
    """
    full: list[set[str]] = []
    within: dict[str, set[int]] = {}  # the earlier terms that have each variable
    needs_constant = not terms.intercept
    for place, term in enumerate(terms.terms):
        factors = [label for label in term if isinstance(variables[label], Categorical)]
        full.append(set(factors[:1]) if needs_constant else set())
        needs_constant &= not factors
        for factor in factors if len(term) > 1 else ():
            if not set.intersection(*(within.get(label, set()) for label in term if label != factor)):
                full[-1].add(factor)
        for label in term:
            within.setdefault(label, set()).add(place)
    return full


def build(request: Request, learned: Learned, variables: Mapping[str, Variable]) -> Design:
    terms = request.terms
    if len(terms.terms) <= MAX_COLUMNS and all(variable is PLAIN for variable in variables.values()):
        full: list[set[str]] = [set()] * len(terms.terms)
    else:
        full = fully_coded(terms, variables)
        _check_width(terms, variables, full)
    builder = _Builder(terms, variables)
    spans = tuple(builder.add(term, fully) for term, fully in zip(terms.terms, full, strict=True))
    layout = Layout(
        len(builder.names),
        terms.intercept,
        np.array(list(builder.dense), dtype=np.intp),
        builder.strips,
        np.array(builder.partners, dtype=np.intp),
        np.array(builder.discrete, dtype=bool),
    )
    names = _distinct(builder.names)
    return Design(request, learned, variables, names, spans, layout, list(builder.dense.values()), builder.strip_parts)


def _check_width(terms: Terms, variables: Mapping[str, Variable], full: list[set[str]]) -> None:
    def width(label: str, fully: set[str]) -> int:
        variable = variables[label]
        return len(variable.suffixes) if isinstance(variable, Numeric) else len(variable.levels) - (label not in fully)

    widths = [math.prod(width(label, fully) for label in term) for term, fully in zip(terms.terms, full, strict=True)]
    if sum(widths) > MAX_COLUMNS:
        widest = widths.index(max(widths))
        raise error_at(
            terms.variables[terms.terms[widest][0]].span,
            f"the model would have {sum(widths):,} columns, and the limit is {MAX_COLUMNS:,}. The widest term is "
            f"{terms.labels[widest]}, with {widths[widest]:,}. Merge its levels or leave it out.",
        )


def _distinct(names: list[str]) -> tuple[str, ...]:
    """R lets a column `a2` and level 2 of `a` share a name. Here names are keys, so the second is `a2.1`."""
    if len(set(names)) == len(names):
        return tuple(names)
    taken: dict[str, None] = {}
    for name in names:
        candidates = itertools.chain([name], (f"{name}.{k}" for k in itertools.count(1)))
        taken[next(candidate for candidate in candidates if candidate not in taken)] = None
    return tuple(taken)


class _Builder:
    """Lays the columns out term by term. Within a term, the first variable varies fastest."""

    def __init__(self, terms: Terms, variables: Mapping[str, Variable]) -> None:
        self.terms, self.variables = terms, variables
        self.names: list[str] = []
        self.partners: list[int] = []
        self.discrete: list[bool] = []
        self.dense: dict[int, Product] = {}
        self.strips: list[Strip] = []
        self.strip_parts: list[tuple[Term, Product]] = []
        self.groupings: dict[Term, int] = {}
        self.bare: dict[tuple[Term, frozenset[str]], Indices] = {}  # the strips that have no values
        if terms.intercept:
            self.add_dense(INTERCEPT, Product(()))

    def add_dense(self, name: str, product: Product) -> None:
        self.dense[len(self.names)] = product
        self.partners.append(0 if self.terms.intercept and self.names else -1)
        self.discrete.append(not product.numeric)
        self.names.append(name)

    def add(self, term: Term, full: set[str]) -> range:
        start = len(self.names)
        if len(term) == 1 and isinstance(only := self.variables[term[0]], Numeric):
            for j, suffix in enumerate(only.suffixes):
                self.add_dense(term[0] + suffix, Product(((term[0], j),)))
            return range(start, len(self.names))
        codings: dict[str, Coding] = {}
        parts = []
        for label in term:
            variable = self.variables[label]
            suffixes: Sequence[str]
            if isinstance(variable, Numeric):
                suffixes = variable.suffixes
            elif label in full:
                codings[label], suffixes = indicators(variable.levels)
            else:
                node = self.terms.variables[label]
                codings[label], suffixes = located(node, contrasts, variable.levels, variable.contrast)
            parts.append([(label, j, label + suffix) for j, suffix in enumerate(suffixes)])
        columns = [column[::-1] for column in itertools.product(*parts[::-1])]
        coded = math.prod(len(part) for part in parts if part[0][0] in codings)
        cells = math.prod(coding.cells for coding in codings.values())
        if coded > _MOST_WRITTEN_OUT and cells <= 4 * coded:
            self.add_strips(columns, codings, frozenset(full))
            return range(start, len(self.names))
        for column in columns:
            numeric = tuple((label, j) for label, j, _ in column if label not in codings)
            by_level = tuple((label, _column_of(codings[label], j)) for label, j, _ in column if label in codings)
            self.add_dense(":".join(name for _, _, name in column), Product(numeric, by_level))
        return range(start, len(self.names))

    def add_strips(
        self,
        columns: list[tuple[tuple[str, int, str], ...]],
        codings: dict[str, Coding],
        full: frozenset[str],
    ) -> None:
        by_values: dict[Product, list[int]] = {}
        for column in columns:
            product = Product(tuple((label, j) for label, j, _ in column if label not in codings))
            by_values.setdefault(product, []).append(len(self.names))
            self.names.append(":".join(name for _, _, name in column))
            self.partners.append(-1)
            self.discrete.append(not product.numeric)
        factors, coding = tuple(codings), reduce(_crossed, codings.values())
        grouping = self.groupings.setdefault(factors, len(self.groupings))
        for product, places in by_values.items():
            positions = np.array(places)
            self.strips.append(Strip(positions, coding, grouping))
            self.strip_parts.append((factors, product))
            if not product.numeric:
                self.bare[factors, full] = positions
            elif (factors, full) in self.bare:
                # x:g is shifted along g's own columns, as x is along the intercept.
                for place, partner in zip(places, self.bare[factors, full].tolist(), strict=True):
                    self.partners[place] = partner


def _column_of(coding: Coding, j: int) -> Vector:
    if coding.table is not None:
        return coding.table[:, j].copy()
    assert coding.indicated is not None
    return np.asarray(np.arange(coding.cells) == coding.indicated[j], dtype=np.float64)


def _crossed(fast: Coding, slow: Coding) -> Coding:
    cells = fast.cells * slow.cells
    if fast.indicated is not None and slow.indicated is not None:
        return Coding(cells, np.add.outer(slow.indicated * fast.cells, fast.indicated).ravel())
    return Coding(cells, table=np.asarray(np.kron(slow.written(), fast.written()), dtype=np.float64))
