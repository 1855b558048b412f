"""A `Runner` that sends the files to a Dask cluster. Only paths and counts travel."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from prefect.context import SettingsContext, get_settings_context
from prefect.settings import get_current_settings

from solver.memory import default_memory
from solver.progress import Progress

from ..commands.server import server_fault
from ..errors import RunError, describe
from ..reports.counts import FileReport
from ..stages.table import Table
from .local import Step
from .tasks import TaskRunner, group_task, outcomes_of, run_group_or_fail

try:
    from distributed import as_completed, get_worker
    from prefect_dask.task_runners import DaskTaskRunner
except ImportError:
    raise RunError("--dask needs the extra divsub[dask]; install divsub again with it") from None

CONNECT_SECONDS = 10
WORKER_SECONDS = 60

_T = TypeVar("_T")


class _ClusterRunner(TaskRunner):
    def __init__(self, dask: DaskTaskRunner) -> None:
        super().__init__()
        self._dask = dask

    def build(self, table: Table) -> None:
        """Leave it to each worker process, when its first file comes."""

    def memory(self) -> int:
        client = self._dask.client
        limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit).values()
        return int(min(*client.run(default_memory).values(), *(x // 2 for x in limits if x), 2**62))

    def _call_groups(
        self, stage: str, groups: list[list[Step[_T]]], progress: Progress
    ) -> Iterator[list[_T | FileReport]]:
        sent = {}
        for group in groups:
            work = partial(_run_on_worker, group)
            sent[self._dask.submit(group_task(stage, group), {"work": work}).wrapped_future] = group
        for future in as_completed(sent, loop=self._dask.client.loop):
            yield outcomes_of(future.result())
            progress(sum(step.units for step in sent[future]))


def _run_on_worker(group: list[Step[_T]]) -> list[_T | FileReport]:
    """Run a group, but give up once the driver has gone: its lock has gone with it."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def unless_cancelled(_: int) -> None:
        if task.state == "cancelled":
            raise RunError("the run was stopped")

    return run_group_or_fail(group, unless_cancelled)


def _fault_with(settings: dict[str, Any]) -> str | None:
    """Return why this process cannot reach the Prefect server under the driver's settings."""
    with SettingsContext(**settings):
        return server_fault()


@contextmanager
def cluster_runner(address: str) -> Iterator[TaskRunner]:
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
        for worker, fault in dask.client.run(
            _fault_with, get_settings_context().serialize()
        ).items():
            if fault:
                raise RunError(f"the worker {worker} cannot reach {api_url} ({fault}); {advice}")
        yield _ClusterRunner(dask)
