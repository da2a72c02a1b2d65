"""The same model without a few rows, for what a closed form cannot give."""

from contextlib import suppress
from dataclasses import replace

from linmod.arrays import Indices
from linmod.diagnostics.flagged import standouts
from linmod.diagnostics.influence import Scale
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.fitting import fit_request
from linmod.formula.evaluate import evaluate
from linmod.formula.operators import constant_numbers
from linmod.formula.parser import parse_expression
from linmod.formula.tree import deparse
from linmod.formula.values import Logical
from linmod.inference.covariance import with_covariance

CANCELLED = 1e-7  # a sum of squares that subtraction has cut to this share has lost too many digits


def subset_rows(fit: Fit) -> list[int] | None:
    """The row numbers that the fit's subset lists, negative if they are left out. None if it is a condition."""
    if (subset := fit.design.request.subset) is None:
        return []
    value = evaluate(subset, fit.source.head(fit.columns), fit.design.learned)
    return None if isinstance(value, Logical) else [int(number) for number in constant_numbers(value)]


def refit_without(fit: Fit, positions: Indices) -> Fit:
    request, listed, numbers = fit.design.request, subset_rows(fit), (positions + 1).tolist()
    if listed is None:  # a subset is a condition or row numbers, so the condition moves to the required variables
        assert request.subset is not None
        inside = parse_expression(f"ifelse({deparse(request.subset, exact=True)}, 1, NA)")
        request, listed = replace(request, required=request.required | {"(inside)": inside}), []
    rows = sorted(set(listed) - set(numbers)) if listed and listed[0] > 0 else [*listed, *(-k for k in numbers)]
    request = replace(request, subset=parse_expression(f"c({', '.join(map(str, rows))})"))
    return with_covariance(fit_request(request, fit.source, fit.id, fit.design.learned), **fit.covariance.options)


def exact_scale(fit: Fit) -> Scale:
    """For a fit in which one row, such as a code of 999999999, holds all but a trace of the residual squares."""
    scale, worst = Scale.of(fit), standouts(fit).outliers[:1]
    if len(worst) and scale.df < CANCELLED * worst.rstudent[0] ** 2:
        with suppress(LinmodError):  # the other rows cannot be fitted alone, and the closed form stands
            rest = refit_without(fit, worst.positions)
            ratio = 0.0 if rest.is_perfect else (rest.sigma / fit.sigma) ** 2
            return replace(scale, dominant=(int(worst.positions[0]), ratio))
    return scale
