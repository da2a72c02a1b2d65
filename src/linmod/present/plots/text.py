"""Text in figures: it is never read as mathematics, and it is measured without a renderer."""

import unicodedata
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font, LoadFlags

from linmod.present import phrases

FAMILY = "DejaVu Sans"  # comes with Matplotlib
_FALLBACKS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic"),
    *("Noto Sans Devanagari", "Noto Sans Thai", "Nirmala UI", "Leelawadee UI", "Arial Unicode MS"),
    *("WenQuanYi Zen Hei", "Droid Sans Fallback", "Last Resort High-Efficiency"),
)
_LONGEST = 400


def plain(text: str) -> str:
    """On one line, and without the control characters that SVG forbids."""
    text = text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]}"
    return "".join(" " if unicodedata.category(char) in ("Cc", "Cs", "Cn", "Zl", "Zp") else char for char in text)


def literal(text: str = "", bold: bool = False) -> dict[str, Any]:
    """The properties that make Matplotlib draw this text as it is, in fonts that have its letters."""
    if text.isascii() or all(_font(bold).get_char_index(ord(char)) for char in text if char != "\n"):
        fonts = {"family": [FAMILY, "sans-serif"], "weight": "bold" if bold else "normal"}
    else:
        fonts = {"family": _families(), "weight": "normal"}  # few of the other fonts have a bold
    return {"parse_math": False, "usetex": False, **fonts}


@cache
def _families() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist if font.weight == 400}
    return [FAMILY, *(name for name in _FALLBACKS if name in installed), "sans-serif"]


@cache
def _font(bold: bool) -> FT2Font:
    font = FT2Font(
        font_manager.findfont(font_manager.FontProperties(family=[FAMILY], weight="bold" if bold else "normal"))
    )
    font.set_size(100, 72)
    return font


@cache
def _advance(char: str, bold: bool) -> float:
    font = _font(bold)
    if not font.get_char_index(ord(char)):
        return 1.15
    return float(font.load_char(ord(char), LoadFlags.NO_HINTING).linearHoriAdvance) / 65536 / 100


def width(text: str, size: float, bold: bool = False) -> float:
    """In points, with a little to spare for letters that are snapped to pixels."""
    return 1.03 * size * max(sum(_advance(char, bold) for char in line) for line in text.split("\n"))


def shortened(text: str, room: float, size: float, bold: bool = False) -> str:
    """With its middle cut out if it is wider than `room` points, since names often differ only at the end."""
    whole = text = plain(text)
    kept = len(whole)
    while kept > 2 and (needed := width(text, size, bold)) > room:
        kept = max(min(kept - 1, int(kept * room / needed) + 1), 2)
        text = f"{whole[: kept - kept // 2]}…{whole[-(kept // 2) :]}"
    return text


def unquoted(name: object) -> str:
    return str(name).replace("`", "")


def brief(name: object) -> str:
    """A name within a sentence, short enough to leave room for the rest of it."""
    return shortened(unquoted(name), 190, 10)


def wrapped(text: str, room: float, size: float, bold: bool = False, most: int = 3) -> list[str]:
    """At most `most` lines that each fit in `room` points."""
    lines: list[str] = []
    for word in filter(None, plain(text).split(" ")):
        if lines and (len(lines) == most or width(f"{lines[-1]} {word}", size, bold) <= room):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [shortened(line, room, size, bold) for line in lines]


def number(value: float, digits: int = 3) -> str:
    return phrases.number(value, digits).replace("-", "−")
