"""An `Executor` whose stages are Prefect tasks."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.runtime import flow_run
from prefect.states import Failed

from ..errors import describe, first_few, printable
from ..execution.executor import Executor
from ..execution.progress import Display
from ..execution.steps import Failure, Group
from .reporting import TrackedDisplay


class TaskExecutor(Executor):
    """Runs each stage, and each file or group of small files, as a task in this process."""

    def __init__(self, terminal: Display) -> None:
        super().__init__(TrackedDisplay(terminal))
        self.run_id = str(flow_run.id)

    def _task(self, stage: str, group: Group, work: Callable[[], list[Any]]) -> list[Any]:
        task = task_for(stage, group)
        return outcomes_in_state(
            task(partial(outcomes_or_failed_state, group, work), return_state=True)
        )


def failed_with(error: Exception) -> State[Any]:
    """Return a failed state. Raising ``error`` would store it whole, with any credentials in it."""
    return Failed(message=printable(describe(error), 5000), data=error)


def _call_work(work: Callable[[], Any]) -> Any:
    """Run a task's work. Its arguments are bound already, so Prefect does not inspect them all."""
    return work()


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Return False for the empty traceback that Prefect logs before a failed state's message."""
    context = TaskRunContext.get()
    return not (context and context.task.fn is _call_work and record.exc_info == (None, None, None))


logging.getLogger("prefect.task_runs").addFilter(_is_worth_logging)


def outcomes_or_failed_state(group: Group, work: Callable[[], list[Any]]) -> Any:
    """Return the outcomes of ``work``, within a failed state if any step has failed."""
    try:
        outcomes = work()
    except Exception as error:
        return failed_with(error)
    failures = [
        f"{step.paths[0]}: {outcome.cause}"
        for step, outcome in zip(group, outcomes, strict=False)
        if isinstance(outcome, Failure)
    ]
    message = printable("; ".join(failures), 2000)
    return Failed(message=message, data=outcomes) if failures else outcomes


def task_for(stage: str, group: Group) -> Task[..., Any]:
    """Return a task that is named after its stage and its files."""
    name = f"{stage} {first_few([step.name for step in group], 1, 150)}".strip()
    template = name.replace("{", "{{").replace("}", "}}")
    return Task(
        _call_work, name=stage, task_run_name=template, cache_policy=NO_CACHE, persist_result=False
    )


def outcomes_in_state(state: State[Any]) -> list[Any]:
    """Return what a task gave for each of its files, failed or not, or raise what stopped it."""
    result = state.result(raise_on_failure=False)
    if isinstance(result, BaseException):
        raise result
    return cast(list[Any], result)
