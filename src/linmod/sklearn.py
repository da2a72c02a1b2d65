"""A scikit-learn regressor that takes a formula. It needs the `sklearn` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np

from linmod.arrays import Vector
from linmod.data.inputs import as_source
from linmod.data.source import Source
from linmod.errors import LinmodError
from linmod.formula.parser import parse_formula
from linmod.formula.tree import Name, deparse
from linmod.model import Model, lm

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError('linmod.sklearn needs scikit-learn. Install it with: pip install "scikit-learn>=1.10"') from error

__all__ = ["FormulaRegressor"]


class InputError(LinmodError, ValueError):
    """scikit-learn's tools expect a ValueError for bad input."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except LinmodError as error:
        raise InputError(str(error)) from None


class FormulaRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A linear model whose columns come from an R formula.

    Levels, scales and knots are learned in `fit`, so a held-out fold has no part in them.

    Args:
        formula: Such as `"~ log(x) + group"`. A name on the left, as in `"price ~ ."`, is the target's: that
            column of X is never a predictor, and is the target if `fit` is given no y. The columns of an array
            are called x0, x1 and so on.

    Attributes:
        model_: The fitted `linmod.Model`, for its summary, intervals and checks.
        intercept_: 0 if the formula has none.
        coef_: The other coefficients, NaN if aliased.
        coef_names_: Their names.
    """

    def __init__(self, formula: str = "~ .") -> None:
        self.formula = formula

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the complete rows. `sample_weight` holds each row's precision."""
        with _as_value_errors():
            source = self._rows(X, reset=True)
            formula, target = _with_target(self.formula, source)
            if y is not None:
                source = source.with_values(target, _numbers(y, "y"))
            elif not source.has(target):
                raise LinmodError("FormulaRegressor requires y to be passed, but the target y is None.")
            weights = None if sample_weight is None else _numbers(sample_weight, "sample_weight")
            self.model_ = lm(formula, source, weights=weights)
        coefficients = self.model_.coefficients
        self.intercept_ = coefficients.pop("(Intercept)", 0.0)
        self.coef_names_ = np.array(list(coefficients), dtype=object)
        self.coef_ = np.array(list(coefficients.values()))
        return self

    def predict(self, X: Any) -> Vector:
        """One prediction for each row, NaN where a predictor is missing."""
        check_is_fitted(self)
        with _as_value_errors():
            return np.array(self.model_.predict(self._rows(X, reset=False)), dtype=np.float64)

    def _rows(self, X: Any, reset: bool) -> Source:
        """A frame keeps its types, and is read by name. Anything else is an array of numbers."""
        if hasattr(X, "columns"):
            if reset or not hasattr(self, "feature_names_in_"):
                validate_data(self, X, reset=reset, skip_check_array=True)
            if hasattr(self, "feature_names_in_"):
                return as_source(X)
        array = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(array.shape[1])])
        return as_source(dict(zip(names, np.array(array.T, order="C"), strict=True)))

    def __getstate__(self) -> dict[str, Any]:
        """A pickled regressor is passed around, so it leaves the training rows behind."""
        state = dict(super().__getstate__())
        if "model_" in state:
            state["model_"] = Model(replace(self.model_._fit, data=None))
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _with_target(formula: str, source: Source) -> tuple[str, str]:
    """The formula with a left side, and the name there."""
    left = parse_formula(formula).left
    if left is None:
        target = "y"
        while source.has(target):
            target += "_"
        return f"{target} {formula}", target
    if not isinstance(left, Name):
        raise LinmodError(
            f"the left side is {deparse(left)}, so predictions would be scored against a target on another scale. "
            "Write a plain name there, and wrap the regressor in scikit-learn's TransformedTargetRegressor."
        )
    return formula, left.name


def _numbers(values: Any, name: str) -> Vector:
    column = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    return np.asarray(column_or_1d(column, warn=True))
