"""``divsub run``: one run, recorded in Prefect or not."""

import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from json import dumps
from typing import Any

from ..errors import RunError, describe, printable
from ..execution.executor import Executor
from ..execution.progress import Display, TerminalDisplay
from ..monitor.last_run import recording_failure
from ..pipeline import preview, run_untracked
from ..reports.counts import Summary
from ..reports.text import summary_text
from ..settings.file import load_settings, read_config
from ..tracking.server import prefect_server

_PATIENCE = 10
"""Seconds that a run which has ended waits for the server to record it."""

_UNRECORDED = "the Prefect server does not answer, so its record of this run is incomplete"


def run(given: dict[str, Any], tracking: bool | None, json: bool, dry_run: bool) -> int:
    """Run once, print the summary, and return the exit status."""
    display = TerminalDisplay()
    warnings = logging.Handler(logging.WARNING)
    warnings.emit = lambda record: display.say(printable(record.getMessage()))  # type: ignore[method-assign]
    logging.getLogger("divsub").addHandler(warnings)
    if dry_run:
        foreseen = preview(load_settings(given), Executor(display))
        steps = [intention._asdict() for intention in foreseen.intentions]
        print(dumps(steps, indent=2) if json else "\n".join(foreseen.lines()))
        return foreseen.exit_status
    with recording_failure(given):
        settings = load_settings(given)
        if tracking is None:
            tracking = not read_config(settings.config).get("no_tracking")
        if tracking:
            summary = _run_tracked(given | {"config": settings.config}, display, json)
        else:
            summary = run_untracked(settings, display)
    return _report(summary, json)


def _report(summary: Summary, as_json: bool) -> int:
    print(summary_text(summary), file=sys.stderr)
    if as_json:
        print(summary.to_json(), end="", flush=True)
    return summary.exit_status


def _run_tracked(parameters: dict[str, Any], display: Display, as_json: bool) -> Summary:
    """Run the flow. The exit status reflects the data, even if the server fails meanwhile."""
    for log in ("HANDLERS_CONSOLE", "INTERNAL"):  # Prefect's log goes to the server alone
        os.environ.setdefault(f"PREFECT_LOGGING_{log}_LEVEL", "CRITICAL")
    logging.raiseExceptions = False
    outcomes: list[Summary | BaseException] = []
    deadline = threading.Timer(_PATIENCE, lambda: _leave(outcomes[0], display, as_json))
    deadline.daemon = True

    def ended(outcome: Summary | BaseException) -> None:
        outcomes.append(outcome)
        deadline.start()

    with prefect_server(lasting=False):
        from ..flow import divsub_flow
        from ..tracking.reporting import CALLER, Caller, flush

        CALLER.set(Caller(display, ended))
        try:
            state = divsub_flow(**parameters, return_state=True)
            if not outcomes:
                raise RunError(f"Prefect did not start the run: {state}")
        except Exception:
            if not outcomes:
                raise
            display.say(_UNRECORDED)
        finally:
            if outcomes:
                flush()
                deadline.cancel()
                deadline.join()
    if isinstance(outcomes[0], BaseException):
        raise outcomes[0]
    return outcomes[0]


def _leave(outcome: Summary | BaseException, display: Display, as_json: bool) -> None:
    """Exit at once. Otherwise Prefect would try to reach the server for minutes."""
    status = 1
    with suppress(OSError):
        display.say(_UNRECORDED)
        if isinstance(outcome, Summary):
            status = _report(outcome, as_json)
        elif isinstance(outcome, Exception):
            display.say(printable(describe(outcome)))
        else:
            status = 128 + getattr(outcome, "signal", signal.SIGINT)
    os._exit(status)
