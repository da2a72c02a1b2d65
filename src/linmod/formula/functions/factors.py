"""Functions that make factors or choose their coding."""

import itertools
import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from linmod.arrays import EXACT_INTEGERS, Vector
from linmod.errors import LinmodError, listing, suggestion
from linmod.formula.functions.table import Column, column, flag, function, whole
from linmod.formula.operators import MAX_CONSTANTS, constant_numbers, items
from linmod.formula.values import (
    Constants,
    Contrast,
    Factor,
    Logical,
    Time,
    Value,
    as_factor,
    find,
    in_order,
    label,
    numbers,
    with_labels,
)

type Levels = dict[str, list[Any]]  # "levels", and for a numeric column the "values" that they stand for

_UNSEEN = -2
_CONTRASTS = {
    prefix + name: contrast
    for name, contrast in {
        "treatment": Contrast(),
        "SAS": Contrast(base=-1),
        "sum": Contrast("sum"),
        "helmert": Contrast("helmert"),
        "poly": Contrast("poly"),
    }.items()
    for prefix in ("contr.", "")
}


def conform(factor: Factor, levels: list[str] | tuple[str, ...]) -> Factor:
    """The factor on the levels that a model learned. Any other value is an error."""
    codes = factor.recoded(levels, _UNSEEN)
    if codes is not factor.codes and codes.min(initial=0) == _UNSEEN:
        unseen = listing(repr(factor.levels[code]) for code in np.unique(factor.codes[codes == _UNSEEN]))
        raise LinmodError(
            f"the model has no coefficient for {unseen}: it was fitted on the levels {listing(levels)}. "
            "Correct or remove these rows, or refit with them."
        )
    return Factor(codes, levels, True, factor.ordered, factor.contrast)


def _learn_levels(x: Column, used_only: bool = True) -> Levels:
    if isinstance(x.sample, Factor | Logical):
        present = (level for level, count in x.counts().items() if count or not used_only)
        return {"levels": list(in_order(present, as_factor(x.sample).declared))}
    pieces = x.fold(lambda value: [np.unique(column(value))], _merge_distinct)
    distinct = np.unique(np.concatenate(pieces))
    values = distinct[~np.isnan(distinct)].tolist()
    kind = x.sample.kind if isinstance(x.sample, Time) else ""
    if len(values) > MAX_CONSTANTS:
        raise LinmodError(f"this factor has over {MAX_CONSTANTS:,} levels. Use the numbers, or cut() them.")
    if any(EXACT_INTEGERS <= abs(value) < 2.0**64 for value in values):
        raise LinmodError("codes of over 15 digits cannot be told apart as numbers. Convert the column to text.")
    return {"levels": [label(value, kind) for value in values], "values": values}


def _merge_distinct(first: list[Vector], second: list[Vector]) -> list[Vector]:
    pieces = first + second
    return [np.unique(np.concatenate(pieces))[: MAX_CONSTANTS + 1]] if len(pieces) > 16 else pieces


def _on_levels(x: Value, state: Levels) -> Factor:
    if "values" in state and not isinstance(x, Factor):
        codes = find(column(x), np.array(state["values"], dtype=np.float64))
        if np.isnan(column(x)[codes < 0]).all():
            return with_labels(codes, state["levels"])
    return conform(as_factor(x), tuple(dict.fromkeys(state["levels"])))


def _learn_factor(x: Column, levels: Value = None, **_: Value) -> Levels | None:
    return _learn_levels(x) if levels is None else None


def _factor(x: Value, state: Levels | None, levels: Value = None, labels: Value = None, ordered: Value = None) -> Value:
    if state is None:
        listed = tuple(label(item) for item in items(levels) if item == item)
        if len(set(listed)) < len(listed):
            raise LinmodError("levels lists a value twice.")
        factor = Factor(as_factor(x).recoded(listed), listed, declared=True)
    else:
        factor = _on_levels(x, state)
    if labels is not None:
        factor = with_labels(factor.codes, _labels(labels, len(factor.levels)))
    is_ordered = isinstance(x, Factor) and x.ordered if ordered is None else flag(ordered, "ordered")
    return replace(factor, ordered=is_ordered, contrast=None)


def _labels(labels: Value, count: int) -> list[str]:
    names = [label(item) for item in items(labels)]
    if len(names) == 1 and count > 1:
        return [f"{names[0]}{i + 1}" for i in range(count)]
    if len(names) != count:
        raise LinmodError(f"there are {count} levels but {len(names)} labels. Give one label for each.")
    return names


function("factor", "x levels labels ordered", learn=_learn_factor)(_factor)
function("as.factor", "x", learn=partial(_learn_levels, used_only=False))(_factor)
function("ordered as.ordered", "x levels labels", learn=_learn_factor)(partial(_factor, ordered=1.0))


def _learn_codes(x: Column) -> Levels | None:
    return _learn_levels(x, used_only=False) if isinstance(x.sample, Factor) and x.sample.declared else None


def _number_or_missing(text: str) -> float:
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan


@function("as.numeric as.double", "x", learn=_learn_codes)
def _as_numeric(x: Value, state: Levels | None) -> Vector | float:
    """A factor's codes from 1, or the numbers that text spells."""
    if state is not None:
        codes = _on_levels(x, state).codes
        return np.where(codes < 0, np.nan, codes + 1.0)
    if isinstance(x, Factor):
        return np.array([*map(_number_or_missing, x.levels), math.nan]).take(x.codes)
    return _number_or_missing(x) if isinstance(x, str) else numbers(x)


@function("as.integer", "x", learn=_learn_codes)
def _as_integer(x: Value, state: Levels | None) -> Value:
    return np.trunc(_as_numeric(x, state))


def _learn_relevel(x: Column, ref: Value) -> Levels:
    if not isinstance(x.sample, Factor | Logical):
        raise LinmodError('relevel() needs a factor. Write relevel(factor(x), ref = "4").')
    counts = x.counts()
    declared = as_factor(x.sample).declared
    levels = list(in_order((level for level, count in counts.items() if count or declared), declared))
    given = items(ref)
    if len(given) != 1 or not levels:
        raise LinmodError("ref must be one level of a factor that has values.")
    if not isinstance(given[0], str):
        first = levels[whole(ref, "an unquoted ref counts levels, so it", 1, len(levels)) - 1]
    elif given[0] == "most_frequent" and given[0] not in levels:
        first = max(levels, key=counts.__getitem__)
    elif (first := given[0]) not in levels:
        raise LinmodError(f"there is no level {first!r}. {suggestion(first, levels, 'levels')}")
    levels.remove(first)
    return {"levels": [first, *levels]}


@function("relevel", "x ref", required=2, learn=_learn_relevel, symbols={"ref": frozenset({"most_frequent"})})
def _relevel(x: Value, ref: Value, state: Levels) -> Value:
    return _on_levels(x, state)


def _contrast_matrix(kind: str, n: Value, base: Value = 1.0) -> Value:
    """`contr.treatment(3, base = 2)` and its kin, which only `C` can use."""
    return Constants([f"contr.{kind}", *items(base)[:1]])


function("contr.treatment", "n base")(partial(_contrast_matrix, "treatment"))
for _kind in ("sum", "helmert", "poly"):
    function(f"contr.{_kind}", "n")(partial(_contrast_matrix, _kind))


@function("C", "object contr how.many base", symbols={"contr": frozenset(_CONTRASTS)})
def _coded(object: Value, contr: Value = None, how_many: Value = None, base: Value = None) -> Value:
    if not isinstance(object, Factor | Logical):
        raise LinmodError("C() sets the contrasts of a factor. To make a factor, write factor(x).")
    factor = as_factor(object)
    name, *matrix_base = items(contr) or ["poly" if factor.ordered else "treatment"]
    if name not in _CONTRASTS:
        raise LinmodError(f"there is no contrast {name!r}. Use treatment, sum, helmert or poly.")
    contrast = replace(_CONTRASTS[str(name)], numbered=bool(matrix_base))
    if (base := matrix_base[0] if matrix_base else base) is not None:
        contrast = replace(contrast, base=whole(base, "base", 1, MAX_CONSTANTS) - 1)
    if how_many is not None:
        contrast = replace(contrast, most=whole(how_many, "how.many", 1, MAX_CONSTANTS))
    return replace(factor, contrast=contrast)


def _learn_interaction(*columns: Column, **_: Value) -> list[Levels]:
    learned = [_learn_levels(x) for x in columns]
    if math.prod(len(each["levels"]) for each in learned) > MAX_CONSTANTS:
        raise LinmodError(f"this interaction has over {MAX_CONSTANTS:,} cells. Use fewer or coarser factors.")
    return learned


@function("interaction", "... drop sep", learn=_learn_interaction)
def _interaction(*values: Value, state: list[Levels], sep: Value = ".", drop: Value = None) -> Value:
    if not isinstance(sep, str):
        raise LinmodError('sep must be text, such as "_".')
    factors = [_on_levels(value, levels) for value, levels in zip(values, state, strict=True)][::-1]
    codes = factors[0].codes.astype(np.intp)
    for factor in factors[1:]:
        codes = np.where((codes < 0) | (factor.codes < 0), -1, codes * len(factor.levels) + factor.codes)
    cells = itertools.product(*(factor.levels for factor in factors))
    return with_labels(codes, [sep.join(reversed(cell)) for cell in cells])


def _learn_breaks(x: Column, breaks: Value, **_: Value) -> list[float] | None:
    """Equal intervals over the range, whose ends move out by a thousandth of it."""
    if len(constant_numbers(breaks)) != 1:
        return None
    count, moments = whole(breaks, "a number of breaks", 2, 10_000), x.moments()
    if not moments.count:
        raise LinmodError("this column has no values to cut.")
    margin = (moments.high - moments.low or abs(moments.low) or 1) / 1000
    if moments.low == moments.high:
        return list(np.linspace(moments.low - margin, moments.high + margin, count + 1).tolist())
    inner = np.linspace(moments.low, moments.high, count + 1)[1:-1].tolist()
    return [moments.low - margin, *inner, moments.high + margin]


def _interval_labels(edges: list[float], right: bool, closed: bool, digits: int) -> list[str]:
    for shown in range(digits, max(digits, 12) + 1):
        texts = [f"{edge + 0.0:.{shown}g}".replace("inf", "Inf") for edge in edges]
        if len(set(texts)) == len(texts):
            break
    else:
        return [f"Range_{i}" for i in range(1, len(edges))]
    texts = [" Inf" if text == "Inf" else text for text in texts]
    labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in itertools.pairwise(texts)]
    if closed:
        end = 0 if right else -1
        labels[end] = f"[{labels[end][1:-1]}]"
    return labels


@function("cut", "x breaks labels include.lowest right dig.lab ordered_result", 2, learn=_learn_breaks)
def _cut(
    x: Value,
    breaks: Value,
    state: list[float] | None,
    labels: Value = None,
    include_lowest: Value = 0.0,
    right: Value = 1.0,
    dig_lab: Value = 3.0,
    ordered_result: Value = 0.0,
) -> Value:
    values, edges = column(x), np.sort(constant_numbers(breaks)) if state is None else np.array(state)
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise LinmodError("breaks must be two or more different numbers.")
    is_right, closed, count = flag(right, "right"), flag(include_lowest, "include.lowest"), len(edges) - 1
    codes = np.searchsorted(edges, values, side="left" if is_right else "right") - 1
    codes[codes == count] = -1
    if closed:
        codes[values == edges[0 if is_right else -1]] = 0 if is_right else count - 1
    if isinstance(labels, Logical) and not flag(labels, "labels"):
        return np.where(codes < 0, np.nan, codes + 1.0)
    if labels is None:
        names = _interval_labels(edges.tolist(), is_right, closed, whole(dig_lab, "dig.lab", 1, 17))
    else:
        names = _labels(labels, count)
    return replace(with_labels(codes, names), ordered=flag(ordered_result, "ordered_result"))
