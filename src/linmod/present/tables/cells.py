"""A table as every format receives it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_WHOLE_PART = re.compile(r"\(?-?[\d,]+")


def one_line(text: str) -> str:
    """A line break would split a row, and Word refuses control characters."""
    return _CONTROLS.sub(" ", text)


class Cell(NamedTuple):
    text: str = ""
    value: float | None = None  # the single number that the text rounds
    stars: str = ""

    def halves(self) -> tuple[str, str]:
        """A number's text before its decimal point, and from there on."""
        whole = _WHOLE_PART.match(self.text)
        cut = whole.end() if whole else len(self.text)
        return self.text[:cut], self.text[cut:]


class Line(NamedTuple):
    label: str
    cells: tuple[Cell, ...]
    indented: bool = False
    continues: bool = False  # it belongs with the line above, as a standard error does


@dataclass(frozen=True)
class Grid:
    title: str
    head: list[Line]
    coefficients: list[Line]
    measures: list[Line]
    notes: list[str]

    @property
    def blocks(self) -> list[list[Line]]:
        """The parts between rules."""
        return [block for block in (self.head, self.coefficients, self.measures) if block]

    @property
    def lines(self) -> list[Line]:
        return self.head + self.coefficients + self.measures

    @property
    def width(self) -> int:
        return len(self.head[0].cells)

    def extents(self) -> list[tuple[int, int]]:
        """For each model, how many characters its numbers reach left and right of the decimal point."""
        return [_extent(cells) for cells in zip(*(line.cells for line in self.lines), strict=True)]


def _extent(cells: Sequence[Cell]) -> tuple[int, int]:
    wholes = [(len(cell.halves()[0]), len(cell.text + cell.stars)) for cell in cells if cell.value is not None]
    return max((left for left, _ in wholes), default=0), max((size - left for left, size in wholes), default=0)
