"""The coordinates in the figures are R's numbers."""

from functools import partial

import numpy as np
import pytest
import support
from drawn import band, marks, points, texts
from support import cases, data

import linmod
from linmod import plot

assert_close = partial(support.assert_close, rel=1e-7)


def recorded(kind):
    return [case for case in cases("plots") if case["case"] == kind]


(OTHERS,) = recorded("others")


@pytest.fixture(params=recorded("diagnostics"), ids=lambda case: case["formula"])
def pair(request):
    case = request.param
    model = linmod.lm(case["formula"], data(case["data"]), weights=case["weights"], subset=case["subset"])
    return model, {
        key: np.array(value) if key != "added" and isinstance(value, list) else value for key, value in case.items()
    }


def test_every_row_stands_where_r_puts_it(tiny_batches, pair):
    model, r = pair
    expected = {
        "residuals": (r["fitted"], r["residual"]),
        "qq": (r["normal"], r["standard"]),
        "scale_location": (r["fitted"], np.sqrt(np.abs(r["standard"]))),
        "cooks": (r["row"], r["cooks"]),
        "leverage": (r["hat"], r["standard"]),
        "cooks_leverage": (r["hat"] / (1 - r["hat"]), r["cooks"]),
        "actual": (r["fitted"], r["response"]),
        "studentized": (r["fitted"], r["student"]),
        "order": (r["row"], r["residual"]),
    }
    for kind, (x, y) in expected.items():
        (ax,) = model.plot(kind).axes
        assert_close(points(ax)[0], x)
        assert_close(points(ax)[1], y)
        for values, (low, high) in ((x, ax.get_xlim()), (y, ax.get_ylim())):
            assert low < values.min() and values.max() < high, kind
        assert np.ptp(y) > 0.5 * np.ptp(ax.get_ylim()), f"{kind} wastes its height"


def test_guides_and_smoother(pair):
    model, r = pair
    residuals, _, qq, studentized, leverage, _ = model.plot().axes
    x, y = points(residuals, "smoother")
    # R treats the nearest and farthest thousandth of each window as whole and as nothing.
    np.testing.assert_allclose(y, np.interp(x, r["smooth_x"], r["smooth_y"]), atol=1e-6 * np.ptp(r["residual"]))
    assert_close([x[0], x[-1]], np.sort(r["fitted"])[[2, -3]])
    z, height = points(qq, "reference")
    assert_close(height, r["qq_line"][0] + r["qq_line"][1] * z)
    assert_close([edge[-1] for edge in band(qq)[1:]], r["qq_ends"])
    assert_close([line.get_ydata()[0] for line in marks(studentized, "limit")], [-r["limit"], r["limit"]])
    contours = [line for line in leverage.lines if line.get_gid().startswith("contour")]
    assert contours
    for line in contours:
        hat, standard = line.get_data()
        np.testing.assert_allclose(standard**2 * hat / (r["rank"] * (1 - hat)), float(line.get_gid().split()[1]))


def test_added_variables_and_partial_residuals(tiny_batches, pair):
    model, r = pair
    for ax, added in zip(model.plot("added_variable").axes, r["added"], strict=True):
        assert_close(points(ax)[0], added["x"])
        assert_close(points(ax)[1], added["y"])
        assert_close(points(ax, "slope")[1], added["slope"] * points(ax, "slope")[0])
    for term, partial_residuals in (r["partial"] or {}).items():
        (ax,) = model.plot("partial_residual", terms=term).axes
        x, y = points(ax)
        assert_close(y, partial_residuals)
        if marks(ax, "component"):
            np.testing.assert_allclose(np.interp(x, *points(ax, "component")), y - r["residual"], atol=1e-4)
    assert_close(points(model.plot("predictors").axes[0])[1], r["residual"])


def by_line(ax):
    x, y = points(ax, "estimates")
    return x[np.argsort(y)]


def test_coefficients_and_vifs(pair):
    model, r = pair
    (ax,) = model.plot("coefficients").axes
    assert_close(by_line(ax), r["estimate"][1:])
    intervals = np.array(marks(ax, "intervals")[0].get_segments())[:, :, 0]
    assert_close(intervals[:, 0], r["low"][1:])
    assert_close(intervals[:, 1], r["high"][1:])
    (ax,) = model.plot("vif").axes
    assert_close(by_line(ax), [r["vif"][label.get_text()] for label in ax.get_yticklabels()])
    assert len(by_line(ax)) == len(r["vif"])


@pytest.mark.parametrize("case", recorded("effect"), ids=lambda case: case["formula"])
def test_effects_are_emmeans(case):
    (ax,) = linmod.lm(case["formula"], data(case["data"])).plot("effects", terms=case["x"]).axes
    if bands := marks(ax, "band"):
        estimate = np.concatenate([line.get_ydata()[::25] for line in marks(ax, "fit")])
        low, high = np.hstack([np.array(band(ax, k))[1:, ::25] for k in range(len(bands))])
    else:
        estimate = points(ax, "fit")[1]
        low, high = np.vstack([each.get_segments() for each in marks(ax, "intervals")])[:, :, 1].T
    assert_close(estimate, case["estimate"])
    assert_close(low, case["low"])
    assert_close(high, case["high"])


def test_fit_with_a_prediction_band_and_segments():
    model, cars = linmod.lm("mpg ~ wt", data("mtcars")), data("mtcars")
    (ax,) = model.plot("fit", interval="prediction", level=0.9, segments=True).axes
    assert_close(points(ax)[0], cars["wt"])
    assert_close(band(ax)[1][[0, -1]], OTHERS["prediction"]["low"])
    assert_close(band(ax)[2][[0, -1]], OTHERS["prediction"]["high"])
    ends = np.array(marks(ax, "residuals")[0].get_segments())[:, :, 1]
    assert_close(ends[:, 0], cars["mpg"])
    assert_close(ends[:, 1], model.fitted())


def test_fit_of_a_factor_has_boxes(tiny_batches):
    (ax,) = linmod.lm("hwy ~ class", data("mpg")).plot("fit").axes
    lower, median, upper = np.array(OTHERS["quartiles"]).T
    heights = np.array([path.vertices[:, 1] for path in marks(ax, "boxes")[0].get_paths()])
    assert_close(heights.min(axis=1), lower)
    assert_close(heights.max(axis=1), upper)
    assert_close([segment[0, 1] for segment in marks(ax, "medians")[0].get_segments()], median)
    assert_close(points(ax, "fit")[1], OTHERS["class_means"])


def test_confounder_draws_the_pooled_and_the_within_lines(tiny_batches):
    (ax,) = linmod.lm("bill_depth_mm ~ bill_length_mm", data("penguins")).plot("confounder").axes
    lines = marks(ax, "pooled") + marks(ax, "within")
    for line, (intercept, slope) in zip(lines, [OTHERS["pooled"], *OTHERS["within"]], strict=True):
        assert_close(line.get_ydata(), intercept + slope * line.get_xdata())
    assert ax.get_title().replace("\n", " ") == "The slope of bill_length_mm reverses once species is allowed for"
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["All rows", "Adelie", "Chinstrap", "Gentoo"]


def test_histogram(tiny_batches):
    (ax,) = linmod.lm("sr ~ .", data("savings")).plot("histogram").axes
    corners = np.array([path.vertices[1] for path in marks(ax, "bars")[0].get_paths()])
    assert corners[:, 0].tolist() == list(range(-10, 10, 2))
    assert corners[:, 1].tolist() == OTHERS["bars"]


def test_standardized_coefficients():
    (ax,) = linmod.lm("sr ~ .", data("savings")).plot("coefficients", standardized=True).axes
    assert_close(by_line(ax), OTHERS["betas"])
    assert [text.count("*") for text in texts(ax, "value")] == [2, 0, 0, 1]


def test_selection_follows_step():
    (ax,) = linmod.lm("mpg ~ .", data("mtcars")).step().plot("selection").axes
    assert_close(points(ax, "path")[0], OTHERS["aic"])
    assert [label.get_text().replace("−", "-") for label in ax.get_yticklabels()[1:]] == OTHERS["steps"][1:]


def test_pairs_and_correlogram(tiny_batches):
    names, r = data("penguins").columns[2:6], np.reshape(OTHERS["correlations"], (4, 4))
    (ax,) = plot.correlogram(data("penguins"), names).axes
    assert_close(marks(ax, "cells")[0].get_array().compressed(), r[np.tril_indices(4, -1)])
    (ax,) = plot.pairs(data("penguins"), names).axes
    assert texts(ax, "r") == [f"{each:.2f}".replace("-", "−") for each in r[np.triu_indices(4, 1)]]
    first = marks(ax, "points")[0]
    assert_close(first.get_xydata().ravel(), data("penguins")[names[:2]].drop_nulls().to_numpy().ravel())
    cells = np.floor((first.get_transform() - ax.transData).transform(first.get_xydata()))
    assert np.unique(cells, axis=0).tolist() == [[0, 1]]
    assert sum(path.vertices[1, 1] for path in marks(ax, "bars")[0].get_paths()) == 342
