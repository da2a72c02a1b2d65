"""One table with every awkward feature, the ways to hand it over in parts, and what must not depend on them."""

from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
from support import assert_close

from linmod import lm, lm_by

ROWS = 2600  # more than a source's head, so that every answer takes passes

MODELS = [
    ("y ~ x + z", {}),
    ("y ~ x * g + flag", {"weights": "w"}),
    ("y ~ scale(x) + poly(time, 3) + factor(k)", {"subset": "z > -1"}),
    ("log(y) ~ ns(x, 4) + bs(time, df = 5) + cut(z, 3)", {"frequencies": "k"}),
    ("y ~ 0 + g + x + I(2 * x) + offset(z)", {"subset": "-c(1, 700, 2599)"}),
    ("y ~ 1", {}),
]


@cache
def table(rows=ROWS):
    """The level that sorts first comes last, and the first hundred rows have no g."""
    rng = np.random.default_rng(8)
    x, z, g = rng.normal(5, 2, rows), rng.normal(size=rows), rng.choice(["m", "n", "o"], rows).astype(object)
    g[:100], g[-9:] = None, "a"
    return pl.DataFrame(
        {
            "name": [f"r{i}" for i in range(rows)],
            "y": 40 + 2 * x - z + 3 * (g == "n") + rng.normal(size=rows),
            "x": x,
            "z": pl.Series(np.where(rng.random(rows) < 0.03, np.nan, z), nan_to_null=True),
            "time": 1.7e9 + 60.0 * np.arange(rows),
            "g": g.tolist(),
            "k": rng.integers(1, 4, rows),
            "flag": rng.random(rows) < 0.4,
            "w": rng.random(rows) * (rng.random(rows) > 0.02),
        }
    )


def cut(frame, cuts):
    return [frame[low:high] for low, high in pairwise([0, *sorted(cuts), len(frame)])]


def written(parts, folder, suffix="parquet"):
    """The pattern that matches the parts' files."""
    for i, part in enumerate(parts):
        getattr(part, f"write_{suffix}")(folder / f"part-{i}.{suffix}")
    return str(folder / f"part-*.{suffix}")


def as_dask(parts):
    import dask.dataframe

    frames = [part.to_pandas() for part in parts]
    return dask.dataframe.from_map(lambda i: frames[i], range(len(frames)), meta=frames[0].iloc[:0])


def eager(result):
    """Any table or column as a Polars frame."""
    if isinstance(result, pl.LazyFrame):
        return result.collect()
    if isinstance(result, pl.DataFrame | pl.Series):
        return pl.DataFrame(result)
    return pl.DataFrame(pl.from_pandas(result.compute() if hasattr(type(result), "compute") else result))


def assert_same(actual, expected, rel=1e-10):
    actual, expected = eager(actual), eager(expected)
    assert actual.columns == expected.columns
    for name, dtype in expected.schema.items():
        if dtype.is_numeric():
            # A tiny p-value magnifies its statistic's last digits.
            assert_close(actual[name], expected[name], rel * (1e4 if name.startswith("p_") else 1))
        else:
            assert actual[name].to_list() == expected[name].to_list(), name


def assert_same_model(actual, expected):
    for method in ("tidy", "glance", "fitted", "left_out"):
        assert_same(getattr(actual, method)(), getattr(expected, method)())
    assert_same(actual.predict(interval="prediction"), expected.predict(interval="prediction"))


def assert_same_workflow(data, folder):
    """Every kind of pass that a model makes, against the same on `table()` in memory."""
    formula = "y ~ x + z + g + k"
    actual, expected = lm(formula, data, id="name"), lm(formula, table(), id="name")
    calls = [
        lambda fit: fit.augment(),
        lambda fit: fit.influence(),
        lambda fit: fit.vif(),
        lambda fit: fit.tidy(vcov="HC3"),
        lambda fit: fit.tidy(cluster="k"),
        lambda fit: fit.tidy(lag=3),
        lambda fit: fit.robustness(),
        lambda fit: fit.exceptions(),
        lambda fit: fit.step().tidy(),
    ]
    for call in calls:
        assert_same(call(actual), call(expected))
    assert str(actual.summary()) == str(expected.summary())
    assert str(actual.check()) == str(expected.check())
    assert str(actual.cross_validate()) == str(expected.cross_validate())
    assert len(actual.plot().axes) == len(expected.plot().axes)
    assert_same(lm_by("y ~ x", data, by="k").tidy(), lm_by("y ~ x", table(), by="k").tidy())
