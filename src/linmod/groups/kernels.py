"""Compiled loops for large grouped fits. Importing this loads Numba."""

import numpy as np

from linmod.arrays import Indices, Matrix, Vector
from linmod.solver.kernels import compiled

_BLOCK = 512


@compiled
def places_in_order(groups: Indices, starts: Indices) -> Indices:
    """Where each row goes when group g's rows are laid out, in their own order, from starts[g]."""
    places, free = np.empty(len(groups), dtype=np.intp), starts.copy()
    for i in range(len(groups)):
        group = np.uintp(groups[i])
        places[i] = free[group]
        free[group] += 1
    return places


@compiled
def scatter(out: Vector, places: Indices, column: Vector, shift: Vector, groups: Indices) -> None:
    """out[places[i]] = column[i] − shift[groups[i]]."""
    for i in range(len(places)):
        out[np.uintp(places[i])] = column[i] - shift[np.uintp(groups[i])]


@compiled
def cross_of_runs(block: Matrix, starts: Indices, lengths: Indices, owners: Indices, out: Matrix) -> None:
    """out[j, k, owners[r]] += Σ block[j, i] block[k, i] over the rows i of run r, for k ≥ j."""
    for run in range(len(starts)):
        end = starts[run] + lengths[run]
        for start in range(starts[run], end, _BLOCK):
            first, last = np.uintp(start), np.uintp(min(start + _BLOCK, end))
            for j in range(len(block)):
                for k in range(j, len(block)):
                    total = 0.0
                    for i in range(first, last):
                        total += block[j, i] * block[k, i]
                    out[j, k, owners[run]] += total


@compiled
def transform_runs(block: Matrix, starts: Indices, lengths: Indices, owners: Indices, triangles: Matrix) -> None:
    """block[k, i] = Σ triangles[j, k, owners[r]] block[j, i] over j ≤ k, for the rows i of run r."""
    for run in range(len(starts)):
        end = starts[run] + lengths[run]
        for start in range(starts[run], end, _BLOCK):
            last = min(start + _BLOCK, end)
            for k in range(len(block) - 1, -1, -1):
                row, weight = block[k, start:last], triangles[k, k, owners[run]]
                for i in range(len(row)):
                    row[i] *= weight
                for j in range(k):
                    other, weight = block[j, start:last], triangles[j, k, owners[run]]
                    for i in range(len(row)):
                        row[i] += weight * other[i]
