"""The measures against R's recorded answers (see reference/diagnostics.R), and against plain refits."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from selection_support import frame as random_frame
from selection_support import with_many_levels
from support import assert_close, cases, data, floats

from linmod import LinmodError, lm
from linmod.diagnostics import deletions, robustness, serial
from linmod.inference import rowwise

MIXED, SAVINGS = data("mixed"), data("savings")


@pytest.fixture(params=["polars", "pandas", "batches"])
def hand_over(request, monkeypatch):
    if request.param == "batches":
        request.getfixturevalue("tiny_batches")
        monkeypatch.setattr(rowwise, "_PIECE_CELLS", 1)
        monkeypatch.setattr(rowwise, "_FEWEST_ROWS", 7)
    return lambda frame: frame.to_pandas() if request.param == "pandas" else frame


@pytest.mark.parametrize("case", cases("diagnostics"), ids=lambda case: case["formula"])
def test_against_r(case, hand_over):
    frame = data(case["data"])
    fit = lm(case["formula"], hand_over(frame), **(case["options"] or {}))
    influence = fit.influence()
    assert len(influence) == len(frame)
    for name, expected in case["influence"].items():
        assert_close(influence[name][:25], expected)
    assert_close(fit.augment()[".sigma"][:25], case["sigma"])
    assert_close(fit.dfbetas()[case["last"]][:25], case["dfbetas"])
    if case["vif"]:
        assert_close(fit.vif()["vif"], case["vif"])
    test = fit.durbin_watson(case["order"])
    assert [test.statistic, test.p_value] == pytest.approx(case["durbin_watson"], rel=1e-6)
    assert [fit.breusch_pagan().statistic, fit.breusch_pagan().df] == pytest.approx(case["breusch_pagan"])
    assert [fit.shapiro().statistic, fit.shapiro().p_value] == pytest.approx(case["shapiro"], rel=1e-5)
    if case["reset"]:
        assert [fit.reset().statistic, fit.reset().df, fit.reset().p_value] == pytest.approx(case["reset"])
    else:
        with pytest.raises(LinmodError, match="nothing to add"):
            fit.reset()
    worst = fit.exceptions(level=0.5)
    assert (str(worst["row"][0]), worst["p_adjusted"][0]) == (
        case["outlier"]["row"],
        pytest.approx(case["outlier"]["p"]),
    )


def refit_without(fit, positions):
    return fit.update(subset=f"-c({', '.join(str(k + 1) for k in positions)})")


@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
def test_robustness_agrees_with_refits(options, hand_over):
    frame = MIXED.head(45)
    fit = lm("y ~ x + u + site + gappy", hand_over(frame), **options)
    used = np.flatnonzero(frame["gappy"].is_not_null())
    tables = [refit_without(fit, [k]).tidy() for k in used]
    estimates, p_values = (np.array([table[name] for table in tables]) for name in ("estimate", "p_value"))
    found, own = fit.robustness(level=0.7, cooks="textbook"), fit.tidy()
    assert_close(found["loo_low"], estimates.min(axis=0))
    assert_close(found["loo_high"], estimates.max(axis=0))
    assert list(found["flips"]) == list(((p_values < 0.3) != (floats(own["p_value"]) < 0.3)).sum(axis=0))
    assert sum(found["flips"]) > 0
    assert list(found["worst_row"]) == list(1 + used[np.abs(estimates - floats(own["estimate"])).argmax(axis=0)])
    assert_close(found["p_robust"], fit.tidy(vcov="HC3")["p_value"])
    rest = refit_without(fit, np.flatnonzero(floats(fit.influence()["cooks_d"]) > 4 / (fit.nobs - len(own)))).tidy()
    assert_close(found["estimate_without_flagged"], rest["estimate"])
    assert_close(found["p_without_flagged"], rest["p_value"])


@pytest.mark.parametrize("formula", ["y ~ a + g + many", "y ~ 0 + many + a * wide"])
@pytest.mark.parametrize(("power", "options"), [(1, {}), (8, {"weights": "w", "frequencies": "n"})])
def test_passing_over_a_wide_factors_other_levels_loses_nothing(formula, power, options, monkeypatch):
    rows = with_many_levels(random_frame(2, 30_000), 150, power)
    is_quiet = pl.col("many") == "m7"  # its rows are all alike, and so hardly move its coefficient
    rows = rows.with_columns(
        pl.when(is_quiet).then(pl.col(name).first()).otherwise(name) for name in ("y", "a", "g", "wide")
    )
    rows[9, "many"] = "the only one"
    monkeypatch.setattr(deletions, "_SCREENED_CELLS", 1)
    screened = lm(formula, rows, **options).robustness(0.5)
    monkeypatch.setattr(robustness, "_FEWEST_SCREENED", 1000)
    whole = lm(formula, rows, **options).robustness(0.5)
    assert screened["flips", "worst_row"].equals(whole["flips", "worst_row"])
    assert_close(screened["loo_low"], whole["loo_low"])
    assert_close(screened["loo_high"], whole["loo_high"])


@pytest.mark.filterwarnings("error")
def test_a_robust_error_of_zero_makes_no_confounder():
    rows = random_frame(0).with_columns(alone=pl.int_range(90) == 3, y=pl.col("y") + 5 * pl.col("c"))
    rows[3, "y"] = 0.0
    assert "aloneTRUE" not in lm("y ~ 0 + alone", rows, cluster="wide").confounders("c")["term"]


def test_savings_rest_on_libya():
    ddpi = lm("sr ~ .", SAVINGS).robustness().row(-1, named=True)
    assert (ddpi["flips"], ddpi["worst_row"]) == (14, "Libya")
    found = ddpi["p_value"], ddpi["p_robust"], ddpi["estimate_without_flagged"]
    assert found == pytest.approx((0.042, 0.117, 0.610), abs=1e-3)


def test_a_row_of_leverage_one_takes_only_its_coefficient_with_it():
    fit = lm("mpg ~ wt + I(hp == 335)", data("mtcars"))
    table = fit.robustness()
    assert table["worst_row"][2] == "Maserati Bora"
    assert table["loo_low"].is_null().to_list() == table["estimate_without_flagged"].is_null().to_list()
    assert table["loo_low"].is_null().to_list() == [False, False, True]
    assert fit.influence().row(30) == (1.0, None, None, None, None, None)


def test_exceptions_are_predictions_without_the_row(hand_over):
    fit = lm("y ~ x + g + offset(z)", hand_over(MIXED), weights="w")
    table = fit.exceptions(0.9)
    size = np.abs(floats(fit.influence()["rstudent"]))
    assert list(table["row"]) == list(1 + np.argsort(-size)[: (size > stats.t.isf(0.05, 115)).sum()])
    assert list(fit.exceptions(0.9, top=3)["row"]) == list(table["row"][:3])
    for i, row in enumerate(list(table["row"])[:4]):
        new = MIXED[int(row) - 1]
        expected = refit_without(fit, [row - 1]).predict(new, "prediction", 0.9, weights=new["w"]).row(0)[:3]
        assert [table[name][i] for name in ("expected", "lower", "upper")] == pytest.approx(expected)
        assert table["gap"][i] == pytest.approx(new["y"][0] - expected[0])
    assert_close(table["by_chance"], 120 * 2 * stats.t.sf(np.abs(table["rstudent"]), 115))


def test_a_huge_code_in_the_response_leaves_its_deletion_exact(hand_over):
    coded = MIXED.with_columns(MIXED["y"].clone().scatter(5, 999_999_999_999))
    fit = lm("y ~ x + z", hand_over(coded))
    rest, worst, table = refit_without(fit, [5]), fit.exceptions(), fit.robustness()
    _, lower, upper, _ = rest.predict(MIXED[5], "prediction").row(0)
    assert (worst["lower"][0], worst["upper"][0]) == pytest.approx((lower, upper), abs=1e-3)
    assert_close(table["p_without_flagged"], rest.tidy()["p_value"], 1e-2)
    assert list(table["flips"])[1:] == [1, 1]


def test_frequencies_are_repeated_rows():
    formula = "y ~ x + z + g"
    counted = lm(formula, MIXED, frequencies="count")
    repeated = lm(formula, MIXED[np.repeat(np.arange(120), MIXED["count"])])
    firsts = MIXED["count"].cum_sum() - 1
    assert_close(counted.influence()["cooks_d"], repeated.influence()["cooks_d"].gather(firsts))
    for column in ("loo_low", "flips", "p_robust", "estimate_without_flagged"):
        assert_close(*(fit.robustness(0.999, cooks=0.01)[column] for fit in (counted, repeated)))
    for test in ("breusch_pagan", "shapiro", "reset"):
        assert getattr(counted, test)().statistic == pytest.approx(getattr(repeated, test)().statistic)
    for name in ("linearity", "variance", "normality", "independence"):
        one, other = (dict(fit.check(cluster="batch")[name].evidence) for fit in (counted, repeated))
        assert one == pytest.approx(other)


@pytest.mark.parametrize("options", [{}, {"weights": "year - 2006"}])
def test_confounders_agree_with_refits_on_the_same_rows(options, hand_over):
    penguins = data("penguins")
    penguins = penguins.with_columns(pl.when(pl.int_range(344) % 9 > 0).then(pl.col("species", "flipper_length_mm")))
    fit = lm("bill_depth_mm ~ bill_length_mm + I(year > 2008)", hand_over(penguins), **options)
    table = pl.DataFrame(fit.confounders())
    assert {"species", "flipper_length_mm", "body_mass_g"} <= set(table["variable"])
    for row in table.iter_rows(named=True):
        before, after = fit.update(subset=f"!is.na({row['variable']})"), fit.update(f". ~ . + {row['variable']}")
        place = list(after.coefficients).index(row["term"])
        assert row["nobs"] == before.nobs == after.nobs
        assert row["estimate"] == pytest.approx(before.coefficients[row["term"]])
        assert row["adjusted"] == pytest.approx(after.coefficients[row["term"]])
        assert row["p_adjusted"] == pytest.approx(after.tidy()["p_value"][place])


def test_each_kind_of_confounding():
    a, b, c, e, f, g, noise, error = np.random.default_rng(1).normal(size=(8, 500))
    frame = {"reversed": a + e, "spurious": b + f, "suppressed": c + g, "a": a, "b": b, "c": c, "noise": noise}
    frame |= {"y": frame["reversed"] - 4 * a + 2 * b + frame["suppressed"] - 2 * c + error}
    frame |= {"name": [f"row {i}" for i in range(500)], "copy": frame["y"], "twice": 2 * frame["spurious"]}
    fit = lm("y ~ reversed + spurious + suppressed", frame)
    assert fit.confounders().select("term", "variable", "verdict").rows() == [
        ("reversed", "a", "reverses"),
        ("spurious", "b", "vanishes"),
        ("suppressed", "c", "emerges"),
    ]
    assert fit.confounders("b")["variable"].to_list() == ["b"]
    assert fit.confounders(["noise"]).is_empty()


def test_collinearity_measures_follow_their_definitions():
    fit, x = lm("sr ~ .", SAVINGS), SAVINGS.drop("rownames", "sr").to_numpy()
    result, correlations = fit.collinearity(), np.corrcoef(x.T)
    vifs, r_squared = np.linalg.inv(correlations).diagonal(), fit.glance()["r_squared"][0]
    design = np.column_stack([np.ones(50), x])
    determinant = np.linalg.det(correlations)
    overall = [
        determinant,
        -(49 - 13 / 6) * np.log(determinant),
        np.sqrt(((correlations**2).sum() - 4) / 12),
        vifs.sum(),
        (1 - 1 / vifs).sum() - 3 * r_squared,
        np.linalg.cond(design / np.linalg.norm(design, axis=0)),
    ]
    assert_close(result.overall["value"], overall)
    with_response = np.corrcoef(x.T, SAVINGS["sr"])[-1, :-1]
    assert_close(result.columns["cvif"], vifs * (1 - r_squared) / (1 - with_response @ with_response))
    assert_close(result.columns["wi"], (vifs - 1) * 46 / 3)
    # Belsley, Kuh and Welsch (1980) give the largest index and its proportions for these data.
    assert result.condition_indices.row(-1)[1:4] == pytest.approx((34.87, 0.997, 0.980), abs=5e-3)
    assert "farrar_chi_square" in str(result)


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0.01, 100))
def test_chance_of_a_positive_form_is_the_f_distribution(top, bottom, ratio):
    weights = np.concatenate([np.full(top, 1 / top), np.full(bottom, -ratio / bottom)])
    assert serial.chance_positive(weights) == pytest.approx(stats.f.sf(ratio, top, bottom), rel=1e-7, abs=0)


@given(st.integers(0, 10_000), st.integers(8, 30), st.sampled_from([0.0, 1.7e9]))
def test_dfbetas_are_the_changes_of_a_refit(seed, n, offset):
    rng = np.random.default_rng(seed)
    frame = {"y": rng.normal(size=n), "x": offset + 100 * rng.normal(size=n), "z": rng.normal(size=n)}
    fit = lm("y ~ x + z", frame, weights=rng.uniform(0.2, 5, n))
    rest, row = refit_without(fit, [seed % n]), fit.dfbetas().row(seed % n)
    errors = fit.tidy()["std_error"] * rest.glance()["sigma"][0] / fit.glance()["sigma"][0]
    assert_close(row, (fit.tidy()["estimate"] - rest.tidy()["estimate"]) / errors, 1e-6)
    assert fit.influence()["hat"].sum() == pytest.approx(3)


def test_order_may_be_dates_or_their_text(tiny_batches):
    dated = MIXED.with_columns(day=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(120)))
    expected = lm("y ~ x", dated).durbin_watson()
    shuffled = lm(
        "y ~ x", dated.with_columns(text=pl.col("day").cast(pl.String)).sample(fraction=1, shuffle=True, seed=1)
    )
    for found in (
        shuffled.durbin_watson("day"),
        shuffled.durbin_watson("text"),
        lm("y ~ x", dated).durbin_watson("day"),
    ):
        assert (found.statistic, found.p_value) == pytest.approx((expected.statistic, expected.p_value))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("durbin_watson('gappy')", "order column 'gappy' is missing in rows"),
        ("durbin_watson('site')", "is text"),
        ("check(order='bach')", "Did you mean 'batch'"),
        ("check(cluster=3)", "must be a column's name"),
        ("check(vif=-1)", "positive number"),
        ("check(cooks='usual')", '"textbook"'),
        ("check()['linear']", "Did you mean 'linearity'"),
        ("exceptions(top=0)", "whole number"),
        ("exceptions(level=95)", "between 0 and 1"),
        ("robustness(level=95)", "between 0 and 1"),
        ("confounders('nope')", "no column 'nope'"),
        ("collinearity()", "at least two"),
    ],
)
def test_bad_options(call, message):
    with pytest.raises(LinmodError, match=message):
        eval(f"fit.{call}", {"fit": lm("y ~ x", MIXED)})


@pytest.mark.parametrize("formula", ["y ~ x + factor(batch) + z", "y ~ factor(batch)", "y ~ x + I(2 * x) + g + z"])
def test_gvif_is_a_ratio_of_determinants(formula):
    fit = lm(formula, data("mixed"))
    kept = fit._fit.solution.kept[1:]
    correlations = np.corrcoef(fit.model_matrix().to_numpy()[:, kept].T)
    for span, found in zip(fit._fit.design.spans, fit.vif()["vif"], strict=True):
        own = np.isin(kept, range(span.start, span.stop))
        inside, outside = (np.linalg.det(correlations[np.ix_(each, each)]) for each in (own, ~own))
        assert found == (pytest.approx(inside * outside / np.linalg.det(correlations)) if own.any() else None)


@pytest.mark.parametrize("rows", [14, 200])
def test_an_offset_in_an_interaction_changes_no_diagnostic(rows):
    rng = np.random.default_rng(1)
    t, z, y = rng.integers(-9, 9, rows), rng.normal(size=rows), rng.standard_t(1, rows)
    columns = {"z": z, "y": y, "g": np.arange(rows) % 3, "w": rng.uniform(size=rows)}
    near, far = (lm("y ~ z + factor(g) * t", columns | {"t": t + start}, weights="w") for start in (0, 1.7e9))
    assert far.breusch_pagan().statistic == pytest.approx(near.breusch_pagan().statistic, rel=1e-5)
    tables = (fit.robustness(leverage=1.5).filter(term="z") for fit in (near, far))
    expected, found = (table.select("^.*without_flagged$").row(0) for table in tables)
    assert found == pytest.approx(expected, rel=1e-5)
    two_in_a_level = far.update(subset=f"-seq(7, {rows}, 3)")
    assert (two_in_a_level.influence()["hat"] == 1).sum() == 2
