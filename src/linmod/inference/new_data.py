"""New rows: reading them to match the fitted ones, and telling which the model can speak for."""

import numpy as np

from linmod.arrays import Mask
from linmod.data.ids import id_column
from linmod.data.kinds import kind_of
from linmod.data.source import Batch, Source
from linmod.design.selection import complete_rows
from linmod.errors import suggestion
from linmod.fit import Fit
from linmod.formula.evaluate import columns_used
from linmod.formula.tree import Node, error_at
from linmod.rows import Rows, Scorer

_RELATIONS_AT_ONCE = 32


def column_kinds(fit: Fit) -> dict[str, str]:
    def from_head() -> dict[str, str]:
        head = fit.source.head(fit.columns)
        return {name: kind_of(head[name]) for name in fit.columns}

    return fit.remember("kinds", from_head)


def read_like(fit: Fit, new: Source) -> Source:
    """A text factor stays text although its new values are all 01 or F, and survey codes stay codes."""
    expecting = getattr(new, "expecting", None)  # only files have types to guess
    return new if expecting is None else expecting(column_kinds(fit))


def predictor_nodes(fit: Fit) -> dict[str, Node]:
    terms = fit.design.terms
    return {label: terms.variables[label] for label in (*fit.design.variables, *terms.offsets)}


def needed_columns(fit: Fit, nodes: dict[str, Node], new: Source) -> list[str]:
    """The columns that these variables read in the fitted data; the new data must have them too."""
    available = dict.fromkeys(fit.columns)
    for node in nodes.values():
        for name in columns_used([node], available):
            if not new.has(name):
                hint = suggestion(name, new.names, "columns")
                raise error_at(node.span, f"no column {name!r} in the new data. {hint}")
    return columns_used(nodes.values(), available)


def id_in(fit: Fit, source: Source) -> str | None:
    """The column that names rows of new data in messages."""
    return fit.id if fit.id is not None and source.has(fit.id) else id_column(source, None)


def new_rows(scorer: Scorer, nodes: dict[str, Node], batch: Batch) -> Rows:
    """The rows of a batch of new data that have all these variables."""
    return Rows(scorer, complete_rows(nodes, scorer.design.learned, batch))


def estimable(rows: Rows) -> Mask:
    """Which rows keep to the relations that made columns aliased; the others have no one prediction."""
    solution = rows.solution
    if solution.rank == solution.width:
        return np.ones(rows.selection.size, dtype=bool)
    plain, determined = rows.design.matrix(rows.selection), np.ones(rows.selection.size, dtype=bool)
    magnitudes = plain.absolute()
    for start in range(0, len(solution.aliased), _RELATIONS_AT_ONCE):
        relations = solution.null_space[:, start : start + _RELATIONS_AT_ONCE]
        determined &= solution.within_rounding(plain.times(relations).T, magnitudes.times(np.abs(relations)).T, start)
    return determined
