"""describe, correlations and dummies."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from support import REFERENCE, assert_close, cases, run_cli

import linmod
from linmod import LinmodError, LinmodWarning
from linmod.overview.tallies import NumberTally

AIR, R = REFERENCE / "files/air.csv", cases("files")[0]


def described(data, column, **options):
    return linmod.describe(data, **options).row(by_predicate=pl.col("column") == column, named=True)


def test_numbers_against_r():
    ozone = described(AIR, "Ozone")
    assert (ozone["type"], ozone["count"], ozone["missing"], ozone["suspects"]) == ("number", 116, 37, None)
    sizes = [ozone[name] for name in ("mean", "sd", "min", "q1", "median", "q3", "max")]
    assert_close(sizes, [R["mean"], R["sd"], *R["quartiles"]])
    assert ozone["highest"] == "168 (row 117); 135 (row 62); 122 (row 99)"


def test_frequencies_and_row_names():
    assert described(linmod.dataset("penguins"), "sex")["frequencies"] == "male (168), female (165)"
    assert described(linmod.dataset("mtcars"), "hp")["highest"].startswith("335 (row Maserati Bora)")


@pytest.mark.parametrize("name", ["penguins", "mtcars", "iris", "savings"])
def test_clean_data_has_no_suspects_however_it_comes(name, tiny_batches):
    frame = linmod.dataset(name)
    table = linmod.describe(frame)
    assert not table["suspects"].count()
    assert_frame_equal(linmod.describe(frame.lazy()), table)
    assert linmod.describe(frame.to_pandas())["missing"].tolist() == table["missing"].to_list()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([*np.linspace(5, 900, 50), -200, -200], "-200 in 2 rows"),
        ([*range(18, 80), 999], "999 in 1 row"),
        ([1, 2, 3, 4, 5] * 9 + [98, 99, 99], "98, 99 in 3 rows"),
        (list(range(101, 130)), "ID"),
        ([f"k{i}" for i in range(30)], "ID"),
        ([4.5] * 5, "constant"),
        ([None] * 3, "empty"),
        ([1.0, 2.0, np.inf], "1 infinite value"),
        ([[1], [2]], "cannot use"),
    ],
)
def test_suspects(values, words):
    assert words in described(pl.DataFrame({"v": values}, strict=False), "v")["suspects"]


def test_no_rows():
    assert linmod.describe(linmod.dataset("penguins").head(0))["count"].to_list() == [0] * 8


@given(st.lists(st.integers(-30, 30), max_size=80), st.integers(0, 80))
def test_tallies_merge_to_that_of_the_whole(values, cut):
    column, cut = np.array(values, dtype=float), min(cut, len(values))
    whole, merged = NumberTally.of(column, 0), NumberTally.of(column[:cut], 0) + NumberTally.of(column[cut:], cut)
    assert [(k, seen.times) for k, seen in merged.ends.items()] == [(k, seen.times) for k, seen in whole.ends.items()]
    assert all(merged.ends[k].first == seen.first for k, seen in whole.ends.items() if seen.first is not None)
    assert merged.is_complete == whole.is_complete


def test_the_tails_of_a_long_column_are_those_of_a_full_sort():
    column = np.random.default_rng(0).normal(size=20_000).round(2)
    assert NumberTally.of(column, 5).ends == NumberTally._by_sorting(column, 5).ends


def test_the_command_reports_doubts_instead_of_failing(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("x,g,d\n1,\x1b[31ma,2024-01-02\n2,b,2024-01-04\noops,b,\n4,b,\n")
    code, out, _ = run_cli(capsys, "describe", path)
    assert code == 0 and "4 rows, 3 columns" in out and "'oops' in row 3" in out and "\x1b" not in out
    assert "2024-01-02, 2024-01-02, 2024-01-03" in out
    assert json.loads(run_cli(capsys, "describe", path, "--json", "--na", "oops")[1])[0]["max"] == 4
    with pytest.warns(LinmodWarning, match="oops"):
        assert linmod.dummies(path).columns == ["x", "d", "g_\x1b[31ma", "g_b"]


@pytest.mark.parametrize("missing", ["pairwise", "complete"])
def test_correlations_against_r(missing, tiny_batches):
    air = linmod.read(AIR)
    for data in (AIR, air.lazy(), air.with_columns(pl.col("Temp") + 1.7e12, word=pl.lit("a"))):
        table = linmod.correlations(data, missing=missing)
        assert table["column"].to_list() == air.columns
        assert_close(table.drop("column").to_numpy().ravel(), R[missing], rel=1e-11)


def test_undefined_correlations_and_wrong_columns():
    frame = pd.DataFrame({"a": [1, 2, 4], "same": 0.1, "b": [3, None, None], "g": list("xyz")})
    assert linmod.correlations(frame).loc["a"].isna().tolist() == [False, True, True]
    with pytest.raises(LinmodError, match="'g' is not numeric"):
        linmod.correlations(frame, ["a", "g"])


def test_dummies():
    frame = pl.DataFrame({"g": ["b", "a", None], "n": [10, 9, 10]})
    assert linmod.dummies(frame).to_dict(as_series=False) == {
        "n": [10, 9, 10],
        "g_a": [0, 1, None],
        "g_b": [1, 0, None],
    }
    assert linmod.dummies(frame, "n", drop_first=True).columns == ["g", "n_10"]
    assert_frame_equal(linmod.dummies(frame.lazy()).collect(), linmod.dummies(frame))
    assert linmod.dummies(frame.to_pandas().set_axis(list("xyz"))).loc["x", "g_b"] == 1
    with pytest.raises(LinmodError, match="named g_a"):
        linmod.dummies(frame.rename({"n": "g_a"}))


@pytest.mark.parametrize("rows", [70_000, 70_001, 70_003])
def test_quartiles_of_a_long_column(rows):
    values = np.random.default_rng(rows).normal(size=rows)
    frame = pl.DataFrame({"x": values, "tied": values.round(), "gaps": np.where(values > 1, np.nan, values)})
    found = linmod.describe(frame).select("min", "q1", "median", "q3", "max").to_numpy()
    np.testing.assert_allclose(found, np.nanquantile(frame.to_numpy(), [0, 0.25, 0.5, 0.75, 1], axis=0).T, rtol=1e-14)
