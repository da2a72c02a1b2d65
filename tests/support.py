"""Helpers for the tests: R's recorded answers, and the data that they belong to."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import linmod
from linmod.cli import main

REFERENCE = Path(__file__).parent / "reference"


@cache
def data(name):
    path = REFERENCE / f"{name}.csv"
    return pl.read_csv(path, infer_schema_length=None) if path.exists() else linmod.dataset(name)


@cache
def cases(name):
    """The cases that tests/reference/<name>.R recorded."""
    return [json.loads(line) for line in (REFERENCE / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def floats(values):
    """Any column as an array, with NaN for null."""
    return np.array([np.nan if value is None else value for value in values], dtype=float)


def assert_close(actual, expected, rel=1e-8):
    """Equal to `rel`, with nulls in the same places. Values near zero are judged against the column's size."""
    actual, expected = floats(actual), floats(expected)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=rel, atol=rel * 1e-3 * size)


def run_cli(capsys, *arguments):
    """The exit code, stdout and stderr of a command."""
    try:
        main([str(argument) for argument in arguments])
        code = 0
    except SystemExit as stop:
        code = stop.code or 0
    printed = capsys.readouterr()
    return code, printed.out, printed.err
