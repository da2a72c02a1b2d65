"""Which of a source's columns can be looked at, and as what."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from linmod.data.files import FileSource
from linmod.data.ids import ROW_NAMES
from linmod.data.kinds import kind_of
from linmod.data.source import Source
from linmod.data.stores import owned_source
from linmod.errors import LinmodError, suggestion, warn


class Opened(NamedTuple):
    source: Source
    kinds: dict[str, str | None]  # None for a column that holds lists or the like
    doubts: dict[str, str]


def open_all(source: Source) -> Opened:
    """Every column. One that a model would refuse is text here, and its doubt is kept."""
    doubts: dict[str, str] = {}
    if isinstance(source, FileSource):
        table = source.table
        columns = table.everything()
        doubts = {own: table.repetition(name) for name, owns in table.repeated.items() for own in owns}
        doubts |= {each.values.name: each.doubt for each in columns if each.doubt}
        source = owned_source(pl.DataFrame([each.values for each in columns]))
    names = list(source.names)
    if isinstance(found := _kinds(source, names), dict):
        return Opened(source, found, doubts)
    kinds: dict[str, str | None] = {}
    as_text: dict[str, str] = {}
    for name in names:
        if isinstance(found := _kinds(source, [name]), str):
            doubts[name] = found
            if expecting := getattr(source, "expecting", None):
                as_text[name] = "text"
                source = expecting(dict(as_text))
                found = _kinds(source, [name])
        kinds |= found if isinstance(found, dict) else {name: None}
    return Opened(source, kinds, doubts)


def _kinds(source: Source, names: Sequence[str]) -> dict[str, str | None] | str:
    """The columns' kinds, or why they have none."""
    try:
        head = source.head(names)
    except LinmodError as error:
        return str(error)
    return {name: kind_of(head[name]) for name in names}


def chosen(source: Source, columns: str | Sequence[str] | None, kinds: Sequence[str]) -> tuple[Source, list[str]]:
    """The named columns, or else all of these kinds but the row names and the doubtful."""
    if columns is None:
        opened = open_all(source)
        for doubt in dict.fromkeys(opened.doubts.values()):
            warn(f"{doubt} It was passed over.")
        usable = (name for name, kind in opened.kinds.items() if kind in kinds and name not in opened.doubts)
        return opened.source, [name for name in usable if name != ROW_NAMES]
    names = list(dict.fromkeys([columns] if isinstance(columns, str) else map(str, columns)))
    for name in names:
        if not source.has(name):
            raise LinmodError(f"no column {name!r} in the data. {suggestion(name, source.names, 'columns')}")
    return source, names
