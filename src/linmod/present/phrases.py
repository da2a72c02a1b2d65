"""The pieces that sentences are made of."""

import json
from collections.abc import Sequence
from typing import Any

from linmod.diagnostics.findings import Finding, Status
from linmod.errors import listing
from linmod.formula.tree import Name, Node
from linmod.present.numbers import significant

HEADLINE = 45


def finding(check: str, status: Status, headline: str, text: str, step: str | None = None, **more: Any) -> Finding:
    return Finding(check, status, headline, text if step is None else f"{text} Next: {step}", step, **more)


def titled(template: str, name: object) -> str:
    """A headline, with the name cut to fit."""
    text, room = " ".join(str(name).split()), HEADLINE - len(template) + len("{}")
    return template.format(text if len(text) <= room else text[: room - 1] + "…")


def quoted(value: object) -> str:
    """As Python spells it, with text in double quotes."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def bare(name: str) -> str:
    """Without the backticks that only a formula needs."""
    return name[1:-1] if name.count("`") == 2 and name[0] == name[-1] == "`" else name


def is_values(role: str, node: Node) -> bool:
    """Whether an option such as `weights` was given as values, and so has no name or expression to show."""
    return isinstance(node, Name) and node.name == f"({role})"


def update(formula: str) -> str:
    return f"fit.update({quoted(formula)})"


def number(value: float, digits: int = 2) -> str:
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else significant(value, digits)


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 or share == 0 else f"{share:.1%}" if share >= 0.001 else "under 0.1%"


def p_is(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.{3 if p_value < 0.2 else 2}f}"


def names(items: Sequence[object], most: int = 5, total: float | None = None) -> str:
    """'a, b and c', or 'a, b and 7 more'."""
    total = len(items) if total is None else total
    if total > min(most, len(items)):
        return f"{listing(items[:most])} and {total - len(items[:most]):,.0f} more"
    return " and ".join(filter(None, [", ".join(map(str, items[:-1])), str(items[-1])]))


def row_names(ids: Sequence[object], most: int = 5, total: float | None = None) -> str:
    """'Libya and Japan', or 'rows 3 and 7'."""
    are_words = all(isinstance(each, str) and not each.isdigit() for each in ids[:most])
    return ("" if are_words else "row " if len(ids) == 1 else "rows ") + names(ids, most, total)
