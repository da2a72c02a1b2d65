"""How far the predictors overlap. It is all algebra on the small factor."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from linmod.arrays import Indices, Matrix, Vector
from linmod.data.output import frame_of
from linmod.errors import LinmodError, listing
from linmod.fit import Fit
from linmod.inference.measures import glance
from linmod.solver.triangle import invert_upper


class Correlations(NamedTuple):
    """The correlation matrix of some columns, as C = root' root and C⁻¹ = inverse inverse'."""

    root: Matrix
    inverse: Matrix

    @staticmethod
    def of(fit: Fit, columns: Indices) -> Correlations:
        """Of kept columns, in ascending order. Without an intercept they are taken about zero."""
        first = int(fit.design.layout.intercept)
        root = fit.solution.factor[first:-1, columns]
        is_leading = np.array_equal(columns, slope_columns(fit)[: len(columns)])
        root = root[: len(columns)] if is_leading else _triangle(root)
        root = root / np.linalg.norm(root, axis=0)
        return Correlations(root, invert_upper(root))

    @property
    def vifs(self) -> Vector:
        return np.asarray(np.maximum((self.inverse**2).sum(axis=1), 1))

    def log_gvif(self, block: Indices) -> float:
        """The log of det C₁₁ · det (C⁻¹)₁₁ (Fox and Monette, 1992)."""
        if 2 * len(block) > len(self.root):  # the other columns have the same GVIF, and are fewer
            block = np.delete(np.arange(len(self.root)), block)
        return max(_log_gram(self.root[:, block]) + _log_gram(self.inverse[block].T), 0.0)


def _triangle(columns: Matrix) -> Matrix:
    return np.asarray(np.linalg.qr(columns, mode="r"))


def _log_gram(columns: Matrix) -> float:
    """log det (columns' columns)."""
    return 2 * float(np.log(np.abs(_triangle(columns).diagonal())).sum())


def slope_columns(fit: Fit) -> Indices:
    """The kept columns, without the intercept."""
    return fit.solution.kept[int(fit.design.layout.intercept) :]


def vif(fit: Fit) -> pl.DataFrame:
    """One row per term. Aliased columns are left out, and a term that has no others gets nulls."""
    columns = slope_columns(fit)
    correlations = Correlations.of(fit, columns)
    blocks = [np.arange(*np.searchsorted(columns, [span.start, span.stop])) for span in fit.design.spans]
    logs = np.array([correlations.log_gvif(block) if len(block) else math.nan for block in blocks])
    df = np.array([len(block) for block in blocks], dtype=np.int64)
    with np.errstate(over="ignore"):
        return frame_of(
            {
                "term": pl.Series(fit.design.terms.labels, dtype=pl.String),
                "df": df,
                "vif": np.exp(logs),
                "adjusted": np.exp(logs / np.maximum(2 * df, 1)),
                "tolerance": np.exp(-logs),
            }
        )


class Measures(NamedTuple):
    overall: pl.DataFrame
    columns: pl.DataFrame
    condition_indices: pl.DataFrame


def measures(fit: Fit) -> Measures:
    """The measures of R's mctest (Imdadullah, Aslam and Altaf, 2016), and Belsley's condition indices."""
    columns, names = slope_columns(fit), fit.design.names
    if not fit.design.layout.intercept or len(columns) < 2:
        raise LinmodError("collinearity() needs an intercept and at least two predictor columns. See vif() instead.")
    correlations, r_squared = Correlations.of(fit, columns), glance(fit).r_squared
    indices = _condition_indices(fit)
    with np.errstate(divide="ignore", invalid="ignore"):
        overall = _overall(correlations, fit.nobs, r_squared, indices["condition_index"][-1])
        return Measures(overall, _by_column(fit, [names[j] for j in columns], correlations, r_squared), indices)


def _overall(correlations: Correlations, n: int, r_squared: float, condition: float) -> pl.DataFrame:
    k, vifs = len(correlations.root), correlations.vifs
    log_determinant = 2 * float(np.log(np.abs(correlations.root.diagonal())).sum())
    off_diagonal = (correlations.root.T @ correlations.root)[np.triu_indices(k, 1)]
    chi_square = -(n - 1 - (2 * k + 5) / 6) * log_determinant
    limits = {
        "farrar_chi_square": (chi_square, special.chdtri(k * (k - 1) / 2, 0.05)),
        "red": (math.sqrt((off_diagonal**2).mean()), 0.5),
        "sum_inverse_eigenvalues": (vifs.sum(), 5 * k),
        "theil": (r_squared - (r_squared - (1 - 1 / vifs)).sum(), 0.5),
        "condition_number": (condition, 30),
    }
    determinant = math.exp(log_determinant)
    return frame_of(
        {
            "measure": ["determinant", *limits],
            "value": np.array([determinant, *(value for value, _ in limits.values())]),
            "detected": np.array([determinant < 0.01, *(value > limit for value, limit in limits.values())]),
        }
    )


def _by_column(fit: Fit, names: Sequence[str], correlations: Correlations, r_squared: float) -> pl.DataFrame:
    n, k, vifs = fit.nobs, len(names), correlations.vifs
    tolerance, explained = 1 / vifs, 1 - 1 / vifs
    centered = fit.solution.factor[1:, [*slope_columns(fit), -1]]
    centered = centered / np.linalg.norm(centered, axis=0)
    with_response = centered[:, -1] @ centered[:, :-1]
    return frame_of(
        {
            "term": names,
            "vif": vifs,
            "tolerance": tolerance,
            "wi": (vifs - 1) * (n - k) / (k - 1),
            "fi": (vifs - 1) * (n - k + 1) / (k - 2 or math.nan),
            "leamer": np.sqrt(tolerance),
            "cvif": vifs * (1 - r_squared) / (1 - with_response @ with_response),
            "klein": explained > r_squared,
            "ind1": tolerance * (k - 1) / (n - k),
            "ind2": explained / explained.mean(),
        }
    )


def _condition_indices(fit: Fit) -> pl.DataFrame:
    """Of the uncentred columns at length 1, with the share of each coefficient's variance along each axis."""
    kept = fit.solution.kept
    names, scaled = [fit.design.names[j] for j in kept], fit.solution.factor[:-1, kept]
    if taken := {"eigenvalue", "condition_index"}.intersection(names):
        raise LinmodError(f"the table of condition indices has its own column {listing(taken)}. Rename the predictor.")
    _, singular, axes = np.linalg.svd(scaled / np.linalg.norm(scaled, axis=0))
    parts = (axes.T / singular) ** 2
    proportions = dict(zip(names, parts / parts.sum(axis=1, keepdims=True), strict=True))
    return frame_of({"eigenvalue": singular**2, "condition_index": singular[0] / singular, **proportions})
