"""The commands for inference."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
