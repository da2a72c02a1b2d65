"""Runs the benchmarks: `python benchmarks/run.py [TOPIC[.JOB] ...]`, such as `fit` or `fit.tall`.

A topic is a file bench_TOPIC.py, and its jobs are the functions in its list JOBS.
"""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    topics = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    for choice in sys.argv[1:] or topics:
        topic, _, wanted = choice.partition(".")
        for job in importlib.import_module(f"bench_{topic}").JOBS:
            if wanted in ("", job.__name__):
                job()
