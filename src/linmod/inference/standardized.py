"""The coefficients of the model refitted on z-scored variables. Factors keep their coding."""

from typing import Any

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.design.variables import Numeric
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.formula.tree import Call, Chain, Literal, Node
from linmod.inference import coefficients
from linmod.inference.covariance import with_covariance
from linmod.inference.grid import coding_of
from linmod.inference.restate import Change, Restatement, refit_with
from linmod.inference.typical import means_and_spreads

_CONSTANT = 1e-13  # an SD below this share of the mean is rounding


def standardized(fit: Fit, level: float = 0.95) -> dict[str, Any]:
    """`tidy` without the intercept."""
    design, solution, response = fit.design, fit.solution, str(fit.design.terms.response)
    moments = means_and_spreads(fit)
    mean, spread = (float(each[0]) for each in moments[response])
    if not spread > _CONSTANT * abs(mean):
        raise LinmodError(f"{response} does not vary, so it cannot be standardized. Use tidy().")
    scales = {label: (m, np.where(s > _CONSTANT * np.abs(m), s, 1.0)) for label, (m, s) in moments.items()}
    restatement = Restatement(design, {label: _change(fit, label, scales) for label in design.variables})
    functions, ones = restatement.matrix(), restatement.constant()
    if functions is None or ones is None or (functions := _on_kept(fit, functions)) is None:
        table = coefficients.tidy(_refit(fit, scales), level)
    else:
        # Taking the response's mean away lowers only the coefficients that make up the constant.
        estimate = solution.estimate(functions) - mean * (functions @ ones)
        std_error = fit.covariance.std_errors(solution.whiten(functions))
        estimate[solution.aliased] = std_error[solution.aliased] = np.nan
        table = {
            "term": design.names,
            **coefficients.t_table(estimate / spread, std_error / spread, fit.covariance.df, level),
        }
    table["term"] = np.array(table["term"], dtype=str)
    return {name: column[int(design.terms.intercept) :] for name, column in table.items()}


def _change(fit: Fit, label: str, scales: dict[str, tuple[Vector, Vector]]) -> Change:
    if isinstance(fit.design.variables[label], Numeric):
        return Change(scales[label][0], np.diag(scales[label][1]))
    contrasts = coding_of(fit.design, label, False)
    return Change(np.zeros(contrasts.shape[1]), np.eye(contrasts.shape[1]), contrasts)


def _on_kept(fit: Fit, functions: Matrix) -> Matrix | None:
    """The same solution with the aliased coefficients at zero again; None if other columns are aliased now."""
    aliased = fit.solution.aliased
    if not len(aliased):
        return functions
    null_space = functions @ fit.solution.null_space
    null_space[np.abs(null_space) <= 1e-9 * np.abs(functions) @ np.abs(fit.solution.null_space)] = 0
    if not np.array_equal(len(null_space) - 1 - (null_space[::-1] != 0).argmax(axis=0), aliased):
        return None
    return np.asarray(functions - null_space @ np.linalg.solve(null_space[aliased], functions[aliased]))


def _refit(fit: Fit, scales: dict[str, tuple[Vector, Vector]]) -> Fit:
    """Where centring changes the model: it has no constant, or an interaction without its margins."""
    terms, nodes = fit.design.terms, {}
    for label, (means, spreads) in scales.items():
        if len(means) > 1:
            raise LinmodError(f"{label} cannot be standardized in a model that lacks lower-order terms. Add them.")
        nodes[label] = _z_score(terms.variables[label], float(means[0]), float(spreads[0]))
    for label in terms.offsets:
        nodes[label] = _z_score(terms.variables[label], 0.0, float(scales[str(terms.response)][1][0]))
    return with_covariance(refit_with(fit, nodes), **fit.covariance.options)


def _z_score(node: Node, mean: float, spread: float) -> Node:
    span = node.span
    centred = Chain([Call("as.numeric", [node], [None], span), Literal(mean, span)], ["-"], span)
    return Chain([centred, Literal(spread, span)], ["/"], span)
