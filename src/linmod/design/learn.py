"""Learns what functions such as `scale` and `ns` need to know of a whole column."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from linmod.data.source import Source
from linmod.formula.evaluate import Learned, arguments_of, columns_used, evaluate, invoke, lookup, operands
from linmod.formula.functions import Column
from linmod.formula.tree import Call, Name, Node, deparse, error_at, walk
from linmod.formula.values import Value, is_per_row


def columns_of(nodes: Iterable[Node], source: Source, where: str = "the data") -> list[str]:
    nodes = list(nodes)
    plain = [node.name for node in nodes if isinstance(node, Name) and source.has(node.name)]
    if len(plain) == len(nodes):
        return list(dict.fromkeys(plain))
    hidden = (part.name for node in nodes for part in walk(node) if isinstance(part, Name) and source.has(part.name))
    return columns_used(nodes, dict.fromkeys([*source.names, *hidden]), where)


def learn(nodes: Iterable[Node], source: Source, known: Mapping[str, Any] | None = None) -> Learned:
    """The state of every call in the expressions, from the inside out. Rows that are left out count too."""
    learned = dict(known or {})
    _learn_into(learned, nodes, source)
    return learned


def _learn_into(learned: dict[str, Any], nodes: Iterable[Node], source: Source) -> None:
    for node in nodes:
        if not isinstance(node, Name):
            _learn_into(learned, operands(node), source)
            if isinstance(node, Call) and lookup(node).learn is not None and deparse(node) not in learned:
                learned[deparse(node)] = _learn_call(node, source, learned)


def _learn_call(call: Call, source: Source, learned: Learned) -> Any:
    function = lookup(call)
    assert function.learn is not None
    arguments: list[tuple[str, Any]] = []
    for name, node in arguments_of(call):
        column = whole_column(node, source, learned)
        if name not in function.data and is_per_row(column.sample):
            raise error_at(node.span, f"the argument {name!r} of {call.function}() must be constant, not a column.")
        arguments.append((name, column if name in function.data else column.sample))
    with np.errstate(all="ignore"):
        return invoke(call, function.learn, arguments)


def whole_column(node: Node, source: Source, learned: Learned) -> Column:
    names = columns_of([node], source)
    sample = evaluate(node, source.head(names), learned)

    def fold[T](task: Callable[[Value], T], merge: Callable[[T, T], T], /) -> T:
        if not is_per_row(sample):
            return task(sample)

        def quietly(value: Value) -> T:
            with np.errstate(all="ignore"):
                return task(value)

        return source.fold(names, lambda batch: quietly(evaluate(node, batch, learned)), merge)

    return Column(sample, fold)
