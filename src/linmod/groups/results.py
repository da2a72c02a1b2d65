"""The fitted groups, and their two tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from linmod.arrays import Indices, Mask, Matrix, Vector
from linmod.data.output import frame_of
from linmod.errors import listing
from linmod.groups.keys import Groups, sorting_order
from linmod.inference.coefficients import t_table
from linmod.inference.distributions import check_level
from linmod.inference.measures import Glance
from linmod.threads import CORES, ordered_map

_COUNTS = ("df", "df_residual", "nobs", "left_out")
_ESTIMATES_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class Fits:
    """Groups that have the same coefficients. The first axis of each array runs over them."""

    groups: Indices
    names: tuple[str, ...]
    estimate: Matrix
    std_error: Matrix
    df: Vector  # of the t tests
    used: Indices
    measures: Glance  # of arrays

    def only(self, chosen: Mask) -> Fits:
        if chosen.all():
            return self
        estimates = self.estimate[chosen], self.std_error[chosen], self.df[chosen]
        measures = Glance._make(np.asarray(values)[chosen] for values in self.measures)
        return Fits(self.groups[chosen], self.names, *estimates, self.used[chosen], measures)


@dataclass(frozen=True, eq=False)
class Results:
    """All groups in the order of their keys, with their coefficients laid end to end."""

    formula: str
    errors: str  # the kind of standard errors
    by: Sequence[str]  # the names of the keys
    keys: pl.DataFrame
    starts: Indices  # the position of each group's first row
    owners: Indices  # each coefficient's group
    terms: pl.Series
    estimate: Vector
    std_error: Vector
    df: Vector  # by group, like the next two
    measures: Mapping[str, Vector]
    reasons: pl.Series

    def glance(self) -> pl.DataFrame:
        """Without the keys."""
        return frame_of({**self.measures, "reason": self.reasons}).cast(dict.fromkeys(_COUNTS, pl.Int64))

    def tidy(self, level: float, groups: int | None = None) -> pl.DataFrame:
        """Of the first groups, or of all. Without the keys, which `owners` gives."""
        check_level(level)
        owners = self.owners if groups is None else self.owners[self.owners < groups]
        df = np.nan_to_num(self.df, nan=-1.0)[owners]
        order = np.argsort(df, kind="stable")
        # A quantile of t costs far more than the rest of a row, so the rows that share one go together.
        edges = np.union1d(np.flatnonzero(np.diff(df[order])) + 1, np.arange(0, len(df), _ESTIMATES_AT_ONCE))
        pieces = np.split(order, edges[1:])

        def table(rows: Indices) -> dict[str, Vector]:
            return t_table(self.estimate[rows], self.std_error[rows], df[rows[0]] if len(rows) else 0, level)

        columns: dict[str, Vector] = defaultdict(lambda: np.empty(len(df)))
        run = ordered_map if CORES > 1 and len(df) > _ESTIMATES_AT_ONCE else map
        for rows, piece in zip(pieces, run(table, pieces), strict=True):
            for name, values in piece.items():
                columns[name][rows] = values
        reasons = _picked(self.reasons, np.where(np.isnan(columns["p_value"]), owners, np.nan))
        return frame_of({"term": self.terms[: len(df)], **columns, "reason": reasons})


def assemble(
    formula: str, errors: str, by: Sequence[str], groups: Groups, fits: Sequence[Fits], failures: Mapping[int, str]
) -> Results:
    """A group that failed gets the terms that most groups have, with nulls."""
    count, order = groups.keys.height, sorting_order(groups.keys)
    place_of = np.argsort(order)
    names = list(max(fits, key=lambda each: len(each.groups)).names)
    widths = np.full(count, len(names))
    for each in fits:
        widths[place_of[each.groups]] = len(each.names)
    offsets, owners = widths.cumsum() - widths, np.repeat(np.arange(count), widths)

    terms = np.arange(len(owners)) - offsets[owners]
    estimate, std_error = np.full((2, len(owners)), np.nan)
    measures = {name: np.full(count, np.nan) for name in Glance._fields}
    df, left_out = np.full(count, np.nan), groups.sizes[order]
    reasons = dict(failures)
    for each in fits:
        places, columns = place_of[each.groups], np.arange(len(each.names))
        rows = offsets[places, None] + columns
        estimate[rows], std_error[rows], terms[rows] = each.estimate, each.std_error, len(names) + columns
        df[places] = each.df
        left_out[places] -= each.used
        for values, own in zip(measures.values(), each.measures, strict=True):
            values[places] = own
        names += each.names
        reasons |= _reasons(each)

    worded = np.full(count, np.nan)
    worded[place_of[list(reasons)]] = np.arange(len(reasons))
    return Results(
        formula,
        errors,
        by,
        groups.keys[order],
        groups.starts[order],
        owners,
        _picked(pl.Series(names, dtype=pl.String), terms),
        estimate,
        std_error,
        df,
        {**measures, "left_out": left_out},
        _picked(pl.Series(list(reasons.values()), dtype=pl.String), worded),
    )


def _picked(texts: pl.Series, places: Indices | Vector) -> pl.Series:
    """Null where the place is NaN."""
    return texts[pl.Series(places, nan_to_null=True).cast(pl.UInt32)]


def _reasons(fits: Fits) -> dict[int, str]:
    """Why a group that was fitted has nulls among its coefficients, errors or tests."""
    is_aliased = np.isnan(fits.estimate)
    is_saturated = np.equal(fits.measures.df_residual, 0)
    no_errors = (np.isnan(fits.std_error) & ~is_aliased).any(axis=1) & ~is_saturated
    no_tests = ((fits.std_error == 0) & (fits.estimate == 0)).any(axis=1)
    signs = np.column_stack([is_aliased, is_saturated, no_errors, no_tests])
    affected = np.flatnonzero(signs.any(axis=1))
    patterns = [signs[group].tobytes() for group in affected.tolist()]
    worded = {pattern: _word(fits.names, np.frombuffer(pattern, dtype=bool)) for pattern in set(patterns)}
    return dict(zip(fits.groups[affected].tolist(), map(worded.__getitem__, patterns), strict=True))


def _word(names: Sequence[str], signs: Mask) -> str:
    aliased = [name for name, sign in zip(names, signs[: len(names)], strict=True) if sign]
    causes = (
        f"aliased (constant, or determined by earlier columns): {listing(aliased)}",
        "no residual degrees of freedom",
        "too few rows or clusters for these standard errors",
        "a perfect fit",
    )
    return "; ".join(cause for cause, holds in zip(causes, [aliased, *signs[len(names) :]], strict=True) if holds)
