"""A `Runner` whose stages are Prefect tasks."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar, cast
from uuid import UUID

from prefect import State, Task, get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE

from solver.progress import Progress

from ..errors import printable
from ..reports.counts import FileReport
from ..reports.progress import Display
from .local import Runner, Step, run_group

TERMINAL: ContextVar[Display | None] = ContextVar("terminal", default=None)
"""Where the command line wants progress shown, besides the Prefect UI."""

_ARTIFACT_INTERVAL = 2.0

_T = TypeVar("_T")


class _ArtifactDisplay(Display):
    """A progress artifact for each stage that takes long enough to be watched."""

    def __init__(self) -> None:
        self._terminal = TERMINAL.get() or Display()
        self.interval = min(self._terminal.interval, _ARTIFACT_INTERVAL)
        self._flow = copy_context()  # progress comes from other threads, and from inside tasks
        self._artifact: UUID | None = None
        self._updated = time.monotonic()

    def say(self, message: str) -> None:
        get_run_logger().info("%s", message)
        self._terminal.say(message)

    def show(self, stage: str, share: float, seconds_left: float) -> None:
        self._terminal.show(stage, share, seconds_left)
        if time.monotonic() - self._updated >= _ARTIFACT_INTERVAL:
            self._flow.run(self._publish, stage, share)

    def finish(self, stage: str) -> None:
        self._terminal.finish(stage)
        if self._artifact:
            self._publish(stage, 1.0)
        self._artifact, self._updated = None, time.monotonic()

    def _publish(self, stage: str, share: float) -> None:
        with suppress(Exception):  # a server that is away for a moment must not fail a file
            if self._artifact:
                update_progress_artifact(self._artifact, 100 * share)
            else:
                self._artifact = cast(
                    UUID, create_progress_artifact(100 * share, description=stage)
                )
        self._updated = time.monotonic()


class TaskRunner(Runner):
    """Runs each stage, and each file or group of small files, as a task in this process."""

    def __init__(self) -> None:
        super().__init__(_ArtifactDisplay())

    def _call(self, name: str, work: Callable[[], _T]) -> _T:
        return cast(_T, _task(name, name)(work))

    def _call_groups(
        self, stage: str, groups: list[list[Step[_T]]], progress: Progress
    ) -> Iterator[list[_T | FileReport]]:
        for group in groups:
            work = partial(run_group_or_fail, group, progress)
            yield outcomes_of(group_task(stage, group)(work, return_state=True))


def _perform(work: Callable[[], Any]) -> Any:
    """Take a task's arguments bound, or Prefect would walk through every one of them."""
    return work()


def _task(name: str, run_name: str) -> Task[..., Any]:
    template = run_name.replace("{", "{{").replace("}", "}}")
    return Task(
        _perform, name=name, task_run_name=template, cache_policy=NO_CACHE, persist_result=False
    )


def group_task(stage: str, group: list[Step[_T]]) -> Task[..., Any]:
    """Return a task named after its files."""
    more = f" and {len(group) - 1} more" if len(group) > 1 else ""
    return _task(stage, f"{stage} {printable(group[0].job.source.name, 150)}{more}")


class _FileFailed(Exception):
    """Turns a task red, and carries its outcomes out."""

    def __str__(self) -> str:
        return printable("; ".join(f"{r.source}: {r.error}" for r in _failures(self.args[0])), 2000)


def _failures(outcomes: list[Any]) -> list[FileReport]:
    return [o for o in outcomes if isinstance(o, FileReport) and o.status == "failed"]


def run_group_or_fail(group: list[Step[_T]], progress: Progress) -> list[_T | FileReport]:
    """Do a `group_task`'s work."""
    outcomes = run_group(group, progress)
    if _failures(outcomes):
        raise _FileFailed(outcomes)
    return outcomes


def outcomes_of(state: State[Any]) -> list[Any]:
    """Return what a `group_task` gave for each of its files, failed or not."""
    try:
        return cast(list[Any], state.result())
    except _FileFailed as failure:
        return cast(list[Any], failure.args[0])
