"""What the robust covariances share: each row's part in the estimating equations."""

from collections.abc import Iterator

from linmod.arrays import Vector
from linmod.rows import Rows
from linmod.solver.matrix import ModelMatrix

_PIECE_CELLS = 1 << 17


def score_factors(rows: Rows) -> Vector:
    """precision · residual, which times the row of the model matrix is its score."""
    precision = rows.selection.precision
    return rows.residuals if precision is None else rows.residuals * precision


def pieces(matrix: ModelMatrix, least: int = 1024) -> Iterator[tuple[slice, ModelMatrix]]:
    """Runs of at least `least` rows that stay in cache when they are written out."""
    return matrix.runs(max(_PIECE_CELLS // max(matrix.layout.width, 1), least))
