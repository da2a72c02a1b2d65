"""Dask frames and clusters give the answers of a frame in memory."""

import os

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from splits import MODELS, ROWS, as_dask, assert_same, assert_same_model, assert_same_workflow, cut, table, written
from support import run_cli

from linmod import LinmodError, dummies, lm
from linmod.data.cluster import files, graphs
from linmod.data.inputs import as_source, scheduler_source
from linmod.data.source import Source
from linmod.fit import Fit


@settings(max_examples=15)
@given(
    st.lists(st.integers(0, ROWS) | st.sampled_from([0, 1, 100, ROWS - 9, ROWS]), max_size=11),
    st.sampled_from(MODELS),
)
def test_any_partitions_give_the_same_answers(cuts, model):
    formula, options = model
    fit = lm(formula, as_dask(cut(table(), cuts)), id="name", **options)
    assert_same_model(fit, lm(formula, table(), id="name", **options))


def test_tables_are_pandas_and_rows_are_dask_with_the_same_index():
    frame = table().to_pandas().set_index("name").sort_index()
    data = dd.from_pandas(frame, npartitions=4)
    fit, expected = lm("y ~ x + g", data), lm("y ~ x + g", frame)
    assert isinstance(fit.tidy(), pd.DataFrame)
    assert list(fit.left_out()["row"]) == list(expected.left_out()["row"])
    assert isinstance(fit.residuals(), dd.Series)
    assert fit.residuals().divisions == data.divisions
    pd.testing.assert_series_equal(fit.residuals().compute(), expected.residuals(), check_index_type=False)
    assert_same(expected.predict(data), expected.predict(frame))
    source = as_source(data)
    both = source.beside(source.per_row(["x"], lambda batch: {"x2": 2 * batch["x"]})).compute()
    pd.testing.assert_frame_equal(both, data.assign(x2=2 * data["x"]).compute())


def test_a_plain_fit_reads_each_partition_once_and_the_first_twice():
    reads, frames = [], [table().to_pandas()] * 4
    data = dd.from_map(lambda i: reads.append(i) or frames[i], range(4), meta=frames[0].iloc[:0])
    lm("y ~ x", data)
    assert sorted(reads) == [0, 0, 1, 2, 3]


def test_weights_as_values_or_as_a_dask_series():
    data, expected = as_dask(cut(table(), [500, 500, 2300])), lm("y ~ .", table()["y", "x"], weights=table()["w"])
    for weights in (table()["w"].to_numpy(), data["w"]):
        assert_same_model(lm("y ~ x", data, weights=weights), expected)
    with pytest.raises(LinmodError, match="may not line up"):
        lm("y ~ x", data, weights=as_dask([table()])["w"])


def test_categories_that_dask_does_not_know(tmp_path):
    frame = table().to_pandas().astype({"g": pd.CategoricalDtype(["o", "a", "n", "m"])})
    dd.from_pandas(frame, npartitions=3).to_parquet(tmp_path)
    assert_same(lm("y ~ g", dd.read_parquet(tmp_path)).tidy(), lm("y ~ g", frame).tidy())
    found_by_each = as_dask(cut(table(), [50, 2000])).astype({"g": "category"})
    assert_same(lm("y ~ g", found_by_each).tidy(), lm("y ~ g", table()).tidy())


def test_dummies_stay_on_dask():
    assert_same(dummies(as_dask(cut(table(), [50, 2200])), "g"), dummies(table(), "g"))


def test_columns_of_objects():
    frame = table().with_columns(flag=pl.when(pl.col("g").is_not_null()).then("flag"))
    with dask.config.set({"dataframe.convert-string": False}):
        data = dd.from_pandas(frame.to_pandas().astype({"g": object}), npartitions=30)
        assert_same(lm("y ~ g + flag", data).tidy(), lm("y ~ g + flag", frame).tidy())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.drop(columns="x"), "partition 1 .* no column 'x'"),
        (lambda d: d.assign(x="a"), "text in partition 1"),
    ],
)
def test_an_odd_partition_is_named(spoil, message):
    frames = [table().to_pandas(), spoil(table().to_pandas())]
    data = dd.from_map(lambda i: frames[i], range(2), meta=frames[0].iloc[:0], enforce_metadata=False)
    with pytest.raises(LinmodError, match=message):
        lm("y ~ x", data)


def test_a_partition_that_changes_is_refused():
    frames = [part.to_pandas() for part in cut(table(), [2100])]
    fit = lm("y ~ x", dd.from_map(lambda i: frames[i], range(2), meta=frames[0].iloc[:0]))
    frames[1] = frames[1].iloc[::-1]
    for use in (fit.summary, fit.residuals().compute):
        with pytest.raises(LinmodError, match=r"partition 1 .* other rows than in an earlier pass"):
            use()


def test_a_bad_row_is_named_though_no_rows_were_counted():
    frame = table().with_columns(table()["x"].clone().scatter(2590, np.inf))
    with pytest.raises(LinmodError, match="infinite in row 2591"):
        lm("y ~ x", as_dask(cut(frame, [2100, 2200, 2500])))


def shuffled_fit():
    fit = lm("y ~ x + g", dd.from_pandas(table().to_pandas(), npartitions=6).shuffle("time"), id="name")
    expected = lm("y ~ x + g", table(), id="name")
    assert_same(fit.tidy(), expected.tidy())
    assert sorted(fit.left_out()["row"]) == sorted(expected.left_out()["row"])


def test_a_shuffle_runs_once():
    shuffled_fit()


@pytest.fixture(scope="module")
def workers():
    """A real scheduler and two worker processes, on loopback."""
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **options,
    ) as running:
        yield running


@pytest.fixture
def client(workers, monkeypatch):
    def refuse(self, _):
        raise AssertionError(f"a {type(self).__name__} was sent to a worker")

    for holder_of_rows in (Source, Fit):
        monkeypatch.setattr(holder_of_rows, "__reduce_ex__", refuse)
    with Client(workers) as connected:
        connected.wait_for_workers(2)
        yield connected


def test_the_current_client_does_the_work(client, monkeypatch):
    monkeypatch.setattr(graphs, "is_watched", lambda: True)
    here, frames = os.getpid(), [part.to_pandas() for part in cut(table(), [0, 900, 2200])]

    def load(i):
        assert os.getpid() != here
        return frames[i]

    formula, options = MODELS[2]
    fit = lm(formula, dd.from_map(load, range(4), meta=frames[0].iloc[:0]), **options)
    assert_same_model(fit, lm(formula, table(), **options))
    shuffled_fit()


def test_the_whole_workflow_sends_workers_no_rows(client, tmp_path):
    written(cut(table(), [50, 50, 2200]), tmp_path)
    assert_same_workflow(dd.read_parquet(tmp_path), tmp_path)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_workers_read_the_files_that_a_scheduler_is_given(client, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(files, "PARTITION_ROWS", 700)
    source = scheduler_source(client.scheduler.address, written(cut(table(), [0, 900]), tmp_path, suffix))
    with source.client:
        fit = lm("y ~ x * g", source, id="name")
        assert isinstance(fit.tidy(), pl.DataFrame)
        assert_same_model(fit, lm("y ~ x * g", table(), id="name"))
        os.utime(source.paths[1], (1, 1))
        with pytest.raises(LinmodError, match=rf"part-1\.{suffix} has changed"):
            fit.summary()


def test_the_command_prints_the_same_from_a_scheduler(client, tmp_path, capsys):
    command = "fit", written(cut(table(), [0, 900]), tmp_path), "y ~ x * g"
    expected = run_cli(capsys, *command)
    assert expected[0] == 0
    assert run_cli(capsys, *command, "--scheduler", client.scheduler.address)[:2] == expected[:2]


@pytest.mark.parametrize("data", ["mtcars", "-"])
def test_a_scheduler_takes_only_files(data, capsys):
    code, _, error = run_cli(capsys, "fit", data, "mpg ~ wt", "--scheduler", "no-such-scheme://")
    assert code == 1 and "leave out --scheduler" in error


def test_a_scheduler_that_cannot_be_reached(tmp_path):
    with pytest.raises(LinmodError, match="cannot reach a Dask scheduler"):
        scheduler_source("no-such-scheme://", written([table()], tmp_path))


def test_a_worker_that_dies_during_the_fit_changes_nothing(client, tmp_path):
    frames, marker = [part.to_pandas() for part in cut(table(), range(2100, ROWS, 25))], tmp_path / "died"

    def load(i):
        if i == 12 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os._exit(1)
        return frames[i]

    pids = set(client.run(os.getpid).values())
    fit = lm("y ~ x * g", dd.from_map(load, range(len(frames)), meta=frames[0].iloc[:0]))
    assert int(marker.read_text()) in pids
    assert len(pids - {os.getpid()}) == 2
    assert_same(fit.tidy(), lm("y ~ x * g", table()).tidy())
    assert fit.nobs == table()["g"].count()


def test_a_ctrl_c_that_lands_in_a_finalizer_still_stops_the_pass(client, monkeypatch):
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    submit = client.get
    monkeypatch.setattr(Client, "get", lambda _, *given, **options: Interrupted() and submit(*given, **options))
    with pytest.raises(KeyboardInterrupt):
        graphs.map_on_workers(abs, [-1, -2], client=client)


def test_predictions_of_an_aliased_model_stay_on_dask():
    predicted = lm("y ~ x + I(2 * x)", as_dask(cut(table(), [900]))).predict()
    assert isinstance(predicted, dd.Series)
    assert_same(predicted, lm("y ~ x", table()).predict())
