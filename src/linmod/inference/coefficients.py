"""The coefficients, with their errors, tests and intervals."""

from typing import Any

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.fit import Covariance, Fit
from linmod.inference.distributions import t_critical, t_p_value


def estimates(fit: Fit) -> Vector:
    """NaN for an aliased column."""
    return _masked(fit, fit.solution.coefficients.copy())


def t_table(estimate: Vector, std_error: Vector, df: Any, level: float) -> dict[str, Vector]:
    """The columns that every table of estimates shares."""
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = estimate / std_error
    margin = t_critical(level, df) * std_error
    return {
        "estimate": estimate,
        "std_error": std_error,
        "statistic": statistic,
        "p_value": t_p_value(statistic, df),
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
    }


def tidy(fit: Fit, level: float = 0.95, covariance: Covariance | None = None) -> dict[str, Any]:
    covariance = covariance or fit.covariance
    std_error = _masked(fit, covariance.std_errors(fit.solution.inverse))
    return {"term": fit.design.names, **t_table(estimates(fit), std_error, covariance.df, level)}


def vcov(fit: Fit, covariance: Covariance | None = None) -> Matrix:
    matrix = (covariance or fit.covariance).of(fit.solution.inverse)
    return _masked(fit, _masked(fit, matrix).T)


def aliased(fit: Fit) -> dict[str, dict[str, float]]:
    """Each aliased column as a sum of kept ones."""
    names, solution = fit.design.names, fit.solution
    return {
        names[column]: {names[k]: float(f"{weights[k]:.12g}") for k in weights.nonzero()[0]}
        for column, weights in zip(solution.aliased, solution.dependencies.T, strict=True)
    }


def _masked(fit: Fit, values: Matrix) -> Matrix:
    if fit.solution.rank < fit.solution.width:
        values[fit.solution.aliased] = np.nan
    return values
