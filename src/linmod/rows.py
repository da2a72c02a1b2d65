"""One batch of rows under a fitted model: what every row-level statistic starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.data.source import Batch
from linmod.design.design import Design
from linmod.design.selection import Selection, select
from linmod.solver.matrix import CellForm, ModelMatrix
from linmod.solver.solution import Solution


@dataclass(frozen=True, eq=False)
class Scorer:
    """All that a batch needs of a model. It holds no rows, so it can travel to a worker."""

    design: Design
    solution: Solution
    compiled: bool = False

    def rows(self, batch: Batch) -> Rows:
        """The rows of a batch of the fitted data that the model uses."""
        return Rows(self, select(self.design.request, self.design.learned, batch))

    @cached_property
    def cell_form(self) -> CellForm | None:
        """(Z'WZ)⁻¹ by cell, where wide factors make that the faster way to leverage."""
        layout, inverse = self.design.layout, self.solution.shifted_inverse
        return CellForm.of(inverse @ inverse.T, layout) if layout.strips and not self.solution.is_collinear else None


class Rows:
    """Vectors here run over `selection`'s rows; `selection.spread` lays one out over the whole batch."""

    def __init__(self, scorer: Scorer, selection: Selection) -> None:
        self.scorer, self.selection = scorer, selection
        self.design, self.solution = scorer.design, scorer.solution

    @cached_property
    def matrix(self) -> ModelMatrix:
        """Z, the shifted model matrix, which goes with the solution's `shifted_` arrays."""
        return self.design.matrix(self.selection).shifted(self.solution.shift.amounts, self.scorer.compiled)

    @property
    def response(self) -> Vector:
        return self.design.response(self.selection)

    @cached_property
    def _explained(self) -> Vector:
        return self.matrix.times(self.solution.shifted_coefficients)

    @property
    def fitted(self) -> Vector:
        fitted, offset = self._explained + self.solution.shift.response, self.design.offset(self.selection)
        return fitted if offset is None else fitted + offset

    @cached_property
    def residuals(self) -> Vector:
        return (self.design.target(self.selection) - self.solution.shift.response) - self._explained

    @property
    def weighted_residuals(self) -> Vector:
        """√precision · residual, which has the same variance in every row."""
        precision = self.selection.precision
        return self.residuals if precision is None else self.residuals * np.sqrt(precision)

    @cached_property
    def reach(self) -> Vector:
        """x'(X'WX)⁻¹x: the variance of each fitted value, in units of σ²."""
        form, inverse = self.scorer.cell_form, self.solution.shifted_inverse
        return self.matrix.quadratic_form(form) if form else self.matrix.squared_norms(inverse)

    @property
    def leverage(self) -> Vector:
        """The hat value; with frequencies, that of each one of a row's copies."""
        precision = self.selection.precision
        hat = self.reach if precision is None else self.reach * precision
        return np.where(hat > self.solution.full_leverage, 1.0, hat) if self.solution.is_collinear else hat

    def whitened(self) -> Matrix:
        """(X K)', rank × rows: the rows in the basis where the weighted columns are orthonormal."""
        return self.matrix.times(self.solution.shifted_inverse)

    def counted(self, values: Vector) -> Vector:
        """The values of the rows that are observations, which those of zero weight are not."""
        weights = self.selection.weights
        return values if weights is None or weights.all() else values[weights > 0]
