"""The fitted model, written as an equation."""

from collections.abc import Mapping

from linmod.design.design import INTERCEPT
from linmod.fit import Fit
from linmod.formula.tree import Chain, Node, children, deparse
from linmod.inference.equations import group_count, group_lines
from linmod.inference.options import check_count
from linmod.present.numbers import significant
from linmod.present.text import Text

MOST_GROUPS = 50


def equation(fit: Fit, digits: int = 4) -> Text:
    """One line for each group; with more than `MOST_GROUPS`, one line in the model's own columns."""
    digits = check_count("digits", digits, 1, 17)
    if group_count(fit) > MOST_GROUPS:
        names, solution = fit.design.names, fit.solution
        return Text(_written(fit, {names[j]: float(solution.coefficients[j]) for j in solution.kept}, digits))
    lines = []
    for group, weights in group_lines(fit):
        title = ", ".join(f"{label} = {level}" for label, level in group.items())
        text = "cannot be estimated from these rows" if weights is None else _written(fit, weights, digits)
        lines.append(f"{title}: {text}" if title else text)
    return Text("\n".join(lines))


def _written(fit: Fit, weights: Mapping[str, float], digits: int) -> str:
    terms, text = fit.design.terms, ""
    for name, weight in weights.items():
        text += f" {'-' if weight < 0 else '+'} {significant(abs(weight), digits)}"
        text += "" if name == INTERCEPT else f" * {name}"
    text += "".join(f" + {_offset(terms.variables[label])}" for label in terms.offsets)
    return f"{terms.response} = {'-' * text.startswith(' -')}{text[3:] or 0}"


def _offset(call: Node) -> str:
    inner = children(call)[0]
    return f"({deparse(inner)})" if isinstance(inner, Chain) or deparse(inner).startswith("-") else deparse(inner)
