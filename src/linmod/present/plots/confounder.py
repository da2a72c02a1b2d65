"""A slope over all rows, against the same slope within groups."""

from matplotlib.axes import Axes

from linmod.diagnostics.collinearity import slope_columns
from linmod.diagnostics.confounders import confounders
from linmod.errors import LinmodError, suggestion
from linmod.fit import Fit
from linmod.present.plots import marks
from linmod.present.plots.panel import BLUE, GREY, GROUP_COLOURS, GROUP_MARKERS, INK, Key, Panel
from linmod.present.plots.terms import require_predictors
from linmod.present.plots.text import brief, number
from linmod.present.plots.verdicts import axis_name, require_residuals
from linmod.views.effects import MOST_GROUPS
from linmod.views.within import within

_POOLED = (0, (5, 2))


def confounder(fit: Fit, *, x: str | None = None, by: str | None = None, labels: bool | None = False) -> Panel:
    slopes = [fit.design.names[j] for j in slope_columns(require_residuals(require_predictors(fit)))]
    if x is not None and x not in slopes:
        raise LinmodError(f"the model has no slope {x!r}. {suggestion(x, slopes, 'slopes')}")
    changes = confounders(fit, None if by is None else [by]).iter_rows(named=True)
    worst = next((row for row in changes if x in (None, row["term"])), None)
    if worst is not None:
        x, by = worst["term"], worst["variable"]
    elif by is None:
        raise LinmodError("no unused column overturns a slope. To see one's groups all the same, name it with by.")
    x, by = x or slopes[0], str(by)
    column = fit.design.names.index(x)
    cloud, parts, pooled, names, lines = within(fit, column, by)

    def paint(ax: Axes) -> None:
        marks.frame(ax, cloud)
        for part, colour, marker in zip(parts or [cloud], (GREY, *GROUP_COLOURS), "o" + GROUP_MARKERS, strict=False):
            marks.scatter(ax, part, colour, cloud.rows, marker=marker, alpha=0.45)
        for k, curve in enumerate(lines):
            if curve is not None:
                marks.trace(ax, *curve, "within", *((GROUP_COLOURS[k], 2.0) if parts else (BLUE, 1.0)))
        marks.trace(ax, *pooled, "pooled", INK, 2.0, linestyle=_POOLED)

    if worst is None:
        title = f"Allowing for {brief(by)} does not overturn the slope of {brief(x)}"
        subtitle = f"Over all rows it is {number(fit.solution.coefficients[column])}."
    else:
        title = f"The slope of {brief(x)} {worst['verdict']} once {brief(by)} is allowed for"
        subtitle = f"It goes from {number(worst['estimate'])} to {number(worst['adjusted'])}."
    keys = [Key(name, GROUP_COLOURS[k], GROUP_MARKERS[k]) for k, name in enumerate(names[:MOST_GROUPS]) if name]
    legend = [Key("All rows", INK, dashes=_POOLED), *(keys if parts else [Key("Each group", BLUE)])]
    y_label = f"{axis_name(fit)}{', adjusted' if len(slopes) > 1 or fit.design.terms.offsets else ''}"
    panel = Panel(
        title, f"{subtitle} Solid: each group of {brief(by)} alone.", axis_name(fit, x), y_label, paint, legend=legend
    )
    return marks.with_rows(panel, fit, cloud, labels)
