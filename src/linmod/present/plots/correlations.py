"""Plots of the data before any model: each pair of columns, and their correlations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox, BboxTransform

from linmod.arrays import Matrix
from linmod.data.source import Source
from linmod.errors import LinmodError
from linmod.overview.columns import chosen
from linmod.overview.correlations import correlation_matrix
from linmod.present.plots import layout, marks
from linmod.present.plots.axes import FRAME, padded, round_values
from linmod.present.plots.panel import BLUE, GREY, INK, VERMILION, Key, Panel, Sheet
from linmod.present.plots.text import brief, literal, shortened, width
from linmod.views.clouds import Cloud
from linmod.views.pairs import pair_clouds

USUAL_PAIRS, MOST_PAIRS, MOST_CORRELATED = 10, 15, 100
_MOST_WRITTEN = 20  # columns whose correlations are also given as numbers
_SHADES = LinearSegmentedColormap.from_list("correlation", [VERMILION, "#F7F7F7", BLUE]).with_extremes(bad="white")
_CELL, _GAP, _MARGIN = 104.0, 6.0, 52.0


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
    """All cells share one set of axes, in which each is a unit square; a set for each would be most of the time."""
    source, names, note = _numeric(given, columns, USUAL_PAIRS, MOST_PAIRS)
    r, clouds, count = correlation_matrix(source, names), pair_clouds(source, names), len(names)
    cell = max(_CELL, 312 / count)
    limits = [padded(bins.x.edges if (bins := clouds[i, i].bins) else 0.0, margin=0.04) for i in range(count)]
    inner = 1 - _GAP / cell

    def paint(ax: Axes) -> None:
        ax.set(xlim=(0, count), ylim=(count, 0), xticks=[], yticks=[])
        ax.spines[:].set_visible(False)
        frames = [[(i, j + 1 - inner), (i, j + 1), (i + inner, j + 1)] for i, j in clouds]
        ax.add_collection(LineCollection(frames, colors=FRAME, linewidths=0.8, clip_on=False))
        for (i, j), cloud in clouds.items():
            square = Bbox([(i, j + 1), (i + inner, j + 1 - inner)])
            if i == j:
                _histogram(ax, cloud, limits[i], square)
                continue
            _scatter(ax, cloud, Bbox(np.transpose([limits[i], limits[j]])), square)
            ax.add_artist(Rectangle((j, i + 1), inner, -inner, facecolor=_SHADES((r[i, j] + 1) / 2), linewidth=0))
            ax.text(j + inner / 2, i + 1 - inner / 2, _written(r[i, j]), size=13, **_ink(r[i, j]))
        _scales(ax, names, limits, cell)

    subtitle = f"Histograms on the diagonal, and Pearson's r above it. {note}"
    return layout.arrange(
        Sheet([Panel(_finding(names, r), subtitle, " ", "", paint, side=count * cell, margin=_MARGIN)])
    )


def _scatter(ax: Axes, cloud: Cloud, view: Bbox, square: Bbox) -> None:
    look: dict[str, Any] = {"transform": BboxTransform(view, square) + ax.transData}
    if not cloud.is_whole and cloud.bins is not None:
        marks.density(ax, cloud.bins, view=view, **look)
        look["alpha"] = 0.9
    marks.dots(ax, cloud.points.x, cloud.points.y, crowd=6 * cloud.rows, **look)


def _histogram(ax: Axes, cloud: Cloud, limits: tuple[float, float], square: Bbox) -> None:
    if cloud.bins is not None:
        counts, ruler = cloud.bins.counts.sum(axis=1), cloud.bins.x
        edges = ruler.edges if len(counts) > 1 else ruler.low + np.ptp(limits) * np.array([-0.05, 0.05])
        view = Bbox([(limits[0], 0), (limits[1], 1.08 * counts.max())])
        marks.bars(ax, edges, counts, transform=BboxTransform(view, square) + ax.transData)


def _scales(ax: Axes, names: Sequence[str], limits: Sequence[tuple[float, float]], cell: float) -> None:
    """Each column's name and round values, below its cells and to their left."""

    def write(x: float, y: float, text: str, gid: str, **look: Any) -> None:
        usual: dict[str, Any] = {"ha": "center", "va": "center", "size": 8, "color": GREY}
        ax.text(x, y, text, gid=gid, **usual | look, **literal(text))

    count, inner = len(names), 1 - _GAP / cell
    for k, (name, (low, high)) in enumerate(zip(names, limits, strict=True)):
        for value, text in round_values(low, high):
            place, half = inner * (value - low) / (high - low), width(text, 8) / 2 / cell
            # A number at the edge would run into that of the next cell.
            write(k + min(max(place, half), inner - half), count + 9 / cell, text, "tick")
            if k:
                write(-4 / cell, k + 1 - place, text, "row tick", ha="right")
        text = shortened(name, cell - 10, 9)
        write(k + inner / 2, count + 26 / cell, text, "column", size=9, color=INK)
        write(-_MARGIN / cell, k + 1 - inner / 2, text, "row", size=9, color=INK, rotation=90)
