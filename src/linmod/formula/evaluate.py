"""The value of an expression on one batch of rows."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from linmod.arrays import Mask
from linmod.errors import LinmodError, suggestion
from linmod.formula.functions import FUNCTIONS, Function
from linmod.formula.operators import ARITHMETIC, INFIX, PREFIX
from linmod.formula.tree import (
    Call,
    Chain,
    FormulaError,
    Literal,
    Name,
    Node,
    Unary,
    Word,
    children,
    deparse,
    error_at,
)
from linmod.formula.values import Logical, Value, is_missing, numbers

type Learned = Mapping[str, Any]  # what each call learned from the whole data, by the call's text

_WORDS: dict[str, Value] = {
    "TRUE": Logical(1.0),
    "FALSE": Logical(0.0),
    "NA": Logical(math.nan),
    "NULL": None,
    "Inf": math.inf,
}
# R lets a column hide these.
_DEFAULTS: dict[str, Value] = {"T": Logical(1.0), "F": Logical(0.0), "pi": math.pi}
_ELSE = "For anything else, compute the column beforehand."


class Scope(Protocol):
    """Columns by name."""

    def __contains__(self, name: str, /) -> bool: ...
    def __getitem__(self, name: str, /) -> Value: ...


def lookup(call: Call) -> Function:
    function = FUNCTIONS.get(call.function.rpartition(":")[2])
    if function is None:
        hint = suggestion(call.function, sorted(FUNCTIONS), "functions")
        raise error_at(call.span, f"there is no function {call.function!r} in formulas. {hint} {_ELSE}")
    return function


def located[T](node: Node, action: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Run `action`, and point any error of its own at the node."""
    try:
        return action(*arguments, **keywords)
    except FormulaError:
        raise
    except LinmodError as error:
        raise error_at(node.span, f"in {deparse(node)[:200]}, {error}") from None


def arguments_of(call: Call) -> list[tuple[str, Node]]:
    """Each argument with its parameter. A bare word such as `contr.sum` becomes text."""
    function = lookup(call)
    return [
        (name, Literal(node.name, node.span))
        if isinstance(node, Name) and node.name in function.symbols.get(name, ())
        else (name, node)
        for name, node in located(call, function.match, call)
    ]


def invoke[T](call: Call, target: Callable[..., T], values: Iterable[tuple[str, Any]], **more: Any) -> T:
    values = list(values)
    keywords = {name.replace(".", "_").lower(): value for name, value in values if name != "..."}
    return located(call, target, *(value for name, value in values if name == "..."), **keywords, **more)


def operands(node: Node) -> list[Node]:
    return [argument for _, argument in arguments_of(node)] if isinstance(node, Call) else children(node)


def _names(node: Node) -> Iterator[Name]:
    if isinstance(node, Name):
        yield node
    else:
        for operand in operands(node):
            yield from _names(operand)


def columns_used(nodes: Iterable[Node], available: Collection[str], where: str = "the data") -> list[str]:
    """The columns that the expressions read. Unknown columns and functions are errors."""
    used: dict[str, None] = {}
    for node in nodes:
        for name in _names(node):
            if name.name in available:
                used[name.name] = None
            elif name.name not in _DEFAULTS:
                hint = suggestion(name.name, available, "columns")
                raise error_at(name.span, f"no column {name.name!r} in {where}. {hint}")
    return list(used)


def evaluate(node: Node, scope: Scope, learned: Learned) -> Value:
    if isinstance(node, Name) and node.name in scope:
        return scope[node.name]
    with np.errstate(all="ignore"):
        return _evaluate(node, scope, learned)


def _evaluate(node: Node, scope: Scope, learned: Learned) -> Value:
    match node:
        case Name():
            return scope[node.name] if node.name in scope else _DEFAULTS[node.name]
        case Literal():
            return node.value
        case Word():
            return _WORDS.get(node.word, math.nan)
        case Unary():
            return located(node, PREFIX[node.operator], _evaluate(node.operand, scope, learned))
        case Chain():
            value = _evaluate(node.operands[0], scope, learned)
            for operator, operand in zip(node.operators, node.operands[1:], strict=True):
                value = located(node, INFIX[operator], value, _evaluate(operand, scope, learned))
            return value
        case Call():
            function = lookup(node)
            values = [(name, _evaluate(argument, scope, learned)) for name, argument in arguments_of(node)]
            state = {} if function.learn is None else {"state": learned[deparse(node)]}
            return invoke(node, function.apply, values, **state)


def undefined_rows(node: Node, scope: Scope, learned: Learned) -> Mask:
    """Where the expression is NaN through its own doing, as in log(-1), and not through a missing value."""
    if not (parts := operands(node)):
        return np.asarray(False)
    undefined = [undefined_rows(part, scope, learned) for part in parts]
    if isinstance(node, Call) and lookup(node) is FUNCTIONS["ifelse"]:
        place = {name: i for i, (name, _) in enumerate(arguments_of(node))}
        test = numbers(evaluate(parts[place["test"]], scope, learned))
        chosen = np.where(test != 0, undefined[place["yes"]], undefined[place["no"]])
        return np.asarray(np.where(np.isnan(test), undefined[place["test"]], chosen))
    blamed: Any = False
    for rows in undefined:
        blamed = blamed | rows
    is_arithmetic = isinstance(node, Chain) and node.operators[0] in ARITHMETIC
    if is_arithmetic or (isinstance(node, Call) and lookup(node).partial):
        inherited: Any = False
        for part in parts:
            inherited = inherited | is_missing(evaluate(part, scope, learned))
        blamed = blamed | ~inherited
    return np.asarray(blamed & is_missing(evaluate(node, scope, learned)) if np.any(blamed) else False)
