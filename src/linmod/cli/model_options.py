"""The options of `lm`, for every command that fits."""

from dataclasses import asdict, dataclass
from typing import Annotated

import typer

from linmod.data.source import Source
from linmod.model import Model, lm


@dataclass(frozen=True)
class ModelOptions:
    """The options of `lm`."""

    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Precision weights: a column or an R expression.")
    ] = None
    frequencies: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="How many observations each row stands for.")
    ] = None
    subset: Annotated[str | None, typer.Option(metavar="CONDITION", help='The rows to use, such as "year > 2000".')] = (
        None
    )
    vcov: Annotated[
        str | None,
        typer.Option(metavar="TYPE", help="Standard errors: classical, HC0, HC1, HC2, HC3 or newey-west."),
    ] = None
    cluster: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Cluster the standard errors by these groups.")
    ] = None
    lag: Annotated[int | None, typer.Option(metavar="ROWS", help="The longest lag of Newey-West errors.")] = None
    id: Annotated[
        str | None,
        typer.Option("--id", metavar="COLUMN", help="The column that names rows; '.' leaves it out."),
    ] = None

    def fit(self, formula: str, source: Source) -> Model:
        return lm(formula, source, **asdict(self))
