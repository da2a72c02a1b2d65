"""Runs independent pieces of work on all cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

lazy from threadpoolctl import ThreadpoolController

CORES = os.process_cpu_count() or 1

_WORKER = "linmod"
_lock = threading.RLock()  # the garbage collector may close an abandoned map while this is held
_limit = ExitStack()
_holders = 0


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread while our own threads fill the cores.

    The limit is global, so overlapping callers share it and the last to leave lifts it.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


def ordered_map[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """`map` on threads, which runs only a little ahead of its consumer, so that memory stays bounded."""
    pending: deque[Future[Result]] = deque()
    with serial_blas():
        pool = ThreadPoolExecutor(CORES, thread_name_prefix=_WORKER)
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * CORES:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            # An abandoned map may be collected on one of the pool's own threads, which cannot wait for itself.
            pool.shutdown(wait=not threading.current_thread().name.startswith(_WORKER), cancel_futures=True)


def serial_map[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """`ordered_map` in this thread, for work too short to share out, with the same rounding."""
    with serial_blas():
        yield from map(work, items)


def shared_map[Item, Result](work: Callable[[Item], Result], items: Sequence[Item], in_parallel: bool) -> list[Result]:
    """The results for many short pieces of work, which the threads take several at a time."""
    if not in_parallel or len(items) < 2:
        return list(serial_map(work, items)) if items else []
    share = -(-len(items) // (4 * CORES))
    shares = [items[start : start + share] for start in range(0, len(items), share)]
    return [result for part in ordered_map(lambda some: list(map(work, some)), shares) for result in part]
