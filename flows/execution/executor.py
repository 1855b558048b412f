"""How the pipeline's stages are carried out. `tasks` turns each into a Prefect task."""

import queue
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

from solver.memory import default_memory
from solver.progress import Progress
from solver.threads import thread_count

from ..errors import RunError, describe, show_traceback_if_asked
from ..reports.counts import FileReport
from ..storage.retry import with_retries
from .processes import Helper, HelperDiedError
from .progress import Display
from .signals import in_threads, unmasked
from .table import SharedTable

SMALL_FILE_BYTES = 1 << 20
MOST_GROUPS = 50
"""Above this many small files, several share a task, because a task costs more than a file."""
FILES_PER_PROCESS = 200
"""A helper process takes about as long to start as this many small files take to solve."""
MOST_HELPERS = 7
"""The most helper processes. Each takes about 150 MB."""
_MOST_LARGE_AT_ONCE = 6
_OVERLAPPED_STEPS = 8
_COMMITTED_TOGETHER = 32

_T = TypeVar("_T")


class Uncommitted(NamedTuple, Generic[_T]):
    """A step whose files are written, but not yet committed."""

    commit: Callable[[], _T]
    drafts: ExitStack
    """Closing this removes whatever has not been committed."""


class Step(NamedTuple, Generic[_T]):
    """One stage's work on one file. It must be safe to start over."""

    name: str
    size: int
    """The file's bytes."""
    work: Callable[[Progress], _T | Uncommitted[_T]]
    units: int
    """The total that ``work`` reports as progress."""
    failed: Callable[[str], FileReport]
    """Makes the file's report from the cause of its failure."""


Group = list[Step[Any]]
Outcomes = list[Any]
"""For each step of a group, what its work returned or the report of its failure."""


class Runner:
    """Runs stages on this machine, times them, and shows their progress."""

    def __init__(self, display: Display) -> None:
        self.display = display
        self.run_id = str(uuid.uuid4())
        self.seconds: dict[str, float] = {}
        self._helpers: list[Helper] = []

    def once(self, stage: str, work: Callable[[], _T]) -> _T:
        """Run a stage that concerns the whole run."""
        with self._timed(stage):
            try:
                return self._call(stage, lambda: with_retries(unmasked()(work)))
            except OSError as error:  # an error from S3 may say no more than "Forbidden"
                raise RunError(f"the stage '{stage}' failed: {describe(error)}") from error

    def each(self, stage: str, steps: Sequence[Step[_T]]) -> list[_T | FileReport]:
        """Run a stage on each file, and return the outcomes in the order of ``steps``.

        A file that fails gives its report, and the others go on.
        """
        groups = _grouped(steps)
        total = sum(step.units for step in steps)
        with self._timed(stage), self.display.bar(stage, total) as progress:
            outcomes = chain(*self._call_groups(stage, groups, progress))
        by_step = dict(zip(map(id, chain(*groups)), outcomes, strict=True))
        return [by_step[id(step)] for step in steps]

    def start_helpers(self, sizes: list[int], until: ExitStack) -> None:
        """Start helper processes, if there are enough small files to make up for their start."""
        small = sum(size < SMALL_FILE_BYTES for size in sizes)
        wanted = min(small // FILES_PER_PROCESS, thread_count(), MOST_HELPERS + 1) - 1
        until.callback(self._stop_helpers)
        while len(self._helpers) < wanted:
            self._helpers.append(Helper())

    def _stop_helpers(self) -> None:
        while self._helpers:
            self._helpers.pop().close()

    def build(self, table: SharedTable) -> None:
        """Build the table where the files will be solved."""
        if not table.is_cheap_to_copy:
            self._stop_helpers()
        with self.display.bar("build table", table.limit) as progress:
            self.once("build table", partial(in_threads, _build, [table], 1, progress))

    def memory(self) -> int:
        """Return the bytes that a table may take by default, where it will be built."""
        return default_memory()

    def _call(self, name: str, work: Callable[[], _T]) -> _T:
        return work()

    def _call_groups(self, stage: str, groups: list[Group], progress: Progress) -> list[Outcomes]:
        def call_here(group: Group, progress: Progress) -> Outcomes:
            return self._call_group(stage, group, partial(run_group, group, progress))

        idle: queue.SimpleQueue[Helper | None] = queue.SimpleQueue()
        # None means this process. Each helper is listed twice, so that its next group is already
        # queued.
        places = [None, *self._helpers, *self._helpers]
        for helper in places:
            idle.put(helper)

        def call_anywhere(group: Group, progress: Progress) -> Outcomes:
            helper = idle.get()
            try:
                return self._call_group(stage, group, partial(_run_in, helper, group, progress))
            finally:
                idle.put(helper)

        large = sum(group[0].size >= SMALL_FILE_BYTES for group in groups)
        # Each large file uses all threads, so a few at once are enough to fill the gaps.
        large_at_once = min(2 + thread_count() // 4, thread_count(), _MOST_LARGE_AT_ONCE)
        outcomes = in_threads(call_here, groups[:large], large_at_once, progress)
        return outcomes + in_threads(call_anywhere, groups[large:], len(places), progress)

    def _call_group(self, stage: str, group: Group, work: Callable[[], Outcomes]) -> Outcomes:
        return work()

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


def _run_in(helper: Helper | None, group: Group, progress: Progress) -> Outcomes:
    """Run a group in a helper, or else in this process."""
    if helper:
        with suppress(HelperDiedError):
            outcomes: Outcomes = helper.call(partial(run_group, group), progress)
            progress(sum(step.units for step in group))
            return outcomes
    return run_group(group, progress)


def run_group(group: Group, progress: Progress) -> Outcomes:
    """Run some steps, a few at a time: first the work of each, and then the commits.

    The disk then writes the files of several steps together, which is faster than waiting for each.
    """
    outcomes = []
    for start in range(0, len(group), _COMMITTED_TOGETHER):
        steps = group[start : start + _COMMITTED_TOGETHER]
        with ExitStack() as drafts:
            prepared = _in_turn(partial(_prepare, drafts), steps, progress)
            outcomes += _in_turn(_commit, list(zip(steps, prepared, strict=True)), progress)
    return outcomes


def _in_turn(work: Callable[[_T, Progress], Any], items: list[_T], progress: Progress) -> Outcomes:
    """Work on items one by one. If that mostly waits for the disk or the network, overlap them."""
    outcomes = []
    start = time.perf_counter()
    processor_start = time.process_time()
    for done, item in enumerate(items, 1):
        outcomes.append(work(item, progress))
        elapsed = time.perf_counter() - start
        if elapsed > 0.01 and time.process_time() - processor_start < elapsed / 3:
            return outcomes + in_threads(work, items[done:], _OVERLAPPED_STEPS, progress)
    return outcomes


def _prepare(drafts: ExitStack, step: Step[Any], progress: Progress) -> Any:
    outcome = _or_failure(step, partial(step.work, progress), progress)
    if isinstance(outcome, Uncommitted):
        drafts.push(outcome.drafts)
    return outcome


def _commit(prepared: tuple[Step[Any], Any], progress: Progress) -> Any:
    step, first_outcome = prepared
    if not isinstance(first_outcome, Uncommitted):
        return first_outcome
    unused = [first_outcome]

    def attempt() -> Any:
        # A retry starts from the beginning.
        outcome = unused.pop() if unused else step.work(progress)
        if not isinstance(outcome, Uncommitted):
            return outcome
        with outcome.drafts:
            return outcome.commit()

    return _or_failure(step, attempt, progress)


def _or_failure(step: Step[Any], work: Callable[[], Any], progress: Progress) -> Any:
    """Return what ``work`` gives, with retries, or else the step's report of its failure."""

    def attempt() -> Any:
        progress(0)  # this raises if the run was stopped while it waited to retry
        return work()

    try:
        return with_retries(attempt)
    except RunError:
        raise
    except Exception as error:  # each library raises its own type of error for a bad file
        show_traceback_if_asked()
        return step.failed(describe(error))
