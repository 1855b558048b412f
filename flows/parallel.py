"""Spread the batches of all files in hand over one pool of threads, a thread to a core."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from solver.threads import CORES

_POOL = ThreadPoolExecutor(CORES, "divsub")

_T = TypeVar("_T")
_U = TypeVar("_U")


def in_order(work: Callable[[_T], _U], items: Iterable[_T]) -> Generator[_U, None, None]:
    """Yield ``work`` of each item, with a few more under way. A lone item takes no thread.

    ``items`` is drawn by the caller's thread. ``work`` must not call this in its turn.
    """
    rest = iter(items)
    first = deque(islice(rest, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    under_way: deque[Future[_U]] = deque()
    try:
        for item in chain((first.popleft() for _ in range(2)), rest):
            under_way.append(_POOL.submit(work, item))
            if len(under_way) > CORES:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
    finally:
        for future in under_way:
            future.cancel()
