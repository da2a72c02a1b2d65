"""The `linmod` command. Each subcommand has its own module."""

import gc
import sys
import warnings
from typing import Annotated, Any

import typer

from linmod.cli import diagnostics, files, fit, inference, plots, report, selection
from linmod.errors import LinmodError, LinmodWarning
from linmod.fit import expect_one_job

app = typer.Typer(
    help='R\'s linear-model workflow on a data file. Try: linmod fit mtcars "mpg ~ wt + hp"',
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _topic in (report, fit, diagnostics, inference, selection, plots, files):
    for _name, _command in _topic.COMMANDS.items():
        app.command(_name)(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"linmod {version('linmod')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Errors and warnings go to stderr in a few lines, with no traceback."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        print(f"warning: {message}", file=sys.stderr)

    if arguments is None:
        expect_one_job()
        gc.freeze()  # what was imported lives to the end, and need not be searched for garbage then
    with warnings.catch_warnings():
        warnings.simplefilter("always", LinmodWarning)
        warnings.showwarning = show
        try:
            app(arguments, prog_name="linmod")
        except LinmodError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(1)
