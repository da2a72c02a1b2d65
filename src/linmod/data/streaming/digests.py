"""Notices rows that differ from one pass to the next, however each pass cuts them into batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linmod.data.columns import is_text

_BASE = 0x9E3779B97F4A7C13
_MODULUS = 1 << 64
_RUN = 32_768


@cache
def _powers() -> NDArray[np.uint64]:
    return np.full(_RUN, _BASE, dtype=np.uint64).cumprod(dtype=np.uint64)


def _words(series: pl.Series) -> NDArray[np.uint64]:
    if is_text(series.dtype):
        return series.cast(pl.String).hash().to_numpy()
    plain = series.to_physical() if series.dtype.is_temporal() else series
    if not (plain.dtype.is_numeric() or plain.dtype == pl.Boolean):
        return np.zeros(len(series), dtype=np.uint64)  # no model reads such a column
    # Swapped bytes put the leading digits where a sum modulo 2⁶⁴ is most sensitive.
    return np.ascontiguousarray(plain.cast(pl.Float64).to_numpy()).view(">u8")


def _polynomial(words: NDArray[np.uint64]) -> int:
    """Σᵢ words[i] · baseⁱ⁺¹, modulo 2⁶⁴."""
    total = 0
    for start in range(0, len(words), _RUN):
        run = words[start : start + _RUN].astype(np.uint64, copy=False)
        total += int(np.einsum("i,i", run, _powers()[: len(run)])) * pow(_BASE, start, _MODULUS)
    return total % _MODULUS


@dataclass(frozen=True)
class Digest:
    """The number of rows, and a hash of each column's values in order. Adding two joins their rows."""

    rows: int
    columns: dict[str, int]

    @staticmethod
    def of(frame: pl.DataFrame) -> Digest:
        return Digest(frame.height, {series.name: _polynomial(_words(series)) for series in frame.get_columns()})

    def __add__(self, later: Digest) -> Digest:
        shift = pow(_BASE, self.rows, _MODULUS)
        joined = {name: (self.columns.get(name, 0) + shift * own) % _MODULUS for name, own in later.columns.items()}
        return Digest(self.rows + later.rows, joined)

    def change_since(self, earlier: Digest | None) -> str | None:
        """What differs, in words."""
        if earlier is None:
            return None
        if earlier.rows != self.rows:
            return f"{earlier.rows:,} rows became {self.rows:,}"
        changed = (name for name, own in self.columns.items() if earlier.columns.get(name, own) != own)
        return next((f"column {name!r} has other values, or another order" for name in changed), None)

    def after(self, earlier: Digest | None) -> Digest:
        """All that the two passes saw."""
        return self if earlier is None else Digest(self.rows, earlier.columns | self.columns)

    def without(self, name: str) -> Digest:
        return Digest(self.rows, {key: own for key, own in self.columns.items() if key != name})


def anchored(columns: Sequence[str], earlier: Digest | None) -> list[str]:
    """The columns to read. A new one comes with the known ones, which prove that it lines up with them."""
    if earlier is None or all(name in earlier.columns for name in columns):
        return list(columns)
    return list(dict.fromkeys([*columns, *earlier.columns]))
