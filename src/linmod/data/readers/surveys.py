"""SPSS, Stata and SAS files, through pyreadstat."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import polars as pl
lazy import pyreadstat

from linmod.data.readers.evidence import Cell
from linmod.data.readers.file import DataFile
from linmod.data.readers.options import ReadOptions
from linmod.data.readers.table import Column, Table
from linmod.errors import LinmodError

READERS = {
    "SPSS": "read_sav",
    "SPSS portable": "read_por",
    "Stata": "read_dta",
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
}


class SurveyTable(Table):
    def __init__(self, file: DataFile, options: ReadOptions, format: str) -> None:
        super().__init__(file, options)
        self._format = format
        about = self._read(READERS[format], file.whole(), metadataonly=True)[1]
        self._value_labels = about.variable_value_labels | self._catalogue(about)
        self._stored, self._rows = about.column_names, about.number_rows
        self.name_columns(self._stored)
        described = zip(self.places, about.column_labels, strict=True)
        self.variable_labels = {name: label for name, label in described if label}

    def _read(self, reader: str, content: Any, **options: Any) -> tuple[pl.DataFrame, Any]:
        refusals = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, TypeError, OverflowError
        if self.options.encoding:
            options["encoding"] = self.options.encoding
        with self.file.reading(*refusals, pl.exceptions.PolarsError):
            frame, about = getattr(pyreadstat, reader)(content, output_format="polars", **options)
        return frame, about

    def _catalogue(self, about: Any) -> dict[str, Any]:
        """SAS keeps value labels in a file beside the data."""
        path = self.file.path
        beside = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")] if path else []
        catalogue = next((each for each in beside if each.is_file()), None)
        if self._format != "SAS" or catalogue is None or not self.options.labels:
            return {}
        sets = self._read("read_sas7bcat", catalogue)[1].value_labels
        return {name: sets[key] for name, key in about.variable_to_label.items() if key in sets}

    @cached_property
    def row_count(self) -> int:
        return len(self.columns(list(self.places)[:1])[0].values) if self.places else 0

    def columns(self, names: Sequence[str], as_given: bool = False) -> list[Column]:
        if not names:
            return []
        stored = [self._stored[self.places[name]] for name in names]
        frame = self._read(READERS[self._format], self.file.whole(), usecols=stored)[0]
        if frame.height < (self._rows or 0):
            raise LinmodError(
                f"{self.file.name} is cut short: it holds {frame.height:,} of its {self._rows:,} rows. "
                "Get a fresh copy."
            )
        self.__dict__["row_count"] = frame.height
        return [self._column(name, frame[key], key) for name, key in zip(names, stored, strict=True)]

    def _column(self, name: str, values: pl.Series, key: str) -> Column:
        if values.dtype == pl.String:
            values = values.str.strip_chars().replace("", None)
        elif values.dtype.is_float() or values.dtype == pl.Null:
            values = values.cast(pl.Float64).fill_nan(None)
        elif values.dtype in (pl.Date, pl.Datetime) and (wild := ~values.dt.year().is_between(1, 9999)).any():
            text = values.cast(pl.String).alias(name)
            cell = Cell(row := int(wild.arg_true()[0]), text[row])
            return Column(text, f"column {name!r} has the date {cell}, which cannot be meant. Correct it in the file.")
        values = self.finished(name, values)
        if self.options.labels and self.expected.get(name) != "number":
            values = labelled(
                values, self._value_labels.get(key, {}), self.options.missing_words(name), self.is_text(name)
            )
        return self.from_typed(name, values)


def labelled(codes: pl.Series, labels: Mapping[Any, str], missing: Sequence[str], always: bool = False) -> pl.Series:
    """A factor in code order if every observed value has a label, and otherwise the codes."""
    if not labels or not (codes.dtype.is_numeric() or codes.dtype == pl.String):
        return codes
    observed = codes.drop_nulls().unique().sort().to_list()
    refused = [code for code in observed if str(labels.get(code, "")).strip() in missing and code in labels]
    if refused:
        codes, observed = codes.replace(refused, None), [code for code in observed if code not in refused]
    names = [str(labels.get(code, "")).strip() for code in observed]
    if not observed or not (all(names) or always):
        return codes
    # Two codes with one label stay two levels.
    counts = Counter(names)
    shown = [code if isinstance(code, str) else f"{code:.15g}" for code in observed]
    levels = [
        f"{name} ({code})" if name and counts[name] > 1 else name or code
        for name, code in zip(names, shown, strict=True)
    ]
    return codes.replace_strict(observed, levels, default=None, return_dtype=pl.String).cast(pl.Enum(levels))
