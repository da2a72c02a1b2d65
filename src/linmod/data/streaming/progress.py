"""A progress bar for long passes, on a terminal or in a notebook. It leaves nothing behind."""

import sys
import time
from contextlib import ExitStack
from typing import Any

lazy from rich import console, progress

PATIENCE = 1.0  # seconds before a bar appears
_REDRAW = 0.1


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def is_watched() -> bool:
    return _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


class Progress(ExitStack):
    """Counts rows or partitions towards a total, which may be unknown."""

    def __init__(self, total: int | None, unit: str) -> None:
        super().__init__()
        self._total, self._unit = total, unit
        self._due = time.monotonic() + PATIENCE if is_watched() else float("inf")
        self._bar: Any = None

    def reach(self, done: int) -> None:
        if (now := time.monotonic()) < self._due:
            return
        self._due = now + _REDRAW
        text = f"{done:,} {self._unit}" if self._total is None else f"{done:,} of {self._total:,} {self._unit}"
        (self._in_page if _in_notebook() else self._on_terminal)(done, text)

    def _on_terminal(self, done: int, text: str) -> None:
        if self._bar is None:
            columns = "Reading", progress.BarColumn(), "{task.description}", progress.TimeRemainingColumn()
            screen = console.Console(stderr=True)
            self._bar = progress.Progress(*columns, console=screen, transient=True, redirect_stdout=False)
            self._bar.add_task(text, total=self._total, completed=done)
            self.enter_context(self._bar)
        self._bar.update(self._bar.task_ids[0], completed=done, description=text)

    def _in_page(self, done: int, text: str) -> None:
        share = f' value="{done}" max="{self._total}"' if self._total else ""
        shown = {"text/html": f"Reading <progress{share}></progress> {text}", "text/plain": text}
        if self._bar is None:
            self._bar = sys.modules["IPython"].display.display(shown, raw=True, display_id=True)
            self.callback(self._bar.update, {"text/html": "", "text/plain": ""}, raw=True)
        else:
            self._bar.update(shown, raw=True)
