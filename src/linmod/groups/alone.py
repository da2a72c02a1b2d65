"""The ordinary fit, for each group that could not be fitted together with others."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import add
from typing import Any

import numpy as np
import polars as pl

from linmod.arrays import Indices, Mask
from linmod.data.frame import FrameSource
from linmod.data.source import Batch, Source
from linmod.data.stores import owned_source
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.groups.blocks import in_groups
from linmod.groups.keys import Groups, Numbering
from linmod.groups.results import Fits
from linmod.groups.rows import LargeGroup, batch_at, frame_at
from linmod.inference import coefficients
from linmod.inference.measures import Glance, glance

_ROW = "(row)"
_HELD_CELLS = 8_000_000


def fit_alone(
    fit_rows: Callable[[Source, str | None], Fit], groups: Iterator[tuple[int, Source, str | None]]
) -> tuple[list[Fits], dict[int, str]]:
    """The fits, and the error of each group that has none."""
    alike: dict[tuple[str, ...], list[tuple[Any, ...]]] = {}
    failures = {}
    for group, rows, id in groups:
        try:
            fit = fit_rows(rows, id)
        except LinmodError as error:
            failures[group] = str(error)
            continue
        table = coefficients.tidy(fit)
        found = group, table["estimate"], table["std_error"], float(fit.covariance.df), fit.tally.used, glance(fit)
        alike.setdefault(fit.design.names, []).append(found)
    fits = []
    for names, each in alike.items():
        numbers, estimate, std_error, df, used, measures = map(np.array, zip(*each, strict=True))
        fits.append(Fits(numbers, names, estimate, std_error, df, used, Glance._make(measures.T)))
    return fits, failures


def each_group(
    source: Source, columns: list[str], id: str | None, groups: Groups, wanted: Mask
) -> Iterator[tuple[int, Source, str | None]]:
    """Each wanted group, its rows, and the column that names them as they are named in the whole data."""
    numbering, _, sizes, starts = groups
    cells = sizes * (len(columns) + 2)
    is_large = wanted & (cells > _HELD_CELLS) & (not isinstance(source, FrameSource))
    for group in np.flatnonzero(is_large).tolist():
        first_row = batch_at(source, columns, starts[[group]], int(starts[group]))
        yield group, LargeGroup(source, numbering, group, first_row), id

    wanted = wanted & ~is_large
    loads = (cells * wanted).cumsum() // _HELD_CELLS
    for load in np.unique(loads[wanted]):
        chosen = wanted & (loads == load)
        pieces = source.fold(numbering.columns, partial(_rows_of, numbering, chosen), add)
        owners, positions = np.concatenate(pieces, axis=1)
        positions = positions[in_groups(owners, numbering.count)[0]]
        names = pl.Series(positions + 1) if id is None else source.take([id], positions).to_series()
        frame, start = pl.DataFrame([*frame_at(source, columns, positions), names.alias(_ROW)]), 0
        for group, size in zip(np.flatnonzero(chosen).tolist(), sizes[chosen].tolist(), strict=True):
            yield group, owned_source(frame.slice(start, size)), _ROW
            start += size


def _rows_of(numbering: Numbering, chosen: Mask, batch: Batch) -> list[Indices]:
    groups = numbering.of(batch)
    places = np.flatnonzero(chosen[groups])
    return [np.array([groups[places], batch.start + places])]
