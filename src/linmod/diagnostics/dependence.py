"""Are the errors correlated in time, or within groups?"""

import math
from dataclasses import dataclass

import numpy as np

from linmod.arrays import Indices, Matrix
from linmod.design.request import expression_for
from linmod.diagnostics.findings import ALARM_LEVEL, Status
from linmod.diagnostics.serial import durbin_watson
from linmod.fit import Fit
from linmod.inference.distributions import f_p_value
from linmod.inference.grouping import Grouping
from linmod.inference.rowwise import copies, scaled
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
        if not self.p_value < ALARM_LEVEL or factor < NOTABLE:
            return "ok"
        return "warning" if factor < SERIOUS else "problem"


def in_time(fit: Fit, order: str) -> Dependence:
    test = durbin_watson(fit, order)
    rho = min(max(test.autocorrelation, -0.999), 0.999)
    return Dependence(order, test.autocorrelation, test.p_value, math.sqrt((1 + rho) / (1 - rho)))


def in_groups(fit: Fit, cluster: str) -> Dependence | None:
    """A one-way analysis of variance of the residuals. None if there is one group, or one row in each."""

    def totals(rows: Rows, groups: Indices, count: int) -> Matrix:
        counts = copies(rows)
        return np.array(
            [np.bincount(groups, each, count) for each in (counts, scaled(rows.weighted_residuals, counts))]
        )

    counts, sums = Grouping.of(fit, "cluster", expression_for(cluster, fit.source)).sums(fit, totals).sums
    groups, n = len(counts), fit.nobs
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
