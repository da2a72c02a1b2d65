"""Parsing, expansion and their errors."""

import contextlib
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_close, data

from linmod import LinmodError, LinmodWarning, lm
from linmod.formula.functions import FUNCTIONS
from linmod.formula.parser import parse_expression
from linmod.formula.tree import deparse, quote_name

MIXED = data("mixed")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx + z", r"no column 'xx'.*Did you mean 'x'\?\n    y ~ xx \+ z\n        \^\^$"),
        ("y ~ GAPPY", "Did you mean 'gappy'"),
        ("y ~ lg(x)", "no function 'lg'.*'log'"),
        ("y ~ __import__('os')", "expected a name"),
        ("y ~ system('ls')", "no function 'system'"),
        ("y ~ x + (z", r"ends where '\)' should follow"),
        ("y ~ odd name", "backticks"),
        ("y ~ d$x", r"without 'data\$'"),
        ("y ~ I(g = 'a')", "no argument 'g'"),
        ("y ~ I(g == “a”)", "straight quotes"),
        ("y ~ I(1 < x < 3)", "cannot be chained"),
        ("y ~ x + (1 | g)", r"factor\(g\)"),
        ("y ~ 1/x", r"I\(1/x\)"),
        ("y ~ x^0.5", r"I\(x\^0.5\)"),
        ("y ~ 2 * x", "2 is not a term"),
        ("y + x", "no '~'"),
        ("~ x", "no response"),
        ("g ~ x", "response g is text"),
        ("y ~ log(g)", r"in log\(g\), numbers are needed"),
        ("y ~ mean(x)", "is not a column"),
        ("y ~ log(u)", r"log\(u\) is undefined \(NaN\) in rows \d+, \d+.* and others"),
        ("y ~ I(log(u) > 0)", "undefined"),
        ("y ~ scale(log(k - 1))", "is infinite in rows"),
        ("y ~ poly(log(k - 1), 3)", r"is (infinite|undefined \(NaN\)) in rows"),
        ("y ~ bs(log(k - 1), 4)", r"is undefined \(NaN\) in rows"),
        ("y ~ ns(x, knots = c(10, max(x)))", "lies on the upper boundary"),
        ("y ~ I(gappy - mean(gappy))", "no usable rows.*na.rm = TRUE"),
        ("y ~ factor(k > 0)", "only one level, 'TRUE'"),
        ("y ~ poly(k, 5)", "more than 5 distinct values"),
        ("y ~ ns(x, df = k)", "must be constant"),
        ("y ~ relevel(g, 'alpha')", "Did you mean 'Alpha'"),
        ("y ~ C(x, sum)", r"factor\(x\)"),
        ("y ~ I(g == c('a', 'b'))", "%in%"),
        ("y ~ factor(x):factor(z)", r"limit is 10,000.*factor\(x\):factor\(z\)"),
    ],
)
def test_errors_name_the_cause(formula, message):
    with pytest.raises(LinmodError, match=message):
        lm(formula, MIXED)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ .^20", "10,000 terms"),
        ("y ~ " + "*".join(f"x{j}" for j in range(30)), "10,000 terms"),
        ("y ~ " + "(" * 5000 + "x0" + ")" * 5000, "nests more than 100"),
        ("y ~ I(" + "(" * 45 + "x0" + "^2:1*2+1>0&T|F)" * 45 + ")", "nests more than 100"),
        ("y ~ " + "-" * 5000 + "x0", "nests more than 100"),
        ("y ~ " + "x0 + " * 300_000 + "x0", "longer than"),
        ("y ~ I(x0 %in% 1:1e9)", "under 1,000,000"),
    ],
    ids=range(7),
)
def test_limits(formula, message):
    with pytest.raises(LinmodError, match=message):
        lm(formula, {"y": [1, 2, 4]} | {f"x{j}": [1, j, 0] for j in range(30)})


def test_long_sums_and_deep_nesting_within_the_limits():
    assert lm("y ~ I(" + " + ".join(["x"] * 3000) + ")", MIXED).nobs == 120
    assert lm("y ~ " + "abs(" * 90 + "gappy" + ")" * 90, MIXED).nobs == 109


def test_terms_that_r_ignores_get_a_warning():
    with pytest.warns(LinmodWarning, match=r"I\(x\^2\)") as caught:
        assert lm("y ~ x^2", MIXED).terms == ["x"]
    assert caught[0].filename == __file__
    with pytest.warns(LinmodWarning, match="also on the right"):
        assert lm("y ~ x + y", MIXED).terms == ["x"]


def test_additions_to_r():
    low, high = MIXED["x"].min(), MIXED["x"].max()
    assert_close(lm("y ~ rescale(x)", MIXED).model_matrix()["rescale(x)"], (MIXED["x"] - low) / (high - low))
    fit = lm("y ~ relevel(g, ref = most_frequent)", {"y": [1, 2, 3, 5], "g": list("abbc")})
    assert fit.contrasts("g")["level"].to_list() == ["b", "a", "c"]


@pytest.mark.parametrize(
    ("formula", "change", "result"),
    [
        ("y ~ x * z", "log(.) ~ . - x:z + g - 1", "log(y) ~ x + z + g - 1"),
        ("y ~ x + offset(z)", "~ . + g * h", "y ~ x + g + h + g:h + offset(z)"),
        ("y ~ x", ". ~ . - x", "y ~ 1"),
        ("y ~ x + z", ". ~ .^2", "y ~ x + z + x:z"),
        ("y - x ~ 0 + z", "./2 ~ . + 1", "(y - x)/2 ~ z"),
        ("y ~ gappy + x", ". ~ . - gappy", "y ~ x"),
    ],
)
def test_update(formula, change, result):
    updated = lm(formula, MIXED).update(change)
    assert (updated.formula, updated.nobs) == (result, 120)


ATOMS = st.sampled_from(
    ["x", "u", "k", "g", "flag", "gappy", "sparse", "`odd name`", ".", "0", "1", "2", "3.5", "1e300", "'beta'", "''"]
) | st.sampled_from(["TRUE", "NA", "NULL", "Inf", "pi", "c(1, 2)", "c()", "contr.sum", "most_frequent"])
SIGNS = st.sampled_from(["+", "-", "*", "/", ":", "^", "%in%", "%%", "==", "<", "&", "|"])
KEYWORDS = st.sampled_from(["", "", "", "", "df=", "degree=", "levels=", "labels=", "ref=", "knots=", "na.rm=", "raw="])


def compound(inner):
    arguments = st.lists(st.builds("{}{}".format, KEYWORDS, inner), max_size=2)
    call = st.builds(lambda f, a, b: f"{f}({', '.join([a, *b])})", st.sampled_from(sorted(FUNCTIONS)), inner, arguments)
    return call | st.builds("{} {} {}".format, inner, SIGNS, inner) | inner.map("({})".format) | inner.map("-{}".format)


EXPRESSIONS = st.recursive(ATOMS, compound, max_leaves=6)


@given(EXPRESSIONS)
def test_reprinting_is_stable(text):
    with contextlib.suppress(LinmodError):
        text = deparse(parse_expression(text))
        assert deparse(parse_expression(text)) == text


@given(st.text(min_size=1))
def test_any_name_can_be_written(name):
    assert parse_expression(quote_name(name)).name == name


@given(st.sampled_from(["y ~ {}", "y ~ I({})", "{} ~ x"]), EXPRESSIONS | st.text("xgy~+-*/:^()`'\", .=%1e\\#\n"))
def test_any_formula_fits_or_is_refused(template, text):
    with warnings.catch_warnings(), contextlib.suppress(LinmodError):
        warnings.simplefilter("ignore", LinmodWarning)
        fit = lm(template.format(text), MIXED.head(30))
        assert "Residual standard error" in str(fit.summary())
        assert len(fit.predict(MIXED.head(30), "confidence")) == 30
