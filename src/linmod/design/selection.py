"""Which rows of a batch a model uses, and why it leaves out the others."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from linmod.arrays import Indices, Mask, Vector
from linmod.data.source import Batch
from linmod.design.request import Request
from linmod.errors import LISTED, RowError, listing
from linmod.formula.evaluate import Learned, columns_used, evaluate, located, undefined_rows
from linmod.formula.operators import constant_numbers
from linmod.formula.tree import Name, Node, deparse, error_at
from linmod.formula.values import (
    Basis,
    Constants,
    Factor,
    Logical,
    Value,
    add_counts,
    describe,
    is_missing,
    is_per_row,
    numbers,
    take,
)


@dataclass(frozen=True)
class Tally:
    """Where the rows went. Adding two merges them."""

    read: int = 0
    used: int = 0  # complete, in the subset, and of positive weight
    outside_subset: int = 0
    incomplete: int = 0
    zero_weight: int = 0
    missing: dict[str, int] = field(default_factory=dict)  # the incomplete rows that each column lacks
    observations: float = 0.0  # the used rows, each as often as its frequency says
    log_weights: float = 0.0

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.read + other.read,
            self.used + other.used,
            self.outside_subset + other.outside_subset,
            self.incomplete + other.incomplete,
            self.zero_weight + other.zero_weight,
            add_counts(self.missing, other.missing),
            self.observations + other.observations,
            self.log_weights + other.log_weights,
        )

    def reasons(self) -> str:
        """'3 outside the subset; 2 with missing values (x: 2)'."""
        worst = sorted(self.missing.items(), key=lambda item: (-item[1], item[0]))
        causes = {
            "outside the subset": self.outside_subset,
            f"with missing values ({listing(f'{name}: {count:,}' for name, count in worst)})": self.incomplete,
            "of zero weight": self.zero_weight,
        }
        return "; ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)


@dataclass(slots=True, eq=False)
class Selection:
    """The complete rows of a batch that are in the subset. Rows of zero weight are among them."""

    batch: Batch
    kept: Indices | None  # their places in the batch; None if they are all of it
    values: Mapping[str, Value]  # of each variable, on these rows
    outside: Mask | None = None  # over the batch: not in the subset
    missing: dict[str, Mask] = field(default_factory=dict)  # over the batch, by the column to blame
    precision: Vector | None = None
    frequencies: Vector | None = None
    clusters: Value = None

    @property
    def size(self) -> int:
        return self.batch.size if self.kept is None else len(self.kept)

    @property
    def positions(self) -> Indices:
        """The rows' positions in the whole data."""
        return self.batch.start + (np.arange(self.size) if self.kept is None else self.kept)

    @property
    def weights(self) -> Vector | None:
        """Each row's weight in the sums of squares: precision times frequency."""
        if self.precision is None or self.frequencies is None:
            return self.frequencies if self.precision is None else self.precision
        return self.precision * self.frequencies

    def of(self, value: Value) -> Value:
        """A value over the batch, on these rows."""
        return value if self.kept is None else take(value, self.kept)

    def spread(self, values: Vector) -> Vector:
        """One value per row of the batch, NaN where a row is not selected."""
        if self.kept is None:
            return values
        spread = np.full(self.batch.size, np.nan)
        spread[self.kept] = values
        return spread

    def tally(self) -> Tally:
        read, weights = self.batch.size, self.weights
        used = self.size if weights is None else int(np.count_nonzero(weights > 0))
        outside = 0 if self.outside is None else int(np.count_nonzero(self.outside))
        observations, log_weights = float(used), 0.0
        if weights is not None:
            counted = slice(None) if used == self.size else weights > 0
            if self.frequencies is not None:
                observations = float(self.frequencies[counted].sum())
            if self.precision is not None:
                logs = np.log(self.precision[counted])
                log_weights = float(logs.sum() if self.frequencies is None else logs @ self.frequencies[counted])
        missing = {name: int(np.count_nonzero(rows)) for name, rows in self.missing.items()}
        incomplete = read - outside - self.size
        return Tally(read, used, outside, incomplete, self.size - used, missing, observations, log_weights)


def select(request: Request, learned: Learned, batch: Batch) -> Selection:
    """The rows to fit."""
    if not (roles := request.roles):
        return complete_rows(request.variables, learned, batch, None, request)
    subset = roles.pop("subset", None)
    nodes = request.variables | {f"({role})": node for role, node in roles.items()}
    outside, unknown = (None, False) if subset is None else _outside(subset, learned, batch)
    if subset is not None and unknown:
        nodes["(subset)"] = subset  # as in R, a row whose condition is NA counts as incomplete
    selection = complete_rows(nodes, learned, batch, outside, request)
    selection.precision = checked_weights("weights", request.weights, selection)
    selection.frequencies = checked_weights("frequencies", request.frequencies, selection)
    selection.clusters = selection.values.get("(cluster)")
    return selection


def complete_rows(
    nodes: Mapping[str, Node],
    learned: Learned,
    batch: Batch,
    outside: Mask | None = None,
    request: Request | None = None,
) -> Selection:
    """Evaluate the variables, and keep the rows that have them all. NaN or infinity in those is an error."""
    values = {label: evaluate(node, batch.columns, learned) for label, node in nodes.items()}
    doubtful = [
        label
        for label, node in nodes.items()
        if not (isinstance(node, Name) and node.name in batch.complete) and not _is_complete(values[label], node)
    ]
    if not doubtful and outside is None:
        return Selection(batch, None, values)

    inside = np.ones(batch.size, dtype=bool) if outside is None else ~outside
    missing: dict[str, Mask] = {}
    faults: list[tuple[str, str, Mask]] = []
    for label in doubtful:
        node, absent = nodes[label], is_missing(values[label])
        if outside is not None:
            absent &= inside
        if not isinstance(node, Name) and absent.any():
            undefined = undefined_rows(node, batch, learned) & absent
            absent &= ~undefined
            faults.append((label, "undefined (NaN)", undefined))
        faults += [(label, "infinite", rows) for rows in _infinities(values[label])]
        for name, rows in _blame(label, node, absent, batch).items():
            missing[name] = missing[name] | rows if name in missing else rows
    for rows in missing.values():
        inside &= ~rows
    for label, fault, rows in faults:
        if (rows & inside).any() and not (fault == "infinite" and request and request.ignores(label)):
            remedy = "Correct these values, change the expression, or leave the rows out with subset."
            raise _row_error(f"{deparse(nodes[label])} is {fault}", batch.start + np.flatnonzero(rows & inside), remedy)
    kept = None if inside.all() else np.flatnonzero(inside)
    return Selection(batch, kept, values if kept is None else _OnRows(values, kept), outside, missing)


class _OnRows(Mapping[str, Value]):
    """Values on some of their rows. Each is gathered when it is first read, since many passes read only a few."""

    def __init__(self, values: Mapping[str, Value], rows: Indices) -> None:
        self._whole, self._rows = values, rows
        self._taken: dict[str, Value] = {}

    def __getitem__(self, label: str) -> Value:
        if label not in self._taken:
            self._taken[label] = take(self._whole[label], self._rows)
        return self._taken[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole)

    def __len__(self) -> int:
        return len(self._whole)


def _row_error(problem: str, positions: Indices, remedy: str) -> RowError:
    return RowError(problem, positions[: LISTED + 1].tolist(), remedy)


def _columns(value: Value) -> list[Vector]:
    return value.columns if isinstance(value, Basis) else [np.asarray(numbers(value))]


def _is_complete(value: Value, node: Node) -> bool:
    if not isinstance(value, np.ndarray) and not is_per_row(value):
        hint = "A term needs a value for each row; the intercept is already the constant."
        raise error_at(node.span, f"{deparse(node)} is not a column. {hint}")
    if isinstance(value, Factor):
        return bool(value.codes.min(initial=0) >= 0)
    # Any NaN or infinity reaches the sum of squares, which is the fastest way to look.
    if isinstance(value, np.ndarray):
        return math.isfinite(np.vdot(value, value))
    return all(math.isfinite(np.vdot(column, column)) for column in _columns(value))


def _infinities(value: Value) -> list[Mask]:
    found = [] if isinstance(value, Factor) else map(np.isinf, _columns(value))
    return [rows for rows in found if np.count_nonzero(rows)]


def _blame(label: str, node: Node, absent: Mask, batch: Batch) -> dict[str, Mask]:
    """The columns behind a variable's missing rows, or the expression itself if it made them."""
    if isinstance(node, Name):
        return {node.name.strip("()") if label == node.name else node.name: absent} if np.count_nonzero(absent) else {}
    blamed, unexplained = {}, absent
    for name in columns_used([node], batch.columns) if absent.any() else ():
        blamed[name] = absent & is_missing(batch[name])
        unexplained = unexplained & ~blamed[name]
    return {name: rows for name, rows in (blamed | {deparse(node): unexplained}).items() if rows.any()}


def _outside(subset: Node, learned: Learned, batch: Batch) -> tuple[Mask, bool]:
    """The rows that the subset excludes, and whether it is NA for any.

    As in R, a subset is a condition, or row numbers, which are negative for rows to drop.
    """
    value = evaluate(subset, batch, learned)
    if isinstance(value, Logical):
        return np.broadcast_to(value.values == 0, batch.size), bool(is_missing(value).any())
    if not isinstance(value, Constants | float):
        raise error_at(subset.span, f"subset is {describe(value)}. Write a condition, such as x > 0.")
    chosen = located(subset, constant_numbers, value)
    one_sign = (chosen > 0).all() or (chosen < 0).all()
    if not one_sign or (chosen != np.floor(chosen)).any() or len(np.unique(chosen)) < len(chosen):
        hint = "They count from 1, and must all be positive (to keep) or all negative (to drop)."
        raise error_at(subset.span, f"row numbers in subset must be whole and distinct. {hint}")
    listed = np.isin(np.arange(batch.start + 1, batch.start + batch.size + 1), np.abs(chosen))
    return listed if (chosen < 0).any() else ~listed, False


def checked_weights(role: str, node: Node | None, selection: Selection) -> Vector | None:
    if node is None:
        return None
    value = selection.values[f"({role})"]
    if isinstance(value, Factor) or len(_columns(value)) > 1:
        raise error_at(node.span, f"{role} must be numbers, but this is {describe(value)}.")
    weights = _columns(value)[0]
    if weights.min(initial=0) < 0:
        raise _row_error(f"{role} are negative", selection.positions[weights < 0], "They must be zero or more.")
    if role == "frequencies" and (fractional := weights != np.floor(weights)).any():
        remedy = "They count rows; for a row's precision use weights."
        raise _row_error("frequencies are not whole numbers", selection.positions[fractional], remedy)
    return weights
