"""Arguments and output that several commands share."""

import functools
import inspect
import json
import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Annotated, Any

import polars as pl
import typer

from linmod.model import Model

Formula = Annotated[str, typer.Argument(metavar="FORMULA", help='An R formula in quotes, such as "y ~ x + g".')]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Spread each dataclass parameter of a command into its fields, so that Typer sees them as options."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}
    spread = [
        part.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for each in own
        for part in (inspect.signature(each.annotation).parameters.values() if each.name in groups else [each])
    ]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        built = {name: group(**{f.name: given.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        command(**built, **given)

    run.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in spread}
    return run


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
    tally = model._fit.tally
    rows = {
        name: getattr(tally, name)
        for name in ("read", "used", "outside_subset", "incomplete", "zero_weight", "missing")
    }
    return {
        "formula": model.formula,
        "coefficients": model.tidy(),
        "glance": model.glance().row(0, named=True),
        "aliased": model.aliased,
        "rows": rows,
    }
