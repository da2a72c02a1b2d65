"""The candidate terms, and one fit whose columns span every model that can be made of them.

R codes a factor by contrasts or by indicators according to the other terms, so a term's columns depend on
the model. Indicators span the same as contrasts together with the rest of the term. The pool's fit therefore
has each candidate and all that is left of it without some factors. Its terms, the *pieces*, all have
contrasts, and any model spans the same as a set of pieces.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from linmod.arrays import Indices, Mask, Matrix
from linmod.design.building import fully_coded
from linmod.design.learn import columns_of, learn
from linmod.design.variables import Categorical, Variable
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.fitting import fit_request
from linmod.formula.evaluate import evaluate
from linmod.formula.terms import Term, Terms
from linmod.formula.values import Factor, Logical
from linmod.inference.anova import containing
from linmod.selection.scope import Key, joined, keys_of

type Choice = list[int]  # a model: its terms' places among the candidates, in the formula's order

_CONSTANT: Key = frozenset()


class Pool:
    def __init__(self, fit: Fit, candidates: Terms) -> None:
        self.candidates, self.keys = candidates, keys_of(candidates)
        self.places = {key: place for place, key in enumerate(self.keys)}
        self.fit = _spanning_fit(fit, candidates)
        design = self.fit.design
        self.factors = _factors(design.variables)
        self._columns = {_CONSTANT: np.arange(int(design.terms.intercept))}
        for key, span in zip(keys_of(design.terms), design.spans, strict=True):
            self._columns[key] = np.arange(span.start, span.stop)
        self._own = [self._columns[key] for key in self.keys]
        self._margins = [self._margins_of(key) for key in self.keys]
        self._owners = np.repeat(np.arange(len(self.keys)), [len(own) for own in self._own])
        self._owned = np.concatenate([np.arange(0), *self._own])
        pairs = [(inner, outer) for inner, outers in enumerate(containing(candidates.terms)) for outer in outers]
        self.inner, self.outer = np.array(pairs, dtype=np.intp).reshape(-1, 2).T  # each term, and one that contains it

    def _margins_of(self, key: Key) -> set[int]:
        """The terms that a model needs for this one's factors to have contrasts; −1 for one that it cannot have."""
        rests = [key - {factor} for factor in key & self.factors]
        return {self.places.get(rest, -1) for rest in rests if rest} if self.candidates.intercept or not rests else {-1}

    def choice(self, terms: Iterable[Term]) -> Choice:
        return [self.places[frozenset(term)] for term in terms]

    def terms_of(self, model: Choice) -> Terms:
        return replace(self.candidates, terms=tuple(self.candidates.terms[place] for place in model))

    def mask(self, model: Choice) -> Mask:
        mask = np.zeros(len(self.keys), dtype=bool)
        mask[model] = True
        return mask

    def extended(self, model: Choice, more: Choice) -> Choice:
        """In R's order: new terms come last among those of their degree."""
        return sorted([*model, *more], key=lambda place: len(self.keys[place]))

    def droppable(self, model: Choice, lower: Mask) -> Choice:
        """The terms that no other term of the model contains."""
        held = lower.copy()
        held[self.inner[self.mask(model)[self.outer]]] = True
        return list(itertools.compress(model, (~held[model]).tolist()))

    def addable(self, model: Choice, upper: Choice) -> Choice:
        """The terms that contain no other term still to be added."""
        waiting = self.mask(upper)
        waiting[model] = False
        waiting[self.outer[waiting[self.inner]]] = False
        return list(itertools.compress(upper, waiting[upper].tolist()))

    def has_margins(self, model: Choice) -> bool:
        """Whether each term is a piece, with just its own columns."""
        return set().union(*(self._margins[place] for place in model)) <= set(model)

    def columns(self, model: Choice, coded_as: Choice | None = None) -> Mask:
        """The pool's columns that span the model, or its part of the larger model `coded_as`."""
        inside = np.zeros(self.fit.design.layout.width, dtype=bool)
        inside[:1] = self.candidates.intercept
        if self.has_margins(coded_as := model if coded_as is None else coded_as):
            inside[self._owned[self.mask(model)[self._owners]]] = True
        else:
            pieces = self.pieces(coded_as)
            inside[self.gather(piece for place in model for piece in pieces[place])] = True
        return inside

    def blocks(self, terms: Choice, model: Choice, coded_as: Choice) -> list[Indices]:
        """For each of `terms`, the columns that it has and the model's other terms have not."""
        if self.has_margins(coded_as):
            return [self._own[place] for place in terms]
        pieces, inside = self.pieces(coded_as), set(model)
        holders = Counter(piece for place in model for piece in pieces[place])
        return [self.gather(key for key in pieces[place] if holders[key] == (place in inside)) for place in terms]

    def pieces(self, model: Choice) -> dict[int, list[Key]]:
        variables = self.fit.design.variables
        pieces = {}
        for place, full in zip(model, fully_coded(self.terms_of(model), variables), strict=True):
            for label in full:
                _require_whole_contrasts(label, variables[label])
            keys = _without_some(self.keys[place], full)
            pieces[place] = [key for key in keys if key or not self.candidates.intercept]
        return pieces

    def gather(self, pieces: Iterable[Key]) -> Indices:
        return np.concatenate([np.arange(0), *(self._columns[piece] for piece in pieces)])

    def unshifted(self, shifted: Matrix) -> Matrix:
        """[X y] from [Z y]. Shifts along an intercept that every model has do no harm, and keep digits."""
        shift, restored = self.fit.solution.shift, shifted.copy()
        if self.candidates.intercept:
            shift = replace(shift, amounts=np.where(shift.partners == 0, 0.0, shift.amounts))
        elif shift.response:
            restored[:, -1] += shift.response * shifted[:, 0]
        restored[:, :-1] = shift.undo(shifted[:, :-1])
        return restored


def _spanning_fit(fit: Fit, candidates: Terms) -> Fit:
    """The fit of all pieces, on the rows that have every candidate."""
    request = fit.design.request
    factors = _factors(fit.design.variables) | _new_factors(fit, candidates)
    pieces = {
        key: tuple(label for label in term if label in key)
        for term in candidates.terms
        for key in _without_some(frozenset(term), factors.intersection(term))
    }
    intercept = pieces.pop(_CONSTANT, None) is not None or candidates.intercept
    if pieces.keys() == set(keys_of(request.terms)) and intercept == request.terms.intercept:
        return fit
    terms = joined(request.terms, replace(candidates, terms=tuple(pieces.values())))
    terms = replace(terms, terms=tuple(term for term in terms.terms if frozenset(term) in pieces), intercept=intercept)
    return fit_request(replace(request, formula=terms.text(), terms=terms), fit.source, fit.id, fit.design.learned)


def _factors(variables: Mapping[str, Variable]) -> frozenset[str]:
    return frozenset(label for label, variable in variables.items() if isinstance(variable, Categorical))


def _new_factors(fit: Fit, candidates: Terms) -> frozenset[str]:
    """Among the candidates' variables that the fit does not have."""
    nodes = {label: candidates.variables[label] for label in candidates.predictors if label not in fit.design.variables}
    if not nodes:
        return frozenset()
    head = fit.source.head(columns_of(nodes.values(), fit.source))
    learned = learn(nodes.values(), fit.source, fit.design.learned)
    return frozenset(
        label for label, node in nodes.items() if isinstance(evaluate(node, head, learned), Factor | Logical)
    )


def _without_some(key: Key, factors: Iterable[str]) -> list[Key]:
    """The term itself, and the term less each set of these factors."""
    factors = sorted(factors)
    return [key.difference(some) for size in range(len(factors) + 1) for some in itertools.combinations(factors, size)]


def _require_whole_contrasts(label: str, variable: Variable) -> None:
    assert isinstance(variable, Categorical)
    if variable.contrast.most is not None and variable.contrast.most < len(variable.levels) - 1:
        raise LinmodError(
            f"{label} keeps only some contrasts, but some of these models would give it a column for each level. "
            "Give the model an intercept and every term that its interactions contain."
        )
