"""Tries each unused column as a control, in one pass, and finds the slopes that it changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from linmod.arrays import Indices, Mask, Matrix, Vector
from linmod.diagnostics.changes import Change, Removed, with_columns, without_rows
from linmod.diagnostics.findings import ALARM_LEVEL, SIGNIFICANCE
from linmod.diagnostics.influence import has_residuals
from linmod.diagnostics.patterns import has_constant
from linmod.diagnostics.robust import inflation
from linmod.errors import LinmodError, suggestion
from linmod.fit import Fit
from linmod.formula.evaluate import columns_used
from linmod.formula.values import Factor, as_factor, numbers
from linmod.inference.distributions import f_p_value, t_p_value
from linmod.inference.rowwise import pieces, scaled, sums_by_group
from linmod.rows import Rows

type _Ranked = tuple[tuple[int, float], tuple[object, ...]]  # a place in the order, and a row of the table

MOST_LEVELS = 200
VERDICTS = ("reverses", "vanishes", "emerges")  # worst first
_SCHEMA = {
    "term": pl.String,
    "variable": pl.String,
    "estimate": pl.Float64,
    "adjusted": pl.Float64,
    "verdict": pl.String,
    "p_value": pl.Float64,
    "p_adjusted": pl.Float64,
    "nobs": pl.Int64,
    "evidence": pl.String,
}


@dataclass(frozen=True, eq=False)
class _Control:
    """Sums over the rows that have a column. Adding two merges them."""

    missing: Removed
    # For each level, or "" for a number: Z'Wu, then u'We and u'Wu. None if the levels are too many.
    sums: dict[str, Vector] | None

    def __add__(self, other: _Control) -> _Control:
        if self.sums is None or other.sums is None or len(self.sums.keys() | other.sums.keys()) > MOST_LEVELS:
            return _Control(Removed(), None)
        sums = self.sums | {level: self.sums.get(level, 0.0) + each for level, each in other.sums.items()}
        return _Control(self.missing + other.missing, sums)


class _Candidates(NamedTuple):
    centers: dict[str, float]  # of the numeric columns
    factors: list[str]


def confounders(fit: Fit, among: Sequence[str] | None = None) -> pl.DataFrame:
    """The slopes that reverse, vanish or emerge when one more column is controlled for, worst first."""
    candidates = _candidates(fit, among)
    names = [*candidates.centers, *candidates.factors]
    found = []
    if names and has_residuals(fit) and fit.solution.rank > fit.design.layout.intercept:
        controls = fit.fold(lambda rows: _controls(rows, candidates), _merge, names)
        found = [row for name, control in zip(names, controls, strict=True) for row in _changes(fit, name, control)]
    rows = [row for _, row in sorted(found, key=lambda each: each[0])]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _candidates(fit: Fit, among: Sequence[str] | None) -> _Candidates:
    source, request = fit.source, fit.design.request
    nodes = [request.terms.variables[label] for label in (*request.terms.predictors, *request.terms.offsets)]
    nodes += [
        request.terms.variables[request.terms.response or ""],
        *filter(None, [request.weights, request.frequencies]),
    ]
    used = {fit.id, *columns_used(nodes, fit.columns)}
    for name in among or ():
        if not source.has(name):
            raise LinmodError(f"no column {name!r} in the data. {suggestion(name, source.names, 'columns')}")
    candidates, constant = _Candidates({}, []), has_constant(fit)
    for name in dict.fromkeys([name for name in source.names if name not in used] if among is None else among):
        try:
            value = source.head([name])[name]
        except LinmodError:
            if among is not None:
                raise
            continue  # of a type that no model can use
        if isinstance(value, Factor):
            candidates.factors.append(name)
        else:
            known = (values := np.asarray(numbers(value)))[np.isfinite(values)]
            candidates.centers[name] = float(known.mean()) if constant and len(known) else 0.0
    return candidates


def _merge(first: list[_Control], second: list[_Control]) -> list[_Control]:
    return [a + b for a, b in zip(first, second, strict=True)]


def _controls(rows: Rows, candidates: _Candidates) -> list[_Control]:
    selection = rows.selection
    by_level = [_of_factor(rows, as_factor(selection.of(selection.batch[name]))) for name in candidates.factors]
    return _of_numbers(rows, candidates.centers) + by_level


def _of_numbers(rows: Rows, centers: dict[str, float]) -> list[_Control]:
    selection, weights = rows.selection, rows.selection.weights
    columns, missing = [], []
    for name, center in centers.items():
        values = np.asarray(numbers(selection.of(selection.batch[name])))
        absent = np.zeros(0, dtype=bool) if name in selection.batch.complete else ~np.isfinite(values)
        columns.append(np.where(absent, center, values) if absent.any() else values)
        missing.append(Removed.of(rows, absent))
    sums, shift = np.zeros((len(columns), rows.solution.width + 2)), np.array(list(centers.values()))[:, None]
    for part, matrix in pieces(rows.matrix, len(columns) + len(rows.matrix.dense.columns)) if columns else ():
        u = np.array([column[part] for column in columns]) - shift
        weighted = u if weights is None else u * weights[part]
        with np.errstate(over="ignore", invalid="ignore"):  # such a column is passed over in `_changes`
            products = matrix.transposed_times(weighted).T
            sums += np.column_stack(
                [products, np.dot(weighted, rows.residuals[part]), np.einsum("ji,ji->j", weighted, u)]
            )
    return [_Control(absent, {"": each}) for absent, each in zip(missing, sums, strict=True)]


def _of_factor(rows: Rows, factor: Factor) -> _Control:
    slots = factor.codes.astype(np.intp) + 1  # missing rows go first
    seen = np.flatnonzero(np.bincount(slots, minlength=1)[1:])
    if len(seen) > MOST_LEVELS:
        return _Control(Removed(), None)
    renumbered = np.zeros(len(factor.levels) + 1, dtype=np.intp)
    renumbered[seen + 1] = np.arange(1, len(seen) + 1)
    sums = _by_group(rows, renumbered.take(slots), len(seen) + 1)[1:]
    return _Control(
        Removed.of(rows, slots == 0), {factor.levels[k]: each for k, each in zip(seen.tolist(), sums, strict=True)}
    )


def _by_group(rows: Rows, groups: Indices, count: int) -> Matrix:
    """The weighted sums of [Z e 1] in each group."""
    weights = rows.selection.weights
    last = [np.bincount(groups, each, count) for each in (scaled(rows.residuals, weights), weights)]
    return np.vstack([sums_by_group(rows.matrix, weights, groups, count), *last], dtype=np.float64).T


def _changes(fit: Fit, name: str, control: _Control) -> list[_Ranked]:
    sums = np.array(list((control.sums or {}).values()))
    if not len(sums) or not np.isfinite(sums).all():
        return []
    before = without_rows(fit, control.missing)
    after = with_columns(before, (sums[:, :-2] @ fit.solution.shifted_inverse).T, np.diag(sums[:, -1]), sums[:, -2])
    added = before.df - after.df
    if not (added > 0 and after.df > 0 and after.rss > 1e-12 * fit.solution.rss):
        return []  # it adds nothing, or it gives the response away
    if not f_p_value((before.rss / after.rss - 1) * after.df / added, added, after.df) < ALARM_LEVEL:
        return []
    (estimate, error, p_before), (adjusted, _, p_after) = _tested(fit, before), _tested(fit, after)
    nobs = fit.nobs - round(control.missing.count)
    rows: list[_Ranked] = []
    for rank, changed in enumerate(_verdicts(estimate, p_before, adjusted, p_after)):
        for j in np.flatnonzero(changed):
            if j >= fit.design.layout.intercept:
                slopes = fit.design.names[j], name, estimate[j], adjusted[j], VERDICTS[rank]
                order = rank, -abs(adjusted[j] - estimate[j]) / error[j]
                rows.append((order, (*slopes, p_before[j], p_after[j], nobs, "exploratory")))
    return rows


def _tested(fit: Fit, change: Change) -> tuple[Vector, Vector, Vector]:
    estimates, errors = change.coefficients(fit.solution)
    errors = errors * inflation(fit)
    errors[errors == 0] = np.nan  # robust errors can vanish, as for a level with one row, and then test nothing
    return estimates, errors, t_p_value(estimates / errors, min(change.df, fit.covariance.df))


def _verdicts(estimate: Vector, p_before: Vector, adjusted: Vector, p_after: Vector) -> tuple[Mask, Mask, Mask]:
    """A slope counts as there if it is significant, and at least a tenth of the other one."""
    before, after = np.abs(estimate), np.abs(adjusted)
    was, now = (p_before < SIGNIFICANCE) & (before > after / 10), (p_after < SIGNIFICANCE) & (after > before / 10)
    return was & now & (estimate * adjusted < 0), was & ~now & (after < before / 2), ~was & now & (before < after / 2)
