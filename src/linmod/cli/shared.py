"""Arguments and output that several commands share."""

import functools
import inspect
import json
import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

from linmod.errors import LinmodError
lazy from linmod.cli.data_options import DataOptions
lazy from linmod.data.source import Source
lazy from linmod.model import Model


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


def option(metavar: str, help: str, *names: str) -> Any:
    """By default it is called as its parameter is."""
    return typer.Option(*names, metavar=metavar, help=help)


def flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


def output_option(help: str) -> Any:
    return option("FILE", help, "--output", "-o")


FORMULA_HELP = 'An R formula in quotes, such as "y ~ x + g".'
Formula = Annotated[str, argument("FORMULA", FORMULA_HELP)]
Formulas = Annotated[list[str], argument("FORMULA...", 'One for each model; ". ~ . + x" changes the one before.')]
Order = Annotated[str | None, option("COLUMN", "The rows' time order, to check their independence.")]
Groups = Annotated[str | None, option("COLUMN", "Check independence within these groups, without clustering.")]
Save = Annotated[Path | None, option("FILE", "Save the model as JSON, for linmod predict.")]
Json = Annotated[bool, flag("--json", "Print JSON instead of text.")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Spread each dataclass parameter of a command into its fields. The options for reading DATA are listed last."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}
    parts = [
        (each.name == "data" and part.default is not part.empty, part.replace(kind=part.KEYWORD_ONLY))
        for each in own
        for part in (inspect.signature(each.annotation).parameters.values() if each.name in groups else [each])
    ]
    spread = [part for _, part in sorted(parts, key=lambda pair: pair[0])]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        if "~" not in (formula := given.get("formula") or given.get("formulas", "~")[0]) and "~" in given["data"][1:]:
            raise LinmodError(f'the data comes before the formula. Write: {formula} "{given["data"]}"')
        built = {name: group(**{f.name: given.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        command(**built, **given)

    run.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in spread}
    return run


def inputs(data: DataOptions, source: Source) -> list[Path]:
    """The files that no output may replace."""
    return [*source.paths, *data.redirected]


def print_json(document: Any) -> None:
    """Strict JSON: tables become lists of rows, and NaN and infinity become null."""

    def plain(value: Any) -> Any:
        if isinstance(value, pl.DataFrame):
            return plain(value.to_dicts())
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(plain(document), indent=2, default=str))


def model_document(model: Model) -> dict[str, Any]:
    counts = "read", "used", "outside_subset", "incomplete", "zero_weight", "missing"
    return {
        "formula": model.formula,
        "coefficients": model.tidy(),
        "glance": model.glance().row(0, named=True),
        "aliased": model.aliased,
        "rows": {name: getattr(model._fit.tally, name) for name in counts},
    }
