"""Cross-validation: one pass for the folds' cross-products, and one to score the held-out rows."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linmod.arrays import Mask, Matrix, Vector
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.inference.covariance import FULL_LEVERAGE
from linmod.inference.measures import varies
from linmod.inference.metrics import error_measures, error_sums
from linmod.inference.rowwise import copies, or_ones, scaled
from linmod.rows import Rows
from linmod.selection import products
from linmod.selection.folds import Folding, Folds, deal
from linmod.selection.search import Plan
from linmod.selection.training import Trainer, Working

_LEAK = 1e-7  # of a column's length: a row that breaks a dependence by more lies outside what was learned


class Validation(NamedTuple):
    """Tables of plain values."""

    metrics: dict[str, Any]
    folds: dict[str, Any] | None  # None for the closed form of leave-one-out
    chosen: dict[str, Any] | None  # None unless the model was selected
    folding: Folding


class _Trained(NamedTuple):
    """One column per fold, each a combination of Z."""

    misses: Matrix  # plus the response, it is the prediction's error
    leaks: Matrix  # not zero in a row that the other folds cannot predict


def cross_validate(fit: Fit, folds: int | str, seed: int, group: str | None) -> Validation:
    folding = Folding.given(fit, folds, seed, group)
    if fit.search is not None:
        if fit.search.plan is None:
            raise LinmodError(
                "this repeats the search on the rows, which a saved model does not hold. Select it again."
            )
        return _of_search(fit, fit.search.plan, folding)
    if folding.count is None and folding.group is None:
        return Validation(_metrics(fit, fit.fold(_left_out_errors, np.add), fit.nobs), None, None, folding)
    dealt, working = deal(fit, folding), Working(fit)
    solved = working.solve_each(working.sums(dealt).total(axis=1).others())
    sums = _score(working, dealt, solved)
    return Validation(_metrics(fit, sums, dealt.count), _fold_table(sums), None, folding)


def _of_search(fit: Fit, plan: Plan, folding: Folding) -> Validation:
    pool = plan.pool_for(fit)
    trainer, dealt = Trainer(pool), deal(pool.fit, folding)
    inner = next((stage.folding for stage in plan.stages if stage.folding is not None), None)
    # Another seed, or the inner folds would be the outer ones over again.
    nested = None if inner is None else deal(pool.fit, replace(inner, seed=folding.seed + inner.seed + 1))
    lengths = np.linalg.norm(pool.fit.solution.triangle, axis=0)
    solved, models = [], []
    for fold, rest in enumerate(trainer.working.sums(dealt, nested).others().each()):
        sample = replace(trainer.sample(rest.total(axis=0)), outside=(dealt, fold))
        try:
            walk = plan.repeat(trainer.with_splits(sample, rest))
        except LinmodError as error:
            raise LinmodError(f"without fold {fold + 1}, {error}") from None
        span, aliased = walk.span, walk.span.aliased[lengths[walk.span.aliased] > 0]
        zeros = trainer.recipes[:, aliased] - trainer.recipes[:, :-1] @ span.coefficients(aliased).T
        solved.append((trainer.residual(span.coefficients()), zeros / lengths[aliased]))
        models.append(pool.terms_of(walk.model))
    sums = _score(trainer.working, dealt, solved)
    times = Counter(label for model in models for label in model.labels)
    final = {frozenset(term) for term in fit.design.terms.terms}
    is_final = {label: key in final for label, key in zip(pool.candidates.labels, pool.keys, strict=True)}
    labels = sorted(is_final, key=lambda label: -times[label])
    chosen = {
        "term": labels,
        "times": [times[label] for label in labels],
        "share": [times[label] / dealt.count for label in labels],
        "in_model": [is_final[label] for label in labels],
    }
    folds = _fold_table(sums) | {"terms": [list(model.labels) for model in models]}
    return Validation(_metrics(fit, sums, dealt.count), folds, chosen, folding)


def _score(working: Working, dealt: Folds, solved: list[tuple[Vector, Matrix]]) -> Matrix:
    # A row breaks one of several dependences just when it breaks an arbitrary mixture of them.
    mix = 2 + np.sin(np.arange(max(zeros.shape[1] for _, zeros in solved)) ** 2)
    leaks = [zeros @ mix[: zeros.shape[1]] for _, zeros in solved]
    trained = _Trained(*(working.on_columns(np.column_stack(each)) for each in ([miss for miss, _ in solved], leaks)))
    return working.fit.fold(partial(_held_out_errors, dealt, trained), np.add, dealt.columns)


def _held_out_errors(dealt: Folds, trained: _Trained, rows: Rows) -> Matrix:
    folds, weights = dealt.of(rows.selection), rows.selection.weights
    errors = products.times(rows.matrix, trained.misses, folds)
    errors += rows.design.target(rows.selection) - rows.solution.shift.response
    unknown = None
    if trained.leaks.any():
        unknown = scaled(products.times(rows.matrix, trained.leaks, folds) ** 2, weights) > _LEAK**2
    return _error_sums(rows, errors, unknown, partial(np.bincount, folds, minlength=dealt.count))


def _left_out_errors(rows: Rows) -> Matrix:
    """Without a row, its error is e / (1 − h)."""
    errors = rows.residuals / (1 - np.minimum(rows.leverage, FULL_LEVERAGE))
    return _error_sums(rows, errors, rows.leverage > FULL_LEVERAGE, partial(np.sum, keepdims=True))


def _error_sums(rows: Rows, errors: Vector, unknown: Mask | None, total: Callable[[Vector], Any]) -> Matrix:
    """By fold: those of `error_sums`; then Σw and Σw e², and the count that cannot be predicted."""
    counts, precision, lost = copies(rows), rows.selection.precision, None
    if unknown is not None and unknown.any():
        lost = total(or_ones(counts, rows) * unknown)
        counts = or_ones(counts, rows) * ~unknown
    sums = error_sums(errors, rows.response, counts, total)
    weights = None if precision is None else scaled(precision, counts)
    weighted = sums[[0, 2]] if weights is None else [total(weights), total(weights * errors * errors)]
    return np.array([*sums, *weighted, 0 * sums[0] if lost is None else lost], dtype=np.float64)


def _metrics(fit: Fit, sums: Matrix, folds: int) -> dict[str, Any]:
    """As in `metrics()`, precision weights count in R² alone."""
    overall = sums.sum(axis=1)
    predicted, *_, weight, squares, unknown = overall.tolist()
    if not predicted:
        raise LinmodError(
            "no held-out row can be predicted from the other rows: the model has too many coefficients for them, "
            "or a factor's levels are the groups. Take terms out of the formula."
        )
    totals = fit.totals
    return {
        **error_measures(overall),
        "r_squared": 1 - (squares / weight) / (totals.centered_squares / totals.weight) if varies(fit) else math.nan,
        "folds": folds,
        "nobs": round(predicted),
        "unpredictable": round(unknown),
    }


def _fold_table(sums: Matrix) -> dict[str, Any]:
    mae, mse = sums[1:3] / np.where(sums[0] > 0, sums[0], np.nan)
    return {"fold": np.arange(1, len(mae) + 1), "nobs": sums[0].astype(np.int64), "mae": mae, "rmse": np.sqrt(mse)}
