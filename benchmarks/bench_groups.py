"""From a frame to the coefficient table of every group."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import polars_ds
from harness import best_time, correlated, r_time, report

import linmod


def grouped(groups, rows, predictors, shuffled=False, text=False):
    frame = correlated(groups * rows, predictors).with_columns(g=np.repeat(np.arange(groups), rows))
    frame = frame.with_columns(g=pl.format("store {}", "g")) if text else frame
    return frame.sample(fraction=1, shuffle=True, seed=0) if shuffled else frame


def answer(errors):
    """Sorted, since the peers order groups and columns differently."""
    return np.sort(np.asarray(errors))


def ours(data, formula="y ~ .", **options):
    seconds, table = best_time(lambda: linmod.lm_by(formula, data, "g", **options).tidy())
    return seconds, answer(table["std_error"])


def by_polars_ds(frame):
    job = polars_ds.lin_reg_report(*frame.columns[1:-1], target="y", add_bias=True).alias("report")
    seconds, table = best_time(lambda: frame.group_by("g").agg(job).explode("report").unnest("report"))
    return seconds, answer(table["std_err"])


def many():
    frame = grouped(10_000, 100, 5)
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(path := Path(folder) / "d.parquet")
        peers = {"linmod, from pandas": ours(frame.to_pandas()), "linmod, from Parquet": ours(path)}
    report("10,000 groups x 100 x 5", ours(frame), peers | {"polars-ds": by_polars_ds(frame)}, "5x polars-ds", 1e-5)


def shapes():
    for job, frame in {
        "10,000 groups x 100 x 5, shuffled, text keys": grouped(10_000, 100, 5, shuffled=True, text=True),
        "20 groups x 2,000 x 5": grouped(20, 2000, 5),
        "4 groups x 25 x 2": grouped(4, 25, 2),
        "10 groups x 200,000 x 10, shuffled": grouped(10, 200_000, 10, shuffled=True),
        "100 groups x 10,000 x 5, shuffled": grouped(100, 10_000, 5, shuffled=True),
        "100,000 groups x 8 x 2, shuffled": grouped(100_000, 8, 2, shuffled=True),
    }.items():
        report(job, ours(frame), {"polars-ds": by_polars_ds(frame)}, rel=1e-4)


def robust():
    """polars-ds gives robust errors for one group at a time: under `group_by` they are a type error."""
    for groups, rows in [(10_000, 100), (100, 10_000)]:
        frame = grouped(groups, rows, 5, shuffled=True)
        job = polars_ds.lin_reg_report(*frame.columns[1:-1], target="y", add_bias=True, std_err="hc3").alias("report")
        seconds, table = best_time(lambda f=frame, job=job: pl.concat(part.select(job) for part in f.partition_by("g")))
        peers = {"polars-ds": (seconds, answer(table.unnest("report")["hc3_se"]))}
        report(f"{groups:,} groups x {rows:,} x 5, shuffled, HC3", ours(frame, vcov="HC3"), peers, rel=1e-4)


def own_transforms():
    frame, formula = grouped(1000, 100, 2), "y ~ scale(x1) + poly(x2, 2)"
    in_r = r_time(
        frame,
        f"unlist(lapply(split(d, d$g), function(s) unname(coef(summary(lm({formula}, s)))[, 2])), use.names = FALSE)",
    )
    report(f"1,000 groups x 100, {formula}", ours(frame, formula), {"R": in_r and (in_r[0], answer(in_r[1]))})


def newey_west():
    frame = grouped(1000, 100, 2)
    each = "sqrt(diag(sandwich::NeweyWest(lm(y ~ x1 + x2, s), lag = 3, prewhite = FALSE)))"
    in_r = r_time(frame, f"unlist(lapply(split(d, d$g), function(s) unname({each})), use.names = FALSE)")
    report("1,000 groups x 100 x 2, Newey-West", ours(frame, lag=3), {"R": in_r and (in_r[0], answer(in_r[1]))})


JOBS = [many, shapes, robust, own_transforms, newey_west]
