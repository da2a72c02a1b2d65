"""The subcommands, gathered under one program."""

import inspect
from typing import Annotated
lazy from importlib.metadata import version

import typer

from linmod.cli import diagnostics, files, fit, inference, plots, predict, report, selection

_TOPICS = report, fit, diagnostics, inference, selection, plots, files, predict
COMMANDS = {name: command for topic in _TOPICS for name, command in topic.COMMANDS.items()}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"linmod {version('linmod')}")
        raise typer.Exit


def _program(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """R's linear-model workflow on a data file. Try: linmod fit mtcars "mpg ~ wt + hp" """


def run(arguments: list[str]) -> None:
    app = typer.Typer(
        callback=_program,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    for name, command in COMMANDS.items():
        text = inspect.getdoc(command) or ""
        # \b keeps an example on one line, to be pasted.
        app.command(name, help=text.replace("Example:", "\b\nExample:"), short_help=text.partition("\n")[0])(command)
    app(arguments, prog_name="linmod")
