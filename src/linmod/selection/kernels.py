"""Compiled loops over tall, narrow rows that lie in folds. Columns arrive as in `linmod.solver.kernels`."""

import numba
import numpy as np

from linmod.arrays import Indices, Matrix, Vector
from linmod.solver.kernels import compiled, cross, pointer

_BLOCK = 4096


@compiled
def cross_by_fold(addresses: Indices, shift: Vector, scale: Vector, folds: Indices, out: Matrix) -> None:
    """out[f, j, k] += Σ z[j, i] z[k, i] over the rows of fold f. Each block is sorted by fold while in cache."""
    width, count = len(addresses), len(out)
    block, places = np.empty((width + 1, _BLOCK + 8)), np.empty(_BLOCK, dtype=np.uint32)
    ends, sorted_addresses = np.empty(count + 1, dtype=np.int64), np.empty(width, dtype=np.int64)
    for start in range(0, len(folds), _BLOCK):
        own = folds[start : start + _BLOCK]
        for fold in range(count + 1):
            ends[fold] = 0
        for i in range(len(own)):
            ends[own[i] + 1] += 1
        for fold in range(count):
            ends[fold + 1] += ends[fold]
        for i in range(len(own)):
            places[i] = ends[own[i]]
            ends[own[i]] += 1
        for j in range(width):
            column, row = numba.carray(pointer(addresses[j] + 8 * start), len(own)), block[j]  # type: ignore[attr-defined, call-arg]
            for i in range(len(own)):
                row[places[i]] = column[i]
        for i in range(len(own) if len(scale) else 0):
            block[width, places[i]] = scale[start + i]
        first = 0
        for fold in range(count):
            for j in range(width):
                sorted_addresses[j] = block[j].ctypes.data + 8 * first
            last = ends[fold]
            cross(sorted_addresses, shift, block[width, first : last if len(scale) else first], last - first, out[fold])
            first = last


@compiled
def times_by_fold(addresses: Indices, shift: Vector, weights: Matrix, folds: Indices, out: Vector) -> None:
    """out[i] += Σⱼ weights[j, folds[i]] z[j, i]."""
    for start in range(0, len(folds), _BLOCK):
        own, sums = folds[start : start + _BLOCK], out[start : start + _BLOCK]
        for j in range(len(addresses)):
            column = numba.carray(pointer(addresses[j] + 8 * start), len(own))  # type: ignore[attr-defined, call-arg]
            by_fold, by = weights[j], shift[j]
            for i in range(len(own)):
                sums[i] += by_fold[np.uint32(own[i])] * (column[i] - by)
