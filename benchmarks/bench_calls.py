"""Every public call and command on one untidy model, against the plain fit. Each time includes its own fit."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import correlated, duration

import linmod

FORMULA = "y ~ x1 * g + x2 + x3 + x4 + x5 + x6"
ON_MODEL = [
    *("tidy()", "glance()", "summary()", "fitted()", "residuals()", "left_out()", "model_matrix()"),
    *("predict(data, 'prediction', weights='w')", "update('. ~ . - x6')", "save(folder / 'model.json')"),
    *("tidy(vcov='HC3')", "tidy(cluster='h')", "tidy(lag=5)", "anova(3)", "drop1()", "add1('~ . + x7')"),
    *("hypothesis('x2 = x3')", "standardized()", "means('g')", "pairwise('g')", "slopes('x1', 'g')", "metrics()"),
    *("explain()", "augment()", "influence()", "dfbetas()", "vif()", "collinearity()", "durbin_watson()"),
    *("breusch_pagan()", "reset()", "check()", "robustness()", "exceptions()", "confounders()"),
    *("step()", "best_subsets()", "rfe(3)", "cross_validate()", "step().cross_validate()"),
    *("plot().savefig(folder / 'plot.png')", "report(folder / 'report.html')"),
]
ON_DATA = ["describe(data)", "correlations(data)", "dummies(data, 'g')", "lm_by('y ~ x1 + x2', data, 'h').tidy()"]
COMMANDS = ["fit", "anova", "check", "exceptions -o out.csv", "select", "table", "plot -o out.png", "report"]


def untidy(rows):
    """Weights, missing values, an integer and a float32 column, and text."""
    rng, frame = np.random.default_rng(rows), correlated(rows, 7)
    return frame.with_columns(
        frame["x2"].clone().scatter(np.flatnonzero(rng.random(rows) < 0.05), None),
        (pl.col("x3") * 10).cast(pl.Int32),
        pl.col("x4").cast(pl.Float32),
        g=pl.Series(list("abcd")).gather(rng.integers(4, size=rows)),
        h=rng.integers(max(rows // 100, 5), size=rows),
        w=rng.uniform(0.8, 1.2, rows),
    )


def once(work):
    start = time.perf_counter()
    if isinstance(result := work(), pl.LazyFrame):  # a streamed file's row-level results are lazy
        result.collect()
    return time.perf_counter() - start


def compare(rows, runs):
    with tempfile.TemporaryDirectory() as name:
        folder, frame = Path(name), untidy(rows)
        frame.write_parquet(path := folder / "data.parquet")
        print(f"\n{rows:,} rows\n  {'':<44}{'Polars':>10}{'pandas':>10}{'Parquet':>10}{'fits':>7}")
        calls = [f"lm({FORMULA!r}, data, weights='w').{call}" for call in ON_MODEL] + ON_DATA
        inputs, plain = (frame, frame.to_pandas(), path), None
        for label, call in zip(ON_MODEL + ON_DATA, calls, strict=True):
            code = compile(call, label, "eval")
            scopes = [vars(linmod) | {"data": data, "folder": folder} for data in inputs]
            eval(code, scopes[0])
            times = [min(once(lambda: eval(code, scope)) for _ in range(runs)) for scope in scopes]
            plain = plain or times[0]
            print(
                f"  {label:<44}{''.join(f'{duration(each):>10}' for each in times)}{times[0] / plain:7.1f}", flush=True
            )
        lines = [[*command.split(), path, FORMULA, "--weights", "w"] for command in COMMANDS]
        for line in [*lines, ["describe", path], ["predict", "model.json", path, "-o", "out.parquet"]]:
            run = [sys.executable, "-m", "linmod", *line]
            seconds = once(lambda: subprocess.run(run, check=True, capture_output=True, cwd=folder))
            print(f"  {'linmod ' + line[0]:<64}{duration(seconds):>10}", flush=True)


def small():
    compare(100, 3)


def medium():
    compare(100_000, 2)


def large():
    compare(5_000_000, 1)


JOBS = [small, medium, large]
