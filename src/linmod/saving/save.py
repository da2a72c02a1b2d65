"""From a fit to a model file."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from linmod.data.writing import PathLike, output_path, write_text
from linmod.design.request import Request
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.formula.evaluate import lookup
from linmod.formula.tree import Call, Node, deparse, walk
from linmod.inference.fitted import residual_quartiles
from linmod.inference.grid import remember_for_saving
from linmod.inference.new_data import column_kinds
from linmod.inference.prediction import greatest_reach
from linmod.saving.document import FORMAT, to_text
from linmod.saving.schema import FACTS

MOST_COEFFICIENTS = 5000


def save(fit: Fit, path: PathLike) -> None:
    target = output_path(path, () if fit.data is None else fit.data.paths)
    if _holds_something_else(target):
        raise LinmodError(
            f"{target} exists and is not a model, so it was left alone. Choose a name that ends in .json."
        )
    if fit.solution.width > MOST_COEFFICIENTS:
        raise LinmodError(
            f"this model has {fit.solution.width:,} coefficients, and a file holds at most {MOST_COEFFICIENTS:,}. "
            "Merge levels, or leave out the widest factor."
        )
    write_text(to_text(content_of(fit)), target)


def _holds_something_else(target: Path) -> bool:
    """A frame does not know the file that it was read from, so any file that could be data is safe."""
    if target.suffix.lower() == ".json" or not target.is_file():
        return False
    try:
        with target.open("rb") as file:
            start = file.read(200)
    except OSError:
        return True
    return bool(start) and FORMAT.encode() not in start


def evaluated(request: Request) -> list[Node]:
    """The expressions that a loaded model may compute on new rows. What the others learned is not saved."""
    terms = request.terms
    nodes = [terms.variables[label] for label in (str(terms.response), *terms.predictors, *terms.offsets)]
    return nodes + [node for node in (request.weights, request.frequencies) if node is not None]


def learning_calls(nodes: Iterable[Node]) -> dict[str, Call]:
    calls = (part for node in nodes for part in walk(node) if isinstance(part, Call))
    return {deparse(call): call for call in calls if lookup(call).learn is not None}


def content_of(fit: Fit) -> dict[str, Any]:
    for remember in (column_kinds, residual_quartiles, greatest_reach, remember_for_saving):
        remember(fit)
    design, solution, covariance = fit.design, fit.solution, fit.covariance
    request, terms, kept = design.request, design.terms, set(solution.kept.tolist())
    return {
        "formula": request.formula,
        "coefficients": {name: solution.coefficients[j] if j in kept else None for j, name in enumerate(design.names)},
        "terms": {
            "response": terms.response,
            "terms": terms.terms,
            "intercept": terms.intercept,
            "offsets": terms.offsets,
            "expressions": _texts(terms.variables),
            "swept": sorted(terms.swept),
        },
        "roles": _texts(request.roles),
        "required": _texts(request.required),
        "columns": fit.columns,
        "id": fit.id,
        "variables": {label: asdict(variable) for label, variable in design.variables.items()},
        "learned": {text: design.learned[text] for text in learning_calls(evaluated(request))},
        "tally": asdict(fit.tally),
        "totals": asdict(fit.totals),
        "solution": {
            "shift": {"amounts": solution.shift.amounts, "response": solution.shift.response},
            "kept": solution.kept,
            "triangle": solution.triangle,
            "effects": solution.effects,
            "rss": solution.rss,
            "shifted_coefficients": solution.shifted_coefficients,
            "shifted_inverse": solution.shifted_inverse,
        },
        "covariance": {name: getattr(covariance, name) for name in ("name", "scale", "df", "middle", "options")},
        "search": fit.search and {"description": fit.search.description, "history": fit.search.history},
        "facts": {name: fit.facts[name] for key in FACTS if (name := key.rstrip("?")) in fit.facts},
    }


def _texts(nodes: dict[str, Node]) -> dict[str, str]:
    return {label: deparse(node, exact=True) for label, node in nodes.items()}
