"""One pass gives each fold's cross-products; sums of them give the fit without any fold.

They are taken of *working columns*. Those are the kept columns of Z and the response where that loses no
digits, and otherwise the orthonormal basis of the whole fit and its residuals.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from linmod.arrays import Indices, Matrix, Vector
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.rows import Rows
from linmod.selection.folds import Folds
from linmod.selection.pool import Pool
from linmod.selection.sample import Sample
from linmod.solver.dense import Dense
from linmod.solver.matrix import CrossParts, ModelMatrix, add_parts, grid
from linmod.solver.triangle import cholesky_in_order, invert_upper, solve_upper

_MOST_GROWTH = 1e5  # a larger VIF, or 1 / (1 − R²), would cost plain cross-products their 11th digit
_UNRESOLVED, _ROUNDING = 1e-10, 1e-18  # squared pivots: of the training rows' square, and of all rows'
MOST_CELLS = 100_000_000

_ByCell: TypeAlias = dict[int, CrossParts]  # each ends with the count of observations and the sum of log weights


class Sums(NamedTuple):
    """Of some rows. Leading axes run over the folds."""

    cross: Matrix  # of the working columns
    counts: Vector  # the observations, and the sum of their log weights

    def total(self, axis: int) -> "Sums":
        return Sums(self.cross.sum(axis=axis), self.counts.sum(axis=axis))

    def each_and_rest(self) -> Iterator[tuple["Sums", "Sums"]]:
        """The rest is added up, since taking a fold from the total could cancel."""
        later, earlier = np.zeros_like(self.cross), np.zeros_like(self.cross[0])
        for fold in range(len(later) - 1, 0, -1):
            np.add(later[fold], self.cross[fold], out=later[fold - 1])
        total = self.counts.sum(axis=0)
        for cross, counts, after in zip(self.cross, self.counts, later, strict=True):
            yield Sums(cross, counts), Sums(earlier + after, total - counts)
            earlier += cross


@dataclass(frozen=True, eq=False)
class Working:
    fit: Fit

    @cached_property
    def is_whitened(self) -> bool:
        solution = self.fit.solution
        inflation = (solution.shifted_inverse**2).sum(axis=1) * (solution.triangle**2).sum(axis=0)
        explained = float(solution.effects @ solution.effects)
        return bool(inflation.max(initial=0) > _MOST_GROWTH or explained > _MOST_GROWTH * solution.rss)

    def on_columns(self, combinations: Matrix) -> Matrix:
        """Combinations of the working columns as combinations of Z. Their share of y stays as it is."""
        solution = self.fit.solution
        if self.is_whitened:
            fitted = np.multiply.outer(solution.shifted_coefficients, combinations[-1])
            return np.asarray(solution.shifted_inverse @ combinations[:-1] - fitted)
        weights = np.zeros((solution.width, *combinations.shape[1:]))
        weights[solution.kept] = combinations[:-1]
        return weights

    @cached_property
    def recipes(self) -> Matrix:
        """[Z y] as combinations of the working columns."""
        solution = self.fit.solution
        recipes = np.zeros((solution.rank + 1, solution.width + 1))
        recipes[-1, -1] = 1
        if self.is_whitened:
            recipes[:-1] = np.column_stack([solution.triangle, solution.effects])
        else:
            recipes[np.arange(solution.rank), solution.kept] = 1
            aliased = solution.triangle[:, solution.aliased]
            recipes[:-1, solution.aliased] = solution.shifted_inverse[solution.kept] @ aliased
        return recipes

    @cached_property
    def squares(self) -> Vector:
        """Of the working columns but the last, over all rows."""
        solution = self.fit.solution
        return np.ones(solution.rank) if self.is_whitened else (solution.triangle**2).sum(axis=0)[solution.kept]

    def sums(self, outer: Folds, inner: Folds | None = None) -> Sums:
        """By fold, and within each by inner fold."""
        fit, size = self.fit, self.fit.solution.rank + 1
        shape = outer.count, 1 if inner is None else inner.count
        if (cells := shape[0] * shape[1]) > 10 and cells * size**2 > MOST_CELLS:
            raise LinmodError(f"{cells:,} folds of {size - 1:,} coefficients need too much memory. Use fewer folds.")
        also = [*outer.columns, *(() if inner is None else inner.columns)]
        by_cell = fit.fold(partial(_cell_parts, outer, inner, self.is_whitened), _add_cells, also)
        cross, counts = np.zeros((cells, size, size)), np.zeros((cells, 2))
        working = np.append(fit.solution.kept, fit.solution.width)
        for cell, (*parts, counts[cell]) in by_cell.items():
            cross[cell] = parts[0] if self.is_whitened else fit.design.layout.assemble(parts)[grid(working, working)]
        return Sums(cross.reshape(*shape, size, size), counts.reshape(*shape, 2))

    def factorise(self, cross: Matrix) -> tuple[Matrix, Indices]:
        """The factor of some rows' cross-products without its zero rows, and the columns that those rows keep."""
        floors = np.maximum(_UNRESOLVED * cross.diagonal(), np.append(_ROUNDING * self.squares, 0.0))
        factor, is_kept = cholesky_in_order(cross, floors)
        return (factor if is_kept[:-1].all() else factor[np.append(is_kept[:-1], True)]), np.flatnonzero(is_kept[:-1])

    def solve(self, cross: Matrix) -> tuple[Vector, Matrix]:
        """Combinations of the working columns: the residual, and those that are zero in all of these rows."""
        factor, kept = self.factorise(cross)
        others = np.delete(np.arange(len(cross)), kept)
        combinations = np.zeros((len(cross), len(others)))
        combinations[kept] = -solve_upper(factor[grid(np.arange(len(kept)), kept)], factor[:-1, others])
        combinations[others, np.arange(len(others))] = 1
        return combinations[:, -1], combinations[:, :-1] / np.sqrt(self.squares[others[:-1]])


class Trainer:
    """Makes the samples that a search is repeated on."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self.working = pool, Working(pool.fit)
        self.recipes = pool.unshifted(self.working.recipes)  # of the columns that a search sees

    def residual(self, coefficients: Vector) -> Vector:
        """A model's residual as a combination of the working columns."""
        return np.asarray(self.recipes @ np.append(-coefficients, 1.0))

    def sample(self, sums: Sums) -> Sample:
        working = self.working
        factor, kept = working.factorise(sums.cross)
        inverse = np.zeros((len(sums.cross), len(kept)))
        inverse[kept] = invert_upper(factor[:-1, kept])
        nobs, log_weights = sums.counts.tolist()
        columns = self.pool.fit.solution.kept[kept]
        return Sample(self.pool, factor @ working.recipes, columns, working.on_columns(inverse), nobs, log_weights)

    def with_splits(self, sample: Sample, by_fold: Sums) -> Sample:
        def splits() -> Iterator[tuple[Sample, Callable[[Vector], float]]]:
            for held, rest in by_fold.each_and_rest():
                if held.counts[0] and rest.counts[0]:
                    yield self.sample(rest), partial(self._squared_error, held.cross)

        return replace(sample, splits=splits)

    def _squared_error(self, cross: Matrix, coefficients: Vector) -> float:
        residual = self.residual(coefficients)
        return float(residual @ cross @ residual)


def _add_cells(first: _ByCell, second: _ByCell) -> _ByCell:
    return first | {cell: add_parts(first[cell], parts) if cell in first else parts for cell, parts in second.items()}


def _cell_parts(outer: Folds, inner: Folds | None, whitened: bool, rows: Rows) -> _ByCell:
    selection = rows.selection
    cells = outer.of(selection) if inner is None else outer.of(selection) * np.intp(inner.count) + inner.of(selection)
    weights, precision, frequencies = selection.weights, selection.precision, selection.frequencies
    basis = rows.whitened() if whitened else None
    response = rows.residuals if whitened else rows.design.target(selection)
    by_cell = {}
    for cell, places in by_fold(cells):
        own = None if weights is None else weights[places]
        if basis is None:
            parts = rows_of(rows.matrix, places).cross(own, [response[places]], [rows.solution.shift.response])
        else:
            columns = [*basis.take(places, axis=1), response[places]]
            parts = [Dense(len(places), columns, np.zeros(len(columns)), rows.scorer.compiled).cross(own)]
        counts = np.array([len(places), 0.0])
        if own is not None:
            copies = (own > 0) * (1.0 if frequencies is None else frequencies[places])
            logs = 0.0 if precision is None else copies @ np.log(np.where(own > 0, precision[places], 1.0))
            counts[:] = copies.sum(), logs
        by_cell[cell] = [*parts, counts]
    return by_cell


def by_fold(folds: Indices) -> list[tuple[int, Indices]]:
    """The places of the rows of each fold that has some."""
    order = np.argsort(folds, kind="stable")
    ordered = folds.take(order)
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    return [(int(folds[places[0]]), places) for places in np.split(order, starts) if len(places)]


def rows_of(matrix: ModelMatrix, places: Indices) -> ModelMatrix:
    dense = replace(matrix.dense, size=len(places), columns=[column.take(places) for column in matrix.dense.columns])
    values = [None if each is None else each.take(places) for each in matrix.values]
    return replace(matrix, dense=dense, cells=[cells.take(places) for cells in matrix.cells], values=values)
