"""`linmod fit`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from linmod.cli.data_options import DataOptions
from linmod.cli.model_options import ModelOptions
from linmod.cli.shared import Formula, Json, model_document, print_json, with_groups
from linmod.errors import LinmodError
from linmod.present.summary import estimates_text

_By = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Fit each group of rows alone. Repeatable.")]
_Standardized = Annotated[bool, typer.Option("--standardized", help="Add the coefficients of z-scored variables.")]
_Explain = Annotated[bool, typer.Option("--explain", help="Add the equation, and each term in a plain sentence.")]
_Save = Annotated[Path | None, typer.Option(metavar="FILE", help="Save the model as JSON, for linmod predict.")]


@with_groups
def command(
    data: DataOptions,
    formula: Formula,
    options: ModelOptions,
    by: _By = None,
    standardized: _Standardized = False,
    explain: _Explain = False,
    save: _Save = None,
    json: Json = False,
) -> None:
    """Fit a model and print R's summary.

    Example: linmod fit penguins "body_mass_g ~ flipper_length_mm * species" --explain
    """
    if by:
        if standardized or explain or save:
            raise LinmodError("--standardized, --explain and --save are for one model. Pick a group with --subset.")
        from linmod.cli.groups import fit_by

        return fit_by(data.source(), formula, by, asdict(options), json)
    source = data.source()
    if save is not None:
        from linmod.data.writing import output_path

        output_path(save, [*source.paths, *data.redirected])  # before the fit, which may be long
    model = options.fit(formula, source)
    betas = {"standardized": model.standardized()} if standardized else {}
    words = {"equation": model.equation(), "explanation": model.explain()} if explain else {}
    if save is not None:
        model.save(save)
    if json:
        return print_json(model_document(model) | betas | words)
    tables = [f"Standardized coefficients:\n{estimates_text(table.to_dict())}" for table in betas.values()]
    return print(model.summary(), *tables, *words.values(), sep="\n\n")


COMMANDS = {"fit": command}
