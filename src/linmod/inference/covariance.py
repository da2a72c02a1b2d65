"""Robust covariances. Each is K middle K', where an estimator gives only the middle, from the rows' scores.

A row's score is precision · residual · K'x. A row with a frequency counts as that many rows.
"""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linmod.arrays import Indices, Matrix, Vector
from linmod.design.request import with_roles
from linmod.errors import LinmodError, choose
from linmod.fit import Covariance, Fit
from linmod.formula.tree import Name, Node, deparse
from linmod.inference.grouping import Grouping
from linmod.inference.newey_west import newey_west_middle
from linmod.inference.options import check_count
from linmod.inference.rowwise import assembled, cross_parts, or_ones, scaled, score_factors, sums_by_group
from linmod.rows import Rows
from linmod.solver.dense import MOST_COMPILED
from linmod.solver.layout import add_parts
from linmod.threads import serial_blas

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster", "newey-west")
MAX_LAG = 10_000
FULL_LEVERAGE = 1 - 1e-10

LEVERAGE_POWER = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}  # each squared residual is divided by (1 − h) to this
_FEW_CLUSTERS = 1000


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
        check_count("lag", lag, 0, MAX_LAG)
    return kind


def default_lag(nobs: Any) -> Any:
    """Newey and West's rule of thumb, to be rounded down."""
    return np.minimum(4 * (nobs / 100) ** (2 / 9), nobs - 1)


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
        middle, count = _clustered_middle(fit, cluster)
        scale = float(cluster_scale(kind, nobs, df, count))
        by = "" if isinstance(cluster, Name) and cluster.name == "(cluster)" else f" by {deparse(cluster)}"
        name = f"clustered{by} ({count:,} clusters{', HC0' * (kind == 'HC0')})"
        return Covariance(scale, count - 1, middle, name, options)
    scale = float(independent_scale(kind, nobs, df))
    if kind == "newey-west":
        lags = int(default_lag(nobs) if lag is None else lag)
        if lags >= nobs:
            raise LinmodError(f"lag is {lags:,}, but there are only {nobs:,} observations. Use a shorter lag.")
        return Covariance(scale, df, newey_west_middle(fit, lags), f"Newey-West (lag {lags})", options)
    return Covariance(scale, df, _independent_middle(fit, LEVERAGE_POWER[kind]), kind, options)


def _clustered_middle(fit: Fit, cluster: Node) -> tuple[Matrix, int]:
    """Σ s s' over the clusters' summed scores s, and how many clusters have an observation."""

    def summed_scores(rows: Rows, groups: Indices, count: int) -> Matrix:
        return sums_by_group(rows.matrix, scaled(rows.residuals, rows.selection.weights), groups, count)

    keys, sums = Grouping.of(fit, "cluster", cluster).sums(fit, summed_scores)
    if len(keys) < 2:
        raise LinmodError(f"all the rows used are in one cluster of {deparse(cluster)}. Use a finer grouping.")
    # On a long, narrow product, waking BLAS's threads costs more than they save.
    with serial_blas() if len(keys) > _FEW_CLUSTERS and len(sums) <= MOST_COMPILED else nullcontext():
        scores = fit.solution.shifted_inverse.T @ sums
        return scores @ scores.T, len(keys)


def _independent_middle(fit: Fit, power: int) -> Matrix:
    """Σ score score' / (1 − h)^power."""
    solution = fit.solution
    if not solution.rank:
        return np.zeros((0, 0))
    pooled = solution.rss / max(fit.df_residual, 1) or 1.0  # the unit of the weights, so that no product overflows
    is_exact = not solution.rss

    def weights(rows: Rows) -> Vector:
        squares, selection = score_factors(rows) ** 2 / pooled, rows.selection
        if power:
            with np.errstate(divide="ignore", invalid="ignore"):
                squares /= (1 - rows.leverage) ** power
            # A row of leverage 1 is fitted exactly and shows nothing of its variance, so it gets the pooled one.
            if (alone := rows.leverage > FULL_LEVERAGE).any():
                squares[alone] = 0.0 if is_exact else or_ones(selection.precision, rows)[alone]
        return scaled(squares, selection.frequencies)

    cross, whiten = assembled(
        fit, fit.fold(lambda rows: cross_parts(solution, rows.matrix, weights(rows), []), add_parts)
    )
    return pooled * (whiten.T @ cross @ whiten)
