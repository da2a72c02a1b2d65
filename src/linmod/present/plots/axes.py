"""The look of one set of axes: frame, ticks and limits. Every property is set here, and none globally."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text
from matplotlib.ticker import Formatter, MaxNLocator

from linmod.arrays import Vector
from linmod.present.plots.panel import FAINT, GREY, INK
from linmod.present.plots.text import FAMILY, literal

TICK_SIZE, FRAME = 9.0, "#B4BAC1"


class ShortNumbers(Formatter):
    """Each tick with the digits that tell it from its neighbours, and no offset or factor to look for."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.6g}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        if len(values) < 2:
            return [self(value) for value in values]
        step, size = abs(values[1] - values[0]), max(abs(values[0]), abs(values[-1]))
        last = math.floor(math.log10(step) + 1e-3)
        last -= abs(step / 10.0**last - round(step / 10.0**last)) > 0.1  # a step of 2.5
        unit, power = next(
            ((u, p) for u, p in (("B", 9), ("M", 6), ("k", 3)) if size >= 10**p and last >= p - 1), ("", 0)
        )
        if size < 1e5:
            unit, power = "", 0

        def spelled(value: float) -> str:
            if abs(value) < step / 1000:
                return "0"
            if size >= 1e13 or size < 1e-4:
                return f"{value:.{max(math.floor(math.log10(size)) - last + 1, 1)}g}".replace("e-0", "e-")
            return f"{value / 10**power:{',' if size >= 1e4 else ''}.{max(power - last, 0)}f}{unit}"

        return [spelled(value).replace("-", "−") for value in values]


class _WithinView(MaxNLocator):
    """Without the ticks beyond the limits, whose labels would widen the margins."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks, slack = np.asarray(super().tick_values(vmin, vmax)), 1e-9 * abs(vmax - vmin)
        shown = ticks[(ticks >= min(vmin, vmax) - slack) & (ticks <= max(vmin, vmax) + slack)]
        return shown if len(shown) > 1 else ticks


class _Stamping(Axis):
    """Draws its first tick at every place, for as long as nobody has asked for the others, which are slow to make."""

    def set_clip_path(self, path: Any, transform: Any = None) -> None:
        """Ticks within the limits need no clipping, and Matplotlib would make a minor one just to clip it."""

    def draw(self, renderer: RendererBase) -> None:
        is_ours = isinstance(self.get_major_formatter(), ShortNumbers) and not len(self.get_minorticklocs())
        if len(self.majorTicks) > 1 or not (is_ours and self.get_visible()):
            super().draw(renderer)
            return
        tick, (low, high) = self.majorTicks[0], sorted(self.get_view_interval())
        places, slack = self.get_majorticklocs(), 1e-9 * (high - low)
        for place, text in zip(places, self.get_major_formatter().format_ticks(list(places)), strict=True):
            if low - slack <= place <= high + slack:
                tick.update_position(place)
                tick.label1.set_text(text)
                tick.label2.set_text(text)
                tick.draw(renderer)
        self.label.draw(renderer)


class _XAxis(_Stamping, XAxis): ...


class _YAxis(_Stamping, YAxis): ...


class PanelAxes(Axes):
    """Axes whose labels are placed by hand, so that drawing them need not measure the ticks."""

    def set_title(self, label: str, *more: Any, **properties: Any) -> Text:
        """A new title takes the place of the finding, above the subtitle, unless it is given another place."""
        if more or properties.keys() & {"fontdict", "loc", "pad", "y"}:
            return super().set_title(label, *more, **properties)
        self.title.set(text=label, **{"color": INK, "parse_math": True} | properties)
        return self.title

    def _init_axis(self) -> None:
        self.xaxis, self.yaxis = _XAxis(self, clear=False), _YAxis(self, clear=False)
        for side, spine in self.spines.items():
            spine.register_axis(self.yaxis if side in ("left", "right") else self.xaxis)


def style(ax: Axes) -> None:
    ax.set_facecolor("white")
    for side, spine in ax.spines.items():
        spine.set(visible=side in ("left", "bottom"), color=FRAME, linewidth=0.8)
    ax.set_axisbelow(True)
    ax.tick_params(
        length=0,
        pad=4,
        labelsize=TICK_SIZE,
        labelcolor=GREY,
        labelfontfamily=[FAMILY, "sans-serif"],
        grid_color=FAINT,
        grid_linewidth=0.7,
        grid_linestyle="-",
        gridOn=True,
    )
    for axis in (ax.xaxis, ax.yaxis):
        number_ticks(axis)


def _round(most: int, whole: bool = False) -> MaxNLocator:
    return _WithinView(most, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=3 if most > 3 else 2)


def number_ticks(axis: Axis, most: int = 6, whole: bool = False) -> None:
    axis.set_major_locator(_round(most, whole))
    axis.set_major_formatter(ShortNumbers())


def round_values(low: float, high: float) -> list[tuple[float, str]]:
    """A few, with their labels."""
    values = list(_round(3).tick_values(low, high))
    labelled = zip(values, ShortNumbers().format_ticks(values), strict=True)
    return [(value, text) for value, text in labelled if low <= value <= high]


def time_ticks(axis: Axis, most: int = 5) -> None:
    locator: Any = dates.AutoDateLocator(minticks=2, maxticks=most)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.AutoDateFormatter(locator))  # type: ignore[no-untyped-call]


def level_ticks(axis: Axis, names: Sequence[str], **properties: Any) -> None:
    axis.set_ticks(range(len(names)), names, color=INK, **literal("".join(names)), **properties)


def tick_texts(axis: Axis) -> list[str]:
    return axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))


def padded(*values: Vector | Sequence[float] | float, margin: float = 0.05) -> tuple[float, float]:
    """Limits that hold all these values. Values that differ only by rounding stand in the middle."""
    every = np.concatenate([np.ravel(each) for each in values])
    every = every[np.isfinite(every)]
    low, high = (float(every.min()), float(every.max())) if len(every) else (0.0, 0.0)
    is_flat = high - low <= 1e-12 * max(abs(low), abs(high))
    pad = (abs(high) / 10 or 1.0) if is_flat else (high - low) * margin
    return low - pad, high + pad
