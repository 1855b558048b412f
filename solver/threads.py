"""Run kernels on all cores.

These are plain threads, not Numba's: its default pool aborts the process when two callers enter
it at once, as Polars and Prefect do.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_T = TypeVar("_T")


def in_pieces(work: Callable[[int, int], _T], bounds: Sequence[int]) -> Iterator[_T]:
    """Yield ``work(start, stop)`` for each pair of neighbouring bounds, in order.

    An interrupt waits only for the pieces in hand, so keep them short.
    """
    if len(bounds) <= 2:
        yield from map(work, bounds, bounds[1:])
        return
    with ThreadPoolExecutor(CORES) as pool:
        yield from pool.map(work, bounds, bounds[1:])
