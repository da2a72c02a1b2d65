"""Do the residuals bend along a predictor, or along the fitted values?"""

from dataclasses import dataclass, replace
from operator import add

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.diagnostics.changes import SINGULAR, inverse_root
from linmod.diagnostics.findings import ALARM_LEVEL, Status
from linmod.diagnostics.patterns import FITTED, Axis, Patterns, powers
from linmod.diagnostics.robust import allows_dependence, inflation
from linmod.fit import Fit
from linmod.inference.distributions import f_p_value
from linmod.inference.rowwise import copies, or_ones, pieces
from linmod.rows import Rows

NOTABLE, SERIOUS = 0.02, 0.10  # shares of the residual sum of squares
_SQUARE_SHARE = 0.75  # of an axis's chance of a false alarm; the rest goes to square and cube together
_MOST_CONFIRMED = 6


@dataclass(frozen=True, eq=False)
class Bend:
    """What adding an axis's square and cube to the model would do."""

    axis: Axis
    along: Matrix  # Q'W [u², u³]
    inverse: Matrix  # of the cross-products of what is left of them after the model's columns
    score: Vector  # their products with the residuals
    df: int
    share: float  # of the residual sum of squares that they explain
    square_share: float  # that the square alone does
    p_value: float = 1.0  # allowing for the number of axes

    @property
    def status(self) -> Status:
        if not (self.p_value < ALARM_LEVEL and self.share >= NOTABLE):
            return "ok"
        return "problem" if self.share >= SERIOUS else "warning"

    @property
    def needs_cube(self) -> bool:
        return self.square_share < 0.6 * self.share


def bends(fit: Fit, found: Patterns) -> list[Bend]:
    """For each axis whose powers are not already in the model."""
    sums, rss, result = found.sums, fit.solution.rss, []
    whitened = np.tensordot(fit.solution.shifted_inverse, sums.along, (0, 0))
    for k, axis in enumerate(found.axes):
        along, score, (fourth, fifth, sixth, _) = whitened[:, :, k], sums.against[1:, k, 0], sums.squares[:, k]
        left = np.array([[fourth, fifth], [fifth, sixth]]) - along.T @ along
        root = inverse_root(left, np.array([fourth, sixth]))[0]
        square = score[0] ** 2 / left[0, 0] if left[0, 0] > SINGULAR * fourth else 0.0
        if 0 < (df := root.shape[1]) < fit.df_residual:
            share = min(float(np.sum((score @ root) ** 2)) / rss, 1.0)
            result.append(Bend(axis, along, root @ root.T, score, df, share, min(square / rss, share)))
    return result


def f_statistic(share: float, df: int, df_residual: int) -> float:
    """For added columns that explain this share of the residual sum of squares."""
    return share / df / (max(1 - share, 1e-300) / (df_residual - df))


def curvature(fit: Fit, found: Patterns, uneven: bool) -> list[Bend]:
    """Every axis that could be tested, with the one to blame first.

    An `uneven` spread of residuals fools the F test, so a bend must then pass a test with HC3 errors too.
    """
    tested = bends(fit, found)
    if len(tested) == 2 and np.isclose(tested[0].share, tested[1].share) and tested[1].axis.label == FITTED:
        del tested[1]  # with one predictor they are the same
    widening = float(np.fmax.reduce(inflation(fit), initial=1)) ** 2 if allows_dependence(fit) else 1.0

    def p_value(share: float, df: int) -> float:
        statistic = f_statistic(share, df, fit.df_residual) / widening
        return float(f_p_value(statistic, df, min(fit.df_residual - df, fit.covariance.df)))

    for k, bend in enumerate(tested):
        least = min(p_value(bend.square_share, 1) / _SQUARE_SHARE, p_value(bend.share, bend.df) / (1 - _SQUARE_SHARE))
        tested[k] = replace(bend, p_value=min(least * len(tested), 1.0))
    tested.sort(key=_blame)
    if uneven and (alarms := [bend for bend in tested if bend.status != "ok"]):
        suspects = alarms[:_MOST_CONFIRMED]
        robust = np.minimum(len(tested) * _robust_p_values(fit, suspects), 1).tolist()
        confirmed = [replace(bend, p_value=max(bend.p_value, p)) for bend, p in zip(suspects, robust, strict=True)]
        tested = sorted(confirmed + tested[len(alarms) :], key=_blame)
    return tested


def _blame(bend: Bend) -> tuple[bool, float]:
    """A predictor that bends also bends the fitted values, so those are blamed only if they do much more."""
    return bend.status == "ok", -bend.share / (1.5 if bend.axis.label == FITTED else 1)


def _robust_p_values(fit: Fit, suspects: list[Bend]) -> Vector:
    """Wald tests of each square and cube, with the HC3 errors of the model that has them."""
    axes = [bend.axis for bend in suspects]
    explained = np.hstack([fit.solution.shifted_inverse @ bend.along for bend in suspects])

    def middles(rows: Rows) -> Matrix:
        precision, counts = or_ones(rows.selection.precision, rows), or_ones(copies(rows), rows)
        result = np.zeros((len(suspects), 2, 2))
        columns, free = [axis.values(rows) for axis in axes], 1 - rows.leverage
        for part, matrix in pieces(rows.matrix, 8 * len(axes)):
            added, known = powers(columns, axes, part, matrix.size)[1:], matrix.times(explained)
            for k, bend in enumerate(suspects):
                left = added[:, k] - known[2 * k : 2 * k + 2]
                solved = bend.inverse @ left
                still_free = np.maximum(free[part] - precision[part] * (solved * left).sum(axis=0), 1e-6)
                scores = left * (precision[part] * (rows.residuals[part] - bend.score @ solved) / still_free)
                result[k] += np.dot(scores * counts[part], scores.T)
        return result

    p_values = []
    for bend, middle in zip(suspects, fit.fold(middles, add), strict=True):
        wald = np.sum((bend.score @ inverse_root(middle, middle.diagonal())[0]) ** 2) if middle.any() else np.inf
        p_values.append(f_p_value(wald / bend.df, bend.df, fit.df_residual - bend.df))
    return np.array(p_values)
