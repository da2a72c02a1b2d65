"""Robust covariances. Each is K middle K', where an estimator gives only the middle, from the rows' scores.

A row's score is precision · residual · K'x. A row with a frequency counts as that many rows.
"""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from operator import add
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linmod.arrays import Matrix, Vector
from linmod.errors import LinmodError, choose
from linmod.fit import Covariance, Fit
from linmod.fitting import with_roles
from linmod.formula.tree import Name, Node, deparse
from linmod.inference.scores import pieces, score_factors
from linmod.rows import Rows
from linmod.solver.matrix import add_parts
from linmod.solver.solution import Solution

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster", "newey-west")
MAX_LAG = 10_000
FULL_LEVERAGE = 1 - 1e-10

LEVERAGE_POWER = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}  # each squared residual is divided by (1 − h) to this
_CROSS_CONDITION = 1e5  # beyond this, cross-products of the columns would lose too many digits


def with_covariance(fit: Fit, vcov: str | None = None, lag: int | None = None) -> Fit:
    """The fit with this covariance, clustered if its request names a cluster.

    `with_covariance(refit, **fit.covariance.options)` treats a refit as the original was.
    """
    cluster = fit.design.request.cluster
    if vcov is None and lag is None and cluster is None and fit.covariance.middle is None:
        return fit
    return replace(fit, covariance=_estimate(fit, vcov, cluster, lag))


def covariance_of(fit: Fit, vcov: str | None = None, cluster: Any = None, lag: int | None = None) -> Covariance:
    """The covariance that these options alone describe, or the fit's own if there are none."""
    if vcov is None and cluster is None and lag is None:
        return fit.covariance
    if cluster is None:
        return _estimate(fit, vcov, None, lag)
    request, source = with_roles(fit.design.request, fit.source, cluster=cluster)
    return _estimate(replace(fit, data=source), vcov, request.cluster, lag)


def checked_kind(vcov: object, is_clustered: bool, lag: object) -> str:
    """Which of `KINDS` the options ask for. Options that contradict each other are an error."""
    implied = "cluster" if is_clustered else "classical" if lag is None else "newey-west"
    kind = implied if vcov is None else choose("vcov", vcov, KINDS)
    if is_clustered and kind not in ("cluster", "HC0", "HC1"):
        raise LinmodError(f"clustered errors are of type HC1 or HC0, not {kind}. Leave out vcov or cluster.")
    if kind == "cluster" and not is_clustered:
        raise LinmodError("clustered errors need the groups. Name their column with cluster.")
    if lag is not None:
        if kind != "newey-west":
            raise LinmodError(f"lag belongs to newey-west errors, not to {kind} ones. Leave one of them out.")
        if isinstance(lag, bool) or not isinstance(lag, Integral) or not 0 <= int(lag) <= MAX_LAG:
            raise LinmodError(f"lag must be a whole number from 0 to {MAX_LAG:,}, not {lag!r}.")
    return kind


def independent_scale(kind: str, nobs: ArrayLike, df: ArrayLike) -> Vector:
    """The small-sample factor of HC0 to HC3, for one fit or many. NaN where there are no residuals to estimate from."""
    factor = np.divide(nobs, np.maximum(df, 1)) if kind == "HC1" else 1.0
    return np.where(np.greater(df, 0), factor, np.nan)


def cluster_scale(kind: str, nobs: ArrayLike, df: ArrayLike, clusters: ArrayLike) -> Vector:
    """The small-sample factor of clustered errors, which are HC1 unless `kind` is HC0. NaN for a single cluster."""
    between = np.divide(clusters, np.where(np.greater(clusters, 1), np.subtract(clusters, 1), np.nan))
    scale: Vector = between * independent_scale("HC0" if kind == "HC0" else "HC1", np.subtract(nobs, 1), df)
    return scale


def _estimate(fit: Fit, vcov: str | None, cluster: Node | None, lag: int | None) -> Covariance:
    kind = checked_kind(vcov, cluster is not None, lag)
    if kind == "classical":
        return Covariance.classical(fit.solution, fit.tally)
    given = {"vcov": vcov and kind, "lag": None if lag is None else int(lag)}
    options = {name: value for name, value in given.items() if value is not None}
    nobs, df = fit.nobs, fit.df_residual
    if cluster is not None:
        from linmod.inference.clusters import clustered_middle

        middle, count = clustered_middle(fit, cluster)
        scale = float(cluster_scale(kind, nobs, df, count))
        by = "" if isinstance(cluster, Name) and cluster.name == "(cluster)" else f" by {deparse(cluster)}"
        name = f"clustered{by} ({count:,} clusters{', HC0' * (kind == 'HC0')})"
        return Covariance(scale, count - 1, middle, name, options)
    scale = float(independent_scale(kind, nobs, df))
    if kind == "newey-west":
        from linmod.inference.serial import newey_west_middle

        lags = min(int(4 * (nobs / 100) ** (2 / 9)), nobs - 1) if lag is None else int(lag)
        if lags >= nobs:
            raise LinmodError(f"lag is {lags:,}, but there are only {nobs:,} observations. Use a shorter lag.")
        return Covariance(scale, df, newey_west_middle(fit, lags), f"Newey-West (lag {lags})", options)
    return Covariance(scale, df, _independent_middle(fit, LEVERAGE_POWER[kind]), kind, options)


def _independent_middle(fit: Fit, power: int) -> Matrix:
    """Σ score score' / (1 − h)^power."""
    pooled = fit.solution.rss / max(fit.df_residual, 1)

    def weights(rows: Rows) -> Vector:
        squares, selection = score_factors(rows) ** 2, rows.selection
        if power:
            # A row of leverage 1 is fitted exactly and shows nothing of its variance, so it gets the pooled one.
            alone = rows.leverage > FULL_LEVERAGE
            if alone.any():
                precision = 1.0 if selection.precision is None else selection.precision
                squares = np.where(alone, pooled * precision, squares / np.where(alone, 1, 1 - rows.leverage) ** power)
            else:
                squares /= (1 - rows.leverage) ** power
        return squares if selection.frequencies is None else squares * selection.frequencies

    return _whitened_cross(fit, weights)


def _whitened_cross(fit: Fit, weights: Callable[[Rows], Vector]) -> Matrix:
    """K'X' diag(weights) X K: from the columns' cross-products where that is exact enough, since it is faster."""
    inverse = fit.solution.shifted_inverse
    if not fit.solution.rank:
        return np.zeros((0, 0))
    if _condition(fit.solution) < _CROSS_CONDITION:
        parts = fit.fold(lambda rows: rows.matrix.cross(weights(rows)), add_parts)
        return inverse.T @ fit.design.layout.assemble(parts) @ inverse

    def task(rows: Rows) -> Matrix:
        total, roots = np.zeros((inverse.shape[1],) * 2), np.sqrt(weights(rows))
        for part, matrix in pieces(rows.matrix):
            scaled = matrix.times(inverse) * roots[part]
            total += scaled @ scaled.T
        return total

    middle: Matrix = fit.fold(task, add)
    return middle


def _condition(solution: Solution) -> float:
    """The largest variance inflation among the shifted columns."""
    inverse, triangle = solution.shifted_inverse, solution.triangle
    return float((np.einsum("jk,jk->j", inverse, inverse) * np.einsum("kj,kj->j", triangle, triangle)).max())
