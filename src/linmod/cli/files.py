"""`linmod describe` and `linmod predict`."""

import sys
from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from linmod.cli.data_options import DataOptions
from linmod.cli.shared import Json, print_json, with_groups
from linmod.model.functions import load

Id = Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="The column that names rows.")]


@with_groups
def describe(data: DataOptions, id: Id = None, json: Json = False) -> None:
    """Take a first look at each column, and list what is suspect.

    Example: linmod describe penguins
    """
    from linmod.overview.describe import describe_columns, table_of
    from linmod.present.description import description_text

    described = describe_columns(data.source(), id)
    if json:
        print_json(table_of(described))
    else:
        print(description_text(described))


@with_groups
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from linmod fit --save.")],
    data: DataOptions,
    interval: Annotated[str | None, typer.Option(metavar="KIND", help="confidence or prediction.")] = None,
    level: Annotated[float, typer.Option(help="The interval's coverage.")] = 0.95,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The new rows' precisions, for a prediction interval.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .xlsx or .parquet file. Default: stdout."),
    ] = None,
) -> None:
    """Add a saved model's predictions to every row of a file.

    Example: linmod predict model.json new.csv --interval prediction -o scored.xlsx
    """
    from linmod.data.writing import print_table, table_path, write_table
    from linmod.inference import prediction
    from linmod.inference.new_data import read_like

    fit = load(model)._fit
    source = read_like(fit, data.source())
    if output is not None:
        table_path(output, [model, *source.paths, *data.redirected])
    added = prediction.predict(fit, source, interval, level, weights)
    names, prefix = added.collect_schema().names(), ""
    while any(source.has(prefix + name) for name in names):  # the input keeps its own columns
        prefix += "new_"
    table: pl.DataFrame | pl.LazyFrame = source.beside(
        added.rename({name: prefix + name for name in names}) if prefix else added
    )
    if output is None:
        print_table(table)
    else:
        write_table(table, output)
    if isinstance(added, pl.DataFrame) and (missing := added["fit"].null_count()):
        print(
            f"note: no prediction for {missing:,} of {added.height:,} rows; their {prefix}fit is blank.",
            file=sys.stderr,
        )


COMMANDS = {"describe": describe, "predict": predict}
