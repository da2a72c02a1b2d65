"""Timing, made-up data and the printed table, shared by all benchmarks."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


def best_time(work, seconds=1.5, least=3):
    """The shortest of several runs after a warm-up, and the result. A slow job runs just twice."""
    start = time.perf_counter()
    result = work()
    least = 1 if time.perf_counter() - start > seconds else least
    time.sleep(0.2)  # the last job's thread pools spin for a while
    times = []
    while len(times) < least or sum(times) < seconds:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def process_time(*command, runs=5):
    """The shortest whole-process time, with bytecode caching on."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    return best_time(
        lambda: subprocess.run(command, check=True, capture_output=True, text=True, env=environment).stdout, 0, runs
    )


def r_time(frame, expression, setup="", repeat=1, runs=2):
    """R's time for one `expression` on the frame `d`, and its value. None if R is not installed."""
    if RSCRIPT is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "d.csv"
        frame.write_csv(path)
        script = f"""suppressMessages({{{setup}}})
            d <- as.data.frame(data.table::fread("{path}", stringsAsFactors = TRUE))
            times <- numeric()
            for (run in 1:{runs}) times[run] <- system.time(for (i in 1:{repeat}) value <- {{{expression}}})[[3]]
            cat(jsonlite::toJSON(list(min(times) / {repeat}, value), digits = NA, auto_unbox = TRUE))"""
        (Path(folder) / "job.R").write_text(script)
        printed = subprocess.run([RSCRIPT, Path(folder) / "job.R"], check=True, capture_output=True, text=True).stdout
    return tuple(json.loads(printed.splitlines()[-1]))


def correlated(rows, predictors, seed=0, real=None):
    """y and x1..xp. Predictors share a common factor and have their own means and scales; `real` of them matter."""
    rng = np.random.default_rng(seed)
    common, y, columns = rng.normal(size=rows), 3 * rng.normal(size=rows) + 20, {}
    for j in range(predictors):
        standard = 0.7 * common + 0.7 * rng.normal(size=rows)
        columns[f"x{j + 1}"] = (standard + rng.uniform(2, 20)) * rng.uniform(0.1, 100)
        y += rng.normal() * standard * (real is None or j < real)
    return pl.DataFrame({"y": y} | columns)


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def report(job, ours, peers, target=None, rel=1e-7):
    """Print one comparison. `ours` and each peer are (seconds, answer); the answers must agree."""
    print(f"\n{job}" + (f"  (target: {target})" if target else ""))
    print(f"  {'linmod':<32}{duration(ours[0]):>10}")
    for name, peer in peers.items():
        if peer is None:
            print(f"  {name:<32}   not installed")
            continue
        if peer[1] is not None:
            np.testing.assert_allclose(np.asarray(peer[1], float), np.asarray(ours[1], float), rtol=rel, err_msg=name)
        print(f"  {name:<32}{duration(peer[0]):>10}  {peer[0] / ours[0]:7.2f}x", flush=True)


def report_memory(work, frame):
    tracemalloc.start()
    work()
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"  extra memory: {extra / 1e6:.1f} MB beside {frame.estimated_size() / 1e6:.0f} MB of data")
