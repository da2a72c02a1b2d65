"""`linmod check` and `linmod exceptions`."""

import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

from linmod.cli.data_options import DataOptions
from linmod.cli.model_options import ModelOptions
from linmod.cli.shared import Formula, Groups, Json, Order, flag, inputs, option, output_option, print_json, with_groups
from linmod.data.writing import table_path, write_table
from linmod.errors import counted
lazy from linmod.diagnostics import exceptions as listing
lazy from linmod.present.diagnostic_tables import exceptions_lines, exceptions_summary

PROBLEM_EXIT = 3  # 1 is an error and 2 a wrong use of the command
_PRINTED_ROWS = 20


def _cutoff(text: str | None) -> Any:
    """A number, or else the text, which `check` accepts or explains."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _cutoff_option(what: str, textbook: str) -> Any:
    return option("N", f"{what}; 'textbook' is {textbook}.")


@with_groups
def check(
    data: DataOptions,
    formula: Formula,
    options: ModelOptions,
    order: Order = None,
    groups: Groups = None,
    vif: Annotated[str | None, _cutoff_option("Warn of any VIF above N", "5")] = None,
    leverage: Annotated[str | None, _cutoff_option("Flag rows above N times the mean leverage", "2")] = None,
    cooks: Annotated[str | None, _cutoff_option("Flag rows with a Cook's distance above N", "4/(n-k-1)")] = None,
    dfbetas: Annotated[str | None, _cutoff_option("Flag rows with a DFBETAS above N", "2/sqrt(n)")] = None,
    strict: Annotated[bool, flag("--strict", f"Exit with {PROBLEM_EXIT} on a problem.")] = False,
    json: Json = False,
) -> None:
    """Say whether a fit can be trusted, and what to do if not.

    Example: linmod check savings "sr ~ ."
    """
    model = options.fit(formula, data.source())
    cutoffs = {"vif": vif, "leverage": leverage, "cooks": cooks, "dfbetas": dfbetas}
    findings = model.check(order, groups, **{name: _cutoff(text) for name, text in cutoffs.items()})
    if json:
        print_json({"formula": model.formula, "status": findings.status, "findings": findings.to_dicts()})
    else:
        print(findings)
    if strict and findings.status == "problem":
        sys.exit(PROBLEM_EXIT)


@with_groups
def exceptions(
    data: DataOptions,
    formula: Formula,
    options: ModelOptions,
    output: Annotated[Path | None, output_option("Write the list: .xlsx, .csv or .parquet.")] = None,
    level: Annotated[float, option("SHARE", "List the rows outside an interval of this level.")] = 0.95,
    top: Annotated[int | None, option("N", "Keep only the N worst rows.")] = None,
    json: Json = False,
) -> None:
    """List the rows that are far from what the other rows predict.

    Example: linmod exceptions savings "sr ~ ." -o exceptions.xlsx
    """
    source = data.source()
    if output is not None:
        table_path(output, inputs(data, source))
    model = options.fit(formula, source)
    only_printed = output is None and not json and top is None
    found = listing.exceptions(model._fit, level, _PRINTED_ROWS if only_printed else top)
    if output is not None:
        write_table(found.table, output)
    if json:
        print_json({"formula": model.formula, **vars(found)})
        return
    print(textwrap.fill(exceptions_summary(found), 100))
    if output is not None:
        print(f"Wrote {counted(len(found.table), 'row')} to {output}.")
    elif len(found.table):
        print("", *exceptions_lines(found.table), sep="\n")
        if only_printed and len(found.table) == _PRINTED_ROWS < found.count:
            print(f"\nThese are the {_PRINTED_ROWS} worst. Write them all with -o exceptions.xlsx.")


COMMANDS = {"check": check, "exceptions": exceptions}
