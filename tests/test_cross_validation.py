import json
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from selection_support import frame, problems, with_many_levels
from support import data, run_cli

import linmod
from linmod import lm
from linmod.selection import folds as dealing


def folds_of(model, count, seed=0, group=None):
    fit = model._fit
    dealt = dealing.deal(fit, dealing.Folding.given(fit, count, seed, group))
    table = fit.per_row(lambda rows: {"fold": dealt.of(rows.selection) + 0.0}, dealt.columns)
    return table["fold"].to_numpy()


def by_refitting(formula, rows, options, folds, search=lambda model: model):
    """The held-out errors, and the model of each fold."""
    errors, models = np.full(len(rows), np.nan), []
    for fold in np.unique(folds[~np.isnan(folds)]):
        models.append(search(lm(formula, rows.filter(folds != fold), **options)))
        held = rows.filter(folds == fold)
        errors[folds == fold] = (held["y"] - models[-1].predict(held)).to_numpy()
    return errors, models


def assert_metrics(result, errors, rows, options, rel=1e-8):
    weights = rows["w"].to_numpy() > 0 if "weights" in options else np.ones(len(rows))
    weights = weights * (rows["n"].to_numpy() if "frequencies" in options else 1)
    used = ~np.isnan(errors)
    sizes = {"mae": abs(errors), "mse": errors**2, "mape": 100 * abs(errors / rows["y"].to_numpy())}
    for name, values in sizes.items():
        assert result[name][0] == approx(np.average(values[used], weights=weights[used]), rel=rel)


def is_plain(problem):
    """Refits must learn no transform, and have every cell."""
    return not any(part in problem[0] for part in ("poly", "a*g*h"))


@settings(max_examples=30)
@given(problems().filter(is_plain), st.sampled_from([5, 10, 20]), st.integers(0, 5))
def test_equals_refitting(problem, count, seed):
    formula, rows, options = problem
    fit = lm(formula, rows, **options)
    errors, _ = by_refitting(formula, rows, options, folds_of(fit, count, seed))
    assert_metrics(fit.cross_validate(count, seed), errors, rows, options)


@pytest.mark.parametrize("options", [{}, {"weights": "w", "frequencies": "n"}])
@pytest.mark.parametrize(
    "search",
    [
        lambda model: model.step(),
        lambda model: model.step("forward", "bic"),
        lambda model: model.step(criterion="cp"),
        lambda model: model.step(criterion="press"),
        lambda model: model.step("forward", "p", upper="~ . + a:c + h:wide", enter=0.3),
        lambda model: model.rfe(3),
        lambda model: model.rfe(2).step(upper="~ .^2"),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ a * g + b + c + h + wide", "y ~ 0 + a + b + I(a + b) + c + h + wide"])
def test_repeats_the_search_in_each_fold(formula, search, options):
    rows = frame(11, 200)
    found = search(lm(formula, rows, **options))
    errors, models = by_refitting(formula, rows, options, folds_of(found, 4), search)
    result = found.cross_validate(4)
    assert_metrics(result, errors, rows, options)
    times = Counter(frozenset(term.split(":")) for model in models for term in model.terms)
    assert {frozenset(term.split(":")): n for term, n in result.chosen["term", "times"].rows() if n} == times


def test_selection_on_noise_is_exposed():
    scores, keeps = [], 0
    for seed in range(40):
        values = np.random.default_rng(seed).normal(size=(16, 50))
        found = lm("x0 ~ .", {f"x{j}": column for j, column in enumerate(values)}).step("backward", "p")
        keeps += bool(found.terms)
        scores.append(found.cross_validate().r_squared)
    assert keeps > 20
    assert np.mean(scores) < 0


def test_choosing_the_size_is_repeated_too():
    values = np.random.default_rng(1).normal(size=(9, 60))
    result = lm("x0 ~ .", {f"x{j}": column for j, column in enumerate(values)}).rfe().cross_validate()
    assert result.folds["terms"].list.len().n_unique() > 1
    assert result.r_squared < 0


@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
def test_leave_one_out_is_exact(options, tiny_batches):
    rows, formula = frame(2, 40), "y ~ a + b + wide"
    errors, _ = by_refitting(formula, rows, options, np.arange(40.0))
    fit = lm(formula, rows, **options)
    assert_metrics(fit.cross_validate("loo"), errors, rows, options)
    assert_metrics(fit.cross_validate(1000), errors, rows, options)
    for folds in ("loo", 1000):
        assert fit.cross_validate(folds).r_squared == approx(fit.metrics()["predicted_r_squared"][0], rel=1e-10)


def test_folds_are_even_seeded_and_blind_to_batches(request):
    def folds(**options):
        return folds_of(lm("y ~ x + gappy", data("mixed"), subset="k > 1"), 7, **options)

    plain, grouped = folds(), folds(group="site")
    sizes = np.unique(plain[~np.isnan(plain)], return_counts=True)[1]
    assert len(sizes) == 7 and np.ptp(sizes) <= 1
    assert not np.array_equal(plain, folds(seed=1), equal_nan=True)
    request.getfixturevalue("tiny_batches")
    np.testing.assert_array_equal(folds(), plain)
    np.testing.assert_array_equal(folds(group="site"), grouped)


@pytest.mark.parametrize("group", ["site", "batch", "batch %/% 2"])
def test_groups_are_held_out_whole(group, tiny_batches):
    rows = data("mixed")
    fit = lm("y ~ x + g", rows)
    folds = folds_of(fit, 4, group=group)
    assert rows.with_columns(fold=folds).n_unique([group.split()[0], "fold"]) == rows[group.split()[0]].n_unique()
    assert_metrics(fit.cross_validate(4, group=group), by_refitting("y ~ x + g", rows, {}, folds)[0], rows, {})


def test_clusters_are_the_default_groups():
    clustered, plain = lm("y ~ x", data("mixed"), cluster="batch"), lm("y ~ x", data("mixed"))
    assert clustered.cross_validate().rmse == plain.cross_validate(group="batch").rmse != plain.cross_validate().rmse


def test_a_row_that_others_cannot_predict_is_counted():
    fit = lm("mpg ~ wt + factor(carb)", data("mtcars"))  # one car has 6, and one 8
    results = [fit.cross_validate("loo"), fit.cross_validate(32), fit.step(lower=".").cross_validate("loo")]
    for result in results:
        assert result.metrics["nobs", "unpredictable"].row(0) == (30, 2)
        assert result.rmse == approx(results[0].rmse, rel=1e-10)
        assert "2 observations" in str(result)


@pytest.mark.parametrize(
    ("formula", "noise"), [("y ~ t + a", 1), ("y ~ a + I(a + b / 1e8) + wide", 1), ("y ~ a + c + wide", 1e-8)]
)
def test_keeps_its_digits(formula, noise):
    rows = frame(5).with_columns(t=pl.col("c") + 1.7e9, y=pl.col("a") + pl.col("y") * noise)
    fit = lm(formula, rows)
    expected = fit.cross_validate("loo").rmse
    assert fit.cross_validate(90).rmse == approx(expected, rel=1e-7)
    assert fit.step(lower=".").cross_validate(90).rmse == approx(expected, rel=1e-7)


@pytest.mark.parametrize("formula", ["y ~ a + b + g", "y ~ a * wide + c", "y ~ a + I(a + b / 1e6)"])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "subset": "c > -2"}])
def test_large_data(formula, options, monkeypatch):
    monkeypatch.setattr("linmod.fit.COMPILED_CELLS", 0)
    monkeypatch.setattr(dealing, "_MOST_DEALT", 1009)
    rows = frame(3, 9000)
    fit = lm(formula, rows, **options)
    assert_metrics(fit.cross_validate(3), by_refitting(formula, rows, options, folds_of(fit, 3))[0], rows, options)


@pytest.mark.parametrize("formula", ["y ~ a + many + g", "y ~ 0 + many + b", "y ~ a * many"])
@pytest.mark.filterwarnings("ignore::linmod.LinmodWarning")
def test_a_wide_factor(formula):
    rows, options = with_many_levels(frame(4, 1500), 60), {"weights": "w"}
    fit = lm(formula, rows, **options)
    assert_metrics(fit.cross_validate(5), by_refitting(formula, rows, options, folds_of(fit, 5))[0], rows, options)


def test_levels_of_a_wide_factor_that_lie_in_one_fold_cannot_be_predicted():
    rows = with_many_levels(frame(4, 400), 80, power=3)
    fit = lm("y ~ a + many", rows)
    folds = rows.with_columns(fold=folds_of(fit, 3)).select(pl.col("fold").n_unique().over("many"))["fold"]
    assert fit.cross_validate(3).metrics["unpredictable"][0] == (folds == 1).sum() > 0


@pytest.mark.parametrize(("group", "message"), [("n * 1e17", "to text"), ("n + w", "one grouping")])
def test_groups_that_would_be_confused_are_refused(group, message):
    with pytest.raises(linmod.LinmodError, match=message):
        lm("y ~ a", frame(0)).cross_validate(group=group)


def test_names_stay_text_in_notebooks():
    rows = frame(0).rename({"a": "<b>"})
    assert "&lt;b&gt;" in lm("y ~ `<b>`", rows).step().cross_validate()._repr_html_()


class TestCommand:
    def test_prints_the_path_and_the_summary(self, capsys):
        code, out, _ = run_cli(capsys, "select", "mtcars", "mpg ~ .", "--criterion", "bic", "--folds", 5)
        assert code == 0
        assert all(part in out for part in ("- cyl", "mpg ~ wt + qsec + am", "optimistic", "5-fold"))

    @pytest.mark.parametrize(
        ("arguments", "formula"),
        [
            (["--direction", "forward", "--criterion", "p", "--enter", 0.01], "mpg ~ wt + cyl"),
            (["--method", "rfe", "--keep", 2], "mpg ~ wt + qsec"),
            (["--method", "subsets", "--max-size", 2], "mpg ~ cyl + wt"),
            (["--method", "subsets", "--keep", "hp"], "mpg ~ hp + wt"),
        ],
    )
    def test_json_and_save(self, capsys, tmp_path, arguments, formula):
        path = tmp_path / "model.json"
        _, out, _ = run_cli(capsys, "select", "mtcars", "mpg ~ .", *arguments, "--folds", 4, "--json", "--save", path)
        document, loaded = json.loads(out), linmod.load(path)
        assert document["formula"] == loaded.formula == formula
        assert document["history"] == loaded.history.to_dicts()
        assert len(document["cross_validation"]["by_fold"]) == 4

    def test_an_option_of_another_method_is_refused(self, capsys):
        code, _, err = run_cli(capsys, "select", "mtcars", "mpg ~ .", "--max-size", 2)
        assert code == 1 and "subsets" in err
