"""Shapes of data that real work has, each beside polars-ds given the same columns to make and fit."""

import numpy as np
import polars as pl
import polars_ds
from harness import best_time, correlated, duration

import linmod

X = [f"x{j}" for j in range(1, 11)]
SUM = " + ".join(X)


def shapes(rows):
    """name: (formula, frame, options of lm, how the peer prepares its columns).

    False means no peer: polars-ds has no bases, and its weighted fit fails on Polars 2.
    """
    rng, plain = np.random.default_rng(rows), correlated(rows, 10)
    labels = {name: pl.Series([f"{name}{i}" for i in range(count)]) for name, count in (("g", 3), ("h", 12))}
    text = plain.with_columns(
        **{name: each.gather(rng.integers(len(each), size=rows)) for name, each in labels.items()}
    )
    gaps = plain.with_columns(plain[name].clone().scatter(np.flatnonzero(rng.random(rows) < 0.05), None) for name in X)
    pieces = pl.concat(plain.iter_slices(max(rows // 37, 1)), rechunk=False)
    a, b, c = map(pl.col, X[:3])
    return {
        "plain": ("y ~ .", plain, {}, None),
        "weights": (f"y ~ {SUM}", plain.with_columns(w=rng.uniform(0.5, 2, rows)), {"weights": "w"}, False),
        "5% missing": ("y ~ .", gaps, {}, pl.DataFrame.drop_nulls),
        "integers": ("y ~ .", plain.with_columns((pl.col(X) * 10).cast(pl.Int64)), {}, None),
        "float32": ("y ~ .", plain.cast(pl.Float32), {}, None),
        "chunked": ("y ~ .", pieces, {}, None),
        "text factors": ("y ~ .", text, {}, lambda d: d.to_dummies(["g", "h"]).drop("g_g0", "h_h0")),
        "three-way": (
            "y ~ x1 * x2 * x3",
            plain,
            {},
            lambda d: d.select("y", a, b, c, ab=a * b, ac=a * c, bc=b * c, abc=a * b * c),
        ),
        "nearly collinear": ("y ~ .", plain.with_columns(x10=a + b + pl.col("x10") * 1e-5), {}, None),
        "splines": ("y ~ ns(x1, 5) + bs(x2, 5) + x3", plain, {}, False),
        "polynomial": ("y ~ poly(x1, 4) + x2", plain, {}, False),
    }


def by_polars_ds(frame, prepare):
    frame = prepare(frame) if prepare else frame
    predictors = [name for name in frame.columns if name != "y"]
    job = polars_ds.lin_reg_report(*predictors, target="y", add_bias=True)
    return frame.select(job.alias("report")).unnest("report")


def compare(rows):
    print(f"\n{rows:,} rows, 10 predictors")
    print(f"  {'':<18}{'Polars':>10}{'pandas':>10}{'polars-ds':>11}{'ratio':>8}  its digits")
    for name, (formula, frame, options, prepare) in shapes(rows).items():
        pandas = frame.clone().to_pandas()  # converting joins a frame's chunks in place
        ours, table = best_time(lambda: linmod.lm(formula, frame, **options).tidy(), 0.2, 2)
        line = f"  {name:<18}{duration(ours):>10}"
        line += f"{duration(best_time(lambda: linmod.lm(formula, pandas, **options).tidy(), 0.2, 2)[0]):>10}"
        if prepare is not False:
            peer, found = best_time(lambda: by_polars_ds(frame, prepare), 0.2, 2)
            error = np.abs(np.sort(found["beta"]) / np.sort(table["estimate"]) - 1).max()
            line += f"{duration(peer):>11}{peer / ours:>7.1f}x  {max(-np.log10(error + 1e-16), 0):.0f}"
        print(line, flush=True)


def small():
    compare(100)


def medium():
    compare(100_000)


def large():
    compare(5_000_000)


JOBS = [small, medium, large]
