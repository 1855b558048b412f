"""Run work on all cores. `in_order` is the only place that starts a pool of threads.

These are plain threads, not Numba's: its default pool aborts the process when two callers enter
it at once, as Polars and Prefect do.
"""

import os
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import chain, islice, pairwise
from threading import Event
from typing import TypeVar

from solver.cgroups import cpu_quota


def available_cores() -> int:
    """Count the cores that this process may use, by its affinity and its container's quota."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return min(cores, cpu_quota() or cores)


CORES = available_cores()

IN_HAND = 2 * CORES
"""The most pieces that `in_pieces` has handed out and not yet yielded."""

_Item = TypeVar("_Item")
_T = TypeVar("_T")

_THREADS = ContextVar("threads", default=CORES)
thread_count = _THREADS.get


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Set `thread_count` for this block, and for the threads that it starts. None means `CORES`."""
    token = _THREADS.set(count or CORES)
    try:
        yield
    finally:
        _THREADS.reset(token)


def in_order(
    work: Callable[[_Item], _T],
    items: Iterable[_Item],
    threads: int,
    is_full: Callable[[Collection[_Item]], bool] = lambda started: False,
    stop: Event | None = None,
) -> Generator[_T]:
    """Yield ``work(item)`` for each item in order, while threads work on the next items.

    No further item is read while ``is_full`` holds of those that are started and not yet yielded.
    After an error or a signal, the items in progress are waited for. Long work should therefore
    watch ``stop``, which is set first. Without ``stop``, a lone item is done on this thread.
    """
    items = iter(items)
    first = list(islice(items, 2))
    is_lone = len(first) < 2
    items = chain(iter(first), items)
    del first  # items may be large
    if not stop and (threads == 1 or is_lone):
        yield from map(work, items)
        return
    started: deque[_Item] = deque()
    futures: deque[Future[_T]] = deque()

    def oldest() -> _T:
        # Poll, because Ctrl-C cannot interrupt a plain wait once Polars is imported.
        while not wait([futures[0]], timeout=0.1).done:
            pass
        started.popleft()
        return futures.popleft().result()

    pool = ThreadPoolExecutor(threads, "divsub")
    try:
        for item in items:
            started.append(item)
            futures.append(pool.submit(copy_context().run, work, item))
            while is_full(started):
                yield oldest()
        while futures:
            yield oldest()
    finally:
        if stop:
            stop.set()
        pool.shutdown(cancel_futures=True)


def in_pieces(work: Callable[[int, int], _T], bounds: Iterable[int]) -> Iterator[_T]:
    """Yield ``work(start, stop)`` for each pair of neighbouring bounds, in order.

    At most `IN_HAND` consecutive pieces are in progress at a time, so there may be any number of
    pieces. An interrupt waits for those in progress, so keep each short.
    """
    return in_order(
        lambda piece: work(*piece),
        pairwise(bounds),
        min(CORES, thread_count()),
        lambda started: len(started) >= IN_HAND,
    )
