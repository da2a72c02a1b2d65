"""New formulas from old: R's `update`, and writing out `.`."""

from collections.abc import Sequence
from dataclasses import replace

from linmod.formula.parser import Formula, parse_formula
from linmod.formula.terms import Terms, expand, is_dot, is_structural
from linmod.formula.tree import Call, Chain, Name, Node, Unary, deparse, walk


def formula_text(formula: Formula) -> str:
    left = "" if formula.left is None else deparse(formula.left, exact=True) + " "
    return f"{left}~ {deparse(formula.right, exact=True)}"


def update(old: Terms, change: str) -> Terms:
    """The formula `change`, where `.` on either side stands for that side of `old`."""
    before, after = parse_formula(old.text()), parse_formula(change)
    left = after.left or before.left
    if after.left is not None and before.left is not None:
        left = _substitute(after.left, before.left)
    changed = expand(Formula(left, _substitute(after.right, before.right)))
    # Reading the simplified text back forgets the variables of removed terms.
    return replace(expand(parse_formula(changed.text())), warnings=changed.warnings)


def without_dot(formula: Formula, columns: Sequence[str]) -> Formula:
    """The same formula with `.` written out, so that it means the same on any data."""
    if not any(map(is_dot, walk(formula.right))):
        return formula
    span = formula.right.span
    swept = expand(Formula(formula.left, Name(".", span)), columns)
    names = [swept.variables[label] for label in swept.labels]
    everything = Chain(names, ["+"] * (len(names) - 1), span) if names else parse_formula("~ 1").right
    return Formula(formula.left, _substitute(formula.right, everything))


def _substitute(node: Node, value: Node, enclosed: bool = True) -> Node:
    if is_dot(node):
        return value if enclosed or not is_structural(value) else Unary("(", value, value.span)
    if isinstance(node, Unary):
        return replace(node, operand=_substitute(node.operand, value, node.operator == "("))
    if isinstance(node, Chain):
        return replace(node, operands=[_substitute(operand, value, False) for operand in node.operands])
    if isinstance(node, Call):
        return replace(node, arguments=[_substitute(argument, value) for argument in node.arguments])
    return node
