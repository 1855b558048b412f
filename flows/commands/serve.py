"""``divsub serve``: the flow on a schedule."""

import os
import re
import signal
import sys
from contextlib import suppress
from dataclasses import asdict

from ..errors import UsageError, printable
from ..output.paths import key_of
from ..settings import Settings
from ..stages.discover import discover
from ..storage import storage_for
from .server import prefect_server


def serve(settings: Settings, cron: str, timezone: str) -> None:
    """Run on the schedule until SIGTERM or Ctrl-C. A run that is due during another is dropped."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until Prefect's handler takes over
    discover(settings)  # a mistyped path should fail now, and not tonight
    output = storage_for(settings.output).resolve(settings.output)
    with prefect_server(lasting=True) as own:
        from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
        from prefect.client.schemas.schedules import CronSchedule
        from prefect.types.entrypoint import EntrypointType

        from ..flow import divsub_flow

        try:
            schedule = CronSchedule(cron=cron, timezone=timezone)
        except ValueError:
            raise UsageError(
                f"cannot schedule {cron!r} in {timezone!r}; write them like '*/15 * * * *' and "
                "'Europe/Paris'"
            ) from None
        # Named after the output, so that schedules for different outputs can share a server.
        name = re.sub(r"[^\w-]+", "-", f"{os.path.basename(output)}-{key_of(output)[:8]}")
        print(f"divsub: serving the deployment divsub/{name} on {cron!r}", file=sys.stderr)
        if own:
            _bury_dead_runs(f"{divsub_flow.name}/{name}")
            print(
                f"divsub: the UI is at {own.url}; its password is in "
                f"{printable(str(own.password_file))}",
                file=sys.stderr,
            )
        divsub_flow.serve(
            name=name,
            schedules=[schedule],
            parameters={"settings": asdict(settings)},
            global_limit=ConcurrencyLimitConfig(
                limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
            ),
            entrypoint_type=EntrypointType.MODULE_PATH,
            print_starting_message=False,
        )


def _bury_dead_runs(deployment_name: str) -> None:
    """Undo what a killed ``serve`` leaves, which would cancel every later run.

    The one slot of the deployment is in the database, but the lease that would free it died with
    the server.
    """
    from prefect import get_client
    from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.exceptions import ObjectNotFound
    from prefect.states import Crashed

    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        deployment = client.read_deployment_by_name(deployment_name)
        unfinished = {
            "deployment_id": {"any_": [deployment.id]},
            "state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}},
        }
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(unfinished)):
            client.set_flow_run_state(run.id, Crashed(message="divsub serve died"), force=True)
        if limit := deployment.global_concurrency_limit:
            client.update_global_concurrency_limit(
                limit.name, GlobalConcurrencyLimitUpdate(active_slots=0)
            )
