"""From a model file to a fit without rows. Every part is checked, and text is only ever parsed as a formula."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from linmod.arrays import Vector
from linmod.data.source import Batch
from linmod.design.building import build
from linmod.design.design import Design
from linmod.design.request import Request
from linmod.design.selection import Tally, complete_rows
from linmod.design.variables import Categorical, Numeric, Variable
from linmod.errors import LinmodError
from linmod.fit import Covariance, Fit, Search, Totals
from linmod.formula.evaluate import columns_used
from linmod.formula.parser import parse_expression, parse_formula
from linmod.formula.terms import Terms, expand
from linmod.formula.tree import Node, deparse
from linmod.formula.values import Basis, Contrast, Factor, Logical, Time, Value
from linmod.inference.typical import inputs_of, means_and_spreads
from linmod.saving.document import MOST_BYTES, Damaged, from_text, require, unpacked
from linmod.saving.save import evaluated, learning_calls
from linmod.saving.schema import MODEL, STATES, check, fits
from linmod.solver.solution import Shift, Solution


def load(path: str | os.PathLike[str]) -> Fit:
    if not isinstance(path, str | os.PathLike):
        raise LinmodError(f"load needs the path of a saved model, not {type(path).__name__}.")
    name = os.fspath(path)
    try:
        file = Path(name).expanduser()
        if file.stat().st_size > MOST_BYTES or file.is_char_device():
            raise LinmodError(f"{name} is not a linmod model, which is a file of at most {MOST_BYTES >> 30} GB.")
        text = file.read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        raise LinmodError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}.") from None
    try:
        return _checked_fit(from_text(text, name))
    except (Damaged, RecursionError) as error:
        raise LinmodError(f"{name} is damaged: {error}. Restore it from a copy, or fit and save it again.") from None


def _checked_fit(content: dict[str, Any]) -> Fit:
    check(content, MODEL)
    try:
        with np.errstate(all="ignore"):
            return _fit(content)
    except LinmodError as error:
        raise Damaged(str(error).splitlines()[0].rstrip(".")) from None
    except ArithmeticError, AssertionError, LookupError, TypeError, ValueError:
        raise Damaged("its parts do not fit together") from None


def _fit(content: dict[str, Any]) -> Fit:
    request = _request(content)
    design = build(request, _learned(content["learned"], request), _variables(content["variables"], request.terms))
    require(design.names == tuple(content["coefficients"]), "its coefficients are not those of its formula")
    solution, tally = _solution(content, design), Tally(**content["tally"])
    left_out = tally.outside_subset + tally.incomplete + tally.zero_weight
    require(tally.read == tally.used + left_out, "its rows do not add up")
    require(max(solution.rank, 1) <= tally.used <= tally.observations, "it has fewer rows than coefficients")
    covariance, search = content["covariance"], content["search"]
    middle = covariance["middle"] and unpacked(covariance["middle"], (solution.rank, solution.rank), "the covariance")
    require(search is None or len(set(map(len, search["history"].values()))) == 1, "its history is ragged")
    fit = Fit(
        design,
        solution,
        tally,
        Totals(**content["totals"]),
        Covariance(**covariance | {"middle": middle}),
        tuple(content["columns"]),
        content["id"],
        None,
        search and Search(**search),
    )
    fit.facts.update(content["facts"])
    _check_facts(fit)
    _rehearse(fit)
    return fit


def _nodes(texts: dict[str, str]) -> dict[str, Node]:
    return {label: parse_expression(text) for label, text in texts.items()}


def _request(content: dict[str, Any]) -> Request:
    given = content["terms"]
    nodes = _nodes(given["expressions"])
    require(all(label == deparse(node) for label, node in nodes.items()), "a variable has the wrong label")
    products = tuple(map(tuple, given["terms"]))
    terms = Terms(
        given["response"], products, given["intercept"], tuple(given["offsets"]), nodes, frozenset(given["swept"])
    )

    def meaning(terms: Terms) -> Any:
        return terms.response, terms.intercept, sorted(terms.offsets), sorted(map(sorted, terms.terms))

    require(meaning(terms) == meaning(expand(parse_formula(content["formula"]))), "its terms are not its formula's")
    request = Request(content["formula"], terms, **_nodes(content["roles"]), required=_nodes(content["required"]))
    columns_used(request.expressions, dict.fromkeys(content["columns"]), "its list of columns")
    return request


def _learned(learned: dict[str, Any], request: Request) -> dict[str, Any]:
    calls = learning_calls(evaluated(request))
    require(calls.keys() == learned.keys(), "its transforms are not those of its formula")
    for text, call in calls.items():
        require(fits(learned[text], STATES[call.function.rpartition(":")[2]]), f"what {text[:100]} learned is wrong")
    return learned


def _variables(given: dict[str, Any], terms: Terms) -> dict[str, Variable]:
    require(given.keys() == set(terms.predictors), "its variables are not those of its formula")
    variables: dict[str, Variable] = {}
    for label, parts in given.items():
        if "levels" in parts:
            require(len(set(parts["levels"])) == len(parts["levels"]) > 1, f"the levels of {label[:100]} are wrong")
            variables[label] = Categorical(tuple(parts["levels"]), Contrast(**parts["contrast"]))
        else:
            variables[label] = Numeric(tuple(parts["suffixes"]), parts["time"])
    return variables


def _solution(content: dict[str, Any], design: Design) -> Solution:
    given, estimates, width = content["solution"], list(content["coefficients"].values()), len(design.names)
    kept = [j for j, estimate in enumerate(estimates) if estimate is not None]
    require(kept == given["kept"], "its aliased columns do not agree")
    require(not design.terms.intercept or kept[:1] == [0], "its intercept has no estimate")
    rank = len(kept)

    def vector(values: list[float], length: int) -> Vector:
        require(len(values) == length, "a vector of its solution has the wrong length")
        return np.array(values, dtype=np.float64)

    triangle = unpacked(given["triangle"], (rank, width), "the triangle")
    inverse = unpacked(given["shifted_inverse"], (width, rank), "the inverse")
    is_sound = np.isfinite(triangle).all() and np.isfinite(inverse).all() and triangle[range(rank), kept].all()
    require(is_sound, "its triangle is singular")
    return Solution(
        Shift(vector(given["shift"]["amounts"], width), design.layout.partners, float(given["shift"]["response"])),
        np.array(kept, dtype=np.intp),
        triangle,
        vector(given["effects"], rank),
        float(given["rss"]),
        vector(given["shifted_coefficients"], width),
        inverse,
        vector([0.0 if estimate is None else estimate for estimate in estimates], width),
    )


def _check_facts(fit: Fit) -> None:
    inputs = {name for names in inputs_of(fit).values() for name in names}
    is_complete = fit.facts["kinds"].keys() == set(fit.columns) and fit.facts["columns"].keys() == inputs
    require(is_complete, "it does not describe the columns of its formula")
    for name, typical in fit.facts["columns"].items():
        is_text = typical["kind"] == "text"
        is_sound = fits(typical["values"], [str]) if is_text else not any(fits(v, str) for v in typical["values"] or ())
        require(is_sound, f"its description of {name[:100]} is wrong")
    widths = {label: len(each.suffixes) for label, each in fit.design.variables.items() if isinstance(each, Numeric)}
    found = {label: {len(means), len(sds)} for label, (means, sds) in means_and_spreads(fit).items()}
    wanted = widths | {str(fit.design.terms.response): 1}
    require(found == {label: {width} for label, width in wanted.items()}, "its means are not those of its variables")


def _rehearse(fit: Fit) -> None:
    """Encode a batch of no rows, which shows whether the transforms make the columns that the model has."""
    design = fit.design
    batch = Batch(0, 0, {name: _no_rows(kind) for name, kind in fit.facts["kinds"].items()})
    labels = [*design.variables, *design.terms.offsets]
    selection = complete_rows({label: design.terms.variables[label] for label in labels}, design.learned, batch)
    for label, variable in design.variables.items():
        value = selection.values[label]
        suffixes = tuple(value.suffixes) if isinstance(value, Basis) else ("",)
        require(suffixes == getattr(variable, "suffixes", ("",)), f"{label[:100]} has the wrong columns")
    design.matrix(selection)


def _no_rows(kind: str) -> Value:
    if kind == "text":
        return Factor(np.empty(0, np.intp), ())
    return np.empty(0) if kind == "number" else Logical(np.empty(0)) if kind == "logical" else Time(np.empty(0), kind)
