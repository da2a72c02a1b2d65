"""The least squares of removing rows from a fit, or adding columns to it.

The algebra is in the whitened basis Q = Z K, where the fitted rows' cross-products are the identity.
"""

from dataclasses import dataclass

import numpy as np

from linmod.arrays import Mask, Matrix, Vector
from linmod.fit import Fit
from linmod.inference.rowwise import assembled, copies, cross_parts
from linmod.rows import Rows
from linmod.solver.layout import CrossParts, add_parts, grid
from linmod.solver.solution import Solution

SINGULAR = 1e-9  # a share of a sum of squares that cross-products cannot tell from zero


@dataclass(frozen=True, eq=False)
class Removed:
    """The `cross_parts` of the columns and the residuals over some rows. Adding two merges them."""

    count: float = 0.0
    parts: CrossParts | None = None

    @staticmethod
    def of(rows: Rows, chosen: Mask) -> Removed:
        if not len(places := np.flatnonzero(chosen)):
            return Removed()
        weights, counts = rows.selection.weights, copies(rows)
        matrix, weights = rows.matrix.part(places), None if weights is None else weights[places]
        parts = cross_parts(rows.solution, matrix, weights, [rows.residuals[places]])
        return Removed(len(places) if counts is None else float(counts[places].sum()), parts)

    def __add__(self, other: Removed) -> Removed:
        if self.parts is None or other.parts is None:
            return other if self.parts is None else self
        return Removed(self.count + other.count, add_parts(self.parts, other.parts))


@dataclass(frozen=True, eq=False)
class Change:
    """A fit near the model's own: how its coefficients in the whitened basis differ."""

    step: Vector
    rss: float
    df: float
    widening: Matrix  # rank × k: their covariance for σ = 1 is I + widening widening'
    undetermined: Matrix  # rank × k: the directions that the data no longer fix

    def coefficients(self, solution: Solution) -> tuple[Vector, Vector]:
        """The estimates and their classical errors, NaN for those that are not determined."""
        functions = solution.inverse
        lengths, wider = np.sqrt(np.vecdot(functions, functions)), np.linalg.norm(functions @ self.widening, axis=1)
        unknown = np.where(np.abs(functions @ self.undetermined).sum(axis=1) >= 1e-6 * lengths, np.nan, 0.0)
        sigma = np.sqrt(self.rss / self.df) if self.df > 0 else np.nan
        return solution.coefficients + functions @ self.step + unknown, sigma * np.hypot(lengths, wider) + unknown


def inverse_root(cross: Matrix, sizes: Vector) -> tuple[Matrix, Matrix]:
    """G for a generalised inverse G G', and the null space, of cross-products that are rounded relative to `sizes`."""
    unit = 1 / np.sqrt(np.where(sizes > 0, sizes, 1.0))
    values, vectors = np.linalg.eigh(cross * np.outer(unit, unit))
    vectors, real = vectors * unit[:, None], values > SINGULAR
    return vectors[:, real] / np.sqrt(values[real]), vectors[:, ~real]


def without_rows(fit: Fit, removed: Removed) -> Change:
    solution, rank = fit.solution, fit.solution.rank
    if removed.parts is None:
        return Change(np.zeros(rank), solution.rss, fit.df_residual, np.empty((rank, 0)), np.empty((rank, 0)))
    cross, whiten = assembled(fit, removed.parts)
    touched = np.flatnonzero(cross.diagonal()[:-1])  # a few rows touch few of a wide factor's columns
    whiten, block = whiten[touched], cross[grid(touched, touched)]
    if 2 * len(touched) < rank:
        basis, triangle = np.linalg.qr(whiten.T)
        shares, turn = np.linalg.eigh(triangle @ block @ triangle.T)
        directions = basis @ turn
    else:
        shares, directions = np.linalg.eigh(whiten.T @ block @ whiten)
    # The removed rows held these shares of what the data say along each direction.
    real = shares < solution.full_leverage - SINGULAR
    widening = directions[:, real] * np.sqrt(np.maximum(shares[real], 0) / (1 - shares[real]))
    score = -cross[touched, -1] @ whiten  # the residuals were orthogonal to Q over all rows
    step = score + widening @ (score @ widening)
    rss = max(solution.rss - cross[-1, -1] - float(score @ step), 0.0)
    return Change(step, rss, fit.df_residual - removed.count + int((~real).sum()), widening, directions[:, ~real])


def with_columns(before: Change, along: Matrix, squares: Matrix, residual: Vector) -> Change:
    """The fit with further columns U, given Q'WU, U'WU and U'We for the model's own residuals e."""
    explained = along + before.widening @ (before.widening.T @ along)
    root, null = inverse_root(squares - along.T @ explained, squares.diagonal())
    effects, widening = (residual - along.T @ before.step) @ root, explained @ root
    return Change(
        before.step - widening @ effects,
        max(before.rss - float(effects @ effects), 0.0),
        before.df - len(effects),
        np.hstack([before.widening, widening]),
        np.hstack([before.undetermined, explained @ null]),
    )
