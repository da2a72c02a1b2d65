"""Every public method on every awkward fit answers, or raises a LinmodError: never a warning from NumPy."""

import inspect
import warnings

import polars as pl
import pytest
from support import data

import linmod
from linmod import LinmodError, LinmodWarning, Model, lm

MIXED = data("mixed").head(24).select("y", "x", "z", "g", "gappy", "count")
FITS = {
    "intercept only": ("y ~ 1", MIXED, {}),
    "no intercept": ("y ~ 0 + x + g", MIXED, {}),
    "no coefficients": ("y ~ 0", MIXED, {}),
    "zero weights": ("y ~ x + g", MIXED, {"weights": "count - 1"}),
    "frequencies, offset, gaps": ("y ~ x + g + gappy + offset(z)", MIXED, {"frequencies": "count"}),
    "aliased": ("y ~ x + I(2 * x) + g + I(g == 'beta')", MIXED, {"vcov": "HC3"}),
    "saturated": ("y ~ x + z", MIXED.head(3), {}),
    "perfect": ("y ~ x + g", MIXED.with_columns(y=2 * pl.col("x") + 1), {}),
    "constant response": ("y ~ x + g", MIXED.with_columns(y=0.0), {}),
    "one row": ("y ~ x", MIXED.head(1), {}),
    "loaded": ("y ~ x + g", MIXED, {}),
}
ARGUMENTS = {
    "add1": ["~ . + z"],
    "contrasts": ["g"],
    "hypothesis": ["x = 0"],
    "means": ["g"],
    "pairwise": ["g"],
    "predict": [MIXED.head(1), "confidence"],
    "report": ["report.html"],
    "save": ["saved.json"],
    "slopes": ["x"],
    "update": [". ~ . + z"],
}
MEMBERS = [name for name in dir(Model) if not name.startswith("_")]


@pytest.mark.parametrize("as_pandas", [False, True], ids=["polars", "pandas"])
@pytest.mark.parametrize("name", FITS)
def test_every_member(name, as_pandas, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    formula, frame, options = FITS[name]
    model = lm(formula, frame.to_pandas() if as_pandas else frame, **options)
    if name == "loaded":
        model.save("model.json")
        model = linmod.load("model.json")
    calls = {
        member: lambda member=member: (
            getattr(model, member)(*ARGUMENTS.get(member, []))
            if inspect.isfunction(getattr(Model, member))
            else getattr(model, member)
        )
        for member in MEMBERS
        if not (as_pandas and member in ("plot", "report"))
    }
    calls |= {function.__name__: lambda f=function: f(model, model) for function in (linmod.table, linmod.compare)}
    answered = set()
    for member, call in calls.items():
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", LinmodWarning)
            try:
                repr(call())
                answered.add(member)
            except LinmodError as error:
                assert len(str(error)) > 20, member
    assert answered >= {"summary", "tidy", "glance", "coefficients", "predict", "save", "table", "compare"}
