"""The fitted equation within each group, where the factors' columns are constants."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from linmod.arrays import Matrix
from linmod.design.building import fully_coded
from linmod.design.design import INTERCEPT
from linmod.design.variables import Categorical, Numeric
from linmod.fit import Fit
from linmod.inference.grid import coding_of, crossed


class Line(NamedTuple):
    group: dict[str, str]  # each factor's level
    weights: dict[str, float] | None  # of each product of numeric columns; None if the data do not determine them


def group_count(fit: Fit) -> int:
    return math.prod(len(each.levels) for each in fit.design.variables.values() if isinstance(each, Categorical))


def group_lines(fit: Fit) -> list[Line]:
    design, solution = fit.design, fit.solution
    levels = {label: each.levels for label, each in design.variables.items() if isinstance(each, Categorical)}
    cells = np.array(list(itertools.product(*(range(len(each)) for each in levels.values()))), dtype=np.intp)
    multipliers = np.ones((len(cells), solution.width))
    products, is_crossed = [INTERCEPT] * solution.width, np.zeros(solution.width, dtype=bool)
    for term, full, span in zip(
        design.terms.terms, fully_coded(design.terms, design.variables), design.spans, strict=True
    ):
        blocks: list[Matrix] = []
        names: list[list[str]] = []
        for label in term:
            if isinstance(variable := design.variables[label], Numeric):
                blocks.append(np.ones((len(cells), len(variable.suffixes))))
                names.append([label + suffix for suffix in variable.suffixes])
            else:
                blocks.append(coding_of(design, label, label in full)[cells[:, list(levels).index(label)]])
                names.append([""] * blocks[-1].shape[1])
        places = slice(span.start, span.stop)
        multipliers[:, places] = crossed(blocks)
        products[places] = [
            " * ".join(filter(None, each[::-1])) or INTERCEPT for each in itertools.product(*names[::-1])
        ]
        is_crossed[places] = len(term) > 1 and not levels.keys().isdisjoint(term)
    # A redundant column merely drops out, but an aliased interaction means a group without the rows for its line.
    null_space = solution.null_space[:, is_crossed[solution.aliased]]
    members: dict[str, list[int]] = {INTERCEPT: []}
    for j, product in enumerate(products):
        members.setdefault(product, []).append(j)
    is_known, weights = np.ones(len(cells), dtype=bool), {}
    for product, columns in members.items():
        if np.isin(columns, solution.kept).any():
            part, vectors = multipliers[:, columns], null_space[columns]
            is_known &= (np.abs(part @ vectors) <= 1e-8 * (np.abs(part) @ np.abs(vectors))).all(axis=1)
            weights[product] = (part @ solution.coefficients[columns]).tolist()
    return [
        Line(
            {label: each[code] for (label, each), code in zip(levels.items(), cell, strict=True)},
            {product: values[i] for product, values in weights.items()} if is_known[i] else None,
        )
        for i, cell in enumerate(cells.tolist())
    ]
