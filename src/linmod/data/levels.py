"""A column of text as integer codes and the levels that they stand for."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linmod.arrays import Indices
from linmod.formula.values import Factor

_FEW_ROWS, _MANY_ROWS = 1000, 40_000
_SAMPLED_ROWS, _MOST_COMMON = 4096, 1024
_CACHED_ROWS = 1 << 18


def codes_of(series: pl.Series) -> Indices:
    """The codes of an Enum or Categorical, with -1 for null."""
    codes = series.to_physical().cast(pl.Int32)
    return (codes.fill_null(-1) if codes.null_count() else codes).to_numpy()


def text_factor(series: pl.Series) -> Factor:
    if len(series) >= _MANY_ROWS and isinstance(series.dtype, pl.String):
        sample = series.gather(np.linspace(0, len(series) - 1, _SAMPLED_ROWS, dtype=np.int64))
        if 0 < len(common := sample.drop_nulls().unique(maintain_order=True)) <= _MOST_COMMON:
            return _mostly_among(common, series)
    return _encoded(series)


def _slots(series: pl.Series) -> NDArray[np.uint16]:
    return series.hash().to_numpy().view(np.uint16)[::4]


def _mostly_among(common: pl.Series, series: pl.Series) -> Factor:
    """Guess each row's level from its hash and confirm it, which takes a third of the time of a cast."""
    guesses = np.zeros(1 << 16, dtype=np.int32)
    guesses[_slots(common)] = np.arange(len(common))
    codes, wrong, unknown = np.empty(len(series), dtype=np.int32), [], []
    for start in range(0, len(series), _CACHED_ROWS):
        run = series.slice(start, _CACHED_ROWS)
        guessed = guesses.take(_slots(run), out=codes[start : start + len(run)], mode="clip")
        differs = common.gather(pl.Series(guessed.view(np.uint32))).ne_missing(run)
        if differs.any():
            wrong.append(start + np.flatnonzero(differs.to_numpy()))
            unknown.append(run.filter(differs))
    levels = tuple(common.to_list())
    if wrong:
        others = _encoded(pl.concat(unknown))
        levels = tuple(dict.fromkeys([*levels, *others.levels]))
        codes[np.concatenate(wrong)] = others.recoded(levels)
    return Factor(codes, levels)


def _encoded(series: pl.Series) -> Factor:
    if len(series) <= _FEW_ROWS:
        place: dict[str, int] = {}
        codes = [-1 if text is None else place.setdefault(text, len(place)) for text in series.to_list()]
        return Factor(np.array(codes, dtype=np.intp), tuple(place))
    if isinstance(series.dtype, pl.String):
        # Categories of its own keep the codes small, whatever else the process has encoded.
        series = series.cast(pl.Categorical(pl.Categories.random()))
    shared = codes_of(series)
    examples = np.full(shared.max() + 2, -1)  # a row for each code; missing rows land in the last place
    examples[shared] = np.arange(len(shared))
    is_seen = examples[:-1] >= 0
    levels = tuple(series.gather(examples[:-1][is_seen]).to_list())
    return Factor(shared if is_seen.all() else np.append(is_seen.cumsum() - 1, -1).take(shared), levels)
