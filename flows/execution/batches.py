"""Spread the batches of all files over one pool of threads, within one memory budget."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeVar

from solver.threads import thread_count

BUDGET_BYTES = 768 << 20
"""What the batches in flight may take together, across all files and stages."""

_T = TypeVar("_T")
_U = TypeVar("_U")


@lru_cache(maxsize=1)
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "divsub")


class _Budget:
    """Each stream of batches gets an equal share of the threads and of the memory."""

    def __init__(self) -> None:
        self._streams = 0
        self._lock = threading.Lock()

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._lock:
            self._streams += 1
        try:
            yield
        finally:
            with self._lock:
                self._streams -= 1

    def is_spent(self, batches: int, size: int) -> bool:
        """Return whether a stream must finish a batch before it starts another."""
        threads = thread_count()
        # One stream may only feed another and use little processor time, so each gets twice its
        # share of the threads.
        most_batches = min(threads, max(2 * threads // self._streams, 1))
        return batches > most_batches or (batches > 1 and size > BUDGET_BYTES // self._streams)


_BUDGET = _Budget()


def in_order(
    work: Callable[[_T], _U], items: Iterable[_T], size_of: Callable[[_T], int]
) -> Generator[_U, None, None]:
    """Yield ``work(item)`` for each item in order, while threads work on the next items.

    ``size_of`` estimates the memory that an item takes while it is worked on. The caller's thread
    reads ``items``, and also does the work if there is only one. ``work`` must not call this
    function.
    """
    under_way: deque[tuple[Future[_U], int]] = deque()
    held: list[_T] = []
    source = iter(items)
    error = None
    with _BUDGET.shared():
        try:
            while True:
                try:
                    held.append(next(source))
                except StopIteration:
                    break
                except Exception as raised:
                    # Raise it only after the earlier results, as a plain loop would.
                    error = raised
                    break
                if len(held) > 1 or under_way:
                    pool = _pool(thread_count())
                    under_way.extend((pool.submit(work, item), size_of(item)) for item in held)
                    held.clear()
                while _BUDGET.is_spent(len(under_way), sum(size for _, size in under_way)):
                    yield under_way.popleft()[0].result()
            while under_way:
                yield under_way.popleft()[0].result()
            yield from map(work, held)
            if error:
                raise error
        finally:
            for future, _ in under_way:
                future.cancel()
