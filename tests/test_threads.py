"""The thread pool."""

import threading

from linmod import threads


def test_results_keep_their_order():
    assert list(threads.ordered_map(lambda i: i * i, range(50))) == [i * i for i in range(50)]


def test_an_abandoned_map_can_be_closed_by_its_own_worker():
    abandoned, closed = threading.Event(), threading.Event()

    def work(i):
        if i == 1 and abandoned.wait(10):
            results.close()
            closed.set()

    results = threads.ordered_map(work, range(2))
    next(results)
    abandoned.set()
    assert closed.wait(10)
