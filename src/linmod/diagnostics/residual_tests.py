"""The classic tests on residuals: Breusch-Pagan, Shapiro-Wilk and RESET."""

from operator import add

import numpy as np
from scipy import special
lazy from scipy import stats

from linmod.arrays import Vector
from linmod.diagnostics.changes import SINGULAR, inverse_root
from linmod.diagnostics.curvature import bends, f_statistic
from linmod.diagnostics.patterns import fitted_axis, patterns
from linmod.errors import LinmodError, counted
from linmod.fit import Fit
from linmod.inference.distributions import f_p_value
from linmod.inference.results import TestResult
from linmod.inference.rowwise import assembled, copies, cross_parts, scaled
from linmod.rows import Rows
from linmod.solver.layout import CrossParts, add_parts

MOST_FOR_SHAPIRO = 5000


def require_residuals(fit: Fit, test: str, least_df: int = 1) -> None:
    if fit.df_residual < least_df:
        need = counted(fit.solution.rank + least_df, "row")
        raise LinmodError(f"{test} needs at least {need} for this model, and there are {fit.nobs:,}. Use fewer terms.")
    if fit.is_perfect:
        raise LinmodError(f"the fit is perfect, so {test} has no residuals to read. Is the response made from x?")


def breusch_pagan(fit: Fit) -> TestResult:
    """Koenker's form: n R² of the squared weighted residuals on the model's columns and a constant."""
    require_residuals(fit, "the Breusch-Pagan test")
    n, solution, mean = fit.nobs, fit.solution, fit.solution.rss / fit.nobs

    def excess(rows: Rows) -> Vector:
        return rows.weighted_residuals**2 / mean - 1

    def crossed(rows: Rows) -> CrossParts:
        return cross_parts(solution, rows.matrix, copies(rows), [np.ones(rows.selection.size), excess(rows)])

    def against(rows: Rows) -> Vector:
        weighted = scaled(values := excess(rows), copies(rows))
        return np.append(rows.matrix.transposed_times(weighted), np.dot(weighted, values))

    if fit.design.layout.intercept and fit.design.request.weights is None:  # then the fit's own factor serves
        sums = fit.fold(against, add)
        effects, total, df = solution.shifted_inverse.T @ sums[:-1], sums[-1], solution.rank - 1
    else:
        cross, whiten = assembled(fit, fit.fold(crossed, add_parts))
        basis = np.zeros((len(cross), solution.rank + 2))
        basis[:-2, :-2], basis[-2:, -2:] = whiten, np.eye(2)
        cross = basis.T @ cross @ basis
        root = inverse_root(cross[:-1, :-1], cross.diagonal()[:-1])[0]
        effects, total, df = cross[-1, :-1] @ root, cross[-1, -1], root.shape[1] - 1
    if df < 1:
        raise LinmodError("the Breusch-Pagan test needs a predictor for the variance to depend on. Add one.")
    statistic = float(n * effects @ effects / total) if total > SINGULAR**2 * n else 0.0
    return TestResult(
        statistic=statistic,
        df=df,
        p_value=float(special.chdtrc(df, statistic)),
        method=f"Breusch-Pagan test (studentized{_on_weighted(fit)})",
        null="the errors' variance does not depend on the predictors",
        symbol="BP",
    )


def _on_weighted(fit: Fit) -> str:
    return "" if fit.design.request.weights is None else ", on weighted residuals"


def shapiro(fit: Fit) -> TestResult:
    require_residuals(fit, "the Shapiro-Wilk test", 2)
    if not 3 <= fit.nobs <= MOST_FOR_SHAPIRO:
        raise LinmodError(
            f"the Shapiro-Wilk test is defined for 3 to {MOST_FOR_SHAPIRO:,} observations, and there are "
            f"{fit.nobs:,}. check() judges the residuals' shape at any size."
        )

    def held(rows: Rows) -> list[Vector]:
        counts = copies(rows)
        return [rows.weighted_residuals if counts is None else rows.weighted_residuals.repeat(counts.astype(np.intp))]

    residuals = np.concatenate(fit.fold(held, add)) / fit.sigma
    if np.ptp(residuals) < SINGULAR:
        raise LinmodError("all the residuals are the same, so they have no shape to test. Add an intercept.")
    statistic, p_value = stats.shapiro(residuals)
    return TestResult(
        statistic=float(statistic),
        p_value=float(p_value),
        method=f"Shapiro-Wilk test (Royston's p-value{_on_weighted(fit)})",
        null="the errors are normal",
        symbol="W",
    )


def reset(fit: Fit) -> TestResult:
    """Ramsey's test: the F test for adding the square and the cube of the fitted values."""
    require_residuals(fit, "the RESET test", 3)
    found = bends(fit, patterns(fit, fitted_axis(fit), exact=False))
    if not found:
        raise LinmodError(
            "the RESET test has nothing to add: the model already fits any curve in its fitted values. "
            "It needs a numeric predictor, or two factors."
        )
    df, df_residual = found[0].df, fit.df_residual - found[0].df
    statistic = f_statistic(found[0].share, df, fit.df_residual)
    return TestResult(
        statistic=statistic,
        df=df,
        df_residual=df_residual,
        p_value=float(f_p_value(statistic, df, df_residual)),
        method="RESET test (squares and cubes of the fitted values)",
        null="the model's form is right",
        symbol="F",
    )
