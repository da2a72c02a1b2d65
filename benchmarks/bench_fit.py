"""From a frame to the coefficient table."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import polars_ds
from harness import best_time, correlated, duration, process_time, r_time, report, report_memory

import linmod


def answer(estimates, errors):
    """Sorted, since the peers order and name their columns differently."""
    return np.sort(np.concatenate([estimates, errors]))


def ours(formula, frame):
    seconds, table = best_time(lambda: linmod.lm(formula, frame).tidy())
    return seconds, answer(table["estimate"], table["std_error"])


def by_polars_ds(frame):
    job = polars_ds.lin_reg_report(*frame.columns[1:], target="y", add_bias=True).alias("report")
    seconds, table = best_time(lambda: frame.select(job).unnest("report"))
    return seconds, answer(table["beta"], table["std_err"])


def by_r(formula, frame, function="lm", **options):
    table = "coeftable(m)" if function == "feols" else "coef(summary(m))"
    setup = "library(fixest); setFixest_nthreads(0)" if function == "feols" else ""
    timed = r_time(frame, f"m <- {function}({formula}, d); {table}", setup, **options)
    return timed and (timed[0], answer(*np.array(timed[1])[:, :2].T))


def tall():
    frame = correlated(2_000_000, 20)
    pandas, formula = frame.to_pandas(), "y ~ " + " + ".join(frame.columns[1:])
    timed = ours("y ~ .", frame)
    peers = {"linmod, from pandas": ours("y ~ .", pandas), "polars-ds": by_polars_ds(frame)}
    report("2,000,000 x 20", timed, peers | {"R fixest": by_r(formula, frame, "feols")}, "4x polars-ds", 1e-5)
    report_memory(lambda: linmod.lm("y ~ .", frame).tidy(), frame)


def wide():
    frame = correlated(50_000, 500)
    report("50,000 x 500", ours("y ~ .", frame), {"polars-ds": by_polars_ds(frame)}, "3.5x", 1e-4)


def factors():
    import pyfixest

    rng, frame = np.random.default_rng(1), correlated(500_000, 5)
    a, b = rng.integers(50, size=len(frame)), rng.integers(200, size=len(frame))
    frame = frame.with_columns(
        y=pl.col("y") + rng.normal(size=50)[a] + rng.normal(size=200)[b],
        a=pl.Series([f"a{i:02}" for i in range(50)]).gather(a),
        b=pl.Series([f"b{i:03}" for i in range(200)]).gather(b),
    )
    formula, pandas = "y ~ x1*a + x2 + x3 + x4 + x5 + b", frame.to_pandas()
    seconds, table = best_time(lambda: pyfixest.feols(formula, pandas, vcov="iid").tidy())
    peers = {
        "linmod, from pandas": ours(formula, pandas),
        "pyfixest": (seconds, answer(table["Estimate"], table["Std. Error"])),
    }
    report("500,000 rows, factors of 50 and 200 levels", ours(formula, frame), peers, "30x", 1e-4)


def small():
    frame, formula = linmod.dataset("mtcars"), "mpg ~ disp + hp + wt"
    # R's figure is a mean over many calls, so ours is too.
    seconds, tables = best_time(lambda: [linmod.lm(formula, frame).tidy() for _ in range(500)])
    timed = seconds / 500, answer(tables[0]["estimate"], tables[0]["std_error"])
    report("mtcars, 3 predictors", timed, {"R summary(lm())": by_r(formula, frame, repeat=500, runs=4)}, "2x")


def command():
    with tempfile.TemporaryDirectory() as folder:
        path, formula = Path(folder) / "cars.csv", "mpg ~ disp + hp + wt"
        linmod.dataset("mtcars").write_csv(path)
        script = "import pandas, statsmodels.formula.api as s;"
        script += f"print(s.ols({formula!r}, pandas.read_csv({str(path)!r})).fit().summary())"
        timed = process_time(sys.executable, "-m", "linmod", "fit", path, formula)
        report(
            "linmod fit, whole process",
            timed,
            {"statsmodels script": (process_time(sys.executable, "-c", script)[0], None)},
            "2x",
        )


def first_call():
    script = (
        "import time, linmod, harness; frame = harness.correlated(2_000_000, 20); start = time.perf_counter();"
        "linmod.lm('y ~ .', frame).tidy(); print(time.perf_counter() - start)"
    )
    print("\nThe first 2,000,000 x 20 fit in a process")
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
        for label in ("once after installing", "from then on"):
            printed = subprocess.check_output(
                [sys.executable, "-c", script], env=environment, cwd=Path(__file__).parent
            )
            print(f"  {label:<32}{duration(float(printed)):>10}")


JOBS = [tall, wide, factors, small, command, first_call]
