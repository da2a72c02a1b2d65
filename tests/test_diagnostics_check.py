"""What `check` finds, that its next steps run, and the two commands."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import cloudpickle
import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import data, run_cli

from linmod import LinmodError, Model, dataset, lm
from linmod.data.frame import FrameSource

SIMULATION = runpy.run_path(str(Path(__file__).parent.parent / "benchmarks" / "simulate_checks.py"))
MIXED = data("mixed").with_columns(stamp=1.7e9 + 60 * pl.col("x"), exact=1 + 2 * pl.col("x"), one=1.0)
X, Z, E = np.random.default_rng(5).normal(size=(3, 400))
T = np.arange(400)


def alarms(findings):
    return {finding.check: finding.status for finding in findings if finding.is_alarm}


def follow(fit, findings):
    """Run every next step as a user would paste it."""
    results = {}
    for finding in findings:
        assert len(finding.headline) <= 45
        assert "nan" not in finding.message.lower().split()
        if finding.next_step:
            assert finding.message.endswith(finding.next_step)
            results[finding.check] = eval(finding.next_step, {"fit": fit})
    return results


@pytest.mark.parametrize(
    ("k", "expected", "words"),
    [
        (1, {}, "no problems found"),
        (2, {"linearity": "problem"}, "bend with x2"),
        (3, {"outliers": "problem", "influence": "problem"}, "Row 3 is an outlier"),
        (4, {"influence": "problem"}, "rests on row 8 alone"),
    ],
)
def test_anscombe(k, expected, words):
    findings = lm(f"y{k} ~ x{k}", data("anscombe")).check()
    assert alarms(findings) == expected
    assert words in str(findings)


def test_savings():
    fit = lm("sr ~ .", data("savings"))
    findings = fit.check()
    assert alarms(findings) == {"influence": "warning"}
    assert (findings[0].rows, findings[0].positions, findings[0].terms) == (("Libya",), (48,), ("ddpi",))
    for words in ("0.41 to 0.61", "p = 0.042", "p = 0.117", "any one of 14 rows"):
        assert words in findings[0].message
    assert follow(fit, findings)["influence"].coefficients["ddpi"] == pytest.approx(0.61, abs=0.005)


def spike(size, at=7):
    return E + size * (at == T)


FAULTS = {
    "square": ("y ~ x + z", {"y": X + Z**2 + E}, {}, "linearity", ("z",)),
    "cube": ("y ~ x + z", {"y": X**3 + E}, {}, "linearity", ("x",)),
    "beyond a square": ("y ~ poly(x, 2)", {"y": X**3 + E}, {}, "linearity", ("x",)),
    "odd name": ('y ~ `a "b"`', {"y": X**2 + E, 'a "b"': X}, {}, "linearity", ('`a "b"`',)),
    "dates": ("y ~ day", {"y": (T / 100) ** 2 + E, "day": np.datetime64("2020-01-01") + T}, {}, "linearity", ("day",)),
    "product": ("y ~ x + z", {"y": 3 * X + 3 * Z + X * Z + E}, {}, "linearity", ()),
    "fan": ("y ~ x + z", {"y": X + np.exp(Z / 2) * E}, {}, "variance", ("z",)),
    "bow tie": ("y ~ x + z", {"y": X + Z * E}, {}, "variance", ("z",)),
    "groups": ("y ~ x + g", {"y": X + E * (1 + 2 * (T % 3 == 1)), "g": (T % 3).astype(str)}, {}, "variance", ("g",)),
    "skew": ("y ~ x", {"y": np.exp(X / 10 + E / 2)}, {}, "normality", ()),
    "time": ("y ~ x", {"y": X + E + np.roll(E, 1), "t": T}, {"order": "t"}, "independence", ()),
    "many groups": ("y ~ x", {"y": X + E + Z[T // 8], "g": T // 8}, {"cluster": "g"}, "independence", ()),
    "few groups": ("y ~ x", {"y": X + E + T // 100, "g": T // 100}, {"cluster": "g"}, "independence", ()),
    "lever": ("y ~ v", {"y": X + E, "v": X + 30 * (T == 7)}, {}, "influence", ("v",)),
    "twins": ("y ~ x + z + v", {"y": X + E, "v": X + np.roll(Z, 1) / 50}, {}, "collinearity", None),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("in_batches", [False, True])
def test_the_next_step_cures_the_fault(fault, in_batches, request):
    if in_batches:
        request.getfixturevalue("tiny_batches")
    formula, columns, options, check, terms = FAULTS[fault]
    fit = lm(formula, {"x": X, "z": Z} | columns)
    finding = fit.check(**options)[check]
    assert finding.is_alarm
    assert set(finding.terms) == {"x", "v"} if terms is None else finding.terms == terms
    assert not follow(fit, fit.check(**options))[check].check(**options)[check].is_alarm


@pytest.mark.parametrize("subset", [None, "z > -1", "-c(2, 3)", "5:300"])
def test_one_outlier_fails_only_its_own_check(subset):
    fit = lm(
        "y ~ x", {"y": X + spike(12, at=np.argmin(np.abs(X[:300]) + (Z[:300] < 0))), "x": X, "z": Z}, subset=subset
    )
    findings = fit.check()
    assert set(alarms(findings)) == {"outliers"}
    assert findings["normality"].evidence["count"] == fit.nobs - 1
    follow(fit, findings)


def quantiles(distribution, n):
    """A sample that has just its distribution's shape, in an order that is unrelated to X."""
    return distribution.ppf((np.random.default_rng(1).permutation(n) + 0.5) / n)


@pytest.mark.parametrize(
    ("distribution", "n", "words"),
    [
        (stats.expon(), 50, "skewed to the right"),
        (stats.gamma(6), 400, "skewed to the right"),
        (stats.gumbel_l(), 200, "skewed to the left"),
        (stats.lognorm(1), 200, "skewed to the right"),
        (stats.laplace(), 400, "heavy tails"),
        (stats.t(3), 400, "heavy tails"),
        (stats.t(15), 400, "near enough normal"),
    ],
)
def test_shapes_that_spoil_prediction_intervals(distribution, n, words):
    finding = lm("y ~ x", {"y": X[:n] + quantiles(distribution, n), "x": X[:n]}).check()["normality"]
    assert words in finding.headline
    assert finding.is_alarm == ("normal" not in words)


def test_the_upper_tail_of_highway_mileage_is_not_normal():
    assert lm("hwy ~ displ", dataset("mpg")).check()["normality"].headline == "Residuals are skewed to the right"


def test_a_long_tail_is_not_taken_for_errors_in_the_data():
    findings = lm("y ~ x", {"y": X + quantiles(stats.expon(), 400), "x": X}).check()
    assert "may be sound" in findings["outliers"].message


def test_weak_evidence_is_not_called_chance():
    finding = lm("mpg ~ .", data("mtcars")).check()["linearity"]
    assert finding.status == "ok"
    assert 0.01 < finding.evidence["p_value"] < 0.05
    assert "a hint of a curve" in finding.message


def test_the_farthest_row_is_named(tiny_batches):
    assert "The farthest, Zambia, is 2.9" in lm("sr ~ .", data("savings")).check()["outliers"].message


def test_an_uneven_spread_does_not_excuse_a_far_row():
    x = 1 + T / 100
    errors = np.where(T == 200, 33, x * E)
    finding = lm("y ~ x", {"y": x + errors, "x": x}).check()["outliers"]
    assert (finding.status, finding.rows[0]) == ("warning", 201)


def test_a_model_of_no_coefficients_with_an_outlier():
    assert alarms(lm("y ~ 0", {"y": spike(12)}).check()).keys() == {"outliers"}


def test_the_step_keeps_rows_that_were_already_left_out():
    fit = lm("sr ~ .", data("savings"), subset="-c(3)")
    assert fit.check(leverage=4)["influence"].next_step == 'fit.update(subset="-c(3, 49)")'


def test_textbook_cutoffs_list_their_rows(tiny_batches):
    savings = data("savings")
    fit = lm("sr ~ .", savings)
    influence = fit.influence()
    beyond = {
        "leverage": influence["hat"] > 0.2,
        "cooks": influence["cooks_d"] > 4 / 45,
        "dfbetas": np.abs(fit.dfbetas().to_numpy()).max(axis=1) > 2 / 50**0.5,
    }
    for option, mask in beyond.items():
        finding = fit.check(**{option: "textbook"})["influence"]
        assert set(finding.rows) == set(savings["rownames"].filter(mask))
        assert all(name in finding.message for name in finding.rows)
    assert [fit.check(vif=limit)["collinearity"].status for limit in (2.5, 5, 10)] == ["warning", "warning", "ok"]


@pytest.mark.parametrize("formula", ["y ~ x + v", "y ~ v + x"])
def test_a_pair_that_overlaps_has_one_vif_and_the_first_is_named(formula):
    finding = lm(formula, {"y": X + E, "x": X, "v": 3 * X + Z / 9}).check()["collinearity"]
    assert len(set(finding.evidence["vif"].values())) == 1
    assert finding.terms[0] == next(iter(finding.evidence["vif"])) == formula[4]


def test_products_and_powers_are_not_collinearity():
    frame = {"y": E, "x": X + 50, "z": Z + 50}
    for formula in ("y ~ x * z", "y ~ x + I(x^2) + z", "y ~ poly(x, 3, raw = TRUE) + z", "y ~ x + z + I(x * z)"):
        assert lm(formula, frame).check()["collinearity"].status == "ok"


def test_a_trivial_deviation_in_many_rows_raises_no_alarm():
    rng = np.random.default_rng(0)
    x, z, errors = *rng.normal(size=(2, 300_000)), rng.standard_t(15, 300_000)
    y = x + 0.03 * x**2 + (1 + 0.03 * z) * (errors + 0.03 * np.roll(errors, 1))
    fit = lm("y ~ x + z", {"y": y, "x": x, "z": z, "t": np.arange(len(x))})
    findings = fit.check("t")
    assert all(findings[name].evidence["p_value"] < 1e-6 for name in ("linearity", "variance", "independence"))
    assert alarms(findings) == {}


@pytest.mark.parametrize("name", SIMULATION["TRUE_MODELS"])
def test_true_models_rarely_raise_an_alarm(name):
    assert SIMULATION["false_alarm_rate"](SIMULATION["TRUE_MODELS"][name], 200, 150) <= 0.1


@pytest.mark.parametrize("name", SIMULATION["FAULTS"])
def test_clear_faults_are_found(name):
    assert SIMULATION["detection_rates"](*SIMULATION["FAULTS"][name], 50)[0] >= 0.9


AWKWARD = [
    ("y ~ 1", {}),
    ("y ~ 0", {}),
    ("y ~ 0 + x", {}),
    ("y ~ 0 + g + x", {}),
    ("y ~ 0 + one + x", {}),
    ("y ~ x + z", {"weights": "count - 1"}),
    ("y ~ x + z", {"weights": "w", "frequencies": "count - 1"}),
    ("y ~ x + offset(z)", {}),
    ("y ~ x + exact + z + one", {}),
    ("y ~ gappy + g * sparse", {}),
    ("y ~ x + z", {"subset": "batch > 12"}),
    ("y ~ x + z", {"subset": "1:3"}),
    ("y ~ x + z", {"subset": "1:4"}),
    ("y ~ x + z", {"subset": "1:5"}),
    ("y ~ x + z", {"subset": "1:3", "vcov": "HC3"}),
    ("y ~ x", {"subset": "7"}),
    ("exact ~ x + z", {}),
    ("one ~ x + z", {}),
    ("one ~ 0", {}),
    ("I(exact + (batch == 3 & k == 2)) ~ x + z", {}),
    ("flag ~ x + z", {}),
    ("y ~ stamp + I(stamp^2) + z", {}),
    ("y ~ x * factor(batch) + site", {}),
    ("y ~ factor(u)", {}),
    ("y ~ x + z", {"cluster": "batch"}),
    ("y ~ x + z", {"cluster": "site", "vcov": "HC0"}),
    ("y ~ x + z", {"vcov": "newey-west", "lag": 2}),
    ("I(y * 1e60) ~ I(x * 1e-60) + I(z * 1e60)", {}),
]
CALLS = "augment influence dfbetas vif collinearity durbin_watson breusch_pagan shapiro reset robustness exceptions"


@pytest.mark.parametrize(("formula", "options"), AWKWARD, ids=str)
@pytest.mark.filterwarnings("error")
def test_awkward_fits_give_an_answer_or_a_reason(formula, options, tiny_batches):
    fit = lm(formula, MIXED, **options)
    for call in [*CALLS.split(), "confounders"]:
        try:
            assert repr(getattr(fit, call)())
        except LinmodError:
            assert call in ("collinearity", "durbin_watson", "breusch_pagan", "shapiro", "reset")
    for findings in (fit.check(), fit.check("u", "batch", vif=1.01, leverage=1.5, cooks=0.01, dfbetas="textbook")):
        assert len(findings) == 9
        follow(fit, findings)


def test_a_model_without_rows_answers_what_it_can():
    fit = lm("sr ~ .", data("savings"))
    bare = Model(replace(fit._fit, data=None))
    assert bare.vif().equals(fit.vif())
    assert [each.check for each in bare.check() if each.status == "ok"] == [
        "collinearity",
        "sample size",
        "missing rows",
    ]
    with pytest.raises(LinmodError, match="fitted rows"):
        bare.influence()


def test_tasks_travel_without_the_rows(monkeypatch):
    sizes, fold = [], FrameSource.fold

    def measured(self, columns, task, merge, *more):
        sizes.append(len(cloudpickle.dumps((task, merge))))
        return fold(self, columns, task, merge, *more)

    x, z, errors = np.random.default_rng(2).normal(size=(3, 20_000))
    frame = {"y": x**2 + np.exp(x / 2) * errors, "x": x, "z": z, "g": (z > 0).astype(str)}
    fit = lm("y ~ x", frame)
    monkeypatch.setattr(FrameSource, "fold", measured)
    fit.check("z", "g"), fit.robustness(), fit.exceptions(), fit.confounders(), fit.breusch_pagan()
    assert 0 < max(sizes) < x.nbytes / 4


def test_names_stay_text_in_notebooks():
    fit = lm("y ~ `<b>` + z", {"y": X**2 + E, "<b>": X, "z": Z})
    for result in (fit.check(), fit.collinearity()):
        assert "<b>" not in result._repr_html_()
        assert "&lt;b&gt;" in result._repr_html_()


def test_check_command(capsys):
    code, printed, _ = run_cli(capsys, "check", "savings", "sr ~ .", "--strict", "--leverage", "3")
    assert code == 0
    assert "Libya and United States" in printed
    assert run_cli(capsys, "check", "anscombe", "y2 ~ x2")[0] == 0
    code, printed, _ = run_cli(capsys, "check", "anscombe", "y3 ~ x3", "--strict", "--json", "--order", "x3")
    document = json.loads(printed)
    assert (code, document["status"], document["findings"][0]["rows"]) == (3, "problem", [3])
    assert run_cli(capsys, "check", "savings", "sr ~ .", "--vif", "high")[0] == 1


def test_exceptions_command(capsys, tmp_path):
    expected = lm("sr ~ .", data("savings")).exceptions()
    code, printed, _ = run_cli(capsys, "exceptions", "savings", "sr ~ .", "-o", tmp_path / "out.xlsx")
    assert code == 0
    assert "about 2.5" in " ".join(printed.split())
    assert pl.read_excel(tmp_path / "out.xlsx")["row"].to_list() == expected["row"].to_list() == ["Zambia", "Chile"]
    assert "Zambia" in run_cli(capsys, "exceptions", "savings", "sr ~ .")[1]
    assert json.loads(run_cli(capsys, "exceptions", "savings", "sr ~ .", "--json", "--top", "1")[1])["count"] == 2
    source = tmp_path / "in.csv"
    data("savings").write_csv(source)
    code, _, error = run_cli(capsys, "exceptions", source, "sr ~ .", "-o", source)
    assert (code, len(pl.read_csv(source))) == (1, 50)
    assert "is an input" in error
