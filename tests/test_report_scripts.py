"""The scripts under "How to reproduce it" run, and give the model that the report describes."""

import hashlib
import io
import os
import shutil
import subprocess
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from support import assert_close, data

import linmod
from linmod import lm
from linmod.data import paths
from linmod.data.inputs import as_source
from linmod.present.report.origin import origin_of
from linmod.present.report.scripts import python_script, r_script

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
ROWS = np.arange(344)
BIRDS = data("penguins").select(
    "species",
    "island",
    "sex",
    "year",
    y="body_mass_g",
    x="flipper_length_mm",
    **{'bill "size"': "bill_length_mm"},
    n=pl.Series(ROWS % 3),
    site=pl.Series([None if i % 50 == 7 else f"s{i % 23}" for i in ROWS]),
    tag=pl.Series(["b", "A", "é c", "C"] * 86),
    day=pl.Series([date(2020, 1, 1) + timedelta(int(i) ** 2 % 500) for i in ROWS]),
    time=pl.Series([datetime(2024, 1, 1) + timedelta(seconds=int(i) ** 2 % 200) for i in ROWS]),
)


def from_files(folder):
    BIRDS.write_csv(folder / "birds.csv")
    BIRDS.with_columns(pl.col("x").fill_null(-99)).write_csv(folder / "coded.csv", separator=";")
    shutil.copy(folder / "coded.csv", folder / "added.csv")
    BIRDS.head(99).write_csv(folder / "tail.csv")
    (folder / "parts").mkdir()
    for k, part in enumerate(BIRDS.iter_slices(200)):
        part.write_parquet(folder / "parts" / f"{k}.parquet")


MODELS = {
    "example": lambda: lm("sr ~ .", data("savings"), subset="-c(49)"),
    "other example": lambda: lm("hwy ~ class + ordered(cyl)", data("mpg")),
    "roles": lambda: lm('y ~ `bill "size"` * sex', "birds.csv", weights="1/x", subset="year > 2007", id="site"),
    "HC3": lambda: lm("log(y) ~ ns(x, 3) + offset(x / 100)", "birds.csv", weights="n", vcov="HC3"),
    "clusters": lambda: lm("y ~ x + species", "birds.csv", cluster="site", subset="sex == 'male'"),
    "Newey-West": lambda: lm("y ~ x", "birds.csv", vcov="newey-west"),
    "frequencies": lambda: lm("y ~ scale(x) + sex", "birds.csv", frequencies="n", subset="sex != 'x'", vcov="HC1"),
    "own functions": lambda: lm("y ~ rescale(x) + relevel(sex, most_frequent) + C(island, sum)", "birds.csv"),
    "level order": lambda: lm("y ~ tag + day", "birds.csv"),
    "timestamps": lambda: lm("y ~ time", "parts"),
    "search": lambda: lm("x ~ y + site + n", "birds.csv").step(criterion="bic"),
    "read options": lambda: lm("y ~ x", as_source("coded.csv", na=-99)),
    "several files": lambda: lm("y ~ x", as_source("*ded.csv", na=-99)),
    "some of the files": lambda: lm("y ~ year", "[bt]*.csv"),
    "declared levels": lambda: lm("y ~ sex", BIRDS.cast({"sex": pl.Enum(["male", "female"])})),
    "pandas and values": lambda: lm("y ~ x + I(year > 2007)", BIRDS.to_pandas(), weights=ROWS + 1.0),
}
FRAMES = {"declared levels": BIRDS.cast({"sex": pl.Enum(["male", "female"])}), "pandas and values": BIRDS.to_pandas()}


@pytest.fixture(params=MODELS)
def rerun(request, tmp_path, monkeypatch):
    """The model, its R script, and the names that its Python script leaves behind."""
    monkeypatch.chdir(tmp_path)
    from_files(tmp_path)
    model = MODELS[request.param]()
    origin, names = origin_of(model._fit.source), {"data": FRAMES.get(request.param), "weights": ROWS + 1.0}
    python, r = python_script(model._fit, origin), r_script(model._fit, origin)
    assert str(tmp_path) not in python + r
    exec(python, names)
    return model, r, names


def test_python(rerun):
    model, _, names = rerun
    assert list(names["fit"].coefficients) == list(model.coefficients) and names["fit"].nobs == model.nobs
    for column in ("estimate", "std_error"):
        assert_close(names["fit"].tidy()[column], model.tidy()[column])


@pytest.mark.skipif(RSCRIPT is None, reason="needs R, with sandwich and lmtest")
def test_r(rerun, tmp_path):
    model, script, names = rerun
    for line in script.splitlines():
        if line.startswith("# First, after the Python above: "):
            exec(line.partition(": ")[2], names)
    ending = "\nwrite.csv(if (is.matrix(result)) result[, , drop = FALSE] else coef(result))"
    (tmp_path / "model.R").write_text(f"weights <- 1:344\nresult <- {{\n{script}\n}}{ending}", "utf-8")
    run = subprocess.run([RSCRIPT, "model.R"], capture_output=True, text=True)
    assert run.returncode == 0, script + run.stderr
    found, own = pl.read_csv(io.StringIO(run.stdout)), model.tidy()
    for theirs, ours in (("Estimate", "estimate"), ("Std. Error", "std_error"), ("Pr(>|t|)", "p_value")):
        assert_close(found[theirs], own[ours], rel=1e-6)


def test_the_hash_is_of_the_bytes_that_were_fitted(tmp_path):
    BIRDS.write_csv(path := tmp_path / "birds.csv")
    fitted, model = path.read_bytes(), lm("y ~ x", path)
    BIRDS.head(5).write_csv(path)
    assert origin_of(model._fit.source).files == (("birds.csv", len(fitted), hashlib.sha256(fitted).hexdigest()),)


def test_several_files_are_hashed_as_they_were_fitted(tmp_path, monkeypatch):
    from_files(tmp_path)
    first, held = tmp_path / "parts" / "0.parquet", as_source(tmp_path / "parts")
    monkeypatch.setattr(paths, "WHOLE_BYTES", 0)
    streamed, fitted = as_source(tmp_path / "parts"), first.read_bytes()
    before = origin_of(streamed)
    assert before.files[0] == ("parts/0.parquet", len(fitted), hashlib.sha256(fitted).hexdigest())
    BIRDS.head(5).write_parquet(first)
    assert origin_of(held) == before
    with pytest.raises(linmod.LinmodError, match="changed"):
        origin_of(streamed)


def test_an_edited_example_is_not_called_the_example():
    assert origin_of(as_source(linmod.dataset("mtcars"))).name == "mtcars"
    assert origin_of(as_source(linmod.dataset("mtcars").with_columns(pl.col("wt") * 2))).name == ""
