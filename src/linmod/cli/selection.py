"""The commands for selection."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
