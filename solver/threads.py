"""Run kernels on all cores.

These are plain threads, not Numba's: its default pool aborts the process when two callers enter
it at once, as Polars and Prefect do.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise, starmap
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

_T = TypeVar("_T")


_threads = CORES


def use_threads(count: int | None) -> None:
    """Set how many threads this process works on. None means one for each core."""
    global _threads
    _threads = count or CORES


def thread_count() -> int:
    """Return what `use_threads` has set."""
    return _threads


def in_pieces(work: Callable[[int, int], _T], bounds: Iterable[int]) -> Iterator[_T]:
    """Yield ``work(start, stop)`` for each pair of neighbouring bounds, in order.

    At most `IN_HAND` consecutive pieces are in progress at a time, so there may be any number of
    pieces. An interrupt waits for those in progress, so keep each short.
    """
    pieces = pairwise(bounds)
    first = list(islice(pieces, IN_HAND))
    if len(first) < 2:
        yield from starmap(work, first)
        return
    with ThreadPoolExecutor(min(CORES, _threads)) as pool:
        pending = deque(pool.submit(work, *piece) for piece in first)
        while pending:
            yield pending.popleft().result()
            pending.extend(pool.submit(work, *piece) for piece in islice(pieces, 1))
