"""Groups of rows that the user names, for clustered errors, checks of dependence and folds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from linmod.arrays import EXACT_INTEGERS, Indices, Matrix
from linmod.design.learn import columns_of, learn
from linmod.design.selection import Selection
from linmod.errors import LISTED, LinmodError, RowError
from linmod.fit import Fit
from linmod.formula.evaluate import Learned, evaluate, located
from linmod.formula.tree import Chain, Node, deparse, error_at
from linmod.formula.values import Factor, Value, is_missing, is_per_row, numbers
from linmod.rows import Rows

type Summing = Callable[[Rows, Indices, int], Matrix]  # from each row's group and the number of groups, to k × groups


class GroupSums(NamedTuple):
    keys: pl.Series  # the groups that have an observation
    sums: Matrix  # k × groups


def require_observed(value: Value, selection: Selection, subject: str) -> Value:
    """The value on the selected rows, where each observation must have it."""
    value = selection.of(value)
    missing = is_missing(value)
    if missing.any() and (missing := missing if selection.weights is None else missing & (selection.weights > 0)).any():
        remedy = "Fill it in, or leave these rows out with subset."
        raise RowError(f"{subject} is missing", selection.positions[missing][: LISTED + 1].tolist(), remedy)
    return value


@dataclass(frozen=True, eq=False)
class Grouping:
    option: str  # the argument that gave it
    node: Node
    columns: list[str]  # of the data, that it reads
    learned: Learned

    @staticmethod
    def of(fit: Fit, option: str, node: Node) -> Grouping:
        if isinstance(node, Chain) and node.operators[0] == "+":
            hint = f"For one {option} per combination, write interaction(a, b)."
            raise error_at(node.span, f"{option} takes one grouping, and '+' would add these up. {hint}")
        return Grouping(option, node, columns_of([node], fit.source), learn([node], fit.source, fit.design.learned))

    def split(self, selection: Selection) -> tuple[pl.Series, Indices]:
        """The keys of a batch's groups, which mean the same in every batch, and each row's place among them.

        A row of zero weight may be put in any group.
        """
        name, value = deparse(self.node), evaluate(self.node, selection.batch, self.learned)
        if not is_per_row(value):
            raise error_at(self.node.span, f"{self.option} must be a column, and {name} is a single value.")
        value = require_observed(value, selection, f"the {self.option} {name}")
        names, codes = located(self.node, _coded, value)
        is_present = np.bincount(codes, selection.weights, len(names)) > 0
        if not is_present.all():
            names, codes = names.filter(is_present), np.maximum(is_present.cumsum() - 1, 0).take(codes)
        return names, codes

    def sums(self, fit: Fit, summing: Summing) -> GroupSums:
        return _joined(fit.fold(partial(self._batch_sums, summing), _merge, self.columns))

    def _batch_sums(self, summing: Summing, rows: Rows) -> list[GroupSums]:
        keys, groups = self.split(rows.selection)
        return [GroupSums(keys, summing(rows, groups, len(keys)))] if len(keys) else []


def _coded(value: Value) -> tuple[pl.Series, Indices]:
    """Keys, and codes from 0. Missing values get any code."""
    if isinstance(value, Factor):
        codes = np.maximum(value.codes, 0, dtype=np.intp)
        if 0 < len(value.levels) <= len(codes):
            return pl.Series(value.levels, dtype=pl.String), codes
        used, codes = np.unique(codes, return_inverse=True)  # the levels may be those of all the data
        return pl.Series([value.levels[k] if value.levels else "" for k in used.tolist()], dtype=pl.String), codes
    column = np.asarray(numbers(value))
    low, high = (float(column.min()), float(column.max())) if len(column) else (0.0, 0.0)
    if np.isnan(low):
        return _coded(np.nan_to_num(column))
    if max(-low, high) >= EXACT_INTEGERS:
        raise LinmodError("the numbers have too many digits to tell the groups apart. Convert them to text.")
    if high - low <= len(column) and ((whole := column.astype(np.intp)) == column).all():
        return pl.Series(np.arange(low, high + 1)), whole - int(low)
    keys, codes = np.unique(column + 0.0, return_inverse=True)
    return pl.Series(keys), codes


def _merge(first: list[GroupSums], second: list[GroupSums]) -> list[GroupSums]:
    """Parts wait until they outweigh the first, so that the work stays linear however many groups there are."""
    if first and len(second) == 1 and first[0].keys.equals(second[0].keys):
        return [GroupSums(first[0].keys, first[0].sums + second[0].sums), *first[1:]]
    parts = first + second
    return [_joined(parts)] if parts and sum(len(part.keys) for part in parts) > 3 * len(parts[0].keys) else parts


def _joined(parts: list[GroupSums]) -> GroupSums:
    if len(parts) == 1:
        return parts[0]
    stacked = pl.concat([part.keys for part in parts])
    numbered = stacked.to_frame("key").with_row_index("place")
    firsts = numbered.select(pl.col("place").first().over("key")).to_series().to_numpy()
    is_first = firsts == np.arange(len(firsts))
    keys, places = stacked.filter(is_first), (is_first.cumsum() - 1).take(firsts)
    sums = np.zeros((len(parts[0].sums), len(keys)))
    for j, row in enumerate(sums):
        row[:] = np.bincount(places, np.concatenate([part.sums[j] for part in parts]), len(keys))
    return GroupSums(keys, sums)
