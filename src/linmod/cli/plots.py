"""The commands for plots."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
