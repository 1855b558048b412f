"""Tidy the recorded runs of one deployment, and of no other."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from prefect.states import Crashed

from .reporting import or_warn


def _runs(
    client: SyncPrefectClient, deployment: str, states: list[str], **more: Any
) -> list[FlowRun]:
    ids = [client.read_deployment_by_name(deployment).id]
    wanted = {"deployment_id": {"any_": ids}, "state": {"type": {"any_": states}}} | more
    return client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(wanted))


def drop_late_runs(deployment: str) -> None:
    """Delete the runs that fell due while nothing served the deployment.

    Runs that someone started by hand stay.
    """
    _delete(deployment, ["SCHEDULED"], datetime.now(UTC), tags={"all_": ["auto-scheduled"]})


def mark_dead_runs_crashed(deployment: str) -> None:
    """Mark the runs of a killed ``serve`` as crashed. Otherwise every later run is cancelled.

    A dead run holds the deployment's only concurrency slot until its state changes. The lease that
    would have freed the slot was lost with the server.
    """
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        for run in _runs(client, deployment, ["PENDING", "RUNNING", "CANCELLING"]):
            client.set_flow_run_state(run.id, Crashed(message="divsub serve died"), force=True)


def keep_deleting_old_runs(deployment: str) -> None:
    """Delete this deployment's old runs regularly. Prefect's vacuum would affect every flow."""
    vacuum = get_current_settings().server.services.db_vacuum
    while True:
        oldest_kept = datetime.now(UTC) - vacuum.retention_period
        with or_warn("delete old runs"):
            _delete(deployment, ["COMPLETED", "FAILED", "CANCELLED", "CRASHED"], oldest_kept)
        time.sleep(vacuum.loop_seconds)


def _delete(deployment: str, states: list[str], before: datetime, **more: Any) -> None:
    """Delete the runs in these states that were due before a time, and their artifacts."""
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        due = {"before_": before}
        while runs := _runs(client, deployment, states, expected_start_time=due, **more):
            for run in runs:
                of_run = ArtifactFilter.model_validate({"flow_run_id": {"any_": [run.id]}})
                for artifact in client.read_artifacts(artifact_filter=of_run):
                    client.delete_artifact(artifact.id)
                client.delete_flow_run(run.id)
