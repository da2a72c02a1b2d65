"""What each coefficient is made of, so that models can be matched row by row and factors shown by level."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from linmod.design.building import fully_coded
from linmod.design.contrasts import contrasts
from linmod.design.design import Design
from linmod.design.variables import Categorical, Variable


class Part(NamedTuple):
    """One variable's share in a column."""

    variable: str
    suffix: str
    is_level: bool  # the suffix names a level, not a contrast or a basis column


class Column(NamedTuple):
    parts: tuple[Part, ...]  # none for the intercept
    position: int | None  # among the coefficients; None for a reference level

    @property
    def key(self) -> frozenset[Part]:
        """The same for a:b and b:a."""
        return frozenset(self.parts)


def columns_by_term(design: Design) -> dict[tuple[str, ...], list[Column]]:
    """Each term's columns in order. A factor on its own also lists its reference level."""
    terms = design.terms
    found: dict[tuple[str, ...], list[Column]] = {(): [Column((), 0)]} if terms.intercept else {}
    for term, full, span in zip(terms.terms, fully_coded(terms, design.variables), design.spans, strict=True):
        parts = [_parts(label, design.variables[label], label in full) for label in term]
        products = (each[::-1] for each in itertools.product(*parts[::-1]))
        columns = [Column(*pair) for pair in zip(products, span, strict=True)]
        variable = design.variables[term[0]]
        if len(term) == 1 and isinstance(variable, Categorical) and parts[0][0].is_level:
            positions = {column.parts[0].suffix: column.position for column in columns}
            columns = [Column((Part(term[0], level, True),), positions.get(level)) for level in variable.levels]
        found[term] = columns
    return found


def _parts(label: str, variable: Variable, is_full: bool) -> list[Part]:
    if not isinstance(variable, Categorical):
        return [Part(label, suffix, False) for suffix in variable.suffixes]
    levels: Sequence[str] = variable.levels
    if not is_full:
        coding, suffixes = contrasts(levels, variable.contrast)
        if coding.indicated is None:
            return [Part(label, suffix, False) for suffix in suffixes]
        levels = [levels[j] for j in coding.indicated]
    return [Part(label, level, True) for level in levels]
