"""The options of `linmod.read`, checked."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import polars as pl

from linmod.errors import LinmodError, choose, suggestion

DATE_ORDERS = ("dmy", "mdy", "ymd")


def option(name: str, value: str) -> str:
    """An option as Python and the command line spell it."""
    return f"read(path, {name}={value!r}) (--{name} {value if value.isalnum() else repr(value)})"


@dataclass(frozen=True)
class ReadOptions:
    na: Any = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int | None = None
    sheet: str | int | None = None
    labels: bool = True
    dates: str | None = None
    text: tuple[str, ...] = ()

    @staticmethod
    def checked(given: Mapping[str, Any]) -> ReadOptions:
        known = [each.name for each in fields(ReadOptions)]
        for name in given.keys() - known:
            raise LinmodError(f"there is no option {name!r} for reading. {suggestion(name, known, 'options')}")
        return ReadOptions(**{name: _CHECKS[name](value) for name, value in given.items() if value is not None})

    @property
    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}

    @property
    def named_columns(self) -> list[str]:
        return [*self.text, *(self.na if isinstance(self.na, dict) else ())]

    def missing_words(self, column: str) -> list[str]:
        codes = self.na.get(column) if isinstance(self.na, dict) else self.na
        return [str(code).strip() for code in codes or ()]

    def without_codes(self, column: str, values: pl.Series) -> pl.Series:
        """The values, with null for those that `na` lists. Numbers match by value, however they were spelled."""
        words = self.missing_words(column)
        if not words:
            return values
        values = values.alias("values")  # a name such as "*" would be read as a selector
        if values.dtype.is_numeric():
            spelled = pl.Series(words).str.replace(",", ".", literal=True) if self.decimal == "," else pl.Series(words)
            kind = pl.Float32 if values.dtype == pl.Float32 else pl.Float64
            is_code = values.cast(kind).is_in(spelled.cast(kind, strict=False).drop_nulls().to_list())
        elif values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration, pl.Object):
            return values
        else:
            is_code = values.cast(pl.String).is_in(words)
        return values.clone().scatter(is_code.arg_true(), None) if is_code.any() else values


def _code_list(value: Any) -> list[str | float]:
    codes = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    for code in codes:
        if not isinstance(code, str | Real) or isinstance(code, bool):
            raise LinmodError(f"na takes numbers and text, such as na=[-99, 'refused'], not {code!r}.")
    return [code if isinstance(code, str) else _plain(float(code)) for code in codes]


def _plain(number: float) -> float:
    return int(number) if math.isfinite(number) and number.is_integer() else number


def _na(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(column): _code_list(codes) for column, codes in value.items()}
    return _code_list(value)


def _sep(value: Any) -> str:
    sep = {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value) if isinstance(value, str) else None
    if sep is None or len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0':
        raise LinmodError(f"sep cannot be {value!r}. Give one character, such as ';', or the word tab or space.")
    return sep


def _encoding(value: Any) -> str:
    try:
        "a".encode(value)
    except LookupError, TypeError, ValueError:
        raise LinmodError(f"there is no encoding {value!r}. Try utf-8, cp1252, cp1251 or shift_jis.") from None
    return str(value)


def _skip(value: Any) -> int:
    if type(value) is not int or value < 0:
        raise LinmodError(f"skip cannot be {value!r}. Give the number of lines above the column names.")
    return value


def _sheet(value: Any) -> str | int:
    if not isinstance(value, str) and (type(value) is not int or value < 1):
        raise LinmodError(f"sheet cannot be {value!r}. Give a sheet's name, or its number from 1.")
    return value


def _labels(value: Any) -> bool:
    if not isinstance(value, bool):
        raise LinmodError(f"labels cannot be {value!r}. Use True or False.")
    return value


def _text(value: Any) -> tuple[str, ...]:
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(name, str) for name in names):
        raise LinmodError(f"text cannot be {value!r}. Give the names of columns.")
    return names


_CHECKS: dict[str, Any] = {
    "na": _na,
    "sep": _sep,
    "decimal": lambda value: choose("decimal", value, (".", ",")),
    "encoding": _encoding,
    "skip": _skip,
    "sheet": _sheet,
    "labels": _labels,
    "dates": lambda value: choose("dates", value, DATE_ORDERS),
    "text": _text,
}
