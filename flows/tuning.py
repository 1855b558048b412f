"""Settings for a process that divsub has to itself: the command line, and its helpers."""

import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_MOST_ARENAS = 4


def tune_process(threads: int | None) -> None:
    """Call this before NumPy, PyArrow or Polars is imported."""
    if threads and threads > 0:
        os.environ.setdefault("POLARS_MAX_THREADS", str(threads))
    # Imports make millions of objects and no garbage; looking for some costs a tenth of a run.
    gc.set_threshold(200_000, 20, 100)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing uses them, and they spin
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if mallopt:
        # Have glibc give the room of one block to the next, whichever thread or library asks.
        # Fresh pages cost a tenth of a run's time, and separate heaps a third of its memory.
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        cores = threads or len(os.sched_getaffinity(0))
        mallopt(_M_ARENA_MAX, min(max(cores // 2, 1), _MOST_ARENAS))
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
