"""R's .rds and .RData files, through rdata, which parses them and runs nothing."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
lazy import rdata

from linmod.data.foreign import to_series
from linmod.data.ids import ROW_NAMES
from linmod.data.readers.file import DataFile
from linmod.data.readers.options import ReadOptions
from linmod.data.readers.surveys import labelled
from linmod.data.readers.table import Column, Table, pick
from linmod.errors import LinmodError, listing

# rdata has no errors of its own: damage shows as whichever built-in one it runs into.
_REFUSALS = (ValueError, LookupError, TypeError, AttributeError, AssertionError, RuntimeError, OverflowError)
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


@dataclass(frozen=True)
class _Classed:
    """An R object of a class that matters here, with its attributes."""

    kind: str
    value: Any
    attributes: Mapping[str, Any]


class RTable(Table):
    def __init__(self, file: DataFile, options: ReadOptions, is_workspace: bool) -> None:
        super().__init__(file, options)
        with file.reading(*_REFUSALS), file.stream() as stream:
            frame = _chosen(_parse(stream.read(), is_workspace, options.encoding), file.name, options.sheet)
            names = [str(name) for name in frame.attributes.get("names", ())]
            self._values = list(frame.value.values() if isinstance(frame.value, dict) else frame.value)
            if len(names) != len(self._values):
                raise LinmodError(f"the data frame in {file.name} has columns of the same name. Rename them in R.")
            labels = frame.attributes["row.names"]
            is_counted = np.ma.is_masked(labels) and len(labels) == 2  # R's short form of 1:n
            self._rows = abs(int(labels[1])) if is_counted else len(labels)
            if not is_counted and ROW_NAMES not in names and list(labels) != list(range(1, self._rows + 1)):
                names, self._values = [ROW_NAMES, *names], [np.asarray(labels), *self._values]
            self.name_columns(names)
            for name, value in zip(self.places, self._values, strict=True):
                if isinstance(value, _Classed) and len(label := value.attributes.get("label", ())) == 1:
                    self.variable_labels[name] = str(label[0])

    @property
    def row_count(self) -> int:
        return self._rows

    def columns(self, names: Sequence[str], as_given: bool = False) -> list[Column]:
        with self.file.reading(*_REFUSALS, pl.exceptions.PolarsError):
            return [self._column(name, self._values[self.places[name]]) for name in names]

    def _column(self, name: str, value: Any) -> Column:
        plain = value.value if isinstance(value, _Classed) else value
        plain = plain if isinstance(plain, np.ndarray) else getattr(plain, "values", None)
        if not isinstance(plain, np.ndarray) or plain.size != self._rows or plain.dtype.kind not in "biufUO":
            doubt = f"column {name!r} is an R list, matrix or complex vector. Make plain columns of it in R."
            return Column(pl.Series(name, [None] * self._rows, pl.String), doubt)
        values = _series(plain.ravel())
        return self.from_typed(name, self._converted(name, values, value) if isinstance(value, _Classed) else values)

    def _converted(self, name: str, values: pl.Series, classed: _Classed) -> pl.Series:
        attributes = classed.attributes
        match classed.kind:
            case "factor" | "ordered":
                levels = ["NA" if level is None else str(level) for level in attributes["levels"].tolist()]
                return pl.Series(levels, dtype=pl.Enum(list(dict.fromkeys(levels)))).gather(values - 1)
            case "Date":
                return values.cast(pl.Float64).floor().cast(pl.Int32, strict=False).cast(pl.Date)
            case "POSIXct":
                return (values * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
            case "difftime":
                seconds = values.cast(pl.Float64) * _SECONDS[str(attributes["units"][0])]
                return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))
            case "integer64":
                whole = pl.Series(np.ascontiguousarray(classed.value, dtype=np.float64).view(np.int64))
                return whole.replace(-(2**63), None)
        if "na_values" in attributes:
            values = values.replace(attributes["na_values"].tolist(), None)
        if "na_range" in attributes:
            values = values.set(values.is_between(*attributes["na_range"].tolist()).fill_null(False), None)
        if "labels" not in attributes or not self.options.labels or self.expected.get(name) == "number":
            return values
        codes = attributes["labels"]
        labels = dict(zip(codes.values.tolist(), codes[codes.dims[0]].values.tolist(), strict=True))
        return labelled(self.finished(name, values), labels, self.options.missing_words(name), self.is_text(name))


def _series(values: Any) -> pl.Series:
    series = to_series("values", np.ma.getdata(values))
    if np.ma.is_masked(values):
        return series.clone().scatter(np.flatnonzero(values.mask), None)
    return series.fill_nan(None) if series.dtype.is_float() else series


def _parse(content: bytes, is_workspace: bool, encoding: str | None) -> dict[str, Any]:
    def keep(kind: str) -> Any:
        return lambda value, attributes: _Classed(kind, value, attributes)

    kinds = ("data.frame", "factor", "ordered", "Date", "POSIXct", "difftime", "integer64", "haven_labelled")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns of every class that it leaves as a plain vector
        parsed = rdata.parser.parse_data(content, extension=".rda" if is_workspace else ".rds")
        found = rdata.conversion.convert(
            parsed,
            constructor_dict={kind: keep(kind) for kind in kinds},
            default_encoding=encoding or parsed.extra.encoding or "utf-8",
        )
    return {str(name): value for name, value in found.items()} if isinstance(found, dict) else {"": found}


def _chosen(objects: Mapping[str, Any], file: str, choice: str | int | None) -> _Classed:
    frames = {name: each for name, each in objects.items() if isinstance(each, _Classed) and each.kind == "data.frame"}
    if not frames:
        raise LinmodError(f"{file} holds no data frame. In R, convert it with as.data.frame() and save it again.")
    if choice is None and len(frames) > 1:
        raise LinmodError(f"{file} holds several data frames: {listing(frames)}. Choose one with sheet= (--sheet).")
    return frames[pick(choice or 1, list(frames), "data frame", file)]
