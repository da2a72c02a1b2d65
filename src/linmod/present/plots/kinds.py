"""The kinds of plot, and the checking of their options."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linmod.diagnostics.collinearity import slope_columns
from linmod.errors import LinmodError, suggestion
from linmod.fit import Fit
from linmod.inference.options import check_count
from linmod.present.plots import confounder, effects, estimates, fitted, influence, layout, residuals, search, terms
from linmod.present.plots.panel import Panel, Sheet
from linmod.views.residuals import prepare_diagnostics

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "labels": ((bool, type(None)), "True, False or None"),
    "segments": ((bool,), "True or False"),
    "standardized": ((bool,), "True or False"),
    "at": ((Mapping, type(None)), 'a dict such as {"x": [1, 2]}'),
    "x": ((str, type(None)), "a predictor's name"),
    "by": ((str, type(None)), "a column's name"),
}


def diagnostics(fit: Fit, *, labels: bool | None = None) -> Sheet:
    """A panel for each check that the model gives something to show."""
    prepare_diagnostics(fit)
    if len(slope_columns(fit)):
        shown = [residuals.residuals, residuals.scale_location, residuals.qq, residuals.studentized, influence.leverage]
        panels = [each(fit, labels=labels) for each in shown]
        panels.append(estimates.overlap(fit) or influence.cooks(fit, labels=labels))
    else:
        last = influence.cooks if fit.solution.rank else residuals.studentized
        panels = [
            residuals.histogram(fit),
            *(each(fit, labels=labels) for each in (residuals.qq, residuals.order, last)),
        ]
    formula = fit.design.terms.text() if fit.design.terms.subtracted else fit.design.request.formula
    return Sheet(panels, heading=f"{formula}  (n = {fit.nobs:,})")


_KINDS: dict[str, Callable[..., Panel | Sheet]] = {
    "diagnostics": diagnostics,
    "residuals": residuals.residuals,
    "qq": residuals.qq,
    "scale_location": residuals.scale_location,
    "cooks": influence.cooks,
    "leverage": influence.leverage,
    "cooks_leverage": influence.cooks_leverage,
    "histogram": residuals.histogram,
    "actual": residuals.actual,
    "studentized": residuals.studentized,
    "order": residuals.order,
    "predictors": terms.predictors,
    "added_variable": terms.added_variable,
    "partial_residual": terms.partial_residual,
    "vif": estimates.vif,
    "fit": fitted.data_and_fit,
    "effects": effects.effects,
    "coefficients": estimates.coefficients,
    "confounder": confounder.confounder,
    "selection": search.selection,
}
KINDS = tuple(_KINDS)


def options_of(kind: str) -> list[str]:
    return [*list(inspect.signature(_KINDS[kind]).parameters)[1:], "ax", "columns"]


def _check_request(kind: str, options: dict[str, Any]) -> None:
    if not isinstance(kind, str) or kind not in _KINDS:
        raise LinmodError(f"there is no plot {kind!r}. {suggestion(str(kind), KINDS, 'kinds')}")
    known = options_of(kind)
    for name, value in options.items():
        if name not in known:
            raise LinmodError(f"the {kind} plot has no option {name!r}. {suggestion(name, known, 'options')}")
        if name in _TYPES and not isinstance(value, _TYPES[name][0]):
            raise LinmodError(f"{name} must be {_TYPES[name][1]}, not {value!r:.60}.")


def draw(
    fit: Fit, /, kind: str = "diagnostics", *, ax: Axes | None = None, columns: int | None = None, **options: Any
) -> Figure:
    """A LinmodError says why, if this kind has nothing to show for this fit."""
    _check_request(kind, options)
    columns = None if columns is None else check_count("columns", columns, 1)
    layout.check_axes(ax)
    drawn = _KINDS[kind](fit, **options)
    sheet = Sheet([drawn]) if isinstance(drawn, Panel) else drawn
    if ax is None:
        return layout.arrange(sheet, columns)
    if len(sheet.panels) > 1:
        remedy = "Draw its kinds one by one." if kind == "diagnostics" else "Name one with terms."
        raise LinmodError(f"ax holds one panel, and this {kind} plot has {len(sheet.panels)}. {remedy}")
    return layout.fill(ax, sheet)
