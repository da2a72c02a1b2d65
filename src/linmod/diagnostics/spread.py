"""Is the residuals' spread the same everywhere?"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from linmod.diagnostics.changes import SINGULAR
from linmod.diagnostics.findings import ALARM_LEVEL
from linmod.diagnostics.patterns import FITTED, Patterns

NOTABLE = 0.15  # the standard deviation of the typical residual along an axis, over its mean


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
