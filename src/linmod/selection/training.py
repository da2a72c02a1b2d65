"""One pass gives each fold's cross-products; sums of them give the fit without any fold.

They are taken of *working columns*. Those are the kept columns of Z and the response. Where that would lose
digits, the whole fit's orthonormal basis takes the place of Z, and its residuals that of the response.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from linmod.arrays import Indices, Matrix, Vector
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.inference.rowwise import copies, scaled, widest_strip
from linmod.rows import Rows
from linmod.selection import products
from linmod.selection.folds import Folds
from linmod.selection.pool import Pool
from linmod.selection.sample import Sample
from linmod.solver.dense import Dense
from linmod.solver.layout import CrossParts, add_parts, grid
from linmod.solver.solution import MOST_INFLATION
from linmod.solver.triangle import cholesky_in_order, solve_upper

_UNRESOLVED, _ROUNDING = 1e-10, 1e-18  # squared pivots: of the training rows' square, and of all rows'
_MOST_STACKED = 48
MOST_CELLS = 100_000_000

type _ByCell = dict[int, CrossParts]


class Sums(NamedTuple):
    """Of some rows: the parts of their cross-products, and last their observations and the sum of log weights.

    Leading axes run over the folds.
    """

    parts: CrossParts

    def total(self, axis: int) -> Sums:
        return Sums([part.squeeze(axis) if part.shape[axis] == 1 else part.sum(axis=axis) for part in self.parts])

    def others(self) -> Sums:
        """For each fold, the sum of the others."""
        return Sums([_of_others(part) for part in self.parts])

    def each(self) -> list[Sums]:
        return [Sums(list(parts)) for parts in zip(*self.parts, strict=True)]

    @property
    def nobs(self) -> float:
        return float(self.parts[-1][0])


def _of_others(by_fold: Matrix) -> Matrix:
    """The others are added up, since taking a fold from the total could cancel."""
    rest, later = np.zeros_like(by_fold), np.zeros_like(by_fold[0])
    for fold in range(1, len(rest)):
        np.add(rest[fold - 1], by_fold[fold - 1], out=rest[fold])
    for fold in range(len(rest) - 1, 0, -1):
        later += by_fold[fold]
        rest[fold - 1] += later
    return rest


@dataclass(frozen=True, eq=False)
class Working:
    fit: Fit

    @property
    def is_whitened(self) -> bool:
        return self.fit.solution.is_collinear

    @cached_property
    def has_residuals(self) -> bool:
        solution = self.fit.solution
        return self.is_whitened or bool(solution.effects @ solution.effects > MOST_INFLATION * solution.rss)

    def on_columns(self, combinations: Matrix) -> Matrix:
        """Combinations of the working columns as combinations of Z. Their share of y stays as it is."""
        solution = self.fit.solution
        if self.is_whitened:
            weights = solution.shifted_inverse @ combinations[:-1]
        else:
            weights = np.zeros((solution.width, combinations.shape[1]))
            weights[solution.kept] = combinations[:-1]
        return weights - np.outer(solution.shifted_coefficients, combinations[-1]) if self.has_residuals else weights

    @cached_property
    def recipes(self) -> Matrix:
        """[Z y] as combinations of the working columns."""
        solution = self.fit.solution
        recipes = np.zeros((solution.rank + 1, solution.width + 1))
        recipes[-1, -1] = 1
        if self.is_whitened:
            recipes[:-1] = np.column_stack([solution.triangle, solution.effects])
            return recipes
        recipes[np.arange(solution.rank), solution.kept] = 1
        recipes[:-1, solution.aliased] = (
            solution.shifted_inverse[solution.kept] @ solution.triangle[:, solution.aliased]
        )
        recipes[:-1, -1] = solution.shifted_coefficients[solution.kept] * self.has_residuals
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
        by_cell = fit.fold(partial(_cell_parts, outer, inner, self.is_whitened, self.has_residuals), _add_cells, also)
        stacks = [np.zeros((cells, *part.shape)) for part in next(iter(by_cell.values()))]
        for cell, parts in by_cell.items():
            for stack, part in zip(stacks, parts, strict=True):
                stack[cell] = part
        return Sums([stack.reshape(*shape, *stack.shape[1:]) for stack in stacks])

    def cross(self, sums: Sums) -> Matrix:
        """Of the working columns."""
        if self.is_whitened:
            return sums.parts[0]
        cross, aliased = self.fit.design.layout.assemble(sums.parts[:-1]), self.fit.solution.aliased
        return np.delete(np.delete(cross, aliased, 0), aliased, 1) if len(aliased) else cross

    def floors(self, cross: Matrix) -> Matrix:
        """A column whose squared pivot is no larger is aliased in these rows."""
        return np.asarray(np.maximum(_UNRESOLVED * cross.diagonal(0, -2, -1), np.append(_ROUNDING * self.squares, 0)))

    def solve_each(self, by_fold: Sums) -> list[tuple[Vector, Matrix]]:
        """Combinations of the working columns: the residual, and those that are zero in all of these rows."""
        if self.fit.solution.rank >= _MOST_STACKED:
            return [self._solve(self.cross(sums)) for sums in by_fold.each()]
        # Small systems of full rank are solved in one call, since the calls cost more than the arithmetic.
        crosses = np.array([self.cross(sums) for sums in by_fold.each()])
        with suppress(np.linalg.LinAlgError):
            factors = np.linalg.cholesky(crosses).mT
            if (factors.diagonal(0, 1, 2) ** 2 > self.floors(crosses)).all():
                residuals = np.ones(crosses.shape[:2])
                residuals[:, :-1] = -np.linalg.solve(factors[:, :-1, :-1], factors[:, :-1, -1:])[..., 0]
                return [(residual, crosses[0, :, :0]) for residual in residuals]
        return [self._solve(cross) for cross in crosses]

    @cached_property
    def _disjoint(self) -> Indices:
        """The most working columns of which no row has two: the indicators of a wide factor."""
        strip = None if self.is_whitened else widest_strip(self.fit.design.layout)
        return np.flatnonzero(np.isin(self.fit.solution.kept, [] if strip is None else strip.positions))

    def _solve(self, cross: Matrix) -> tuple[Vector, Matrix]:
        """The disjoint columns go first. Their block is diagonal, so that only the few others need a factor."""
        floors, squares = self.floors(cross), cross.diagonal()
        first = self._disjoint[squares[self._disjoint] > floors[self._disjoint]]
        rest = np.delete(np.arange(len(cross)), first)
        between = cross[grid(first, rest)]
        slopes = between / squares[first, None]
        factor, kept = _factorise(cross[grid(rest, rest)] - between.T @ slopes, floors[rest])
        others = np.delete(np.arange(len(rest)), kept)
        combinations = np.zeros((len(cross), len(others)))
        combinations[rest[kept]] = -solve_upper(factor[grid(np.arange(len(kept)), kept)], factor[:-1, others])
        combinations[rest[others], np.arange(len(others))] = 1
        combinations[first] = -slopes @ combinations[rest]
        return combinations[:, -1], combinations[:, :-1] / np.sqrt(self.squares[rest[others[:-1]]])


def _factorise(cross: Matrix, floors: Vector) -> tuple[Matrix, Indices]:
    """The factor without its zero rows, and the columns that it keeps beside the response."""
    factor, is_kept = cholesky_in_order(cross, floors)
    return (factor if is_kept[:-1].all() else factor[np.append(is_kept[:-1], True)]), np.flatnonzero(is_kept[:-1])


class Trainer:
    """Makes the samples that a search is repeated on."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self.working = pool, Working(pool.fit)
        self.recipes = pool.unshifted(self.working.recipes)  # of the columns that a search sees

    def residual(self, coefficients: Vector) -> Vector:
        """A model's residual as a combination of the working columns."""
        return np.asarray(self.recipes @ np.append(-coefficients, 1.0))

    def sample(self, sums: Sums) -> Sample:
        working, solution, cross = self.working, self.pool.fit.solution, self.working.cross(sums)
        factor, kept = _factorise(cross, working.floors(cross))
        is_direct = solution.rank == solution.width and not working.has_residuals
        shifted = factor if is_direct else factor @ working.recipes
        return Sample(self.pool, shifted, solution.kept[kept], *sums.parts[-1].tolist())

    def with_splits(self, sample: Sample, by_fold: Sums) -> Sample:
        def splits() -> Iterator[tuple[Sample, Callable[[Vector], float]]]:
            for held, rest in zip(by_fold.each(), by_fold.others().each(), strict=True):
                if held.nobs and rest.nobs:
                    yield self.sample(rest), partial(self._squared_error, self.working.cross(held))

        return replace(sample, splits=splits)

    def _squared_error(self, cross: Matrix, coefficients: Vector) -> float:
        residual = self.residual(coefficients)
        return float(residual @ cross @ residual)


def _add_cells(first: _ByCell, second: _ByCell) -> _ByCell:
    return first | {cell: add_parts(first[cell], parts) if cell in first else parts for cell, parts in second.items()}


def _cell_parts(outer: Folds, inner: Folds | None, whitened: bool, has_residuals: bool, rows: Rows) -> _ByCell:
    selection, weights = rows.selection, rows.selection.weights
    cells, count = outer.of(selection), outer.count
    if inner is not None:
        cells, count = cells * inner.count + inner.of(selection), count * inner.count
    if whitened:
        columns = [*rows.whitened(), rows.residuals]
        dense = Dense(selection.size, columns, np.zeros(len(columns)), rows.scorer.compiled)
        parts = products.dense_crosses(dense, weights, cells, count)
    elif has_residuals:
        parts = products.crosses(rows.matrix, rows.residuals, 0.0, weights, cells, count)
    else:
        response, shift = rows.design.target(selection), rows.solution.shift.response
        parts = products.crosses(rows.matrix, response, shift, weights, cells, count)
    times, counts = copies(rows), np.zeros((count, 2))
    counts[:, 0] = np.bincount(cells, times, count)
    if (precision := selection.precision) is not None:
        counts[:, 1] = np.bincount(cells, scaled(np.log(np.where(precision > 0, precision, 1.0)), times), count)
    return {cell: [*own, counts[cell]] for cell, own in parts.items()}
