"""Saved models, and `linmod predict`."""

import io
import json
import warnings

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from reference.saved import models as released
from support import REFERENCE, assert_close, cases, data, run_cli

import linmod
from linmod import LinmodError, lm
from linmod.data import paths, writing
from linmod.data.readers import records
from linmod.data.readers.delimited import DelimitedTable
from linmod.formula.functions import FUNCTIONS
from linmod.saving.document import VERSION, checksum
from linmod.saving.schema import STATES

CARS = linmod.dataset("mtcars")
GAPPY = CARS.with_columns(
    pl.when(pl.col("carb") != 3).then("hp"), time=pl.col("qsec") + 1.7e9, g=pl.format("g{}", "gear"), few=pl.col("am")
)
VERSION_1 = REFERENCE / "files/version1.json"


def reloaded(fit, folder):
    fit.save(folder / "model.json")
    return linmod.load(folder / "model.json")


def assert_same_answers(fit, loaded, new):
    assert loaded.formula == fit.formula and loaded.aliased == fit.aliased
    for ask in (lambda m: m.predict(new, "prediction"), lambda m: m.tidy(), lambda m: m.vcov()):
        assert_frame_equal(ask(loaded), ask(fit), check_exact=True)
    # BLAS sums a slice of a matrix in another order than a vector of its own.
    assert_frame_equal(loaded.glance(), fit.glance(), rel_tol=1e-14, abs_tol=1e-14)


@pytest.mark.filterwarnings("ignore::linmod.LinmodWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("mpg ~ 1", {}),
        ("mpg ~ 0", {}),
        ("mpg ~ 0 + g * wt", {}),
        ("mpg ~ . - g - few", {}),
        ("mpg ~ hp + time + offset(wt)", {"subset": "cyl > 4"}),
        ("mpg ~ am + few + wt", {"frequencies": "gear"}),
        ("mpg ~ wt", {"weights": CARS["am"]}),
        ("mpg ~ wt", {"subset": "1:2"}),
        ("mpg ~ 1", {"subset": "1"}),
        ("I(2 * wt) ~ wt", {}),
        ("log(mpg) ~ splines::ns(hp, 3) + poly(wt, 2) + I(qsec - mean(qsec)) + I(drat > 0.1234567890123456789)", {}),
        ("mpg ~ factor(carb) * wt + C(factor(cyl), sum) + cut(disp, 3)", {}),
        ("mpg ~ wt + g", {"vcov": "HC3"}),
        ("mpg ~ wt", {"cluster": "factor(carb)"}),
        ("mpg ~ wt", {"vcov": "newey-west", "lag": 2}),
    ],
)
def test_a_loaded_model_answers_identically(tmp_path, formula, options):
    fit = lm(formula, GAPPY, **options)
    loaded = reloaded(fit, tmp_path)
    assert_same_answers(fit, loaded, GAPPY)
    text = (tmp_path / "model.json").read_text()
    assert_same_answers(fit, reloaded(loaded, tmp_path), GAPPY)
    assert (tmp_path / "model.json").read_text() == text and "Mazda" not in text


@pytest.mark.filterwarnings("ignore::linmod.LinmodWarning")
def test_every_reference_formula_survives(tmp_path):
    for case in cases("fit"):
        frame = data(case["data"])
        fit = lm(case["formula"], frame)
        assert_same_answers(fit, reloaded(fit, tmp_path), frame.filter(fit.fitted().is_not_null()))


def test_every_function_that_learns_has_a_shape():
    assert STATES.keys() == {name for name, function in FUNCTIONS.items() if function.learn}


def test_what_needs_no_rows_is_answered_and_the_rest_says_why(tmp_path):
    fit = lm("mpg ~ wt + g + qsec + drat", GAPPY, weights="cyl").step()
    loaded = reloaded(fit, tmp_path)
    assert str(loaded.summary()) == str(fit.summary())
    for ask in (lambda m: m.history, lambda m: m.anova(), lambda m: m.standardized(), lambda m: m.slopes("wt")):
        assert_frame_equal(ask(loaded), ask(fit))
    with pytest.raises(LinmodError, match="rows"):
        loaded.residuals()


QUESTIONS = {
    "tidy": lambda m: m.tidy(),
    "glance": lambda m: m.glance(),
    "vcov": lambda m: m.vcov(),
    "predict": lambda m: m.predict(released.CARS.filter(pl.col("fl") != "c"), "prediction"),
    "anova": lambda m: m.anova(type=2),
    "drop1": lambda m: m.drop1(),
    "standardized": lambda m: m.standardized(),
    "means": lambda m: m.means("drv"),
    "slopes": lambda m: m.slopes("displ"),
    "vif": lambda m: m.vif(),
    "history": lambda m: m.history,
    "words": lambda m: f"{m.summary()}{m.equation()}{m.explain()}",
    "effects": lambda m: [ax.get_title() for ax in m.plot("effects").axes],
    "refit": lambda m: m.update(data=released.CARS).tidy(),
}


@pytest.mark.filterwarnings("ignore::linmod.LinmodWarning")
@pytest.mark.parametrize("name", released.MODELS)
def test_the_files_of_every_released_format_open_whole(name):
    def answer(ask, model):
        try:
            return ask(model)
        except LinmodError as error:
            return error

    fit, files = released.MODELS[name](), list(released.FOLDER.glob(f"{name}-*.json"))
    assert len(files) == VERSION
    for loaded in map(linmod.load, files):
        answers = {question: (answer(ask, loaded), answer(ask, fit)) for question, ask in QUESTIONS.items()}
        for question, (actual, expected) in answers.items():
            if isinstance(expected, pl.DataFrame):
                assert_frame_equal(actual, expected, rel_tol=1e-8, abs_tol=1e-10)
            else:
                assert repr(actual) == repr(expected), question
        refused = {question for question, (actual, _) in answers.items() if isinstance(actual, LinmodError)}
        assert refused <= {"history", "means", "slopes", "vif"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "empty"),
        (lambda text: text[:900], "damaged"),
        (lambda text: text.replace('"read": 32', '"read": 33'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer"),
        (lambda text: "[" * 100_000, "not a linmod model"),
        (lambda text: "a,b\n1,2\n", "not a linmod model"),
    ],
)
def test_bad_files_are_refused(tmp_path, change, message):
    (tmp_path / "a.json").write_text(change(VERSION_1.read_text()))
    with pytest.raises(LinmodError, match=message):
        linmod.load(tmp_path / "a.json")


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


ODD = [None, True, 0, -1, 2, 0.5, 10**30, "", "wt", "text", "system('ls')", [], [1], ["a"], {}, {"$number": "nan"}]


@settings(max_examples=max(settings().max_examples, 400))
@given(st.integers(0, 10**6), st.sampled_from([*ODD, "delete"]))
def test_an_edited_file_with_a_fresh_checksum_works_or_is_refused(tmp_path_factory, where, value):
    parts = json.loads(VERSION_1.read_text())
    envelope = {key: parts.pop(key) for key in ("format", "version", "checksum")}
    holder, key = (found := places(parts))[where % len(found)]
    holder.pop(key) if value == "delete" else holder.__setitem__(key, value)
    path = tmp_path_factory.getbasetemp() / "edited.json"
    path.write_text(json.dumps(envelope | parts | {"checksum": checksum(parts)}))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            model = linmod.load(path)
            assert model.predict(CARS, "prediction").height == 32 and "Coefficients" in str(model.summary())
            assert model.anova().height == 4 and model.standardized().height and model.means("cyl").height
        except LinmodError:
            pass


def test_saving_spares_data_files(tmp_path):
    CARS.write_csv(path := tmp_path / "cars.csv")
    for given_data in (path, linmod.read(path)):
        with pytest.raises(LinmodError, match=r"cars\.csv"):
            lm("mpg ~ wt", given_data).save(path)
    assert linmod.read(path).height == 32


@pytest.fixture
def scoring(tmp_path):
    fit = lm("y ~ x + g", {"y": [1, 3, 2, 6, 5, 9], "x": [1, 2, 3, 4, 5, 6], "g": ["01", "F", "zz"] * 2})
    fit.save(tmp_path / "model.json")
    return fit, tmp_path / "model.json", tmp_path / "new.csv"


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_predict_keeps_every_row_and_column(scoring, capsys, suffix):
    fit, model, new = scoring
    new.write_text("zip;x;g;fit;note;n\n00501;1,5;01;a;=1+1;1\n10001;;01;b;x;oops\n")
    out = new.with_name(f"out.{suffix}")
    code, _, err = run_cli(capsys, "predict", model, new, "--interval", "prediction", "-o", out)
    assert code == 0 and "1 of 2 rows" in err
    table = linmod.read(out, text=["zip", "g", "n"])
    assert " ".join(table.columns) == "zip x g fit note n new_fit new_lower new_upper new_extrapolated"
    assert table.select("zip", "g", "fit", "n").rows() == [("00501", "01", "a", "1"), ("10001", "01", "b", "oops")]
    assert table["note"][0] == ("'=1+1" if suffix == "csv" else "=1+1")
    assert_close(table["new_upper"], fit.predict({"x": [1.5, None], "g": "01"}, "prediction")["upper"])


@pytest.mark.parametrize("is_streamed", [False, True])
def test_predict_copies_codes_and_units(scoring, capsys, monkeypatch, is_streamed):
    _, model, new = scoring
    lines = [
        "x,g,part,country,flag,share,price,long",
        "1,F,1E5,NA,T,12%,$5,12345678901234567890",
        "2,zz,2E3,DE,F,7%,$6,1",
    ]
    new.write_text("\n".join(lines) + "\n")
    if is_streamed:
        monkeypatch.setattr(paths, "WHOLE_BYTES", 0)
    printed = run_cli(capsys, "predict", model, new)[1]
    assert [line.rpartition(",")[0] for line in printed.splitlines()] == lines


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_predict_never_holds_a_large_file_whole(scoring, capsys, monkeypatch, output):
    fit, model, new = scoring
    rows = pl.select(x=pl.int_range(3000) / 7, g=pl.lit("F"), note=pl.format("n{}", pl.int_range(3000)))
    rows = rows.with_columns(pl.when(pl.int_range(3000) % 1000 > 0).then("x"))
    rows.write_csv(new)
    monkeypatch.setattr(paths, "WHOLE_BYTES", 0)
    monkeypatch.setattr(records, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(DelimitedTable, "columns", lambda *_, **__: pytest.fail("whole columns were read"))
    given, write = [], writing.write_table
    monkeypatch.setattr(writing, "write_table", lambda table, path: (given.append(type(table)), write(table, path)))
    code, _, errors = run_cli(capsys, "predict", model, new, "-o", new.with_name(output))
    assert code == 0 and given == [pl.LazyFrame] and "no prediction for 3 of 3,000 rows" in errors
    assert_frame_equal(
        (pl.read_csv if output == "out.csv" else pl.read_parquet)(new.with_name(output)),
        rows.with_columns(fit=fit.predict(rows)),
    )


def test_a_model_file_names_no_row(tmp_path):
    secret = {
        name: pl.format(name + "-secret-{}", pl.int_range(32) % size) for name, size in [("who", 32), ("unit", 8)]
    }
    rows = CARS.select("mpg", "wt", "hp", **secret, dropped=pl.format("secret{}", "gear"))
    fit = lm("mpg ~ . - dropped - unit", rows, id="who", cluster="unit", subset="factor(dropped) != 'x'")
    fit.save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert "secret" not in text
    assert sum(f"{value:.6f}"[:-1] in text for value in fit.residuals()) <= 5  # the quartiles


@pytest.mark.parametrize("level", ["F", ""])
def test_predict_reads_a_factor_as_text(scoring, capsys, level):
    fit, model, new = scoring
    new.write_text(f"x,g\n2,{level}\n")
    table = pl.read_csv(io.StringIO(run_cli(capsys, "predict", model, new)[1]))
    assert_close(table["fit"], fit.predict({"x": 2, "g": level}) if level else [None])


def test_predict_never_overwrites_an_input(scoring, capsys):
    _, model, new = scoring
    new.write_text("x,g\n2,F\n")
    for target in (new, model):
        code, _, err = run_cli(capsys, "predict", model, new, "-o", target)
        assert code == 1 and "is an input" in err
    assert new.read_text() == "x,g\n2,F\n"
