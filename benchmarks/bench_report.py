"""The report, from the data to the written page: a million rows against a thousand."""

import sys
import tempfile
from pathlib import Path

from harness import best_time, correlated, duration, process_time

import linmod

TARGET = "at most 3x as long, and under 3 MB"


def _compare(title, timed):
    print(f"\n{title}  (target: {TARGET})")
    with tempfile.TemporaryDirectory() as name:
        folder, first = Path(name), None
        for rows in (1_000, 1_000_000):
            seconds = timed(correlated(rows, 20), folder)
            first = first or seconds
            size = (folder / "report.html").stat().st_size / 1e6
            print(f"  {rows:>9,} x 20{duration(seconds):>12}  {seconds / first:5.2f}x  {size:5.2f} MB", flush=True)


def _in_process(data, folder):
    return best_time(lambda: linmod.lm("y ~ .", data).report(folder / "report.html"), least=2)[0]


def from_polars():
    _compare("Report from a Polars frame", _in_process)


def from_pandas():
    _compare("Report from a pandas frame", lambda frame, folder: _in_process(frame.to_pandas(), folder))


def _command(suffix):
    def timed(frame, folder):
        getattr(frame, f"write_{suffix}")(path := folder / f"data.{suffix}")
        return process_time(
            sys.executable, "-m", "linmod", "report", path, "y ~ .", "-o", folder / "report.html", runs=2
        )[0]

    _compare(f"linmod report data.{suffix}, as a whole process", timed)


def from_parquet():
    _command("parquet")


def from_csv():
    _command("csv")


JOBS = [from_polars, from_pandas, from_parquet, from_csv]
