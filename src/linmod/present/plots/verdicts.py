"""Titles that state a finding. They come from the checks, so that a plot and `check` never disagree."""

from dataclasses import replace

from linmod.diagnostics.dependence import Dependence
from linmod.diagnostics.influence import has_residuals
from linmod.diagnostics.serial import durbin_watson
from linmod.errors import LinmodError, counted
from linmod.fit import Fit
from linmod.formula.tree import quote_name
from linmod.present.findings import check
from linmod.present.plots.panel import Panel
from linmod.present.plots.text import brief, number, unquoted
from linmod.views.along import Along


def require_residuals(fit: Fit) -> Fit:
    if not has_residuals(fit):
        cause = "the fit is perfect" if fit.df_residual else "the model has as many coefficients as observations"
        raise LinmodError(f'{cause}, so there are no residuals to draw. Plot its "fit" instead.')
    return fit


def axis_name(fit: Fit, name: str | None = None) -> str:
    """A survey file's description of a variable, or else its name. By default that of the response."""
    bare = unquoted(name or fit.design.terms.response)
    return bare if fit.data is None else fit.data.variable_labels.get(bare) or bare


def residual_label(fit: Fit) -> str:
    return "Residual" if fit.design.request.weights is None else "Residual × √weight"


def titled(panel: Panel, fit: Fit, name: str) -> Panel:
    """The panel under the headline of this check."""
    finding = check(fit)[name]
    count = finding.evidence.get("outliers_set_aside")
    subtitle = f"{panel.subtitle} Judged without {counted(count, 'outlier')}." if count else panel.subtitle
    return replace(panel, title=finding.headline, subtitle=subtitle, status=finding.status)


def order_title(fit: Fit) -> str:
    """The rows' order may mean nothing, so this is an observation, and no verdict."""
    if fit.design.request.frequencies is not None or fit.df_residual < 2:
        return "Residuals row by row"
    test = durbin_watson(fit)
    rho = min(max(test.autocorrelation, -0.999), 0.999)
    if Dependence("", rho, test.p_value, ((1 + rho) / (1 - rho)) ** 0.5).status == "ok":
        return "Neighbouring residuals look unrelated"
    return f"Neighbouring residuals are correlated ({number(rho, 2)})"


def pattern_along(fit: Fit, label: str, along: Along, shown: str = "Residuals") -> tuple[str, str]:
    """The title and status of a predictor's panel."""
    findings, names = check(fit), {label, along.name, quote_name(along.name)}
    linearity, variance = findings["linearity"], findings["variance"]
    if names.intersection(linearity.terms):
        return f"Residuals bend with {brief(along.name)}", linearity.status
    if names.intersection(variance.terms):
        return variance.headline, variance.status
    if linearity.status == "not checked" or along.levels or (label,) not in fit.design.terms.terms:
        return f"{shown} by {brief(along.name)}", ""
    return f"No marked curve along {brief(along.name)}", "ok"
