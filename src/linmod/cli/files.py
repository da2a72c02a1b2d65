"""`linmod describe`."""

from typing import Annotated

import typer

from linmod.cli.data_options import DataOptions
from linmod.cli.shared import Json, print_json, with_groups
lazy from linmod.overview.describe import describe_columns, table_of
lazy from linmod.present.description import description_text

Id = Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="The column that names rows.")]


@with_groups
def describe(data: DataOptions, id: Id = None, json: Json = False) -> None:
    """Take a first look at each column, and list what is suspect.

    Example: linmod describe penguins
    """
    described = describe_columns(data.source(), id)
    if json:
        print_json(table_of(described))
    else:
        print(description_text(described))


COMMANDS = {"describe": describe}
