"""The data, with the model drawn through it."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from linmod.errors import LinmodError, choose
from linmod.fit import Fit
from linmod.inference.distributions import check_level
from linmod.inference.prediction import INTERVALS
from linmod.present.plots import marks
from linmod.present.plots.axes import padded
from linmod.present.plots.effects import described, dodges, draw_effect, grouping
from linmod.present.plots.panel import BLUE, GREY, GROUP_COLOURS, GROUP_MARKERS, INK, Panel
from linmod.present.plots.text import number
from linmod.present.plots.verdicts import axis_name
from linmod.views import effects as views
from linmod.views.clouds import Points
from linmod.views.effects import ROWS, At, Input
from linmod.views.terms import MOST_BOXES


def data_and_fit(
    fit: Fit,
    *,
    x: str | None = None,
    by: str | None = None,
    at: At = None,
    interval: str | None = "confidence",
    level: float = 0.95,
    segments: bool = False,
    labels: bool | None = False,
) -> Panel:
    interval = None if interval is None else choose("interval", interval, INTERVALS)
    across, groups = _axes(fit, x, by, at)
    found = views.effect(fit, across, groups, at, check_level(level), interval)
    coloured = groups.along if groups and groups.along.levels else None
    cloud, *parts = views.observed(fit, across, coloured)
    if not cloud.rows:
        raise LinmodError(f"no row that the model uses has these values of {across.name}. Give others with at.")
    has_boxes = 0 < len(across.along.levels) <= MOST_BOXES
    count = max(len(parts), 1)

    def placed(points: Points) -> Points:
        """Among boxes, each row stands above its group's estimate, give or take a little."""
        if not has_boxes:
            return points
        beside = dodges(count)[np.nan_to_num(points.extras[1]).astype(np.intp)]
        return marks.spread(points._replace(x=points.x + beside), 1 / count)

    points = placed(cloud.points)

    def paint(ax: Axes) -> None:
        marks.frame(ax, cloud, found.x)
        if segments:
            marks.segments(ax, points.x, points.y, points.extras[0], "residuals", GREY, 0.6)
        if has_boxes:
            marks.boxes(ax, cloud)
        for k, part in enumerate(parts or [cloud]):
            colour = GROUP_COLOURS[k] if parts else GREY if groups else BLUE
            if has_boxes:
                marks.dots(
                    ax, *placed(part.points)[1:3], "points", colour, cloud.rows, marker=GROUP_MARKERS[k], alpha=0.35
                )
            else:
                marks.scatter(ax, part, colour, cloud.rows, marker=GROUP_MARKERS[k])
        heights = draw_effect(ax, found, across, INK, [part.points.x for part in parts])
        ax.set_ylim(padded(points.y, points.extras[0] if segments else (), heights, margin=0.07))

    note = f"The model, with its {100 * level:g}% {interval} interval." if interval else "The model and the data."
    note += " Segments end at each row's fitted value." * segments
    panel = described(Panel("", note, "", axis_name(fit), paint), fit, found, across, groups, at)
    if across is ROWS:
        where = "at typical values" if fit.design.terms.offsets or at else "for every row"
        panel = replace(panel, title=f"The model predicts {number(found.estimate[0, 0], 4)} {where}")
    return marks.with_rows(panel, fit, cloud, labels, points if has_boxes else None)


def _axes(fit: Fit, x: str | None, by: str | None, at: At) -> tuple[Input, Input | None]:
    """By default the first numeric predictor runs along x, with a line for each level of a factor."""
    names = views.predictor_names(fit)
    inputs = {name: views.input_named(fit, name, at) for name in names}
    free = [each for name, each in inputs.items() if name != by and len(each.values) != 1]
    if x is None and not free:
        if by is None:
            return ROWS, None
        raise LinmodError(f"no predictor beside {by} is left to run along the axis. Leave out by.")
    across = min(free, key=lambda each: bool(each.along.levels)) if x is None else views.input_named(fit, x, at)
    factors = [each.name for each in free if each.along.levels and each.along.name != across.along.name]
    return across, grouping(fit, by, views.moderators(fit, across.name) + factors, at)
