"""Each structured or compiled product against its plain dense expression."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_close, data

from linmod import fit as fit_module
from linmod import lm, reductions
from linmod.solver.dense import Dense
from linmod.solver.matrix import CellForm
from linmod.solver.triangle import cholesky_in_order, invert_upper

close = np.testing.assert_allclose


@given(st.integers(0, 4000), st.integers(1, 9), st.booleans())
def test_dense_products(rows, width, compiled):
    rng = np.random.default_rng(rows)
    columns, shift, weights = rng.normal(size=(width, rows)), rng.normal(size=width), rng.uniform(size=rows)
    dense, plain, other = Dense(rows, list(columns), shift, compiled), columns.T - shift, rng.normal(size=(width, 5))
    close(dense.cross(None), plain.T @ plain, atol=1e-10)
    close(dense.cross(weights), plain.T * weights @ plain, atol=1e-10)
    close(dense.times(other), (plain @ other).T, atol=1e-12)
    close(dense.squared_norms(np.triu(other)), ((plain @ np.triu(other)) ** 2).sum(axis=1), atol=1e-12)
    cells = rng.integers(7, size=rows)
    counted, weighted = dense.by_cell([(cells, 8, None), (cells, 7, weights)])
    close(counted, np.eye(8)[cells].T @ plain, atol=1e-10)
    close(weighted, np.eye(7)[cells].T * weights @ plain, atol=1e-10)


@pytest.mark.parametrize("formula", ["y ~ x * site + factor(batch)", "y ~ 0 + site:h + C(site, sum):poly(u, 2) + z"])
def test_factors_as_codes(formula):
    frame = data("mixed")
    fit = lm(formula, frame)._fit
    matrix = fit.scorer(fit.source).rows(fit.source.head(fit.columns)).matrix
    plain, weights = matrix.columns().T, frame["w"].to_numpy()
    other = np.random.default_rng(0).normal(size=(plain.shape[1], 3))
    assert matrix.layout.strips
    close(matrix.layout.assemble(matrix.cross(weights)), plain.T * weights @ plain, atol=1e-10)
    close(matrix.times(other), (plain @ other).T, atol=1e-12)
    close(matrix.transposed_times(weights), weights @ plain, atol=1e-10)
    close(matrix.squared_norms(other), ((plain @ other) ** 2).sum(axis=1))
    close(matrix.quadratic_form(CellForm.of(other @ other.T, matrix.layout)), ((plain @ other) ** 2).sum(axis=1))


@pytest.mark.parametrize("formula", ["y ~ x * g + gappy", "y ~ x * site + factor(batch) + gappy"])
def test_compiled_fit_equals_plain_fit(monkeypatch, formula):
    plain = lm(formula, data("mixed"), weights="w")
    expected = plain.predict(interval="confidence")
    monkeypatch.setattr(fit_module, "COMPILED_CELLS", 0)
    monkeypatch.setattr(fit_module.Fit, "remember", lambda self, name, compute: compute())
    compiled = lm(formula, data("mixed"), weights="w")
    assert_close(compiled.tidy()["std_error"], plain.tidy()["std_error"], 1e-12)
    assert_close(compiled.predict(interval="confidence")["upper"], expected["upper"], 1e-12)


@given(st.integers(2, 130), st.integers(0, 5))
def test_cholesky_drops_the_later_of_dependent_columns(width, dependent):
    rng = np.random.default_rng(width)
    matrix, copies = rng.normal(size=(300, width)), np.unique(rng.integers(1, width, dependent))
    for j in copies:
        matrix[:, j] = matrix[:, :j] @ rng.normal(size=j)
    cross = matrix.T @ matrix
    factor, kept = cholesky_in_order(cross, 1e-9 * cross.diagonal())
    assert np.flatnonzero(~kept).tolist() == copies.tolist()
    close(factor.T @ factor, cross, atol=1e-9 * cross.max())
    triangle = factor[np.ix_(kept, kept)]
    close(invert_upper(triangle) @ triangle, np.eye(kept.sum()), atol=1e-10)


@given(st.lists(st.floats(-1e9, 1e9) | st.sampled_from([0.0, 1.0]), min_size=2, max_size=40), st.integers(1, 50))
def test_reductions_do_not_depend_on_pieces_or_memory(values, held):
    pieces, shares = np.array_split(np.array(values), 3), [0, 0.3, 0.5, 1]

    def fold(task, merge):
        return merge(task(pieces[0]), merge(task(pieces[1]), task(pieces[2])))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reductions, "_MOST_HELD", held)
        close(reductions.quantiles(fold, shares), np.quantile(values, shares), atol=1e-6)
    moments = fold(reductions.Moments.of, reductions.Moments.__add__)
    close([moments.mean, moments.sd], [np.mean(values), np.std(values, ddof=1)], atol=1e-6)
