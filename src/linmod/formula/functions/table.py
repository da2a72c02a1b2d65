"""How a function enters the closed table, and how a call's arguments are matched to it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from linmod.arrays import Fold, Vector
from linmod.errors import LinmodError, suggestion
from linmod.formula.operators import constant_numbers
from linmod.formula.tree import Call, Node
from linmod.formula.values import Constants, Value, add_counts, as_factor, numbers
from linmod.reductions import Moments


@dataclass(frozen=True)
class Function:
    """An R function.

    `apply` takes the arguments' values on one batch: those of `...` by position, the others by their R
    names in lower case with `_` for `.`. If there is a `learn`, it runs once, with a `Column` for each of
    the `data` arguments, and `apply` then gets its result, which must be plain JSON, as `state`.
    """

    apply: Callable[..., Value]
    parameters: tuple[str, ...]
    required: int
    learn: Callable[..., Any] | None = None
    data: tuple[str, ...] = ("x", "...")
    symbols: dict[str, frozenset[str]] = field(default_factory=dict)  # bare words that name no column
    partial: bool = False  # undefined for some numbers, as log is

    def match(self, call: Call) -> list[tuple[str, Node]]:
        """Each argument with its parameter, by R's rules: names, or their beginnings, and then position."""
        named = [None if keyword is None else self._parameter(keyword, call) for keyword in call.keywords]
        given = [name for name in named if name is not None]
        if len(set(given)) < len(given):
            raise LinmodError(f"{call.function}() is given the same argument twice.")
        free = [name for name in self.parameters if name not in given]
        pairs = []
        for name, argument in zip(named, call.arguments, strict=True):
            if name is None and not free:
                raise LinmodError(f"too many arguments: {call.function}() takes {', '.join(self.parameters)}.")
            pairs.append((name or (free[0] if free[0] == "..." else free.pop(0)), argument))
        for name in self.parameters[: self.required]:
            if all(name != matched for matched, _ in pairs):
                what = "an argument" if name == "..." else f"its argument {name!r}"
                raise LinmodError(f"{call.function}() needs {what}.")
        return pairs

    def _parameter(self, keyword: str, call: Call) -> str:
        names = [name for name in self.parameters if name != "..."]
        fitting = [keyword] if keyword in names else [name for name in names if name.startswith(keyword)]
        if len(fitting) != 1:
            hint = suggestion(keyword, names, "named arguments")
            raise LinmodError(f"{call.function}() has no argument {keyword!r}. {hint}")
        return fitting[0]


FUNCTIONS: dict[str, Function] = {}


def function[Apply: Callable[..., Value]](
    names: str, parameters: str, required: int = 1, **options: Any
) -> Callable[[Apply], Apply]:
    """Enter the decorated function in the table under each of `names`."""

    def register(apply: Apply) -> Apply:
        for name in names.split():
            FUNCTIONS[name] = Function(apply, tuple(parameters.split()), required, **options)
        return apply

    return register


@dataclass(frozen=True)
class Column:
    """An argument over all rows of the data, for a function to learn from."""

    sample: Value  # on the first rows, to show its type
    fold: Fold[Value]

    def finite[T](self, task: Callable[[Vector], T], merge: Callable[[T, T], T], /) -> T:
        """A fold over the finite numbers."""
        return self.fold(lambda value: task(_finite(value)), merge)

    def moments(self) -> Moments:
        return self.finite(Moments.of, Moments.__add__)

    def all_moments(self) -> tuple[Moments, int]:
        """The moments of the finite numbers, and how many values are not finite."""

        def task(value: Value) -> tuple[Moments, int]:
            moments = Moments.of(_finite(value))
            return moments, len(_vector(value)) - moments.count

        return self.fold(task, lambda a, b: (a[0] + b[0], a[1] + b[1]))

    def counts(self) -> dict[str, int]:
        return self.fold(lambda value: as_factor(value).counts(), add_counts)


def _vector(value: Value) -> Vector:
    return constant_numbers(value) if isinstance(value, Constants) else np.atleast_1d(numbers(value))


def _finite(value: Value) -> Vector:
    column = _vector(value)
    finite = np.isfinite(column)
    return column if finite.all() else column[finite]


def number(value: Value, name: str) -> float:
    given = constant_numbers(value)
    if len(given) != 1 or not np.isfinite(given[0]):
        raise LinmodError(f"{name} must be one number.")
    return float(given[0])


def flag(value: Value, name: str) -> bool:
    return number(value, name) != 0


def whole(value: Value, name: str, low: int, high: int) -> int:
    given = number(value, name)
    if not given.is_integer() or not low <= given <= high:
        raise LinmodError(f"{name} must be a whole number from {low} to {high:,}.")
    return int(given)


def column(value: Value) -> Vector:
    values = numbers(value)
    if not isinstance(values, np.ndarray):
        raise LinmodError("a column is needed here, but this is a single value.")
    return values
