"""The array types and constants used throughout."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

type Vector = NDArray[np.float64]
type Matrix = NDArray[np.float64]
type Indices = NDArray[np.signedinteger[Any]]
type Mask = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)
EXACT_INTEGERS = 2.0**53  # from here on, a double cannot tell neighbouring whole numbers apart

# glibc gives freed memory back to the system beyond twice the largest array yet freed. This one, never touched, lets
# each batch reuse the last one's pages: faulting in new ones would cost as much as the arithmetic.
np.empty(3_000_000)


class Fold[Piece](Protocol):
    """One pass over data that comes in pieces: run `task` on each, and `merge` neighbours in order."""

    def __call__[T](self, task: Callable[[Piece], T], merge: Callable[[T, T], T], /) -> T: ...


@lru_cache(maxsize=2)
def ones(size: int) -> Vector:
    """Shared by batches, since filling fresh memory costs as much as reading a column several times."""
    column = np.ones(size)
    column.flags.writeable = False
    return column
