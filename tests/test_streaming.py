"""Files and LazyFrames that are never in memory together give the answers of a frame that is."""

import gc
import io
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import types
from itertools import count
from operator import add
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from splits import MODELS, ROWS, assert_same, assert_same_model, assert_same_workflow, cut, table, written
from support import run_cli

from linmod import LinmodError, LinmodWarning, lm
from linmod.data import paths
from linmod.data.inputs import as_source
from linmod.data.streaming import lazy_frames, local, pieces, progress, scans
from linmod.data.streaming.digests import Digest
from linmod.data.streaming.local import StreamedSource


def stream_everything(patch, batch_rows=400):
    patch.setattr(paths, "WHOLE_BYTES", 0)
    patch.setattr(lazy_frames, "COLLECTED_CELLS", 0)
    patch.setattr(lazy_frames, "HELD_BYTES", 1000)
    patch.setattr(local, "pieces_of", lambda frames, _: pieces.pieces_of(frames, batch_rows))


@pytest.fixture
def streaming(monkeypatch):
    stream_everything(monkeypatch)


@settings(max_examples=25)
@given(
    st.lists(st.integers(0, ROWS) | st.sampled_from([0, 1, 100, ROWS - 9, ROWS]), max_size=6),
    st.integers(60, ROWS),
    st.sampled_from(MODELS),
    st.sampled_from(["parquet", "csv", "lazy"]),
)
def test_any_split_gives_the_same_answers(cuts, batch_rows, model, kind):
    formula, options = model
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        stream_everything(patch, batch_rows)
        parts = cut(table(), cuts)
        data = pl.concat([part.lazy() for part in parts]) if kind == "lazy" else written(parts, Path(folder), kind)
        fit = lm(formula, data, id="name", **options)
        assert isinstance(fit._fit.source, StreamedSource)
        assert_same_model(fit, lm(formula, table(), id="name", **options))


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_the_whole_workflow(tmp_path, streaming, suffix):
    assert_same_workflow(written(cut(table(), [50, 50, 2200]), tmp_path, suffix), tmp_path)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=8), st.integers(1, 30))
def test_pieces_cover_the_rows_once_and_in_order(sizes, most):
    frame = pl.DataFrame({"i": np.arange(sum(sizes))})
    found = list(pieces.pieces_of(cut(frame, np.cumsum(sizes)[:-1].tolist()), most))
    assert pl.concat(piece.frame for piece in found).equals(frame)
    for piece in found:
        assert piece.frame.height <= most
        assert piece.frame["i"].to_list() == list(range(piece.start, piece.start + piece.frame.height))


@given(st.lists(st.integers(0, 200), max_size=5), st.integers(100, 198))
def test_a_digest_ignores_the_split_but_not_the_order(cuts, row):
    frame = table()[:200]
    whole = Digest.of(frame)
    assert sum(map(Digest.of, cut(frame, cuts)), Digest(0, {})) == whole
    order = np.arange(200)
    order[[row, row + 1]] = row + 1, row
    assert "'name'" in Digest.of(frame[order]).change_since(whole)


def test_a_digest_sees_changes_that_a_plain_sum_would_not():
    values = np.tile([1.0, 2.0], 1 << 17)
    values[: 1 << 17] *= 2
    variants = [values, -values, np.roll(values, 1 << 17), values[::-1]]
    assert len({Digest.of(pl.DataFrame({"x": each})).columns["x"] for each in variants}) == len(variants)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_small_files_are_read_whole_in_natural_order(tmp_path, suffix):
    pattern = written(cut(table(), range(0, ROWS, 200)), tmp_path, suffix)
    fit = lm("y ~ x * g", pattern)
    assert isinstance(fit.residuals(), pl.Series)
    assert len(fit._fit.source.paths) == 14
    assert_same_model(fit, lm("y ~ x * g", table()))


def test_parquet_that_packs_many_cells_into_few_bytes_is_streamed(tmp_path, monkeypatch):
    table().write_parquet(tmp_path / "d[1].parquet")
    assert isinstance(lm("y ~ x", tmp_path / "d[1].parquet").fitted(), pl.Series)
    monkeypatch.setattr(paths, "WHOLE_CELLS", ROWS)
    assert isinstance(lm("y ~ x", tmp_path / "d[1].parquet").fitted(), pl.LazyFrame)


@pytest.mark.parametrize("limit", [0, 10**9])
def test_a_partitioned_folder_has_its_folders_columns(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(paths, "WHOLE_BYTES", limit)
    for (k, g), part in table().partition_by("k", "g", as_dict=True, include_key=False).items():
        (folder := tmp_path / f"k={k}" / f"g={g or '__HIVE_DEFAULT_PARTITION__'}").mkdir(parents=True)
        part.write_parquet(folder / "0.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_same(lm("y ~ x + k + g", tmp_path).tidy(), lm("y ~ x + k + g", table()).tidy())


@pytest.mark.parametrize("limit", [0, 10**9])
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
class TestShards:
    @pytest.fixture(autouse=True)
    def _limit(self, monkeypatch, limit):
        monkeypatch.setattr(paths, "WHOLE_BYTES", limit)

    def test_other_columns_are_named(self, tmp_path, suffix):
        parts = cut(table(), [1000, 2000])
        parts[1] = parts[1].rename({"w": "weight"})
        with pytest.raises(
            LinmodError, match=rf"part-1\.{suffix} has other columns .* lacks 'w' and also has 'weight'"
        ):
            lm("y ~ x", written(parts, tmp_path, suffix))

    def test_text_for_numbers_is_named(self, tmp_path, suffix):
        parts = cut(table(), [1000, 2500])
        parts[2] = parts[2].with_columns(x="name")
        pattern = written(parts, tmp_path, suffix)
        with pytest.raises(LinmodError, match=rf"'x' holds text in .*part-2\.{suffix}, but numbers"):
            lm("y ~ x", pattern)
        assert lm("y ~ z", pattern).nobs == table()["z"].count()

    def test_column_order_and_number_type_may_differ(self, tmp_path, suffix):
        parts = cut(table(), [2100])
        parts = [parts[0].with_columns(pl.col("x").cast(pl.Int32)), parts[1].select(reversed(table().columns))]
        whole = pl.concat(parts, how="diagonal_relaxed")
        assert_same_model(lm("y ~ x + g", written(parts, tmp_path, suffix)), lm("y ~ x + g", whole))

    def test_no_rows(self, tmp_path, suffix):
        with pytest.raises(LinmodError, match="no rows"):
            lm("y ~ x", written([table().clear()] * 2, tmp_path, suffix))


def test_bad_paths(tmp_path, streaming):
    with pytest.raises(LinmodError, match="no file matches"):
        lm("y ~ x", tmp_path / "*.parquet")
    with pytest.raises(LinmodError, match="no Parquet files"):
        lm("y ~ x", tmp_path)
    pattern = written(cut(table(), [5]), tmp_path)
    (tmp_path / "part-1.parquet").write_bytes((tmp_path / "part-1.parquet").read_bytes()[:5000])
    with pytest.raises(LinmodError, match=r"cannot read .*part-1\.parquet"):
        lm("y ~ x", pattern)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_file_that_changes_is_named(tmp_path, streaming, suffix):
    parts = cut(table(), [1000])
    fit = lm("y ~ x", written(parts, tmp_path, suffix))
    residuals = fit.residuals()
    getattr(parts[1].reverse(), f"write_{suffix}")(tmp_path / f"part-1.{suffix}")
    for use in (fit.summary, residuals.collect):
        with pytest.raises(LinmodError, match=rf"part-1\.{suffix} has changed"):
            use()
    (tmp_path / f"part-0.{suffix}").unlink()
    with pytest.raises(LinmodError, match=rf"part-0\.{suffix} has been removed"):
        fit.summary()
    assert fit.tidy().height == 2


def test_a_file_that_changes_during_a_pass_is_named(tmp_path, streaming):
    source = as_source(written([table()], tmp_path))
    with pytest.raises(LinmodError, match=r"part-0\.parquet has changed"):
        source.fold(["x"], lambda batch: os.utime(source.paths[0], (1, 1)), lambda a, b: None)


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.head(ROWS - 1),
        lambda d: d.reverse(),
        lambda d: d.with_columns(d["x"].clone().scatter(ROWS - 1, 0.0)),
        lambda d: d.with_columns(d["g"].clone().scatter(ROWS - 1, "m")),
    ],
)
def test_a_lazyframe_whose_rows_change_is_refused(tmp_path, streaming, change):
    frames = [table()]
    query = pl.defer(lambda: frames[-1], schema=table().schema)
    fit = lm("y ~ x + g", query)
    frames.append(change(table()))
    with pytest.raises(LinmodError, match="other rows than in an earlier pass"):
        fit.summary()


def test_ids_that_may_not_line_up_are_refused(streaming):
    frames = [table()]
    fit = lm("y ~ z", pl.defer(lambda: frames[-1], schema=table().schema), id="name")
    frames.append(pl.concat([table()[:2400], table()[2400:].reverse()]))
    with pytest.raises(LinmodError, match="another order"):
        fit._fit.ids(np.array([2500]))


@pytest.mark.parametrize("held", [1000, 10**9])
def test_a_query_of_no_fixed_order_runs_once(streaming, monkeypatch, tmp_path, held):
    monkeypatch.setattr(lazy_frames, "HELD_BYTES", held)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    runs = count()
    shuffled = pl.defer(lambda: table().sample(fraction=1, shuffle=True, seed=next(runs)), schema=table().schema)
    extra = table().lazy().group_by("k").agg(mean=pl.col("x").mean())
    query = pl.concat([shuffled.join(extra, on="k"), shuffled.clear().join(extra, on="k")]).pipe(
        lambda joined: pl.concat([joined, table().lazy().join(extra, on="k")])
    )
    fit, expected = lm("y ~ z + g + mean", query, id="name"), lm("y ~ z + g + mean", query.collect(), id="name")
    assert_same(fit.left_out().sort("row"), expected.left_out().sort("row"))
    assert_same(fit.tidy(), expected.tidy())
    assert fit.residuals().collect().equals(fit.residuals().collect())
    assert len(list(tmp_path.iterdir())) == (held == 1000)
    del fit
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_small_lazyframe_gives_lazy_rows_too():
    fit = lm("y ~ x", table().lazy())
    assert isinstance(fit.residuals(), pl.LazyFrame)
    assert isinstance(fit.predict(table()), pl.Series)
    assert_same_model(fit, lm("y ~ x", table()))


def test_a_fault_in_a_column_matters_only_if_it_is_used():
    query = table().lazy().with_columns(bad=pl.col("name").cast(pl.Int64))
    assert lm("y ~ x", query).nobs == ROWS
    with pytest.raises(LinmodError, match="cannot read the LazyFrame"):
        lm("y ~ bad", query)


def test_lazy_results_take_filters_slices_and_sinks(tmp_path, streaming):
    fit = lm("y ~ x + g", written(cut(table(), [900]), tmp_path))
    result, expected = fit.predict(interval="confidence"), lm("y ~ x + g", table()).predict(interval="confidence")
    for use in (
        lambda d: d.head(450).filter(pl.col("fit") > 50).select("upper"),
        lambda d: d.filter(pl.col("fit") > 50).head(450),
        lambda d: d.tail(3),
        lambda d: d.select(pl.len()),
    ):
        assert_same(use(result), use(expected))
    result.sink_parquet(tmp_path / "out.parquet")
    assert_same(pl.read_parquet(tmp_path / "out.parquet"), expected)


def test_results_stand_beside_the_data(tmp_path, streaming):
    source = as_source(written(cut(table(), [900]), tmp_path))
    doubled = source.per_row(["x"], lambda batch: {"x2": 2 * batch["x"]})
    expected = table().with_columns(x2=2 * pl.col("x"))
    for added in (doubled, doubled.select("x2"), doubled.collect()):
        assert_same(source.beside(added), expected)


def test_a_column_with_a_late_word_is_copied_as_text(tmp_path, streaming):
    notes = pl.col("z").round(3).cast(pl.String)
    frame = table().with_columns(note=pl.when(pl.int_range(ROWS) < ROWS - 500).then(notes).otherwise(pl.lit("ask")))
    source = as_source(written([frame], tmp_path, "csv"))
    both = source.beside(source.per_row(["k"], lambda batch: {"k2": 2 * batch["k"]}))
    assert_same(both, frame.with_columns(k2=2 * pl.col("k")))


def test_values_for_each_row_and_rows_by_position(streaming):
    weights = table()["w"].to_numpy()
    assert_same_model(lm("y ~ x", table().lazy(), weights=weights), lm("y ~ x", table(), weights="w"))
    with pytest.raises(LinmodError, match="weights has 5 values but the data has 2,600 rows"):
        lm("y ~ x", table().lazy(), weights=weights[:5])
    places = np.array([2599, 0, 1300, 0])
    assert as_source(table().lazy()).take(["g", "name"], places).equals(table().select("g", "name")[places])


@pytest.mark.parametrize("places", [[], [3, 0, 3], [2047, 2048]])
def test_rows_at_the_top_or_none(tmp_path, streaming, places):
    source, places = as_source(written(cut(table(), [900]), tmp_path)), np.array(places, dtype=int)
    assert source.take(["g", "x"], places).equals(table().select("g", "x")[places])
    assert source.take([], places).is_empty()


def test_a_bad_row_is_named_by_its_id(streaming):
    frame = table().with_columns(table()["x"].clone().scatter(2500, np.inf))
    with pytest.raises(LinmodError, match="infinite in row r2500"):
        lm("y ~ x", frame.lazy(), id="name")


def test_a_streamed_model_can_be_pickled(tmp_path, streaming):
    fit = lm("y ~ x + g", written(cut(table(), [900]), tmp_path))
    assert_same_model(pickle.loads(pickle.dumps(fit)), fit)


def test_the_command_prints_the_same_summary(tmp_path, capsys, monkeypatch):
    pattern = written(cut(table(), [900]), tmp_path)
    whole = run_cli(capsys, "fit", pattern, "y ~ x + g")
    stream_everything(monkeypatch)
    assert run_cli(capsys, "fit", pattern, "y ~ x + g") == whole
    assert whole[0] == 0


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_progress_shows_only_to_someone_watching(tmp_path, streaming, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    pattern = written([table()], tmp_path)
    lm("y ~ x", pattern)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys, "stderr", Terminal())
    lm("y ~ x", pattern)
    assert "of 2,600 rows" in sys.stderr.getvalue()


def test_progress_in_a_notebook_is_cleared(tmp_path, streaming, monkeypatch):
    shown = []

    def display(bundle, **_):
        shown.append(bundle["text/html"])
        return types.SimpleNamespace(update=display)

    shell, module = types.SimpleNamespace(kernel=None), types.SimpleNamespace(display=display)
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell, display=module))
    monkeypatch.setattr(progress, "PATIENCE", 0)
    lm("y ~ x", written([table()], tmp_path))
    assert 'max="2600"' in shown[0]
    assert shown[-1] == ""


def test_an_interrupt_stops_the_pass_and_its_threads(tmp_path, streaming):
    source, before, calls = as_source(written([table()] * 10, tmp_path)), threading.active_count(), count()

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        source.fold(["x"], lambda batch: next(calls), interrupt)
    assert threading.active_count() == before
    assert source.fold(["x"], lambda batch: batch.size, add) == 10 * ROWS


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_ends_a_long_pass(tmp_path):
    pl.DataFrame({"x": np.arange(1e6)}).write_parquet(tmp_path / "d.parquet")
    script = f"""
import polars as pl, signal
from linmod.data.inputs import as_source
signal.signal(signal.SIGINT, signal.default_int_handler)
source = as_source(pl.scan_parquet([{str(tmp_path / "d.parquet")!r}] * 20_000))
try:
    source.fold(["x"], lambda batch: batch.start or print("begun", flush=True), lambda a, b: None)
except KeyboardInterrupt:
    print("stopped")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"begun\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30) == (b"stopped\n", b"")
        finally:
            process.kill()


@pytest.mark.parametrize("kind", ["files", "lazy", "computed"])
def test_large_row_groups_are_read_one_by_one(tmp_path, streaming, monkeypatch, kind):
    monkeypatch.setattr(scans, "LARGE_GROUP", 100)
    heights = []
    monkeypatch.setattr(scans, "_one_ahead", lambda frames: (heights.append(len(each)) or each for each in frames))
    for i, part in enumerate(cut(table(), [0, 1500])):
        part.to_pandas().to_parquet(tmp_path / f"{i}.parquet", row_group_size=700)
    data = tmp_path if kind == "files" else pl.scan_parquet(tmp_path / "[12].parquet")
    data = data.with_columns(pl.col("y") * 1) if kind == "computed" else data
    assert_same_model(lm("y ~ x * g", data), lm("y ~ x * g", table()))
    assert heights[-5:] == [700, 700, 100, 700, 400]


@pytest.mark.parametrize("limit", [0, 10**9])
@pytest.mark.parametrize("suffix", ["parquet", "csv", "ipc"])
def test_read_options_apply_to_every_file(tmp_path, monkeypatch, limit, suffix):
    monkeypatch.setattr(paths, "WHOLE_BYTES", limit)
    source = as_source(written(cut(table(), [900]), tmp_path, suffix), na={"k": [3]})
    assert lm("y ~ k", source).nobs == (table()["k"] < 3).sum()
    assert list(source.read_options) == ["na"]


@pytest.mark.parametrize("limit", [0, 10**9])
def test_codes_keep_their_zeros_where_they_are_shown(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(paths, "WHOLE_BYTES", limit)
    frame = table().with_columns(name=pl.int_range(ROWS).cast(pl.String).str.zfill(4))
    pattern = written(cut(frame, [1200]), tmp_path, "csv")
    assert_same(lm("y ~ z", pattern, id="name").left_out(), lm("y ~ z", frame, id="name").left_out())
    source = as_source(pattern)
    both = source.beside(source.per_row(["k"], lambda batch: {"k2": 2 * batch["k"]}))
    assert_same(both, frame.with_columns(k2=2 * pl.col("k")))


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_the_predict_command_streams_to_its_output(tmp_path, streaming, capsys, suffix):
    fit = lm("y ~ x + g", table())
    fit.save(tmp_path / "model.json")
    pattern = written(cut(table(), [900]), tmp_path, suffix)
    assert run_cli(capsys, "predict", tmp_path / "model.json", pattern, "-o", tmp_path / "out.parquet")[0] == 0
    assert_same(pl.read_parquet(tmp_path / "out.parquet"), table().with_columns(fit=fit.predict(table())))


def test_lazy_predictions_warn_of_rows_that_cannot_be_determined(streaming):
    fit = lm("y ~ x + twice", table().with_columns(twice=2 * pl.col("x")))
    new = table().with_columns(twice=2 * pl.col("x") + (pl.col("g") == "a").fill_null(False))
    with pytest.warns(LinmodWarning, match="null for 9 rows"):
        predicted = fit.predict(new.lazy())
    assert predicted.collect()["fit"].null_count() == 9
