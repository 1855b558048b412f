"""The one interface through which stages are run. `tracking` has its Prefect and Dask forms."""

import threading
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from solver.memory import default_memory
from solver.progress import Progress
from solver.threads import thread_count

from ..errors import RunError, describe
from ..storage import storage_for
from ..storage.retry import with_retries
from .processes import Helper, HelperDiedError
from .progress import Display
from .signals import stoppable_map, with_signals
from .steps import Failure, Group, Step, grouped, run_group
from .table import SharedTable

_T = TypeVar("_T")

FILES_PER_PROCESS = 200
"""A helper process takes about as long to start as this many small files take to solve."""
MOST_HELPERS = 7
"""The most helper processes. Each takes about 150 MB."""
_MOST_LARGE_AT_ONCE = 6
_REMOTE_AT_ONCE = 8
_CHEAP_TABLE = 2**28
"""Up to this limit, each helper builds a table of its own: 32 MiB, in some milliseconds."""


class Executor:
    """Runs stages on this machine: large files on threads, and small ones in helper processes."""

    def __init__(self, display: Display) -> None:
        self.display = display
        self.run_id = str(uuid.uuid4())
        self.seconds: dict[str, float] = defaultdict(float)
        self._helpers: list[Helper] = []
        self._may_start_helpers = True
        self._homes: dict[str, Helper | None] = {}
        """Where each file's last step ran. A helper keeps the rows that it has staged."""

    def run(self, stage: str, work: Callable[..., _T], *arguments: Any) -> _T:
        """Run a stage that concerns the whole run."""
        call = with_signals()(partial(work, *arguments))
        with self._timed(stage):
            try:
                outcome: _T = self._task(stage, [], lambda: [with_retries(call)])[0]
            except OSError as error:  # an error from S3 may say no more than "Forbidden"
                raise RunError(f"the stage '{stage}' failed: {describe(error)}") from error
        return outcome

    def map(self, stage: str, steps: Sequence[Step[_T]]) -> list[_T | Failure]:
        """Run a stage on each file, and return the outcomes in the order of ``steps``."""
        groups = grouped(steps, self._home_of)
        total = sum(step.units for step in steps)
        with self._timed(stage), self.display.bar(stage, total) as progress:
            outcomes = chain(*self._run_groups(stage, groups, progress))
        by_step = dict(zip(chain(*groups), outcomes, strict=True))
        return [by_step[step] for step in steps]

    def table_memory(self) -> int:
        """Return the bytes that a table may take by default, where it will be built."""
        return default_memory()

    def build(self, table: SharedTable) -> None:
        """Build the table where the files will be solved."""
        if table.limit > _CHEAP_TABLE:
            self.close()
            self._may_start_helpers = False
        with self.display.bar("build table", table.limit) as progress:
            self.run("build table", stoppable_map, SharedTable.build, [table], 1, progress)

    def close(self) -> None:
        """Stop the helper processes."""
        while self._helpers:
            self._helpers.pop().close()
        self._homes.clear()

    def _home_of(self, step: Step[Any]) -> Helper | None:
        return self._homes.get(step.paths[0])

    def _task(self, stage: str, group: Group, work: Callable[[], list[Any]]) -> list[Any]:
        """Do one unit of work, which a subclass may record."""
        return work()

    def _run_groups(self, stage: str, groups: list[Group], progress: Progress) -> list[list[Any]]:
        large = [group for group in groups if not group[0].is_small]
        small = groups[len(large) :]
        # Each large file uses all threads, so a few at once are enough to fill the gaps.
        large_at_once = min(2 + thread_count() // 4, thread_count(), _MOST_LARGE_AT_ONCE)
        small_places = self._places_for(small)
        outcomes = self._run_in(stage, large, [None] * large_at_once, progress)
        return outcomes + self._run_in(stage, small, small_places, progress)

    def _places_for(self, small: list[Group]) -> list[Helper | None]:
        """Return where groups of small files run. None means that a group runs in this process."""
        paths = {path for group in small for path in group[0].paths}
        if any(storage_for(path).is_remote for path in paths):
            return [None] * _REMOTE_AT_ONCE  # these wait for the network, and not for the GIL
        processes = min(sum(map(len, small)) // FILES_PER_PROCESS, thread_count(), MOST_HELPERS + 1)
        while self._may_start_helpers and len(self._helpers) < processes - 1:
            self._helpers.append(Helper())
        # Each helper is listed twice, so that its next group is already queued.
        return [None, *self._helpers, *self._helpers]

    def _run_in(
        self, stage: str, groups: list[Group], places: Sequence[Helper | None], progress: Progress
    ) -> list[list[Any]]:
        idle = list(places)  # never empty when a group starts, as there is a thread for each place
        waiting: dict[Helper | None, deque[int]] = defaultdict(deque)
        for index, group in enumerate(groups):
            waiting[self._home_of(group[0])].append(index)
        choosing = threading.Lock()
        outcomes: list[list[Any]] = [[] for _ in groups]

        def run_next(_: int, progress: Progress) -> None:
            with choosing:
                helper = idle.pop(0)
                # Rows can be sent from this process. Those in another helper must be read again.
                queues = [waiting[helper], waiting[None], *waiting.values()]
                index = next(queue for queue in queues if queue).popleft()
            group = groups[index]
            self._homes.update({step.paths[0]: helper for step in group})
            try:
                work = partial(_run_group_in, helper, group, progress)
                outcomes[index] = self._task(stage, group, work)
            finally:
                idle.append(helper)

        stoppable_map(run_next, range(len(groups)), len(places), progress)
        return outcomes

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start


def _run_group_in(helper: Helper | None, group: Group, progress: Progress) -> list[Any]:
    """Run a group in a helper or, if there is none or it has died, on this thread."""
    if helper:
        with suppress(HelperDiedError):
            outcomes: list[Any] = helper.call(partial(run_group, group), progress)
            progress(sum(step.units for step in group))
            return outcomes
    return run_group(group, progress)
