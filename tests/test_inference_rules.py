"""What must hold for every inference method: on counted rows, awkward fits, saved models and bad input."""

import json
import math
import warnings
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close, data, run_cli

import linmod
from linmod import LinmodError, LinmodWarning, lm
from linmod.data.frame import FrameSource
from linmod.inference.grid import remember_for_saving
from linmod.inference.tukey import StudentizedRange

MIXED, CARS = data("mixed"), data("mtcars")
FROM_FACTOR = {
    **{f"anova{kind}": lambda fit, kind=kind: fit.anova(kind) for kind in (1, 2, 3)},
    "sums": lambda fit: fit.sums_of_squares(),
    "drop1": lambda fit: fit.drop1(),
    "hypothesis": lambda fit: pl.DataFrame([fit.hypothesis("x = 1").to_dict()]).fill_nan(None),
    "standardized": lambda fit: fit.standardized(),
    "equation": lambda fit: pl.DataFrame({"text": [str(fit.equation())]}),
    "explain": lambda fit: pl.DataFrame({"text": [str(fit.explain())]}),
}
FROM_FACTS = {
    "means": lambda fit: fit.means("g"),
    "pairwise": lambda fit: fit.pairwise("g"),
    "slopes": lambda fit: fit.slopes("x", by="z"),
}
CALLS = {
    **FROM_FACTOR,
    **FROM_FACTS,
    **{kind: lambda fit, kind=kind: fit.tidy(vcov=kind) for kind in ("HC0", "HC1", "HC2", "HC3", "newey-west")},
    "cluster": lambda fit: fit.tidy(cluster="batch"),
    "add1": lambda fit: fit.add1("u + site"),
    "metrics": lambda fit: fit.metrics(),
    "nested": lambda fit: linmod.anova(fit, fit.update(". ~ . + u")),
    "compare": lambda fit: linmod.compare(fit, fit.update(". ~ . + u")),
}


def assert_same(actual, expected, rel=1e-8):
    assert actual.columns == expected.columns
    for name, dtype in expected.schema.items():
        if dtype.is_numeric():
            assert_close(actual[name], expected[name], rel)
        else:
            assert actual[name].to_list() == expected[name].to_list()


@settings(max_examples=6)
@given(seed=st.integers(0, 1000), weights=st.sampled_from([None, "w"]))
def test_frequencies_are_repeated_rows(seed, weights):
    counts = np.random.default_rng(seed).integers(0, 12, len(MIXED))
    repeated = lm("y ~ x * g + x * z", MIXED[np.arange(len(MIXED)).repeat(counts)], weights=weights)
    counted = lm("y ~ x * g + x * z", MIXED, weights=weights, frequencies=counts)
    for call in CALLS.values():
        assert_same(call(counted), call(repeated))


@pytest.mark.parametrize("name", CALLS)
def test_rows_of_zero_weight_are_absent(name, tiny_batches):
    zeroed = lm("y ~ x * g + z", MIXED, weights="w * (batch > 3) * (k > 1)")
    assert_same(CALLS[name](zeroed), CALLS[name](lm("y ~ x * g + z", MIXED, weights="w", subset="batch > 3 & k > 1")))


@pytest.mark.parametrize("name", ["anova2", "drop1", "standardized", "slopes", "pairwise", "metrics"])
def test_a_huge_offset_changes_nothing(name):
    whole = MIXED.with_columns((pl.col("x") * 1000).round())
    moved = whole.with_columns(pl.col("x") + 1.7e9)
    assert_same(CALLS[name](lm("y ~ x + g * z", moved)), CALLS[name](lm("y ~ x + g * z", whole)), 1e-7)


@pytest.mark.parametrize("options", [{"vcov": "HC3"}, {"cluster": "batch"}, {"lag": 3}])
def test_robust_errors_keep_their_digits_on_collinear_columns(options):
    raw, orthogonal = (lm(f"y ~ poly(x, 7, raw = {raw}) + z", MIXED, **options) for raw in ("TRUE", "FALSE"))
    assert raw.tidy()["std_error"][-1] == pytest.approx(orthogonal.tidy()["std_error"][-1], rel=1e-7)


def test_compiled_clusters_agree(monkeypatch, tiny_batches):
    expected = lm("y ~ x + site", MIXED, cluster="batch").tidy()
    monkeypatch.setattr("linmod.fit.uses_kernels", lambda *_: True)
    for groups in (MIXED["batch"] * 1e6 + 0.5, MIXED["batch"].cast(pl.String)):
        assert_same(lm("y ~ x + site", MIXED, cluster=groups).tidy(), expected)


def test_a_row_of_leverage_one_leaves_the_other_errors_alone():
    with_dummy = lm("y ~ x + I(x == max(x))", MIXED, vcov="HC3").tidy()["std_error"]
    without = lm("y ~ x", MIXED, subset="x < max(x)", vcov="HC3").tidy()["std_error"]
    assert_close(with_dummy[:2], without)
    assert with_dummy[2] > lm("y ~ x + I(x == max(x))", MIXED).glance()["sigma"][0]


@pytest.mark.parametrize("name", FROM_FACTOR)
def test_no_pass_over_the_rows(name, monkeypatch):
    fit = lm("y ~ x * g + x * z", MIXED)
    monkeypatch.setattr(FrameSource, "fold", None)
    assert len(FROM_FACTOR[name](fit))


@pytest.mark.parametrize("name", FROM_FACTOR | FROM_FACTS)
def test_a_model_without_rows_answers_alike(name):
    fit = lm("y ~ x * g + x * z", MIXED, weights="w")
    remember_for_saving(fit._fit)
    bare = replace(fit._fit, data=None)
    bare.facts.update(json.loads(json.dumps(fit._fit.facts, allow_nan=False)))
    assert_same(CALLS[name](linmod.Model(bare)), CALLS[name](fit))


AWKWARD = {
    "intercept only": ("y ~ 1", MIXED),
    "no coefficients": ("y ~ 0", MIXED),
    "no intercept": ("y ~ 0 + x + g + z", MIXED),
    "offset": ("y ~ x + g + z + offset(u)", MIXED),
    "aliased": ("y ~ x + z + I(x + z) + g * sparse", MIXED),
    "saturated": ("y ~ x + z", MIXED[7:10]),
    "saturated groups": ("y ~ g", MIXED.unique("g", maintain_order=True)),
    "perfect": ("I(2 * x) ~ x + g + z", MIXED),
    "constant": ("I(0 * y + 3) ~ x + g + z", MIXED),
    "zero": ("I(0 * y) ~ x + g + z", MIXED),
    "one row": ("y ~ x + z", MIXED[:1]),
    "wide": ("y ~ x + z + g + factor(round(u * 20))", MIXED),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("name", CALLS)
def test_awkward_fits_give_a_table_or_an_error(kind, name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            table = CALLS[name](lm(*AWKWARD[kind]))
        except LinmodError as error:
            assert str(error)
        else:
            assert not any(column.is_nan().any() for column in table.select(pl.col(pl.Float64)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.tidy(vcov="HC3", cluster="g"), "HC1 or HC0"),
        (lambda fit: fit.tidy(vcov="HC1", lag=2), "lag belongs"),
        (lambda fit: fit.tidy(lag=1.5), "whole number"),
        (lambda fit: fit.tidy(lag=500), "shorter lag"),
        (lambda fit: fit.tidy(cluster="sparse"), "sparse is missing in rows"),
        (lambda fit: fit.tidy(cluster="k + batch"), "one grouping"),
        (lambda fit: fit.tidy(cluster="0 * k"), "one cluster"),
        (lambda fit: fit.tidy(cluster="k * 1e17"), "to text"),
        (lambda fit: fit.anova(4), "type cannot be 4"),
        (lambda fit: fit.add1("~ ."), "no term"),
        (lambda fit: fit.hypothesis("gbta = 0"), "Did you mean 'gbeta'"),
        (lambda fit: fit.hypothesis("x * gbeta = 0"), "not linear"),
        (lambda fit: fit.hypothesis("x = 1", "2 * x = 3"), "contradict"),
        (lambda fit: fit.hypothesis("1 = 1"), "needs a coefficient"),
        (lambda fit: fit.means("q"), "no predictor 'q'"),
        (lambda fit: fit.means("g", at=["delta"]), "no level 'delta'"),
        (lambda fit: fit.slopes("g"), "no numeric predictor"),
        (lambda fit: fit.pairwise("g", adjust="scheffe"), "tukey, holm"),
        (lambda fit: linmod.anova(fit, fit.update(". ~ z + u + h + k")), "not nested"),
        (lambda fit: linmod.anova(fit, fit.update(". ~ . + gappy")), "different rows"),
        (lambda fit: linmod.anova(fit, fit.update("log(y) ~ .")), "different responses"),
        (lambda fit: linmod.anova(fit, fit.update(". ~ . + z", weights="w")), "weigh"),
        (
            lambda fit: linmod.anova(fit, fit.update(". ~ . + z", data=MIXED.with_columns(pl.col("x").reverse()))),
            "rows",
        ),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(LinmodError, match=message):
        call(lm("y ~ x + g", MIXED))


def test_update_keeps_or_replaces_the_covariance():
    fit = lm("y ~ x", MIXED, lag=2)
    assert_same(fit.update(". ~ . + z").tidy(), lm("y ~ x + z", MIXED).tidy(lag=2))
    assert_same(fit.update(vcov="HC3").tidy(), fit.tidy(vcov="HC3"))
    assert_same(lm("y ~ x", MIXED, cluster="g").update(cluster=None).tidy(), fit.tidy(vcov="classical"))
    with pytest.warns(LinmodWarning, match="classical"):
        fit.anova()


def test_redundant_restrictions_count_once():
    fit = lm("y ~ x + z + u", MIXED)
    chained, listed = fit.hypothesis("x = z = u"), fit.hypothesis("x - z", "2 * (z - u) / 4 = 0", "x == u")
    assert (listed.df, listed.statistic) == (2, pytest.approx(chained.statistic))


def test_metrics_on_new_rows():
    fit, new = lm("y ~ x + gappy", MIXED[:80]), MIXED[80:]
    errors = (new["y"] - fit.predict(new)).drop_nulls()
    with pytest.warns(LinmodWarning, match="with missing values"):
        row = fit.metrics(new).row(0, named=True)
    assert (row["nobs"], row["mae"]) == (len(errors), pytest.approx(errors.abs().mean()))
    assert lm("am ~ wt", CARS).metrics()["mape"][0] is None


@pytest.mark.parametrize(("means", "df"), [(2, 1), (3, 2), (5, 12), (40, 7), (300, 5000)])
def test_studentized_range(means, df):
    from scipy.stats import studentized_range

    distribution, q = StudentizedRange(means, df), np.array([0.5, 3.0, 6.5])
    assert_close(distribution.tail(q), studentized_range.sf(q, means, df), 1e-7)
    assert distribution.tail(np.array([distribution.quantile(0.95)]))[0] == pytest.approx(0.05, rel=1e-9)


@pytest.mark.parametrize("options", [{}, {"vcov": "HC3"}, {"cluster": "batch"}])
@pytest.mark.filterwarnings("error")
def test_errors_survive_units_in_which_variances_overflow(options):
    extreme = MIXED.with_columns(pl.col("x") * 1e-100, pl.col("y") * 1e100)
    plain, scaled = (lm("y ~ x + g", rows, **options).slopes("x")["std_error"][0] for rows in (MIXED, extreme))
    assert scaled == pytest.approx(plain * 1e200)
    assert lm("y ~ x + g", extreme, **options).tidy()["std_error"][1] == pytest.approx(scaled)


@pytest.mark.parametrize("cluster", ["gappy > 50", "sparse", "round(gappy)"])
def test_a_row_of_zero_weight_needs_no_cluster(cluster, tiny_batches):
    known = f"!is.na({cluster})"
    weighted, subset = lm("y ~ x", MIXED, weights=f"1 * ({known})"), lm("y ~ x", MIXED, subset=known)
    assert_close(*(fit.tidy(cluster=cluster)["std_error"] for fit in (weighted, subset)))


def test_equations():
    assert lm("mpg ~ wt", CARS).equation() == "mpg = 37.29 - 5.344 * wt"
    lines = lm("mpg ~ wt * factor(am)", CARS).equation().splitlines()
    assert lines == [f"factor(am) = {am}: {lm('mpg ~ wt', CARS, subset=f'am == {am}').equation()}" for am in (0, 1)]
    assert "g = gamma, sparse = r: cannot be estimated" in lm("y ~ g * sparse", MIXED).equation()


def test_sentences():
    fit = lm("log(mpg) ~ wt * factor(am) + log(hp) + drat", CARS)
    weight, gearbox, power, axle, _, note = fit.explain().splitlines()
    assert weight.startswith("When am is 0, a 1-unit increase in wt")
    assert f"decrease of {-100 * math.expm1(fit.coefficients['wt']):.4g}% in mpg" in weight
    assert "When wt is 0" in gearbox and "reference level" in gearbox
    assert (
        f"decrease of {100 - 100 * 1.01 ** fit.coefficients['log(hp)']:.4g}%" in power and "1% increase in hp" in power
    )
    assert "includes zero" in axle and "includes zero" not in power
    assert "holding wt, am and hp constant" in axle and "geometric mean of mpg" in note
    assert "<b>" not in lm("y ~ `<b>`", MIXED.rename({"x": "<b>"})).explain()._repr_html_()


def test_an_interval_has_the_sign_of_its_words():
    fit = lm("mpg ~ wt * factor(am) + drat", CARS)
    (_, wt, _, drat, product), lines = fit.tidy().iter_rows(named=True), fit.explain().splitlines()
    for row, line in ((wt, lines[0]), (product, lines[3])):
        assert f"CI {-row['conf_high']:.4g} to {-row['conf_low']:.4g})" in line
    assert f"CI {-drat['conf_low']:.4g} lower to {drat['conf_high']:.4g} higher)" in lines[2]


@pytest.mark.parametrize(
    ("formula", "said", "unsaid"),
    [
        ("mpg ~ poly(wt, 2) * factor(am)", "other predictors at typical values", "poly(wt, 2) is 0"),
        ("mpg ~ wt + I(wt^2) * factor(am)", "When I(wt^2) is 0", "holding wt"),
        ("mpg ~ wt + I(wt^2) + hp", "holding wt constant", "I(wt^2) constant"),
        ("mpg ~ wt + I(wt > 3)", "holding I(wt > 3) constant", "factor"),
        ("I(2 * wt + 1) ~ wt + hp", "the fit is exact", "CI"),
        ("scale(mpg) ~ wt", "standard deviations in mpg", "scale"),
        ("mpg ~ day * wt", "When day is 1970-01-01", "When day is 0"),
        ("mpg ~ wt * hp * qsec", "The interaction between a 1-unit increase in wt and", "in turn"),
    ],
)
def test_sentences_say_only_what_can_be(formula, said, unsaid):
    text = lm(formula, CARS.with_columns(day=(pl.int_range(32) + 19_000).cast(pl.Date))).explain()
    assert said in text and unsaid not in text


def test_rounding_in_a_perfect_fit_is_not_significant():
    fit, small = lm("I(2 * x) ~ x + g", MIXED), lm("I(2 * x) ~ x", MIXED)
    for table in (fit.anova(), fit.anova(2), fit.anova(3), fit.drop1()):
        assert table["p_value"][0] < 1e-100 and table["p_value"][1] is None
    for table in (fit.pairwise("g"), small.add1("g"), linmod.anova(small, fit)):
        assert table["p_value"].is_null().all()
    assert math.isnan(fit.hypothesis("g").p_value) and math.isnan(fit.hypothesis("x = 2").p_value)
    assert all("no change" in line for line in fit.explain().splitlines()[1:])


def test_sentences_pass_over_a_redundant_term():
    *kept, last = lm("y ~ x + z + I(x + z)", MIXED).explain().splitlines()
    assert kept == lm("y ~ x + z", MIXED).explain().splitlines()
    assert "cannot determine" in last


def test_command(capsys):
    code, out, _ = run_cli(capsys, "anova", "mtcars", "mpg ~ wt + hp", "--type", "2")
    assert code == 0 and "Type II" in out and "total 1126.05 on 31 DF" in out
    _, out, _ = run_cli(capsys, "anova", "mtcars", "mpg ~ wt", ". ~ . + hp", "--json")
    assert json.loads(out)["anova"][1]["statistic"] == pytest.approx(lm("mpg ~ wt + hp", CARS).anova()["statistic"][1])
    assert "6 clusters" in run_cli(capsys, "fit", "mtcars", "mpg ~ wt", "--cluster", "carb")[1]
    assert run_cli(capsys, "anova", "mtcars", "mpg ~ wt", "mpg ~ hp")[0] == 1


def test_explain_passes_over_an_aliased_curve_in_an_interaction():
    text = str(lm("y ~ h / (u + I(u^2)) + h:poly(u, 2)", MIXED).explain())
    assert "cannot determine the difference in y associated with a 1-unit increase in poly(u, 2)" in text


def test_add1_keeps_the_same_rows_for_a_term_that_needs_its_own_fit():
    with pytest.warns(LinmodWarning, match="missing values"):
        table = lm("y ~ 0 + x:g", MIXED).add1("~ . + gappy + h")
    assert_close(table["rss"][1:], lm("y ~ 0 + x:g + h", MIXED.drop_nulls("gappy")).glance()["deviance"])
