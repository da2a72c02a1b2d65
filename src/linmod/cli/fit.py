"""`linmod fit`."""

from linmod.cli.data_options import DataOptions
from linmod.cli.model_options import ModelOptions
from linmod.cli.shared import Formula, Json, model_document, print_json, with_groups


@with_groups
def command(data: DataOptions, formula: Formula, options: ModelOptions, json: Json = False) -> None:
    """Fit a model and print R's summary.

    Example: linmod fit penguins "body_mass_g ~ flipper_length_mm * species"
    """
    model = options.fit(formula, data.source())
    if json:
        print_json(model_document(model))
    else:
        print(model.summary())


COMMANDS = {"fit": command}
