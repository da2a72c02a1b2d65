"""Indicator columns, for tools that do not make their own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from linmod.data.output import Table
from linmod.data.source import Batch, RowColumns, Source
from linmod.design.learn import learn
from linmod.errors import LinmodError, listing
from linmod.formula.parser import parse_expression
from linmod.formula.tree import quote_name
from linmod.formula.values import as_factor
from linmod.overview.columns import chosen

MOST_LEVELS = 1000


def with_dummies(given: Source, columns: str | Sequence[str] | None, drop_first: bool) -> Table:
    source, names = chosen(given, columns, ("text",))
    if not names:
        raise LinmodError("the data has no text columns. Name the columns to expand with columns=[...].")
    levels = {name: _levels(source, name)[bool(drop_first) :] for name in names}
    made = Counter([*source.names, *(f"{name}_{level}" for name in names for level in levels[name])])
    if taken := [name for name, count in made.items() if count > 1]:
        raise LinmodError(f"two columns would be named {listing(taken)}. Rename one of the data's columns.")
    indicators = source.per_row(names, partial(_indicators, levels))
    if not any(levels.values()):
        raise LinmodError(f"there is nothing to indicate: too few levels in {listing(names)}.")
    table = source.beside(indicators)
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.drop(pl.selectors.by_name(names))
    return table.drop(columns=[name for name in table.columns if str(name) in levels])


def _levels(source: Source, name: str) -> list[str]:
    """In the order that a model gives them."""
    (state,) = learn([parse_expression(f"factor({quote_name(name)})")], source).values()
    levels = list(dict.fromkeys(state["levels"]))
    if len(levels) > MOST_LEVELS:
        raise LinmodError(
            f"column {name!r} has {len(levels):,} levels, and the limit is {MOST_LEVELS:,}. "
            "Name the columns to expand with columns=[...]."
        )
    return levels


def _indicators(levels: Mapping[str, list[str]], batch: Batch) -> RowColumns:
    made = {}
    for name, own in levels.items():
        factor = as_factor(batch[name])
        codes, missing = factor.recoded(own), np.flatnonzero(factor.codes < 0)
        for j, level in enumerate(own):
            flags = pl.Series((codes == j).view(np.int8))
            made[f"{name}_{level}"] = flags.scatter(missing, None) if len(missing) else flags
    return made
