"""The coefficients that a model would have with its variables centred, scaled or coded otherwise.

If each variable's old columns are a constant plus a mix of its new ones, multiplying out turns every old column
of a term into new columns of that term and of those within it: X = X_new A, and so b_new = A b.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.design.building import fully_coded
from linmod.design.design import Design
from linmod.fit import Fit
from linmod.fitting import fit_request
from linmod.formula.terms import Term
from linmod.formula.tree import Node


class Change(NamedTuple):
    """old columns = constant + new columns @ mix."""

    constant: Vector
    mix: Matrix
    contrasts: Matrix | None = None  # a factor's new coding: levels × columns


class _Home(NamedTuple):
    """A term, whose fully coded factors let it hold smaller terms too."""

    term: Term
    full: set[str]
    span: range

    def holds(self) -> Iterator[frozenset[str]]:
        return (frozenset(self.term) - set(dropped) for dropped in _subsets(list(self.full)))


def _subsets(labels: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return itertools.chain.from_iterable(itertools.combinations(labels, k) for k in range(len(labels) + 1))


class Restatement:
    def __init__(self, design: Design, changes: Mapping[str, Change]) -> None:
        terms = design.terms
        self.changes, self.width = changes, design.layout.width
        self.order = {label: i for i, label in enumerate(terms.variables)}
        self.terms = list(map(_Home, terms.terms, fully_coded(terms, design.variables), design.spans, strict=True))
        if terms.intercept:
            self.terms.insert(0, _Home((), set(), range(1)))
        self.homes = {held: home for home in reversed(self.terms) for held in home.holds()}

    def matrix(self) -> Matrix | None:
        """A; None if the change would make another model, as centring x does in y ~ x:z."""
        result = np.zeros((self.width, self.width))
        for own in self.terms:
            term, full, span = own
            mixes = [np.eye(len(self._contrasts(name))) if name in full else self.changes[name].mix for name in term]
            result[span.start : span.stop, span.start : span.stop] += _kron(mixes)
            moved = [name for name in term if name not in full and self.changes[name].constant.any()]
            for constants in itertools.islice(_subsets(moved), 1, None):
                for flattened in _subsets(list(full)):
                    varying = frozenset(term) - {*constants, *flattened}
                    if (home := self.homes.get(varying)) is None or not self._can_split(full | home.full):
                        return None
                    result[home.span.start : home.span.stop, span.start : span.stop] += self._block(own, varying, home)
        return result

    def constant(self) -> Vector | None:
        """The coefficients that add up to a column of ones, if any do."""
        if (home := self.homes.get(frozenset())) is None:
            return None
        ones = np.zeros(self.width)
        ones[home.span.start : home.span.stop] = 1
        return ones

    def _contrasts(self, label: str) -> Matrix:
        contrasts = self.changes[label].contrasts
        assert contrasts is not None
        return contrasts

    def _can_split(self, factors: set[str]) -> bool:
        return all(len(table) == table.shape[1] + 1 for table in map(self._contrasts, factors))

    def _block(self, own: _Home, varying: frozenset[str], home: _Home) -> Matrix:
        """The piece of a term in which only `varying` vary, in the columns of its home."""
        parts = []
        for label in sorted({*own.term, *home.term}, key=self.order.__getitem__):
            change = self._indicators(label) if label in own.full else self.changes[label]
            part = change.mix if label in varying else change.constant[None] if label in own.term else np.ones((1, 1))
            if label in home.full:
                contrasts = self._contrasts(label)
                part = contrasts @ part if label in varying else part.repeat(len(contrasts), axis=0)
            parts.append(part)
        return _kron(parts)

    def _indicators(self, label: str) -> Change:
        contrasts = self._contrasts(label)
        inverse = np.linalg.inv(np.column_stack([np.ones(len(contrasts)), contrasts]))
        inverse[np.abs(inverse) < 1e-13] = 0
        return Change(inverse[0], inverse[1:])


def _kron(parts: Sequence[Matrix]) -> Matrix:
    """The first part's index varies fastest, as within a term."""
    return reduce(lambda fast, slow: np.asarray(np.kron(slow, fast)), parts) if parts else np.ones((1, 1))


def refit_with(fit: Fit, nodes: Mapping[str, Node]) -> Fit:
    """A classical fit to the same rows, in which these variables keep their labels but are computed otherwise."""
    request = fit.design.request
    terms = replace(request.terms, variables=request.terms.variables | dict(nodes))
    return fit_request(replace(request, terms=terms), fit.source, fit.id, fit.design.learned)
