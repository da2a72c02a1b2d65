"""Text from a table of each letter's outline. Matplotlib would load and shape the letters anew for every label."""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from linmod.arrays import Matrix

_EM = 100
_UNSHAPED = re.compile("[ -\u02ff\u0370-\u0482\u2010-\u2027\u2100-\u27bf]+")  # Latin, Greek, Cyrillic and signs


class Glyph(NamedTuple):
    """In units of the font's size."""

    advance: float
    top: float
    bottom: float
    vertices: Matrix
    codes: Any


@cache
def glyph(file: str, char: str) -> Glyph | None:
    """None if the font in this file lacks the letter."""
    font = get_font(file)
    if not font.get_char_index(ord(char)):
        return None
    font.clear()
    font.set_size(_EM, 72)
    advance = font.load_char(ord(char), LoadFlags.NO_HINTING).linearHoriAdvance / 65536
    vertices, codes = font.get_path()
    heights = vertices[:, 1] / _EM
    return Glyph(advance / _EM, heights.max(initial=0), heights.min(initial=0), vertices / _EM, codes)


def _spelled(text: str, font: FontProperties, is_math: object) -> list[Glyph]:
    """Empty for text that only Matplotlib can set."""
    if is_math or not _UNSHAPED.fullmatch(text):
        return []
    file = findfont(font)
    found = [each for char in text if (each := glyph(file, char))]
    return found if len(found) == len(text) else []


class Lettering:
    """Any renderer, with plain text measured from the table. On pixels it is drawn from there too, as one path."""

    def __init__(self, renderer: RendererBase) -> None:
        self._renderer = renderer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._renderer, name)

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> tuple[float, float, float]:
        if not (glyphs := _spelled(s, prop, ismath)):
            return self._renderer.get_text_width_height_descent(s, prop, ismath)
        advances, tops, bottoms, _, _ = zip(*glyphs, strict=True)
        size = self.points_to_pixels(prop.get_size_in_points())
        return size * sum(advances), size * (max(tops) - min(bottoms)), -size * min(bottoms)

    def draw_text(
        self, gc: GraphicsContextBase, x: float, y: float, s: str, prop: FontProperties, angle: float, **more: Any
    ) -> None:
        renderer = self._renderer
        if not (isinstance(renderer, RendererAgg) and (glyphs := _spelled(s, prop, more.get("ismath")))):
            renderer.draw_text(gc, x, y, s, prop, angle, **more)
            return
        advances, _, _, outlines, codes = zip(*glyphs, strict=True)
        vertices = np.concatenate(outlines)
        vertices[:, 0] += np.repeat(np.cumsum(advances) - advances, list(map(len, outlines)))
        size = self.points_to_pixels(prop.get_size_in_points())
        # A baseline on whole pixels keeps small letters crisp.
        place = Affine2D().scale(size).rotate_deg(angle).translate(round(x), round(renderer.height - y))
        gc.set_linewidth(0)
        gc.set_snap(False)
        self.draw_path(gc, Path(vertices, np.concatenate(codes)), place, gc.get_rgb())
