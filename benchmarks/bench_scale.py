"""Data larger than memory: time against Polars' own scan, peak memory, and what a cluster sends."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cloudpickle
import polars as pl
from harness import best_time, correlated, duration, report

import linmod
from linmod.data.cluster.source import Job
from linmod.data.inputs import scheduler_source

SHARD_ROWS = 10_000_000
FORMULA = "y ~ ."


def shards(folder, count, rows=SHARD_ROWS, use_pyarrow=False):
    """The pattern of `count` files of 10 columns. They are links to one, so the disk's cache holds them all."""
    first = Path(folder) / "part-0.parquet"
    if not first.exists():
        frame = correlated(rows, 9)
        frame.write_parquet(first, use_pyarrow=use_pyarrow, compression="snappy" if use_pyarrow else "zstd")
    for i in range(1, count):
        if not (link := first.with_stem(f"part-{i}")).exists():
            os.link(first, link)
    return str(first.with_stem("part-*"))


def in_own_process(pattern, call):
    """The seconds that `call` takes on `fit`, the fit included, and the process's peak memory in MB."""
    script = f"""import json, re, time, linmod
start = time.perf_counter(); fit = linmod.lm({FORMULA!r}, {pattern!r}); {call}; seconds = time.perf_counter() - start
print(json.dumps([seconds, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6]))"""
    return json.loads(subprocess.check_output([sys.executable, "-c", script]))


def parquet():
    for writer, use_pyarrow in {"Polars, zstd": False, "pyarrow, snappy": True}.items():
        with tempfile.TemporaryDirectory() as folder:
            pattern = shards(folder, 2, use_pyarrow=use_pyarrow)
            query = pl.scan_parquet(pattern)
            scan = best_time(lambda query=query: query.sum().collect(engine="streaming"))[0]
            lazy = best_time(lambda query=query: linmod.lm(FORMULA, query).tidy()["estimate"])
            ours = best_time(lambda pattern=pattern: linmod.lm(FORMULA, pattern).tidy()["estimate"])
            peers = {"linmod, from a LazyFrame": lazy, "Polars scan and sum": (scan, None)}
            report(f"20,000,000 x 10 of Parquet ({writer})", ours, peers, "the scan at 0.77x or more")


def memory():
    print("\nParquet x 10, in a new process  (target: under 700 MB and flat, in linear time)")
    with tempfile.TemporaryDirectory() as folder:
        for count in (1, 3, 10):
            seconds, peak = in_own_process(shards(folder, count), "fit.tidy()")
            print(f"  {count * SHARD_ROWS:>12,} rows{duration(seconds):>10}{peak:8.0f} MB", flush=True)


def workflow():
    print("\n10,000,000 x 10 of Parquet: the fit and one more call, in a new process")
    with tempfile.TemporaryDirectory() as folder:
        pattern = shards(folder, 1)
        calls = {
            "summary": "str(fit.summary())",
            "robust errors": "fit.tidy(vcov='HC3')",
            "stepwise search": "fit.step()",
            "check": "fit.check()",
            "exceptions": "fit.exceptions()",
            "predictions to a file": f"fit.predict().sink_parquet({folder!r} + '/out.parquet')",
            "report": f"fit.report({folder!r} + '/out.html')",
        }
        for name, call in calls.items():
            seconds, peak = in_own_process(pattern, call)
            print(f"  {name:<24}{duration(seconds):>10}{peak:8.0f} MB", flush=True)


def text():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "d.csv"
        correlated(2_200_000, 9).write_csv(path)
        ours = best_time(lambda: linmod.lm(FORMULA, path).tidy()["estimate"])
        peers = {"Polars read_csv": (best_time(lambda: pl.read_csv(path).height)[0], None)}
        report(f"{path.stat().st_size / 1e6:.0f} MB of CSV", ours, peers, "the parse at 0.8x or more")


def traffic():
    """Pickled sizes, of what one partition's task is sent and of what it returns."""
    import dask.dataframe

    print("\nBytes for each partition of a Dask frame, in the pass that fits")
    sizes, run = [], Job.run

    def measured(job, partition, stop):
        outcome = run(job, partition, stop)
        sizes.append([len(cloudpickle.dumps(each)) for each in (job, stop, outcome)])
        return outcome

    Job.run = measured
    try:
        for rows, columns in [(10_000, 10), (1_000_000, 10), (10_000, 100)]:
            frame = dask.dataframe.from_pandas(correlated(2 * rows, columns - 1).to_pandas(), npartitions=2)
            linmod.lm(FORMULA, frame)
            job, stop, outcome = sizes[-1]
            print(f"  {rows:>10,} x {columns:<4} returns {outcome:,}; is sent {stop:,}, and once a worker {job:,}")
    finally:
        Job.run = run


def workers():
    import dask.dataframe
    from distributed import Client, LocalCluster

    os.environ["POLARS_MAX_THREADS"] = "1"  # for the workers: one core each
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as running,
        Client(running) as client,
    ):
        pattern = shards(folder, 24, rows=1_000_000)
        frame, address = dask.dataframe.read_parquet(pattern), client.scheduler.address

        def by_address():
            source = scheduler_source(address, pattern)
            with source.client:
                return linmod.lm(FORMULA, source).tidy()["estimate"]

        ours = best_time(lambda: linmod.lm(FORMULA, frame).tidy()["estimate"])
        peers = {
            "linmod, --scheduler": best_time(by_address),
            "Dask read and sum": (best_time(lambda: frame.sum().compute())[0], None),
        }
        report("24,000,000 x 10 on two workers of one core", ours, peers)
        tiny = dask.dataframe.from_pandas(correlated(1_000_000, 9).to_pandas(), npartitions=1000).persist()
        seconds = best_time(lambda: linmod.lm(FORMULA, tiny))[0]
        print(f"  scheduling, from 1,000 tiny partitions: {duration(seconds / 1000)} each")
    del os.environ["POLARS_MAX_THREADS"]


JOBS = [parquet, memory, workflow, text, traffic, workers]
