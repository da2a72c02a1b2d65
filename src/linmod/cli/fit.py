"""`linmod fit`."""

from dataclasses import asdict
from typing import Annotated

from linmod.cli.data_options import DataOptions
from linmod.cli.model_options import ModelOptions
from linmod.cli.shared import Formula, Json, Save, flag, inputs, model_document, option, print_json, with_groups
from linmod.data.writing import output_path
from linmod.errors import LinmodError
from linmod.present.summary import estimates_text
lazy from linmod.cli.groups import fit_by


@with_groups
def command(
    data: DataOptions,
    formula: Formula,
    options: ModelOptions,
    by: Annotated[list[str] | None, option("COLUMN", "Fit each group of rows alone. Repeatable.")] = None,
    standardized: Annotated[bool, flag("--standardized", "Add the coefficients of z-scored variables.")] = False,
    explain: Annotated[bool, flag("--explain", "Add the equation, and each term in a plain sentence.")] = False,
    save: Save = None,
    json: Json = False,
) -> None:
    """Fit a model and print R's summary.

    Example: linmod fit penguins "body_mass_g ~ flipper_length_mm * species" --explain
    """
    if by:
        if standardized or explain or save:
            raise LinmodError("--standardized, --explain and --save are for one model. Pick a group with --subset.")
        return fit_by(data.source(), formula, by, asdict(options), json)
    source = data.source()
    if save is not None:
        output_path(save, inputs(data, source))  # before the fit, which may be long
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
