"""Is the residuals' shape normal?"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from linmod.diagnostics.changes import SINGULAR
from linmod.diagnostics.findings import ALARM_LEVEL, Status
from linmod.diagnostics.patterns import Patterns

SKEWED = 0.5  # a 95% prediction interval then misses about three times as often on one side as on the other
HEAVY, FLAT = 1.5, -1.4  # excess kurtosis; at the first, a 99% interval misses about twice as often as it claims
FEWEST_FOR_SHAPE = 8


@dataclass(frozen=True)
class Shape:
    count: float
    skewness: float
    kurtosis: float  # in excess of the normal's
    p_skewness: float
    p_kurtosis: float
    below: float  # the shares outside the central 95% of a normal distribution
    above: float
    is_trimmed: bool  # outliers were set aside, which takes about half of the kurtosis from a heavy tail

    @property
    def is_skewed(self) -> bool:
        """Heavy tails on both sides make a sample lopsided by chance, and are then the better account of it."""
        is_chance = self.has_odd_tails and self.skewness**2 < self.kurtosis / 4
        return self.p_skewness < ALARM_LEVEL / 2 and abs(self.skewness) >= SKEWED and not is_chance

    @property
    def p_value(self) -> float:
        return min(2 * self.p_skewness, 2 * self.p_kurtosis, 1.0)

    @property
    def has_odd_tails(self) -> bool:
        return self.p_kurtosis < ALARM_LEVEL / 2 and not FLAT < self.kurtosis < HEAVY / (1 + self.is_trimmed)

    @property
    def status(self) -> Status:
        if not (self.is_skewed or self.has_odd_tails):
            return "ok"
        return "problem" if self.count < 30 else "warning"  # with more rows, the estimates are normal anyway


def shape(found: Patterns, is_trimmed: bool) -> Shape | None:
    n, *raw, _, _, _, below, above = found.sums.moments.tolist()
    if n < FEWEST_FOR_SHAPE:
        return None
    mean, second, third, fourth = (total / n for total in raw)
    if not (variance := second - mean**2) > SINGULAR:
        return None
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
    p_skewness, p_kurtosis = 2 * special.ndtr(-np.abs([skewness_z(skewness, n), kurtosis_z(kurtosis, n)]))
    return Shape(n, skewness, kurtosis - 3, float(p_skewness), float(p_kurtosis), below / n, above / n, is_trimmed)


def skewness_z(skewness: float, n: float) -> float:
    """D'Agostino (1970): a standard normal value under normal errors."""
    standardized = skewness * math.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    beta = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w_squared = math.sqrt(2 * (beta - 1)) - 1
    return math.asinh(standardized * math.sqrt((w_squared - 1) / 2)) / math.sqrt(math.log(w_squared) / 2)


def kurtosis_z(kurtosis: float, n: float) -> float:
    """Anscombe and Glynn (1983), likewise."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standardized = (kurtosis - 3 * (n - 1) / (n + 1)) / math.sqrt(variance)
    skew = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9)) * math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / skew * (2 / skew + math.sqrt(1 + 4 / skew**2))
    if (base := 1 + standardized * math.sqrt(2 / (a - 4))) <= 0:
        return -math.inf
    return (1 - 2 / (9 * a) - math.cbrt((1 - 2 / a) / base)) / math.sqrt(2 / (9 * a))
