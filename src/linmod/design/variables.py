"""What a model knows of each variable: its columns, or its levels and their coding."""

from dataclasses import dataclass
from functools import partial

from linmod.arrays import Fold
from linmod.design.request import Request
from linmod.design.selection import Selection, Tally
from linmod.errors import LinmodError
from linmod.formula.tree import Call, Name, error_at, quote_name, walk
from linmod.formula.values import (
    LOGICAL_LEVELS,
    Basis,
    Contrast,
    Factor,
    Logical,
    Time,
    Value,
    add_counts,
    describe,
    in_order,
)

_ID_LIKE = 0.95  # levels per row


@dataclass(frozen=True)
class Numeric:
    suffixes: tuple[str, ...] = ("",)  # one for each column
    time: str | None = None  # "date", "datetime" or "duration"


@dataclass(frozen=True)
class Categorical:
    levels: tuple[str, ...]
    contrast: Contrast


type Variable = Numeric | Categorical
type _Counts = list[dict[str, int]]

PLAIN = Numeric()


def survey(request: Request, sample: Selection, passes: Fold[Selection]) -> dict[str, Variable]:
    """Describe the variables from their types in `sample`. Factors cost a pass, to find the levels in use."""
    terms = request.terms
    assert terms.response is not None
    for label in (terms.response, *terms.offsets):
        value = sample.values[label]
        if isinstance(value, Factor) or (isinstance(value, Basis) and len(value.columns) > 1):
            role = "the response" if label == terms.response else "an offset"
            hint = 'Use a numeric column, or a condition such as I(g == "yes").'
            raise error_at(terms.variables[label].span, f"{role} {label} is {describe(value)}, not numbers. {hint}")
    variables = {label: _of_type(sample.values[label]) for label in terms.predictors}
    factors = {label: value for label in variables if isinstance(value := sample.values[label], Factor)}
    if factors:
        counts = passes(partial(_count, list(factors)), lambda a, b: list(map(add_counts, a, b, strict=True)))
        if not (rows := sum(counts[0].values())):
            require_rows(request, passes(Selection.tally, Tally.__add__))
        for (label, factor), by_level in zip(factors.items(), counts, strict=True):
            levels = in_order((level for level, count in by_level.items() if count), factor.declared)
            _check_levels(request, label, factor, levels, rows)
            variables[label] = Categorical(
                levels, factor.contrast or Contrast("poly" if factor.ordered else "treatment")
            )
    return variables


def _of_type(value: Value) -> Variable:
    if isinstance(value, Logical):
        return Categorical(LOGICAL_LEVELS, Contrast())
    if isinstance(value, Basis):
        return Numeric(tuple(value.suffixes))
    return Numeric(time=value.kind) if isinstance(value, Time) else PLAIN


def _count(labels: list[str], selection: Selection) -> _Counts:
    factors = [selection.values[label] for label in labels]
    return [factor.counts() if isinstance(factor, Factor) else {} for factor in factors]


def _check_levels(request: Request, label: str, factor: Factor, levels: tuple[str, ...], rows: int) -> None:
    node = request.terms.variables[label]
    if len(levels) == 1:
        raise error_at(
            node.span,
            f"{label} has only one level, {levels[0]!r}, in the rows used, so it has no effect to estimate. "
            f"Take it out of the formula{f' (add - {label})' if label in request.terms.swept else ''}.",
        )
    if label in request.terms.swept and len(levels) >= _ID_LIKE * rows:
        assert isinstance(node, Name)
        raise error_at(
            node.span,
            f"'.' takes in {label}, whose {len(levels):,} different values in {rows:,} rows would give each row "
            f"its own coefficient. If it names the rows, pass id={node.name!r}; or add - {quote_name(node.name)}.",
        )


def require_rows(request: Request, tally: Tally) -> None:
    if tally.used:
        return
    if not tally.read:
        raise LinmodError("the data has no rows.")
    is_incomplete = tally.incomplete > tally.outside_subset + tally.zero_weight
    remedy = "Take the emptiest columns out of the formula." if is_incomplete else "Check the subset and the weights."
    calls = (part for node in request.expressions for part in walk(node) if isinstance(part, Call))
    if any(call.function in ("mean", "sd", "var", "median", "min", "max") for call in calls):
        remedy += " As in R, mean() and its kin are missing if any value is, unless given na.rm = TRUE."
    raise LinmodError(f"no usable rows: {tally.reasons()}. {remedy}")
