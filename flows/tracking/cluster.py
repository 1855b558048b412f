"""An `Executor` that sends the files to a Dask cluster. Paths and counts are sent, never rows."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from prefect.context import SettingsContext, get_settings_context
from prefect.settings import (
    PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED,
    get_current_settings,
    temporary_settings,
)

from solver.memory import default_memory
from solver.progress import Progress

from ..errors import RunError, describe
from ..execution.progress import Display
from ..execution.steps import Failure, Group, Step, run_group
from ..execution.table import SharedTable
from .reporting import logged_to_run, server_fault
from .tasks import TaskExecutor, outcomes_in_state, outcomes_or_failed_state, task_for

try:
    from distributed import KilledWorker, as_completed, get_worker
    from prefect_dask.task_runners import DaskTaskRunner
except ImportError:
    raise RunError("--dask needs the extra divsub[dask]; install divsub again with it") from None

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
_WORKERS_DIED = "each Dask worker that took it has died; try workers with more memory"


class _ClusterExecutor(TaskExecutor):
    def __init__(self, terminal: Display, dask: DaskTaskRunner) -> None:
        super().__init__(terminal)
        self._dask = dask

    def build(self, table: SharedTable) -> None:
        """Build nothing here. Each worker process builds the table when its first file arrives."""

    def table_memory(self) -> int:
        client = self._dask.client
        limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit).values()
        half_limits = [limit // 2 for limit in limits if limit]
        return int(min(*client.run(default_memory).values(), *half_limits, 2**62))

    def _run_groups(self, stage: str, groups: list[Group], progress: Progress) -> list[list[Any]]:
        # When a worker dies, Dask fails every task that it held. Those files are sent again one at
        # a time, so that only the file that caused it fails.
        return [
            outcomes or [self._retry_alone(stage, step, progress) for step in group]
            for group, outcomes in zip(groups, self._send(stage, groups, progress), strict=True)
        ]

    def _retry_alone(self, stage: str, step: Step[Any], progress: Progress) -> Any:
        (outcomes,) = self._send(stage, [[step]], progress)
        if not outcomes:  # a dead worker cannot mark its task as failed, so that is done here
            outcomes = self._task(stage, [step], lambda: [Failure(_WORKERS_DIED)])
        return outcomes[0]

    def _send(self, stage: str, groups: list[Group], progress: Progress) -> list[list[Any]]:
        """Return each group's outcomes, or an empty list if its workers kept dying."""
        sent = {}
        for group in groups:
            work = partial(outcomes_or_failed_state, group, partial(_run_on_worker, group))
            submitted = self._dask.submit(task_for(stage, group), {"work": work})
            sent[submitted.wrapped_future] = group
        done = {}
        for future in as_completed(sent, loop=self._dask.client.loop):
            with suppress(KilledWorker):
                done[future] = outcomes_in_state(future.result())
                progress(sum(step.units for step in sent[future]))
        return [done.get(future, []) for future in sent]


def _run_on_worker(group: Group) -> list[Any]:
    """Run a group, but stop if the driver has gone, because nothing could then be published."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def unless_cancelled(_: int) -> None:
        if task.state == "cancelled":
            raise RunError("the run was stopped")

    with logged_to_run():
        return run_group(group, unless_cancelled)


def _server_fault_on_worker(settings: dict[str, Any]) -> str | None:
    """Return why this process cannot reach the Prefect server under the driver's settings."""
    with SettingsContext(**settings):
        return server_fault()


@contextmanager
def cluster_executor(address: str, terminal: Display) -> Iterator[TaskExecutor]:
    """Connect to a cluster, and prove that its workers can take part."""
    api_url = get_current_settings().api.url
    advice = "set PREFECT_API_URL to a Prefect server that the Dask workers can reach"
    if not api_url:  # each worker would start a server of its own
        raise RunError(f"--dask needs a Prefect server; {advice}")
    with DaskTaskRunner(address=address, client_kwargs={"timeout": CONNECT_SECONDS}) as dask:
        try:
            dask.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise RunError(f"cannot use the Dask cluster at {address}: {describe(error)}") from None
        faults = dask.client.run(_server_fault_on_worker, get_settings_context().serialize())
        for worker, fault in faults.items():
            if fault:
                raise RunError(f"the worker {worker} cannot reach {api_url} ({fault}); {advice}")
        # Otherwise a worker's first task would fail if the server had stopped by then.
        with temporary_settings({PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False}):
            yield _ClusterExecutor(terminal, dask)
