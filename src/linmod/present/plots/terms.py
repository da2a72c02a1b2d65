"""A panel of residuals for each predictor."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from linmod.diagnostics.collinearity import slope_columns
from linmod.diagnostics.findings import SIGNIFICANCE
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.inference.coefficients import tidy
from linmod.inference.options import Names
from linmod.inference.typical import inputs_of
from linmod.present.phrases import p_is
from linmod.present.plots import marks
from linmod.present.plots.choosing import chosen, coefficients_by_term
from linmod.present.plots.panel import GREEN, Panel, Sheet
from linmod.present.plots.text import brief, number
from linmod.present.plots.verdicts import axis_name, pattern_along, require_residuals, residual_label
from linmod.views import terms as views
from linmod.views.along import Along, along_variable
from linmod.views.clouds import Cloud


def require_predictors(fit: Fit) -> Fit:
    if not len(slope_columns(fit)):
        raise LinmodError('the model has no predictors to draw. Add some, or plot its "fit" or "diagnostics".')
    return fit


def on_axis(panel: Panel, fit: Fit, along: Along) -> Panel:
    """The panel with the predictor's name, and its levels or dates, along x."""
    if len(along.levels) > views.MOST_BOXES:
        return replace(panel, x_label=f"{along.name} ({len(along.levels):,} levels, numbered from 0)")
    return replace(panel, x_label=axis_name(fit, along.name), x_levels=along.levels, x_is_time=along.is_time)


def _readers(fit: Fit) -> dict[str, Sequence[str]]:
    """The variables that read each column of the data."""
    inputs = inputs_of(fit)
    return {name: [label for label in fit.design.variables if name in inputs[label]] for name in fit.columns}


def _paint(along: Along, cloud: Cloud) -> marks.Paint:
    def boxes(ax: Axes) -> None:
        marks.frame(ax, cloud, [-1, len(along.levels)], 0)
        marks.level(ax, 0)
        marks.boxes(ax, cloud)
        marks.dots(ax, *marks.spread(cloud.points)[1:3], crowd=max(cloud.rows, 101))

    return boxes if 0 < len(along.levels) <= views.MOST_BOXES else marks.about_zero(cloud, smooth=not along.levels)


def predictors(fit: Fit, *, terms: Names = None, labels: bool | None = None) -> Sheet:
    require_residuals(require_predictors(fit))
    names, footnote = chosen(fit, terms, list(fit.design.variables), _readers(fit))
    alongs = {along_variable(fit, name): name for name in names}
    panels = []
    for (along, name), cloud in zip(alongs.items(), views.by_predictor(fit, list(alongs)), strict=True):
        title, status = pattern_along(fit, name, along)
        subtitle = "Residuals at each level." if along.levels else "Residuals, with their trend."
        panel = Panel(title, subtitle, "", residual_label(fit), _paint(along, cloud), status)
        panels.append(marks.with_rows(on_axis(panel, fit, along), fit, cloud, labels))
    return Sheet(panels, footnote=footnote)


def partial_residual(fit: Fit, *, terms: Names = None, labels: bool | None = None) -> Sheet:
    if not (effects := views.main_effects(require_residuals(require_predictors(fit)))):
        raise LinmodError('a term in an interaction has no partial residuals. Plot "effects" or "added_variable".')
    names, footnote = chosen(fit, terms, list(effects), _readers(fit))
    if terms is None and any(len(term) > 1 for term in fit.design.terms.terms):
        footnote += " Terms in an interaction have no partial residuals."

    def panel(name: str, cloud: Cloud) -> Panel:
        along = along_variable(fit, name)

        def paint(ax: Axes) -> None:
            _paint(along, cloud)(ax)
            if not along.levels:
                marks.trace(ax, *views.component_curve(fit, name, cloud), "component", GREEN, linestyle=(0, (4, 1.5)))

        title, status = pattern_along(fit, name, along, "Partial residuals")
        subtitle = "Residuals plus the term. " + ("" if along.levels else "Dashed: the model. Solid: the trend.")
        drawn = on_axis(Panel(title, subtitle, "", "Partial residual", paint, status), fit, along)
        return marks.with_rows(drawn, fit, cloud, labels)

    return Sheet(list(map(panel, names, views.partial_residuals(fit, names), strict=True)), footnote=footnote)


def added_variable(fit: Fit, *, terms: Names = None, labels: bool | None = None) -> Sheet:
    design, table = require_residuals(require_predictors(fit)).design, tidy(fit)
    names, footnote = chosen(fit, terms, [design.names[j] for j in slope_columns(fit)], coefficients_by_term(fit))
    columns = [design.names.index(name) for name in names]

    def panel(column: int, cloud: Cloud) -> Panel:
        name, slope, p_value = (table[key][column] for key in ("term", "estimate", "p_value"))

        def paint(ax: Axes) -> None:
            ends = np.array([cloud.points.x.min(), cloud.points.x.max()])
            marks.frame(ax, cloud)
            marks.scatter(ax, cloud)
            marks.trace(ax, ends, slope * ends, "slope")

        title = f"{brief(name)} adds {'to the other predictors' if p_value < SIGNIFICANCE else 'nothing clear'}"
        evidence = f"Slope {number(slope)}" + (f" ({p_is(p_value)})" if p_value >= 0 else "")
        subtitle = f"{evidence}, net of the other predictors."
        x_label, y_label = (f"{axis_name(fit, each)} | others" for each in (name, None))
        drawn = Panel(title if p_value >= 0 else name, subtitle, x_label, y_label, paint)
        return marks.with_rows(drawn, fit, cloud, labels)

    return Sheet(list(map(panel, columns, views.added_variable(fit, columns), strict=True)), footnote=footnote)
