"""Products with one batch's model matrix, fold by fold."""

import numpy as np

from linmod.arrays import Indices, Matrix, Vector
from linmod.solver.dense import Dense
from linmod.solver.layout import CrossParts
from linmod.solver.matrix import ModelMatrix
lazy from linmod.selection import kernels

_MOST_AT_ONCE = 16  # with more folds, picking each row's weights is cheaper than applying every fold's
_MOST_COMPILED = 128  # folds; with more, the kernel's blocks hold too few rows of each
_PAD = 3


def _sorted(folds: Indices, count: int) -> tuple[Indices, list[tuple[int, slice]]]:
    """The rows in the order of their folds, and where each fold that has some lies among them."""
    order = np.argsort(folds.astype(np.min_scalar_type(count)), kind="stable")  # narrow integers sort by radix
    ends = np.bincount(folds, minlength=count).cumsum().tolist()
    spans = enumerate(zip([0, *ends], ends, strict=False))
    return order, [(fold, slice(start, stop)) for fold, (start, stop) in spans if stop > start]


def dense_crosses(dense: Dense, weights: Vector | None, folds: Indices, count: int) -> dict[int, CrossParts]:
    """Z' diag(weights) Z of each fold."""
    scale = None if weights is None else np.sqrt(weights)
    if dense.uses_kernels() and count <= _MOST_COMPILED:
        width = len(dense.columns)
        out = np.zeros((count, width + _PAD, width + _PAD))
        kernels.cross_by_fold(dense.addresses(), dense.shift, np.empty(0) if scale is None else scale, folds, out)
        upper = np.triu(out[:, :width, :width])
        return {fold: [cross] for fold, cross in enumerate(upper + np.triu(upper, 1).mT)}
    order, spans = _sorted(folds, count)
    block = np.empty((len(dense.columns), dense.size))
    for row, column in zip(block, dense.columns, strict=True):
        column.take(order, out=row, mode="clip")
    block -= dense.shift[:, None]
    if scale is not None:
        block *= scale[order]
    # `np.dot` releases the GIL, which `@` keeps on a small result, but sees a symmetric product only in whole arrays.
    parts = ((fold, np.ascontiguousarray(block[:, span])) for fold, span in spans)
    return {fold: [np.dot(part, part.T)] for fold, part in parts}


def crosses(
    matrix: ModelMatrix, response: Vector, shift: float, weights: Vector | None, folds: Indices, count: int
) -> dict[int, CrossParts]:
    """`matrix.cross` of each fold, with the response less its shift as the last column."""
    if not matrix.layout.strips:
        dense = matrix.dense
        both = Dense(dense.size, [*dense.columns, response], np.append(dense.shift, shift), dense.compiled)
        return dense_crosses(both, weights, folds, count)
    order, spans = _sorted(folds, count)
    matrix, response, weights = matrix.part(order), response[order], None if weights is None else weights[order]
    return {
        fold: matrix.part(span).cross(None if weights is None else weights[span], [response[span]], [shift])
        for fold, span in spans
    }


def times(matrix: ModelMatrix, weights: Matrix, folds: Indices) -> Vector:
    """z' weights[:, fold] for each row z."""
    dense, on_dense = matrix.dense, weights[matrix.layout.dense]
    if dense.uses_kernels():
        products = np.zeros(dense.size)
        kernels.times_by_fold(dense.addresses(), dense.shift, np.ascontiguousarray(on_dense), folds, products)
    elif weights.shape[1] <= _MOST_AT_ONCE:
        products = dense.times(on_dense).take(folds * dense.size + np.arange(dense.size))
    else:
        products = np.einsum("ji,ji->i", dense.block(), on_dense.take(folds, axis=1))
    for strip, cells, values in matrix.strips():
        picked = strip.coding.spread(weights[strip.positions]).take(cells * weights.shape[1] + folds)
        products += picked if values is None else picked * values
    return products
