"""The `linmod` command. Each topic's module lists its subcommands in `COMMANDS`."""

import os
import sys
import warnings
from typing import Any

from linmod.cli.startup import load_for
from linmod.errors import LinmodError, LinmodWarning
lazy from linmod.cli.app import run


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Errors and warnings go to stderr in a few lines, with no traceback."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        print(f"warning: {message}", file=sys.stderr)

    if arguments is None:
        load_for(arguments := sys.argv[1:])
    with warnings.catch_warnings():
        warnings.simplefilter("always", LinmodWarning)
        warnings.showwarning = show
        try:
            run(arguments)
        except LinmodError as error:
            print(f"error: {error}", file=sys.stderr)
            _hint_at_quotes(arguments)
            sys.exit(1)
        except SystemExit as stop:
            if stop.code == 2:
                _hint_at_quotes(arguments)
            raise


def _hint_at_quotes(arguments: list[str]) -> None:
    """A shell splits a bare formula at its spaces, and makes the home folder of its ~."""
    if not {"~", "+", os.environ.get("HOME")}.isdisjoint(arguments[2:]):
        print('Put the formula in double quotes, as in "y ~ x + g".', file=sys.stderr)
