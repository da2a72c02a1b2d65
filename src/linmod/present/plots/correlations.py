"""Plots of the data before any model: each pair of columns, and their correlations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from linmod.arrays import Matrix
from linmod.data.source import Source
from linmod.errors import LinmodError
from linmod.overview.columns import chosen
from linmod.overview.correlations import correlation_matrix
from linmod.present.plots import layout, marks
from linmod.present.plots.axes import number_ticks, padded, style, tick_texts
from linmod.present.plots.figure import new_figure
from linmod.present.plots.panel import BLUE, GREY, INK, VERMILION, Key, Panel, Sheet
from linmod.present.plots.text import brief, literal, shortened, width, wrapped
from linmod.views.clouds import Cloud
from linmod.views.pairs import pair_clouds

USUAL_PAIRS, MOST_PAIRS, MOST_CORRELATED = 10, 15, 100
_MOST_WRITTEN = 20  # columns whose correlations are also given as numbers
_SHADES = LinearSegmentedColormap.from_list("correlation", [VERMILION, "#F7F7F7", BLUE]).with_extremes(bad="white")
_CELL, _GAP, _LEFT, _BOTTOM = 98.0, 6.0, 66.0, 44.0


def _numeric(given: Source, columns: Sequence[str] | None, usual: int, most: int) -> tuple[Source, list[str], str]:
    """The columns to draw, with a note if they are not all."""
    source, names = chosen(given, columns, ("number", "logical"))
    if columns is None and len(names) > usual:
        return source, list(names[:usual]), f"The first {usual} of {len(names):,} numeric columns."
    if not 2 <= len(names) <= most:
        raise LinmodError(
            f"this plot needs from 2 to {most} numeric columns, not {len(names):,}. Name them in columns."
        )
    return source, list(names), ""


def _finding(names: Sequence[str], r: Matrix) -> str:
    sizes = np.nan_to_num(np.abs(np.triu(r, 1)))
    i, j = divmod(int(sizes.argmax()), len(names))
    if not sizes[i, j]:
        return "No two columns are correlated"
    pair, value = f"{brief(names[i])} and {brief(names[j])}", f"r\xa0=\xa0{_written(r[i, j])}"
    return f"{pair} are the most closely linked ({value})" if len(names) > 2 else f"{pair} have {value}"


def _written(r: float) -> str:
    return "none" if np.isnan(r) else f"{r:z.2f}".replace("-", "−")


def _ink(r: float) -> dict[str, Any]:
    return {"color": "white" if r > 0.75 else "black", "ha": "center", "va": "center", "gid": "r", **literal()}


def correlogram(given: Source, columns: Sequence[str] | None, ax: Axes | None) -> Figure:
    layout.check_axes(ax)
    source, names, note = _numeric(given, columns, MOST_CORRELATED, MOST_CORRELATED)
    r, count = correlation_matrix(source, names), len(names) - 1
    lower = np.where(np.tri(count, dtype=bool), r[1:, :-1], np.nan)

    def paint(ax: Axes) -> None:
        edges = np.arange(count + 1) - 0.5
        ax.pcolormesh(
            edges, edges, lower, cmap=_SHADES, vmin=-1, vmax=1, edgecolors="white", linewidth=0.6, gid="cells"
        )
        ax.grid(False)
        ax.spines[:].set_visible(False)
        for j, i in np.argwhere(np.tri(count)).tolist() if len(names) <= _MOST_WRITTEN else ():
            ax.text(i, j, _written(lower[j, i]), size=8.5, **_ink(lower[j, i]))

    keys = [
        Key(f"{value:g}".replace("-", "−"), to_hex(_SHADES((value + 1) / 2)), "s", "")
        for value in (-1, -0.5, 0, 0.5, 1)
    ]
    side = max(count * (32.0 if len(names) <= _MOST_WRITTEN else 13.0), 150)
    subtitle = f"Pearson's r, on the rows that have both. {note}"
    panel = Panel(
        _finding(names, r), subtitle, "", "", paint, x_levels=names[:-1], y_levels=names[1:], legend=keys, side=side
    )
    return layout.arrange(Sheet([panel])) if ax is None else layout.fill(ax, Sheet([panel]))


def pairs(given: Source, columns: Sequence[str] | None) -> Figure:
    source, names, note = _numeric(given, columns, USUAL_PAIRS, MOST_PAIRS)
    r, clouds, count = correlation_matrix(source, names), pair_clouds(source, names), len(names)
    cell = max(_CELL, 300 / count)
    across = _LEFT + count * (cell + _GAP) + 6
    title = "\n".join(wrapped(_finding(names, r), across - 20, 11, bold=True))
    subtitle = "\n".join(wrapped(f"Histograms on the diagonal, and Pearson's r above it. {note}", across - 20, 8.5))
    grid_top = _BOTTOM + count * (cell + _GAP)
    under_title = grid_top + 2 + 11 * (subtitle.count("\n") + 1)
    up = under_title + 12 + 14 * (title.count("\n") + 1)
    figure = new_figure(across, up)
    figure.text(
        10 / across, (under_title + 2) / up, title, va="bottom", size=11, color=INK, **literal(title, bold=True)
    )
    figure.text(10 / across, under_title / up, subtitle, va="top", size=8.5, color=GREY, **literal())

    def place(column: int, row: int) -> tuple[float, float, float, float]:
        left, bottom = _LEFT + column * (cell + _GAP), grid_top - (row + 1) * (cell + _GAP)
        return left / across, bottom / up, cell / across, cell / up

    limits = [padded(bins.x.edges if (bins := clouds[i, i].bins) else 0.0, margin=0.04) for i in range(count)]
    for (i, j), cloud in clouds.items():
        ax = figure.add_axes(place(i, j), xlim=limits[i], ylim=limits[j])
        _cell(ax, cloud, is_diagonal=i == j, is_first=i == 0, is_last=j == count - 1)
        if i != j:
            left, bottom, wide, height = place(j, i)
            shade = _SHADES((r[i, j] + 1) / 2)
            figure.add_artist(Rectangle((left, bottom), wide, height, facecolor=shade, linewidth=0))
            figure.text(left + wide / 2, bottom + height / 2, _written(r[i, j]), size=13, **_ink(r[i, j]))
    for k, name in enumerate(names):
        (left, bottom, wide, height), text = place(k, k), shortened(name, cell - 4, 9)
        look: dict[str, Any] = {"ha": "center", "va": "center", "size": 9, "color": INK, **literal(text)}
        figure.text(left + wide / 2, 16 / up, text, **look)
        figure.text(14 / across, bottom + height / 2, text, rotation=90, **look)
    return figure


def _keep_ticks_inside(ax: Axes) -> None:
    """A number at the edge would run into that of the next cell."""
    (low, high), across = ax.get_xlim(), ax.bbox.width * 72 / ax.figure.dpi
    for tick, text, label in zip(ax.get_xticks(), tick_texts(ax.xaxis), ax.get_xticklabels(), strict=True):
        place, half = (tick - low) / (high - low) * across, width(text, 8) / 2
        label.set_horizontalalignment("left" if place < half else "right" if across - place < half else "center")


def _cell(ax: Axes, cloud: Cloud, is_diagonal: bool, is_first: bool, is_last: bool) -> None:
    style(ax)
    ax.tick_params(labelsize=8, gridOn=False)
    for axis, is_shown in ((ax.xaxis, is_last), (ax.yaxis, is_first and not is_diagonal)):
        number_ticks(axis, 3)
        axis.set_visible(is_shown)
    if is_last:
        _keep_ticks_inside(ax)
    if not is_diagonal:
        marks.scatter(ax, cloud, crowd=6 * cloud.rows)
    elif cloud.bins is not None:
        counts, ruler = cloud.bins.counts.sum(axis=1), cloud.bins.x
        edges = ruler.edges if len(counts) > 1 else ruler.low + np.ptp(ax.get_xlim()) * np.array([-0.05, 0.05])
        ax.set_ylim(0, 1.08 * counts.max())
        marks.bars(ax, edges, counts)
