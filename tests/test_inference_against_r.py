"""Tests, covariances, marginal effects and metrics against R's recorded answers: see reference/inference.R."""

import pytest
from support import assert_close, cases, data

import linmod
from linmod import lm


def answer(case, frame):
    fit, arguments = lm(case["formula"], frame, **case["options"]), case["arguments"]
    if case["method"] == "nested":
        return linmod.anova(fit, *map(fit.update, arguments[0]))
    if case["method"] == "hypothesis":
        return {name: [value] for name, value in fit.hypothesis(*arguments).to_dict().items()}
    return getattr(fit, case["method"])(**(arguments or {}))


def check(case, frame):
    table = answer(case, frame)
    for name, expected in case["columns"].items():
        if any(isinstance(value, str) for value in expected):
            assert list(table[name]) == expected
        else:
            assert_close(table[name], expected, case["rel"])


def title(case):
    return f"{case['method']} {case['formula']} {case['arguments'] or ''}"


pytestmark = pytest.mark.filterwarnings("ignore:the new terms have missing:linmod.LinmodWarning")


@pytest.mark.parametrize("case", cases("inference"), ids=title)
def test_agrees_with_r(case):
    check(case, data("mixed"))


@pytest.mark.parametrize("case", cases("inference")[::3], ids=title)
def test_agrees_in_batches_from_pandas(case, tiny_batches):
    check(case, data("mixed").to_pandas())
