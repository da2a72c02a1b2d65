import json
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close, cases, data

from linmod import LinmodError, lm, lm_by
from linmod.cli.groups import fit_by
from linmod.data.inputs import as_source
from linmod.data.streaming import lazy_frames, local, pieces
from linmod.groups import fitting


def made(groups=12, each=25, seed=0, shuffled=True):
    rng = np.random.default_rng(seed)
    size = groups * each
    x, z = rng.normal(5, 2, size), rng.exponential(size=size) + 0.1
    frame = pl.DataFrame(
        {
            "key": np.repeat(np.arange(groups), each),
            "y": 1 + x - z + rng.normal(size=size),
            "x": x,
            "z": z,
            "gappy": np.where(rng.random(size) < 0.15, np.nan, rng.normal(size=size)),
            "f": rng.choice(["b", "A", "c"], size, p=[0.5, 0.05, 0.45]),
            "many": rng.choice(list("pqrstuv"), size),
            "k": rng.integers(1, 4, size),
            "flag": rng.random(size) < 0.2,
            "w": rng.uniform(0.5, 2, size) * (rng.random(size) > 0.1),
            "time": 1.7e9 + rng.uniform(0, 60, size),
        }
    )
    return frame.sample(fraction=1, shuffle=True, seed=seed) if shuffled else frame


def assert_as_alone(formula, frame, by="key", rel=1e-9, source=None, **options):
    models = lm_by(formula, frame if source is None else source, by, **options)
    tidy, glance = (table.partition_by(by, as_dict=True) for table in (models.tidy(0.9), models.glance()))
    parts = frame.partition_by(by, as_dict=True, include_key=False)
    assert parts.keys() == tidy.keys() == glance.keys()
    for key, part in parts.items():
        try:
            alone = lm(formula, part, **options)
        except LinmodError as error:
            assert glance[key]["reason"].item()[:15] == str(error)[:15]
            assert tidy[key]["estimate"].is_null().all()
            continue
        expected = alone.tidy(0.9)
        assert tidy[key]["term"].to_list() == expected["term"].to_list()
        for name in expected.columns[1:]:
            assert_close(tidy[key][name], expected[name], rel * (100 if name == "p_value" else 1))
        for name, value in alone.glance().row(0, named=True).items():
            assert glance[key][name].item() == (value if value is None else pytest.approx(value, 100 * rel, 1e-13)), (
                name
            )
        assert tidy[key]["reason"].is_null().equals(expected["p_value"].is_not_null())
    return models


@pytest.fixture
def fitted_alone(monkeypatch):
    """Grows by one for each group that gets the ordinary fit."""
    calls, fit_request = [], fitting.fit_request
    monkeypatch.setattr(fitting, "fit_request", lambda *given: calls.append(1) or fit_request(*given))
    return calls


@pytest.fixture
def streaming(monkeypatch):
    """Even a small LazyFrame is streamed, in batches of 50 rows."""
    monkeypatch.setattr(lazy_frames, "lazy_source", lazy_frames._Query)
    monkeypatch.setattr(local, "pieces_of", lambda frames, _: pieces.pieces_of(frames, 50))


@pytest.mark.parametrize("case", cases("groups"), ids=lambda case: case["formula"])
def test_against_r(case):
    models = lm_by(case["formula"], data("mixed"), case["by"], weights=case["weights"], subset=case["subset"])
    assert len(models) == len(case["groups"])
    for group in case["groups"]:
        tidy, glance = (table.filter(pl.col(case["by"]) == group["key"]) for table in (models.tidy(), models.glance()))
        assert tidy["term"].to_list() == group["terms"]
        for name in ("estimate", "std_error"):
            assert_close(tidy[name], group[name])
        for name in ("r_squared", "sigma", "aic"):
            assert_close(glance[name], [group[name]])


TOGETHER = [
    "y ~ x + z",
    "y ~ 1",
    "y ~ 0 + x + z",
    "log(z) ~ x + gappy + offset(y)",
    "y ~ x * flag",
    "y ~ time + x",
    "y ~ x + I(2 * x) + z",
    "y ~ x + I(x + z / 300)",
    "y ~ poly(x, 3, raw = TRUE)",
    "y ~ scale(x) + poly(z, 2)",
    "y ~ I(x - mean(gappy, na.rm = TRUE))",
    "scale(y) ~ ns(gappy, 3) + I(x > median(x)) + offset(rescale(z))",
]
OTHERS = [
    "y ~ x * f",
    "y ~ 0 + f + x",
    "y ~ x * many",
    "y ~ C(factor(k), sum) + ordered(f)",
    "y ~ as.numeric(factor(many)) + relevel(f, 'A')",
    "y ~ ns(x, 3) + cut(z, 2)",
    "y ~ scale(x) * relevel(f, 'A')",
    "y ~ relevel(f, 'most_frequent') + relevel(factor(k), '2')",
    "y ~ log(x - mean(x) + 4) + I(z - mean(gappy * (x < 7), na.rm = TRUE))",
    "y ~ 0 + time + I(time^0)",
    "y ~ x + I(x + z / 1e9)",
    "I(2 * x + 1) ~ x",
]
OPTIONS = [{}, {"weights": "w"}, {"frequencies": "k", "weights": "w", "subset": "z < 2"}]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("formula", TOGETHER + OTHERS)
def test_each_group_is_as_if_fitted_alone(formula, options, fitted_alone):
    assert_as_alone(formula, made(), **options)
    assert formula not in TOGETHER or not fitted_alone


@pytest.mark.parametrize("formula", [*TOGETHER, "y ~ x * f"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_batches_merge(formula, shuffled, tiny_batches):
    assert_as_alone(formula, made(8, shuffled=shuffled), weights="w")


ROBUST = [*({"vcov": f"HC{kind}"} for kind in range(4)), {"cluster": "many"}, {"cluster": "k", "vcov": "HC0"}]


@pytest.mark.parametrize("errors", ROBUST, ids=str)
@pytest.mark.parametrize("formula", ["y ~ time + gappy", "y ~ 0 + x + I(2 * x) + z"])
def test_robust_errors_are_found_together(formula, errors, fitted_alone):
    for options in OPTIONS[::2]:
        assert_as_alone(formula, made(5, 60), **errors, **options)
    assert not fitted_alone


@pytest.mark.parametrize("errors", ROBUST[3:5], ids=str)
def test_robust_errors_merge(errors, tiny_batches):
    assert_as_alone("y ~ x + f", made(10), weights="w", **errors)


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from(["y ~ 1", "y ~ x + z", "y ~ x + flag"]), st.sampled_from(ROBUST))
def test_robust_errors_in_tiny_groups(seed, formula, errors):
    frame = made(1, 70, seed).with_columns(key=np.random.default_rng(seed).geometric(0.2, 70))
    assert_as_alone(formula, frame, rel=1e-8, **errors)


@pytest.mark.parametrize("lag", [None, 0, 1, 7])
@pytest.mark.parametrize("shuffled", [False, True])
def test_newey_west_errors_are_found_together(lag, shuffled, fitted_alone, tiny_batches):
    frame = made(4, 150, shuffled=shuffled).filter(pl.col("z") < 0.5 + pl.col("key"))
    assert_as_alone("y ~ x + I(2 * x) + gappy", frame, vcov="newey-west", lag=lag, weights="w")
    assert not fitted_alone


@pytest.mark.parametrize("options", [{"lag": 5}, {"vcov": "newey-west"}, {"lag": 2, "frequencies": "k"}], ids=str)
def test_newey_west_errors_in_tiny_groups(options):
    frame = made(1, 120).with_columns(key=np.random.default_rng(0).geometric(0.15, 120))
    assert_as_alone("y ~ x", frame, rel=1e-8, **options)


def test_groups_that_have_the_named_reference_are_fitted_together(fitted_alone):
    frame = made().with_columns(f=pl.when(pl.col("key") == 3, pl.col("many") == "q").then(None).otherwise("many"))
    glance = assert_as_alone("y ~ relevel(factor(k), '2') + relevel(f, 'q')", pl.concat([frame] * 2)).glance()
    assert "no level 'q'" in glance["reason"][3]
    assert len(fitted_alone) < 5


@pytest.mark.parametrize("errors", [{}, *ROBUST[3:5]], ids=str)
@pytest.mark.parametrize("shuffled", [False, True])
def test_compiled_loops(shuffled, errors, monkeypatch, fitted_alone):
    monkeypatch.setattr("linmod.fit.COMPILED_CELLS", 0)
    assert_as_alone("y ~ x + time + f", made(4, 700, shuffled=shuffled), weights="w", frequencies="k", **errors)
    assert not fitted_alone


@pytest.mark.parametrize("noise", [1, 1e-3])
def test_eleven_digits_beside_a_large_offset(noise, fitted_alone):
    frame = made(10, 1000).with_columns(x=pl.col("x") + 1e6, y=2 * pl.col("x") + noise * pl.col("gappy"))
    ours = lm_by("y ~ x + z", frame, "key").tidy()
    alone = pl.concat(lm("y ~ x + z", part).tidy() for part in frame.sort("key").partition_by("key"))
    scale = np.maximum(alone["estimate"].abs(), alone["std_error"])
    assert ((ours["estimate"] - alone["estimate"]).abs() <= 1e-11 * scale).all()
    assert not fitted_alone


@pytest.mark.parametrize("shuffled", [False, True])
def test_few_large_groups(shuffled, fitted_alone):
    frame = made(2, 70_000, shuffled=shuffled)
    assert_as_alone("y ~ x + time + many", frame)
    assert_as_alone("y ~ 0 + x + I(2 * x) + gappy", frame, weights="w")
    assert not fitted_alone


def test_groups_with_the_same_levels_are_fitted_together(fitted_alone):
    models = assert_as_alone("y ~ x + f", made(40))
    assert set(models.tidy().group_by("key").len()["len"]) == {3, 4}
    assert not fitted_alone


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([*TOGETHER[:7], "y ~ x + factor(k)"]), st.sampled_from(OPTIONS))
def test_tiny_and_uneven_groups(seed, formula, options):
    frame = made(1, 70, seed).with_columns(key=np.random.default_rng(seed).geometric(0.12, 70))
    assert_as_alone(formula, frame, rel=1e-8, **options)


def test_saturated_and_single_rows_need_no_fit_of_their_own(fitted_alone):
    frame = made(1, 60).with_columns(key=np.repeat(np.arange(30), [1, 2, 3] * 10))
    reasons = assert_as_alone("y ~ x", frame).glance()["reason"]
    assert reasons[0].startswith("aliased") and reasons[1:3].to_list() == ["no residual degrees of freedom", None]
    assert not fitted_alone


def test_degenerate_groups_get_nulls_and_a_reason():
    key = pl.col("key")
    frame = made(shuffled=False).with_columns(
        x=pl.when(key == 0).then(None).when(key == 1).then(7.0).when(key == 4).then(pl.col("x") * 1e200).otherwise("x"),
        z=pl.when(pl.int_range(pl.len()) == 60).then(-1.0).otherwise("z"),
        f=pl.when(key == 3).then(pl.lit("b")).otherwise("f"),
    )
    glance = assert_as_alone("y ~ x + log(z) + f", frame).glance()
    wanted = ["no usable rows", "aliased", "log(z) is undefined (NaN) in row 61.", "only one level", "too large"]
    assert all(part in reason for part, reason in zip(wanted, glance["reason"], strict=False))
    assert glance["reason"][5:].is_null().all()
    assert glance["left_out"][:3].to_list() == [25, 0, 25]


def test_no_coefficients():
    models = lm_by("y ~ 0", made(), "key")
    assert models.tidy().is_empty() and "12 groups" in repr(models)
    assert_close(models.glance()["deviance"], made().group_by("key").agg((pl.col("y") ** 2).sum()).sort("key")["y"])


def test_a_constant_response():
    models = assert_as_alone("I(0 * x + 3) ~ x", made())
    assert models.tidy()["estimate"].to_list() == [3, 0] * 12
    assert set(models.glance()["reason"]) == {"a perfect fit"}


def test_many_faulty_groups():
    frame = made(150, 5).with_columns(z=pl.when(pl.col("key") % 10 > 0).then(np.inf).otherwise("z"))
    assert assert_as_alone("y ~ z", frame).glance()["reason"].null_count() == 15


KEYS = [
    pl.Series([2**60 + 1, 2**60, None, -3]),
    pl.Series([3, 1, None, 2], dtype=pl.Int8),
    pl.Series([0.5, -np.inf, None, 2]),
    pl.Series(["b", "", None, "NA"]),
    pl.Series(["b", "z", None, "a"], dtype=pl.Categorical),
    pl.Series(["b", "z", None, "a"], dtype=pl.Enum(["z", "unused", "b", "a"])),
    pl.Series([True, False, None, True]),
    pl.Series([date(2020, 1, day) for day in (3, 1, 2)] + [None]),
    pl.Series([10**18 + 1, 10**18, None, 0]).cast(pl.Datetime("ns", "UTC")),
]


@pytest.mark.parametrize("keys", KEYS, ids=lambda keys: str(keys.dtype))
@pytest.mark.parametrize("lazy", [False, True])
def test_keys_keep_their_type_and_null_is_a_group(keys, lazy, streaming):
    frame = made(8).with_columns(key=keys.gather(np.arange(200) % 4))
    glance = lm_by("y ~ x", frame.lazy() if lazy else frame, "key").glance()
    assert glance["key"].dtype == keys.dtype
    assert glance["key"].to_list() == keys.unique().sort(nulls_last=True).to_list()
    assert glance["nobs"].to_list() == frame.group_by("key").len().sort("key", nulls_last=True)["len"].to_list()


@pytest.mark.parametrize("formula", ["y ~ x + time", "y ~ scale(x) + f", "y ~ x + I(2 * x) + f"])
def test_a_lazy_frame(formula, streaming):
    frame = made(6, 60)
    assert_as_alone(formula, frame, ["key", "flag"], source=frame.lazy(), weights="w")


@pytest.mark.parametrize("options", [{}, {"cluster": "many"}, {"vcov": "newey-west", "lag": 3}], ids=str)
def test_a_streamed_group_too_large_to_hold(options, monkeypatch, streaming):
    monkeypatch.setattr("linmod.groups.alone._HELD_CELLS", 100)
    frame = made(4, 40).with_columns(z=pl.when(pl.int_range(pl.len()) == 70).then(-1.0).otherwise("z"))
    models = assert_as_alone("y ~ poly(time, 2) + log(z)", frame, source=frame.lazy(), **options)
    assert "in row 71." in models.glance()["reason"].drop_nulls().item()


@pytest.mark.parametrize("errors", [{}, {"cluster": "many"}], ids=str)
@pytest.mark.parametrize("formula", ["y ~ x + I(2 * x) + f", "y ~ scale(x) + log(z)"])
def test_dask_partitions(formula, errors):
    dd = pytest.importorskip("dask.dataframe")
    frame = made(5, 60).with_columns(z=pl.when(pl.int_range(pl.len()) == 170).then(-1.0).otherwise("z"))
    models = lm_by(formula, dd.from_pandas(frame.to_pandas(), npartitions=4), ["key", "flag"], **errors)
    ours, expected = pl.DataFrame(models.tidy()), lm_by(formula, frame, ["key", "flag"], **errors).tidy()
    assert (
        ours.select("key", "flag", "term", "reason").rows() == expected.select("key", "flag", "term", "reason").rows()
    )
    for name in ("estimate", "std_error"):
        assert_close(ours[name], expected[name], 1e-10)


def test_several_keys_come_first_and_dot_leaves_them_out():
    frame = made().select("y", "flag", "x", "key", "z")
    models = assert_as_alone("y ~ .", frame, ["key", "flag"])
    assert models.formula == "y ~ x + z"
    assert models.tidy().columns[:3] == ["key", "flag", "term"]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("by", "names"),
    [
        (["term", "k2"], ["term_group", "k2"]),
        (["term", "term_group"], ["term_group_group", "term_group"]),
        (["*", "^x.*$"],) * 2,
    ],
)
def test_keys_with_awkward_names(by, names, lazy, streaming):
    frame = made(4).rename(dict(zip(["key", "k"], by, strict=True)))
    tidy = lm_by("y ~ x", frame.lazy() if lazy else frame, by).tidy()
    assert tidy.columns[:3] == [*names, "term"]
    assert_close(tidy["estimate"], lm_by("y ~ x", made(4), ["key", "k"]).tidy()["estimate"])


@pytest.mark.parametrize("limit", [0, 10**9])
@pytest.mark.parametrize("formula", ["y ~ k + x", "y ~ scale(k)", "y ~ k + cut(x, 2)"])
def test_a_files_codes_are_read_as_lm_reads_them(tmp_path, monkeypatch, formula, limit):
    monkeypatch.setattr("linmod.data.paths.WHOLE_BYTES", limit)
    made().with_columns(pl.col("key", "k").cast(pl.String).str.zfill(3)).write_csv(tmp_path / "d.csv")
    assert assert_as_alone(formula, made(), source=tmp_path / "d.csv").glance()["key"].dtype == pl.Int64


def test_long_ids_in_streamed_text_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setattr("linmod.data.paths.WHOLE_BYTES", 0)
    (frame := made().with_columns(pl.col("key") + 10**18)).write_csv(tmp_path / "d.csv")
    assert_as_alone("y ~ x", frame, source=tmp_path / "d.csv")


def test_pandas_keys_keep_their_type():
    frame = made(4).to_pandas().set_index(np.arange(100)[::-1])
    frame["f"] = pd.Categorical(frame["f"], ["c", "b", "A"], ordered=True)
    frame["k"] = frame["k"].astype("Int16").where(frame["k"] > 1)
    frame["when"] = pd.Timestamp(datetime(2020, 1, 1), tz="Europe/Paris")
    by = ["f", "k", "when"]
    models = lm_by("y ~ x", frame, by, weights=frame["z"])
    for table in (models.tidy(), models.glance()):
        assert table.dtypes.iloc[:3].equals(frame.dtypes[by])
    alone = lm("y ~ x", frame[(frame["f"] == "c") & (frame["k"] == 2).fillna(False)], weights="z")
    assert_close(models.tidy()["estimate"][:2], alone.tidy()["estimate"])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"by": "kye"}, "Did you mean 'key'"),
        ("y ~ x", {"by": []}, "by must be"),
        ("y ~ xx", {"by": "key"}, "no column 'xx'"),
        ("f ~ x", {"by": "key"}, "not numbers"),
        ("y ~ f", {"by": "f"}, "no group can be fitted.*only one level"),
        ("y ~ x", {"by": "key", "cluster": "k + flag"}, "one grouping"),
        ("y ~ x", {"by": "key", "cluster": "key"}, "in one cluster"),
        ("y ~ x", {"by": "key", "cluster": "k * 2^60"}, "too many digits"),
        ("y ~ x", {"by": "key", "subset": "1:10"}, "write a condition"),
    ],
)
def test_errors(formula, options, message):
    with pytest.raises(LinmodError, match=message):
        lm_by(formula, made(), **options)


def test_no_rows():
    with pytest.raises(LinmodError, match="no rows"):
        lm_by("y ~ x", made().clear(), "key")


def test_printing():
    models = lm_by("y ~ x", made(30).with_columns(key=pl.format("<b>{}", "key")), "key")
    assert "y ~ x, by key: 30 groups" in repr(models) and "10 more groups" in repr(models)
    assert "&lt;b&gt;0" in models._repr_html_() and "<b>" not in models._repr_html_()


def test_the_command(capsys):
    source = as_source(data("mtcars"))
    fit_by(source, "mpg ~ wt", ["cyl"], {}, False)
    assert "-5.647 *" in capsys.readouterr().out
    fit_by(source, "mpg ~ wt", ["cyl,am"], {"weights": "hp"}, True)
    document = json.loads(capsys.readouterr().out)
    assert document["by"] == ["cyl", "am"] and len(document["glance"]) == 6
    assert document["coefficients"] == lm_by("mpg ~ wt", data("mtcars"), ["cyl", "am"], weights="hp").tidy().to_dicts()


@pytest.mark.parametrize(
    ("options", "name"),
    [({}, "classical"), ({"vcov": "HC3"}, "HC3"), ({"cluster": "carb"}, "clustered"), ({"lag": 1}, "Newey-West")],
)
def test_the_printed_table_names_its_errors(options, name):
    assert f"The stars use {name} standard errors." in repr(lm_by("mpg ~ wt", data("mtcars"), "am", **options))
