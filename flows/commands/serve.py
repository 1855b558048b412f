"""``divsub serve``: the flow on a schedule."""

import re
import signal
import sys
import threading
from contextlib import ExitStack
from functools import partial
from typing import Any

from ..catalog.paths import key_of
from ..errors import UsageError, printable
from ..execution.progress import TerminalDisplay
from ..settings.file import load_settings, read_config
from ..stages.discover import discover
from ..storage import storage_for
from ..storage.local import locked
from ..tracking.server import prefect_server

_DEFAULT_CRON = "*/15 * * * *"


def serve(
    given: dict[str, Any],
    cron: str | None,
    timezone: str | None,
    name: str | None,
    tag: list[str] | None,
) -> None:
    """Run on the schedule until SIGTERM or Ctrl-C. A run that is due during another is dropped."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until Prefect's handler takes over
    say = TerminalDisplay().say
    settings = load_settings(given | {"allow_empty": True})
    # Each run reads the settings file again, so only what overrides it goes into the deployment.
    parameters = given | {"allow_empty": True, "config": settings.config}
    in_file = read_config(settings.config)
    cron = cron or in_file.get("cron", _DEFAULT_CRON)
    timezone = timezone or in_file.get("timezone", "UTC")
    name = name or in_file.get("name")
    tags = tag or in_file.get("tag", [])
    if len(cron.split()) != 5:  # Prefect takes a sixth field as seconds, but others put those first
        raise UsageError(
            f"cannot schedule {cron!r}; give five fields (minute, hour, day, month and weekday), "
            "as in '*/15 * * * *'"
        )
    if name and not re.fullmatch(r"[\w-]+", name):
        raise UsageError(f"cannot name a deployment {name!r}; use letters, digits, - and _")
    if settings.config:
        say(f"using the settings in {printable(settings.config)}")
    discover(settings)  # a mistyped path should fail now, and not tonight
    output = storage_for(settings.output).resolve(settings.output)
    with prefect_server(lasting=True) as own, ExitStack() as held:
        from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
        from prefect.client.schemas.schedules import CronSchedule
        from prefect.types.entrypoint import EntrypointType

        from ..flow import divsub_flow
        from ..tracking import deployment, history

        try:
            schedule = CronSchedule(cron=cron, timezone=timezone)
        except ValueError:
            raise UsageError(
                f"cannot schedule {cron!r} in {timezone!r}; write them like '*/15 * * * *' and "
                "'Europe/Paris'"
            ) from None
        name = name or deployment.default_name(output)
        deployment.check_name_is_free(name, output)
        full_name = f"{divsub_flow.name}/{name}"
        say(f"serving the deployment {full_name} on {cron!r}")
        if own:
            say(f"the UI is at {own.url}; its password is in {printable(str(own.password_file))}")
            # Two servers on one database cannot tell each other's live runs from dead ones, so
            # they take turns.
            lock = own.password_file.with_name(f"divsub-{key_of(output)}.lock")
            on_wait = partial(say, "another `serve` has this output; taking over when it stops")
            held.enter_context(locked(lock, on_wait))
            history.mark_dead_runs_crashed(full_name)
            threading.Thread(
                target=history.keep_deleting_old_runs, args=[full_name], daemon=True
            ).start()
        for earlier in deployment.unschedule_earlier_names(name, output):
            say(f"removed the schedule of {printable(earlier)}, which served this output before")
        history.drop_late_runs(full_name)
        divsub_flow.serve(
            name=name,
            description=deployment.description(output),
            tags=[tags] if isinstance(tags, str) else tags,
            schedules=[schedule],
            parameters=parameters,
            global_limit=ConcurrencyLimitConfig(
                limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
            ),
            entrypoint_type=EntrypointType.MODULE_PATH,
            pause_on_shutdown=False,  # a pause would also stop any other `serve` of this output
            print_starting_message=False,
        )
