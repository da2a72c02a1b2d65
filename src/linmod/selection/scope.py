"""The terms that a search starts from, must keep and may add."""

from dataclasses import replace
from typing import NamedTuple

from linmod.errors import LinmodError
from linmod.formula import rewrite
from linmod.formula.terms import Terms
from linmod.inference.options import Given, scope_text

type Key = frozenset[str]  # a term whatever the order of its variables


class Scope(NamedTuple):
    start: Terms
    lower: Terms
    upper: Terms  # has all the terms of the other two


def keys_of(terms: Terms) -> list[Key]:
    return [frozenset(term) for term in terms.terms]


def joined(first: Terms, second: Terms) -> Terms:
    """`first`, with the terms that only `second` has."""
    known = set(keys_of(first))
    new = [term for term in second.terms if frozenset(term) not in known]
    if not new:
        return first
    variables = first.variables | {label: second.variables[label] for term in new for label in term}
    order = {label: place for place, label in enumerate(variables)}
    terms = [*first.terms, *(tuple(sorted(term, key=order.__getitem__)) for term in new)]
    return replace(first, terms=tuple(sorted(terms, key=len)), variables=variables)


def named_terms(model: Terms, option: str, given: Given | None) -> Terms:
    """The terms of a scope, in which `.` stands for the model's. Intercept and offsets are not searched."""
    if given is None:
        return replace(model, terms=())
    terms = rewrite.update(model, scope_text(option, given))
    if terms.response != model.response:
        raise LinmodError(f"a search cannot change the response from {model.response}. Start the scope with '~'.")
    if new := [offset for offset in terms.offsets if offset not in model.offsets]:
        raise LinmodError(f"{new[0]} is not a term that a search can add. Put it in the model's formula.")
    return replace(terms, intercept=model.intercept, offsets=model.offsets, variables=terms.variables | model.variables)
