"""Report to the Prefect server. A server fault never delays or fails the work on the data."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from prefect import get_client, get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.context import get_run_context
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run

from ..errors import describe, printable
from ..execution.progress import Display, Meter, watched
from ..reports.counts import Summary

_ARTIFACT_INTERVAL = 2.0
_log = logging.getLogger("divsub")


class Caller(NamedTuple):
    """How the flow reports to ``divsub run``, when that command has called it."""

    display: Display
    ended: Callable[[Summary | BaseException], None]
    """Called with the outcome before the server is told, since the server may not answer."""


CALLER: ContextVar[Caller] = ContextVar("caller")


def current_caller() -> Caller:
    """Return the command that called the flow, or a stand-in that does nothing."""
    return CALLER.get(Caller(Display(), ended=lambda outcome: None))


class TrackedDisplay(Display):
    """Adds a progress artifact for each stage that takes long enough to be watched."""

    def __init__(self, terminal: Display) -> None:
        self._terminal = terminal

    def say(self, message: str) -> None:
        get_run_logger().info("%s", message)
        self._terminal.say(message)

    @contextmanager
    def bar(self, stage: str, total: int) -> Iterator[Meter]:
        with self._terminal.bar(stage, total) as meter, watched(meter, _publish, patience=0.5):
            yield meter
            meter(total)


def _publish(meter: Meter, ended: threading.Event) -> None:
    if not ended.wait(_ARTIFACT_INTERVAL):
        with suppress(Exception):
            artifact: Any = create_progress_artifact(meter.percent, description=meter.stage)
            while not ended.wait(_ARTIFACT_INTERVAL):
                update_progress_artifact(artifact, meter.percent)
            update_progress_artifact(artifact, meter.percent)


@contextmanager
def logged_to_run() -> Iterator[None]:
    """Copy the log "divsub" to the run's log, also from threads that have no run context."""
    this_run = flow_run.id
    handler = APILogHandler()

    def assign_to_run(record: logging.LogRecord) -> bool:
        """Return False if the handler of another run or task in this process has sent it."""
        is_unsent = not hasattr(record, "flow_run_id")
        record.flow_run_id = flow_run.id or this_run
        return is_unsent

    handler.addFilter(assign_to_run)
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


def continue_if_lease_is_lost() -> None:
    """Go on if the deployment's slot cannot be renewed, where Prefect would end the run.

    A server forgets its leases when it restarts, and the lock on the output keeps runs apart.
    """
    run: Any = get_run_context()
    if run.flow_run.deployment_id:  # the slot of a calling flow is not changed
        renew = run.client.renew_concurrency_lease
        run.client.renew_concurrency_lease = or_warn("renew the deployment's slot")(renew)


def flush(timeout: float | None = None) -> None:
    """Wait for the task runs, events and logs that are being sent in the background."""
    APILogHandler().flush()
    EventsWorker.drain_all(timeout=timeout)


def server_fault() -> str | None:
    """Return why the server that the settings name does not answer, if it does not."""
    with get_client(sync_client=True) as client:
        error = client.api_healthcheck()
    return describe(error) if error else None
