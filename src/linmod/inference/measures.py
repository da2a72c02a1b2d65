"""Measures of the whole fit."""

import math
from typing import NamedTuple

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.fit import Fit
from linmod.inference.distributions import f_p_value


class Glance(NamedTuple):
    """NaN where a measure is undefined."""

    r_squared: float
    adj_r_squared: float
    r_squared_centered: float
    sigma: float
    statistic: float
    df: int
    p_value: float
    log_lik: float
    aic: float
    bic: float
    deviance: float
    df_residual: int
    nobs: int


def explained_squares(fit: Fit) -> float:
    """About the mean if there is an intercept, and otherwise, as in R, about zero."""
    effects = fit.solution.effects[int(fit.design.layout.intercept) :]
    return float(effects @ effects)


def log_likelihood(rss: float, nobs: float, log_weights: float) -> float:
    """Of normal errors, at the maximum: (Σ log w − n (log(2π rss / n) + 1)) / 2."""
    return (log_weights - nobs * (math.log(2 * math.pi * rss / nobs) + 1)) / 2 if rss > 0 else math.inf


def overall_f(fit: Fit) -> float:
    """The Wald statistic for all coefficients but the intercept. In the whitened basis they are the effects."""
    first, covariance = int(fit.design.layout.intercept), fit.covariance
    effects = fit.solution.effects[first:]
    if not len(effects) or not has_signal(fit):
        return math.nan
    return wald_f(effects, None if covariance.middle is None else covariance.middle[first:, first:], covariance.scale)


def wald_f(distances: Vector, middle: Matrix | None, scale: float) -> float:
    """d' (scale · middle)⁻¹ d / q. NaN if `middle` is singular, as with more restrictions than clusters."""
    if middle is None:
        return _ratio(float(distances @ distances) / len(distances), scale)
    if not np.isfinite(middle).all():
        return math.nan
    variances, directions = np.linalg.eigh(middle)
    if variances[0] <= 1e-12 * variances[-1]:
        return math.nan
    return _ratio(float(((distances @ directions) ** 2 / variances).mean()), scale)


def has_signal(fit: Fit) -> bool:
    """False for a constant response that is fitted exactly, where an F test would divide rounding by rounding."""
    return varies(fit) or not fit.is_perfect


def glance(fit: Fit) -> Glance:
    rss, nobs, rank, first = fit.solution.rss, fit.nobs, fit.solution.rank, int(fit.design.layout.intercept)
    explained, df = explained_squares(fit), rank - first
    unexplained = _ratio(rss, explained + rss) if varies(fit) or not first else math.nan
    statistic = overall_f(fit)
    log_lik = log_likelihood(rss, nobs, fit.tally.log_weights)
    return Glance(
        r_squared=_ratio(explained, explained + rss) if unexplained > 0.5 else 1 - unexplained,
        adj_r_squared=1 - unexplained * (nobs - first) / fit.df_residual if fit.df_residual else math.nan,
        r_squared_centered=1 - rss / fit.totals.centered_squares if varies(fit) else math.nan,
        sigma=fit.sigma,
        statistic=statistic,
        df=df,
        p_value=float(f_p_value(statistic, df, fit.covariance.df)),
        log_lik=log_lik,
        aic=2 * (rank + 1) - 2 * log_lik,
        bic=math.log(nobs) * (rank + 1) - 2 * log_lik,
        deviance=rss,
        df_residual=fit.df_residual,
        nobs=nobs,
    )


def varies(fit: Fit) -> bool:
    """Whether the response differs between rows by more than rounding."""
    return fit.totals.centered_squares > 1e-31 * fit.totals.weight * fit.totals.mean**2


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.inf if top > 0 else math.nan
