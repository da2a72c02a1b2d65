"""Fits against R's recorded answers: see reference/fit.R."""

import re

import pytest
from support import assert_close, cases, data

from linmod import lm

NUMBER = re.compile(r"-?\d+\.(\d+)(?:e([-+]\d+))?")


def by_formula(name):
    return pytest.mark.parametrize("case", cases(name), ids=lambda case: case["formula"])


@pytest.fixture(params=["polars", "pandas", "batches"])
def hand_over(request):
    if request.param == "batches":
        request.getfixturevalue("tiny_batches")
    return lambda frame: frame.to_pandas() if request.param == "pandas" else frame


@by_formula("fit")
def test_model(case, hand_over):
    frame = data(case["data"])
    fit = lm(case["formula"], hand_over(frame), **case["options"])
    table = fit.tidy(level=0.8)
    assert fit.terms == case["terms"]
    assert list(table["term"]) == case["names"]
    for column in ("estimate", "std_error", "p_value", "conf_low"):
        assert_close(table[column], case[column])
    assert_close(fit.vcov()[case["names"][-1]], case["vcov_last"])
    assert {name: fit.glance()[name][0] for name in case["glance"]} == pytest.approx(case["glance"], rel=1e-9)
    assert len(fit.fitted()) == len(fit.residuals()) == len(frame) == fit.nobs + len(fit.left_out())
    assert_close(fit.fitted()[:12], case["fitted"])
    assert_close(fit.residuals()[:12], case["residuals"])
    assert_close(fit.model_matrix().to_numpy()[case["new"][0]], case["matrix_row"])
    for kind in ("confidence", "prediction"):
        predicted = fit.predict(hand_over(frame[case["new"]]), kind, 0.9, weights=[1] * len(case["new"]))
        for ours, theirs in (("fit", "fit"), ("lower", "lwr"), ("upper", "upr")):
            assert_close(predicted[ours], case[kind][theirs])


def same_word(ours, theirs):
    """Equal, or apart only by a tie in the last printed place."""
    number = NUMBER.fullmatch(theirs)
    if ours == theirs or not number or len(ours) != len(theirs):
        return ours == theirs
    return abs(float(ours) - float(theirs)) <= 1.01 * 10.0 ** (int(number[2] or 0) - len(number[1]))


@by_formula("fit")
def test_summary_has_every_line_of_r(case):
    text = str(lm(case["formula"], data(case["data"]), **case["options"]).summary())
    assert "Residual standard error" in text
    lines = (line.split() for line in text.splitlines())
    for wanted in map(str.split, case["summary"] or []):
        assert any(len(line) == len(wanted) and all(map(same_word, line, wanted, strict=True)) for line in lines), (
            wanted,
            text,
        )


@by_formula("formulas")
@pytest.mark.filterwarnings("ignore:in a formula:linmod.LinmodWarning")
def test_drawn_formula(case):
    fit = lm(case["formula"], data("mixed"), **case["options"])
    table = fit.tidy()
    assert (list(table["term"]), fit.nobs) == (case["names"], case["nobs"])
    assert_close(table["estimate"], case["estimate"], 1e-7)
    assert_close(table["std_error"], case["std_error"], 1e-7)
