"""Measures of the whole fit."""

import math
from typing import Any, NamedTuple

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.fit import Fit, Totals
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


def log_likelihood(rss: Any, nobs: Any, log_weights: Any) -> Any:
    """Of normal errors, at the maximum: (Σ log w − n (log(2π rss / n) + 1)) / 2."""
    with np.errstate(divide="ignore"):
        return (log_weights - nobs * (np.log(2 * np.pi * rss / nobs) + 1)) / 2


def information(rss: Any, rank: Any, nobs: Any, log_weights: Any, penalty: Any = 2) -> Any:
    """R's `AIC()`, or `BIC()` for a penalty of log n. The variance counts as a parameter."""
    return penalty * (rank + 1) - 2 * log_likelihood(rss, nobs, log_weights)


def overall_f(fit: Fit) -> float:
    """The Wald statistic for all coefficients but the intercept. In the whitened basis they are the effects."""
    first, covariance = int(fit.design.layout.intercept), fit.covariance
    effects = fit.solution.effects[first:]
    if not len(effects) or (fit.is_perfect and not varies(fit)):  # the latter would divide rounding by rounding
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


def glance(fit: Fit) -> Glance:
    measures = glances(
        explained=np.float64(explained_squares(fit)),
        rss=np.float64(fit.solution.rss),
        totals=fit.totals,
        nobs=np.int64(fit.nobs),
        log_weights=fit.tally.log_weights,
        rank=np.int64(fit.solution.rank),
        first=int(fit.design.layout.intercept),
        statistic=overall_f(fit),
        df_tests=fit.covariance.df,
    )
    return Glance._make(np.asarray(measure).item() for measure in measures)


def glances(
    explained: Any,
    rss: Any,
    totals: Totals,
    nobs: Any,
    log_weights: Any,
    rank: Any,
    first: int,
    statistic: Any,
    df_tests: Any,
) -> Glance:
    """Of one fit from NumPy numbers, or of many from arrays. `first` counts intercepts, and `statistic` is F."""
    df, df_residual, does_vary = rank - first, nobs - rank, _varies(totals)
    spare, log_lik = _only_if(df_residual > 0, df_residual), log_likelihood(rss, nobs, log_weights)
    statistic = _only_if(does_vary | ((not first) & (rss > 0)), statistic)
    with np.errstate(divide="ignore", invalid="ignore"):
        unexplained = _only_if(does_vary | (not first), rss / (explained + rss))
        return Glance(
            r_squared=np.where(unexplained > 0.5, explained / (explained + rss), 1 - unexplained),
            adj_r_squared=1 - unexplained * (nobs - first) / spare,
            r_squared_centered=_only_if(does_vary, 1 - rss / totals.centered_squares),
            sigma=np.sqrt(rss / spare),
            statistic=statistic,
            df=df,
            p_value=f_p_value(statistic, df, df_tests),
            log_lik=log_lik,
            aic=2 * (rank + 1) - 2 * log_lik,
            bic=np.log(nobs) * (rank + 1) - 2 * log_lik,
            deviance=rss,
            df_residual=df_residual,
            nobs=nobs,
        )


def varies(fit: Fit) -> bool:
    """Whether the response differs between rows by more than rounding."""
    return _varies(fit.totals)


def _varies(totals: Totals) -> bool:
    return totals.centered_squares > 1e-31 * totals.weight * totals.mean**2


def _only_if(condition: Any, value: Any) -> Any:
    return np.where(condition, value, np.nan)


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.inf if top > 0 else math.nan
