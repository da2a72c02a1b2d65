"""What a kind of plot hands to the layout, and the colours that all share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from linmod.arrays import Vector

# From Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
INK, GREY, FAINT = "#1F2328", "#636B74", "#E7EAED"
GROUP_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK, "#999999")
GROUP_MARKERS = "o^sDvPX*"
_NOWHERE = np.empty(0), np.empty(0)


class Callout(NamedTuple):
    x: float
    y: float
    text: str


class Key(NamedTuple):
    """An entry of a legend."""

    text: str
    colour: str
    marker: str = ""
    dashes: Any = "-"


@dataclass
class Panel:
    title: str  # the finding
    subtitle: str  # what the marks are
    x_label: str
    y_label: str
    paint: Callable[[Axes], None]
    status: str = ""  # of the finding
    callouts: Sequence[Callout] = ()  # the most important first
    obstacles: tuple[Vector, Vector] = _NOWHERE  # points that callouts avoid
    reserved: tuple[Vector, Vector] = _NOWHERE  # where other words stand
    x_levels: Sequence[str] = ()  # names for 0, 1, 2, ...
    y_levels: Sequence[str] = ()  # likewise, from the top
    y_values: Sequence[str] = ()  # on the right of each level
    x_is_time: bool = False  # in days since 1970
    legend: Sequence[Key] = ()
    side: float = 0.0  # in points, of axes that must be square
    margin: float = 0.0  # in points, for words that `paint` writes left of such axes


class Sheet(NamedTuple):
    """The panels of a figure."""

    panels: Sequence[Panel]
    heading: str = ""
    footnote: str = ""
