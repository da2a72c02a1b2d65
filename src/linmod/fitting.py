"""From a request and a source of rows to a fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linmod.arrays import Fold, Matrix, Vector, ones
from linmod.data.ids import naming_rows
from linmod.data.source import HEAD_ROWS, Batch, Source
from linmod.design.building import build
from linmod.design.design import Design
from linmod.design.learn import columns_of, learn
from linmod.design.request import Request
from linmod.design.selection import Selection, Tally, select
from linmod.design.strays import refuse_strays
from linmod.design.variables import require_rows, survey
from linmod.errors import LinmodError
from linmod.fit import Covariance, Fit, Totals, batch_rows, uses_kernels
from linmod.formula.evaluate import Learned
from linmod.solver.layout import CrossParts, add_parts
from linmod.solver.matrix import Problem
from linmod.solver.solution import Shift
from linmod.solver.solve import solve

_SMALLEST_SQUARE, _LARGEST_SQUARE = 1e-250, 1e250


@dataclass(slots=True, eq=False)
class _Passes:
    """Passes over the selected rows."""

    request: Request
    learned: Learned
    source: Source | None  # None if the sample is all the data
    columns: Sequence[str]
    sample: Selection

    def __call__[T](self, task: Callable[[Selection], T], merge: Callable[[T, T], T], /) -> T:
        if self.source is None:
            return task(self.sample)
        request, learned = self.request, self.learned
        return self.source.fold(self.columns, lambda batch: task(select(request, learned, batch)), merge)


@dataclass(frozen=True, eq=False)
class ProblemPasses:
    """Passes over the selected rows as the solver sees them."""

    design: Design
    shift: Shift
    source: Source
    columns: Sequence[str]

    def __call__[T](self, task: Callable[[Problem], T], merge: Callable[[T, T], T], /) -> T:
        return self._fold(lambda _, problem: task(problem), merge)

    def summarise(self, center: float) -> tuple[Tally, CrossParts]:
        shift = self.shift
        return self._fold(
            lambda selection, problem: (selection.tally(), cross_parts(problem, shift, center)),
            lambda a, b: (a[0] + b[0], add_parts(a[1], b[1])),
        )

    def _fold[T](self, task: Callable[[Selection, Problem], T], merge: Callable[[T, T], T]) -> T:
        design, shift, compiled = self.design, self.shift, uses_kernels(self.design.layout, self.source)

        def on_batch(batch: Batch) -> T:
            selection = select(design.request, design.learned, batch)
            return task(selection, problem_of(design, shift, compiled, selection))

        return self.source.fold(self.columns, on_batch, merge, batch_rows(design.layout, compiled))


def fit_request(request: Request, source: Source, id: str | None, known: Learned | None = None) -> Fit:
    """Fit with classical standard errors. `known` holds transforms that are already learned."""
    expressions = request.expressions
    columns = columns_of(expressions, source)
    with naming_rows(source, id):
        try:
            head = source.head(columns)
        except LinmodError:
            if (readable := _without_unreadable(request, source)) is request:
                raise
            return fit_request(readable, source, id, known)
        if source.row_count == 0:
            require_rows(request, Tally())
        learned = learn(expressions, source, known)
        is_whole = source.row_count is not None and source.row_count <= HEAD_ROWS
        steady = None if is_whole else source.unwatched(after_checking=columns)
        passes = _Passes(request, learned, steady, columns, select(request, learned, head))
        variables = survey(request, passes.sample, passes)
        refuse_strays(request, variables, passes.sample, passes)
        return _fit_design(build(request, learned, variables), source, passes, id)


def _without_unreadable(request: Request, source: Source) -> Request:
    """Forget subtracted columns that cannot be read: `. - notes` is how one gets rid of such a column."""
    terms = request.terms
    variables = dict(terms.variables)
    for label in terms.subtracted:
        try:
            source.head(columns_of([variables[label]], source))
        except LinmodError:
            del variables[label]
    return (
        request
        if len(variables) == len(terms.variables)
        else replace(request, terms=replace(terms, variables=variables))
    )


def _fit_design(design: Design, source: Source, passes: _Passes, id: str | None) -> Fit:
    layout, first = design.layout, problem_of(design, None, False, passes.sample)
    shift, center = _choose_shift(first)
    problems: Fold[Problem]
    if passes.source is None:
        whole = Problem(first.matrix.shifted(shift.amounts), first.response, first.weights)
        problems = lambda task, _: task(whole)  # noqa: E731
        tally, parts = passes.sample.tally(), cross_parts(whole, shift, center)
    else:
        problems = batches = ProblemPasses(design, shift, passes.source, passes.columns)
        tally, parts = batches.summarise(center)
    require_rows(design.request, tally)
    cross = layout.assemble(parts)
    _check_range(design, cross, shift.amounts, center, first)
    solution = solve(cross if layout.intercept else cross[:-2, :-2], tally.used, layout, shift, problems)
    if layout.intercept:
        weight, total, slopes = cross.item(0, 0), cross.item(0, -1), solution.effects[1:]
        totals = Totals(weight, center + total / weight, float(np.dot(slopes, slopes)) + solution.rss)
    else:
        (weight, total), (_, squares) = cross[-2:, -2:].tolist()
        totals = Totals(weight, center + total / weight, max(squares - total * total / weight, 0.0))
    covariance = Covariance.classical(solution, tally)
    return Fit(design, solution, tally, totals, covariance, tuple(passes.columns), id, source)


def problem_of(design: Design, shift: Shift | None, compiled: bool, selection: Selection) -> Problem:
    matrix = design.matrix(selection)
    shifted = matrix if shift is None else matrix.shifted(shift.amounts, compiled)
    return Problem(shifted, design.target(selection), selection.weights)


def cross_parts(problem: Problem, shift: Shift, center: float) -> CrossParts:
    """The cross-products of [Z y]. Without an intercept, 1 and y − center follow, for the centred R²."""
    matrix, response, weights = problem
    with np.errstate(over="ignore", invalid="ignore"):  # `_check_range` reports it, by column
        if matrix.layout.intercept:
            return matrix.cross(weights, [response], [shift.response])
        return matrix.cross(weights, [response, ones(matrix.size), response], [0.0, 0.0, center])


def _choose_shift(sample: Problem) -> tuple[Shift, float]:
    """Shift by the means of the first rows. Any value near the mean will do, and a poor one only costs a pass."""
    matrix, response, weights = sample
    layout, size = matrix.layout, len(response)
    amounts, center = np.zeros(layout.width), 0.0
    if total := size if weights is None else weights.sum():
        shares = (ones(size) if weights is None else weights) / total
        amounts[layout.dense] = [np.dot(column, shares) for column in matrix.dense.columns]
        for strip, values in zip(layout.strips, matrix.values, strict=True):
            amounts[strip.positions] = 0.0 if values is None else np.dot(values, shares)
        amounts[layout.partners < 0] = 0
        center = float(np.dot(response, shares))
    return Shift(amounts, layout.partners, center if layout.intercept else 0.0), center


def _check_range(design: Design, cross: Matrix, shifts: Vector, center: float, sample: Problem) -> None:
    """Refuse columns whose squares leave the range of a double, rather than call them aliased."""
    names = [*design.names, design.terms.response]
    for j, (square, shift) in enumerate(zip(cross.diagonal().tolist(), [*shifts.tolist(), center], strict=False)):
        if not square + shift * shift < _LARGEST_SQUARE:
            raise LinmodError(f"the values of {names[j]} are too large to square. Express them in other units.")
        if square < _SMALLEST_SQUARE:
            columns = dict(zip(design.layout.dense.tolist(), sample.matrix.dense.columns, strict=True))
            values = sample.response if j == len(shifts) else columns.get(j, np.empty(0))
            if 0 < np.abs(values).max(initial=0) < 1e-100:
                raise LinmodError(f"the values of {names[j]} are too small to square. Express them in other units.")
