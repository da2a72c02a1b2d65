"""The `linmod` command. Each topic's module lists its subcommands in `COMMANDS`."""

import sys
import warnings
from typing import Any

from linmod.cli.startup import load_for
from linmod.errors import LinmodError, LinmodWarning


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Errors and warnings go to stderr in a few lines, with no traceback."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        print(f"warning: {message}", file=sys.stderr)

    if arguments is None:
        load_for(arguments := sys.argv[1:])
    from linmod.cli.app import run

    with warnings.catch_warnings():
        warnings.simplefilter("always", LinmodWarning)
        warnings.showwarning = show
        try:
            run(arguments)
        except LinmodError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(1)
