"""Dask graphs for a pass over partitions, and their running with a progress bar."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any
from uuid import uuid4

from dask.base import compute, get_scheduler
from dask.callbacks import Callback
from dask.delayed import Delayed
lazy from dask.dataframe import from_graph
lazy from dask.optimization import cull
lazy from distributed import KilledWorker

from linmod.data.streaming.progress import Progress, is_watched
from linmod.errors import LinmodError

type Key = Any

_BRANCHES = 8  # results that one task merges


def current_client() -> Any:
    """The client that `compute` would use, if it would use one."""
    owner = getattr(get_scheduler(), "__self__", None)  # type: ignore[no-untyped-call]
    return owner if hasattr(owner, "scheduler_info") else None


def _nothing(_: object) -> None:
    pass


@contextmanager
def _dropped_interrupts() -> Iterator[list[BaseException]]:
    """Python ignores a Ctrl-C in a finalizer, or in a local scheduler's callback on garbage collection. Raise it."""
    dropped: list[BaseException] = []
    usual = sys.unraisablehook

    def note(event: Any) -> None:
        dropped.append(event.exc_value) if event.exc_type is KeyboardInterrupt else usual(event)

    if is_main := threading.current_thread() is threading.main_thread():  # no other thread gets a Ctrl-C
        sys.unraisablehook = note
    try:
        yield dropped
    finally:
        if is_main:
            sys.unraisablehook = usual
    if dropped:
        raise dropped[0]


class Graph:
    """Built in one piece: `delayed` would search the frame's whole graph again for each partition."""

    def __init__(self) -> None:
        self._token = uuid4().hex
        self._tasks: dict[Key, Any] = {}
        self._inputs: set[int] = set()

    def value(self, value: Any) -> Key:
        """The key of a partition, or of an object that workers are sent as it is."""
        if not isinstance(value, Delayed):
            return self._add("input", value)
        if id(value.dask) not in self._inputs:
            self._inputs.add(id(value.dask))
            self._tasks.update(value.dask.items())
        return value.key

    def task(self, function: Callable[..., Any], *arguments: Key) -> Key:
        return self._add(function.__name__.strip("_<>"), (function, *arguments))

    def _add(self, kind: str, task: Any) -> Key:
        key = f"linmod_{kind}-{self._token}", len(self._tasks)
        self._tasks[key] = task
        return key

    def tree(self, join: Callable[..., Any], first_argument: Key, keys: Sequence[Key]) -> Key:
        """Join neighbours, level by level, until one result is left."""
        while len(keys) > 1:
            keys = [self.task(join, first_argument, *keys[i : i + _BRANCHES]) for i in range(0, len(keys), _BRANCHES)]
        return keys[0]

    def frame(self, keys: Sequence[Key], meta: Any, divisions: Sequence[Any]) -> Any:
        """The Dask frame whose partitions these are."""
        return from_graph(self._tasks, meta, tuple(divisions), list(keys), "linmod")  # type: ignore[no-untyped-call]

    def run(self, root: Key, steps: Sequence[Key] = (), client: Any = None) -> Any:
        """The root's value. A progress bar counts the `steps`."""
        client, steps = client or current_client(), steps if is_watched() and len(steps) > 1 else ()
        with Progress(len(steps), "partitions") as progress:
            if client is not None:
                return self._on_cluster(client, root, steps, progress)
            keys, done = set(steps), count(1)
            with Callback(posttask=lambda key, *_: progress.reach(next(done)) if key in keys else None):  # type: ignore[no-untyped-call]
                return compute(Delayed(root, self._tasks))[0]  # type: ignore[no-untyped-call]

    def _on_cluster(self, client: Any, root: Key, steps: Sequence[Key], progress: Progress) -> Any:
        keys = [root, *(self.task(_nothing, step) for step in steps)]
        futures = []
        try:
            with _dropped_interrupts() as dropped:
                result, *ticks = futures = client.get(cull(self._tasks, keys)[0], keys, sync=False)  # type: ignore[no-untyped-call]
                while not (dropped or result.done()):
                    with suppress(TimeoutError):
                        result.exception(timeout=0.2)
                    progress.reach(sum(tick.done() for tick in ticks))
            return result.result()
        except KilledWorker as error:
            remedy = "Use smaller partitions, or give workers more memory."
            raise LinmodError(f"workers kept dying on the same partition: {error} {remedy}") from None
        finally:
            for future in futures:
                future.release()  # after Ctrl-C, this is what calls off the rest of the pass


def map_on_workers(function: Callable[..., Any], *arguments: Sequence[Any], client: Any = None) -> list[Any]:
    """`map` over partitions, or over plain values."""
    graph = Graph()
    steps = [graph.task(function, *map(graph.value, each)) for each in zip(*arguments, strict=True)]
    return list(graph.run(graph.task(list, steps), steps, client))
