"""Random problems for the selection tests, and answers to them by plain refitting."""

import itertools

import numpy as np
import polars as pl
from hypothesis import strategies as st

from linmod import lm

_TERMS = ["a", "b", "c", "g", "h", "wide", "I(a + b)", "poly(c, 2)", "a*g", "g*h", "a*b", "b*wide", "h/c", "a*g*h"]


def frame(seed, rows=90):
    rng = np.random.default_rng(seed)
    a, b, c, noise = rng.normal(size=(4, rows))
    g, h, wide = (rng.permutation(rows) % levels for levels in (3, 2, 7))
    effects = rng.normal(size=6) * rng.integers(2, size=6)
    y = 3 + effects @ np.array([a, b, c, g == 1, a * (g == 2), wide % 3]) + noise
    factors = {name: [f"{name}{code}" for code in codes] for name, codes in {"g": g, "h": h, "wide": wide}.items()}
    roles = {"w": rng.uniform(0.5, 2, rows) * (rng.random(rows) > 0.05), "n": rng.integers(1, 4, rows)}
    return pl.DataFrame({"y": y, "a": a + 5, "b": 100 * (b + a), "c": c} | factors | roles)


def with_many_levels(rows, levels, power=1):
    """A further factor `many`, whose levels are the more uneven the higher the power."""
    codes = (np.random.default_rng(levels).random(len(rows)) ** power * levels).astype(int)
    return rows.with_columns(many=pl.Series([f"m{code}" for code in codes]), y=rows["y"] + codes % 3)


@st.composite
def problems(draw, most=4):
    """A formula, its data and options."""
    terms = draw(st.lists(st.sampled_from(_TERMS), min_size=1, max_size=most, unique=True))
    constant = draw(st.sampled_from(["1", "1", "1", "0", "offset(c / 2)"]))
    options = draw(st.sampled_from([{}, {}, {"weights": "w"}, {"subset": "c > -1.2"}]))
    return f"y ~ {constant} + {' + '.join(terms)}", frame(draw(st.integers(0, 1000))), options


def refit(model, terms, data, **options):
    """`lm` of these terms, with the model's intercept and offset."""
    own = model._fit.design.terms
    return lm(f"y ~ {' + '.join([str(int(own.intercept)), *own.offsets, *terms])}", data, **options)


def contains(outer, inner):
    return set(inner.split(":")) < set(outer.split(":"))


def hierarchical_subsets(terms):
    for size in range(1, len(terms) + 1):
        for subset in itertools.combinations(terms, size):
            if all(inner in subset for outer in subset for inner in terms if contains(outer, inner)):
                yield subset


def measure(model, name):
    return model.glance()[name][0]
