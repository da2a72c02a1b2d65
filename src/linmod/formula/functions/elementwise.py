"""Functions whose value in a row depends on that row alone."""

from functools import partial, reduce
from typing import Any

import numpy as np

from linmod.errors import LinmodError
from linmod.formula.functions.table import flag, function, number, whole
from linmod.formula.operators import MAX_CONSTANTS, elementwise, items, logical, parse_time, sequence
from linmod.formula.values import (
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
)

_MATH: dict[str, np.ufunc] = {
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "expm1": np.expm1,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sign": np.sign,
    "floor": np.floor,
    "ceiling": np.ceil,
    "trunc": np.trunc,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
}


def _math(ufunc: np.ufunc, x: Value) -> Value:
    return elementwise(ufunc, x)


for _name, _ufunc in _MATH.items():
    function(_name, "x", partial=True)(partial(_math, _ufunc))


@function("I", "x")
def _identity(x: Value) -> Value:
    return x


@function("offset", "object")
def _offset(object: Value) -> Value:
    return numbers(object)


@function("log", "x base", partial=True)
def _log(x: Value, base: Value = None) -> Value:
    if base is None:
        return elementwise(np.log, x)
    if isinstance(base, float) and base in (2, 10):
        return elementwise(np.log2 if base == 2 else np.log10, x)
    return elementwise(lambda value, of: np.log(value) / np.log(of), x, base)


@function("round", "x digits")
def _round(x: Value, digits: Value = 0.0) -> Value:
    places = whole(digits, "digits", -300, 300)
    unit = 10.0 ** abs(places)
    grow, shrink = (np.multiply, np.divide) if places > 0 else (np.divide, np.multiply)

    def nearest(values: Any) -> Any:
        # R's documented rule: the closer of the two candidates as doubles, and the even one in a tie.
        scaled = grow(values, unit)
        low = np.floor(scaled)
        down, up = shrink(low, unit), shrink(np.ceil(scaled), unit)
        take_up = (up - values < values - down) | ((up - values == values - down) & (low % 2 == 1))
        return np.where(np.abs(scaled) < 1e15, np.where(take_up, up, down), values)

    return elementwise(nearest if places else np.rint, x)


def _parallel(strict: np.ufunc, skipping: np.ufunc, *values: Value, na_rm: Value = 0.0) -> Value:
    pick = skipping if flag(na_rm, "na.rm") else strict
    return elementwise(lambda *columns: reduce(pick, columns), *values)


function("pmin", "... na.rm")(partial(_parallel, np.minimum, np.fmin))
function("pmax", "... na.rm")(partial(_parallel, np.maximum, np.fmax))


@function("is.na", "x")
def _is_na(x: Value) -> Value:
    return logical(is_missing(x), False)


def _branch_text(value: Value) -> Factor:
    if is_per_row(value):
        return as_factor(value)
    levels = [label(item) for item in items(value) if item == item]
    return Factor(np.array(len(levels) - 1), levels)


@function("ifelse", "test yes no", required=3)
def _ifelse(test: Value, yes: Value, no: Value) -> Value:
    if any(value is None or isinstance(value, Constants) for value in (yes, no)):
        raise LinmodError("ifelse() takes a column or one value in each branch.")
    condition = numbers(test)
    unknown = np.isnan(condition)
    if isinstance(yes, Factor | str) or isinstance(no, Factor | str):
        if not is_per_row(test):
            return np.nan if unknown else yes if condition else no
        first, second = _branch_text(yes), _branch_text(no)
        levels = tuple(dict.fromkeys([*first.levels, *second.levels]))
        codes = np.where(condition != 0, first.recoded(levels), second.recoded(levels))
        return Factor(np.where(unknown, -1, codes), levels)
    chosen = elementwise(lambda a, b: np.where(unknown, np.nan, np.where(condition != 0, a, b)), yes, no)
    return Logical(numbers(chosen)) if isinstance(yes, Logical) and isinstance(no, Logical) else chosen


@function("c", "...", required=0)
def _combine(*values: Value) -> Value:
    combined: list[float | str] = []
    for value in values:
        combined += items(value)
        if len(combined) > MAX_CONSTANTS:
            raise LinmodError(f"c() holds at most {MAX_CONSTANTS:,} values.")
    if values and all(isinstance(value, Logical) for value in values):
        return Constants([item if item != item else "TRUE" if item else "FALSE" for item in combined])
    return Constants(combined)


@function("seq", "from to by length.out", required=2)
def _seq(to: Value, by: Value = None, length_out: Value = None, **first: Value) -> Value:
    start, stop = number(first["from"], "from"), number(to, "to")
    if length_out is not None:
        return Constants(np.linspace(start, stop, whole(length_out, "length.out", 1, MAX_CONSTANTS)).tolist())
    return sequence(start, stop, (1.0 if start <= stop else -1.0) if by is None else number(by, "by"))


@function("as.Date", "x")
def _as_date(x: Value) -> Value:
    if isinstance(x, str):
        return Time(float(np.floor(parse_time(x, "date"))), "date")
    if isinstance(x, Factor):
        return Time(np.floor([*(parse_time(text, "date") for text in x.levels), np.nan])[x.codes], "date")
    in_seconds = isinstance(x, Time) and x.kind != "date"
    return Time(numbers(x) // 86400 if in_seconds else numbers(x), "date")


@function("as.character", "x")
def _as_character(x: Value) -> Value:
    factor = as_factor(x)
    return Factor(factor.codes, factor.levels)
