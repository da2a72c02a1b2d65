"""Is a coefficient's estimate blurred by its overlap with other predictors?"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from linmod.diagnostics.collinearity import Correlations, slope_columns
from linmod.fit import Fit
from linmod.formula.evaluate import columns_used
from linmod.inference.coefficients import tidy

NOTABLE, SERIOUS = 10.0, 100.0
PRECISE_T = 4.0  # from here on, a 95% interval lies within half of the estimate
_PARTNER = 0.25  # of the strongest partner's weight


@dataclass(frozen=True)
class Overlap:
    term: str
    vif: float  # generalised, to the power 1 / df, so that it reads as that of one column
    partners: tuple[str, ...]
    is_precise: bool


def main_effects(fit: Fit) -> list[int]:
    """One term for each predictor. Products and powers overlap with their parts by design, and do no harm."""
    terms = fit.design.terms
    reads = [frozenset(columns_used([terms.variables[label] for label in term], fit.columns)) for term in terms.terms]
    chosen: list[int] = []
    by_column: dict[str, list[frozenset[str]]] = {}
    for k in sorted(range(len(reads)), key=lambda k: len(reads[k])):
        if not any(earlier <= reads[k] for name in reads[k] for earlier in by_column.get(name, ())):
            chosen.append(k)
            for name in reads[k]:
                by_column.setdefault(name, []).append(reads[k])
    return sorted(chosen)


def overlaps(fit: Fit, least: float) -> list[Overlap]:
    """The main effects whose VIF among the main effects is above `least`, or else the largest; worst first."""
    every = fit.remember("overlaps", lambda: _overlaps(fit))
    return [each for each in every if each.vif > least] or every[:1]


def _overlaps(fit: Fit) -> list[Overlap]:
    design, slopes = fit.design, slope_columns(fit)
    spans = {
        k: slopes[slice(*np.searchsorted(slopes, [design.spans[k].start, design.spans[k].stop]))]
        for k in main_effects(fit)
    }
    spans = {k: columns for k, columns in spans.items() if len(columns)}
    if len(spans) < 2:
        return []
    correlations = Correlations.of(fit, np.concatenate(list(spans.values())))
    edges = np.cumsum([0, *map(len, spans.values())])
    labels, vifs = np.array([":".join(design.terms.terms[k]) for k in spans], dtype=object), correlations.vifs
    statistics, result = np.abs(tidy(fit)["statistic"]), []
    blocks = [np.arange(start, stop) for start, stop in itertools.pairwise(edges)]
    sizes = [float(vifs[b[0]]) if len(b) == 1 else math.exp(correlations.log_gvif(b) / len(b)) for b in blocks]
    # C⁻¹ holds the standardised slopes of each column on the others, times its VIF.
    between = np.abs(correlations.inverse @ correlations.inverse.T)
    between = np.maximum.reduceat(np.maximum.reduceat(between, edges[:-1], axis=1), edges[:-1])
    np.fill_diagonal(between, 0)
    for label, size, weights, columns in zip(labels, sizes, between, spans.values(), strict=True):
        partners = labels[np.argsort(-weights)[: np.count_nonzero(weights > _PARTNER * weights.max())]]
        is_precise = bool(statistics[columns].max() >= PRECISE_T)
        result.append(Overlap(label, float(f"{size:.10g}"), tuple(partners), is_precise))  # so that a pair ties
    return sorted(result, key=lambda each: (-each.vif, each.is_precise))
