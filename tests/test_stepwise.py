import math
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, stats
from selection_support import contains, frame, measure, problems, refit, with_many_levels
from support import assert_close, cases, data

from linmod import LinmodError, Model, lm
from linmod.data.frame import FrameSource
from linmod.selection.criteria import log_p_value

CARS = lm("mpg ~ .", data("mtcars"))


def moves(model):
    history = model.history
    return [("+" if action == "add" else "-", term) for action, term in history["action", "term"].rows()[1:]]


@pytest.mark.parametrize("case", cases("selection"), ids=lambda case: case.get("upper", case["formula"]))
def test_takes_the_path_of_r(case):
    fit = lm(case["formula"], data("mixed"), weights=case.get("weights"))
    found = fit.step(case["direction"], case["criterion"], case.get("lower"), case.get("upper"))
    expected = [(move[0], set(move[2:].split(":"))) for move in case["moves"]]
    assert [(sign, set(term.split(":"))) for sign, term in moves(found)] == expected
    assert_close(found.history["rss"], case["rss"])
    if not case["unlisted"]:
        assert found.terms == case["terms"]
        assert measure(found, "df_residual") == case["df_residual"]
        assert [measure(found, case["criterion"]), found.history["value"][-1]] == approx([case["value"]] * 2, rel=1e-10)


@given(problems(), st.sampled_from(["both", "forward"]))
def test_the_result_is_the_direct_fit(problem, direction):
    formula, rows, options = problem
    found = lm(formula, rows, **options).step(direction)
    direct = lm(found.formula, rows, **options)
    assert list(found.coefficients) == list(direct.coefficients)
    for column in ("estimate", "std_error"):
        assert_close(found.tidy()[column], direct.tidy()[column], 1e-10)
    assert_close(found.glance().row(0), direct.glance().row(0), 1e-10)
    assert_close(found.residuals(), direct.residuals(), 1e-9)


@pytest.mark.parametrize("direction", ["both", "forward"])
@pytest.mark.parametrize("formula", ["y ~ a + many + g + c", "y ~ many + a + I(many == 'm3')", "y ~ 0 + a + a:g + c"])
def test_each_move_is_a_direct_fit(formula, direction):
    rows = with_many_levels(frame(1, 600), 70)
    for steps in range(4):
        found = lm(formula, rows).step(direction, steps=steps)
        direct = lm(found.formula, rows).glance().row(0, named=True)
        assert found.history["rss", "df_residual"].row(-1) == approx((direct["deviance"], direct["df_residual"]))


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-100, 1e100), (1e100, 1e-100)])
@pytest.mark.filterwarnings("error")
def test_extreme_units_change_no_choice(x_unit, y_unit):
    rows = frame(1)
    fits = [
        lm("y ~ a + b + c + g", d) for d in (rows, rows.with_columns(pl.col("a", "b") * x_unit, y=rows["y"] * y_unit))
    ]
    assert fits[0].step().terms == fits[1].step().terms
    assert fits[0].best_subsets()["terms"].equals(fits[1].best_subsets()["terms"])


def press(model):
    fit = model._fit

    def total(rows):
        return (rows.weighted_residuals**2 / (1 - rows.leverage) ** 2).sum()

    return fit.fold(total, np.add)


@settings(max_examples=30)
@given(problems(3).filter(lambda p: "~ 0" not in p[0]), st.sampled_from(["adj_r_squared", "cp", "press"]))
def test_each_criterion_ends_where_no_move_helps(problem, criterion):
    formula, rows, options = problem
    full = lm(formula, rows, **options)

    def loss(terms):
        model = refit(full, terms, rows, **options)
        if criterion == "cp":
            rank = model.nobs - measure(model, "df_residual")
            return measure(model, "deviance") / measure(full, "sigma") ** 2 + 2 * rank - model.nobs
        return press(model) if criterion == "press" else -measure(model, criterion)

    try:
        found = full.step(criterion=criterion)
    except LinmodError as error:
        assert "leverage 1" in str(error)
        return
    kept, best = found.terms, loss(found.terms)
    assert found.history["value"][-1] == approx(-best if criterion == "adj_r_squared" else best, rel=1e-8, abs=1e-12)
    names = {frozenset(term.split(":")) for term in kept}
    absent = [term for term in full.terms if frozenset(term.split(":")) not in names]
    nearby = [[t for t in kept if t != term] for term in kept if not any(contains(t, term) for t in kept)]
    nearby += [[*kept, term] for term in absent if not any(contains(term, t) for t in absent)]
    with np.errstate(divide="ignore", invalid="ignore"):
        assert not any(loss(terms) < best - 1e-9 * abs(best) - 1e-12 for terms in nearby)


def test_a_search_reads_no_rows(monkeypatch):
    fit = lm("y ~ a * g + b + c + h + wide", frame(1, 20_000))
    monkeypatch.setattr(FrameSource, "fold", None)
    assert len(fit.step().terms) < len(fit.terms)
    assert len(fit.rfe(2).terms) == 2
    assert len(fit.best_subsets()) == len(fit.terms)


@pytest.mark.parametrize("formula", ["y ~ a * g + b + c + h + wide", "y ~ a + b + I(a + b) + c + g * h"])
def test_a_model_without_rows_is_searched_too(formula):
    fit = lm(formula, frame(4))
    found, expected = Model(replace(fit._fit, data=None)).step(), fit.step()
    assert found.formula == expected.formula != fit.formula
    assert_close(found.tidy()["std_error"], expected.tidy()["std_error"], 1e-11)
    assert_close(found.predict(frame(5)), expected.predict(frame(5)), 1e-11)


def test_an_interaction_follows_the_new_order_of_its_variables():
    rows = frame(2, 5000).with_columns(
        y=pl.col("c") + 9 * (pl.col("wide") == "wide2") + 3 * (pl.col("wide") == "wide3") * (pl.col("g") == "g1")
    )
    found = lm("y ~ g * wide", rows).step("forward")
    assert found.terms == ["wide", "g", "wide:g"]
    assert found.coefficients == approx(lm("y ~ wide * g", rows).coefficients, rel=1e-10)


def test_rows_stay_fixed_after_the_incomplete_variable_leaves():
    fit = lm("y ~ x", data("mixed")).step(upper="~ . + z + gappy", criterion="bic")
    assert fit.terms == ["x", "z"]
    assert fit.nobs == 109 == fit.residuals().count()
    assert len(fit.left_out()) == 11
    assert fit.predict({"x": [1.0], "z": [2.0]}).count() == 1
    assert fit.update().nobs == 120


@pytest.mark.parametrize("options", [{"vcov": "HC3"}, {"cluster": "batch"}, {"frequencies": "count"}])
def test_options_of_the_fit_carry_over(options):
    found = lm("y ~ x + z + h + site + `odd name`", data("mixed"), **options).step(criterion="bic")
    assert len(found.terms) < 5
    assert_close(found.tidy()["std_error"], lm(found.formula, data("mixed"), **options).tidy()["std_error"])


@pytest.mark.parametrize("criterion", ["aic", "bic", "cp", "adj_r_squared", "press", "p"])
def test_frequencies_act_as_repeated_rows(criterion, tiny_batches):
    rows, formula = frame(3), "y ~ a * g + b + c + h"
    repeated = rows[np.repeat(np.arange(len(rows)), rows["n"])]
    counted, plain = (
        fit.step(criterion=criterion) for fit in (lm(formula, rows, frequencies="n"), lm(formula, repeated))
    )
    assert moves(counted) == moves(plain)
    assert_close(counted.history["value"], plain.history["value"])


def test_timestamps_and_units_do_not_change_the_path():
    rows, formula = frame(7), "y ~ a * g + b + c + h + wide"
    moved = rows.with_columns(pl.col("c") + 1.7e9, pl.col("b") * 1e-12, pl.col("y") + 1e7)
    found = lm(formula, moved).step()
    assert moves(found) == moves(lm(formula, rows).step())
    assert found.coefficients == approx(lm(found.formula, moved).coefficients, rel=1e-10)


def test_a_perfect_fit_keeps_just_what_it_needs():
    fit = lm("y ~ a + b + c + g", frame(1).with_columns(y=2 * pl.col("a") - pl.col("c") / 3))
    for criterion in ("aic", "bic", "cp", "p", "press", "adj_r_squared"):
        assert set(fit.step("forward", criterion).terms) == {"a", "c"}
    assert fit.step().coefficients == approx({"(Intercept)": 0, "a": 2, "c": -1 / 3}, abs=1e-13)
    assert fit.rfe().terms == ["a", "c"]


def test_more_candidates_than_rows():
    values = np.random.default_rng(0).normal(size=(41, 20))
    rows = {"y": 5 * values[3] - 4 * values[35] + values[0] / 10} | {f"x{j}": values[j] for j in range(1, 41)}
    fit = lm("y ~ .", rows)
    assert set(fit.step("forward", "p", adjust="bonferroni").terms) == {"x3", "x35"}
    assert measure(fit.step("forward"), "df_residual") >= 1
    assert fit.best_subsets(2)["terms"][1].to_list() == ["x3", "x35"]
    with pytest.raises(LinmodError, match="forward"):
        fit.step()


class TestByPValue:
    def test_history_has_the_partial_test(self):
        found = CARS.step("backward", "p", steps=1)
        assert moves(found) == [("-", "cyl")]
        assert found.history["value"][1] == approx(CARS.tidy()["p_value"][1])

    @pytest.mark.parametrize(("adjust", "times"), [("bonferroni", [10, 10]), ("holm", [10, 9]), ("fdr", [10, 5])])
    def test_adjustments(self, adjust, times):
        plain, adjusted = (CARS.step("forward", "p", steps=2, adjust=each).history for each in (None, adjust))
        assert (adjusted["value"] / plain["value"])[1:].to_list() == approx(times)

    def test_a_cycle_ends(self):
        assert moves(lm("mpg ~ wt", data("mtcars")).step("both", "p", upper="~ . + am", enter=1, stay=0.01)) == [
            ("+", "am")
        ]

    @pytest.mark.parametrize(("statistic", "df", "left"), [(2e3, 1, 1e6), (1e5, 3, 4000), (9, 400, 1e7), (1e80, 2, 9)])
    def test_log_p_beyond_underflow(self, statistic, df, left):
        def log_density(log_f):
            return stats.f.logpdf(math.exp(log_f), df, left) + log_f

        start = math.log(statistic)
        reach = 60e-4 / (log_density(start) - log_density(start + 1e-4))
        area = integrate.quad(lambda t: math.exp(log_density(t) - log_density(start)), start, start + reach)[0]
        assert log_p_value(np.array([statistic]), df, left)[0] == approx(log_density(start) + math.log(area), rel=1e-8)


def test_lower_holds_an_interaction_and_its_margins():
    assert lm("mpg ~ drat * vs + gear", data("mtcars")).step(criterion="bic", lower="drat:vs").terms[-1] == "drat:vs"
    assert CARS.step(lower=["cyl", "carb"], criterion="p", stay=1e-30).terms == ["cyl", "carb"]


class TestElimination:
    def test_drops_the_smallest_partial_f(self):
        found, model = CARS.rfe(2), CARS
        for term, value in found.history["term", "value"].rows()[1:]:
            table = model.tidy()[1:].sort(pl.col("statistic").abs())
            assert (term, value) == (table["term"][0], approx(table["statistic"][0] ** 2))
            model = model.update(f". ~ . - {term}")
        assert found.terms == model.terms == ["wt", "qsec"]

    def test_main_effects_outlast_their_interaction(self):
        rows = frame(0).with_columns(y=pl.col("c") * (pl.col("a") - 5) + pl.col("w"), a=pl.col("a") - 5)
        assert lm("y ~ a * c + b + g", rows).rfe(3).terms == ["a", "c", "a:c"]

    def test_size_is_the_best_by_cross_validation(self):
        errors = [CARS.rfe(keep).cross_validate(5, seed=3).rmse for keep in range(11)]
        assert len(CARS.rfe(folds=5, seed=3).terms) == np.argmin(errors)


def test_a_selected_model_is_honest_and_pickles():
    found = pickle.loads(pickle.dumps(CARS.step()))
    assert "optimistic" in str(found.summary())
    assert found.cross_validate().rmse == CARS.step().cross_validate().rmse


def test_pandas_in_pandas_out():
    found = lm("mpg ~ .", data("mtcars").to_pandas()).step()
    tables = found.history, found.best_subsets(), found.cross_validate().chosen
    assert {type(table).__module__.partition(".")[0] for table in tables} == {"pandas"}


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: CARS.step("sideways"), "backward"),
        (lambda: CARS.step(criterion="r2"), "adj_r_squared"),
        (lambda: CARS.step(stay=0.1), 'criterion="p"'),
        (lambda: CARS.step(criterion="p", enter=5), "enter"),
        (lambda: CARS.step(criterion="p", adjust="tukey"), "holm"),
        (lambda: CARS.step(steps=1.5), "whole number"),
        (lambda: CARS.step(upper="~ . + wtt"), "'wt'"),
        (lambda: CARS.step(upper="hp ~ ."), "response"),
        (lambda: CARS.step(upper="~ . + offset(wt)"), "offset"),
        (lambda: CARS.step(lower=3), "formula"),
        (lambda: CARS.step("backward", upper="~ .^2"), "upper"),
        (lambda: CARS.step(criterion="cp", upper="~ .^2"), "Cp"),
        (lambda: lm("mpg ~ factor(carb)", data("mtcars")).step(criterion="press", lower="."), "leverage 1"),
        (lambda: CARS.rfe(11), "10 terms"),
        (lambda: CARS.history, "not selected"),
        (lambda: CARS.best_subsets(keep="wt:hp"), "not a term"),
        (lambda: CARS.best_subsets(1, keep="wt + hp"), "max_size"),
        (lambda: lm("y ~ x:z + x:g", data("mixed")).best_subsets(), "Add the term x"),
        (lambda: CARS.cross_validate(1), "folds"),
        (lambda: CARS.cross_validate("all"), "loo"),
        (lambda: CARS.cross_validate(seed=-1), "seed"),
        (lambda: CARS.cross_validate(group="crab"), "'carb'"),
        (lambda: lm("y ~ x", data("mixed")).cross_validate(group="sparse"), "missing in rows"),
        (lambda: lm("y ~ site", data("mixed")).cross_validate(group="site"), "no held-out row"),
    ],
)
def test_errors_name_the_cause(call, named):
    with pytest.raises(LinmodError, match=named):
        call()


@pytest.mark.parametrize(
    ("formula", "size"),
    [
        *((formula, 40) for formula in ("y ~ 1", "y ~ 0", "y ~ 0 + g", "y ~ 0 + g:h", "y ~ offset(a)", "y ~ I(0 * a)")),
        *((formula, 40) for formula in ("I(0 * y) ~ a + g", "I(0 * y + 3) ~ a + g", "a ~ I(2 * a) + b")),
        *(("y ~ a + b", size) for size in (1, 2, 3, 4)),
    ],
)
def test_awkward_fits_give_an_answer_or_a_clear_error(formula, size):
    fit = lm(formula, frame(0, size))
    calls = [fit.rfe, fit.best_subsets, fit.cross_validate, lambda: fit.cross_validate("loo")]
    for criterion in ("aic", "cp", "adj_r_squared", "press", "p"):
        calls += [lambda c=criterion, d=d: fit.step(d, c).cross_validate(3) for d in ("both", "forward")]
    for call in calls:
        try:
            assert repr(call())
        except LinmodError as error:
            assert str(error).endswith(".")


def test_a_term_can_come_back_with_other_columns():
    """R codes g in full only where `x:g` comes first, so its search drops `x:z` and then adds it again."""
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 200))
    rows = {"y": x * (1 - z / 2) + noise, "x": x, "z": z + 1, "g": (np.arange(200) % 3).astype(str)}
    chosen = lm("y ~ x:z + x:g", rows).step()
    assert list(chosen.history["action"]) == ["start", "drop", "add"]
    assert chosen.glance()["deviance"][0] == approx(lm("y ~ x:g + x:z", rows).glance()["deviance"][0])
