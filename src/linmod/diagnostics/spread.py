"""Is the residuals' spread the same everywhere, and is their shape normal?"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from linmod.diagnostics.changes import SINGULAR
from linmod.diagnostics.findings import ALARM_LEVEL, Status
from linmod.diagnostics.patterns import FITTED, Patterns

NOTABLE = 0.15  # the standard deviation of the typical residual along an axis, over its mean
SKEWED = 0.5  # a 95% prediction interval then misses about three times as often on one side as on the other
HEAVY, FLAT = 1.5, -1.4  # excess kurtosis; at the first, a 99% interval misses about twice as often as it claims
FEWEST_FOR_SHAPE = 8


@dataclass(frozen=True)
class Spread:
    """How the size of the standardised residuals changes along an axis, or between a factor's levels."""

    label: str
    form: str  # "grows", "shrinks", "ends", "middle" or "groups"
    variation: float
    p_value: float  # allowing for the number of tests

    @property
    def is_uneven(self) -> bool:
        return self.p_value < ALARM_LEVEL and self.variation >= NOTABLE


def spread(found: Patterns) -> Spread | None:
    """The most uneven one, by Glejser's test with the correction for skewed errors of Im (2000)."""
    sums = found.sums
    n, first, second, _, _, size, signed, sign, _, _ = sums.moments.tolist()
    if n < 3 or not size:
        return None
    mean, tilt = size / n, sign / n
    variance = (second * (1 + tilt**2) - 2 * tilt * signed) / n - (mean - tilt * first / n) ** 2  # of |r| − tilt r
    if not variance > SINGULAR:
        return None
    tests: list[tuple[str, str, float, int]] = []  # each with its explained squares and degrees of freedom
    for k, axis in enumerate(found.axes):
        (u1, u2, u3), u4 = sums.against[:, k, 1].tolist(), float(sums.squares[3, k])
        line, bow = (sums.against[:2, k, 2] - mean * sums.against[:2, k, 1]).tolist()
        line_squares, mixed = u2 - u1 * u1 / n, u3 - u1 * u2 / n
        if line_squares > SINGULAR * u2:
            tests.append((axis.label, "grows" if line > 0 else "shrinks", line**2 / line_squares, 1))
            bow, bow_squares = bow - mixed / line_squares * line, u4 - u2 * u2 / n - mixed**2 / line_squares
            if bow_squares > SINGULAR * u4:
                tests.append((axis.label, "ends" if bow > 0 else "middle", bow**2 / bow_squares, 1))
    edges = np.cumsum([len(levels) for levels in found.factors.values()], dtype=int)
    for label, (counts, sizes) in zip(found.factors, np.split(sums.groups, edges, axis=1), strict=False):
        if (seen := counts > 0).sum() > 1:
            between = ((sizes - mean * counts)[seen] ** 2 / counts[seen]).sum()
            tests.append((label, "groups", float(between), int(seen.sum()) - 1))
    results = [
        Spread(
            label,
            form,
            math.sqrt(max(explained - df * variance, 0) / n) / mean,
            min(len(tests) * float(special.chdtrc(df, explained / variance)), 1.0),
        )
        for label, form, explained, df in tests
    ]
    # Where a predictor says as much as the fitted values, its name is the more useful.
    return max(results, key=lambda s: (s.is_uneven, s.variation * (0.95 if s.label == FITTED else 1)), default=None)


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
