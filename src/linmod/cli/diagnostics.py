"""The commands for diagnostics."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
