"""The studentized range: the range of k standard normals over an independent SD on df degrees of freedom.

The integrands are smooth and die away at both ends, so the trapezoid rule is exact to rounding, far into the tail.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from linmod.arrays import Vector

_FAR = 22.0  # beyond this range, at most one pair is ever so far apart
_AT_ONCE = 512


class StudentizedRange:
    def __init__(self, means: int, df: float) -> None:
        self.means, self.df, self.pairs = means, df, means * (means - 1) / 2
        degree = 96 if means <= 20 else 192
        self._overlap = Chebyshev.interpolate(
            lambda w: np.log(self._range_tail(w)) - self._log_bound(w), degree, [0, _FAR]
        )
        width = 1 / math.sqrt(2 * df)
        self._steps = np.arange(-10 * width - 34 / df, 10 * width, min(width / 2, 0.1 / math.log(means + 1)))
        self._total = np.exp(self._log_density(self._steps)).sum()

    def _range_tail(self, widths: Vector) -> Vector:
        """P(range > w) = k ∫ φ(z) (Φ(z)ᵏ⁻¹ − (Φ(z) − Φ(z − w))ᵏ⁻¹) dz, where z is the largest value."""
        step, others = 0.125, self.means - 1
        z = np.arange(-8.5, 8.5 + _FAR / 2, step)
        below = special.ndtr(z)
        with np.errstate(divide="ignore"):
            spread_out = -np.expm1(others * np.log1p(-np.minimum(special.ndtr(z - widths[:, None]) / below, 1)))
        return np.asarray(spread_out @ (np.exp(-z * z / 2) * below**others) * self.means * step / math.sqrt(math.tau))

    def _log_bound(self, widths: Vector) -> Vector:
        """Bonferroni's bound on the range's tail."""
        return np.asarray(math.log(2 * self.pairs) + special.log_ndtr(-widths / math.sqrt(2)))

    def _log_density(self, log_sd: Vector) -> Vector:
        return np.asarray(self.df * (log_sd - np.expm1(2 * log_sd) / 2))

    def tail(self, q: Vector) -> Vector:
        """P(Q > q), by integrating over the logarithm of the SD, around where each integrand peaks."""
        tails = np.where(np.isnan(q), np.nan, 0.0)
        finite = np.flatnonzero(q < 1e150)
        for start in range(0, len(finite), _AT_ONCE):
            some = q[places := finite[start : start + _AT_ONCE], None]
            log_sd = self._steps - np.log1p(some**2 / (2 * self.df)) / 2
            widths = some * np.exp(log_sd)
            logs = self._log_density(log_sd) + self._log_bound(widths) + self._overlap(np.minimum(widths, _FAR))
            tails[places] = np.exp(logs).sum(axis=1) / self._total
        return np.minimum(tails, 1)

    def quantile(self, level: float) -> float:
        """It lies between the unadjusted and Bonferroni's value; the tail is interpolated in a narrowing bracket."""
        alpha = 1 - level
        low, high = (math.log(-math.sqrt(2) * special.stdtrit(self.df, a / 2)) for a in (alpha, alpha / self.pairs))
        for _ in range(3):
            logs = np.linspace(low, high, 65)
            tails = self.tail(np.exp(logs))
            place = min(max(int((tails > alpha).sum()), 1), 64)
            low, high = logs[place - 1], logs[place]
        return math.exp(np.interp(-alpha, -tails, logs))
