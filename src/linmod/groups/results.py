"""The fitted groups, and their two tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from linmod.arrays import Indices, Mask, Matrix, Vector
from linmod.data.output import frame_of
from linmod.errors import listing
from linmod.groups.keys import sorting_order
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
    measures: Mapping[str, Vector]  # the fields of `Glance`

    def only(self, chosen: Mask) -> "Fits":
        if chosen.all():
            return self
        estimates = self.estimate[chosen], self.std_error[chosen], self.df[chosen]
        measures = {name: values[chosen] for name, values in self.measures.items()}
        return Fits(self.groups[chosen], self.names, *estimates, self.used[chosen], measures)


@dataclass(frozen=True, eq=False)
class Results:
    """All groups in the order of their keys, with their coefficients laid end to end."""

    formula: str
    keys: pl.DataFrame
    starts: Indices  # the position of each group's first row
    owners: Indices  # each coefficient's group
    terms: pl.Series
    estimate: Vector
    std_error: Vector
    df: Vector  # by group
    measures: pl.DataFrame  # the columns of `glance`
    errors: str = "classical"  # the kind of standard errors

    def head(self, count: int) -> "Results":
        rows = slice(int(np.searchsorted(self.owners, count)))
        by_group = {name: getattr(self, name)[:count] for name in ("keys", "starts", "df", "measures")}
        by_row = {name: getattr(self, name)[rows] for name in ("owners", "terms", "estimate", "std_error")}
        return replace(self, **by_group, **by_row)

    def tidy(self, level: float) -> pl.DataFrame:
        """Without the keys, which `owners` gives."""
        check_level(level)
        df = np.nan_to_num(self.df, nan=-1.0)[self.owners]
        order = np.argsort(df, kind="stable")
        # A quantile of t costs far more than the rest of a row, so the rows that share one go together.
        edges = np.union1d(np.flatnonzero(np.diff(df[order])) + 1, np.arange(0, len(df), _ESTIMATES_AT_ONCE))
        pieces = np.split(order, edges[1:])

        def table(rows: Indices) -> dict[str, Vector]:
            return t_table(self.estimate[rows], self.std_error[rows], df[rows[0]] if len(rows) else 0, level)

        columns: dict[str, Vector] = {}
        run = ordered_map if CORES > 1 and len(df) > _ESTIMATES_AT_ONCE else map
        for rows, piece in zip(pieces, run(table, pieces), strict=True):
            for name, values in piece.items():
                if name not in columns:
                    columns[name] = np.empty(len(df))
                columns[name][rows] = values
        reasons = self.measures["reason"].gather(self.owners)
        frame = frame_of({"term": self.terms, **columns, "reason": reasons})
        return frame.with_columns(pl.when(pl.col("p_value").is_null()).then("reason"))


def assemble(
    formula: str, keys: pl.DataFrame, sizes: Indices, starts: Indices, fits: Sequence[Fits], failures: Mapping[int, str]
) -> Results:
    """A group that failed gets the terms that most groups have, with nulls."""
    count = keys.height
    order = sorting_order(keys)
    place_of = np.empty(count, dtype=np.intp)
    place_of[order] = np.arange(count)
    usual = max(fits, key=lambda each: len(each.groups)).names
    widths = np.full(count, len(usual))
    for each in fits:
        widths[place_of[each.groups]] = len(each.names)
    offsets, owners = widths.cumsum() - widths, np.repeat(np.arange(count), widths)

    names = list(usual)
    terms = np.arange(len(owners)) - offsets[owners]
    estimate, std_error = np.full((2, len(owners)), np.nan)
    measures = {name: np.full(count, np.nan) for name in Glance._fields}
    df, used = np.full(count, np.nan), np.zeros(count)
    reasons = {int(place_of[group]): reason for group, reason in failures.items()}
    for each in fits:
        places = place_of[each.groups]
        rows = offsets[places, None] + np.arange(len(each.names))
        estimate[rows], std_error[rows], terms[rows] = (
            each.estimate,
            each.std_error,
            len(names) + np.arange(len(each.names)),
        )
        df[places], used[places] = each.df, each.used
        for name, values in measures.items():
            values[places] = each.measures[name]
        names += each.names
        reasons |= _reasons(each, places)

    reason = pl.repeat(None, count, dtype=pl.String, eager=True)
    reason = reason.scatter(sorted(reasons), [reasons[place] for place in sorted(reasons)]) if reasons else reason
    table = frame_of({**measures, "left_out": sizes[order] - used, "reason": reason})
    table = table.cast(dict.fromkeys(_COUNTS, pl.Int64))
    term = pl.Series("term", names, pl.String).gather(terms)
    return Results(formula, keys[order], starts[order], owners, term, estimate, std_error, df, table)


def _reasons(fits: Fits, places: Indices) -> dict[int, str]:
    """Why a group that was fitted has nulls among its coefficients, errors or tests."""
    is_aliased = np.isnan(fits.estimate)
    is_saturated = fits.measures["df_residual"] == 0
    no_errors = (np.isnan(fits.std_error) & ~is_aliased).any(axis=1) & ~is_saturated
    no_tests = ((fits.std_error == 0) & (fits.estimate == 0)).any(axis=1)
    signs = np.column_stack([is_aliased, is_saturated, no_errors, no_tests])
    affected = np.flatnonzero(signs.any(axis=1))
    patterns = [signs[group].tobytes() for group in affected.tolist()]
    worded = {pattern: _word(fits.names, np.frombuffer(pattern, dtype=bool)) for pattern in set(patterns)}
    return dict(zip(places[affected].tolist(), map(worded.__getitem__, patterns), strict=True))


def _word(names: Sequence[str], signs: Mask) -> str:
    aliased = [name for name, sign in zip(names, signs[: len(names)], strict=True) if sign]
    causes = (
        f"aliased (constant, or determined by earlier columns): {listing(aliased)}",
        "no residual degrees of freedom",
        "too few rows or clusters for these standard errors",
        "a perfect fit",
    )
    return "; ".join(cause for cause, holds in zip(causes, [aliased, *signs[len(names) :]], strict=True) if holds)
