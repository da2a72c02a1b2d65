"""The commands for files."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
