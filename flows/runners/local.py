"""How the pipeline's stages are carried out. `tasks` turns each into a Prefect task."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

from solver.memory import default_memory
from solver.progress import Progress
from solver.threads import CORES

from ..errors import RunError, describe, show_traceback_if_asked
from ..reports.counts import FileReport
from ..reports.progress import Display
from ..storage.retry import with_retries
from .signals import in_threads, unmasked
from .table import SharedTable

SMALL_FILE_BYTES = 1 << 20
MOST_GROUPS = 50
"""Past this many small files, several share a task: one costs Prefect more than a small file."""
LARGE_AT_ONCE = 2 + CORES // 4
"""Each file uses all cores, so a few are enough to fill the gaps, and each more takes memory."""

_T = TypeVar("_T")


class Step(NamedTuple, Generic[_T]):
    """One stage's work on one file. It must be safe to start over."""

    name: str
    size: int
    """The file's bytes."""
    work: Callable[[Progress], _T]
    units: int
    """What ``work`` reports as progress, in all."""
    failed: Callable[[str], FileReport]
    """Makes the file's report from the cause of its failure."""


Group = list[Step[Any]]
Outcomes = list[Any]
"""For each step of a group, what its work returned or the report of its failure."""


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
                return self._call(stage, lambda: with_retries(unmasked()(work)))
            except OSError as error:  # S3's may say no more than "Forbidden"
                raise RunError(f"cannot {stage}: {describe(error)}") from error

    def each(self, stage: str, steps: Sequence[Step[_T]]) -> list[_T | FileReport]:
        """Run a stage on each file, and return the outcomes in the order of ``steps``.

        A file that fails gives its report, and the others go on.
        """
        groups, total = _grouped(steps), sum(step.units for step in steps)
        with self._timed(stage), self.display.bar(stage, total) as progress:
            outcomes = chain(*self._call_groups(stage, groups, progress))
        by_step = dict(zip(map(id, chain(*groups)), outcomes, strict=True))
        return [by_step[id(step)] for step in steps]

    def build(self, table: SharedTable) -> None:
        """Build the table where the files will be solved."""
        with self.display.bar("build table", table.limit) as progress:
            self.once("build table", partial(in_threads, _build, [table], 1, progress))

    def memory(self) -> int:
        """Return the bytes that a table may take by default, where it will be built."""
        return default_memory()

    def _call(self, name: str, work: Callable[[], _T]) -> _T:
        return work()

    def _call_groups(self, stage: str, groups: list[Group], progress: Progress) -> list[Outcomes]:
        call = partial(self._call_group, stage)
        large = sum(group[0].size >= SMALL_FILE_BYTES for group in groups)
        outcomes = in_threads(call, groups[:large], LARGE_AT_ONCE, progress)
        return outcomes + in_threads(call, groups[large:], 1, progress)

    def _call_group(self, stage: str, group: Group, progress: Progress) -> Outcomes:
        return run_group(group, progress)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start


def _build(table: SharedTable, progress: Progress) -> None:
    table.solver(progress)


def _grouped(steps: Sequence[Step[Any]]) -> list[Group]:
    """Give each large file a group of its own, and then share the small ones out."""
    small = [step for step in steps if step.size < SMALL_FILE_BYTES]
    large = [[step] for step in steps if step.size >= SMALL_FILE_BYTES]
    size = len(small) // MOST_GROUPS + 1
    return large + [small[start : start + size] for start in range(0, len(small), size)]


def run_group(group: Group, progress: Progress) -> Outcomes:
    """Run some steps. Small files mostly wait for the disk or the network, so they overlap."""
    return in_threads(_run_step, group, 4, progress)


def _run_step(step: Step[_T], progress: Progress) -> _T | FileReport:
    def attempt() -> _T:
        progress(0)  # which raises if the run was stopped during the wait before this try
        return step.work(progress)

    try:
        return with_retries(attempt)
    except RunError:
        raise
    except Exception as error:  # each library has its own for a file that is not what it claims
        show_traceback_if_asked()
        return step.failed(describe(error))
