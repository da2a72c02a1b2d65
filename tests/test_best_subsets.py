import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx
from selection_support import frame, hierarchical_subsets, measure, problems, refit
from support import data

from linmod import lm
from linmod.present import selection as printing
from linmod.selection import breadthwise, subsets


@pytest.fixture(params=["breadthwise", "compiled"], scope="class")
def engine(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "compiled":
            patch.setattr(breadthwise, "_MOST_CELLS", -1)  # so that it gives up
        else:
            patch.delitem(sys.modules, "linmod.selection.compiled", raising=False)
        yield


@settings(max_examples=40)
@given(problems(5), st.data())
def test_equals_brute_force(engine, problem, draws):
    formula, rows, options = problem
    fit = lm(formula, rows, **options)
    assume(len(fit.terms) <= 9)
    keep = draws.draw(st.lists(st.sampled_from(fit.terms), max_size=1))
    best = {}
    for subset in hierarchical_subsets(fit.terms):
        if set(keep) <= set(subset):
            rss = refit(fit, subset, rows, **options)._fit.solution.rss
            best[len(subset)] = min(best.get(len(subset), np.inf), rss)
    largest = draws.draw(st.sampled_from([len(fit.terms), *best]))
    table = fit.best_subsets(largest, keep)
    assert dict(table["size", "rss"].rows()) == approx({k: v for k, v in best.items() if k <= largest}, rel=1e-9)
    for row in table.rows(named=True):
        assert tuple(row["terms"]) in hierarchical_subsets(fit.terms)
        direct = refit(fit, row["terms"], rows, **options)
        for name in ("adj_r_squared", "aic", "bic"):
            assert row[name] == approx(measure(direct, name), rel=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_thirteen_correlated_predictors(engine, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(40, 13)) @ (np.eye(13) + rng.normal(size=(13, 13)) / 2)
    y = x[:, :4].sum(axis=1) + 3 * rng.normal(size=40)
    cross = np.cov(x.T, y) * 39
    best = np.full(14, np.inf)
    for bits in range(1, 1 << 13):
        places = [j for j in range(13) if bits >> j & 1] + [13]
        best[len(places) - 1] = min(
            best[len(places) - 1], np.linalg.cholesky(cross[np.ix_(places, places)])[-1, -1] ** 2
        )
    fit = lm("y ~ .", {"y": y} | {f"x{j}": x[:, j] for j in range(13)})
    assert fit.best_subsets()["rss"].to_list() == approx(best[1:], rel=1e-9)
    assert fit.best_subsets(3)["rss"].to_list() == approx(best[1:4], rel=1e-9)


def test_twenty_four_columns_need_no_compiled_code(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(24, 60)) + rng.normal(size=60)
    fit = lm("y ~ . + x0:x1", {"y": x[:5].sum(axis=0) + rng.normal(size=60)} | {f"x{j}": x[j] for j in range(23)})
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "numba", None)
        patch.delitem(sys.modules, "linmod.selection.compiled", raising=False)
        plain = fit.best_subsets()
    monkeypatch.setattr(breadthwise, "MOST_COLUMNS", 0)
    compiled = fit.best_subsets()
    assert plain["terms"].equals(compiled["terms"])
    assert plain["rss"].to_list() == approx(compiled["rss"].to_list(), rel=1e-12)


@pytest.mark.parametrize("formula", ["y ~ (a + b + c + g)^2", "y ~ a + b + I(a + b) + c + g + h + I(2 * c)"])
def test_a_perfect_fit_stays_perfect_at_each_larger_size(engine, formula):
    rows = frame(0)
    rss = lm(formula, rows.with_columns(y=rows["a"] - rows["c"])).best_subsets()["rss"]
    assert rss[0] > 1
    assert rss[1:].max() < 1e-20


def test_an_empty_cell_explains_nothing(engine):
    rows = frame(0, 30).filter((pl.col("g") != "g2") | (pl.col("h") != "h1"))
    fit = lm("y ~ g * h + a * b + c + w", rows)
    best = np.full(len(fit.terms), np.inf)
    for subset in hierarchical_subsets(fit.terms):
        best[len(subset) - 1] = min(best[len(subset) - 1], measure(refit(fit, subset, rows), "deviance"))
    assert fit.best_subsets()["rss"].to_list() == approx(best, rel=1e-9)


def test_cp_of_the_full_model_is_its_rank():
    assert lm("y ~ a * g + wide", frame(0)).best_subsets()["cp"][-1] == approx(12)


def test_a_long_search_reports_and_can_be_interrupted(monkeypatch, capsys):
    monkeypatch.setattr(subsets, "_BUDGET", 500)
    monkeypatch.setattr(breadthwise, "MOST_COLUMNS", 0)
    monkeypatch.setattr(printing, "_FIRST_REPORT", 0)
    fit = lm("mpg ~ .", data("mtcars"))
    assert len(fit.best_subsets()) == 10
    assert "Ctrl-C" in capsys.readouterr().err

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        subsets.best_subsets(fit._fit, None, None, interrupt)


def test_a_copy_of_a_column_never_displaces_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "linmod.selection.compiled", raising=False)
    for seed in range(30):
        columns = dict(zip("yxzu", np.random.default_rng(seed).normal(size=(4, 40)), strict=True))
        assert "I(2 * z)" not in lm("y ~ x + z + I(2 * z) + u", columns).best_subsets(3)["terms"].explode()


def test_a_timestamp_does_not_stand_in_for_the_constant():
    t, x, noise = np.random.default_rng(0).normal(size=(3, 40))
    columns = {"y": 3 * t + x + noise, "t": t + 1.7e9, "x": x, "g": list("ab") * 20}
    best = lm("y ~ 0 + t + x + I(2 * x) + g", columns).best_subsets(2, keep="t")
    assert best["terms"][-1].to_list() == ["t", "g"]
