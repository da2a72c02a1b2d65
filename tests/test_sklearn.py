import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import assert_close, data

from linmod import LinmodError, lm
from linmod.sklearn import FormulaRegressor

MIXED = data("mixed")


@pytest.mark.filterwarnings("ignore:the prediction is null")  # some checks have more columns than rows
@parametrize_with_checks([FormulaRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("frame", [MIXED, MIXED.to_pandas()], ids=["polars", "pandas"])
def test_each_fold_learns_from_its_training_rows_alone(frame):
    formula, folds = "y ~ ns(x, 3) + scale(z) + g", KFold(4)
    scores = cross_val_score(FormulaRegressor(formula), frame, frame["y"], cv=folds, scoring="neg_mean_squared_error")
    errors = [MIXED[test]["y"] - lm(formula, MIXED[train]).predict(MIXED[test]) for train, test in folds.split(MIXED)]
    assert_close(-scores, [(error**2).mean() for error in errors])


@pytest.mark.parametrize(("output", "formula"), [("default", "~ x0 * x1"), ("pandas", "~ x * z"), ("polars", "~ .^2")])
def test_in_a_pipeline(output, formula):
    X, y = MIXED.select("x", "z").to_pandas(), MIXED["y"]
    pipeline = make_pipeline(StandardScaler().set_output(transform=output), FormulaRegressor(formula))
    assert_close(clone(pipeline).fit(X, y).predict(X), lm("y ~ x * z", MIXED).fitted())


def test_it_agrees_with_linear_regression():
    X, y, weights = MIXED.select("x", "z", "u").to_numpy(), MIXED["y"].to_numpy(), MIXED["w"].to_numpy()
    ours, theirs = (each.fit(X, y, sample_weight=weights) for each in (FormulaRegressor(), LinearRegression()))
    assert_close([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_])
    assert ours.coef_names_.tolist() == ["x0", "x1", "x2"]


def test_formulas_can_be_searched():
    search = GridSearchCV(FormulaRegressor(), {"formula": ["~ z", "~ x * flag + z + I(u^2) + g"]})
    assert search.fit(MIXED.drop("y"), MIXED["y"]).best_index_ == 1


def test_the_target_is_never_a_predictor():
    frame = MIXED.select("y", "x", "g")
    expected = lm("y ~ x + g", frame).fitted()
    assert_close(FormulaRegressor("y ~ .").fit(frame).predict(frame.drop("y")), expected)
    assert_close(FormulaRegressor("y ~ .").fit(frame, 2 * frame["y"]).predict(frame), 2 * expected)


def test_a_predictor_may_be_called_y():
    assert FormulaRegressor("~ .").fit(MIXED.select("y", "z"), MIXED["x"]).coef_names_.tolist() == ["y", "z"]


def test_a_transformed_target():
    with pytest.raises(LinmodError, match="TransformedTargetRegressor"):
        FormulaRegressor("log(z) ~ x").fit(MIXED, MIXED["z"])
    wrapped = TransformedTargetRegressor(FormulaRegressor("~ x"), func=np.log, inverse_func=np.exp)
    assert_close(wrapped.fit(MIXED, MIXED["z"]).predict(MIXED), lm("log(z) ~ x", MIXED).fitted().exp())


def test_missing_predictors():
    predicted = FormulaRegressor("~ gappy + sparse").fit(MIXED, MIXED["y"]).predict(MIXED)
    assert_close(predicted, lm("y ~ gappy + sparse", MIXED).fitted())


def test_a_pickle_predicts_and_holds_no_rows():
    frame = MIXED.with_columns(note=pl.lit("confidential"))
    regressor = FormulaRegressor("y ~ poly(x, 2) + g").fit(frame)
    pickled = pickle.dumps(regressor)
    assert b"confidential" not in pickled and frame["y"].to_numpy()[:2].tobytes() not in pickled
    assert_close(pickle.loads(pickled).predict(frame), regressor.model_.fitted())
