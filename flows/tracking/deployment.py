"""The deployment of ``divsub serve``. An output has one schedule, and a name has one output."""

import os
import re
from contextlib import suppress

from prefect import get_client
from prefect.client.schemas.filters import FlowFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound

from ..catalog.paths import key_of
from ..errors import UsageError
from .parameters import FLOW_NAME


def default_name(output: str) -> str:
    """Return a name that no other output has, so that schedules can share a server."""
    return re.sub(r"[^\w-]+", "-", f"{os.path.basename(output)}-{key_of(output)[:8]}")


def description(output: str) -> str:
    """Return the description of a deployment, which records the output that it serves."""
    return f"Made by `divsub serve` for the output {key_of(output)}."


def _serves(deployment: DeploymentResponse, output: str) -> bool:
    is_recorded = description(output) in (deployment.description or "")
    return is_recorded or deployment.name == default_name(output)


def check_name_is_free(name: str, output: str) -> None:
    """Refuse the name of another deployment, whose schedule and parameters would be overwritten."""
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        if not _serves(client.read_deployment_by_name(f"{FLOW_NAME}/{name}"), output):
            raise UsageError(
                f"the deployment {FLOW_NAME}/{name} exists, and `serve` did not make it for this "
                "output; give another --name, or delete that deployment in Prefect"
            )


def unschedule_earlier_names(name: str, output: str) -> list[str]:
    """Remove the schedules that an output has under other names, and return those names.

    Otherwise their runs would pile up as late. A pause would not do, because it would still hold
    if the user went back to that name.
    """
    of_our_flow = FlowFilter.model_validate({"name": {"any_": [FLOW_NAME]}})
    with get_client(sync_client=True) as client:
        earlier = [
            deployment
            for deployment in client.read_deployments(flow_filter=of_our_flow)
            if deployment.name != name and deployment.schedules and _serves(deployment, output)
        ]
        for deployment in earlier:
            for schedule in deployment.schedules:
                client.delete_deployment_schedule(deployment.id, schedule.id)
    return [deployment.name for deployment in earlier]
