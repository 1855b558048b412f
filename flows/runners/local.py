"""How the pipeline's stages are carried out. `flows.flow` turns each into a Prefect task."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Generic, NamedTuple, TypeVar

from solver.memory import default_memory
from solver.progress import Progress

from ..errors import RunError, describe, show_traceback_if_asked
from ..reports.counts import FileReport
from ..reports.progress import Display
from ..stages.match import Job
from ..stages.survey import failed
from ..stages.table import Table
from ..storage.retry import with_retries

SMALL_FILE_BYTES = 1 << 20
MOST_GROUPS = 50
"""Past this many small files, several share a task: one costs Prefect more than a small file."""

_T = TypeVar("_T")


class Step(NamedTuple, Generic[_T]):
    """One stage's work on one file."""

    job: Job
    work: Callable[[Progress], _T]
    units: int
    """What ``work`` reports as progress, in all."""


class Runner:
    """Runs stages in this process, times them, and shows their progress."""

    def __init__(self, display: Display) -> None:
        self.display = display
        self.run_id = str(uuid.uuid4())
        self.seconds: dict[str, float] = {}

    def once(self, stage: str, work: Callable[[], _T]) -> _T:
        """Run a stage that concerns the whole run."""
        with self._timed(stage):
            try:
                return self._call(stage, lambda: with_retries(work))
            except OSError as error:  # S3's may say no more than "Forbidden"
                raise RunError(f"cannot {stage}: {describe(error)}") from error

    def each(self, stage: str, steps: Sequence[Step[_T]]) -> list[_T | FileReport]:
        """Run a stage on each file. A file that fails gives its report, and the others go on."""
        total = sum(step.units for step in steps)
        with self._timed(stage), self.display.bar(stage, total) as progress:
            groups = self._call_groups(stage, _grouped(steps), progress)
            return [outcome for group in groups for outcome in group]

    def build(self, table: Table) -> None:
        """Build the table where the files will be solved."""
        with self.display.bar("build table", table.limit) as progress:
            self.once("build table", lambda: table.solver(progress).table_limit)

    def memory(self) -> int:
        """Return the bytes that a table may take by default, where it will be built."""
        return default_memory()

    def _call(self, name: str, work: Callable[[], _T]) -> _T:
        return work()

    def _call_groups(
        self, stage: str, groups: list[list[Step[_T]]], progress: Progress
    ) -> Iterator[list[_T | FileReport]]:
        return (run_group(group, progress) for group in groups)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = time.perf_counter() - start


def _grouped(steps: Sequence[Step[_T]]) -> list[list[Step[_T]]]:
    """Give each large file a group of its own, and share the small ones out."""
    small = [step for step in steps if step.job.source.size < SMALL_FILE_BYTES]
    large = [[step] for step in steps if step.job.source.size >= SMALL_FILE_BYTES]
    size = len(small) // MOST_GROUPS + 1
    return large + [small[start : start + size] for start in range(0, len(small), size)]


def run_group(steps: list[Step[_T]], progress: Progress) -> list[_T | FileReport]:
    """Run some steps. Small files mostly wait for the disk or the network, so they overlap."""
    if len(steps) == 1:
        return [_run_step(steps[0], progress)]
    stopped = threading.Event()

    def unless_stopped(count: int) -> None:
        if stopped.is_set():
            raise KeyboardInterrupt
        progress(count)

    with ThreadPoolExecutor(4) as pool:
        try:
            return list(pool.map(lambda step: _run_step(step, unless_stopped), steps))
        finally:
            stopped.set()


def _run_step(step: Step[_T], progress: Progress) -> _T | FileReport:
    try:
        return with_retries(lambda: step.work(progress))
    except RunError:
        raise
    except Exception as error:  # each library has its own for a file that is not what it claims
        show_traceback_if_asked()
        return failed(step.job, describe(error))
