"""Several models side by side: F tests between nested ones, and measures of fit for any."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np

from linmod.arrays import Matrix, Vector
from linmod.design.selection import Selection
from linmod.errors import LinmodError, warn
from linmod.fit import Fit
from linmod.formula.evaluate import evaluate
from linmod.formula.values import is_missing
from linmod.inference.anova import f_test
from linmod.inference.measures import glance
from linmod.inference.rowwise import or_ones, scaled
from linmod.inference.spans import is_evidence
from linmod.rows import Rows, Scorer

_SAME_ROWS = "Fit them to the same rows, for instance after dropping those with missing values."
_COMPARED = (
    "nobs",
    "df",
    "df_residual",
    "r_squared",
    "adj_r_squared",
    "r_squared_centered",
    "sigma",
    "log_lik",
    "aic",
    "bic",
)


def nested_anova(fits: Sequence[Fit]) -> dict[str, Any]:
    """Each model against the one before. As in R, every test is scaled by the largest model's variance."""
    for (i, first), (j, second) in itertools.pairwise(enumerate(fits, 1)):
        small, large = sorted((first, second), key=lambda fit: fit.solution.rank)
        _require_nested(small, large, f"models {i} and {j}")
    df_residual, rss = np.array([fit.df_residual for fit in fits]), np.array([fit.solution.rss for fit in fits])
    df = -np.diff(df_residual)
    squares = np.sign(df) * np.maximum(np.sign(df) * -np.diff(rss), 0) + 0.0  # rounding must not flip a sign
    largest = min(fits, key=lambda fit: fit.df_residual)
    tests = f_test(squares, df * is_evidence(largest, squares), largest.solution.rss, largest.df_residual)
    steps = {name: np.append(np.nan, values) for name, values in {"sum_sq": squares, **tests}.items()}
    return {"df_residual": df_residual, "rss": rss, "df": [None, *df.tolist()], **steps}


def compare(fits: Sequence[Fit]) -> dict[str, Any]:
    """`delta_aic` is how far a model's AIC lies above the least; NaN if the models' data differ."""
    glances = [glance(fit) for fit in fits]
    table: dict[str, Any] = {"model": [fit.design.request.formula for fit in fits]}
    table |= {name: np.array([getattr(each, name) for each in glances]) for name in _COMPARED}
    difference = next(filter(None, (_difference(fits[0], fit) for fit in fits[1:])), None)
    if difference:
        warn(f"these measures cannot rank the models, which {difference}")
    with np.errstate(invalid="ignore"):
        table["delta_aic"] = table["aic"] - (math.nan if difference else table["aic"].min())
    return table


def _difference(a: Fit, b: Fit) -> str | None:
    """How two fits' data differ, as far as their totals show."""
    terms, others = a.design.terms, b.design.terms
    if terms.response != others.response:
        return f"have different responses, {terms.response} and {others.response}. Use one response for all."
    if a.nobs != b.nobs:
        return f"use different rows: {a.nobs:,} and {b.nobs:,} of them. {_SAME_ROWS}"
    sums = [(a.totals.weight, b.totals.weight), (a.tally.log_weights + a.nobs, b.tally.log_weights + b.nobs)]
    if not all(math.isclose(*pair, rel_tol=1e-9) for pair in sums):
        return "weigh their rows differently. Use the same weights for all."
    spreads = [math.sqrt(fit.totals.centered_squares / fit.totals.weight) for fit in (a, b)]
    noise = 1e-9 * spreads[0] + 1e-13 * abs(a.totals.mean)
    is_alike = abs(a.totals.mean - b.totals.mean) <= noise and abs(spreads[0] - spreads[1]) <= noise
    if set(terms.offsets) == set(others.offsets) and not is_alike:
        return f"use different rows, or different values of {terms.response}. {_SAME_ROWS}"
    return None


def _require_nested(small: Fit, large: Fit, which: str) -> None:
    if difference := _difference(small, large):
        raise LinmodError(f"{which} {difference}")
    if _is_submodel(small, large):
        return
    problem = f"{which} are not nested: neither is a special case of the other. Use linmod.compare() for such models."
    if not all(map(large.source.has, small.columns)):
        raise LinmodError(problem)
    probe, different = _Probe.of(small), LinmodError(f"{which} use different rows or values. {_SAME_ROWS}")
    try:
        along = large.fold(probe.along, add, small.columns)
    except LinmodError:
        raise different from None
    weights = large.solution.shifted_inverse @ (large.solution.shifted_inverse.T @ along)
    rss, *sums = large.fold(lambda rows: probe.leftovers(rows, weights), add, small.columns)
    if not _same_rss(rss, small):
        raise different
    left, whole = np.reshape(sums, (2, -1))
    if (left > 1e-14 * whole).any():
        raise LinmodError(problem)


def _same_rss(rss: float, fit: Fit) -> bool:
    size = math.sqrt(fit.totals.centered_squares) + 1e-4 * abs(fit.totals.mean) * math.sqrt(fit.totals.weight)
    return abs(math.sqrt(rss) - math.sqrt(fit.solution.rss)) <= 1e-9 * size


def _is_submodel(small: Fit, large: Fit) -> bool:
    """Whether the large model has the small one's columns, and they give the small fit on the large one's rows."""
    places = {name: j for j, name in enumerate(large.design.names)}
    names = [small.design.names[j] for j in small.solution.kept]
    if set(small.design.terms.offsets) != set(large.design.terms.offsets) or not places.keys() >= set(names):
        return False
    triangle = np.linalg.qr(large.solution.factor[:, [*map(places.__getitem__, names), -1]], mode="r")
    return _same_rss(float(np.asarray(triangle)[-1, -1]) ** 2, small)


@dataclass(frozen=True, eq=False)
class _Probe:
    """Tests on the rows whether one model lies within another, as y ~ x does within y ~ poly(x, 2).

    It does if the large model's columns reproduce a random mix of the small one's, and the gap between their offsets.
    """

    small: Scorer
    mix: Vector

    @staticmethod
    def of(small: Fit) -> _Probe:
        draws = np.random.default_rng(0).uniform(1, 2, small.solution.rank)
        return _Probe(Scorer(small.design, small.solution), small.solution.shifted_inverse @ draws)

    def _targets(self, rows: Rows) -> tuple[Rows, Matrix]:
        design, selection = self.small.design, rows.selection
        nodes = design.terms.variables
        values = {name: selection.of(evaluate(node, selection.batch, design.learned)) for name, node in nodes.items()}
        if any(is_missing(value).any() for value in values.values()):
            raise LinmodError("the smaller model cannot use these rows.")
        own = Rows(self.small, Selection(selection.batch, selection.kept, values))
        gap = rows.design.target(selection) - design.target(own.selection)
        return own, np.array([own.matrix.times(self.mix), gap])

    def along(self, rows: Rows) -> Matrix:
        """Z'W targets."""
        weighted = scaled(self._targets(rows)[1], rows.selection.weights)
        return rows.matrix.transposed_times(weighted)

    def leftovers(self, rows: Rows, coefficients: Matrix) -> Vector:
        """Sums of squares: of the small model's residuals, of what is left of each target, and of each target."""
        own, targets = self._targets(rows)
        squares = np.vstack([own.residuals, targets - rows.matrix.times(coefficients), targets]) ** 2
        return np.asarray(np.dot(squares, or_ones(rows.selection.weights, rows)))
