"""How a factor's levels become columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from linmod.arrays import Matrix
from linmod.design.variables import Categorical, Variable
from linmod.errors import LinmodError, suggestion
from linmod.formula.parser import parse_expression
from linmod.formula.tree import Name, walk
from linmod.formula.values import Contrast
from linmod.solver.layout import Coding

MAX_POLYNOMIAL_LEVELS = 95


def indicators(levels: Sequence[str]) -> tuple[Coding, list[str]]:
    return Coding(len(levels), np.arange(len(levels))), list(levels)


def contrasts(levels: Sequence[str], contrast: Contrast) -> tuple[Coding, list[str]]:
    """The coding, and what each of its columns adds to the variable's name."""
    count = len(levels)
    numbered = [str(j + 1) for j in range(count)]
    if contrast.kind == "treatment":
        if contrast.base >= count:
            raise LinmodError(f"base is {contrast.base + 1}, but there are only {count} levels.")
        others = np.delete(np.arange(count), contrast.base)[: contrast.most]
        return Coding(count, others), [(numbered if contrast.numbered else levels)[j] for j in others]
    table = {"sum": _sum, "helmert": _helmert, "poly": _polynomial}[contrast.kind](count)[:, : contrast.most]
    names = [".L", ".Q", ".C", *(f"^{j}" for j in range(4, count))] if contrast.kind == "poly" else numbered
    return Coding(count, table=table), names[: table.shape[1]]


def _sum(count: int) -> Matrix:
    table = np.eye(count, count - 1)
    table[-1] = -1
    return table


def _helmert(count: int) -> Matrix:
    """Each level against the mean of those before it."""
    return np.eye(count, count - 1, k=-1) * np.arange(1, count) - np.tri(count - 1, count).T


def _polynomial(count: int) -> Matrix:
    """Orthonormal polynomials on equally spaced scores."""
    if count > MAX_POLYNOMIAL_LEVELS:
        raise LinmodError(f"polynomial contrasts take at most {MAX_POLYNOMIAL_LEVELS} levels. Use factor().")
    scores = np.arange(count) - (count - 1) / 2
    basis = np.full((count, count), count**-0.5)
    for degree in range(1, count):
        column = scores * basis[:, degree - 1]
        for _ in range(2):  # orthogonalising twice is enough
            column -= basis[:, :degree] @ (column @ basis[:, :degree])
        basis[:, degree] = column / np.linalg.norm(column)
    return basis[:, 1:]


def contrast_table(variables: Mapping[str, Variable], factor: str) -> dict[str, Any]:
    label = find_factor(variables, factor)
    variable = variables[label]
    assert isinstance(variable, Categorical)
    coding, suffixes = contrasts(variable.levels, variable.contrast)
    columns = zip(suffixes, coding.written().T, strict=True)
    return {"level": variable.levels} | {label + suffix: column.copy() for suffix, column in columns}


def find_factor(variables: Mapping[str, Variable], name: str) -> str:
    """The label of a model's factor, given as in the formula or by its column: `cyl` finds `factor(cyl)`."""
    factors = [label for label, variable in variables.items() if isinstance(variable, Categorical)]
    if name in factors:
        return name
    reads = (
        label
        for label in factors
        if any(isinstance(part, Name) and part.name == name for part in walk(parse_expression(label)))
    )
    found = list(reads) or [
        label for label in factors if label.replace(" ", "") == str(name).replace(" ", "").replace("'", '"')
    ]
    if len(found) != 1:
        raise LinmodError(
            f"the model has no single factor {name!r}. {suggestion(str(name), found or factors, 'factors')}"
        )
    return found[0]
