"""`linmod plot`."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date, datetime
from typing import Annotated, Any

from linmod import plot
from linmod.cli.data_options import DataOptions
from linmod.cli.model_options import ModelOptions
from linmod.cli.shared import FORMULA_HELP, argument, flag, inputs, option, output_option, with_groups
from linmod.data.source import Source
from linmod.errors import LinmodError, choose, suggestion
from linmod.formula.values import Time
from linmod.inference.options import check_count
lazy from linmod.present.plots.figure import image_path, save
lazy from linmod.present.plots.kinds import KINDS, options_of

KINDS_HELP = (
    "diagnostics, residuals, qq, scale_location, cooks, leverage, cooks_leverage, histogram, actual, studentized, "
    "order, predictors, added_variable, partial_residual, vif, fit, effects, coefficients, confounder, selection "
    "(which runs a stepwise search); or with no formula, pairs or correlogram."
)
_OF_DATA = {"pairs": plot.pairs, "correlogram": plot.correlogram}
_IN_PYTHON = {"term": "terms", "names": "labels", "across": "columns"}
_LABELS = {"notable": None, "all": True, "none": False}


@dataclass(frozen=True)
class PlotOptions:
    """The options of `Model.plot`."""

    term: Annotated[list[str] | None, option("NAME", "Show only this predictor or column. Repeatable.")] = None
    x: Annotated[str | None, option("NAME", "The predictor along the axis of fit and confounder.", "--x")] = None
    by: Annotated[str | None, option("NAME", "Draw a line for each of its groups.")] = None
    at: Annotated[list[str] | None, option("NAME=A,B", "Values for a predictor, in fit and effects.")] = None
    names: Annotated[str | None, option("ROWS", "The rows to name: notable, all or none.")] = None
    level: Annotated[float | None, option("SHARE", "Of the intervals.  [default: 0.95]")] = None
    interval: Annotated[str | None, option("TYPE", "The band of fit: confidence, prediction or none.")] = None
    segments: Annotated[bool, flag("--segments", "In fit, join each row to its fitted value.")] = False
    standardized: Annotated[bool, flag("--standardized", "Show beta coefficients.")] = False
    across: Annotated[int | None, option("PANELS", "How many panels stand side by side.")] = None

    def arguments(self, kind: str, known: list[str], source: Source) -> dict[str, Any]:
        """Those that were given, as Python takes them. `known` are the ones that this kind of plot has."""
        given = {name: value for name, value in asdict(self).items() if value is not None and value is not False}
        allowed = [name for name in asdict(self) if _IN_PYTHON.get(name, name) in known]
        for name in given.keys() - allowed:
            raise LinmodError(f"--{name} does not go with --kind {kind}, which takes --{', --'.join(allowed)}.")
        if self.at:
            given["at"] = dict(_values(text, source) for text in self.at)
        if self.names is not None:
            given["names"] = _LABELS[choose("--names", self.names, list(_LABELS))]
        if self.interval is not None:
            band = choose("--interval", self.interval, ("confidence", "prediction", "none"))
            given["interval"] = None if band == "none" else band
        if self.across is not None:
            check_count("--across", self.across, 1)
        return {_IN_PYTHON.get(name, name): value for name, value in given.items()}


@with_groups
def command(
    data: DataOptions,
    formula: Annotated[str | None, argument("FORMULA", FORMULA_HELP)] = None,
    *,
    output: Annotated[str, output_option("The image to write: .png, .svg or .pdf.")],
    kind: Annotated[str, option("KIND", KINDS_HELP, "--kind", "-k")] = "diagnostics",
    look: PlotOptions,
    dpi: Annotated[int, option("DOTS", "Dots per inch.")] = 150,
    options: ModelOptions,
) -> None:
    """Draw a model's diagnostics, or another plot, into an image file.

    Example: linmod plot savings "sr ~ ." -o savings.png
    """
    if kind not in (kinds := [*KINDS, *_OF_DATA]):
        raise LinmodError(f"there is no plot {kind!r}. {suggestion(kind, kinds, 'kinds')}")
    check_count("--dpi", dpi, 30, 600)
    source = data.source()
    target = image_path(output, inputs(data, source))
    if kind in _OF_DATA:
        if formula is not None or options != ModelOptions():
            raise LinmodError(
                f"the {kind} plot is of the data, and takes no formula or model options. Choose columns with --term."
            )
        figure = _OF_DATA[kind](source, look.arguments(kind, ["terms"], source).get("terms"))
    elif formula is None:
        raise LinmodError(f'the {kind} plot needs a formula after the data, such as "y ~ x".')
    else:
        arguments, model = look.arguments(kind, options_of(kind), source), options.fit(formula, source)
        figure = (model.step() if kind == "selection" else model).plot(kind, **arguments)
    save(figure, target, dpi)
    print(f"Wrote {target}")


def _values(text: str, source: Source) -> tuple[str, list[Any]]:
    """A value is a time, a number or a level's name; a level that looks like a number is found under either."""
    name, equals, values = map(str.strip, text.partition("="))
    if not equals:
        raise LinmodError(f"--at needs a name and values, such as --at x=1,2, not {text!r}.")
    column = source.head([name])[name] if source.has(name) else None
    times = {"date": date.fromisoformat, "datetime": datetime.fromisoformat}
    read: Any = times.get(column.kind, float) if isinstance(column, Time) else float

    def typed(value: str) -> Any:
        with suppress(ValueError):
            return read(value)
        return value

    return name, [typed(value.strip()) for value in values.split(",")]


COMMANDS = {"plot": command}
