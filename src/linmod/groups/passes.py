"""Passes over the rows of chosen groups, and the first count of each group's rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linmod.arrays import Indices, Mask, Vector
from linmod.data.source import BATCH_ROWS, Batch, Source
from linmod.design.request import Request
from linmod.design.selection import Selection, select
from linmod.errors import RowError
from linmod.formula.evaluate import Learned
from linmod.formula.values import Value, take
from linmod.groups.keys import Numbering, first_rows
from linmod.groups.rows import batch_at, part_of

_ROWS_PER_GROUP = 16  # in a batch, so that its summary by group is small beside it
_BATCH_CELLS = 8_000_000
_MOST_RETRIES = 16


class Census(NamedTuple):
    """By group."""

    used: Indices
    observations: Vector
    log_weights: Vector
    first_used: Indices  # a position in the data, or NO_ROW
    is_doubtful: Mask  # it may hold a value that is an error, such as log(-1)

    def merged(self, other: Census) -> Census:
        return Census(
            self.used + other.used,
            self.observations + other.observations,
            self.log_weights + other.log_weights,
            np.minimum(self.first_used, other.first_used),
            self.is_doubtful | other.is_doubtful,
        )


@dataclass(frozen=True, eq=False)
class Selector:
    """Picks the rows to fit from a batch. It can travel to a worker."""

    request: Request
    learned: Learned
    numbering: Numbering
    own: Mapping[str, Value]  # further columns over all rows, which were worked out within each group
    is_doubtful: Mask  # the groups in which that failed

    def with_own(self, batch: Batch, rows: Indices | slice) -> Batch:
        own = {name: take(value, rows) for name, value in self.own.items()}
        return replace(batch, columns={**batch.columns, **own}) if own else batch

    def __call__(self, batch: Batch, wanted: Mask) -> tuple[Selection, Indices]:
        """The selected rows of the wanted groups, and their groups."""
        return self._select(batch, self.numbering.of(batch), wanted)[:2]

    def _select(self, batch: Batch, groups: Indices, wanted: Mask) -> tuple[Selection, Indices, Indices | None]:
        if self.own:
            batch = self.with_own(batch, slice(batch.start, batch.start + batch.size))
        places = None if wanted.all() else np.flatnonzero(wanted[groups])
        if places is not None:
            batch, groups = part_of(batch, places), groups[places]
        selection = select(self.request, self.learned, batch)
        if selection.kept is None:
            return selection, groups, places
        return selection, groups[selection.kept], selection.kept if places is None else places[selection.kept]

    def census(self, batch: Batch) -> Census:
        count, every = self.numbering.count, self.numbering.of(batch)
        is_doubtful = self.is_doubtful.copy()
        for retry in range(_MOST_RETRIES + 2):
            try:
                selection, groups, places = self._select(batch, every, ~is_doubtful)
                break
            except RowError as error:  # it lists only the first few rows at fault
                left = every[~is_doubtful[every]]
                is_doubtful[left[np.array(error.positions) - batch.start] if retry < _MOST_RETRIES else left] = True
        frequencies, precision, weights = selection.frequencies, selection.precision, selection.weights
        if weights is not None and not weights.all():
            counts = np.flatnonzero(weights)
            groups, places = groups[counts], counts if places is None else places[counts]
            frequencies, precision = (None if each is None else each[counts] for each in (frequencies, precision))
        used, log_weights = np.bincount(groups, minlength=count), np.zeros(count)
        observations = used if frequencies is None else np.bincount(groups, frequencies, count)
        if precision is not None:
            log_weights += np.bincount(groups, np.log(precision) * (1 if frequencies is None else frequencies), count)
        first = first_rows(groups, used, batch.start, places)
        return Census(used, observations.astype(np.float64), log_weights, first, is_doubtful)


@dataclass(frozen=True, eq=False)
class Passes:
    source: Source
    columns: Sequence[str]
    selector: Selector

    @property
    def all_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.columns, *self.selector.numbering.columns]))

    def census(self) -> Census:
        return self._fold(self.selector.census, Census.merged, len(self.columns))

    def __call__[T](
        self, wanted: Mask, task: Callable[[Selection, Indices], T], merge: Callable[[T, T], T], width: int = 1
    ) -> T:
        """Run `task` on the selected rows of the wanted groups. It may write out `width` columns."""
        selector = self.selector
        return self._fold(lambda batch: task(*selector(batch, wanted)), merge, width)

    def at(self, positions: Indices) -> Selection:
        selector = self.selector
        batch = selector.with_own(batch_at(self.source, self.columns, positions), positions)
        return select(selector.request, selector.learned, batch)

    def _fold[T](self, task: Callable[[Batch], T], merge: Callable[[T, T], T], width: int) -> T:
        size = min(max(BATCH_ROWS, _ROWS_PER_GROUP * self.selector.numbering.count), _BATCH_CELLS // max(width, 1))
        return self.source.fold(self.all_columns, task, merge, size)
