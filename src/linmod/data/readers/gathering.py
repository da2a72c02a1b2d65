"""Puts a column together from the blocks of a file."""

import numpy as np
import polars as pl


class Gathering:
    """Complete floats are copied into one array as they come.

    The parser then reuses a block's memory instead of asking for fresh pages, and no later pass joins chunks.
    """

    def __init__(self, room: int) -> None:
        self._room = room
        self._floats, self._filled = np.empty(0), 0
        self._rest: list[pl.Series] = []

    def add(self, piece: pl.Series) -> None:
        stop = self._filled + len(piece)
        if self._rest or not 0 < stop <= self._room or piece.dtype != pl.Float64 or piece.has_nulls():
            self._rest.append(piece)
            return
        if not self._filled:
            self._floats = np.empty(self._room)
        self._floats[self._filled : stop] = piece.to_numpy()
        self._filled = stop

    def whole(self) -> pl.Series | None:
        """None if some blocks held numbers and others text."""
        parts = [pl.Series(self._floats[: self._filled]), *self._rest] if self._filled else self._rest
        if len(dtypes := {part.dtype for part in parts}) > 1:
            if pl.String() in dtypes:
                return None
            parts = [part.cast(pl.Float64) for part in parts]
        return parts[0] if len(parts) == 1 else pl.concat(parts, rechunk=False)
