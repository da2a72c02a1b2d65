"""The model: inputs, rows, predictions, and independence from later edits."""

import copy
import datetime
import gc
import inspect
import json
import pickle
import subprocess
import sys
import weakref
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_close, data, run_cli

import linmod
from linmod import LinmodError, LinmodWarning, lm

MIXED = data("mixed")
FORMULA = "y ~ x * flag + k + site + gappy + sparse"
Y, X = [3.0, 5, 4, 8, 7, 12], [1, 2, 3, 4, 5, 6]
SLOPE = 11 / 7


def in_file(suffix):
    def save(frame, folder):
        getattr(frame, f"write_{suffix}")(folder / f"data.{suffix}")
        return folder / f"data.{suffix}"

    return save


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame, _: frame.to_dict(as_series=False),
        lambda frame, _: {name: frame[name].to_numpy() for name in frame.columns},
        lambda frame, _: frame.to_arrow(),
        lambda frame, _: frame.to_pandas().convert_dtypes(),
        lambda frame, _: frame.to_pandas().astype(object),
        lambda frame, _: frame.to_pandas(use_pyarrow_extension_array=True),
        lambda frame, _: frame.with_columns(pl.col(pl.String).cast(pl.Categorical), pl.col("k").cast(pl.UInt8)),
        lambda frame, _: pl.concat([frame[:7], frame[7:]], rechunk=False),
        in_file("csv"),
        in_file("parquet"),
    ],
)
def test_every_input_gives_the_same_fit(convert, tmp_path):
    assert lm(FORMULA, convert(MIXED, tmp_path)).coefficients == pytest.approx(lm(FORMULA, MIXED).coefficients)


@pytest.mark.parametrize(
    ("values", "per_unit", "unit"),
    [
        ([datetime.date(2024, 1, day) for day in X], 1, "days"),
        (np.array(X, dtype="datetime64[h]"), 3600, "seconds"),
        (pd.Series(pd.to_datetime(X, unit="m", utc=True)).dt.tz_convert("Asia/Tokyo"), 60, "seconds"),
        ([datetime.timedelta(seconds=2 * x) for x in X], 2, "seconds"),
        ([Decimal(x) / 10 for x in X], 0.1, ""),
        (np.array(X, dtype=np.float16), 1, ""),
    ],
)
def test_times_and_decimals_are_numbers(values, per_unit, unit):
    fit = lm("y ~ t", {"y": Y, "t": values})
    assert fit.coefficients["t"] == pytest.approx(SLOPE / per_unit)
    assert (f"t is counted in {unit}" in str(fit.summary())) == bool(unit)


def test_dates_compare_with_text():
    frame = {"y": Y, "day": [datetime.date(2024, 1, day) for day in X]}
    assert lm("y ~ day", frame, subset="day > '2024-01-02' & day < as.Date('2024-01-06')").nobs == 3


def test_declared_level_order_is_kept():
    ordered = pd.Categorical(list("aabbcc"), ["c", "unused", "b", "a"], ordered=True)
    frame = pd.DataFrame({"y": Y, "g": ordered})
    for given_as in (
        frame,
        pa.table(frame),
        pl.DataFrame({"y": Y, "g": pl.Series(list("aabbcc"), dtype=pl.Enum(list("cba")))}),
    ):
        assert list(lm("y ~ g", given_as).coefficients) == ["(Intercept)", "gb", "ga"]


def test_pandas_results_keep_the_index_which_names_rows():
    frame = pd.DataFrame({"y": Y, "x": [1, 2, None, 4, 5, 6]}, index=list("fedcba"))
    fit = lm("y ~ x", frame)
    assert fit.residuals().isna().to_dict() == {label: label == "d" for label in "fedcba"}
    assert fit.left_out().to_dict("list") == {"row": ["d"], "reason": ["missing x"]}
    assert list(fit.vcov().index) == ["(Intercept)", "x"]
    with pytest.raises(LinmodError, match="another index"):
        lm("y ~ x", frame, weights=frame["y"].sort_index())


def test_every_row_is_accounted_for():
    frame = {"name": list("abcdef"), "y": Y, "x": [1, None, None, 4, 5, 6], "w": [1, 1, None, 0, 1, 1]}
    fit = lm("y ~ log(x)", frame, weights="w", subset="name != 'a'", id="name")
    reasons = ["outside the subset", "missing x", "missing w, x", "zero weight"]
    assert fit.left_out().rows() == list(zip("abcd", reasons, strict=True))
    note = "Left out 4 of 6 rows: 1 outside the subset; 2 with missing values (x: 2, w: 1); 1 of zero weight."
    assert note in str(fit.summary())


@given(st.lists(st.integers(0, 3), min_size=120, max_size=120).filter(lambda counts: np.count_nonzero(counts) > 9))
def test_frequencies_repeat_rows(counts):
    counted = lm("y ~ x + u", MIXED, frequencies=counts, weights="w")
    repeated = lm("y ~ x + u", MIXED[np.repeat(np.arange(120), counts)], weights="w")
    assert_close(counted.tidy()["std_error"], repeated.tidy()["std_error"])
    assert_close(counted.glance().row(0), repeated.glance().row(0))


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        ({"y": Y, "x": [1, 2, np.inf, 4, 5, 6], "n": list("abcdef")}, {"id": "n"}, "x is infinite in row c\\."),
        ({"y": Y, "x": X}, {"weights": [1, -1, 1, 1, 1, 1]}, "weights are negative in row 2"),
        ({"y": Y, "x": X}, {"weights": [1, 2]}, "2 values but the data has 6 rows"),
        ({"y": Y, "x": X}, {"weights": "wt"}, "no column 'wt'"),
        ({"y": Y, "x": X}, {"frequencies": "x/2"}, "not whole numbers"),
        ({"y": Y, "x": X}, {"subset": "x > 9"}, "no usable rows: 6 outside"),
        ({"y": Y, "x": X}, {"subset": "x"}, "Write a condition"),
        ({"y": Y, "x": X}, {"id": "name"}, "no column 'name' for id"),
        ({"y": Y, "x": [None] * 6}, {}, r"no usable rows.*x: 6"),
        ({"y": [], "x": []}, {}, "no rows"),
        ({"y": Y, "x": [1, 2]}, {}, "differ in length"),
        ({"y": Y, "x": [1, 2, "n/a", 4, 5, 6]}, {}, "mixes text, such as 'n/a'"),
        ({"y": Y, "x": [[1]] * 6}, {}, "cannot use"),
        ({"y": Y, "name": list("abcdef")}, {}, "its own coefficient.*id='name'"),
        (pd.DataFrame([[1, 2, 3]], columns=list("yxx")), {}, "several columns named 'x'"),
        (np.ones((3, 2)), {}, "cannot be of type ndarray"),
    ],
)
def test_bad_input(frame, options, message):
    with pytest.raises(LinmodError, match=message):
        lm("y ~ .", frame, **options)


def test_predictions_reuse_what_was_learned():
    fit = lm("y ~ I(x - mean(x)) + poly(z, 2) + cut(u, 3) + as.numeric(factor(g)) + ns(k, 2) + site", MIXED)
    assert_close(fit.predict(MIXED[5:7]), fit.fitted()[5:7])
    assert_close(fit.predict(MIXED.row(5, named=True)), fit.fitted()[5:6])


def test_predictions_keep_rows_and_mark_extrapolation():
    fit = lm("y ~ x", {"y": Y, "x": X})
    assert fit.predict({"x": [6, None, 6.01]}, "prediction")["extrapolated"].to_list() == [False, None, True]
    assert not fit.predict(interval="confidence")["extrapolated"].any()
    assert len(fit.predict({"x": []}, "confidence")) == 0


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"g": "delta", "k": 1, "x": 1}, "no coefficient for 'delta'.*Alpha, beta, gamma"),
        ({"g": "beta", "k": 9, "x": 1}, "no coefficient for '9'"),
        ({"g": "beta", "k": 1, "X": 1}, "no column 'x' in the new data. Did you mean 'X'"),
        ({"g": "beta", "k": 1, "x": "ten"}, "fitted on numbers"),
        ({"g": "beta", "k": 1, "x": np.inf}, "infinite in row 1"),
    ],
)
def test_bad_new_data(new, message):
    with pytest.raises(LinmodError, match=message):
        lm("y ~ g + factor(k) + x", MIXED).predict(new)


def test_an_empty_cell_has_no_prediction():
    with pytest.warns(LinmodWarning, match="null for 1 row"):
        predicted = lm("y ~ g * sparse", MIXED).predict({"g": "gamma", "sparse": ["q", "r"]})
    assert predicted.to_list() == [pytest.approx(MIXED.filter(g="gamma", sparse="q")["y"].mean()), None]


@pytest.mark.parametrize(
    "wrap", [dict, pl.DataFrame, partial(pl.DataFrame, nan_to_null=True), partial(pd.DataFrame, copy=False)]
)
@pytest.mark.parametrize("rows", [50, 200_000])
@pytest.mark.parametrize("first", [0, np.nan, 1e30])
@pytest.mark.parametrize("negate", [False, True])
def test_later_edits_never_change_an_answer(monkeypatch, wrap, rows, first, negate):
    monkeypatch.setattr("linmod.data.frame._FILLED_CELLS", 0)  # as if too large for nulls to be filled in a copy
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    x[0] = first
    frame = wrap({"x": x, "y": y})
    fit = copy.deepcopy(original := lm("y ~ x", frame))
    before = original.residuals().to_numpy().copy()
    x[[1, 2]] = -x[[1, 2]] if negate else x[[2, 1]]
    if rows == 50 or (isinstance(frame, pd.DataFrame) and pd.__version__ < "3"):  # these are copied
        assert_close(fit.residuals(), before)
    else:
        with pytest.raises(LinmodError, match="'x' was edited in place"):
            fit.residuals()


@pytest.mark.parametrize("rows", [50, 200_000])
def test_edits_through_a_frame_leave_the_model_alone(rows):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(rows, 2)), schema=["x", "y"])
    for editable in (frame.to_pandas(), frame):
        fit = lm("y ~ x", editable)
        before = fit.fitted()[0]
        (editable.loc if isinstance(editable, pd.DataFrame) else editable)[0, "x"] = 99.0
        assert fit.fitted()[0] == before


@pytest.mark.parametrize("name", ["*", "^x$"])
@pytest.mark.parametrize("dtype", [pl.String, pl.Date, pl.Float32])
def test_a_name_is_never_a_pattern(name, dtype):
    x = pl.Series(np.arange(150_000) % 2).scatter(0, None).cast(dtype)
    frame = pl.DataFrame({"y": np.arange(150_000) % 2 * 3.0, name: x})
    for each in (frame, frame.to_pandas().astype({name: "category"})):
        assert list(lm("y ~ .", each).coefficients.values()) == pytest.approx([0, 3])


@pytest.mark.parametrize("seed", range(8))
def test_a_timestamp_stays_out_of_other_aliases(seed):
    t, z, u, y = np.random.default_rng(seed).normal(size=(4, 300))
    fit = lm("y ~ t + z + u + I(z + u)", frame := {"t": t + 1.7e9, "z": z, "u": u, "y": y})
    assert fit.aliased == {"I(z + u)": {"z": 1, "u": 1}}
    assert_close(fit.predict(frame), fit.fitted())


def test_a_level_of_little_weight_is_not_aliased():
    fit = lm("y ~ g", {"y": [1, 3, 5, 7, 9, 11], "g": list("aabbcc")}, weights=[1e-12, 1e-12, 1, 1, 1, 1])
    assert list(fit.coefficients.values()) == pytest.approx([2, 4, 8])


def test_pickle_and_update():
    fit = pickle.loads(pickle.dumps(lm(FORMULA, MIXED, weights=MIXED["w"])))
    expected = lm(FORMULA, MIXED, weights="w", subset="k > 1")
    assert_close(fit.update(subset="k > 1").fitted(), expected.fitted())
    assert fit.update(weights=None).coefficients == lm(FORMULA, MIXED).coefficients
    with pytest.raises(LinmodError, match="'subset'"):
        fit.update(subsets="k > 1")


def test_printing():
    fit = lm("y ~ x + g + I(2 * x - 1)", {"y": Y, "x": X, "g": ["<b>", "a"] * 3})
    assert repr(fit).splitlines()[-1].split() == ["0.5417", "1.3750", "2.2917", "NA"]
    assert "Aliased: I(2 * x - 1) = -1 + 2 * x." in str(fit.summary())
    page = lm("y ~ 0 + g", {"y": Y, "g": ["<b>", "a"] * 3}).summary()._repr_html_()
    assert "g&lt;b&gt;" in page
    assert "<b>" not in page


def test_contrasts_and_intervals():
    fit = lm("y ~ C(g, sum)", MIXED)
    assert fit.contrasts("g").rows() == [("Alpha", 1, 0), ("beta", 0, 1), ("gamma", -1, -1)]
    assert fit.confint(0.9).equals(fit.tidy(0.9).select("term", "conf_low", "conf_high"))
    with pytest.raises(LinmodError, match="between 0 and 1"):
        fit.confint(95)


def test_examples_name_their_rows():
    assert lm("sr ~ .", linmod.dataset("savings"), subset="ddpi < 16").left_out()["row"].to_list() == ["Libya"]
    with pytest.raises(LinmodError, match="'mtcars'"):
        linmod.dataset("mtcar")


def test_command(capsys):
    code, out, _ = run_cli(capsys, "fit", "mtcars", "mpg ~ wt", "--json", "--subset", "cyl > 4", "--weights", "hp")
    expected = lm("mpg ~ wt", data("mtcars"), subset="cyl > 4", weights="hp").tidy()
    assert (code, json.loads(out)["coefficients"]) == (0, expected.to_dicts())
    code, out, err = run_cli(capsys, "fit", "mtcars", "mpg ~ wtt")
    assert (code, out, len(err.splitlines())) == (1, "", 3)
    code, out, err = run_cli(capsys, "fit", "mtcars", "mpg ~ wt^2")
    assert (code, err[:8]) == (0, "warning:")


def test_a_small_fit_loads_no_heavy_library():
    script = """import sys, scipy.special; before = set(sys.modules); import linmod.cli
print(linmod.lm('mpg ~ wt', linmod.dataset('mtcars')).summary(), *set(sys.modules) - before)"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"numba", "pandas", "matplotlib", "scipy.stats", "scipy.linalg", "pyarrow", "dask", "jinja2"}


@pytest.mark.parametrize("name", linmod.__all__)
def test_public_annotations_resolve(name):
    public = getattr(linmod, name)
    functions = (
        [public] if inspect.isfunction(public) else dict(inspect.getmembers(public, inspect.isfunction)).values()
    )
    for function in functions:
        if function.__module__.startswith("linmod"):
            assert "return" in inspect.get_annotations(function)


def test_an_empty_fit_blames_what_took_most_rows():
    frame = {"y": [1.0, 2, 3, 4], "x": [None, 1, 2, 3], "z": [None, None, None, 1]}
    with pytest.raises(LinmodError, match="Check the subset"):
        lm("y ~ x", frame, subset="x > 3")
    with pytest.raises(LinmodError, match="emptiest columns"):
        lm("y ~ z", frame, subset="y < 4")


def test_unedited_data_is_never_taken_for_edited():
    columns = dict(zip("yxzu", np.random.default_rng(0).normal(size=(4, 150_000)), strict=True))
    assert len(lm("y ~ scale(x) + z + u", columns).residuals()) == 150_000


def test_unused_columns_may_hold_anything():
    frame = pl.DataFrame({"y": Y, "x": X, "objects": [object()] * 6, "lists": [[1]] * 6})
    assert lm("y ~ x", frame).coefficients["x"] == pytest.approx(SLOPE)


def test_command_extras(capsys, tmp_path):
    arguments = ["fit", "mtcars", "mpg ~ wt", "--explain", "--standardized", "--save", tmp_path / "model.json"]
    text = run_cli(capsys, *arguments)[1]
    assert "mpg = 37.29 - 5.344 * wt" in text
    assert "wt -0.86766" in text
    document = json.loads(run_cli(capsys, *arguments, "--json")[1])
    assert document["standardized"][0]["estimate"] == pytest.approx(-0.8676594)
    assert linmod.load(tmp_path / "model.json").nobs == 32
    assert len(json.loads(run_cli(capsys, *arguments[:3], "--by", "cyl", "--json")[1])["glance"]) == 3
    assert run_cli(capsys, *arguments, "--by", "cyl")[0] == 1


def test_a_subtracted_column_may_be_unusable(tmp_path):
    frame = pl.DataFrame({"y": Y, "x": X, "lists": [[1]] * 6, "ratio": [np.inf] * 6})
    assert lm("y ~ . - lists - ratio", frame).coefficients["x"] == pytest.approx(SLOPE)
    rows = [f"{i % 7},{i},{i}.5" for i in range(40)] + ["3,2,see note"]
    (tmp_path / "stray.csv").write_text("y,x,amount\n" + "\n".join(rows))
    lm("y ~ . - amount", tmp_path / "stray.csv").save(tmp_path / "model.json")
    assert linmod.load(tmp_path / "model.json").nobs == 41


def test_a_stray_word_in_a_frame_makes_no_factor():
    frame = {"y": range(41), "amount": [f"{i}.5" for i in range(40)] + ["see note"]}
    with pytest.raises(LinmodError, match="'amount' holds numbers, but also 'see note' in row 41"):
        lm("y ~ amount", frame)


def test_a_file_of_new_rows_is_read_like_the_fitted_ones(tmp_path):
    fit = lm("y ~ sex", {"y": Y, "sex": list("FFFMMM")})
    (tmp_path / "new.csv").write_text("y,sex\n5,F\n")
    assert fit.predict(tmp_path / "new.csv").to_list() == [pytest.approx(4)]
    assert fit.metrics(tmp_path / "new.csv")["mae"][0] == pytest.approx(1)


def test_long_integer_codes_never_merge():
    assert len(lm("y ~ factor(id)", {"y": Y, "id": [10**15 + i // 2 for i in range(6)]}).coefficients) == 3
    with pytest.raises(LinmodError, match="Convert the column to text"):
        lm("y ~ factor(id)", {"y": Y, "id": [10**18, 10**18 + 1, 5] * 2})


def test_an_index_written_by_dask_is_no_predictor(tmp_path):
    pl.DataFrame({"y": Y, "x": X, "__null_dask_index__": [5, 3, 1, 0, 2, 4]}).write_parquet(tmp_path / "d.parquet")
    assert lm("y ~ .", tmp_path / "d.parquet").terms == ["x"]


def test_short_wide_data_is_copied():
    columns = {f"x{j}": values for j, values in enumerate(np.random.default_rng(0).normal(size=(300, 1000)))}
    fit, expected = lm("x0 ~ x1", columns), lm("x0 ~ x1", columns).fitted()
    columns["x1"][:] = 0
    assert_close(fit.fitted(), expected)


def test_an_edit_to_an_unused_array_is_noticed():
    columns = dict(zip("yxz", np.random.default_rng(0).normal(size=(3, 100_000)), strict=True))
    fit = lm("y ~ x", columns)
    columns["z"][5] = 0
    with pytest.raises(LinmodError, match="'z' was edited in place"):
        fit.augment()


def test_a_dropped_model_frees_its_data_at_once():
    gc.disable()
    try:
        fit = lm("y ~ scale(x)", {"y": np.arange(5000.0) % 7, "x": np.arange(5000.0)})
        source = weakref.ref(fit._fit.source)
        del fit
        assert source() is None
    finally:
        gc.enable()


def test_a_column_with_nulls_is_kept_from_later_edits():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    x[0] = np.nan
    fit = lm("y ~ x", pl.DataFrame({"x": x, "y": y}, nan_to_null=True))
    before = fit.residuals()
    x[1:] *= 2
    for model in (fit, pickle.loads(pickle.dumps(fit)), fit.update(subset="TRUE")):
        assert_close(model.residuals(), before)
