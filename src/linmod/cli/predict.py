"""`linmod predict`."""

import sys
from pathlib import Path
from typing import Annotated

import polars as pl

from linmod.cli.data_options import DataOptions
from linmod.cli.shared import argument, inputs, option, output_option, with_groups
from linmod.data import writing
from linmod.model.functions import load
lazy from linmod.inference.new_data import read_like
lazy from linmod.inference.prediction import predict


@with_groups
def command(
    model: Annotated[Path, argument("MODEL", "A file from linmod fit --save.")],
    data: DataOptions,
    interval: Annotated[str | None, option("KIND", "confidence or prediction.")] = None,
    level: Annotated[float, option("SHARE", "The interval's coverage.")] = 0.95,
    weights: Annotated[str | None, option("COLUMN", "The new rows' precisions, for a prediction interval.")] = None,
    output: Annotated[Path | None, output_option("A .csv, .tsv, .xlsx or .parquet file. Default: stdout.")] = None,
) -> None:
    """Add a saved model's predictions to every row of a file.

    Example: linmod predict model.json new.csv --interval prediction -o scored.xlsx
    """
    fit = load(model)._fit
    source = read_like(fit, data.source())
    if output is not None:
        writing.table_path(output, [model, *inputs(data, source)])
    added = predict(fit, source, interval, level, weights)
    names, prefix = added.collect_schema().names(), ""
    while any(source.has(prefix + name) for name in names):  # the input keeps its own columns
        prefix += "new_"
    table = source.beside(added.rename({name: prefix + name for name in names}) if prefix else added)
    batches: list[tuple[int, int]] = []

    def count(values: pl.Series) -> pl.Series:
        """As the rows go by, which spares a large file a second pass."""
        batches.append((values.null_count(), len(values)))
        return values

    table = table.lazy().with_columns(pl.col(f"{prefix}fit").map_batches(count, pl.Float64, is_elementwise=True))
    if output is None:
        writing.print_table(table)
    else:
        writing.write_table(table, output)
    if blank := sum(blank for blank, _ in batches):
        rows = sum(rows for _, rows in batches)
        print(f"note: no prediction for {blank:,} of {rows:,} rows; their {prefix}fit is blank.", file=sys.stderr)


COMMANDS = {"predict": command}
