"""Compiled loops for large fits. Importing this loads Numba."""

import numba

from linmod.arrays import Indices, Vector


@numba.njit(nogil=True, cache=True)
def add_by_group(out: Vector, groups: Indices, column: Vector, shift: float, factors: Vector) -> None:
    """out[groups[i]] += (column[i] − shift) · factors[i]."""
    for i in range(len(groups)):
        out[groups[i]] += (column[i] - shift) * factors[i]
