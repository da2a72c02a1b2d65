"""Each column's type, gaps, quartiles, frequencies, extremes and suspects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from linmod.arrays import Vector
from linmod.data.frame import FrameSource
from linmod.data.ids import id_column, row_ids
from linmod.data.source import BATCH_ROWS, Batch, Source
from linmod.errors import listing
from linmod.formula.values import LOGICAL_LEVELS, label, numbers, sort_key
from linmod.overview.columns import open_all
from linmod.overview.suspects import suspects
from linmod.overview.tallies import EXTREMES, NumberTally, TextTally, tally
from linmod.reductions import Moments, quantiles
from linmod.threads import ordered_map

QUARTILES = ("min", "q1", "median", "q3", "max")
_SHOWN_LEVELS = 10
_TALLIED_ROWS = 4 * BATCH_ROWS


@dataclass
class Description:
    column: str
    type: str
    label: str | None
    count: int | None = None
    missing: int | None = None
    distinct: int | None = None
    mean: float | None = None
    sd: float | None = None
    quartiles: list[float] = field(default_factory=list)  # dates as days, times as seconds
    frequencies: dict[str, int] = field(default_factory=dict)
    lowest: list[str] = field(default_factory=list)
    highest: list[str] = field(default_factory=list)
    suspects: list[str] = field(default_factory=list)

    @property
    def frequencies_text(self) -> str:
        return listing((f"{level} ({count:,})" for level, count in self.frequencies.items()), _SHOWN_LEVELS)

    def shown(self, value: float, digits: int = 7) -> str:
        if self.type in ("date", "datetime"):
            return label(value, self.type)
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def describe_columns(given: Source, id: str | None) -> list[Description]:
    source, kinds, doubts = open_all(given)
    source, id = source.unwatched(), id_column(source, id)
    names = [name for name, kind in kinds.items() if kind]
    rows, tallies = source.fold(names, partial(_tally, names), _add, _TALLIED_ROWS)
    measured = [name for name in names if kinds[name] not in ("text", "logical")]
    quartiles = _quartiles(source, {name: tallies[name].moments for name in measured})
    firsts = sorted({seen.first for name in measured for seen in tallies[name].ends.values()} - {None})
    row_names = dict(zip(firsts, row_ids(source, id, np.array(firsts, dtype=np.int64)), strict=True))
    described = []
    for name, kind in kinds.items():
        described.append(each := Description(name, kind or "other", given.variable_labels.get(name)))
        if kind:
            found = tallies[name]
            each.count, each.missing = found.count, rows - found.count
            if isinstance(found, TextTally):
                _fill_text(each, found)
            else:
                _fill_numbers(each, found, quartiles.get(name), row_names)
            each.suspects = [] if name == id or name in doubts else suspects(name, kind, found)
        each.suspects += [doubts[name][0].upper() + doubts[name][1:]] if name in doubts else []
    return described


def _tally(names: list[str], batch: Batch) -> tuple[int, dict[str, Any]]:
    return batch.size, {name: tally(batch[name], batch.start) for name in names}


def _add(first: tuple[int, dict[str, Any]], second: tuple[int, dict[str, Any]]) -> tuple[int, dict[str, Any]]:
    return first[0] + second[0], {name: each + second[1][name] for name, each in first[1].items()}


def _finite[T](name: str, task: Callable[[Vector], T], batch: Batch) -> T:
    values = np.asarray(numbers(batch[name]))
    finite = np.isfinite(values)
    return task(values if finite.all() else values[finite])


def _quartiles(source: Source, moments: Mapping[str, Moments]) -> dict[str, list[float]]:
    """A column in memory is taken in one piece, and so costs a single pass however long it is."""
    held = source.row_count if isinstance(source, FrameSource) else 0

    def of(name: str) -> list[float]:
        def fold[T](task: Callable[[Vector], T], merge: Callable[[T, T], T], /) -> T:
            return source.fold([name], partial(_finite, name, task), merge, held or BATCH_ROWS)

        inner = quantiles(fold, [0.25, 0.5, 0.75], 0 if held else moments[name].count)
        return [moments[name].low, *inner.tolist(), moments[name].high]

    names = [name for name in moments if moments[name].count]
    return dict(zip(names, (ordered_map if held > BATCH_ROWS else map)(of, names), strict=True))


def _fill_text(each: Description, found: TextTally) -> None:
    each.type = "factor" if found.declared else "text"
    if found.levels is not None:
        each.distinct = found.distinct
        each.frequencies = dict(sorted(found.levels.items(), key=lambda item: (-item[1], sort_key(item[0]))))


def _fill_numbers(
    each: Description, found: NumberTally, quartiles: list[float] | None, row_names: Mapping[Any, Any]
) -> None:
    each.distinct = len(found.ends) if found.is_complete and not found.infinite else None
    if not found.ends:
        return
    each.mean, each.sd = found.moments.mean, found.moments.sd
    if quartiles is None:
        each.frequencies = {LOGICAL_LEVELS[int(value)]: seen.times for value, seen in found.ends.items()}
        return
    each.quartiles = quartiles
    if len(found.ends) <= _SHOWN_LEVELS and found.repeats:
        each.frequencies = {each.shown(value, 15): seen.times for value, seen in found.ends.items()}

    def extreme(value: float) -> str:
        times, first = found.ends[value]
        return f"{each.shown(value)} (row {row_names[first]}{f' and {times - 1:,} more' if times > 1 else ''})"

    values = sorted(found.ends)
    each.lowest, each.highest = (list(map(extreme, end[:EXTREMES])) for end in (values, values[::-1]))


def table_of(described: list[Description]) -> pl.DataFrame:
    def row(each: Description) -> list[Any]:
        sizes = [each.mean, each.sd, *each.quartiles] if each.type in ("number", "duration", "logical") else []
        texts = [each.frequencies_text, "; ".join(each.lowest), "; ".join(each.highest), " ".join(each.suspects)]
        known = [each.column, each.type, each.count, each.missing, each.distinct, *(sizes + [None] * 7)[:7]]
        return [*known, *(text or None for text in texts), each.label]

    schema = (
        dict.fromkeys(("column", "type"), pl.String)
        | dict.fromkeys(("count", "missing", "distinct"), pl.Int64)
        | dict.fromkeys(("mean", "sd", *QUARTILES), pl.Float64)
        | dict.fromkeys(("frequencies", "lowest", "highest", "suspects", "label"), pl.String)
    )
    return pl.DataFrame(list(map(row, described)), schema, orient="row").fill_nan(None)
