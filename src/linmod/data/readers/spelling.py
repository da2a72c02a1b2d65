"""The ways that people write numbers, dates and truth values. Each parser gives null for what it does not know."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

# Missing among numbers, dates and logicals, in any letter case. In text, only blanks and NA are.
MARKERS = (
    *("na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "\\n", "?", ".", "..", "...", "-", "--", "–", "—"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
)

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪₫₱₦฿¢]|USD|EUR|GBP|CHF|kr\.?|zł|Kč)"
UNIT = rf"({_CURRENCY}|%)"
_SPACES = " '’\u00a0\u202f\u2009"


def _digits(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{2}})*(?:{group}[0-9]{{3}})+|(?:[{_SPACES}][0-9]{{3}})+)"
    return rf"(?:(?:{grouped}|[0-9]+)(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?"


def _dressed(decimal: str) -> str:
    """A number with its signs: -$1,200.50, 12 %, and the accountants' (300) and 300-."""
    before, after = rf"(?:{_CURRENCY}\s*)?", rf"(?:\s*(?:{_CURRENCY}|%))?"
    body = before + _digits(decimal) + after
    return rf"^(?:{before}[+\-−–]?{body}|{before}\({body}\){after}|{body}-)$"


def numbers(text: pl.Series, decimal: str) -> pl.Series:
    simple = text
    if decimal == ",":
        simple = text.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    values = simple.cast(pl.Float64, strict=False)
    if values.null_count() == text.null_count():
        return values
    cell = pl.col("text")
    digits = cell.str.extract(rf"^(?:kr\.|[^0-9.,])*({_digits(decimal)})")
    digits = digits.str.replace_many([*_SPACES, "," if decimal == "." else "."], [""])
    size = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    signed = pl.when(cell.str.contains(r"^[^0-9]*[-−–(]|-$")).then(-size).otherwise(size)
    places = (values.is_null() & text.str.contains(_dressed(decimal))).arg_true()
    return values.scatter(places, text.gather(places).to_frame("text").select(signed).to_series())


def logicals(text: pl.Series) -> pl.Series:
    words = dict.fromkeys(("TRUE", "True", "true", "T"), True)
    words |= dict.fromkeys(("FALSE", "False", "false", "F"), False)
    return text.replace_strict(words, default=None, return_dtype=pl.Boolean)


_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:size]: str(i + 1) for i, name in enumerate(_MONTHS) for size in (3, 9)} | {"sept": "9"}
_D, _M, _Y = r"(?P<d>[0-9]{1,2})", r"(?P<m>[0-9]{1,2})", r"(?P<y>[0-9]{4}|[0-9]{2})"
_WEEKDAY, _NAMED, _TH = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?", r"(?P<m>[a-z]{3,9})\.?", "(?:st|nd|rd|th)?"
_ORDERS = {
    "ymd": [
        rf"(?P<y>[0-9]{{4}})[-/.]{_M}[-/.]{_D}",
        r"(?P<y>[0-9]{2})-(?P<m>[0-9]{2})-(?P<d>[0-9]{2})",
        rf"{_WEEKDAY}{_D}{_TH}\.?[-/ ]?{_NAMED},?[-/ ]?{_Y}",
        rf"{_WEEKDAY}{_NAMED}[-/ ]{_D}{_TH},?[-/ ]{_Y}",
    ],
    "dmy": [
        rf"{_D}[-/]{_M}[-/]{_Y}",
        rf"{_D}\. ?{_M}\. ?(?P<y>[0-9]{{4}})",
        r"(?P<d>[0-9]{2})\.(?P<m>[0-9]{2})\.(?P<y>[0-9]{2})",
    ],
    "mdy": [rf"{_M}[-/]{_D}[-/]{_Y}"],
}
_CLOCK = (
    r"(?:(?:t|,? +)(?P<H>[0-9]{1,2}):(?P<M>[0-5][0-9])(?::(?P<S>[0-5][0-9](?:\.[0-9]+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<sign>[+-])(?P<zH>[0-9]{2}):?(?P<zM>[0-9]{2})?)?)?"
)
_ISO = {"": "%Y-%m-%d", " ": "%Y-%m-%d %H:%M:%S%.f", "T": "%Y-%m-%dT%H:%M:%S%.f"}
_ANY_DATE = re.compile(r"(?i)\d\d?[-/. ]+\d\d?[-/. ]+\d\d|[a-z]{3}\W*\d\d?\w*\W+\d\d|\d\W*[a-z]{3,9}\W*\d\d")


def times(text: pl.Series, order: str) -> pl.Series:
    """Dates with or without a time of day. A time with a zone becomes UTC."""
    first = text.drop_nulls().first()
    if order == "ymd" and (iso := _ISO.get(str(first)[10:11])) and text.str.contains(r"^[0-9]{4}-").all():
        values = text.str.to_datetime(iso, time_unit="us", strict=False)
        if values.null_count() == text.null_count():
            return values
    distinct = text.drop_nulls().unique()
    lower = distinct.str.to_lowercase()
    values = pl.Series([None], dtype=pl.Datetime("us")).new_from_index(0, len(distinct))
    for pattern in (f"^{each}{_CLOCK}$" for each in _ORDERS[order]):
        if values.has_nulls() and lower.str.contains(pattern).any():
            values = values.fill_null(lower.str.extract_groups(pattern).struct.unnest().select(_moment()).to_series())
    return text.replace_strict(distinct, values, default=None, return_dtype=values.dtype)


def _moment() -> pl.Expr:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    short = pl.col("y").str.len_bytes() == 2
    year = (
        pl.when(short).then(pl.when(number("y") < 69).then(pl.lit("20")).otherwise(pl.lit("19"))).otherwise(pl.lit(""))
    )
    day = pl.concat_str(year + pl.col("y"), pl.col("m").replace(_MONTH_NUMBERS), "d", separator="-")
    hour = (
        pl.when(pl.col("half").is_null()).then(number("H")).otherwise(number("H") % 12 + 12 * (pl.col("half") == "pm"))
    )
    zone = (number("zH") * 60 + number("zM")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    microseconds = (((hour * 60 + number("M") - zone) * 60 + number("S")) * 1e6).round().cast(pl.Int64)
    midnight = day.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    return pl.when(number("H") <= 24).then(midnight + pl.duration(microseconds=microseconds))


NUMBER_KINDS, DATE_KINDS = (".", ","), tuple(_ORDERS)
PARSERS: dict[str, Callable[[pl.Series], pl.Series]] = {
    **{decimal: partial(numbers, decimal=decimal) for decimal in NUMBER_KINDS},
    **{order: partial(times, order=order) for order in DATE_KINDS},
    "logical": logicals,
}
NUMBER = {decimal: re.compile(_dressed(decimal)) for decimal in NUMBER_KINDS}
PLAIN = re.compile(r"[+-]?(?:[0-9]++[.,]?[0-9]*+|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
# Spellings that a copy of the number would lose: 007, 1E5, more digits than a float holds, and units.
CODE = re.compile(rf"0[0-9]|[0-9]+E[0-9]+$|[0-9]{{16,}}$|.*{UNIT}")
_MANY_NUMBERS = 10  # so many different ones are measurements, and not the names of categories
_TRUTHS = frozenset({"true", "false", "t", "f"})


def is_number(cell: str) -> bool:
    return len(cell) < 400 and bool(PLAIN.fullmatch(cell) or NUMBER["."].match(cell) or NUMBER[","].match(cell))


def is_date(cell: str) -> bool:
    """A quick and loose test, to spare the parsers."""
    return len(cell) < 60 and _ANY_DATE.search(cell) is not None


def is_measure(cell: str) -> bool:
    """Whether a cell would be at home in a column of numbers or dates."""
    return is_number(cell) or cell.lower() in MARKERS or (cell[:1].isdigit() and is_date(cell))


def are_measurements(levels: Sequence[str]) -> bool:
    """Whether these distinct values are many numbers and fewer words."""
    some = levels[:: len(levels) // 200 + 1]
    numeric = sum(map(is_number, some))
    return numeric >= _MANY_NUMBERS and 2 * numeric > len(some)


def likely_kinds(cells: list[str]) -> list[str]:
    """The parsers that are worth trying on a column with these cells."""
    kinds = [*NUMBER_KINDS] if any(is_number(cell) or cell.lower().lstrip("+-") == "inf" for cell in cells) else []
    kinds += DATE_KINDS if any(map(is_date, cells)) else ()
    return kinds + ["logical"] * all(cell.lower() in _TRUTHS for cell in cells)
