"""The marks that plots of rows are made of. Each has a `gid`, by which it can be found and restyled."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox

from linmod.arrays import Vector
from linmod.errors import counted
from linmod.fit import Fit
from linmod.present.plots.axes import padded
from linmod.present.plots.panel import BLUE, GREY, INK, VERMILION, Callout, Panel
from linmod.present.plots.text import literal
from linmod.views import quantiles
from linmod.views.bins import Bins
from linmod.views.clouds import Cloud, Points
from linmod.views.passes import notable_rows, row_names
from linmod.views.smoother import trend

MOST_NAMES = 150
_FAINTEST = 90  # of 255
_MOST_VECTOR_POINTS = 600
_MOST_OBSTACLES = 1500

type Paint = Callable[[Axes], None]


def line(ax: Axes, x: Any, y: Any, gid: str, colour: str = INK, width: float = 1.6, **properties: Any) -> None:
    ax.add_line(
        Line2D(x, y, color=colour, linewidth=width, gid=gid, zorder=properties.pop("zorder", 3.5), **properties)
    )


def trace(ax: Axes, x: Any, y: Any, gid: str, colour: str = INK, width: float = 1.7, **properties: Any) -> None:
    """A line with a pale rim, which shows against points of its own colour."""
    rim = withStroke(linewidth=width + 1.6, foreground="white", alpha=0.8)
    line(ax, x, y, gid, colour, width, path_effects=[rim], **properties)


def guide(ax: Axes, x: Any, y: Any, gid: str = "reference", colour: str = GREY) -> None:
    line(ax, x, y, gid, colour, 0.9, linestyle=(0, (4, 3)), zorder=3.2)


def level(ax: Axes, height: float, gid: str = "reference", colour: str = GREY) -> None:
    guide(ax, ax.get_xlim(), [height, height], gid, colour)


def band(ax: Axes, x: Vector, low: Vector, high: Vector, colour: str = GREY) -> None:
    ax.fill_between(x, low, high, color=colour, alpha=0.17, linewidth=0, gid="band", zorder=1.8)


def segments(
    ax: Axes, x: Any, low: Any, high: Any, gid: str, colour: Any = BLUE, width: float = 1.0, zorder: float = 2.2
) -> None:
    is_many = len(x) > _MOST_VECTOR_POINTS
    ax.vlines(x, low, high, colors=colour, linewidths=width, gid=gid, zorder=zorder, rasterized=is_many)


def bars(ax: Axes, edges: Vector, counts: Vector, **properties: Any) -> None:
    outlines = [[(a, 0), (a, n), (b, n), (b, 0)] for a, b, n in zip(edges[:-1], edges[1:], counts, strict=True)]
    drawn = PolyCollection(outlines, facecolors="#9CC7E4", edgecolors=BLUE, linewidths=0.4, gid="bars", **properties)
    ax.add_collection(drawn, autolim=False)


def dots(ax: Axes, x: Any, y: Any, gid: str = "points", colour: str = BLUE, crowd: int = 0, **properties: Any) -> None:
    """The more points there are in the `crowd`, the smaller and fainter each is."""
    crowd = crowd or len(x)
    size, alpha = (4.6, 0.75) if crowd <= 100 else (3.7, 0.6) if crowd <= 600 else (2.8, 0.45)
    look: dict[str, Any] = {"marker": "o", "markersize": size, "alpha": alpha, "markeredgewidth": 0, "zorder": 3}
    line(ax, x, y, gid, colour, linestyle="", rasterized=crowd > _MOST_VECTOR_POINTS, **look | properties)


def density(ax: Axes, bins: Bins, colour: str = BLUE, view: Bbox | None = None, **properties: Any) -> None:
    """Shaded by the logarithm of the count, and so that even a cell with one row shows. The limits must be set."""
    extent: list[float] = []
    for ruler, span in zip((bins.x, bins.y), (view or ax.viewLim).size, strict=True):
        start, end = ruler.edges[[0, -1]]
        widening = max(span / 80 - (end - start), 0) / 2  # or a constant would be too thin to see
        extent += [start - widening, end + widening]
    counts = bins.counts.T
    logs = np.log(np.maximum(counts, 1))
    cells = np.empty((*counts.shape, 4), dtype=np.uint8)
    cells[..., :3] = np.round(255 * np.array(to_rgb(colour)))
    cells[..., 3] = (counts > 0) * (_FAINTEST + 10 * np.round(15 * logs / max(logs.max(), 1)))
    image = AxesImage(ax, interpolation="nearest", origin="lower", zorder=1.7, gid="density", **properties)
    image.set_data(cells)
    image.set_extent((extent[0], extent[1], extent[2], extent[3]))
    image.set_clip_path(ax.patch)
    ax.add_image(image)


def frame(ax: Axes, cloud: Cloud, x: Any = (), y: Any = ()) -> None:
    """Limits that hold the cloud, whose extremes are always among its points, and these further values."""
    ax.set_xlim(padded(cloud.points.x, x))
    ax.set_ylim(padded(cloud.points.y, y, margin=0.07))


def scatter(ax: Axes, cloud: Cloud, colour: str = BLUE, crowd: int = 0, **properties: Any) -> None:
    if not cloud.is_whole and cloud.bins is not None:
        density(ax, cloud.bins, colour)
        properties["alpha"] = 0.9
    dots(ax, cloud.points.x, cloud.points.y, "points", colour, crowd or cloud.rows, **properties)


def smoother(ax: Axes, cloud: Cloud) -> None:
    if curve := trend(cloud):
        line(ax, curve.x, curve.y, "smoother")


def about_zero(cloud: Cloud, smooth: bool = True) -> Paint:
    def paint(ax: Axes) -> None:
        frame(ax, cloud, y=0)
        level(ax, 0)
        scatter(ax, cloud)
        if smooth:
            smoother(ax, cloud)

    return paint


def spread(points: Points, share: float = 1.0) -> Points:
    """Points over levels, moved sideways by the golden ratio, which is even and repeatable."""
    return points._replace(x=points.x + 0.44 * share * ((points.positions * 0.6180339887) % 1 - 0.5))


def boxes(ax: Axes, cloud: Cloud) -> None:
    """With whatever lies beyond the whiskers, if the cloud is too large for its rows to be drawn."""
    outlines, strokes, medians, found = [], [], [], quantiles.boxes(cloud)
    for box in found:
        left, right, lower, upper = box.place - 0.32, box.place + 0.32, box.lower_quartile, box.upper_quartile
        outlines.append([(left, lower), (right, lower), (right, upper), (left, upper)])
        strokes += [[(box.place, box.low), (box.place, lower)], [(box.place, upper), (box.place, box.high)]]
        medians.append([(left, box.median), (right, box.median)])
    look: dict[str, Any] = {"edgecolors": "#454C54", "linewidths": 0.9, "zorder": 3.3}
    ax.add_collection(PolyCollection(outlines, facecolors="#FFFFFF50", gid="boxes", **look))
    ax.add_collection(LineCollection(strokes, gid="whiskers", **look))
    ax.add_collection(LineCollection(medians, colors=INK, linewidths=1.5, gid="medians", zorder=3.4))
    if not cloud.is_whole:
        places = np.concatenate([np.full(len(box.beyond), box.place) for box in found])
        dots(ax, places, np.concatenate([box.beyond for box in found]), "beyond", crowd=cloud.rows)


def symbols(ax: Axes, x: Any, y: Any, gid: str, colour: str, marker: str, size: float, zorder: float) -> None:
    """Solid, with a white rim that sets them off from the dots beneath."""
    rim: dict[str, Any] = {"markeredgecolor": "white", "markeredgewidth": size / 8}
    dots(ax, x, y, gid, colour, marker=marker, markersize=size, alpha=1, zorder=zorder, **rim)


def with_rows(panel: Panel, fit: Fit, cloud: Cloud, labels: bool | None, points: Points | None = None) -> Panel:
    """The panel with its notable rows marked and named, and a word on any rows that it cannot show."""
    points = points or (spread(cloud.points) if panel.x_levels else cloud.points)
    notable = points.places(notable_rows(fit))[: 0 if labels is False else None]
    named = np.concatenate([notable, np.delete(np.arange(len(points.x)), notable)])[:MOST_NAMES] if labels else notable
    names = row_names(fit, points.positions[named])

    def paint(ax: Axes) -> None:
        panel.paint(ax)
        symbols(ax, points.x[notable], points.y[notable], "notable", INK if panel.legend else VERMILION, "D", 4.6, 5)

    x, y = (points.x, points.y) if cloud.is_whole or points is not cloud.points else cloud.masses()[:2]
    step = len(x) // _MOST_OBSTACLES + 1
    notes = [panel.subtitle]
    if not cloud.is_whole and points is cloud.points:
        notes.append("Darker means more rows.")
    if cloud.undefined:
        notes.append(f"Not shown: {counted(cloud.undefined, 'row')} where this is undefined.")
    return replace(
        panel,
        paint=paint,
        subtitle=" ".join(notes),
        callouts=list(map(Callout, points.x[named].tolist(), points.y[named].tolist(), names, strict=True)),
        obstacles=(np.append(x[::step], panel.obstacles[0]), np.append(y[::step], panel.obstacles[1])),
    )


def contour_value(ax: Axes, x: float, y: float, text: str) -> None:
    backing = {"boxstyle": "square,pad=0.1", "facecolor": "white", "edgecolor": "none"}
    ax.text(x, y, text, ha="right", va="center", size=8, color=GREY, bbox=backing, zorder=3.3, **literal())
