"""What a search compares models by."""

from typing import Any

import numpy as np
from scipy import special

from linmod.arrays import Vector

_SMALLEST_P = 1e-290
_FRACTION_DEPTH = 20

TITLES = {"aic": "AIC", "bic": "BIC", "adj_r_squared": "adjusted R²", "cp": "Cp", "press": "PRESS", "p": "p-value"}
ADJUSTMENTS = ("holm", "bonferroni", "fdr")


def adjusted_r_squared(rss: Any, rank: Any, nobs: float, total_variance: float) -> Any:
    return 1 - rss / (nobs - rank) / total_variance


def mallows_cp(rss: Any, rank: Any, nobs: float, variance: float) -> Any:
    """`variance` is the residual variance with all candidates in the model."""
    return rss / variance + 2 * rank - nobs


def partial_f(smaller_rss: Any, larger_rss: Any, df: Any, df_residual: Any) -> Vector:
    """Zero for a term with no degrees of freedom."""
    return np.asarray(
        np.maximum(smaller_rss - larger_rss, 0) / np.maximum(df, 1) / (larger_rss / df_residual) * (df > 0)
    )


def log_p_value(statistic: Vector, df: Any, df_residual: Any) -> Vector:
    """The log of F's upper tail, also where the tail itself underflows."""
    statistic, df, df_residual = np.broadcast_arrays(statistic, np.maximum(df, 1), df_residual)
    tail = special.fdtrc(df, df_residual, statistic)
    result = np.log(np.maximum(tail, _SMALLEST_P))
    if (far := tail < _SMALLEST_P).any():
        result[far] = _log_beta_tail(df_residual[far] / 2, df[far] / 2, statistic[far] * df[far] / df_residual[far])
    return np.asarray(result)


def _log_beta_tail(a: Vector, b: Vector, odds: Vector) -> Vector:
    """log Iₓ(a, b) at x = 1 / (1 + odds), by the continued fraction of DLMF 8.17.22, which is short this far out."""
    x, fraction = 1 / (1 + odds), np.ones(len(odds))
    for m in range(_FRACTION_DEPTH, 0, -1):
        fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / fraction
        fraction = 1 - (a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1)) / fraction
    return np.asarray(b * np.log(odds) - (a + b) * np.log1p(odds) - special.betaln(a, b) - np.log(a * fraction))


def multiplier(adjust: str | None, candidates: int, place: int) -> float:
    """What the p-value of the `place`-th most significant of the candidates is multiplied by."""
    factors = {None: 1, "bonferroni": candidates, "holm": candidates - place + 1, "fdr": candidates / max(place, 1)}
    return max(factors[adjust], 1)
