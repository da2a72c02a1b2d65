"""The model's predictions along its predictors: alone, and through the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from linmod.arrays import Mask, Vector
from linmod.diagnostics.findings import SIGNIFICANCE
from linmod.errors import LinmodError, choose
from linmod.fit import Fit
from linmod.formula.values import label
from linmod.inference.distributions import check_level, t_critical
from linmod.inference.grid import grid_estimates, reference_grid
from linmod.inference.prediction import INTERVALS
from linmod.inference.typical import inputs_of
from linmod.present.plots import marks
from linmod.present.plots.axes import padded
from linmod.present.plots.choosing import Names, chosen
from linmod.present.plots.panel import BLUE, GREY, GROUP_COLOURS, GROUP_MARKERS, INK, Key, Panel, Sheet
from linmod.present.plots.terms import on_axis, require_predictors
from linmod.present.plots.text import number
from linmod.views import effects as views
from linmod.views.effects import MOST_GROUPS, Effect, Input
from linmod.views.quantiles import by_level
from linmod.views.terms import MOST_BOXES

_DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1.2)), (0, (5, 1.2, 1.2, 1.2)))


def effects(fit: Fit, *, terms: Names = None, by: str | None = None, level: float = 0.95) -> Sheet:
    choices = views.predictor_names(require_predictors(fit))
    names, footnote = chosen(fit, terms, [name for name in choices if name != by] or choices, inputs_of(fit))
    check_level(level)

    def panel(name: str) -> Panel:
        x = views.input_named(fit, name)
        groups = _given_groups(fit, by) if by is not None else _first_groups(fit, views.moderators(fit, name))
        found = views.effect(fit, x, groups, level)

        def paint(ax: Axes) -> None:
            ax.set_xlim(padded(found.x, margin=0.03))
            ax.set_ylim(padded(found.estimate, found.low, found.high))
            _draw(ax, found, x, BLUE)

        subtitle = f"With {100 * level:g}% interval. {_held(fit, x, groups)}"
        y_label = f"Predicted {fit.design.terms.response}"
        return on_axis(
            Panel(_finding(fit, found, x, groups), subtitle, "", y_label, paint, legend=_keys(found, groups)),
            replace(x.along, name=name),
        )

    return Sheet(list(map(panel, names)), footnote=footnote)


def data_and_fit(
    fit: Fit,
    *,
    x: str | None = None,
    by: str | None = None,
    interval: str | None = "confidence",
    level: float = 0.95,
    segments: bool = False,
    labels: bool | None = False,
) -> Panel:
    interval = None if interval is None else choose("interval", interval, INTERVALS)
    check_level(level)
    note = f"The model, with its {100 * level:g}% {interval} interval." if interval else "The model and the data."
    if segments:
        note += " Segments end at each row's fitted value."
    names = views.predictor_names(fit)
    if x is None and by is None and not names:
        return _constant(fit, note, level, interval, segments, labels)
    inputs = [views.input_named(fit, name) for name in ([name for name in names if name != by] if x is None else [x])]
    groups = None if by is None else _given_groups(fit, by)
    if not inputs:
        raise LinmodError(f"{by} is the only predictor, so there is none to draw it along. Leave out by.")
    across = min(inputs, key=lambda each: bool(each.along.levels))
    if by is None:
        factors = [name for name in names if name != across.name and views.input_named(fit, name).along.levels]
        groups = _first_groups(fit, views.moderators(fit, across.name) + factors)
    found = views.effect(fit, across, groups, level, interval == "prediction")
    coloured = groups.along if groups and groups.along.levels else None
    cloud, extents = views.observed(fit, across.along, coloured)
    has_boxes = 0 < len(across.along.levels) <= MOST_BOXES
    points = marks.spread(cloud) if has_boxes else cloud.points
    if has_boxes and coloured:
        slots = _dodges(len(found.groups))
        points = points._replace(
            x=cloud.points.x + slots[points.extras[1].astype(int)] + (points.x - cloud.points.x) / len(slots)
        )
    reaches = {k: (x.min(), x.max()) for k, (x, _) in by_level(extents).items()} if coloured else None
    shown = found if interval else replace(found, low=found.low + np.nan, high=found.high + np.nan)

    def paint(ax: Axes) -> None:
        marks.frame(ax, cloud)
        if segments:
            marks.segments(ax, points.x, points.y, points.extras[0], "residuals", GREY, 0.6)
        if has_boxes:
            marks.box_plot(ax, cloud, with_points=False)
        elif not cloud.is_whole and cloud.bins is not None:
            marks.density(ax, cloud.bins, grey=coloured is not None)
        marks.grouped_dots(ax, points, points.extras[1], cloud.rows)
        heights = _draw(ax, shown, across, INK, reaches)
        ax.set_ylim(padded(points.y, points.extras[0] if segments else (), heights, margin=0.07))

    subtitle, response = f"{note} {_held(fit, across, groups)}", str(fit.design.terms.response)
    panel = Panel(_finding(fit, found, across, groups), subtitle, "", response, paint, legend=_keys(found, groups))
    return marks.with_rows(on_axis(panel, replace(across.along, name=across.name)), fit, cloud, labels, points)


def _constant(fit: Fit, note: str, level: float, interval: str | None, segments: bool, labels: bool | None) -> Panel:
    """A model without predictors, along the rows."""
    cloud, table = views.observed(fit, None, None).cloud, grid_estimates(fit, reference_grid(fit, []), level)
    error = np.hypot(table["std_error"], fit.sigma if interval == "prediction" else 0.0)
    height, margin = table["estimate"].repeat(2), t_critical(level, fit.covariance.df) * error * bool(interval)
    points, response = cloud.points, str(fit.design.terms.response)

    def paint(ax: Axes) -> None:
        ends = np.array([points.x.min(), points.x.max()])
        marks.frame(ax, cloud, y=[height - margin, height + margin])
        if segments:
            marks.segments(ax, points.x, points.y, points.extras[0], "residuals", GREY, 0.6)
        marks.scatter(ax, cloud)
        marks.band(ax, ends, height - margin, height + margin)
        marks.line(ax, ends, height, "fit")

    typical = "at the mean offset" if fit.design.terms.offsets else "for every row"
    title = f"The model predicts {number(height[0], 4)} {typical}"
    return marks.with_rows(Panel(title, note, "Row", response, paint), fit, cloud, labels)


def _given_groups(fit: Fit, by: str) -> Input:
    groups = views.input_named(fit, by)
    if len(groups.values) > MOST_GROUPS:
        raise LinmodError(
            f"{by} has {len(groups.values):,} levels, and colours can tell {MOST_GROUPS} apart. Merge some."
        )
    return groups


def _first_groups(fit: Fit, names: Sequence[str]) -> Input | None:
    usable = [each for name in names if len((each := views.input_named(fit, name)).values) <= MOST_GROUPS]
    return usable[0] if usable else None


def _dodges(count: int) -> Vector:
    return (np.arange(count) - (count - 1) / 2) * 0.6 / count


def _draw(
    ax: Axes, found: Effect, x: Input, alone: str, reaches: dict[int, tuple[float, float]] | None = None
) -> Vector:
    """Draw each group's line, within its own reach if those are given. Returns the heights drawn."""
    drawn, count = [np.empty(0)], len(found.groups)
    for k, heights in enumerate(zip(found.estimate, found.low, found.high, strict=True)):
        colour, places = GROUP_COLOURS[k] if count > 1 else alone, found.x
        if x.along.levels:
            places, size = places + _dodges(count)[k], 6 if len(places) * count <= 24 else 3
            marks.segments(ax, places, heights[1], heights[2], "interval", colour, size / 3.5, zorder=4)
            look = {
                "marker": GROUP_MARKERS[k],
                "markersize": size + 1,
                "markeredgewidth": 0.6,
                "markeredgecolor": "white",
            }
            marks.dots(ax, places, heights[0], "fit", colour, 1, alpha=1, zorder=4.5, **look)
        elif reaches is None or k in reaches:
            if reaches is not None:
                places = np.unique(np.clip(places, *reaches[k]))
                heights = tuple(np.interp(places, found.x, each) for each in heights)  # type: ignore[assignment]
            marks.band(ax, places, heights[1], heights[2], colour)
            marks.line(ax, places, heights[0], "fit", colour, 1.8, linestyle=_DASHES[k % len(_DASHES)])
        drawn += heights
    return np.concatenate(drawn)


def _keys(found: Effect, by: Input | None) -> list[Key]:
    if by is None:
        return []
    kind = by.along.kind
    names = by.along.levels or [f"{by.name} = {label(value, kind)}" for value in found.groups]
    return [Key(name, GROUP_COLOURS[k], GROUP_MARKERS[k], _DASHES[k % len(_DASHES)]) for k, name in enumerate(names)]


def _held(fit: Fit, x: Input, by: Input | None) -> str:
    others = set(views.predictor_names(fit)) - {x.name, by and by.name}
    note = "Others are held at their averages." if others else ""
    return f"{note} By {by.name}:" if by and by.along.levels else note


def _finding(fit: Fit, found: Effect, x: Input, by: Input | None) -> str:
    response, levels = fit.design.terms.response, x.along.levels
    if by is not None and found.p_differs < SIGNIFICANCE:
        return f"How {response} goes with {x.name} depends on {by.name}"
    mean = found.estimate.mean(axis=0)
    known: Mask = np.isfinite(mean)
    if np.isnan(found.p_varies) or known.sum() < 2:
        return f"{response} by {x.name}"
    if found.p_varies >= SIGNIFICANCE:
        return f"{response} shows no clear {'difference by' if levels else 'trend along'} {x.name}"
    highest, lowest = int(np.nanargmax(mean)), int(np.nanargmin(mean))
    if levels and len(levels) == 2:
        return f"{response} is higher where {x.name} is {levels[highest]}"
    if levels:
        return f"{response} is highest for {levels[highest]} and lowest for {levels[lowest]}"
    steps = np.sign(np.diff(mean[known]))
    turns = [("falls", "rises")[int(sign > 0)] for sign in steps[steps != 0]]
    course = [word for word, before in zip(turns, [None, *turns], strict=False) if word != before]
    return f"{response} {', then '.join(course) if 0 < len(course) <= 2 else 'rises and falls'} as {x.name} rises"
