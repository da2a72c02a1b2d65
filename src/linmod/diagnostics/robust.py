"""How a fit's own standard errors, and HC3 ones, compare with the classical ones."""

import numpy as np

from linmod.arrays import Vector
from linmod.fit import Covariance, Fit
from linmod.inference.coefficients import tidy
from linmod.inference.covariance import covariance_of


def is_robust(fit: Fit) -> bool:
    return fit.covariance.middle is not None


def is_clustered(fit: Fit) -> bool:
    return fit.covariance.name.startswith("clustered")


def allows_serial(fit: Fit) -> bool:
    return fit.covariance.name.startswith("Newey-West")


def allows_dependence(fit: Fit) -> bool:
    return is_clustered(fit) or allows_serial(fit)


def hc3_errors(fit: Fit) -> Vector:
    def compute() -> Vector:
        covariance = fit.covariance if fit.covariance.name == "HC3" else covariance_of(fit, "HC3")
        return np.asarray(tidy(fit, covariance=covariance)["std_error"])

    return fit.remember("hc3 errors", compute)


def inflation(fit: Fit) -> Vector:
    """Each coefficient's standard error over its classical one. Errors after a change are widened by as much."""
    if not is_robust(fit):
        return np.ones(fit.solution.width)
    classical, functions = Covariance.classical(fit.solution, fit.tally), fit.solution.inverse
    with np.errstate(divide="ignore", invalid="ignore"):
        return fit.covariance.std_errors(functions) / classical.std_errors(functions)
