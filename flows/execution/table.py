"""The run's table: planned from the surveys, and built once in each process that needs it."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from solver import Solver
from solver.progress import Progress, silent


class TablePlan(NamedTuple):
    """The size of the table. This is the summary's ``plan``."""

    table_limit: int
    table_bytes: int
    memory_budget: int
    rows_past_table: int


class SharedTable:
    """A table limit and, once asked for, its solver. Only the limit travels to a worker."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._solver: Solver | None = None
        self._lock = threading.Lock()

    def build(self, progress: Progress = silent) -> Solver:
        """Return the solver, which only the first call builds."""
        with self._lock:
            if self._solver is None:
                self._solver = Solver(self.limit, progress=progress)
            return self._solver

    def __reduce__(self) -> tuple[Callable[[int], "SharedTable"], tuple[int]]:
        return _worker_table, (self.limit,)


@lru_cache(maxsize=1)
def _worker_table(limit: int) -> SharedTable:
    return SharedTable(limit)
