"""Judge an output's status, for ``status --max-age``."""

from collections.abc import Iterator

from ..reports.text import counted
from ..settings.quantities import parse_duration
from .overdue import seconds_since
from .status import Status


def alarms(status: Status, max_age: str) -> Iterator[str]:
    """Yield each reason for a monitor to call someone."""
    seconds = parse_duration(max_age, "--max-age").total_seconds()
    last = status.last_run
    if not last or seconds_since(last.finished) > seconds:
        yield f"no run has finished in the last {max_age}"
    elif last.error:
        yield "the last run failed"
    if status.failed:
        yield f"failed, and not loaded since: {counted(len(status.failed), 'file')}"
    if stuck := sum(seconds_since(file.since) > seconds for file in status.waiting):
        yield f"waiting for more than {max_age}: {counted(stuck, 'file')}"
    for section in status.stale:
        yield f"no file that matches {section.match} was loaded in the last {section.max_age}"
