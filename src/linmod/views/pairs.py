"""Every pair of some columns of the data, in one pass."""

import itertools
from collections.abc import Sequence

import numpy as np

from linmod.data.source import Batch, Source
from linmod.formula.values import numbers
from linmod.views.clouds import Cloud, Scatter
from linmod.views.passes import add_each

_CELLS, _BARS = 72, 20


def pair_clouds(source: Source, names: Sequence[str]) -> dict[tuple[int, int], Cloud]:
    """Column i against each later column j. The bins of (i, i) are that column's histogram."""
    pairs = list(itertools.combinations_with_replacement(range(len(names)), 2))

    def task(batch: Batch) -> list[Cloud]:
        columns = [np.asarray(numbers(batch[name])) for name in names]
        positions = batch.start + np.arange(batch.size)
        scatters = (Scatter(columns[i], columns[j], shape=(_BARS, 2) if i == j else (_CELLS, _CELLS)) for i, j in pairs)
        return [Cloud.of(scatter, positions, None, np.empty(0, dtype=np.intp)) for scatter in scatters]

    return dict(zip(pairs, source.fold(names, task, add_each), strict=True))
