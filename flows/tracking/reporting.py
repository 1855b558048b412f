"""Report to the Prefect server. A server fault never delays or fails the work on the data."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import Any, NamedTuple

from prefect import get_client, get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.context import get_run_context
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler, APILogWorker
from prefect.runtime import flow_run

from solver.progress import Progress

from ..errors import describe, printable
from ..execution.progress import Display
from ..reports.counts import Summary

_ARTIFACT_INTERVAL = 2.0
_log = logging.getLogger("divsub")


class Caller(NamedTuple):
    """A caller's display, and its callback for the outcome, called before the server is told."""

    display: Display = Display()
    ended: Callable[[Summary | BaseException], None] = lambda outcome: None


CALLER = ContextVar("caller", default=Caller())  # noqa: B039


class TrackedDisplay(Display):
    """Adds a progress artifact for each stage that takes long enough to be watched."""

    def __init__(self, terminal: Display) -> None:
        self._terminal = terminal
        self.interval = min(terminal.interval, _ARTIFACT_INTERVAL / 2)

    def say(self, message: str) -> None:
        get_run_logger().info("%s", message)
        self._terminal.say(message)

    def show(self, stage: str, share: float, seconds_left: float) -> None:
        self._share = share
        self._terminal.show(stage, share, seconds_left)

    def finish(self, stage: str) -> None:
        self._terminal.finish(stage)

    @contextmanager
    def bar(self, stage: str, total: int) -> Iterator[Progress]:
        self._share = 0.0
        ended = threading.Event()
        arguments = (self._publish, stage, ended)
        publisher = threading.Thread(target=copy_context().run, args=arguments, daemon=True)
        publisher.start()
        try:
            with super().bar(stage, total) as progress:
                yield progress
            self._share = 1.0
        finally:
            ended.set()
            publisher.join(0.5)

    def _publish(self, stage: str, ended: threading.Event) -> None:
        if not ended.wait(_ARTIFACT_INTERVAL):
            with suppress(Exception):
                artifact: Any = create_progress_artifact(100 * self._share, description=stage)
                while not ended.wait(_ARTIFACT_INTERVAL):
                    update_progress_artifact(artifact, 100 * self._share)
                update_progress_artifact(artifact, 100 * self._share)


@contextmanager
def logged_to_run() -> Iterator[None]:
    """Copy the log "divsub" to the run's log, also from threads that know of no run."""
    this_run = flow_run.id
    handler = APILogHandler()

    def claim(record: logging.LogRecord) -> bool:
        unclaimed = not hasattr(record, "flow_run_id")  # by another run or task in this process
        record.flow_run_id = flow_run.id or this_run
        return unclaimed

    handler.addFilter(claim)
    _log.addHandler(handler)
    try:
        yield
    finally:
        _log.removeHandler(handler)


@contextmanager
def or_warn(attempt: str) -> Iterator[None]:
    """Turn an error into a warning that says what was attempted."""
    try:
        yield
    except Exception as error:
        _log.warning("cannot %s: %s", attempt, printable(describe(error), 300))


def outlive_lease() -> None:
    """Go on if the deployment's slot cannot be renewed, where Prefect would end the run.

    A server forgets its leases when it restarts, and the lock on the output keeps runs apart.
    """
    run: Any = get_run_context()
    if run.flow_run.deployment_id:  # the slot of a calling flow is not changed
        renew = run.client.renew_concurrency_lease
        run.client.renew_concurrency_lease = or_warn("renew the deployment's slot")(renew)


def flush(timeout: float | None = None) -> None:
    """Wait for the task runs, events and logs that are being sent in the background."""
    APILogWorker.drain_all(timeout=timeout)
    EventsWorker.drain_all(timeout=timeout)


def server_fault() -> str | None:
    """Return why the server that the settings name does not answer, if it does not."""
    with get_client(sync_client=True) as client:
        error = client.api_healthcheck()
    return describe(error) if error else None
