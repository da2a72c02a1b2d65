"""From a file to a coefficient table, and a first look."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import best_time, correlated, report

import linmod


def alone(work):
    """The time of a job whose answer is of another kind than ours."""
    return best_time(work)[0], None


def slopes(formula, path):
    return linmod.lm(formula, path).tidy()["estimate"].to_numpy()


def large_csv():
    frame = correlated(2_000_000, 20)
    regions = pl.Series(["north", "south", "east", "west"]).gather(np.arange(frame.height) % 4)
    styles = {
        "numbers": (frame, "necessary"),
        "quoted names and text": (frame.with_columns(x20=regions), "non_numeric"),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.csv"
        for style, (rows, quoting) in styles.items():
            rows.write_csv(path, float_precision=5, quote_style=quoting)
            parse = alone(lambda: pl.read_csv(path))
            job, ours = f"400 MB CSV to coefficients, 2,000,000 x 21: {style}", best_time(lambda: slopes("y ~ .", path))
            report(job, ours, {"Polars, parsing alone": parse}, "0.8x or more")
            few = alone(lambda: pl.read_csv(path, columns=["y", "x1", "x2"]))
            peers = {"Polars, parsing those alone": few, "Polars, parsing all": parse}
            report("the same file, y ~ x1 + x2", best_time(lambda: slopes("y ~ x1 + x2", path)), peers)


def untidy_csv():
    rng, rows = np.random.default_rng(1), 500_000
    frame = correlated(rows, 6).with_columns(
        pl.when(pl.int_range(rows) % 97 > 0).then("x1"),
        town=pl.Series(["Köln", "Oslo, Norway", "Lyon"]).gather(rng.integers(3, size=rows)),
        day=pl.Series(rng.integers(15_000, 20_000, size=rows)).cast(pl.Date),
    )
    styles = {
        "quoted text, NA and dates": ({"null_value": "NA"}, {"null_values": "NA"}, {}),
        "semicolons, decimal commas, day first": (
            {"separator": ";", "decimal_comma": True, "date_format": "%d.%m.%Y"},
            {"separator": ";", "decimal_comma": True},
            {"sep": ";", "decimal": ",", "dayfirst": True},
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        for style, (written, for_polars, for_pandas) in styles.items():
            frame.write_csv(path := Path(folder) / "untidy.csv", float_precision=4, **written)
            peers = {
                "Polars, told the options": alone(
                    lambda o=for_polars, p=path: pl.read_csv(p, try_parse_dates=True, **o)
                ),
                "pandas, told the options": alone(
                    lambda o=for_pandas, p=path: pd.read_csv(p, parse_dates=["day"], **o)
                ),
            }
            report(f"read 500,000 x 9: {style}", alone(lambda p=path: linmod.read(p)), peers)


def small_files():
    with tempfile.TemporaryDirectory() as folder:
        linmod.dataset("penguins").write_csv(path := Path(folder) / "penguins.csv")
        peers = {"pandas, parsing alone": alone(lambda: pd.read_csv(path))}
        report("small CSV to coefficients", best_time(lambda: slopes("body_mass_g ~ bill_depth_mm + sex", path)), peers)
        correlated(100, 10).write_parquet(small := Path(folder) / "small.parquet")
        peers = {"Polars, reading alone": alone(lambda: pl.read_parquet(small))}
        report("100 rows of Parquet to coefficients", best_time(lambda: slopes("y ~ .", small)), peers)
        correlated(20_000, 9).write_excel(book := Path(folder) / "book.xlsx")
        peers = {"Polars": alone(lambda: pl.read_excel(book)), "pandas": alone(lambda: pd.read_excel(book))}
        report("read a worksheet, 20,000 x 10", alone(lambda: linmod.read(book)), peers)


def first_look():
    frame = correlated(1_000_000, 19)
    as_pandas = frame.to_pandas()
    peers = {
        "Polars": best_time(lambda: frame.describe(interpolation="linear").row(5)[1:]),
        "pandas": best_time(lambda: as_pandas.describe().loc["25%"]),
    }
    report("describe 1,000,000 x 20", best_time(lambda: linmod.describe(frame)["q1"]), peers)
    peers = {"Polars": best_time(lambda: frame.corr()["y"]), "pandas": best_time(lambda: as_pandas.corr()["y"])}
    report("correlations 1,000,000 x 20", best_time(lambda: linmod.correlations(frame)["y"]), peers)


JOBS = [large_csv, untidy_csv, small_files, first_look]
