"""Summaries of a whole column, and the rescalings made from them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from linmod.errors import LinmodError
from linmod.formula.functions.table import Column, flag, function, number
from linmod.formula.operators import constant_numbers, elementwise
from linmod.formula.values import Constants, Logical, Value, numbers
from linmod.reductions import Moments, quantiles

_TRUE = Logical(1.0)


def _usable_moments(x: Column, na_rm: Value) -> Moments | None:
    """None where R's summary is NA: a value is missing, and na.rm does not say to skip it."""
    moments, not_finite = x.all_moments()
    if not_finite and x.fold(lambda value: bool(np.isinf(_numbers(value)).any()), max):
        raise LinmodError("this column has infinite values. Recode them with ifelse(), or remove them.")
    return None if not moments.count or (not_finite and not flag(na_rm, "na.rm")) else moments


def _numbers(value: Value) -> Any:
    return constant_numbers(value) if isinstance(value, Constants) else numbers(value)


def _learn_summary(read: Callable[[Moments], float], x: Column, na_rm: Value = 0.0) -> float | None:
    moments = _usable_moments(x, na_rm)
    summary = math.nan if moments is None else read(moments)
    return summary if math.isfinite(summary) else None


def _learn_extreme(pick: Callable[..., Any], *columns: Column, na_rm: Value = 0.0) -> float | None:
    ends = [_learn_summary(lambda moments: pick(moments.low, moments.high), x, na_rm) for x in columns]
    return None if None in ends else float(pick(ends))


def _learn_median(x: Column, na_rm: Value = 0.0) -> float | None:
    return None if _usable_moments(x, na_rm) is None else float(quantiles(x.finite, [0.5])[0])


def _learn_quantiles(x: Column, probs: Value = None, na_rm: Value = 0.0) -> list[float]:
    shares = np.linspace(0, 1, 5) if probs is None else constant_numbers(probs)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise LinmodError("probs must lie between 0 and 1.")
    if _usable_moments(x, na_rm) is None:
        raise LinmodError("this column has missing values. Add na.rm = TRUE.")
    return list(quantiles(x.finite, shares).tolist())


def _recall(*_: Value, state: float | list[float] | None, **__: Value) -> Value:
    if isinstance(state, list):
        return float(state[0]) if len(state) == 1 else Constants(state)
    return math.nan if state is None else float(state)


function("mean", "x na.rm", learn=partial(_learn_summary, lambda moments: moments.mean))(_recall)
function("sd", "x na.rm", learn=partial(_learn_summary, lambda moments: moments.sd))(_recall)
function("var", "x na.rm", learn=partial(_learn_summary, lambda moments: moments.sd * moments.sd))(_recall)
function("min", "... na.rm", learn=partial(_learn_extreme, min))(_recall)
function("max", "... na.rm", learn=partial(_learn_extreme, max))(_recall)
function("median", "x na.rm", learn=_learn_median)(_recall)
function("quantile", "x probs na.rm", learn=_learn_quantiles)(_recall)


def _learn_scale(x: Column, center: Value = _TRUE, scale: Value = _TRUE) -> dict[str, float]:
    moments = x.moments()
    middle, spread = number(center, "center"), number(scale, "scale")
    if isinstance(center, Logical):
        middle = moments.mean if middle else 0.0
    if isinstance(scale, Logical):
        squares = moments.squares + moments.count * np.square(moments.mean - middle)
        spread = math.sqrt(squares / max(moments.count - 1, 1)) if spread else 1.0
    return _affine(middle, spread)


def _learn_rescale(x: Column) -> dict[str, float]:
    moments = x.moments()
    return _affine(moments.low, moments.high - moments.low)


def _affine(center: float, scale: float) -> dict[str, float]:
    if not (math.isfinite(center) and math.isfinite(scale) and scale):
        raise LinmodError("this column does not vary, so it cannot be scaled. Leave it out of the formula.")
    return {"center": center, "scale": scale}


@function("scale", "x center scale", learn=_learn_scale)
@function("rescale", "x", learn=_learn_rescale)
def _scale(x: Value, state: dict[str, float], **_: Value) -> Value:
    return elementwise(lambda values: (values - state["center"]) / state["scale"], x)
