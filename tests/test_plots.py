"""How figures look and behave: names, text, options, awkward fits, large data and the command."""

import itertools
import logging
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from drawn import marks, points, texts
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from support import assert_close, data, run_cli

import linmod
from linmod import LinmodError, lm, plot
from linmod.cli import plots as command
from linmod.present.plots import KINDS, render
from linmod.present.plots.axes import ShortNumbers
from linmod.views import clouds
from linmod.views.bins import Bins

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::matplotlib.MatplotlibDeprecationWarning")


@pytest.fixture(scope="module")
def savings():
    return lm("sr ~ .", data("savings"))


def assert_legible(figure):
    """No words leave the page, and no name covers another."""
    figure.draw_without_rendering()
    for ax in figure.axes:
        names = [text.get_window_extent() for text in marks(ax, "name")]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(names, 2))
    for box in (artist.get_tightbbox() for artist in [*figure.axes, *figure.texts]):
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)


def test_the_panel_states_findings_and_names_the_same_rows(savings):
    figure, findings = savings.plot(), savings.check()
    checks = ["linearity", "variance", "normality", "outliers", "influence", "collinearity"]
    assert [ax.get_title()[2:] for ax in figure.axes] == [findings[name].headline for name in checks]
    assert "Libya" in figure.axes[4].get_title()
    for ax in figure.axes[:5]:
        assert texts(ax, "name") == ["Libya", "Japan", "Zambia", "Chile"]
    assert_legible(figure)


def test_every_row_can_be_named_or_none():
    model = lm("mpg ~ wt", data("mtcars"))
    figure = model.plot("fit", labels=True)
    assert len(texts(figure.axes[0], "name")) > 25
    assert_legible(figure)
    assert texts(model.plot("residuals", labels=False).axes[0], "name") == []


def test_the_smoother_does_not_bend_for_one_row():
    x, noise = np.r_[np.linspace(0, 1, 40), 3], np.random.default_rng(0).normal(size=41)
    noise[[20, 40]] = 40, -40
    (ax,) = lm("y ~ 1", {"y": noise, "x": x}).plot("order").axes
    assert np.ptp(points(ax, "smoother")[1]) < 1.5


@pytest.mark.parametrize(
    ("formula", "options", "title"),
    [
        ("y ~ x + z", {"terms": "z"}, "y falls with z, all else equal"),
        ("y ~ x + z + poly(u, 2)", {"terms": "u"}, "y falls, then rises with u, all else equal"),
        ("y ~ x + z + w", {"terms": "w"}, "y shows no clear trend along w, all else equal"),
        ("y ~ x + z + g", {"terms": "g"}, "y is highest where g is beta, all else equal"),
        ("I(x + 9 * (g != 'beta')) ~ g", {}, 'I(x + 9 * (g != "beta")) is lowest where g is beta'),
        ("y ~ x * I(u^2) + z", {"terms": "z", "by": "u"}, "y falls with z, all else equal"),
        ("I(y + 9 * x * flag) ~ x * flag", {"terms": "x"}, "How I(y + 9 * x * flag) goes with x depends on flag"),
    ],
)
def test_titles_of_effects(formula, options, title):
    (ax,) = lm(formula, data("mixed")).plot("effects", **options).axes
    assert ax.get_title().replace("\n", " ") == title


def test_lines_by_group_keep_to_their_own_rows():
    penguins = data("penguins")
    (ax,) = lm("body_mass_g ~ flipper_length_mm + species", penguins).plot("fit").axes
    spans = penguins.group_by("species").agg(low=pl.min("flipper_length_mm"), high=pl.max("flipper_length_mm"))
    lines = marks(ax, "fit")
    assert [tuple(line.get_xdata()[[0, -1]]) for line in lines] == spans.sort("species").drop("species").rows()
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in lines]
    assert_close(slopes, slopes[:1] * 3)


def test_users_text_stays_text(caplog):
    rng, x, g = np.random.default_rng(1), "cost in $ per $unit_x, as the respondent reported it <b>", "_группа 東京"
    levels = ["$1 to $5 a day, on average over the whole year", "_hidden", "<5 & 東京\x01"]
    frame = {x: rng.normal(size=40), g: rng.choice(levels, 40), "y$^$": rng.normal(size=40)}
    model = lm("`y$^$` ~ .", frame | {"id": [f"$\\frac{{{i}$" for i in range(40)]}, id="id")
    with caplog.at_level(logging.WARNING):
        for figure in [*map(model.plot, ["diagnostics", "fit", "effects", "coefficients"]), plot.pairs(frame)]:
            assert_legible(figure)
        figure = model.plot("fit", labels=None)
        assert render(figure, "pdf").startswith(b"%PDF")
        written = "\n".join(ElementTree.fromstring(render(figure, "svg")).itertext())
    assert all(text in written for text in ("_hidden", "<5 & 東京", "y$^$", "$\\frac{"))
    assert caplog.records == []


def test_sixty_coefficients():
    rng = np.random.default_rng(2)
    frame = pl.DataFrame({f"x{j}": rng.normal(size=200) for j in range(60)})
    model = lm("y ~ .", frame.with_columns(y=pl.col("x57") + rng.normal(size=200)))
    figure = model.plot("coefficients")
    assert len(figure.axes[0].get_yticklabels()) == 60
    assert_legible(figure)
    figure = model.plot("added_variable", labels=False)
    assert len(figure.axes) == 24 and "x57 | others" in [ax.get_xlabel() for ax in figure.axes]
    assert "24 of 60" in figure.texts[0].get_text()


def _awkward():
    frame = data("mixed").with_columns(
        some=pl.col("w") * (pl.col("k") > 1),
        twice=2 * pl.col("x"),
        alone=pl.int_range(120) == 5,
        day=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(120)),
    )
    return {
        "intercept only": ("y ~ 1", frame, {}, 13),
        "no coefficients": ("y ~ 0 + offset(x)", frame, {}, 9),
        "zero weights, no intercept": ("y ~ 0 + x + offset(z)", frame, {"weights": "some"}, 19),
        "aliased, leverage 1, dates": ("y ~ day + I(2 * as.numeric(day)) + alone", frame, {"frequencies": "count"}, 19),
        "one degree of freedom": ("y ~ x", frame[:3], {}, 19),
        "perfect": ("twice ~ x", frame, {}, 5),
        "one row": ("y ~ 1", frame[:1], {}, 3),
    }


@pytest.mark.parametrize("name", _awkward())
def test_awkward_fits_are_drawn_or_refused(name):
    formula, frame, options, drawable = _awkward()[name]
    model, drawn = lm(formula, frame, **options), 0
    for kind in KINDS:
        try:
            figure = model.plot(kind, **({"by": "g"} if kind == "confounder" else {}))
        except LinmodError:
            continue
        drawn += all(np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all() and ax.get_title() for ax in figure.axes)
    assert drawn == drawable


@pytest.mark.parametrize("kind", ["fit", "added_variable", "effects"])
def test_words_stay_on_a_coarse_page(savings, kind):
    figure = savings.plot(kind)
    figure.set_dpi(72)
    assert all(text.get_window_extent().x1 < figure.bbox.x1 for ax in figure.axes for text in marks(ax, "subtitle"))


def test_ticks_of_neighbouring_pairs_keep_apart():
    figure = plot.pairs(linmod.dataset("penguins"), ["body_mass_g", "year", "bill_depth_mm", "flipper_length_mm"])
    boxes = [label.get_window_extent() for label in marks(figure.axes[0], "tick")]
    assert len(boxes) >= 8 and all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))


def test_a_title_says_when_it_leaves_outliers_aside():
    frame = data("mixed").with_columns(pl.col("y") + 500 * (pl.int_range(120) == 7))
    (ax,) = lm("y ~ x + z", frame).plot("qq").axes
    assert "Judged without 1 outlier" in texts(ax, "subtitle")[0].replace("\n", " ")


def test_partial_residuals_are_not_called_residuals():
    (ax,) = lm("y ~ x + z + g", data("mixed")).plot("partial_residual", terms="g").axes
    assert ax.get_title() == "Partial residuals by g"


def test_steps_of_a_large_criterion_can_be_told_apart():
    frame = pl.DataFrame(np.random.default_rng(1).normal(size=(50_000, 4)), schema=list("yabc"))
    values = texts(lm("y ~ .", frame).step().plot("selection").axes[0], "value")
    assert len(set(values)) == len(values) > 1 and all("." in value for value in values)


def test_the_heading_leaves_out_subtracted_columns():
    assert (
        lm("sr ~ . - dpi", linmod.dataset("savings")).plot().texts[0].get_text() == "sr ~ pop15 + pop75 + ddpi (n = 50)"
    )


def test_long_ticks_stay_on_the_page():
    assert_legible(lm("y ~ time", data("mixed").with_columns(time=1.7e9 + pl.col("u"))).plot("fit"))


def test_rows_that_cannot_be_drawn_are_counted():
    frame = data("mixed").with_columns(alone=pl.int_range(120) == 5)
    (ax,) = lm("y ~ x + alone", frame).plot("leverage").axes
    assert points(ax).shape == (2, 119)
    assert "Not shown: 1 row" in texts(ax, "subtitle")[0].replace("\n", " ")


def test_frequencies_are_repeated_rows():
    frame = data("mixed")[:30]
    counted = lm("y ~ x", frame, frequencies="count")
    repeated = lm("y ~ x", frame[np.repeat(np.arange(30), frame["count"])])
    for kind, gid in (("residuals", "smoother"), ("qq", "reference")):
        (x, y), (at, expected) = (points(model.plot(kind).axes[0], gid) for model in (counted, repeated))
        assert_close(y, np.interp(x, at, expected))
    bars = [marks(model.plot("histogram").axes[0], "bars")[0].get_paths() for model in (counted, repeated)]
    assert [path.vertices[1, 1] for path in bars[0]] == [path.vertices[1, 1] for path in bars[1]]


def test_a_saved_model_draws_what_needs_no_rows(savings, tmp_path):
    savings.plot()
    savings.save(tmp_path / "model.json")
    loaded = linmod.load(tmp_path / "model.json")
    for kind in ("coefficients", "effects", "vif"):
        assert render(loaded.plot(kind), dpi=30) == render(savings.plot(kind), dpi=30)
    with pytest.raises(LinmodError, match="saved model"):
        loaded.plot()


@pytest.fixture(scope="module")
def large():
    rng, n = np.random.default_rng(3), 150_000
    x, g = rng.normal(size=n), rng.integers(0, 3, n)
    y = x + 0.3 * x**2 + g + rng.normal(size=n)
    y[77_777] += 12
    return pl.DataFrame({"y": y, "x": x, "g": np.array(["a", "b", "c"])[g]})


def test_large_data_is_density_with_its_extremes_on_top(large):
    model = lm("y ~ x + g", large)
    fitted, residuals = model.fitted().to_numpy(), model.residuals().to_numpy()
    (ax,) = model.plot("residuals").axes
    x, y = points(ax)
    assert len(x) < 110 and "77778" in texts(ax, "name")
    assert_close(np.sort(y)[-25:], np.sort(residuals)[-25:])
    assert_close(np.sort(x)[:25], np.sort(fitted)[:25])
    (image,) = marks(ax, "density")
    shades, extent = image.get_array()[..., 3], np.reshape(image.get_extent(), (2, 2))
    counts = np.histogram2d(residuals, fitted, shades.shape, extent[::-1])[0]
    assert ((shades > 0) == (counts > 0)).all()
    assert len(render(ax.figure, "svg")) < 150_000


def test_large_data_has_the_quantiles_and_trend_of_its_rows(large, monkeypatch):
    def drawn():
        model = lm("y ~ x + g", large[:60_000])
        return [model.plot(kind, **more).axes[0] for kind, more in (("qq", {}), ("residuals", {}), ("fit", {"x": "g"}))]

    qq, residuals, boxes = drawn()
    monkeypatch.setattr(clouds, "MOST_POINTS", 60_000)
    exact_qq, exact_residuals, exact_boxes = drawn()
    z, heights = np.sort(points(exact_qq))
    for gid in ("points", "quantiles"):
        np.testing.assert_allclose(points(qq, gid)[1], np.interp(points(qq, gid)[0], z, heights), atol=0.01)
    x, y = points(residuals, "smoother")
    np.testing.assert_allclose(y, np.interp(x, *points(exact_residuals, "smoother")), atol=0.02)
    medians = [np.array(marks(ax, "medians")[0].get_segments()) for ax in (boxes, exact_boxes)]
    np.testing.assert_allclose(*medians, atol=0.01)


def test_lazy_and_dask_frames_draw_the_same(large):
    dd = pytest.importorskip("dask.dataframe")
    frame = large[:20_000]
    sources = frame, frame.lazy(), dd.from_pandas(frame.to_pandas(), npartitions=3)
    for kind in ("leverage", "fit"):
        first, *others = (lm("y ~ x + g", source).plot(kind).axes[0] for source in sources)
        for ax in others:
            assert_close(points(ax).ravel(), points(first).ravel())
            assert (marks(ax, "density")[0].get_array() == marks(first, "density")[0].get_array()).all()


numbers = st.floats(-1e100, 1e100) | st.integers(-5, 5).map(float) | st.floats(1.7e9, 1.7e9 + 1)


@given(st.lists(st.tuples(numbers, numbers), min_size=2, max_size=30), st.integers(1, 29))
def test_bins_do_not_depend_on_the_batches(rows, cut):
    x, y = np.array(rows).T
    cut, whole = min(cut, len(x) - 1), Bins.of(x, y, None, (16, 8))
    merged = Bins.of(x[:cut], y[:cut], None, (16, 8)) + Bins.of(x[cut:], y[cut:], None, (16, 8))
    assert (merged.x, merged.y, merged.counts.tolist()) == (whole.x, whole.y, whole.counts.tolist())
    assert whole.counts.sum() == len(x) and whole.x.size <= 16 and whole.y.size <= 8


@given(st.integers(-3000, 3000), st.sampled_from([1, 2, 5]), st.integers(-30, 30))
def test_tick_labels_give_back_their_values(start, step, power):
    values = [(start + k) * step * 10.0**power for k in range(5)]
    units = {"−": "-", ",": "", "k": "e3", "M": "e6", "B": "e9"}
    assert_close([float(text.translate(str.maketrans(units))) for text in ShortNumbers().format_ticks(values)], values)


def test_drawing_into_given_axes(savings):
    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    assert savings.plot("qq", ax=left) is savings.plot("effects", terms="ddpi", ax=right) is figure
    assert points(left).shape == (2, 50) and marks(right, "band")
    assert_legible(figure)


def test_figures_display_and_repeat(savings):
    figure = savings.plot("qq")
    assert isinstance(figure, Figure) and figure._repr_png_()[0].startswith(b"\x89PNG")
    assert render(figure, "svg") == render(savings.plot("qq"), "svg")
    assert points(pickle.loads(pickle.dumps(figure)).axes[0]).shape == (2, 50)
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black", "figure.autolayout": True}):
        assert_legible(savings.plot("qq"))


def _pixels(figure):
    figure.canvas.draw()
    return np.array(figure.canvas.buffer_rgba())


def test_ticks_look_the_same_once_they_are_asked_for_and_can_be_restyled(savings):
    figure = savings.plot("residuals")
    (ax,), stamped = figure.axes, _pixels(figure)
    labels = ax.get_xticklabels() + ax.get_yticklabels()
    assert (_pixels(figure) == stamped).all()
    labels[1].set_color("#FF00FF")
    assert 0 < (_pixels(figure) != stamped).any(axis=2).sum() < 200


def test_a_new_title_stands_above_the_subtitle(savings):
    (ax,) = savings.plot("qq").axes
    assert ax.set_title("Mine", size=9).get_window_extent().y0 >= marks(ax, "subtitle")[0].get_window_extent().y1
    assert ax.get_title() == "Mine"


def test_a_legend_reads_row_by_row():
    figure = lm("hwy ~ displ + class", data("mpg")).plot("fit")
    figure.draw_without_rendering()
    entries = {text.get_text(): text.get_window_extent() for text in figure.axes[0].get_legend().get_texts()}
    assert sorted(entries, key=lambda name: (-round(entries[name].y0 / 8), entries[name].x0)) == sorted(entries)


def test_wide_ticks_keep_apart():
    figure = lm("I(mpg / 1e5) ~ .", data("mtcars")).step().plot("selection")
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert all(right.x0 - left.x1 > 10 for left, right in itertools.pairwise(boxes))


def test_command_takes_dates(capsys, tmp_path):
    data("mixed").with_columns(day=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(120))).write_csv(
        tmp_path / "d.csv"
    )
    arguments = "y ~ x * day", "--kind", "fit", "--at", "day=2020-02-01,2020-03-01", "-o", tmp_path / "a.svg"
    assert run_cli(capsys, "plot", tmp_path / "d.csv", *arguments)[0] == 0
    assert "2020-03-01" in (tmp_path / "a.svg").read_text("utf-8")


def test_nothing_global_changes():
    script = """
import sys, linmod, linmod.plot
assert "matplotlib" not in sys.modules
import matplotlib
before = dict(dict.items(matplotlib.rcParams))
figure = linmod.lm("mpg ~ wt", linmod.dataset("mtcars")).plot("fit")
figure._repr_png_()
assert dict(dict.items(matplotlib.rcParams)) == before and "matplotlib.pyplot" not in sys.modules
matplotlib.use("template")
figure.show()
assert sys.modules["matplotlib.pyplot"].gcf() is figure
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("resids", {}, "Did you mean 'residuals'"),
        ("qq", {"colour": "red"}, "no option 'colour'"),
        ("qq", {"labels": "all"}, "True, False or None"),
        ("qq", {"ax": 3}, "plain axes"),
        ("diagnostics", {"ax": Figure().subplots()}, "holds one panel"),
        ("diagnostics", {"columns": 0}, "whole number"),
        ("effects", {"terms": "pop"}, "Did you mean 'pop"),
        ("effects", {"terms": []}, "list of names"),
        ("fit", {"interval": "credible"}, "confidence, prediction"),
        ("fit", {"level": 95}, "between 0 and 1"),
        ("fit", {"x": "sr"}, "no predictor 'sr'"),
        ("confounder", {}, "name it with by"),
        ("selection", {}, r"step\(\)"),
    ],
)
def test_bad_requests(savings, kind, options, message):
    with pytest.raises(LinmodError, match=message):
        savings.plot(kind, **options)


def test_plots_of_awkward_data():
    frame = {"a": [1.0, 2, None, 4], "flat": [3, 3, 3, 3], "empty": [np.nan] * 4, "flag": [True, False, True, True]}
    assert texts(plot.pairs(frame).axes[0], "r").count("none") == 5
    assert_legible(plot.correlogram(frame))
    with pytest.raises(LinmodError, match="from 2 to 15"):
        plot.pairs(data("iris"), ["Sepal.Length"])


@pytest.mark.parametrize(
    ("name", "start", "arguments"),
    [
        ("a.png", b"\x89PNG", ["savings", "sr ~ .", "--dpi", "40", "--across", "2"]),
        ("a.svg", b"<?xml", ["mtcars", "mpg ~ wt * hp", "--kind", "fit", "--at", "hp=100,200", "--names", "all"]),
        ("a.pdf", b"%PDF", ["mtcars", "mpg ~ .", "--kind", "selection"]),
        ("a.png", b"\x89PNG", ["iris", "--kind", "pairs", "--term", "Sepal.Width", "--term", "Petal.Width"]),
    ],
)
def test_command(capsys, tmp_path, name, start, arguments):
    assert run_cli(capsys, "plot", *arguments, "-o", tmp_path / name)[0] == 0
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("a.jpg", ["mpg ~ wt"], ".png, .svg or .pdf"),
        ("a.png", [], "needs a formula"),
        ("a.png", ["mpg ~ wt", "--kind", "pairs"], "takes no formula"),
        (
            "a.png",
            ["mpg ~ wt", "--kind", "qq", "--segments"],
            "--kind qq, which takes --names",
        ),
        ("a.png", ["mpg ~ wt", "--kind", "vif", "--names", "all"], "--names does not go"),
        ("a.png", ["--kind", "pair"], "Did you mean 'pairs'"),
        ("a.png", ["mpg ~ wt", "--across", "0"], "--across must be"),
        ("a.png", ["mpg ~ wt", "--dpi", "5000"], "--dpi must be"),
    ],
)
def test_command_refuses(capsys, tmp_path, name, arguments, message):
    status, _, errors = run_cli(capsys, "plot", "mtcars", *arguments, "-o", tmp_path / name)
    assert status == 1 and message in errors and list(tmp_path.iterdir()) == []


def test_the_help_names_every_kind():
    assert set(KINDS) <= set(command.KINDS_HELP.replace(",", "").split())
