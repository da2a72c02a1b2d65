"""Are the errors correlated in time, or within groups?"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from linmod.diagnostics.findings import ALARM_LEVEL, Status
from linmod.diagnostics.products import copies
from linmod.diagnostics.serial import durbin_watson, observed_column
from linmod.fit import Fit
from linmod.formula.values import Factor, numbers
from linmod.inference.distributions import f_p_value
from linmod.rows import Rows

NOTABLE, SERIOUS = 1.1, 1.35  # how many times the standard error of a mean is misjudged


@dataclass(frozen=True)
class Dependence:
    column: str
    correlation: float  # of successive residuals, or of two in one group
    p_value: float
    widening: float  # what it does to the standard error of a mean
    groups: int = 0  # none for an order

    @property
    def status(self) -> Status:
        factor = max(self.widening, 1 / self.widening)
        return (
            "ok" if not self.p_value < ALARM_LEVEL or factor < NOTABLE else "warning" if factor < SERIOUS else "problem"
        )


def in_time(fit: Fit, order: str) -> Dependence:
    test = durbin_watson(fit, order)
    rho = min(max(test.autocorrelation, -0.999), 0.999)
    return Dependence(order, test.autocorrelation, test.p_value, math.sqrt((1 + rho) / (1 - rho)))


def in_groups(fit: Fit, cluster: str) -> Dependence | None:
    """A one-way analysis of variance of the residuals. None if there is one group, or one row in each."""

    def totals(table: pl.DataFrame) -> pl.DataFrame:
        return table.group_by("group", maintain_order=True).sum()

    def task(rows: Rows) -> list[pl.DataFrame]:
        value = observed_column(rows, cluster, "cluster")
        counts = np.ones(rows.selection.size) if (given := copies(rows)) is None else given
        keys = value.codes if isinstance(value, Factor) else numbers(value)
        table = totals(pl.DataFrame({"group": keys, "count": counts, "sum": counts * rows.weighted_residuals}))
        table = table.filter(pl.col("count") > 0)
        if isinstance(value, Factor):
            table = table.with_columns(pl.Series("group", value.levels, pl.String).gather(table["group"]))
        return [table] if len(table) else []

    def merge(first: list[pl.DataFrame], second: list[pl.DataFrame]) -> list[pl.DataFrame]:
        parts = first + second  # they wait until they outweigh the first, so that the work stays linear
        return [totals(pl.concat(parts))] if parts and sum(map(len, parts)) > 3 * len(parts[0]) else parts

    table = totals(pl.concat(fit.fold(task, merge, [cluster])))
    counts, sums, groups, n = table["count"].to_numpy(), table["sum"].to_numpy(), len(table), fit.nobs
    df_within = min(fit.df_residual, n - 1) - (groups - 1)
    if groups < 2 or n == groups:
        return None
    df_within = df_within if df_within > 0 else n - groups
    of_groups, crowding = float((sums**2 / counts).sum()), float(counts @ counts) / n
    between = max(of_groups - float(sums.sum()) ** 2 / n, 0.0) / (groups - 1)
    within = max(fit.solution.rss - of_groups, 1e-16 * fit.solution.rss) / (n - groups)
    size = (n - crowding) / (groups - 1)
    correlation = max((between - within) / (between + (size - 1) * within), 0.0)
    p_value = float(f_p_value(between / within, groups - 1, df_within))
    return Dependence(cluster, correlation, p_value, math.sqrt(1 + (crowding - 1) * correlation), groups)
