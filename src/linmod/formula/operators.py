"""Arithmetic, comparison and logic, with R's rules for missing values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from linmod.arrays import Vector
from linmod.errors import LinmodError
from linmod.formula.values import (
    LOGICAL_LEVELS,
    Basis,
    Constants,
    Factor,
    Logical,
    Time,
    Value,
    as_factor,
    is_missing,
    is_per_row,
    label,
    numbers,
    sort_key,
)

MAX_CONSTANTS = 1_000_000


def items(value: Value) -> list[float | str]:
    """A constant or `c(...)`, as a list."""
    if is_per_row(value):
        raise LinmodError("constants are needed here, such as c(1, 2), but this is a column.")
    if isinstance(value, Constants):
        return list(value.items)
    return [] if value is None else [value if isinstance(value, str) else float(numbers(value))]


def constant_numbers(value: Value) -> Vector:
    return np.array([numbers(item) for item in items(value)], dtype=np.float64)


def elementwise(function: Callable[..., Any], *values: Value) -> Value:
    """Apply a NumPy function to columns, single numbers or lists of constants."""
    if any(isinstance(value, Constants) for value in values):
        vectors = [constant_numbers(value) for value in values]
        if len({len(vector) for vector in vectors} - {1}) > 1:
            raise LinmodError("these lists of constants differ in length.")
        return Constants(function(*vectors).tolist())
    result = function(*map(numbers, values))
    return np.asarray(result, dtype=np.float64) if np.ndim(result) else float(result)


def logical(truth: Any, unknown: Any) -> Logical:
    values = np.where(unknown, np.nan, truth) if np.any(unknown) else np.asarray(truth, dtype=np.float64)
    return Logical(values if values.ndim else float(values))


def parse_time(text: str, kind: str) -> float:
    try:
        seconds = float(np.datetime64(text.replace("/", "-"), "us").astype(np.int64)) / 1e6
    except ValueError:
        raise LinmodError(f"{text!r} is not a date. Write it as '2024-12-31'.") from None
    return seconds / 86400 if kind == "date" else seconds


def _as_text(value: Value) -> Factor:
    if is_per_row(value):
        return as_factor(value)
    if isinstance(value, Constants) or value is None:
        raise LinmodError("a comparison takes one value. For any of several, write x %in% c(...).")
    if is_missing(value):
        return Factor(np.array(-1), ())
    text = LOGICAL_LEVELS[int(value.values)] if isinstance(value, Logical) else label(items(value)[0])
    return Factor(np.array(0), (text,))


def _text_ranks(left: Factor, right: Factor, by_order: bool) -> tuple[Any, Any]:
    """Both sides as numbers that compare as the text does."""
    levels = list(dict.fromkeys([*left.levels, *right.levels]))
    if by_order:
        scale = next((side for side in (left, right) if side.declared), None)
        if scale is None:
            levels.sort(key=sort_key)
        elif scale.ordered and len(scale.levels) == len(levels):
            levels = list(scale.levels)
        else:
            raise LinmodError("only an ordered() factor and one of its levels compare by size. Use %in%.")
    first, second = (np.where(side.codes < 0, np.nan, side.recoded(levels)) for side in (left, right))
    return first, second


def _compare(test: np.ufunc, left: Value, right: Value) -> Logical:
    if isinstance(left, Time) and isinstance(right, str):
        right = parse_time(right, left.kind)
    elif isinstance(right, Time) and isinstance(left, str):
        left = parse_time(left, right.kind)
    elif isinstance(left, Time) and isinstance(right, Time) and left.kind != right.kind:
        left, right = (side.values * (86400 if side.kind == "date" else 1) for side in (left, right))
    if any(isinstance(side, Factor | str | Constants) for side in (left, right)):
        first, second = _text_ranks(_as_text(left), _as_text(right), test not in (np.equal, np.not_equal))
    else:
        first, second = numbers(left), numbers(right)
    return logical(test(first, second), np.isnan(first) | np.isnan(second))


def _connect(decisive: bool, left: Value, right: Value) -> Logical:
    """`|` if one true side decides, `&` if one false side does. Otherwise a missing side makes it missing."""
    first, second = numbers(left), numbers(right)
    decided = (np.abs(first) > 0) | (np.abs(second) > 0) if decisive else (first == 0) | (second == 0)
    return logical(decided == decisive, np.logical_not(decided) & (np.isnan(first) | np.isnan(second)))


def _member(left: Value, right: Value) -> Logical:
    choices = items(right)
    if isinstance(left, Time):
        choices = [parse_time(item, left.kind) if isinstance(item, str) else item for item in choices]
    known = [item for item in choices if item == item]
    if isinstance(left, Factor | str) or any(isinstance(item, str) for item in known):
        found = _as_text(left).recoded([label(item) for item in known]) >= 0
    else:
        found = np.isin(numbers(left), known)
    return logical(found | is_missing(left) if len(known) < len(choices) else found, False)


def sequence(start: float, stop: float, step: float) -> Constants:
    count = (stop - start) / step if step else np.nan
    if not 0 <= count < MAX_CONSTANTS:
        raise LinmodError(f"a sequence must run towards its end and have under {MAX_CONSTANTS:,} values.")
    return Constants((start + step * np.arange(int(count + 1e-10) + 1)).tolist())


def _range(left: Value, right: Value) -> Constants:
    ends = constant_numbers(left).tolist() + constant_numbers(right).tolist()
    if len(ends) != 2:
        raise LinmodError("inside a function, ':' makes a range from two numbers, such as 1:5.")
    return sequence(ends[0], ends[1], 1.0 if ends[0] <= ends[1] else -1.0)


def power(base: Any, exponent: Any) -> Any:
    return np.square(base) if np.ndim(exponent) == 0 and exponent == 2 else np.power(base, exponent)


def _arithmetic(function: Callable[..., Any], left: Value, right: Value) -> Value:
    if isinstance(left, Basis) and len(left.columns) > 1:
        return Basis([function(column, numbers(right)) for column in left.columns], left.suffixes)
    return elementwise(function, left, right)


ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
}
INFIX: dict[str, Callable[[Value, Value], Value]] = {
    **{sign: partial(_arithmetic, function) for sign, function in ARITHMETIC.items()},
    **{sign: partial(_compare, test) for sign, test in _COMPARISONS.items()},
    "&": partial(_connect, False),
    "|": partial(_connect, True),
    "%in%": _member,
    ":": _range,
}
PREFIX: dict[str, Callable[[Value], Value]] = {
    "(": lambda value: value,
    "+": partial(elementwise, np.positive),
    "-": partial(elementwise, np.negative),
    "!": lambda value: logical(numbers(value) == 0, is_missing(value)),
}
