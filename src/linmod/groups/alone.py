"""The ordinary fit, for each group that could not be fitted together with others."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from linmod.arrays import Vector
from linmod.data.source import Source
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.groups.results import Fits
from linmod.inference import coefficients
from linmod.inference.measures import Glance, glance


class _One(NamedTuple):
    group: int
    estimate: Vector
    std_error: Vector
    df: float
    used: int
    measures: Glance


def fit_alone(
    fit_rows: Callable[[Source, str | None], Fit], groups: Iterator[tuple[int, Source, str | None]]
) -> tuple[list[Fits], dict[int, str]]:
    """The fits, and the error of each group that has none."""
    alike: dict[tuple[str, ...], list[_One]] = {}
    failures = {}
    for group, rows, id in groups:
        try:
            fit = fit_rows(rows, id)
        except LinmodError as error:
            failures[group] = str(error)
            continue
        table = coefficients.tidy(fit)
        one = _One(group, table["estimate"], table["std_error"], fit.covariance.df, fit.tally.used, glance(fit))
        alike.setdefault(fit.design.names, []).append(one)
    return [_stacked(names, ones) for names, ones in alike.items()], failures


def _stacked(names: tuple[str, ...], ones: list[_One]) -> Fits:
    groups, estimate, std_error, df, used, measures = map(np.array, zip(*ones, strict=True))
    by_name = dict(zip(Glance._fields, measures.T, strict=True))
    return Fits(groups, names, estimate, std_error, df.astype(np.float64), used, by_name)
