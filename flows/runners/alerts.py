"""Name the files that need attention: in Prefect events, and in the run's state."""

from prefect.events import emit_event

from ..deliveries.paths import key_of
from ..errors import printable
from ..reports.counts import FileReport, Summary
from .tracking import or_warn

_NAMED = 10


def failures(summary: Summary) -> str:
    """Return a line on the files that failed, or "" if none did."""
    causes = [(file, str(file.error)) for file in summary.files if file.status == "failed"]
    return _line(f"{len(causes):,} of {len(summary.files):,} files failed", causes)


def rejects(summary: Summary, *, new: bool) -> str:
    """Return a line on the rejects that this run added, or else on the older ones, or ""."""
    counts = [
        (file, file.rejects_new if new else file.rejects_outstanding - file.rejects_new)
        for file in summary.files
    ]
    lead = f"{'new' if new else 'earlier'} rejects: {sum(count for _, count in counts):,}"
    return _line(lead, [(file, f"{count:,}") for file, count in counts if count > 0])


def _line(lead: str, files: list[tuple[FileReport, str]]) -> str:
    named = [f"{printable(f.source, 300)} ({printable(what, 150)})" for f, what in files[:_NAMED]]
    more = f" and {len(files) - _NAMED:,} more" if len(files) > _NAMED else ""
    return f"{lead} - {', '.join(named)}{more}" if files else ""


def emit_alerts(summary: Summary) -> None:
    """Emit one event if files failed, and one if there are new rejects."""
    resource = {
        "prefect.resource.id": f"divsub.output.{key_of(summary.output)}",
        "prefect.resource.name": printable(summary.output, 300),
    }
    failed = [file for file in summary.files if file.status == "failed"]
    rejecting = [file for file in summary.files if file.rejects_new]
    for event, message, files in [
        ("divsub.files.failed", failures(summary), failed),
        ("divsub.rows.rejected", rejects(summary, new=True), rejecting),
    ]:
        if files:
            named = [printable(file.source, 300) for file in files[:_NAMED]]
            payload = {"message": message, "files": named, "file_count": len(files)}
            with or_warn(f"emit {event}"):
                emit_event(event, resource, payload=payload)
