"""`linmod report` and `linmod table`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from linmod.cli.data_options import DataOptions
from linmod.cli.model_options import ModelOptions
from linmod.cli.shared import Formula, Formulas, Groups, Order, flag, inputs, option, output_option, with_groups
from linmod.errors import LinmodError, choose
from linmod.model.report import table
lazy from linmod.present.report.page import report_path
lazy from linmod.present.tables.table import table_path

_FORMATS = ("text", "markdown", "html", "latex")
_CRITERIA = "aic (default), bic, adj_r_squared, cp, press or p"


@with_groups
def report_command(
    data: DataOptions,
    formula: Formula,
    output: Annotated[Path, output_option("The page to write.")] = Path("report.html"),
    title: Annotated[str | None, option("TEXT", "The page's heading.")] = None,
    step: Annotated[bool, flag("--step", "First choose among the terms by a stepwise search.")] = False,
    criterion: Annotated[str | None, option("NAME", f"Of --step: {_CRITERIA}.")] = None,
    order: Order = None,
    groups: Groups = None,
    *,
    options: ModelOptions,
) -> None:
    """Write one page with the conclusions, their threats and the evidence.

    Example: linmod report savings "sr ~ ." -o report.html
    """
    if criterion is not None and not step:
        raise LinmodError("--criterion belongs to a search. Add --step, or leave it out.")
    source = data.source()
    report_path(output, inputs(data, source))
    model = options.fit(formula, source)
    if step:
        model = model.step(criterion=criterion or "aic")
    model.report(output, title=title, order=order, cluster=groups)
    print(f"Wrote {output}")


@dataclass(frozen=True)
class TableOptions:
    """The options of `linmod.table`."""

    name: Annotated[list[str] | None, option("TEXT", "A model's heading; give one for each.")] = None
    uncertainty: Annotated[str, option("KIND", "What stands under an estimate: se, ci, t, p or none.")] = "se"
    level: Annotated[float, option("SHARE", "The confidence level of the intervals.")] = 0.95
    stars: Annotated[str, option("P,P,P", "The p-values that earn stars, or none.")] = "0.05,0.01,0.001"
    digits: Annotated[int | None, option("N", "Decimals; by default 3, and more where needed.")] = None
    label: Annotated[list[str] | None, option("NAME=TEXT", "Words for a variable or level. Repeatable.")] = None
    omit: Annotated[list[str] | None, option("TERM", "Show a term only as Yes or No. Repeatable.")] = None
    measures: Annotated[str | None, option("LIST", "The fit measures, such as nobs,r_squared,statistic,bic.")] = None
    title: Annotated[str, option("TEXT", "The caption.")] = ""

    def arguments(self) -> dict[str, Any]:
        try:
            stars = [] if self.stars == "none" else [float(limit) for limit in self.stars.split(",")]
        except ValueError:
            raise LinmodError(f"--stars takes p-values such as 0.1,0.05,0.01, or none; not {self.stars!r}.") from None
        return {
            "names": self.name,
            "uncertainty": self.uncertainty,
            "level": self.level,
            "stars": stars,
            "digits": self.digits,
            "labels": dict(map(_label, self.label or ())),
            "omit": self.omit or (),
            "measures": None if self.measures is None else self.measures.replace(",", " ").split(),
            "title": self.title,
        }


def _label(pair: str) -> tuple[str, str]:
    """Split at the first = outside parentheses, since a name such as poly(x, raw = TRUE) has its own."""
    for sign in re.finditer("=", pair):
        name = pair[: sign.start()]
        if name.count("(") == name.count(")"):
            return name.strip(), pair[sign.end() :].strip()
    raise LinmodError(f'--label takes a name and its words, such as "wt=Weight", not {pair!r}.')


@with_groups
def table_command(
    data: DataOptions,
    formulas: Formulas,
    output: Annotated[Path | None, output_option("A .txt, .md, .html, .tex, .docx or .xlsx file.")] = None,
    format: Annotated[str | None, option("KIND", f"Print as: {', '.join(_FORMATS)}.")] = None,
    *,
    look: TableOptions,
    options: ModelOptions,
) -> None:
    """Set models side by side, for a paper or a slide.

    Example: linmod table mtcars "mpg ~ wt" ". ~ . + factor(cyl)" -o table.docx
    """
    if output is not None and format is not None:
        raise LinmodError("the output file's suffix names its format. Leave out --format or --output.")
    kind, arguments, source = choose("--format", format or "text", _FORMATS), look.arguments(), data.source()
    if output is not None:
        table_path(output, inputs(data, source))
    made = table(*options.fit_each(formulas, source), **arguments)
    if output is None:
        print(getattr(made, f"to_{kind}")())
    else:
        made.save(output)
        print(f"Wrote {output}")


COMMANDS = {"report": report_command, "table": table_command}
