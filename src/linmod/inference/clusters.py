"""Clustered errors: the scores are summed within each cluster before they are squared."""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import polars as pl

from linmod.arrays import EXACT_INTEGERS, Indices, Matrix, Vector
from linmod.design.learn import columns_of, learn
from linmod.errors import LISTED, LinmodError, RowError
from linmod.fit import Fit
from linmod.formula.evaluate import evaluate, located
from linmod.formula.tree import Chain, Node, deparse, error_at
from linmod.formula.values import Factor, Value, is_missing, is_per_row, numbers
from linmod.inference.scores import score_factors
from linmod.rows import Rows
from linmod.solver.dense import MOST_COMPILED
from linmod.solver.matrix import ModelMatrix
from linmod.threads import serial_blas

_FEW_CLUSTERS = 1000


class _Sums(NamedTuple):
    keys: pl.Series  # distinct clusters
    sums: Matrix  # columns × clusters


def clustered_middle(fit: Fit, cluster: Node) -> tuple[Matrix, int]:
    """Σ s s' over the clusters' summed scores s, and how many clusters have an observation."""
    if isinstance(cluster, Chain) and cluster.operators[0] == "+":
        hint = "For one cluster per combination, write interaction(a, b)."
        raise error_at(cluster.span, f"cluster takes one grouping, and '+' would add these up. {hint}")
    columns = columns_of([cluster], fit.source)
    learned = learn([cluster], fit.source, fit.design.learned)

    def task(rows: Rows) -> list[_Sums]:
        value = evaluate(cluster, rows.selection.batch, learned)
        if not is_per_row(value):
            raise error_at(cluster.span, f"cluster must be a column, and {deparse(cluster)} is a single value.")
        return [_batch_sums(rows, cluster, rows.selection.of(value))]

    total = _joined(fit.fold(task, _merge, columns))
    if len(total.keys) < 2:
        raise LinmodError(f"all the rows used are in one cluster of {deparse(cluster)}. Use a finer grouping.")
    # On a long, narrow product, waking BLAS's threads costs more than they save.
    with serial_blas() if len(total.keys) > _FEW_CLUSTERS and len(total.sums) <= MOST_COMPILED else nullcontext():
        scores = fit.solution.shifted_inverse.T @ total.sums
        return scores @ scores.T, len(total.keys)


def _batch_sums(rows: Rows, cluster: Node, value: Value) -> _Sums:
    selection, factors = rows.selection, score_factors(rows)
    if (missing := is_missing(value)).any():
        remedy = "Fill it in, or give cluster to lm(), which leaves such rows out."
        raise RowError(f"{deparse(cluster)} is missing", selection.positions[missing][: LISTED + 1].tolist(), remedy)
    keys, groups = located(cluster, _grouped, value)
    if selection.frequencies is not None:
        factors = factors * selection.frequencies
    is_present = np.bincount(groups, selection.weights, len(keys)) > 0
    if not is_present.all():
        # Rows of absent clusters have no weight, so they may join any other.
        keys, groups = keys.filter(is_present), np.maximum(is_present.cumsum() - 1, 0).take(groups)
    if not len(keys):
        return _Sums(keys, np.zeros((rows.solution.width, 0)))
    return _Sums(keys, _sums_by_group(rows.matrix, factors, groups, len(keys)))


def _grouped(value: Value) -> tuple[pl.Series, Indices]:
    """Distinct keys, which mean the same in every batch, and each row's place among them."""
    if isinstance(value, Factor):
        return pl.Series(value.levels, dtype=pl.String), value.codes.astype(np.intp, copy=False)
    column = np.asarray(numbers(value))
    low, high = (float(column.min()), float(column.max())) if len(column) else (0.0, 0.0)
    if max(-low, high) >= EXACT_INTEGERS:
        raise LinmodError("the numbers have too many digits to tell the clusters apart. Convert them to text.")
    if high - low <= len(column) and ((whole := column.astype(np.intp)) == column).all():
        return pl.Series(np.arange(low, high + 1)), whole - int(low)
    keys, groups = np.unique(column + 0.0, return_inverse=True)
    return pl.Series(keys), groups


def _sums_by_group(matrix: ModelMatrix, factors: Vector, groups: Indices, count: int) -> Matrix:
    """out[j, g] = Σ z[j, i] factors[i] over the rows i of group g."""
    sums, dense = np.zeros((matrix.layout.width, count)), matrix.dense
    unsigned = groups.view(np.uintp)  # spares the kernel a test for negative indices
    for j, column, shift in zip(matrix.layout.dense, dense.columns, dense.shift.tolist(), strict=True):
        if dense.compiled:
            from linmod.inference.kernels import add_by_group

            add_by_group(sums[j], unsigned, np.ascontiguousarray(column), shift, factors)  # type: ignore[arg-type]
        else:
            sums[j] = np.bincount(groups, (column - shift) * factors, count)
    for strip, cells, values in matrix.strips():
        scaled, size = factors if values is None else factors * values, strip.coding.cells
        by_cell = np.bincount(cells * count + groups, scaled, size * count).reshape(size, count)
        sums[strip.positions] = strip.coding.collect(np.asarray(by_cell, dtype=np.float64))
    return sums


def _merge(first: list[_Sums], second: list[_Sums]) -> list[_Sums]:
    """Parts wait until they outweigh the first, so that the work stays linear however many clusters there are."""
    if len(second) == 1 and first[0].keys.equals(second[0].keys):
        return [_Sums(first[0].keys, first[0].sums + second[0].sums), *first[1:]]
    parts = first + second
    return [_joined(parts)] if sum(len(part.keys) for part in parts[1:]) > 2 * len(parts[0].keys) else parts


def _joined(parts: list[_Sums]) -> _Sums:
    parts = [part for part in parts if len(part.keys)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    stacked = pl.concat([part.keys for part in parts])
    keys, places = stacked.unique().sort(), stacked.rank("dense").to_numpy().astype(np.intp) - 1
    sums = np.zeros((len(parts[0].sums), len(keys)))
    for j, row in enumerate(sums):
        row[:] = np.bincount(places, np.concatenate([part.sums[j] for part in parts]), len(keys))
    return _Sums(keys, sums)
