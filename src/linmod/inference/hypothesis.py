"""Wald tests of linear restrictions on the coefficients, under the fit's covariance."""

from collections.abc import Sequence

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.errors import LinmodError, listing
from linmod.fit import Fit
from linmod.inference.distributions import f_critical, f_p_value
from linmod.inference.measures import wald_f
from linmod.inference.restrictions import RestrictionReader
from linmod.inference.results import TestResult
from linmod.inference.spans import is_evidence
from linmod.solver.triangle import solve_upper


def hypothesis(fit: Fit, restrictions: Sequence[str], level: float = 0.95) -> TestResult:
    """Each restriction is an equation, or a term's label, which says that all its coefficients are zero."""
    if not restrictions or not all(isinstance(each, str) for each in restrictions):
        raise LinmodError('give each restriction as text, such as hypothesis("x = z", "w = 1").')
    design, solution, covariance = fit.design, fit.solution, fit.covariance
    spans = dict(zip(design.terms.labels, design.spans, strict=True))
    reader, forms, texts = RestrictionReader(design.names), list[Vector](), []
    for text in map(str.strip, restrictions):
        if text in spans and text not in design.names:
            columns = np.setdiff1d(spans[text], solution.aliased).tolist() or spans[text]
            forms += [np.eye(1, solution.width + 1, j)[0] for j in columns]
            texts.append(f"every coefficient of {text} = 0")
        else:
            forms += reader.read(text)
            texts.append(text if "=" in text else f"{text} = 0")
    if involved := [design.names[j] for j in solution.aliased if any(form[j] for form in forms)]:
        raise LinmodError(f"{listing(involved)} is aliased and has no estimate to test. See the model's .aliased.")
    independent = _independent(np.array(forms))
    statistic, df = wald_statistic(fit, independent[:, :-1], -independent[:, -1]), len(independent)
    return TestResult(
        statistic=statistic,
        df=df,
        df_residual=covariance.df,
        p_value=float(f_p_value(statistic, df, covariance.df)),
        critical_value=float(f_critical(level, df, covariance.df)),
        alpha=round(1 - level, 12),
        method="Linear hypothesis F test" + ("" if covariance.middle is None else f"; covariance: {covariance.name}"),
        null=", ".join(texts),
        symbol="F",
    )


def wald_statistic(fit: Fit, functions: Matrix, values: Vector) -> float:
    """d' (L V L')⁻¹ d / q with d = L b − values, for q independent functions L."""
    solution = fit.solution
    if solution.rank == solution.width:
        whitened, gaps = solution.whiten(functions), solution.estimate(functions) - values
    else:  # the coefficients as the table shows them, with the aliased ones at zero
        whitened, gaps = functions @ solution.inverse, functions @ solution.coefficients - values
    basis, triangle = np.linalg.qr(whitened.T)
    middle = None if fit.covariance.middle is None else basis.T @ fit.covariance.middle @ basis
    distances = solve_upper(triangle, gaps, transposed=True)
    return wald_f(distances, middle, fit.covariance.scale) if is_evidence(fit, float(distances @ distances)) else np.nan


def _independent(forms: Matrix) -> Matrix:
    """Without the restrictions that follow from earlier ones."""
    if (np.count_nonzero(forms[:, :-1], axis=0) <= 1).all():
        return forms
    sizes = np.abs(forms).max(axis=0)
    left, kept = forms / np.where(sizes > 0, sizes, 1), []
    left /= np.abs(left[:, :-1]).max(axis=1, keepdims=True)
    noise = 1e-11 * np.abs(left[:, -1]).max()
    for i, form in enumerate(left):
        pivot = np.abs(form[:-1]).argmax()
        if abs(form[pivot]) > 1e-11:
            kept.append(i)
            left[i + 1 :] -= np.outer(left[i + 1 :, pivot] / form[pivot], form)
        elif abs(form[-1]) > noise:
            raise LinmodError("the restrictions contradict each other. Leave one out.")
    return forms[kept]
