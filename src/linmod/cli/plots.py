"""`linmod plot`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from linmod.cli.data_options import DataOptions
from linmod.cli.model_options import ModelOptions
from linmod.cli.shared import with_groups
from linmod.errors import LinmodError, choose

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from linmod.data.source import Source

KINDS_HELP = (
    "diagnostics, residuals, qq, scale_location, cooks, leverage, cooks_leverage, histogram, actual, studentized, "
    "order, predictors, added_variable, partial_residual, vif, fit, effects, coefficients, confounder, selection "
    "(which runs a stepwise search); or with no formula, pairs or correlogram."
)
_OF_DATA = ("pairs", "correlogram")
_LABELS = {"notable": None, "all": True, "none": False}


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


@with_groups
def command(
    data: DataOptions,
    options: ModelOptions,
    output: Annotated[str, _option("FILE", "The image to write: .png, .svg or .pdf.", "--output", "-o")],
    formula: Annotated[
        str | None, typer.Argument(metavar="FORMULA", help='An R formula in quotes, such as "y ~ x + g".')
    ] = None,
    kind: Annotated[str, typer.Option("--kind", "-k", metavar="KIND", help=KINDS_HELP)] = "diagnostics",
    term: Annotated[list[str] | None, _option("NAME", "Show only this predictor or column. Repeat for more.")] = None,
    x: Annotated[str | None, _option("NAME", "The predictor along the axis of fit and confounder.", "--x")] = None,
    by: Annotated[str | None, _option("NAME", "Draw a line for each of its groups.")] = None,
    at: Annotated[list[str] | None, _option("NAME=A,B", "Values for a predictor, in fit and effects.")] = None,
    names: Annotated[str | None, _option("ROWS", "The rows to name: notable, all or none.")] = None,
    level: Annotated[float | None, _option("SHARE", "Of the intervals.  [default: 0.95]")] = None,
    interval: Annotated[str | None, _option("TYPE", "The band of fit: confidence, prediction or none.")] = None,
    segments: Annotated[bool, typer.Option("--segments", help="In fit, join each row to its fitted value.")] = False,
    standardized: Annotated[bool, typer.Option("--standardized", help="Show beta coefficients.")] = False,
    across: Annotated[int | None, _option("PANELS", "How many panels stand side by side.")] = None,
    dpi: Annotated[int, typer.Option("--dpi", min=30, max=600, metavar="DOTS", help="Dots per inch.")] = 150,
) -> None:
    """Draw a model's diagnostics, or another plot, into an image file.

    Example: linmod plot savings "sr ~ ." -o savings.png
    """
    from linmod.present.plots.figure import image_path, save

    given = {"terms": term, "x": x, "by": by, "at": at and dict(map(_values, at)), "level": level, "columns": across}
    given |= {"segments": segments or None, "standardized": standardized or None}
    chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if names is not None:
        chosen["labels"] = _LABELS[choose("--names", names, list(_LABELS))]
    if interval is not None:
        chosen["interval"] = None if interval == "none" else interval
    source = data.source()
    target = image_path(output, source.paths)
    draw = _of_data if kind in _OF_DATA else _of_model
    save(draw(source, formula, options, kind, chosen), target, source.paths, dpi)
    print(f"Wrote {target}")


def _values(text: str) -> tuple[str, list[Any]]:
    """A value is a level's name or a number; a level that looks like a number is found under either."""
    name, equals, values = text.partition("=")
    if not equals:
        raise LinmodError(f"--at needs a name and values, such as --at x=1,2, not {text!r}.")

    def typed(value: str) -> Any:
        try:
            return float(value)
        except ValueError:
            return value

    return name.strip(), [typed(value.strip()) for value in values.split(",")]


def _of_model(
    source: "Source", formula: str | None, options: ModelOptions, kind: str, chosen: dict[str, Any]
) -> "Figure":
    from linmod.present.plots.kinds import check_request

    check_request(kind, chosen)
    if formula is None:
        raise LinmodError(f'the {kind} plot needs a formula after the data, such as "y ~ x".')
    model = options.fit(formula, source)
    return (model.step() if kind == "selection" else model).plot(kind, **chosen)


def _of_data(
    source: "Source", formula: str | None, options: ModelOptions, kind: str, chosen: dict[str, Any]
) -> "Figure":
    from linmod import plot

    columns = chosen.pop("terms", None)
    if formula is not None or chosen or any(value is not None for value in asdict(options).values()):
        raise LinmodError(
            f"the {kind} plot is of the data, and takes no formula or model options. Choose columns with --term."
        )
    return (plot.pairs if kind == "pairs" else plot.correlogram)(source, columns)


COMMANDS = {"plot": command}
