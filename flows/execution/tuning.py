"""Tune a process that only runs divsub: the command line, or one of its helper processes."""

import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_MOST_ARENAS = 4


def tune_process(threads: int | None) -> None:
    """Tune garbage collection, thread pools and malloc. Call this before importing NumPy."""
    if threads and threads > 0:
        os.environ.setdefault("POLARS_MAX_THREADS", str(threads))
    # Imports create millions of objects and no garbage. Collecting during them would take a tenth
    # of a short run.
    gc.set_threshold(200_000, 20, 100)
    # Nothing uses BLAS, and its idle threads take processor time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if mallopt:
        # Reuse freed memory, as fresh pages must first be cleared.
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        # Let threads and libraries share a few heaps. A heap for each adds a fifth to peak memory.
        cores = threads or len(os.sched_getaffinity(0))
        mallopt(_M_ARENA_MAX, min(max(cores // 2, 1), _MOST_ARENAS))
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
