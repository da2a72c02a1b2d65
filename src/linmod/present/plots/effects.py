"""The model's predictions along each predictor."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from linmod.arrays import Vector
from linmod.diagnostics.findings import SIGNIFICANCE
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.inference.distributions import check_level
from linmod.inference.options import Names
from linmod.inference.typical import inputs_of
from linmod.present.plots import marks
from linmod.present.plots.axes import padded
from linmod.present.plots.choosing import chosen
from linmod.present.plots.panel import BLUE, GROUP_COLOURS, GROUP_MARKERS, Key, Panel, Sheet
from linmod.present.plots.terms import on_axis, require_predictors
from linmod.present.plots.text import brief
from linmod.present.plots.verdicts import axis_name
from linmod.views import effects as views
from linmod.views.effects import MOST_GROUPS, At, Effect, Input

_DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1.2)), (0, (5, 1.2, 1.2, 1.2))) * 2


def effects(fit: Fit, *, terms: Names = None, by: str | None = None, at: At = None, level: float = 0.95) -> Sheet:
    check_level(level)
    choices = views.predictor_names(require_predictors(fit))
    names, footnote = chosen(fit, terms, [name for name in choices if name != by] or choices, inputs_of(fit))

    def panel(name: str) -> Panel:
        x = views.input_named(fit, name, at)
        groups = grouping(fit, by, views.moderators(fit, name), at)
        found = views.effect(fit, x, groups, at, level)

        def paint(ax: Axes) -> None:
            ax.set_xlim(padded(found.x, margin=0.03))
            ax.set_ylim(padded(draw_effect(ax, found, x, BLUE)))

        y_label = f"Predicted {axis_name(fit)}"
        return described(Panel("", f"With {100 * level:g}% interval.", "", y_label, paint), fit, found, x, groups, at)

    return Sheet(list(map(panel, names)), footnote=footnote)


def grouping(fit: Fit, by: str | None, candidates: Sequence[str], at: At) -> Input | None:
    """What `by` names, or else the first candidate that has few enough values to be told apart by colour."""
    for name in candidates if by is None else [by]:
        if len((groups := views.input_named(fit, name, at)).values) <= MOST_GROUPS:
            return groups
    if by is not None:
        raise LinmodError(f"{by} has more values than the {MOST_GROUPS} that colours tell apart. Choose some with at.")
    return None


def dodges(count: int) -> Vector:
    """Where each group stands, beside a level's middle."""
    return (np.arange(count) - (count - 1) / 2) * 0.6 / count


def draw_effect(ax: Axes, found: Effect, x: Input, alone: str, reaches: Sequence[Vector] = ()) -> Vector:
    """Draw each group's line, within the x that it `reaches` if those are given. Returns the heights drawn."""
    drawn, count = [np.empty(0)], len(found.estimate)
    for k, heights in enumerate(np.stack([found.estimate, found.low, found.high], axis=1)):
        colour, places = GROUP_COLOURS[k] if count > 1 else alone, found.x
        if x.along.levels:
            places, size = places + dodges(count)[k], 7.0 if len(places) * count <= 24 else 3.5
            marks.segments(ax, places, heights[1], heights[2], "intervals", colour, size / 4, zorder=4)
            marks.symbols(ax, places, heights[0], "fit", colour, GROUP_MARKERS[k], size, 4.5)
        else:
            if reaches:
                own = reaches[k]
                places = np.unique(np.clip(places, own.min(), own.max())) if len(own) else own
                heights = np.array([np.interp(places, found.x, each) for each in heights])
            marks.band(ax, places, heights[1], heights[2], colour)
            marks.trace(ax, places, heights[0], "fit", colour, 1.8, linestyle=_DASHES[k])
        drawn.append(heights.ravel())
    return np.concatenate(drawn)


def described(panel: Panel, fit: Fit, found: Effect, x: Input, by: Input | None, at: At) -> Panel:
    """The panel with its finding, its legend, and a word on the predictors that it does not show."""
    shown, notes = {x.name, by and by.name}, [panel.subtitle]
    notes += [f"At {name} = {value}." for name, value in (at or {}).items() if name not in shown]
    if set(views.predictor_names(fit)).difference(shown, at or ()):
        notes.append("Others are held at their averages.")
    if by is not None:
        notes.append(f"Colours show {brief(by.name)}.")
    has_marks = bool(x.along.levels or (by and by.along.levels))
    keys = [
        Key(name, GROUP_COLOURS[k], GROUP_MARKERS[k] * has_marks, _DASHES[k]) for k, name in enumerate(found.groups)
    ]
    panel = replace(panel, title=_finding(fit, found, x, by), subtitle=" ".join(notes), legend=keys)
    return on_axis(panel, fit, replace(x.along, name=x.name))


def _finding(fit: Fit, found: Effect, x: Input, by: Input | None) -> str:
    response, name = brief(fit.design.terms.response), brief(x.name)
    if by is not None and found.p_differs < SIGNIFICANCE:
        return f"How {response} goes with {name} depends on {brief(by.name)}"
    if np.isnan(found.p_varies) or np.isnan(found.estimate).any():
        return f"{response} by {name}"
    if found.p_varies >= SIGNIFICANCE:
        course = f"shows no clear {'difference by' if x.along.levels else 'trend along'} {name}"
    else:
        course = _between_levels(found, name, x.along.levels) if x.along.levels else f"{_course(found)} with {name}"
    # The data alone may well run the other way.
    return f"{response} {course}{', all else equal' * (len(views.predictor_names(fit)) > 1)}"


def _between_levels(found: Effect, name: str, levels: Sequence[str]) -> str:
    """Of three or more, one is named only if its interval is clear of the next one's."""
    mean, low, high = (each.mean(axis=0) for each in (found.estimate, found.low, found.high))
    order = mean.argsort()
    if len(levels) == 2 or low[order[-1]] > high[order[-2]]:
        return f"is {'higher' if len(levels) == 2 else 'highest'} where {name} is {brief(levels[order[-1]])}"
    if high[order[0]] < low[order[1]]:
        return f"is lowest where {name} is {brief(levels[order[0]])}"
    return f"differs by {name}"


def _course(found: Effect) -> str:
    mean = found.estimate.mean(axis=0)
    steps = np.diff(mean)
    rising = steps[np.abs(steps) > 1e-9 * np.ptp(mean)] > 0
    course = ["rises" if each else "falls" for each in rising[np.flatnonzero(np.diff(rising, prepend=~rising[:1]))]]
    return ", then ".join(course) if 0 < len(course) <= 2 else "rises and falls"
