"""Digits on hard problems, against exact rational arithmetic on the same doubles."""

import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linmod import LinmodError, lm
from linmod.solver import solve


def exact_fit(matrix, response, weights=None):
    """The coefficients and standard errors, by Gauss-Jordan elimination on fractions."""
    rows, width = matrix.shape
    table = np.array([[Fraction(value) for value in row] for row in np.column_stack([matrix, response])])
    weighted = table if weights is None else table * np.array([Fraction(weight) for weight in weights])[:, None]
    cross = table.T @ weighted
    work = np.hstack([cross[:width], np.eye(width, dtype=int).astype(object)])
    for j in range(width):
        work[j] /= work[j, j]
        for k in set(range(width)) - {j}:
            work[k] -= work[k, j] * work[j]
    variance = (cross[-1, -1] - cross[-1, :-1] @ work[:, width]) / (rows - width)
    return work[:, width].astype(float), np.sqrt((variance * work[:, width + 1 :].diagonal()).astype(float))


def digits(actual, exact):
    worst = np.max(np.abs(np.asarray(actual) - exact) / np.where(exact == 0, 1, np.abs(exact)))
    return -math.log10(max(worst, 1e-16))


def correct_digits(formula, columns, weights=None):
    fit = lm(formula, columns, weights=weights)
    estimates, errors = exact_fit(fit.model_matrix().to_numpy(), columns["y"], weights)
    return digits(fit.tidy()["estimate"], estimates), digits(fit.tidy()["std_error"], errors)


RANDOM = np.random.default_rng(0)
NOISE, OTHER, THIRD = RANDOM.normal(size=(3, 60))
STEPS = np.arange(60.0)
QUINTIC = np.polyval(np.ones(6), STEPS / 3)
HARD = {
    "exact quintic": ("y ~ poly(x, 5, raw = TRUE)", {"x": STEPS, "y": np.polyval(np.ones(6), STEPS)}, 14, 10),
    "noisy quintic": ("y ~ poly(x, 5, raw = TRUE)", {"x": STEPS / 3, "y": QUINTIC + 1e7 * NOISE}, 13, 11),
    "degree ten": ("y ~ poly(x, 10, raw = TRUE)", {"x": -3 - STEPS / 10, "y": np.sin(STEPS / 9) + NOISE / 100}, 10, 6),
    "timestamps": ("y ~ x", {"x": 1.7e9 + STEPS, "y": STEPS + NOISE}, 14, 13),
    "timestamps, no intercept": ("y ~ 0 + z + x", {"x": 1.7e9 + STEPS, "z": np.ones(60), "y": STEPS + NOISE}, 13, 7),
    "large response": ("y ~ x", {"x": OTHER, "y": 1e12 + OTHER + NOISE}, 13, 13),
    "nearly perfect": ("y ~ x + z", {"x": OTHER, "z": THIRD, "y": 3 + OTHER - THIRD + 1e-11 * NOISE}, 14, 11),
    "nearly collinear": ("y ~ x + z", {"x": OTHER, "z": OTHER + 1e-9 * THIRD, "y": OTHER + NOISE}, 12, 6),
    "years by group": ("y ~ x * g", {"x": 2000 + OTHER, "g": list("abcdef") * 10, "y": OTHER + NOISE}, 12, 12),
    "years within group": ("y ~ g / x", {"x": 2000 + OTHER, "g": list("abcdef") * 10, "y": OTHER + NOISE}, 10, 11),
}


@pytest.mark.parametrize("weights", [None, 10 ** RANDOM.uniform(-2, 2, 60)], ids=["plain", "weighted"])
@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("name", HARD)
def test_hard_problem(name, batched, weights, request):
    if batched:
        request.getfixturevalue("tiny_batches")
    formula, columns, estimate_digits, error_digits = HARD[name]
    found = correct_digits(formula, columns, weights)
    assert found[0] >= estimate_digits
    assert found[1] >= error_digits


@given(st.integers(0, 10_000), st.integers(0, 8), st.integers(0, 9), st.integers(-10, 2), st.booleans())
def test_eleven_digits_whatever_the_conditioning(seed, closeness, offset, noise, as_large_data):
    a, b, c, error = np.random.default_rng(seed).normal(size=(4, 30))
    columns = {"a": a + 10.0**offset, "b": b * 1e6, "c": b + c / 10.0**closeness, "y": a - b + c / 10.0**closeness}
    columns["y"] = columns["y"] + error * 10.0**noise
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solve, "_SMALL_CELLS", 0 if as_large_data else solve._SMALL_CELLS)
        fit = lm("y ~ a + b + c", columns)
    estimates, errors = exact_fit(fit.model_matrix().to_numpy(), columns["y"])
    scale = np.maximum(np.abs(estimates), errors * math.sqrt(30))
    assert (np.abs(fit.tidy()["estimate"].to_numpy() - estimates) <= 3e-11 * scale).all()
    # A standard error is as exact as a QR factorisation would make it.
    assert digits(fit.tidy()["std_error"], errors) >= min(10.5, 14.5 - closeness)


def test_duration_between_timestamps_is_aliased():
    start, duration = 1.7e9 + 1e6 * OTHER, 100 + 10 * THIRD
    fit = lm("y ~ start + end + duration", {"y": NOISE, "start": start, "end": start + duration, "duration": duration})
    assert fit.aliased == {"duration": pytest.approx({"start": -1, "end": 1})}


def test_constant_and_empty_columns_are_aliased():
    fit = lm("y ~ tenth + x + zero", {"y": NOISE, "tenth": [0.1] * 60, "x": OTHER, "zero": [0] * 60})
    assert fit.aliased == {"tenth": {"(Intercept)": 0.1}, "zero": {}}
    assert fit.coefficients["x"] == pytest.approx(np.polyfit(OTHER, NOISE, 1)[0])


def test_more_columns_than_rows():
    fit = lm("y ~ .", pl.DataFrame(np.random.default_rng(1).normal(size=(5, 9)), schema=list("yabcdefgh")))
    assert list(fit.aliased) == list("efgh")
    assert fit.residuals().abs().max() < 1e-12


@pytest.mark.parametrize(("unit", "word"), [(1e200, "large"), (1e-200, "small")])
def test_values_that_cannot_be_squared_are_refused(unit, word):
    with pytest.raises(LinmodError, match=f"x are too {word}"):
        lm("y ~ x", {"y": NOISE, "x": OTHER * unit})
