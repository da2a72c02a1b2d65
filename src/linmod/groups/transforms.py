"""Variables such as `scale(x)` learn from a column, and so must be worked out within each group."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from linmod.arrays import Mask, Vector
from linmod.data.source import Source
from linmod.design.learn import columns_of, learn
from linmod.design.request import Request
from linmod.design.selection import complete_rows
from linmod.errors import LinmodError
from linmod.formula.evaluate import arguments_of, lookup, operands
from linmod.formula.tree import Call, Literal, Name, Node, deparse
from linmod.formula.values import Basis, Factor, Logical, Time, Value, numbers
from linmod.groups.blocks import in_groups
from linmod.groups.keys import ByPosition, Groups, Numbering
from linmod.groups.passes import Selector
from linmod.groups.rows import OneBatch, batch_at, part_of

_FACTORS = ("factor", "as.factor", "ordered", "as.ordered")
_MAY_LEARN_NOTHING = (*_FACTORS, "poly", "cut", "as.numeric", "as.double", "as.integer")
_MOST_ROWS = 2000  # in the average group; larger ones are as fast one by one, in less memory
_MOST_CELLS = 40_000_000


def selector_for(request: Request, source: Source, groups: Groups) -> Selector | None:
    """What gives each row the values that it has in its own group's fit. None if groups must be fitted alone."""
    numbering, variables = groups.numbering, request.terms.variables
    if any(_learn_something(_learners(node), source) for node in request.roles.values()):
        return None
    own = {
        label: node
        for label, node in variables.items()
        if _learn_something(_learners_beyond_levels(node, is_variable=True), source)
    }
    values: Mapping[str, Value] = {}
    is_doubtful = np.zeros(numbering.count, dtype=bool)
    if own:
        if not (values := _within_groups(own, source, numbering, is_doubtful)):
            return None
        names: dict[str, Node] = {label: Name(f"({label})", node.span) for label, node in own.items()}
        request = replace(request, terms=replace(request.terms, variables=variables | names))
        values = {f"({label})": value for label, value in values.items()}
    try:
        learned = learn(request.expressions, source)
    except LinmodError:  # it may not hold of every group
        return None
    return Selector(request, learned, numbering, values, is_doubtful)


def named_reference(node: Node) -> str | None:
    """The "a" of `relevel(f, "a")`, which orders the levels alike in all the groups that have it."""
    ref = dict(arguments_of(node))["ref"] if isinstance(node, Call) and node.function == "relevel" else None
    return (
        ref.value if isinstance(ref, Literal) and isinstance(ref.value, str) and ref.value != "most_frequent" else None
    )


def _learners(node: Node) -> list[Call]:
    own = [node] if isinstance(node, Call) and lookup(node).learn is not None else []
    return own + [call for operand in operands(node) for call in _learners(operand)]


def _learners_beyond_levels(node: Node, is_variable: bool = False) -> list[Call]:
    """A factor may learn which levels there are, since groups with other levels go to other cohorts."""
    if isinstance(node, Call) and (node.function in (*_FACTORS, "C") or (is_variable and named_reference(node))):
        arguments = dict(arguments_of(node))
        if "labels" not in arguments:
            coded = arguments.pop("object" if node.function == "C" else "x")
            return _learners_beyond_levels(coded) + [call for other in arguments.values() for call in _learners(other)]
    return _learners(node)


def _learn_something(calls: list[Call], source: Source) -> bool:
    """`poly(x, 2, raw = TRUE)` does not. That depends on a call's options and types, so the first rows tell."""
    if not calls or any(call.function not in _MAY_LEARN_NOTHING for call in calls):
        return bool(calls)
    try:
        learned = learn(calls, OneBatch(source.head(columns_of(calls, source))))
    except LinmodError:
        return True
    return any(learned[deparse(call)] is not None for call in calls)


def _within_groups(
    nodes: Mapping[str, Node], source: Source, numbering: Numbering, is_doubtful: Mask
) -> dict[str, Value]:
    """The variables on all rows, if they are numbers that can be held. Marks each group where one is an error."""
    if not isinstance(numbering, ByPosition) or len(numbering.groups) > _MOST_ROWS * numbering.count:
        return {}
    order, edges = in_groups(numbering.groups, numbering.count)
    whole = batch_at(source, columns_of(nodes.values(), source), np.arange(len(order)))
    values: dict[str, Value] = {}
    for group, (low, high) in enumerate(pairwise(edges)):
        batch = part_of(whole, order[low:high])
        try:
            selection = complete_rows(nodes, learn(nodes.values(), OneBatch(batch)), batch)
        except LinmodError:
            is_doubtful[group] = True
            continue
        if not values:
            kinds = selection.values
            if any(isinstance(value, Factor) for value in kinds.values()):  # its levels may be the group's own
                return {}
            if whole.size * sum(len(_columns(value)) for value in kinds.values()) > _MOST_CELLS:
                return {}
            values = {label: _blank(value, whole.size) for label, value in kinds.items()}
        rows = order[low:high] if selection.kept is None else order[low + selection.kept]
        for label, value in selection.values.items():
            if len(every := _columns(values[label])) != len(found := _columns(value)):
                is_doubtful[group] = True
            for column, part in zip(every, found, strict=False):
                column[rows] = part
    return values


def _columns(value: Value) -> list[Vector]:
    return value.columns if isinstance(value, Basis) else [np.asarray(numbers(value))]


def _blank(like: Value, rows: int) -> Value:
    if isinstance(like, Basis):
        return Basis([np.full(rows, np.nan) for _ in like.columns], like.suffixes)
    return replace(like, values=np.full(rows, np.nan)) if isinstance(like, Logical | Time) else np.full(rows, np.nan)
