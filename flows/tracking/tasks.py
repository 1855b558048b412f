"""A `Runner` whose stages are Prefect tasks."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from prefect.states import Failed

from ..errors import describe, printable
from ..execution.executor import Group, Outcomes, Runner
from ..execution.progress import Display
from ..reports.counts import FileReport
from .reporting import TrackedDisplay

_T = TypeVar("_T")


class TaskRunner(Runner):
    """Runs each stage, and each file or group of small files, as a task in this process."""

    def __init__(self, terminal: Display) -> None:
        super().__init__(TrackedDisplay(terminal))
        self.run_id = str(flow_run.id)

    def _call(self, name: str, work: Callable[[], _T]) -> _T:
        return cast(_T, outcomes_of(_task(name, name)(lambda: [work()], return_state=True))[0])

    def _call_group(self, stage: str, group: Group, work: Callable[[], Outcomes]) -> Outcomes:
        return outcomes_of(group_task(stage, group)(work, return_state=True))


def failed_with(error: Exception) -> State[Any]:
    """Return a failed state. Raising ``error`` would store it whole, with any credentials in it."""
    return Failed(message=printable(describe(error), 5000), data=error)


def _perform(work: Callable[[], Outcomes]) -> Any:
    """Run a task's work. Its arguments are bound already, so Prefect does not inspect them all."""
    try:
        outcomes = work()
    except Exception as error:
        return failed_with(error)
    failures = [o for o in outcomes if isinstance(o, FileReport) and o.status == "failed"]
    message = printable("; ".join(f"{file.source}: {file.error}" for file in failures), 2000)
    return Failed(message=message, data=outcomes) if failures else outcomes


def _task(name: str, run_name: str) -> Task[..., Any]:
    template = run_name.replace("{", "{{").replace("}", "}}")
    return Task(
        _perform, name=name, task_run_name=template, cache_policy=NO_CACHE, persist_result=False
    )


def group_task(stage: str, group: Group) -> Task[..., Any]:
    """Return a task named after its files."""
    more = f" and {len(group) - 1} more" if len(group) > 1 else ""
    return _task(stage, f"{stage} {printable(group[0].name, 150)}{more}")


def outcomes_of(state: State[Any]) -> Outcomes:
    """Return what a task gave for each of its files, failed or not, or raise what stopped it."""
    result = state.result(raise_on_failure=False)
    if isinstance(result, BaseException):
        raise result
    return cast(Outcomes, result)
