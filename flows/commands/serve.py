"""``divsub serve``: the flow on a schedule."""

import os
import re
import signal
import sys
import threading
from dataclasses import asdict

from ..deliveries.paths import key_of
from ..errors import UsageError, printable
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
        from ..runners import history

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
        deployment = f"{divsub_flow.name}/{name}"
        history.drop_unfit_runs(deployment, set(asdict(settings)))
        if own:
            history.bury_dead_runs(deployment)
            threading.Thread(target=history.keep_short, args=[deployment], daemon=True).start()
            print(
                f"divsub: the UI is at {own.url}; its password is in "
                f"{printable(str(own.password_file))}",
                file=sys.stderr,
            )
        divsub_flow.serve(
            name=name,
            schedules=[schedule],
            parameters=asdict(settings),
            global_limit=ConcurrencyLimitConfig(
                limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
            ),
            entrypoint_type=EntrypointType.MODULE_PATH,
            print_starting_message=False,
        )
