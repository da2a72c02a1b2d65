"""Compiled loops for tall, narrow data, where BLAS spends most of its time packing.

Columns arrive as addresses, so that one cached kernel serves any number of them. Each kernel gathers a
block of rows, z[j, i] = (column[j][i] − shift[j]) · scale[i], and works on it while it is in cache.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.extending import intrinsic

from linmod.arrays import Indices, Matrix, Vector

_BLOCK = 512
_STRIDE = _BLOCK + 8  # rows of the block must not fall on the same cache sets
_SPARE = 3  # zero rows, so that the last tile needs no special case


def compiled[Kernel: Callable[..., Any]](kernel: Kernel) -> Kernel:
    # Sums may be reordered into vector lanes; NaN and infinity keep their meaning.
    return cast(Kernel, numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})(kernel))


@intrinsic
def pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.CPointer(numba.float64)(address), generate  # type: ignore[no-untyped-call]


@compiled
def _gather(block: Matrix, addresses: Indices, shift: Vector, scale: Vector, start: int, size: int) -> None:
    for j in range(len(addresses)):
        column = numba.carray(pointer(addresses[j] + 8 * start), size)  # type: ignore[attr-defined, call-arg]
        row, by = block[j], shift[j]
        if len(scale):
            factors = scale[start:]
            for i in range(size):
                row[i] = (column[i] - by) * factors[i]
        else:
            for i in range(size):
                row[i] = column[i] - by


@compiled
def cross(addresses: Indices, shift: Vector, scale: Vector, rows: int, out: Matrix) -> None:
    """out[j, k] += Σᵢ z[j, i] z[k, i], at least for k ≥ j. A 3 × 3 tile of sums fills the registers."""
    width = len(addresses)
    block = np.zeros((width + _SPARE, _STRIDE))
    for start in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - start)
        _gather(block, addresses, shift, scale, start, size)
        for j in range(0, width, 3):
            a0, a1, a2 = block[j], block[j + 1], block[j + 2]
            for k in range(j, width, 3):
                b0, b1, b2 = block[k], block[k + 1], block[k + 2]
                s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
                for i in range(size):
                    s00, s01, s02 = s00 + a0[i] * b0[i], s01 + a0[i] * b1[i], s02 + a0[i] * b2[i]
                    s10, s11, s12 = s10 + a1[i] * b0[i], s11 + a1[i] * b1[i], s12 + a1[i] * b2[i]
                    s20, s21, s22 = s20 + a2[i] * b0[i], s21 + a2[i] * b1[i], s22 + a2[i] * b2[i]
                for place, total in enumerate((s00, s01, s02, s10, s11, s12, s20, s21, s22)):
                    out[j + place // 3, k + place % 3] += total


@compiled
def by_cell(addresses: Indices, shift: Vector, scale: Vector, cells: Indices, out: Matrix) -> None:
    """out[c, j] += Σᵢ z[j, i] over the rows with cells[i] = c."""
    width, rows = len(addresses), len(cells)
    block = np.zeros((width, _STRIDE))
    for start in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - start)
        _gather(block, addresses, shift, scale, start, size)
        for i in range(size):
            sums = out[cells[start + i]]
            for j in range(width):
                sums[j] += block[j, i]


@compiled
def combine(addresses: Indices, shift: Vector, weights: Matrix, squared: bool, out: Matrix) -> None:
    """u[k, i] = Σⱼ weights[k, j] z[j, i]; out = u, or if `squared`, out[0, i] += Σₖ u[k, i]².

    Tiles of zero weights are skipped, which halves the work for a triangle.
    """
    width, rows = len(addresses), out.shape[1]
    block, sums = np.zeros((width + _SPARE, _STRIDE)), np.empty(_BLOCK)
    for start in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - start)
        _gather(block, addresses, shift, shift[:0], start, size)
        for k in range(len(weights)):
            for i in range(size):
                sums[i] = 0.0
            for j in range(0, width, 4):
                w0, w1, w2, w3 = weights[k, j], weights[k, j + 1], weights[k, j + 2], weights[k, j + 3]
                if w0 or w1 or w2 or w3:
                    z0, z1, z2, z3 = block[j], block[j + 1], block[j + 2], block[j + 3]
                    for i in range(size):
                        sums[i] += w0 * z0[i] + w1 * z1[i] + w2 * z2[i] + w3 * z3[i]
            target = out[0 if squared else k, start:]
            for i in range(size):
                target[i] += sums[i] * sums[i] if squared else sums[i]
