"""Refuses text that was surely meant as numbers or dates, before it becomes a factor with a level per value."""

import re
from collections.abc import Mapping
from functools import partial

import numpy as np

from linmod.arrays import Fold
from linmod.design.request import Request
from linmod.design.selection import Selection
from linmod.design.variables import Categorical, Variable
from linmod.errors import LISTED, RowError
from linmod.formula.tree import Name, error_at
from linmod.formula.values import Factor
lazy from linmod.data.readers.spelling import are_measurements, is_number

_MANY_LEVELS = 10
_EITHER_WAY = re.compile(r"(0?[1-9]|1[0-2])[-/](0?[1-9]|1[0-2])[-/](\d\d){1,2}\b.*")


def refuse_strays(
    request: Request, variables: Mapping[str, Variable], sample: Selection, passes: Fold[Selection]
) -> None:
    """`factor(x)` and categorical columns say that categories are meant, and are let through."""
    for label, variable in variables.items():
        if not isinstance(variable, Categorical) or len(variable.levels) <= _MANY_LEVELS:
            continue
        node, value, levels = request.terms.variables[label], sample.values[label], variable.levels
        if not isinstance(node, Name) or not isinstance(value, Factor) or value.declared:
            continue
        remedy = f"If these are categories, write factor({label})."
        if all(map(_EITHER_WAY.fullmatch, levels)):
            advice = "Convert it, or read the file with dates='dmy' or dates='mdy'."
            raise error_at(node.span, f"{label} is text that spells dates, such as {levels[0]!r}. {advice} {remedy}")
        if are_measurements(levels) and (word := next((each for each in levels if not is_number(each)), None)):
            rows = passes(partial(_rows_with, label, word), lambda a, b: (a + b)[: LISTED + 1])
            advice = f"Correct the data, or read the file with na={word[:60]!r}."
            raise RowError(f"column {node.name!r} holds numbers, but also {word[:60]!r}", rows, f"{advice} {remedy}")


def _rows_with(label: str, level: str, selection: Selection) -> list[int]:
    factor = selection.values[label]
    assert isinstance(factor, Factor)
    found = np.flatnonzero(factor.recoded([level]) == 0)
    return list(selection.positions[found][: LISTED + 1].tolist())
