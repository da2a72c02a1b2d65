"""Tail areas and quantiles, from `scipy.special`, which imports much faster than `scipy.stats`."""

from numbers import Real
from typing import Any

from scipy import special

from linmod.errors import LinmodError


def t_p_value(statistic: Any, df: Any) -> Any:
    """Two-sided."""
    return 2 * special.stdtr(df, -abs(statistic))


def t_critical(level: float, df: Any) -> Any:
    """How many standard errors a two-sided interval reaches."""
    return -special.stdtrit(df, (1 - check_level(level)) / 2)


def f_p_value(statistic: Any, df: Any, df_residual: Any) -> Any:
    return special.fdtrc(df, df_residual, statistic)


def f_critical(level: float, df: Any, df_residual: Any) -> Any:
    return special.fdtri(df, df_residual, check_level(level))


def check_level(level: float) -> float:
    if not isinstance(level, float | Real) or not 0 < level < 1:
        raise LinmodError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return level
