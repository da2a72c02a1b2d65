"""Panels on a page. Margins come from the fonts' widths, in points, which is far quicker than a layout engine."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Transform, offset_copy

from linmod.errors import LinmodError
from linmod.present.plots import callouts
from linmod.present.plots.axes import TICK_SIZE, PanelAxes, level_ticks, number_ticks, style, tick_texts, time_ticks
from linmod.present.plots.figure import new_figure
from linmod.present.plots.panel import GREY, INK, Key, Panel, Sheet
from linmod.present.plots.text import literal, shortened, width, wrapped

WIDTH = 330.0  # of a panel: on a phone, a point is then about a pixel
_HEIGHT, _LEVEL_HEIGHT = 180.0, 15.0  # of the axes
_EDGE, _LONGEST_NAME = 10.0, 170.0
_TITLE, _LABEL, _SMALL = 10.5, 9.5, 8.5
_LEADING = 1.3
_SNAPPING = 1.09  # small letters grow so much where they are snapped to pixels, as in a caller's own figure
# A sign goes with each colour, for readers who see none.
_VERDICTS = {"problem": ("✖ ", "#B33F00"), "warning": ("▲ ", "#8F5B00"), "ok": ("✔ ", INK)}


@dataclass
class _Heading:
    """What stands above a panel's axes."""

    title: list[str]
    subtitle: list[str]
    keys: list[str]
    key_columns: int

    @staticmethod
    def of(panel: Panel, room: float) -> _Heading:
        keys = [shortened(key.text, room / 2 - 34, _SMALL) for key in panel.legend]
        widest = max((width(key, _SMALL) + 32 for key in keys), default=room)
        title = wrapped(_VERDICTS.get(panel.status, ("",))[0] + panel.title, room, _TITLE, bold=True, most=4)
        return _Heading(title, wrapped(panel.subtitle, room / _SNAPPING, _SMALL), keys, max(int(room // widest), 1))

    @property
    def key_height(self) -> float:
        return math.ceil(len(self.keys) / self.key_columns) * (_SMALL + 4.5)

    @property
    def below_title(self) -> float:
        return 8 + self.key_height + len(self.subtitle) * _SMALL * _LEADING

    @property
    def height(self) -> float:
        return self.below_title + len(self.title) * _TITLE * _LEADING


def arrange(sheet: Sheet, columns: int | None = None) -> Figure:
    panels = sheet.panels
    columns = min(columns or (2 if len(panels) == 4 else 3 if len(panels) <= 12 else 4), len(panels))
    is_table = len(panels) == 1 and bool(panels[0].y_levels)
    cell = WIDTH + (min(max(_widest(panels[0].y_levels) - 90, 0), 90) if is_table else 0)
    if panels[0].side:
        beside = panels[0].margin + min(_widest(panels[0].y_levels), _LONGEST_NAME)
        cell = max(panels[0].side + beside + 3 * _EDGE + 2, WIDTH)
    rows = [panels[start : start + columns] for start in range(0, len(panels), columns)]
    headings = [[_Heading.of(panel, cell - 2 * _EDGE) for panel in row] for row in rows]
    aboves = [_EDGE + max(heading.height for heading in row) for row in headings]
    heights = [max(_axes_height(panel, is_table) for panel in row) for row in rows]
    belows = [max(_below(panel, cell) for panel in row) for row in rows]
    page = columns * cell
    heading = wrapped(sheet.heading, page - 2 * _EDGE, 12, most=2)
    footnote = wrapped(sheet.footnote, page - 2 * _EDGE, _SMALL)
    top = _EDGE + len(heading) * 12 * _LEADING if heading else 0
    total = top + sum(aboves) + sum(heights) + sum(belows) + (len(footnote) * _SMALL * _LEADING + 6 if footnote else 0)
    figure = new_figure(page, total)
    for lines, y, va, size, colour in ((heading, total - _EDGE, "top", 12, INK), (footnote, 7, "bottom", _SMALL, GREY)):
        if text := "\n".join(lines):
            figure.text(_EDGE / page, y / total, text, va=va, size=size, color=colour, **literal(text))
    for row, row_headings, above, height, below in zip(rows, headings, aboves, heights, belows, strict=True):
        bottom = total - top - above - height
        for column, (panel, each) in enumerate(zip(row, row_headings, strict=True)):
            ax = figure.add_axes((0, 0, 1, 1), axes_class=PanelAxes)
            left, right = _paint(ax, panel, cell)
            ax.set_position(
                ((column * cell + left) / page, bottom / total, (cell - left - right) / page, height / total)
            )
            _finish(ax, panel, each, left - _EDGE, above - _EDGE - each.height)
            ax.yaxis.set_label_coords(0, 0.5, _shifted(ax, _EDGE + _LABEL - left, 0))
            ax.xaxis.set_label_coords(0.5, 0, _shifted(ax, 0, _EDGE + _LABEL + 4 - _below(panel, cell)))
        top += above + height + below
    return figure


def check_axes(ax: object) -> None:
    if ax is not None and not (isinstance(ax, Axes) and ax.name == "rectilinear"):
        raise LinmodError(f"ax must be one of Matplotlib's plain axes, not {type(ax).__name__}.")


def fill(ax: Axes, sheet: Sheet) -> Figure:
    """Draw the one panel into the caller's axes, which stay where they are."""
    room, panel = _size(ax)[0], replace(sheet.panels[0], subtitle=f"{sheet.footnote} {sheet.panels[0].subtitle}")
    _paint(ax, panel, room + 70)
    _finish(ax, panel, _Heading.of(panel, room), 0, 0)
    return cast(Figure, ax.get_figure(root=True))


def _size(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def _shifted(ax: Axes, right: float, up: float) -> Transform:
    return offset_copy(ax.transAxes, ax.get_figure(root=True), right, up, units="points")


def _widest(texts: Iterable[str]) -> float:
    return max((width(text, TICK_SIZE) for text in texts), default=0)


def _axes_height(panel: Panel, is_alone: bool) -> float:
    return panel.side or max(
        len(panel.y_levels) * _LEVEL_HEIGHT, min(28.0 * len(panel.y_levels) + 20, _HEIGHT) if is_alone else _HEIGHT
    )


def _below(panel: Panel, cell: float) -> float:
    return _EDGE + (24 if panel.x_label else 8) + _level_names(panel, cell)[2]


def _level_names(panel: Panel, cell: float) -> tuple[list[str], bool, float]:
    """The names along x, whether they must slant, and the height that they take."""
    names = [shortened(name, 85, TICK_SIZE) for name in panel.x_levels]
    if len(names) * (_widest(names) + 4) <= (panel.side or cell - 90):
        return names, False, TICK_SIZE
    return names, True, _widest(names) * (0.77 if len(names) <= 12 else 1) + 5


def _paint(ax: Axes, panel: Panel, cell: float) -> tuple[float, float]:
    """Draw the marks. Returns the margins that the ticks need on the left and the right."""
    style(ax)
    panel.paint(ax)
    right = _EDGE + 6
    if panel.y_values:
        beside = offset_copy(ax.get_yaxis_transform(), ax.get_figure(root=True), 6, 0, units="points")
        for place, text in enumerate(panel.y_values):
            ax.text(
                1, place, text, transform=beside, va="center", size=TICK_SIZE, color=INK, gid="value", **literal(text)
            )
        right += _widest(panel.y_values)
    if panel.y_levels:
        level_ticks(
            ax.yaxis, [shortened(name, min(cell - right - 150, _LONGEST_NAME), TICK_SIZE) for name in panel.y_levels]
        )
        ax.set_ylim(len(panel.y_levels) - 0.4, -0.6)
    left = _EDGE + 6 + panel.margin + _widest(tick_texts(ax.yaxis)) + (_LABEL + 6 if panel.y_label else 0)
    if panel.x_levels:
        names, slants, _ = _level_names(panel, cell)
        turn = {"rotation": 50 if len(names) <= 12 else 90, "ha": "right", "va": "center", "rotation_mode": "anchor"}
        level_ticks(ax.xaxis, names, **(turn if slants else {}))
        ax.set_xlim(-0.6, len(names) - 0.4)
        ax.xaxis.grid(False)
    elif panel.x_is_time:
        time_ticks(ax.xaxis, 4)
    elif ax.get_xscale() == "linear":
        room = cell - left - right
        texts = tick_texts(ax.xaxis)
        if (fitting := int(room // (_widest(texts) + 14))) < len(texts):
            number_ticks(ax.xaxis, max(fitting - 1, 2))
    if not panel.x_levels:
        right = max(right, _widest(tick_texts(ax.xaxis)) / 2 + 2)
    return max(left, 0 if panel.y_levels else 54), right


def _finish(ax: Axes, panel: Panel, heading: _Heading, outdent: float, lift: float) -> None:
    """Add the words, once the axes have their place."""
    across, up = _size(ax)
    x_label, y_label = shortened(panel.x_label, across + 20, _LABEL), shortened(panel.y_label, up + 6, _LABEL)
    ax.set_xlabel(x_label, size=_LABEL, color=INK, **literal(x_label))
    ax.set_ylabel(y_label, size=_LABEL, color=INK, **literal(y_label))
    title, subtitle = "\n".join(heading.title), "\n".join(heading.subtitle)
    colour = _VERDICTS.get(panel.status, ("", INK))[1]
    # A given y spares Matplotlib from measuring every tick to place the title.
    written = ax.set_title(title, loc="center", y=1, size=_TITLE, color=colour, **literal(title, bold=True))
    written.set(x=0, ha="left", va="bottom", transform=_shifted(ax, -outdent, lift + heading.below_title))
    under = _shifted(ax, -outdent, lift + heading.below_title - 2)
    ax.text(0, 1, subtitle, transform=under, va="top", size=_SMALL, color=GREY, gid="subtitle", **literal(subtitle))
    if panel.legend:
        _legend(ax, panel.legend, heading, _shifted(ax, -outdent, 4))
    if panel.callouts:
        callouts.place(ax, panel)


def _legend(ax: Axes, keys: Sequence[Key], heading: _Heading, place: Transform) -> None:
    order = sorted(range(len(keys)), key=lambda k: k % heading.key_columns)  # Matplotlib fills column by column
    samples = [
        Line2D([], [], color=key.colour, marker=key.marker, linestyle=key.dashes, markersize=4.5) for key in keys
    ]
    legend = ax.legend(
        [samples[k] for k in order],
        [" "] * len(keys),  # a name given here could be read as mathematics
        loc="lower left",
        bbox_to_anchor=(0, 1),
        bbox_transform=place,
        ncols=heading.key_columns,
        frameon=False,
        fontsize=_SMALL,
        **{"borderpad": 0, "borderaxespad": 0, "labelspacing": 0.4, "columnspacing": 1.2, "handletextpad": 0.5},
    )
    for entry, k in zip(legend.get_texts(), order, strict=True):
        entry.set(text=heading.keys[k], color=INK, **literal(heading.keys[k]))
