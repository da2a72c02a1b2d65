"""The shape of a model file, as data.

A shape is a type, a test, a tuple of alternatives, `[item]`, `{str: item}`, or a dict of fields, of which those
that end in "?" may be absent.
"""

import math
from typing import Any

from linmod.data.kinds import KINDS
from linmod.saving.document import require

NULL = type(None)


def number(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 2**63)


def finite(value: Any) -> bool:
    return number(value) and math.isfinite(value)


def size(value: Any) -> bool:
    return finite(value) and value >= 0


def positive(value: Any) -> bool:
    return finite(value) and value > 0


def count(value: Any) -> bool:
    return type(value) is int and size(value)


def among(*choices: str) -> Any:
    return lambda value: value in choices


def fits(value: Any, shape: Any) -> bool:
    return _fault(value, shape) is None


def check(value: Any, shape: Any) -> None:
    fault = _fault(value, shape)
    require(fault is None, f"its part {str(fault).lstrip('.')[:100]!r} is missing or wrong")


def _fault(value: Any, shape: Any) -> str | None:
    """The path to the first part that does not fit."""
    if isinstance(shape, tuple):
        return None if any(fits(value, each) for each in shape) else ""
    if not isinstance(shape, list | dict):
        return None if (type(value) is shape if isinstance(shape, type) else shape(value)) else ""
    if not isinstance(value, list if isinstance(shape, list) else dict):
        return ""
    return _fault_within(value, shape)


def _fault_within(value: Any, shape: Any) -> str | None:
    parts: Any
    if isinstance(shape, list):
        parts = ((i, item, shape[0]) for i, item in enumerate(value))
    elif str in shape:
        parts = ((key, item, shape[str]) for key, item in value.items())
    else:
        shapes = {key.rstrip("?"): each for key, each in shape.items()}
        if odd := (value.keys() - shapes) | ({key for key in shape if not key.endswith("?")} - value.keys()):
            return f".{min(odd)}"
        parts = ((key, item, shapes[key]) for key, item in value.items())
    return next((f".{key}{fault}" for key, item, each in parts if (fault := _fault(item, each)) is not None), None)


_MATRIX = {"shape": [count], "by_column": bool, "data": str}
_CONTRAST = {
    "kind": among("treatment", "sum", "helmert", "poly"),
    "base": lambda value: type(value) is int and value >= -1,
    "most": (NULL, lambda value: count(value) and value > 0),
    "numbered": bool,
}
_TYPICAL = {"kind": among(*KINDS), "values": (NULL, [finite], [str])}
_TALLY = dict.fromkeys(("read", "used", "outside_subset", "incomplete", "zero_weight"), count)

FACTS = {
    "kinds": {str: among(*KINDS)},
    "residual_quartiles": lambda value: fits(value, [finite]) and len(value) == 5,
    "greatest_reach": size,
    "columns": {str: _TYPICAL | dict.fromkeys(("mean?", "sd?", "low?", "high?"), finite)},
    "variables?": {str: lambda value: fits(value, [[number]]) and len(value) == 2},
}
MODEL = {
    "formula": str,
    "coefficients": {str: (NULL, finite)},
    "terms": {
        "response": str,
        "terms": [[str]],
        "intercept": bool,
        "offsets": [str],
        "expressions": {str: str},
        "swept": [str],
    },
    "roles": dict.fromkeys(("weights?", "frequencies?", "subset?", "cluster?"), str),
    "required": {str: str},
    "columns": [str],
    "id": (NULL, str),
    "variables": {
        str: (
            {"suffixes": [str], "time": (NULL, among("date", "datetime", "duration"))},
            {"levels": [str], "contrast": _CONTRAST},
        )
    },
    "learned": dict,
    "tally": _TALLY | {"missing": {str: count}, "observations": positive, "log_weights": finite},
    "totals": {"weight": positive, "mean": finite, "centered_squares": size},
    "solution": {
        "shift": {"amounts": [finite], "response": finite},
        "kept": [count],
        "triangle": _MATRIX,
        "effects": [finite],
        "rss": size,
        "shifted_coefficients": [finite],
        "shifted_inverse": _MATRIX,
    },
    "covariance": {
        "name": str,
        "scale": lambda value: number(value) and not value < 0,
        "df": size,
        "middle": (NULL, _MATRIX),
        "options": {"vcov?": (NULL, str), "lag?": (NULL, size)},
    },
    "search": (NULL, {"description": str, "history": {str: ([(NULL, str)], [(NULL, number)], [(NULL, bool)])}}),
    "facts": FACTS,
}


def _levels(state: Any) -> bool:
    if not fits(state, {"levels": [str], "values?": [number]}):
        return False
    return "values" not in state or (len(state["values"]) == len(state["levels"]) and _rises(state["values"]))


def _rises(values: list[float]) -> bool:
    return values == sorted(values)


def _recurrence(state: Any) -> bool:
    is_shaped = fits(state, {"mean": [finite], "centers": [finite], "norms": [positive]})
    return is_shaped and len(state["mean"]) == 1 and len(state["norms"]) == len(state["centers"]) + 1


def _knots(state: Any) -> bool:
    if not fits(state, {"knots": [finite], "boundary": [finite]}) or len(state["boundary"]) != 2:
        return False
    low, high = state["boundary"]
    return low < high and _rises([low, *state["knots"], high])


_STATES: dict[str, Any] = {
    "mean sd var min max median": (NULL, finite),
    "quantile": [finite],
    "scale rescale": {"center": finite, "scale": lambda value: finite(value) and value != 0},
    "poly": (NULL, [_recurrence]),
    "bs ns": _knots,
    "factor ordered as.ordered as.numeric as.double as.integer": (NULL, _levels),
    "as.factor relevel": _levels,
    "interaction": [_levels],
    "cut": (NULL, [finite]),
}
# What each function of a formula learns from the data.
STATES = {name: shape for names, shape in _STATES.items() for name in names.split()}
