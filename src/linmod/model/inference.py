"""Tests, marginal effects, metrics and words for a model, and comparisons between models."""

from collections.abc import Sequence
from typing import Any, Literal

from linmod.data.inputs import as_source
from linmod.data.output import Table
from linmod.errors import LinmodError, warn
from linmod.fit import Fit
from linmod.inference.new_data import read_like
from linmod.inference.options import Names
from linmod.inference.results import TestResult
from linmod.model.core import CoreMethods
lazy from linmod.inference import nested
lazy from linmod.inference.anova import add1, drop1, sums_of_squares
lazy from linmod.inference.anova import anova as anova_table
lazy from linmod.inference.hypothesis import hypothesis
lazy from linmod.inference.marginal import means, pairwise, slopes
lazy from linmod.inference.metrics import fitted_metrics, new_metrics
lazy from linmod.inference.standardized import standardized
lazy from linmod.present.equation import equation
lazy from linmod.present.sentences import explain


class InferenceMethods(CoreMethods):
    __slots__ = ()

    def anova(self, type: Literal[1, 2, 3, "I", "II", "III"] = 1) -> Table:
        """One F test per term: term, df, sum_sq, mean_sq, statistic, p_value, and a last row of residuals.

        Type 1 tests each term after those before it, type 2 after all that do not contain it, and type 3 after
        all others, as under sum contrasts. Types 2 and 3 add partial_eta_squared.
        """
        return _classical(anova_table(self._fit, type), self._fit)

    def sums_of_squares(self) -> Table:
        """The rows Model, Residuals and Total: source, df, sum_sq, mean_sq, statistic, p_value."""
        return _classical(sums_of_squares(self._fit), self._fit)

    def drop1(self) -> Table:
        """The model without each term that no other contains: term, df, sum_sq, rss, aic, statistic, p_value."""
        return _classical(drop1(self._fit), self._fit)

    def add1(self, scope: str | Sequence[str]) -> Table:
        """The model with each further term of `scope`, such as `"~ . + x + z"` or `["x", "z"]`; as `drop1`."""
        return _classical(add1(self._fit, scope), self._fit)

    def hypothesis(self, *restrictions: str, level: float = 0.95) -> TestResult:
        """One F test of all the restrictions, such as `"x = z"`, `"2 * w = 1"`, or a term's label."""
        return hypothesis(self._fit, _unpacked(restrictions), level)

    def standardized(self, level: float = 0.95) -> Table:
        """`tidy` for the model refitted on z-scored variables, without the intercept. Factors stay 0/1."""
        return self._fit.output.table(standardized(self._fit, level))

    def means(self, factor: Names = None, by: Names = None, at: Any = None, level: float = 0.95) -> Table:
        """The predicted mean at each level, with other factors averaged equally and numbers at their means.

        `at` gives values for `by` (or else for `factor`), or for any predictors as `{"x": [1, 2]}`.
        """
        return self._fit.output.table(means(self._fit, factor, by, at, level))

    def pairwise(
        self,
        factor: str | Sequence[str],
        adjust: Literal["tukey", "holm", "bonferroni", "none"] = "tukey",
        by: Names = None,
        at: Any = None,
        level: float = 0.95,
    ) -> Table:
        """The difference between each two `means`, with p-values and intervals adjusted for their number."""
        return self._fit.output.table(pairwise(self._fit, factor, adjust, by, at, level))

    def slopes(self, x: str, by: Names = None, at: Any = None, level: float = 0.95) -> Table:
        """The slope on `x` in each group of `by`, or at values of it: by default its mean and ± 1 SD."""
        return self._fit.output.table(slopes(self._fit, x, by, at, level))

    def metrics(self, new: Any = None) -> Table:
        """One row: mae, mse, rmse, mape (percent), nobs; on the fitted rows also press, predicted_r_squared."""
        source = None if new is None else read_like(self._fit, as_source(new))
        row = fitted_metrics(self._fit) if source is None else new_metrics(self._fit, source)
        return (self._fit if source is None else source).output.table({name: [value] for name, value in row.items()})

    def equation(self, digits: int = 4) -> str:
        """The fitted equation, such as `"mpg = 37.29 - 5.344 * wt"`, with a line for each group of the factors."""
        return equation(self._fit, digits)

    def explain(self, level: float = 0.95) -> str:
        """Each term in a plain sentence, with its interval, its reference level and what is held constant."""
        return explain(self._fit, level)


def anova(*models: InferenceMethods) -> Table:
    """F tests between nested models, each against the one before: df_residual, rss, df, sum_sq, statistic, p_value.

    Models on different rows or responses, or that are not nested, are refused. One model gives its own table.
    """
    fits = _fits_of(models, "anova")
    return InferenceMethods(fits[0]).anova() if len(fits) == 1 else _classical(nested.nested_anova(fits), *fits)


def compare(*models: InferenceMethods) -> Table:
    """One row of fit measures for each model, which need not be nested."""
    fits = _fits_of(models, "compare")
    return fits[0].output.table(nested.compare(fits))


def _unpacked(given: Sequence[Any]) -> Sequence[Any]:
    return given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given


def _fits_of(models: Sequence[Any], function: str) -> list[Fit]:
    models = _unpacked(models)
    if not models or not all(isinstance(model, CoreMethods) for model in models):
        raise LinmodError(f"{function}() takes fitted models, as in {function}(lm(...), lm(...)).")
    return [model._fit for model in models]


def _classical(table: dict[str, Any], *fits: Fit) -> Table:
    if robust := [fit.covariance.name for fit in fits if fit.covariance.middle is not None]:
        warn(
            f"F tests from sums of squares are classical, and do not use the model's covariance, {robust[0]}. "
            'To test a term with it, use hypothesis("term").'
        )
    return fits[0].output.table(table)
