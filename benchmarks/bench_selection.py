"""Stepwise search, best subsets and cross-validation, each timed from the frame to the answer."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_time, correlated, process_time, r_time, report

from linmod import dataset, lm


def stepped(data, formula="y ~ .", **options):
    return best_time(lambda: lm(formula, data).step(**options).glance()["deviance"][0])


def step():
    frame = correlated(20_000, 40, real=13)
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(path := Path(folder) / "d.parquet")
        peers = {"linmod, from pandas": stepped(frame.to_pandas()), "linmod, from Parquet": stepped(path)}
    peers["R step"] = r_time(frame, 'deviance(step(lm(y ~ ., d), direction = "both", trace = 0))', runs=1)
    report("step, 20,000 x 40", stepped(frame), peers, "200x R")


def step_small():
    frame = dataset("mtcars").drop("rownames")
    by_r = r_time(frame, 'deviance(step(lm(mpg ~ ., d), direction = "both", trace = 0))', repeat=20)
    report("step, mtcars", stepped(frame, "mpg ~ ."), {"R step": by_r}, "2x")


def step_factors():
    rng, frame = np.random.default_rng(2), correlated(10_000, 4, real=2)
    frame = frame.with_columns(
        pl.Series(f"g{levels}", [f"k{i}" for i in rng.integers(levels, size=len(frame))]) for levels in (3, 6, 12)
    )
    by_r = r_time(frame, 'deviance(step(lm(y ~ .^2, d), direction = "both", trace = 0))', runs=1)
    report("step, 10,000 rows, all pairs of 4 numbers and 3 factors", stepped(frame, "y ~ .^2"), {"R step": by_r})


def step_tall():
    frame = correlated(1_000_000, 200, real=66)
    alone = best_time(lambda: lm("y ~ .", frame))[0], None
    report("fit and step, 1,000,000 x 200", stepped(frame), {"the fit alone": alone}, "under twice the fit")


def subsets():
    for seed, rows in enumerate((200, 1000, 20_000)):
        frame = correlated(rows, 40, seed, real=13)
        ours = best_time(lambda frame=frame: lm("y ~ .", frame).best_subsets()["rss"].to_list())
        by_r = r_time(frame, "summary(leaps::regsubsets(y ~ ., d, nvmax = 40))$rss", runs=1)
        report(f"best subsets, {rows:,} x 40", ours, {"R leaps": by_r}, "2x", 1e-6)


def subsets_small():
    cars = dataset("mtcars").drop("rownames").rename({"mpg": "y"})
    for frame in (cars, correlated(500, 18, real=6), correlated(500, 25, real=8)):
        ours = best_time(lambda frame=frame: lm("y ~ .", frame).best_subsets()["rss"].to_list())
        by_r = r_time(frame, "summary(leaps::regsubsets(y ~ ., d, nvmax = 40))$rss", "library(leaps)", repeat=50)
        report(f"best subsets, {len(frame)} x {frame.width - 1}", ours, {"R leaps": by_r}, "2x", 1e-6)


def cross_validation():
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import cross_val_predict

    for rows, predictors in ((200, 5), (20_000, 40), (2_000_000, 20), (50_000, 500)):
        frame = correlated(rows, predictors)
        fit = lm("y ~ .", frame)
        peers = {"one fit": (best_time(lambda frame=frame: lm("y ~ .", frame))[0], None)}
        if rows * predictors < 1e6:
            x, y = frame.drop("y").to_numpy(), frame["y"].to_numpy()
            peers["scikit-learn"] = (
                best_time(lambda x=x, y=y: cross_val_predict(LinearRegression(), x, y, cv=10))[0],
                None,
            )
        ours = best_time(lambda fit=fit: fit.cross_validate().rmse)
        report(f"ten-fold cross-validation, {rows:,} x {predictors}", ours, peers, "at most three fits")


def command():
    with tempfile.TemporaryDirectory() as folder:
        correlated(20_000, 40, real=13).write_csv(path := Path(folder) / "d.csv")
        ours = process_time(sys.executable, "-m", "linmod", "select", path, "y ~ .")
        alone = process_time(sys.executable, "-m", "linmod", "fit", path, "y ~ .")[0], None
        report("linmod select, 20,000 x 40, whole process", ours, {"linmod fit": alone})


JOBS = [step, step_small, step_factors, step_tall, subsets_small, subsets, cross_validation, command]
