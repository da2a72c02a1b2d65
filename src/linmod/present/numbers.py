"""Numbers as R prints them."""

import math
from collections.abc import Iterable, Sequence

from linmod.arrays import EPSILON

STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
STAR_LEGEND = "0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


def stars(p_value: float) -> str:
    return next((mark for limit, mark in STARS if p_value <= limit), "")


def star_legend(marks: Iterable[str]) -> list[str]:
    """The lines under a table with these stars; none if it has none."""
    return ["---", f"Signif. codes:  {STAR_LEGEND}"] if any(marks) else []


def _needed(value: float, digits: int) -> tuple[int, int]:
    """The significant digits that show the value to `digits` of them, and its power of ten."""
    mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
    return max(len(mantissa.replace(".", "").rstrip("0")), 1), int(exponent)


def common_format(values: Sequence[float], digits: int) -> list[str]:
    """One notation for all, in which each value has `digits` significant digits; fixed unless it is wider."""
    finite = [value + 0.0 for value in values if math.isfinite(value)]
    needs = [_needed(value, digits) for value in finite] or [(1, 0)]
    decimals = max(max(count - power - 1, 0) for count, power in needs)
    styles = f".{decimals}f", f".{max(count for count, _ in needs) - 1}e"
    style = min(styles, key=lambda style: max((len(format(value, style)) for value in finite), default=0))
    return [format(value + 0.0, style) if math.isfinite(value) else _special(value) for value in values]


def _special(value: float) -> str:
    return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def significant(value: float, digits: int = 4) -> str:
    """Rounded to `digits` significant digits, then printed."""
    return common_format([float(f"{value:.{digits}g}")], digits)[0]


def general(value: float, digits: int = 4) -> str:
    return f"{value:.{digits}g}" if math.isfinite(value) else _special(value)


def without_noise(values: Sequence[float], digits: int) -> list[float]:
    """Rounded to `digits` digits of the largest, so that 1e-17 beside 1 shows as 0."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0)
    places = max(math.floor(digits - math.log10(largest) + 0.5), 0) if largest else digits
    return [round(value, places) for value in values]


def p_values(values: Sequence[float], digits: int) -> list[str]:
    """Large ones fixed, small ones scientific, and those below a double's precision as a bound."""
    texts = ["NaN"] * len(values)
    for low, high in ((1e-4, math.inf), (EPSILON, 1e-4)):
        places = [i for i, value in enumerate(values) if low <= value < high]
        for i, text in zip(places, common_format([values[i] for i in places], digits), strict=True):
            texts[i] = text
    widest = max((len(text) for text, value in zip(texts, values, strict=True) if value >= EPSILON), default=0)
    bound = "< 2.2e-16" if digits > 3 else "< 2e-16" if widest > 6 else "<2e-16"
    return [bound if value < EPSILON else text for text, value in zip(texts, values, strict=True)]


def estimates_and_errors(
    estimates: Sequence[float], errors: Sequence[float], digits: int = 4
) -> tuple[list[str], list[str]]:
    """Both columns in one notation, with the decimals that the smallest value needs."""
    values = [*estimates, *errors]
    smallest = min((abs(value) for value in values if value and math.isfinite(value)), default=1.0)
    places = max(digits - 1 - math.floor(math.log10(smallest)), 1)
    texts = common_format([round(value, places) for value in values], digits)
    return texts[: len(estimates)], texts[len(estimates) :]


def aligned(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,), gap: str = " ") -> list[str]:
    """Lines of a plain table. Columns are right-aligned, except those in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        gap.join(
            cell.ljust(width) if j in left else cell.rjust(width)
            for j, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def named_values(names: Sequence[str], texts: Sequence[str], gap: str = " ", width: int = 100) -> list[str]:
    """Names above values, wrapped, as R prints a named vector."""
    cell = max(map(len, [*names, *texts]), default=1)
    step = max(width // (cell + len(gap)), 1)
    return [
        gap.join(text.rjust(cell) for text in line[start : start + step])
        for start in range(0, len(names), step)
        for line in (names, texts)
    ]
