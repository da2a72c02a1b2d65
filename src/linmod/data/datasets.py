"""The example data. `examples/SOURCES.md` credits it."""

from pathlib import Path

import polars as pl

from linmod.errors import LinmodError, suggestion

DATASETS = ("anscombe", "iris", "mpg", "mtcars", "penguins", "savings")


def dataset(name: str) -> pl.DataFrame:
    """One of R's example tables: anscombe, iris, mpg, mtcars, penguins or savings (LifeCycleSavings).

    Row names, where R has them, are in the column `rownames`, which models use as their `id`.
    """
    if name not in DATASETS:
        raise LinmodError(f"there is no example data {name!r}. {suggestion(str(name), DATASETS, 'examples')}")
    return pl.read_csv(Path(__file__).parent / "examples" / f"{name}.csv", infer_schema_length=None, glob=False)
