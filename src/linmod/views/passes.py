"""Clouds from a fit's rows. Plots of the same fit share them, and share the rows that they name."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from linmod.arrays import Indices, Vector
from linmod.diagnostics.assessment import Assessment
from linmod.diagnostics.flagged import Cutoffs, largest
from linmod.diagnostics.influence import Influence, Scale, has_residuals
from linmod.fit import Fit
from linmod.inference.rowwise import copies
from linmod.rows import Rows
from linmod.views.clouds import Cloud, Scatter

_NAMED = (3, 2, 1)  # rows by Cook's distance, by residual and by leverage


def clouds[Key: Hashable](
    fit: Fit,
    family: str,
    keys: Sequence[Key],
    scatters: Callable[[Rows, Sequence[Key]], Iterable[Scatter]],
    also: Sequence[str] = (),
) -> list[Cloud]:
    """A cloud for each key. One pass makes all that are not yet known."""
    known: dict[Key, Cloud] = fit.remember(f"clouds of {family}", dict)
    if wanted := [key for key in dict.fromkeys(keys) if key not in known]:
        marked = notable_rows(fit)

        def task(rows: Rows) -> list[Cloud]:
            positions, counts = rows.selection.positions, copies(rows)
            return [Cloud.of(scatter, positions, counts, marked) for scatter in scatters(rows, wanted)]

        known.update(zip(wanted, fit.fold(task, add_each, also), strict=True))
    return [known[key] for key in keys]


def add_each(first: list[Cloud], second: list[Cloud]) -> list[Cloud]:
    return [a + b for a, b in zip(first, second, strict=True)]


class _Leaders(NamedTuple):
    positions: Indices
    scores: Vector

    def best(self, count: int) -> _Leaders:
        places = largest(self.scores, count)
        return _Leaders(self.positions[places], self.scores[places])


def notable_rows(fit: Fit) -> Indices:
    """The positions of the rows that every plot names: the most influential, the worst fitted, the most remote."""
    return fit.remember("notable rows", lambda: _notable_rows(fit) if has_residuals(fit) else np.empty(0, np.intp))


def _notable_rows(fit: Fit) -> Indices:
    scale = Scale.of(fit)

    def task(rows: Rows) -> list[_Leaders]:
        each, positions = Influence(rows, scale), rows.selection.positions
        remote = np.where(each.hat > 3 * scale.rank / scale.nobs, each.hat, np.nan)
        # Single precision makes ties of values that differ by rounding, so that the earlier row wins.
        scores = [score.astype(np.float32).astype(float) for score in (each.cooks_d, np.abs(each.rstandard), remote)]
        return [_Leaders(positions, score).best(count) for score, count in zip(scores, _NAMED, strict=True)]

    def merge(first: list[_Leaders], second: list[_Leaders]) -> list[_Leaders]:
        return [
            _Leaders(np.concatenate([a.positions, b.positions]), np.concatenate([a.scores, b.scores])).best(count)
            for a, b, count in zip(first, second, _NAMED, strict=True)
        ]

    # A title may name the row that the check of influence blames, so that one must be among them.
    found = Assessment(fit, Cutoffs.of(fit)).influential.positions[:1].tolist() if fit.df_residual > 1 else []
    found += [position for leaders in fit.fold(task, merge) for position in leaders.positions.tolist()]
    return np.array(list(dict.fromkeys(found)), dtype=np.intp)


def row_names(fit: Fit, positions: Indices) -> list[str]:
    """The rows' ids as text. Reading them may cost a pass over a file, so each is read once."""
    known: dict[int, str] = fit.remember("row names", dict)
    if wanted := sorted({*positions.tolist(), *notable_rows(fit).tolist()} - known.keys()):
        ids = fit.ids(np.array(wanted)).to_list()
        known.update({at: f"row {at + 1}" if id is None else str(id) for at, id in zip(wanted, ids, strict=True)})
    return [known[position] for position in positions.tolist()]
