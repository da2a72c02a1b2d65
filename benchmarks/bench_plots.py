"""From a frame to the diagnostics panel as a PNG file: the fit, the checks, the drawing and the encoding."""

import sys
import tempfile
from pathlib import Path

from harness import best_time, correlated, process_time, r_time, report

import linmod

# The same number of pixels as linmod's panel at 100 dots per inch.
PLOT_LM = """png(tempfile(), 1375, 775, res = 100); par(mfrow = c(2, 2)); plot(lm(y ~ ., d)); dev.off(); NULL"""
PAIRS = """png(tempfile(), 1560, 1560, res = 100); pairs(d); dev.off(); NULL"""


def ours(data, path, kind="diagnostics"):
    return best_time(lambda: linmod.lm("y ~ .", data).plot(kind).savefig(path))[0], None


def in_r(frame, expression):
    found = r_time(frame, expression)
    return found and (found[0], None)


def panel():
    for rows, predictors, target in ((100_000, 10, "3x R"), (1000, 10, None)):
        frame = correlated(rows, predictors)
        with tempfile.TemporaryDirectory() as folder:
            image, file = Path(folder) / "panel.png", Path(folder) / "d.parquet"
            frame.write_parquet(file)
            command = sys.executable, "-m", "linmod", "plot", file, "y ~ .", "-o", image, "--dpi", "100"
            peers = {
                "linmod, from pandas": ours(frame.to_pandas(), image),
                "linmod, from Parquet": ours(file, image),
                "linmod plot, whole process": (process_time(*command, runs=2)[0], None),
                "R plot.lm": in_r(frame, PLOT_LM),
            }
            report(f"diagnostics panel, {rows:,} x {predictors}", ours(frame, image), peers, target)


def pairs():
    for rows in (100, 10_000):
        frame = correlated(rows, 9)
        with tempfile.TemporaryDirectory() as folder:
            seconds = best_time(lambda: linmod.plot.pairs(frame).savefig(Path(folder) / "pairs.png"))[0]
        report(f"pairs, {rows:,} x 10", (seconds, None), {"R pairs": in_r(frame, PAIRS)})


def growth():
    """How little the time of each kind depends on the number of rows."""
    small, large = correlated(1000, 20), correlated(1_000_000, 20)
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder) / "plot.png"
        for kind in ("diagnostics", "residuals", "fit", "added_variable"):
            report(f"{kind}, 1,000 x 20", ours(small, image, kind), {"at 1,000,000 x 20": ours(large, image, kind)})


JOBS = [panel, pairs, growth]
