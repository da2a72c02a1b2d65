"""What the user asked for: the terms, and the expressions that choose and weigh rows."""

from dataclasses import dataclass, field, replace
from typing import Any

from linmod.data.source import Source
from linmod.errors import warn
from linmod.formula.parser import parse_expression, parse_formula
from linmod.formula.rewrite import formula_text, without_dot
from linmod.formula.terms import Terms, expand
from linmod.formula.tree import Name, Node, error_at

ROLES = ("weights", "frequencies", "cluster", "subset")


@dataclass(frozen=True, eq=False)
class Request:
    formula: str  # with `.` written out
    terms: Terms
    weights: Node | None = None
    frequencies: Node | None = None
    subset: Node | None = None
    cluster: Node | None = None
    required: dict[str, Node] = field(default_factory=dict)  # further variables that a row must have

    @property
    def roles(self) -> dict[str, Node]:
        """The expressions given beside the formula."""
        return {role: node for role in ROLES if (node := getattr(self, role)) is not None}

    @property
    def variables(self) -> dict[str, Node]:
        """Every variable whose missing values cost a row."""
        return self.terms.variables | self.required if self.required else self.terms.variables

    def ignores(self, label: str) -> bool:
        """Whether the variable's values, beyond being there, play no part."""
        return label in self.terms.subtracted and label not in self.required

    @property
    def expressions(self) -> list[Node]:
        return [*self.variables.values(), *self.roles.values()]


def request_for(formula: str, source: Source, *unswept: str | None) -> Request:
    """The request for a formula alone; `with_roles` adds the rest. `.` leaves out the `unswept` columns."""
    tree = parse_formula(formula)
    if tree.left is None:
        raise error_at((formula, 0, 1), "the formula has no response. Write it as response ~ predictors.")
    columns = [name for name in source.names if name not in unswept]
    terms = expand(tree, columns)
    for message in terms.warnings:
        warn(message)
    return Request(formula_text(without_dot(tree, columns) if "." in formula else tree), terms)


def with_roles(request: Request, source: Source, **roles: Any) -> tuple[Request, Source]:
    """Set weights, frequencies, subset or cluster: each a column's name, an R expression, values or None."""
    nodes: dict[str, Node | None] = {}
    for role, given in roles.items():
        if given is not None and not isinstance(given, str):
            source, given = source.with_values(f"({role})", given), f"({role})"
        nodes[role] = None if given is None else expression_for(given, source)
    return replace(request, **nodes) if nodes else request, source  # type: ignore[arg-type]


def expression_for(text: str, source: Source) -> Node:
    """A column's name, with no need for backticks, or else an R expression."""
    return Name(text, (text, 0, len(text))) if source.has(text) else parse_expression(text)
