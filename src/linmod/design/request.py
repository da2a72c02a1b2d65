"""What the user asked for: the terms, and the expressions that choose and weigh rows."""

from dataclasses import dataclass, field

from linmod.formula.terms import Terms
from linmod.formula.tree import Node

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
