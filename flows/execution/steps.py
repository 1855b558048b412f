"""A step is one stage's work on one file. This runs some steps, wherever they have been sent."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from solver.progress import Progress
from solver.threads import in_order

from ..errors import RunError, describe, show_traceback_if_asked
from ..storage import storage_for
from ..storage.retry import is_transient, with_retries

_T = TypeVar("_T")

SMALL_FILE_BYTES = 1 << 20
MOST_GROUPS = 50
"""Above this many small files, several share a task, because a task costs more than a file."""
_COMMITTED_TOGETHER = 32
_OPEN_FILES_PER_STEP = 32
"""A step keeps two drafts open until its commit, and eight groups may run in one process. That
leaves half of the limit on open files for other uses."""
_SYNCED_AT_ONCE = 4


class Failure(NamedTuple):
    """The outcome of a step that failed. The other steps go on."""

    cause: str
    details: dict[str, Any] | None = None
    """Further fields for the file's report."""


class Uncommitted(NamedTuple, Generic[_T]):
    """What a step returns when its files are written, but not yet committed."""

    outcome: _T
    """What the step gives, if ``commit`` succeeds."""
    commit: Callable[[], None]
    drafts: ExitStack
    """Closing this removes whatever has not been committed."""
    sync: Callable[[], None] = lambda: None
    """Waits until the files are on the disk, which ``commit`` would otherwise do."""


class Step(NamedTuple, Generic[_T]):
    """One stage's work on one file. It must be safe to start over."""

    name: str
    paths: tuple[str, ...]
    """The file that it reads, and the output."""
    size: int
    """The file's bytes."""
    units: int
    """The total that ``work`` reports as progress."""
    work: Callable[[Progress], _T | Uncommitted[_T]]

    @property
    def is_small(self) -> bool:
        return self.size < SMALL_FILE_BYTES


Group = list[Step[Any]]


def grouped(steps: Sequence[Step[Any]], home_of: Callable[[Step[Any]], object]) -> list[Group]:
    """Give each large file a group of its own, and then share out the small ones of each home."""
    groups = [[step] for step in steps if not step.is_small]
    size = (len(steps) - len(groups)) // MOST_GROUPS + 1
    by_home = defaultdict(list)
    for step in steps:
        if step.is_small:
            by_home[home_of(step)].append(step)
    for small in by_home.values():
        groups += [small[start : start + size] for start in range(0, len(small), size)]
    return groups


def run_group(group: Group, progress: Progress) -> list[Any]:
    """Run some steps, a few at a time: first the work of each, then the syncs, then the commits.

    The disk then writes several files together, and no rename gives a sync more to write.
    """
    room = os.sysconf("SC_OPEN_MAX") // _OPEN_FILES_PER_STEP
    together = max(1, min(room, _COMMITTED_TOGETHER))
    outcomes = []
    for start in range(0, len(group), together):
        with ExitStack() as drafts:
            started = []
            for step in group[start : start + together]:
                outcome = _attempt(step, partial(step.work, progress), progress)
                if isinstance(outcome, Uncommitted):
                    drafts.push(outcome.drafts)
                started.append((step, outcome))
            _sync([outcome for _, outcome in started if isinstance(outcome, Uncommitted)])
            outcomes += [_commit(step, outcome, progress) for step, outcome in started]
    return outcomes


def _sync(written: list[Uncommitted[Any]]) -> None:
    """Wait for several files at once, as one flush of the disk's cache can then serve them all."""

    def sync_share(first: int) -> None:
        for outcome in written[first::_SYNCED_AT_ONCE]:
            outcome.sync()

    list(in_order(sync_share, range(min(len(written), _SYNCED_AT_ONCE)), _SYNCED_AT_ONCE))


def _commit(step: Step[Any], outcome: Any, progress: Progress) -> Any:
    if not isinstance(outcome, Uncommitted):
        return outcome
    written = [outcome]

    def try_commit() -> Any:
        # The first try commits the drafts that are written. A retry must write them again.
        uncommitted = written.pop() if written else step.work(progress)
        with uncommitted.drafts:
            uncommitted.commit()
        return uncommitted.outcome

    return _attempt(step, try_commit, progress)


def _attempt(step: Step[Any], work: Callable[[], Any], progress: Progress) -> Any:
    """Return what ``work`` gives, with retries, or else its `Failure`."""

    def unless_stopped() -> Any:
        progress(0)  # this raises if the run was stopped while it waited to retry
        return work()

    try:
        return with_retries(unless_stopped)
    except RunError:
        raise
    except Exception as error:  # each library raises its own type of error for a bad file
        show_traceback_if_asked()
        _check_storage(step)
        return Failure(describe(error), getattr(error, "for_report", {}))


def _check_storage(step: Step[Any]) -> None:
    """End the whole run if S3 no longer answers, as every further file would wait in vain."""
    for path in step.paths:
        storage = storage_for(path)
        try:
            if storage.is_remote:
                storage.kind(path)
        except Exception as error:
            if is_transient(error):
                raise RunError(f"S3 does not answer: {describe(error)}") from error
