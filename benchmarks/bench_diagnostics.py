"""From a frame to the influence measures, and to the whole of `check()`."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_time, correlated, duration, process_time, r_time, report, report_memory

import linmod

MEASURES = ("hat", "rstandard", "cooks_d", "dffits")
R_MEASURES = """m <- lm(y ~ ., d); i <- lm.influence(m, do.coef = FALSE); t <- rstudent(m, i); covratio(m, i)
    sapply(list(i$hat, rstandard(m, i), cooks.distance(m, i), dffits(m, i)), max)"""


def statsmodels_fit(frame):
    import statsmodels.api as sm

    return sm.OLS(frame["y"], sm.add_constant(frame.drop(columns="y"))).fit()


def our_influence(frame):
    seconds, table = best_time(lambda: linmod.lm("y ~ .", frame).influence())
    return seconds, [table[name].max() for name in MEASURES]


def statsmodels_influence(frame):
    """Without the measures for which it would refit once per row."""

    def work():
        found = statsmodels_fit(frame).get_influence()
        return [
            each.max() for each in (found.hat_matrix_diag, found.resid_studentized_internal, found.cooks_distance[0])
        ]

    return best_time(work)[0], None


def influence():
    frame = correlated(2_000_000, 20)
    pandas = frame.to_pandas()
    peers = {"linmod, from pandas": our_influence(pandas), "statsmodels": statsmodels_influence(pandas)}
    report("Fit and influence(), 2,000,000 x 20", our_influence(frame), peers | {"R": r_time(frame, R_MEASURES)}, "10x")


def checked(data, formula="y ~ ."):
    return best_time(lambda: linmod.lm(formula, data).check())[0], None


def check():
    frame = correlated(2_000_000, 20)
    pandas = frame.to_pandas()
    faulty = frame.with_columns(pl.col("y") + (pl.col("x1") / pl.col("x1").std()) ** 2)
    peers = {
        "linmod, from pandas": checked(pandas),
        "linmod, with a curve to confirm": checked(faulty),
        "statsmodels, the fit alone": (best_time(lambda: statsmodels_fit(pandas).bse)[0], None),
    }
    report("Fit and check(), 2,000,000 x 20", checked(frame), peers, "3x")
    report_memory(lambda: linmod.lm("y ~ .", frame).check(), frame)


def each_call():
    """No peer has the first four, so they stand beside the fit alone."""
    for rows in (1000, 1_000_000):
        frame = correlated(rows, 25).with_columns(g=pl.Series(np.arange(rows) % 7).cast(pl.String))
        formula = "y ~ " + " + ".join(frame.columns[1:21])
        print(f"\nFit and one call, {rows:,} x 20, with 6 unused columns")
        calls = "check robustness exceptions confounders dfbetas durbin_watson breusch_pagan reset vif tidy"
        for call in calls.split():
            seconds, _ = best_time(lambda: getattr(linmod.lm(formula, frame), call)(), 0.5)
            print(f"  {call:<32}{duration(seconds):>10}")


def small():
    frame = correlated(200, 5)
    tests = (
        "m <- lm(y ~ ., d); resettest(m); bptest(m); shapiro.test(resid(m)); outlierTest(m); dfbetas(m); vif(m); NULL"
    )
    timed = r_time(frame, tests, "library(car); library(lmtest)", repeat=50)
    report("Fit and check(), 200 x 5", checked(frame), {"R, the like tests": timed and (timed[0], None)})
    report("Fit and influence(), 200 x 5", our_influence(frame), {"R": r_time(frame, R_MEASURES, repeat=200)})


def command():
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in (("small.csv", 1000), ("large.parquet", 1_000_000)):
            path, frame = Path(folder) / name, correlated(rows, 20)
            frame.write_csv(path) if name.endswith("csv") else frame.write_parquet(path)
            print(f"\nThe whole command on {name}, {rows:,} x 20")
            for subcommand in ("fit", "check", "exceptions"):
                seconds, _ = process_time(sys.executable, "-m", "linmod", subcommand, path, "y ~ .", runs=3)
                print(f"  linmod {subcommand:<25}{duration(seconds):>10}")


JOBS = [influence, check, each_call, small, command]
