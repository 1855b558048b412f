"""``divsub serve``: the flow on a schedule."""

import os
import re
import signal
import sys
import threading
from typing import Any

from ..deliveries.paths import key_of
from ..errors import UsageError, printable
from ..settings.file import load_settings, read_config
from ..settings.options import OPTIONS
from ..stages.discover import discover
from ..storage import storage_for
from ..tracking.server import prefect_server

_DEFAULT_CRON = "*/15 * * * *"


def serve(given: dict[str, Any], cron: str | None, timezone: str | None) -> None:
    """Run on the schedule until SIGTERM or Ctrl-C. A run that is due during another is dropped."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until Prefect's handler takes over
    settings = load_settings(given | {"allow_empty": True})
    # Each run reads the settings file again, so only what overrides it goes into the deployment.
    parameters = given | {"allow_empty": True, "config": settings.config}
    in_file = read_config(settings.config)
    cron = cron or in_file.get("cron", _DEFAULT_CRON)
    timezone = timezone or in_file.get("timezone", "UTC")
    if settings.config:
        print(f"divsub: using the settings in {printable(settings.config)}", file=sys.stderr)
    discover(settings)  # a mistyped path should fail now, and not tonight
    output = storage_for(settings.output).resolve(settings.output)
    with prefect_server(lasting=True) as own:
        from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
        from prefect.client.schemas.schedules import CronSchedule
        from prefect.types.entrypoint import EntrypointType

        from ..flow import divsub_flow
        from ..tracking import history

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
        history.drop_unfit_runs(deployment, set(OPTIONS))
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
            parameters=parameters,
            global_limit=ConcurrencyLimitConfig(
                limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
            ),
            entrypoint_type=EntrypointType.MODULE_PATH,
            print_starting_message=False,
        )
