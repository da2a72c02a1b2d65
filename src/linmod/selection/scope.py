"""The terms that a search starts from, must keep and may add."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple, TypeAlias

from linmod.errors import LinmodError
from linmod.formula import rewrite
from linmod.formula.terms import Terms

Key: TypeAlias = frozenset[str]  # a term whatever the order of its variables
Given: TypeAlias = str | Sequence[str]  # a formula, its right side alone, or a list of terms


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


def scope_text(option: str, given: Given | None) -> str | None:
    """The scope as a formula."""
    if given is None:
        return None
    if isinstance(given, list | tuple) and all(isinstance(term, str) for term in given):
        given = " + ".join(given) or "1"
    if not isinstance(given, str):
        raise LinmodError(f'{option} must be a formula such as "~ x + z", or a list of terms, not {given!r}.')
    return given if "~" in given else f"~ {given}"


def named_terms(model: Terms, text: str | None) -> Terms:
    """The terms of a scope, in which `.` stands for the model's. Intercept and offsets are not searched."""
    if text is None:
        return replace(model, terms=())
    terms = rewrite.update(model, text)
    if terms.response != model.response:
        raise LinmodError(f"a search cannot change the response from {model.response}. Start the scope with '~'.")
    if new := [offset for offset in terms.offsets if offset not in model.offsets]:
        raise LinmodError(f"{new[0]} is not a term that a search can add. Put it in the model's formula.")
    return replace(terms, intercept=model.intercept, offsets=model.offsets, variables=terms.variables | model.variables)


def check_count(option: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise LinmodError(f"{option} must be a whole number, {least} or more, not {value!r}.")
    return int(value)
