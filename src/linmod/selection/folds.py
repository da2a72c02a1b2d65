"""Which fold each row is in: a seeded function of its position or group, whatever the batches."""

from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linmod.arrays import Indices
from linmod.design.request import expression_for
from linmod.design.selection import Selection
from linmod.errors import LinmodError, counted
from linmod.fit import Fit
from linmod.formula.tree import Node
from linmod.inference.grouping import Grouping
from linmod.inference.options import check_count
from linmod.rows import Rows

MOST_FOLDS = 5000
_MOST_DEALT = 65_521  # with more rows than this prime, one shuffled deal repeats


@dataclass(frozen=True)
class Folding:
    """What the user asked for."""

    count: int | None  # None leaves one row or group out at a time
    seed: int
    group: Node | None

    @staticmethod
    def given(fit: Fit, folds: object, seed: object, group: object) -> Folding:
        if isinstance(folds, str) and folds.casefold() != "loo":
            raise LinmodError(f'folds cannot be {folds!r}. Give a number, or "loo" to leave one out at a time.')
        if group is not None and not isinstance(group, str):
            raise LinmodError("group must be a column's name or an R expression. Put the values in the data.")
        count = None if isinstance(folds, str) else check_count("folds", folds, 2)
        # Rows of one cluster are not independent, so they must not be on both sides.
        node = fit.design.request.cluster if group is None else expression_for(group, fit.source)
        return Folding(count, check_count("seed", seed, 0), node)


@dataclass(frozen=True, eq=False)
class Folds:
    count: int
    _grouping: Grouping | None  # None deals rows, by their positions
    _listed: pl.Series | None  # the groups or positions in use, in order; None for all rows, or too many to list
    _deal: Indices

    @property
    def columns(self) -> list[str]:
        """Of the data, that `of` reads."""
        return [] if self._grouping is None else self._grouping.columns

    def of(self, selection: Selection) -> Indices:
        """Each row's fold. That of a row of zero weight means nothing."""
        if self._listed is None:
            start = selection.batch.start % len(self._deal)
            stop = start + selection.batch.size
            folds = (self._deal if stop <= len(self._deal) else np.resize(self._deal, stop))[start:stop]
            return folds if selection.kept is None else folds.take(selection.kept)
        if self._grouping is None:
            return self._deal.take(np.searchsorted(self._listed.to_numpy(), selection.positions), mode="clip")
        keys, groups = self._grouping.split(selection)
        return self._deal.take(self._listed.search_sorted(keys).to_numpy()).take(groups) if len(keys) else groups


def deal(fit: Fit, folding: Folding) -> Folds:
    """Shuffle the rows or groups in use and deal them out evenly. With fewer of them than folds, each is a fold."""
    grouping = None if folding.group is None else Grouping.of(fit, "group", folding.group)
    listed = None
    if grouping is not None:
        listed = grouping.sums(fit, lambda _rows, _groups, count: np.empty((0, count))).keys.sort()
    elif fit.tally.used < fit.tally.read and fit.tally.used <= _MOST_DEALT:
        listed = pl.Series(np.concatenate(fit.fold(_positions, add)))
    size = fit.tally.used if listed is None else len(listed)
    count = min(folding.count or size, size)
    if count < 2:
        raise LinmodError(
            f"cross-validation needs at least two {'groups' if grouping else 'rows'}, and there is only one."
        )
    if count > MOST_FOLDS:
        raise LinmodError(f"this takes {counted(count, 'fold')}, and the limit is {MOST_FOLDS:,}. Try folds=10.")
    order = np.random.default_rng(folding.seed).permutation(min(size, _MOST_DEALT) if listed is None else size)
    return Folds(count, grouping, listed, order % count)


def _positions(rows: Rows) -> list[NDArray[Any]]:
    return [rows.counted(rows.selection.positions)]  # type: ignore[arg-type]
