"""Which fold each row is in: a seeded function of its position or group, whatever the batches."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linmod.arrays import Indices
from linmod.design.learn import columns_of, learn
from linmod.design.selection import Selection
from linmod.errors import LISTED, LinmodError, RowError, counted
from linmod.fit import Fit
from linmod.fitting import expression_for
from linmod.formula.evaluate import Learned, evaluate, located
from linmod.formula.tree import Node, deparse, error_at
from linmod.formula.values import Factor, is_missing, is_per_row, numbers
from linmod.rows import Rows
from linmod.selection.scope import check_count

MOST_FOLDS = 5000
_MOST_DEALT = 65_521  # with more rows than this prime, one shuffled deal repeats


@dataclass(frozen=True)
class Folding:
    """What the user asked for."""

    count: int | None  # None leaves one row or group out at a time
    seed: int
    group: Node | None

    @staticmethod
    def given(fit: Fit, folds: object, seed: object, group: object) -> "Folding":
        if isinstance(folds, str) and folds.casefold() != "loo":
            raise LinmodError(f'folds cannot be {folds!r}. Give a number, or "loo" to leave one out at a time.')
        if group is not None and not isinstance(group, str):
            raise LinmodError("group must be a column's name or an R expression. Put the values in the data.")
        count = None if isinstance(folds, str) else check_count("folds", folds, 2)
        # Rows of one cluster are not independent, so they must not be on both sides.
        node = fit.design.request.cluster if group is None else expression_for(group, fit.source)
        return Folding(count, check_count("seed", seed, 0), node)


@dataclass(frozen=True, eq=False)
class _Units:
    """What is dealt to the folds: the values of `group`, or else rows by their positions."""

    group: Node | None
    learned: Learned

    def of(self, selection: Selection) -> tuple[NDArray[Any], Indices | None]:
        """Each row's unit; or for text, the levels and each row's code."""
        if self.group is None:
            return selection.positions, None
        value = selection.of(evaluate(self.group, selection.batch, self.learned))
        if not is_per_row(value):
            raise error_at(self.group.span, "group needs a value for each row. Name a column.")
        absent = is_missing(value) if selection.weights is None else is_missing(value) & (selection.weights > 0)
        if absent.any():
            remedy = "Fill it in, or leave these rows out with subset."
            places = selection.positions[absent][: LISTED + 1].tolist()
            raise RowError(f"the group {deparse(self.group)} is missing", places, remedy)
        if isinstance(value, Factor):
            return np.array([*value.levels, ""], dtype=object), value.codes
        return np.asarray(located(self.group, numbers, value)), None


@dataclass(frozen=True, eq=False)
class Folds:
    count: int
    columns: tuple[str, ...]  # of the data, that `of` reads
    _units: _Units
    _sorted: NDArray[Any] | None  # the units in use; None if they are all the rows, or too many to list
    _deal: Indices

    def of(self, selection: Selection) -> Indices:
        """Each row's fold. That of a row of zero weight means nothing."""
        if self._sorted is None and selection.kept is None:
            start = selection.batch.start % len(self._deal)
            stop = start + selection.size
            return (self._deal if stop <= len(self._deal) else np.resize(self._deal, stop))[start:stop]
        units, codes = self._units.of(selection)
        places = units % len(self._deal) if self._sorted is None else np.searchsorted(self._sorted, units)
        folds = self._deal.take(places, mode="clip")
        return folds if codes is None else folds.take(codes)


def deal(fit: Fit, folding: Folding) -> Folds:
    """Shuffle the rows or groups in use and deal them out evenly. With fewer of them than folds, each is a fold."""
    nodes = [] if folding.group is None else [folding.group]
    columns = tuple(columns_of(nodes, fit.source))
    units = _Units(folding.group, learn(nodes, fit.source, fit.design.learned) if nodes else {})
    listed: NDArray[Any] | None = None
    if nodes or (fit.tally.used < fit.tally.read and fit.tally.used <= _MOST_DEALT):
        listed = _distinct(fit.fold(partial(_units_in, units), _merged, columns))
    size, noun = (fit.tally.used if listed is None else len(listed)), "group" if nodes else "row"
    count = min(folding.count or size, size)
    if count < 2:
        raise LinmodError(f"cross-validation needs at least two {noun}s, and there is only one.")
    if count > MOST_FOLDS:
        raise LinmodError(f"this takes {counted(count, 'fold')}, and the limit is {MOST_FOLDS:,}. Try folds=10.")
    order = np.random.default_rng(folding.seed).permutation(min(size, _MOST_DEALT) if listed is None else size)
    return Folds(count, columns, units, listed, order % count)


def _units_in(units: _Units, rows: Rows) -> list[NDArray[Any]]:
    values, codes = units.of(rows.selection)
    if codes is None:
        return [np.unique(rows.counted(values))]
    return [values[np.unique(rows.counted(codes))]]  # type: ignore[arg-type]


def _merged(first: list[NDArray[Any]], second: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Sorting only when the pieces have doubled keeps both time and memory in proportion."""
    pieces = first + second
    return [_distinct(pieces)] if sum(map(len, pieces)) > 2 * len(pieces[0]) else pieces


def _distinct(pieces: list[NDArray[Any]]) -> NDArray[Any]:
    return np.unique(np.concatenate([piece for piece in pieces if len(piece)] or pieces))
