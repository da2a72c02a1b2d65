"""The pieces that a report is made of. They hold plain text, which the templates escape."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from linmod.diagnostics.findings import Finding, Status
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.present.numbers import general
from linmod.present.phrases import bare

MOST_LINES = 200  # of a table
_ON_A_PHONE = 36  # characters of a table


class Paragraph(NamedTuple):
    text: str
    is_aside: bool = False  # it explains how to read, or why something is absent


class Bullets(NamedTuple):
    lines: Sequence[str]


class Code(NamedTuple):
    text: str
    title: str = ""


class Facts(NamedTuple):
    pairs: Sequence[tuple[str, str]]


class Image(NamedTuple):
    uri: str
    description: str
    width: int
    height: int


class Gallery(NamedTuple):
    images: Sequence[Image]


class Entry(NamedTuple):
    """A cell of a table."""

    text: str
    is_marked: bool = False
    stars: str | None = None


@dataclass
class Table:
    """The first column names the rows."""

    head: Sequence[str]
    rows: list[list[Entry]] = field(default_factory=list)
    words: Sequence[int] = (0,)  # the columns that are not numbers

    @property
    def fits_a_phone(self) -> bool:
        columns = zip(*([cell.text for cell in row] for row in self.rows), strict=True)
        widths = (max(map(len, [*name.split(), *texts])) for name, texts in zip(self.head, columns, strict=False))
        return sum(widths) <= _ON_A_PHONE

    def add(self, *cells: str | Entry) -> None:
        self.rows.append([cell if isinstance(cell, Entry) else Entry(cell) for cell in cells])


class Check(NamedTuple):
    finding: Finding
    beside: Sequence[Block]


type Block = Paragraph | Bullets | Code | Facts | Gallery | Table | Check


class Section(NamedTuple):
    anchor: str
    title: str
    blocks: Sequence[Block]


class Threat(NamedTuple):
    status: Status
    headline: str
    text: str
    anchor: str


def response_of(fit: Fit) -> str:
    return bare(str(fit.design.terms.response))


def aside(text: str) -> Paragraph:
    return Paragraph(text, is_aside=True)


def first_of(count: int, what: str, call: str, most: int = MOST_LINES) -> list[Block]:
    """A word on a list that is cut short."""
    return [aside(f"These are the first {most} of {count:,} {what}; {call} lists them all.")] * (count > most)


def attempt(make: Callable[[], Iterable[Block]], excuse: str = "Not available") -> list[Block]:
    """The blocks as far as this fit allows, and then why not. Plots that follow each other share a gallery."""
    blocks: list[Block] = []
    try:
        for block in make():
            if isinstance(block, Gallery) and blocks and isinstance(last := blocks[-1], Gallery):
                blocks[-1] = Gallery([*last.images, *block.images])
            else:
                blocks.append(block)
    except LinmodError as error:
        blocks.append(aside(f"{excuse}: {error}"))
    return blocks


def amount(value: float | None, digits: int = 4) -> str:
    """With all the digits before the point, and a true minus sign."""
    if value is None or math.isnan(value):
        return "–"
    size = abs(float(f"{value:.{digits}g}"))
    if 1e-5 <= size < 1e12:
        text = f"{value:,.{max(digits - 1 - math.floor(math.log10(size)), 0)}f}"
    else:
        text = general(value + 0.0, digits)
    return text.replace("-", "−")


def on_scale(value: float, scale: float) -> str:
    """To the decimal at which `scale` has its third digit, so that a column of values lines up."""
    if not 1e-5 < scale < 1e12:
        return amount(value)
    return f"{value:z,.{max(2 - math.floor(math.log10(scale)), 0)}f}".replace("-", "−")


def span(low: float | None, high: float | None, digits: int = 3) -> str:
    """With as many digits as tell the ends apart."""
    if low is None or high is None or math.isnan(low - high):
        return "–"
    digits = next((more for more in range(digits, 9) if amount(low, more - 1) != amount(high, more - 1)), digits)
    return f"{amount(low, digits)} to\N{NO-BREAK SPACE}{amount(high, digits)}"


def share(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:z.1%}".replace("-", "−")


def chance(p_value: float | None) -> str:
    if p_value is None or math.isnan(p_value):
        return "–"
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
