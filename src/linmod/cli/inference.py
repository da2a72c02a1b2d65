"""`linmod anova`."""

from typing import Annotated

from linmod.cli.data_options import DataOptions
from linmod.cli.model_options import ModelOptions
from linmod.cli.shared import Formulas, Json, option, print_json, with_groups
from linmod.errors import LinmodError
from linmod.model import Model
from linmod.model.inference import anova
from linmod.present.anova_table import anova_text
from linmod.present.numbers import significant
from linmod.present.summary import rows_note
lazy from linmod.inference.anova import NUMERALS, checked_type, sums_of_squares

_Type = Annotated[str | None, option("1|2|3", "Sums of squares: 1 (sequential, the default), 2 or 3.")]


@with_groups
def command(
    data: DataOptions, formulas: Formulas, options: ModelOptions, type: _Type = None, json: Json = False
) -> None:
    """Test each term of a model, or nested models against each other.

    Example: linmod anova mtcars "mpg ~ wt" "mpg ~ wt + hp"
    """
    if type is not None and len(formulas) > 1:
        raise LinmodError("--type is for the terms of one model. Give one formula, or leave --type out.")
    models = options.fit_each(formulas, data.source())
    if len(models) > 1:
        _show_nested(models, json)
    else:
        _show_terms(models[0], type or "1", json)
    if not json and (note := rows_note(models[0]._fit)):
        print(note)


def _show_terms(model: Model, type: str, json: bool) -> None:
    kind, fit = checked_type(type), model._fit
    table, totals = model.anova(kind), fit.output.table(sums_of_squares(fit))  # type: ignore[arg-type]
    if json:
        print_json({"formula": model.formula, "type": kind, "anova": table, "sums_of_squares": totals})
        return
    heading = [f"Analysis of Variance Table (Type {NUMERALS[kind]})", "", f"Response: {fit.design.terms.response}"]
    print(anova_text(heading, table["term"].to_list(), table.to_dict(as_series=False)))
    sums = (f"{name.lower()} {significant(size, 6)} on {df} DF" for name, df, size in totals[:, :3].iter_rows())
    print(f"\nSums of squares: {', '.join(sums)}")


def _show_nested(models: list[Model], json: bool) -> None:
    table = anova(*models)
    if json:
        print_json({"formulas": [model.formula for model in models], "anova": table})
        return
    heading = ["Analysis of Variance Table", "", *(f"Model {i}: {each.formula}" for i, each in enumerate(models, 1))]
    print(anova_text(heading, [str(i + 1) for i in range(len(models))], table.to_dict(as_series=False)))


COMMANDS = {"anova": command}
