"""The syntax tree of an R expression, and its text as R reprints it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from linmod.errors import LinmodError

type Span = tuple[str, int, int]  # the whole text, and the part of it that a node covers

WORDS = frozenset({"TRUE", "FALSE", "NA", "NULL", "Inf", "NaN", "NA_real_", "NA_integer_", "NA_character_"})
_RESERVED = WORDS | {"if", "else", "repeat", "while", "function", "for", "in", "next", "break"}
NAME_PATTERN = r"(?:[^\W\d_]|\.(?!\d))[\w.]*"
_SYNTACTIC = re.compile(NAME_PATTERN)
_TIGHT = frozenset({"^", ":", "/", "%%", "%/%"})
_ESCAPES = {ord("\\"): "\\\\", ord("\n"): "\\n", ord("\t"): "\\t", ord("\r"): "\\r"}


@dataclass(slots=True, eq=False)
class Literal:
    """A number or a quoted string."""

    value: float | str
    span: Span


@dataclass(slots=True, eq=False)
class Word:
    """A reserved constant, such as TRUE or NA."""

    word: str
    span: Span


@dataclass(slots=True, eq=False)
class Name:
    name: str
    span: Span


@dataclass(slots=True, eq=False)
class Unary:
    """A prefix operator; "(" stands for parentheses, which R keeps when it reprints."""

    operator: str
    operand: Node
    span: Span


@dataclass(slots=True, eq=False)
class Chain:
    """Operators of one precedence, applied from the left. It is flat, so long sums do not nest."""

    operands: list[Node]
    operators: list[str]
    span: Span


@dataclass(slots=True, eq=False)
class Call:
    function: str
    arguments: list[Node]
    keywords: list[str | None]
    span: Span


type Node = Literal | Word | Name | Unary | Chain | Call


def children(node: Node) -> list[Node]:
    if isinstance(node, Chain):
        return node.operands
    if isinstance(node, Call):
        return node.arguments
    return [node.operand] if isinstance(node, Unary) else []


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, from left to right."""
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack.extend(reversed(children(node)))


def number_text(value: float, digits: int = 15) -> str:
    """A number as R writes it: its fewest significant digits, fixed unless scientific is shorter."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if abs(value) < 1e5 and value == int(value) and digits >= 5:
        return str(int(value))
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa
    decimals = max(len(mantissa.partition(".")[2]) - int(exponent), 0)
    return min(f"{value:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


def quote_name(name: str) -> str:
    """A column's name as a formula must spell it."""
    if _SYNTACTIC.fullmatch(name) and name not in _RESERVED:
        return name
    return "`" + name.translate(_ESCAPES).replace("`", "\\`") + "`"


def quote_string(text: str) -> str:
    return '"' + text.translate(_ESCAPES).replace('"', '\\"') + '"'


def deparse(node: Node, exact: bool = False) -> str:
    """R's text for the node. R keeps 15 digits of a number; `exact` keeps all that it has."""
    if isinstance(node, Name):
        return quote_name(node.name)
    match node:
        case Word():
            return node.word
        case Literal(value=str(text)):
            return quote_string(text)
        case Literal():
            text = number_text(float(node.value))
            return repr(node.value) if exact and float(text) != node.value else text
        case Unary():
            return node.operator + deparse(node.operand, exact) + (")" if node.operator == "(" else "")
        case Chain():
            parts = [deparse(node.operands[0], exact)]
            for operator, operand in zip(node.operators, node.operands[1:], strict=True):
                parts += [operator if operator in _TIGHT else f" {operator} ", deparse(operand, exact)]
            return "".join(parts)
        case Call():
            arguments = (
                ("" if keyword is None else f"{quote_name(keyword)} = ") + deparse(argument, exact)
                for keyword, argument in zip(node.keywords, node.arguments, strict=True)
            )
            return f"{node.function}({', '.join(arguments)})"


class FormulaError(LinmodError):
    """An error that already shows its place in the formula."""


def error_at(span: Span, message: str) -> FormulaError:
    """The message, then the part of the formula at fault with carets under it."""
    text, start, end = span
    first, last = max(start - 40, 0), min(end, start + 60) + 30
    lead = ("..." if first else "") + text[first:start]
    line = re.sub(r"\s", " ", lead + text[start:last] + ("..." if last < len(text) else ""))
    return FormulaError(f"{message}\n    {line}\n    {' ' * len(lead)}{'^' * min(max(end - start, 1), 60)}")
