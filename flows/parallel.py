"""Spread the batches of all files in hand over one pool of threads, a thread to a core."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from solver.threads import CORES

_POOL = ThreadPoolExecutor(CORES, "divsub")

_T = TypeVar("_T")
_U = TypeVar("_U")


def in_order(work: Callable[[_T], _U], items: Iterable[_T]) -> Generator[_U, None, None]:
    """Yield ``work`` of each item, with a few more under way. A lone item takes no thread.

    ``items`` is drawn by the caller's thread. ``work`` must not call this in its turn.
    """
    under_way: deque[Future[_U]] = deque()
    held: list[_T] = []
    source = iter(items)
    error = None
    try:
        while True:
            try:
                held.append(next(source))
            except StopIteration:
                break
            except Exception as raised:  # the items before it come first, as they would in a loop
                error = raised
                break
            if len(held) > 1 or under_way:
                under_way.extend(_POOL.submit(work, item) for item in held)
                held.clear()
            while len(under_way) > CORES:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
        yield from map(work, held)
        if error:
            raise error
    finally:
        for future in under_way:
            future.cancel()
