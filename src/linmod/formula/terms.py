"""Tree to terms: the algebra of `+ - : * / ^ %in% .`, in R's order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import chain
from operator import or_

from linmod.formula.parser import Formula
from linmod.formula.tree import Call, Chain, Literal, Name, Node, Span, Unary, Word, deparse, error_at, walk

MAX_TERMS = 10_000
_MAX_PRODUCTS = 2_000_000
_OPERATORS = frozenset({"+", "-", ":", "*", "/", "^", "%in%"})

type Term = tuple[str, ...]  # the labels of its variables
type _Sets = dict[int, None]  # an ordered set of terms, each a bit mask of variables


@dataclass(frozen=True)
class Terms:
    """A formula expanded. Variables are known by their labels, R's text for them."""

    response: str | None
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[str, ...]
    variables: dict[str, Node]  # by first appearance; those of subtracted terms stay, as in R
    swept: frozenset[str] = frozenset()  # the variables that only `.` brought in
    warnings: tuple[str, ...] = field(default=(), compare=False)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(":".join(term) for term in self.terms)

    @property
    def predictors(self) -> list[str]:
        """The variables that some term uses."""
        return list(dict.fromkeys(chain.from_iterable(self.terms)))

    @property
    def subtracted(self) -> list[str]:
        """The variables that no term uses, and that matter only for their missing values."""
        used = {self.response, *self.offsets, *self.predictors}
        return [label for label in self.variables if label not in used]

    def text(self) -> str:
        """The formula written out term by term."""
        exact = {label: deparse(node, exact=True) for label, node in self.variables.items()}
        parts = [":".join(exact[variable] for variable in term) for term in self.terms]
        right = " + ".join(parts + [exact[offset] for offset in self.offsets]) or "1"
        left = "" if self.response is None else exact[self.response] + " "
        return f"{left}~ {right}{'' if self.intercept else ' - 1'}"


def expand(formula: Formula, columns: Sequence[str] = ()) -> Terms:
    """The terms of a formula, where `.` stands for those of `columns` that the left side does not use."""
    expansion = _Expansion(formula.left, columns)
    response = None if formula.left is None else expansion.variable(formula.left)
    sets = expansion.expand(formula.right, adding=True)
    labels = list(expansion.variables)
    if response in sets:
        del sets[response]
        expansion.warnings.append(f"the response {labels[0]} is also on the right side, where it is ignored.")
    offsets = [label for label, node in expansion.variables.items() if _is_offset(node)]
    offset_bits = sum(map(expansion.bits.__getitem__, offsets))
    ordered = sorted([term for term in sets if not term & offset_bits], key=int.bit_count)
    return Terms(
        response=None if response is None else labels[0],
        terms=tuple([_members(term, labels) for term in ordered]),
        intercept=expansion.intercept,
        offsets=tuple(offsets),
        variables=expansion.variables,
        swept=frozenset(labels) - expansion.written,
        warnings=tuple(expansion.warnings),
    )


def is_dot(node: Node) -> bool:
    return isinstance(node, Name) and node.name == "."


def is_structural(node: Node) -> bool:
    """Whether the node combines terms, as opposed to computing a variable."""
    if isinstance(node, Unary):
        return node.operator != "!"
    return isinstance(node, Chain) and node.operators[0] in _OPERATORS


def _is_offset(node: Node) -> bool:
    return isinstance(node, Call) and node.function.rpartition(":")[2] == "offset"


def _members(term: int, labels: list[str]) -> Term:
    members = []
    while term:
        members.append(labels[(term & -term).bit_length() - 1])
        term &= term - 1
    return tuple(members)


class _Expansion:
    def __init__(self, left: Node | None, columns: Sequence[str]) -> None:
        self.left, self.columns = left, columns
        self.variables: dict[str, Node] = {}
        self.bits: dict[str, int] = {}
        self.written: set[str] = set()
        self.warnings: list[str] = []
        self.intercept = True
        self.products = 0

    def variable(self, node: Node, written: bool = True) -> int:
        label = deparse(node)
        if written:
            self.written.add(label)
        if label not in self.bits:
            self.limit(len(self.bits) - 1, node.span)
            self.bits[label] = 1 << len(self.bits)
            self.variables[label] = node
        return self.bits[label]

    def limit(self, terms: int, span: Span) -> None:
        if terms > MAX_TERMS or self.products > _MAX_PRODUCTS:
            message = f"the formula expands past the limit of {MAX_TERMS:,} terms."
            raise error_at(span, f"{message} Use fewer variables or a lower order of interaction.")

    def expand(self, node: Node, adding: bool) -> _Sets:
        """`adding` is false inside something subtracted, where 0 and 1 swap their meanings."""
        if isinstance(node, Name):
            return self.dot(node.span) if is_dot(node) else {self.variable(node): None}
        if isinstance(node, Literal | Word):
            constant = node.value if isinstance(node, Literal) else {"TRUE": 1, "FALSE": 0}.get(node.word)
            if constant not in (0, 1):
                hint = "Put arithmetic inside I(), and a column's name in `backticks`."
                raise error_at(node.span, f"{deparse(node)} is not a term. {hint}")
            self.intercept = (constant == 1) == adding
            return {}
        if not is_structural(node):
            if isinstance(node, Chain) and node.operators[0] == "|":
                hint = "Add a grouping as + factor(g), or write I(a | b) for 'or'."
                raise error_at(node.span, f"'|' does not group terms in a linear model. {hint}")
            return {self.variable(node): None}
        if isinstance(node, Unary):
            inner = self.expand(node.operand, adding != (node.operator == "-"))
            return {} if node.operator == "-" else inner
        assert isinstance(node, Chain)
        sets = self.expand(node.operands[0], adding)
        if node.operators[0] == "^":
            return self.power(sets, node)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            sets = self.combine(operator, sets, self.expand(operand, adding != (operator == "-")), node.span)
            self.limit(len(sets), node.span)
        return sets

    def dot(self, span: Span) -> _Sets:
        taken = {part.name for part in walk(self.left) if isinstance(part, Name)} if self.left else set()
        names = [name for name in self.columns if name not in taken]
        self.products += 20 * len(names)
        self.limit(len(names), span)
        return {self.variable(Name(name, span), written=False): None for name in names}

    def combine(self, operator: str, left: _Sets, right: _Sets, span: Span) -> _Sets:
        if operator == "+":
            left.update(right)
        elif operator == "-":
            for term in right:
                left.pop(term, None)
        elif operator == ":":
            return self.interact(left, right, span)
        elif operator == "%in%":
            return self.interact(left, {reduce(or_, right, 0): None}, span)
        elif not left:
            hint = "Put arithmetic inside I(), as in I(1/x)."
            raise error_at(span, f"'{operator}' has no term on its left. {hint}")
        elif operator == "*":
            return left | right | self.interact(left, right, span)
        else:
            return left | self.interact({reduce(or_, left): None}, right, span)
        return left

    def interact(self, left: _Sets, right: _Sets, span: Span) -> _Sets:
        sets: _Sets = {}
        for first in left:
            sets.update(dict.fromkeys(first | second for second in right))
            self.products += len(right)
            self.limit(len(sets), span)
        return sets

    def power(self, base: _Sets, node: Chain) -> _Sets:
        exponent = node.operands[1]
        order = exponent.value if isinstance(exponent, Literal) else None
        if not isinstance(order, float) or order < 1 or not order.is_integer():
            hint = f"For arithmetic write I({deparse(node)})."
            raise error_at(node.span, f"'^' takes a whole number, the order of interaction. {hint}")
        if len(base) == 1:
            text, inner = deparse(node), deparse(node.operands[0])
            self.warnings.append(f"in a formula {text} means just {inner}. For the power write I({text}).")
        sets = base
        for _ in range(min(int(order), len(base)) - 1):
            sets = self.interact(base, sets, node.span)
        return sets
