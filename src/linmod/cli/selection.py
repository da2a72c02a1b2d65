"""`linmod select`."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from linmod.cli.data_options import DataOptions
from linmod.cli.model_options import ModelOptions
from linmod.cli.shared import Formula, Json, Save, inputs, model_document, option, print_json, with_groups
from linmod.data.output import frame_of
from linmod.data.writing import output_path
from linmod.errors import LinmodError, choose
from linmod.model import Model
from linmod.present.selection import SubsetsProgress, path_text, subsets_text
lazy from linmod.selection.search import best_subset

_METHODS = (
    "step; rfe, for recursive elimination; or subsets, for the best model of each size, of which --criterion (here "
    "bic by default) picks one."
)


@dataclass(frozen=True)
class SearchOptions:
    """The options of the three searches."""

    direction: Annotated[str | None, option("NAME", "step: both (default), backward or forward.")] = None
    criterion: Annotated[str | None, option("NAME", "step: aic (default), bic, adj_r_squared, cp, press or p.")] = None
    lower: Annotated[str | None, option("TERMS", 'step: terms that are always in, such as "~ x".')] = None
    upper: Annotated[str | None, option("TERMS", 'step: terms that may be added, such as "~ .^2".')] = None
    enter: Annotated[float | None, option("LEVEL", "step by p: the level to add a term.")] = None
    stay: Annotated[float | None, option("LEVEL", "step by p: the level to keep a term.")] = None
    adjust: Annotated[str | None, option("NAME", "step by p: holm, bonferroni or fdr.")] = None
    steps: Annotated[int | None, option("N", "step: the most moves to make.")] = None
    keep: Annotated[str | None, option("N|TERMS", "rfe: how many terms to keep. subsets: those always in.")] = None
    max_size: Annotated[int | None, option("N", "subsets: the most terms in a model.")] = None


_OPTIONS = {
    "step": ("direction", "criterion", "lower", "upper", "enter", "stay", "adjust", "steps"),
    "rfe": ("keep",),
    "subsets": ("keep", "max_size", "criterion"),
}


@with_groups
def command(
    data: DataOptions,
    formula: Formula,
    method: Annotated[str, option("NAME", _METHODS)] = "step",
    *,
    search: SearchOptions,
    folds: Annotated[str | None, option("N|loo", "Also cross-validate the whole search.")] = None,
    seed: Annotated[int, option("N", "Chooses the folds.")] = 0,
    group: Annotated[str | None, option("COLUMN", "Hold rows out by this column's groups.")] = None,
    options: ModelOptions,
    save: Save = None,
    json: Json = False,
) -> None:
    """Choose a model's terms, and print the path and the final summary.

    Example: linmod select mtcars "mpg ~ ." --criterion bic --folds 10
    """
    method = choose("--method", method, list(_OPTIONS))
    given = {name: value for name, value in asdict(search).items() if value is not None}
    for name in given.keys() - _OPTIONS[method]:
        owners = " or ".join(other for other, names in _OPTIONS.items() if name in names)
        raise LinmodError(f"--{name.replace('_', '-')} does not go with --method {method}. It belongs to {owners}.")
    folding: dict[str, Any] = {"folds": _number(folds or "10"), "seed": seed, "group": group}
    source = data.source()
    if save is not None:
        output_path(save, inputs(data, source))  # before the search, which may be long
    model, by_size = _selected(options.fit(formula, source), method, given, folding)
    found = model._fit.search
    assert found is not None
    held_out = model.cross_validate(**folding) if folds is not None or group is not None else None
    if save is not None:
        model.save(save)
    if json:
        document = model_document(model) | {"search": found.description, "history": model.history}
        if by_size is not None:
            document["subsets"] = frame_of(by_size)
        if held_out is not None:
            tables = {"by_fold": held_out.folds, "chosen": held_out.chosen}
            document["cross_validation"] = held_out.metrics.row(0, named=True) | tables
        print_json(document)
    else:
        path = path_text(found) if by_size is None else subsets_text(by_size)
        print(path, model.summary(), *([] if held_out is None else [held_out]), sep="\n\n")


def _number(text: str) -> Any:
    return int(text) if text.isdecimal() else text


def _selected(
    model: Model, method: str, given: dict[str, Any], folding: dict[str, Any]
) -> tuple[Model, dict[str, Any] | None]:
    """The selected model, and for subsets the best of each size."""
    if method == "step":
        return model.step(**given), None
    if method == "rfe":
        return model.rfe(_number(given["keep"]) if given else None, **folding), None
    fit, by_size = best_subset(model._fit, SubsetsProgress(), **given)
    return Model(fit), by_size


COMMANDS = {"select": command}
