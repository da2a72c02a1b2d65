"""Newey-West errors, for rows in time order.

With Bartlett's weights, Σⱼ (1 − |j|/(L + 1)) Σₜ sₜ sₜ₊ⱼ' equals Σ m m' / (L + 1), where m runs over the sums
of L + 1 neighbouring scores, padded with zeros at both ends. The cost so does not grow with the lag L.
"""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from linmod.arrays import Matrix
from linmod.fit import Fit
from linmod.inference.rowwise import copies, pieces, score_factors
from linmod.rows import Rows

_REPEATED_ROWS = 1 << 15


@dataclass(frozen=True, eq=False)
class _Run:
    """Consecutive scores, one in each column. Adding two joins them."""

    lag: int
    inside: Matrix  # Σ m m' over the windows that lie within the run
    head: Matrix  # the first and the last `lag` scores
    tail: Matrix

    @staticmethod
    def of(scores: Matrix, lag: int) -> _Run:
        return _Run(lag, _window_products(scores, lag), scores[:, :lag].copy(), _last(scores, lag).copy())

    def __add__(self, other: _Run) -> _Run:
        across = _window_products(np.hstack([self.tail, other.head]), self.lag)
        head, tail = np.hstack([self.head, other.head]), np.hstack([self.tail, other.tail])
        return _Run(self.lag, self.inside + across + other.inside, head[:, : self.lag], _last(tail, self.lag))


def _last(scores: Matrix, count: int) -> Matrix:
    return scores[:, max(scores.shape[1] - count, 0) :]


def _window_products(scores: Matrix, lag: int) -> Matrix:
    running = np.cumsum(scores, axis=1)
    sums = running[:, lag:].copy()
    sums[:, 1:] -= running[:, : -lag - 1]
    return np.asarray(np.dot(sums, sums.T))


def _batch_run(lag: int, rows: Rows) -> _Run:
    inverse, counts = rows.solution.shifted_inverse, copies(rows)
    factors, run = score_factors(rows), _Run.of(np.zeros((rows.solution.rank, 0)), lag)
    for part, matrix in pieces(rows.matrix, 2 * len(inverse), least=max(4 * lag, 1024)):
        scores = matrix.times(inverse)
        scores *= factors[part]
        run += _Run.of(scores, lag) if counts is None else _repeated(scores, counts[part], lag)
    return run


def _repeated(scores: Matrix, counts: Matrix, lag: int) -> _Run:
    """The run in which each score comes `counts` times. Copies beyond a window's length only add equal windows."""
    written = np.minimum(counts, lag + 1).astype(np.intp)
    step = max(_REPEATED_ROWS // max(int(written.max()), 1), 1)
    parts = (slice(start, start + step) for start in range(0, len(counts), step))
    run = reduce(_Run.__add__, (_Run.of(scores[:, part].repeat(written[part], axis=1), lag) for part in parts))
    return _Run(lag, run.inside + (lag + 1) ** 2 * (scores * (counts - written)) @ scores.T, run.head, run.tail)


def newey_west_middle(fit: Fit, lag: int) -> Matrix:
    padding = _Run.of(np.zeros((fit.solution.rank, lag)), lag)
    return (padding + fit.fold(partial(_batch_run, lag), _Run.__add__) + padding).inside / (lag + 1)
