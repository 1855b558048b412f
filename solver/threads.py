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

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

IN_HAND = 2 * CORES
"""The most pieces that `in_pieces` has handed out and not yet yielded."""

_T = TypeVar("_T")


def in_pieces(work: Callable[[int, int], _T], bounds: Iterable[int]) -> Iterator[_T]:
    """Yield ``work(start, stop)`` for each pair of neighbouring bounds, in order.

    A piece begins only when all but the last `IN_HAND` up to it are done, so there may be any
    number. An interrupt waits for those in hand, so keep them short.
    """
    pieces = pairwise(bounds)
    first = list(islice(pieces, IN_HAND))
    if len(first) < 2:
        yield from starmap(work, first)
        return
    with ThreadPoolExecutor(CORES) as pool:
        pending = deque(pool.submit(work, *piece) for piece in first)
        while pending:
            yield pending.popleft().result()
            pending.extend(pool.submit(work, *piece) for piece in islice(pieces, 1))
