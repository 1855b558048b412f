"""Name the files that need attention: in Prefect events, and in the run's state."""

from typing import NamedTuple

from prefect.events import emit_event

from ..deliveries.paths import key_of
from ..errors import at_most, describe, printable
from ..reports.counts import Summary
from .reporting import or_warn

_NAMED = 10


class _Named(NamedTuple):
    path: str
    remark: str


def failures(summary: Summary) -> str:
    """Return a line on the files that failed, or "" if none did."""
    causes = _failed(summary)
    return _line(f"{len(causes):,} of {len(summary.files):,} files failed", causes)


def _failed(summary: Summary, *, only_new: bool = False) -> list[_Named]:
    failed = (file for file in summary.files if file.status == "failed")
    return [_Named(f.source, str(f.error)) for f in failed if not (only_new and f.repeated)]


def _needing_attention(summary: Summary) -> list[_Named]:
    """Return the files that need attention although they did not fail."""
    named = []
    for file in summary.files:
        if file.duplicate_of and not file.repeated:
            named.append(_Named(file.source, "a duplicate"))
        if file.columns_changed:
            named.append(_Named(file.source, "its columns changed"))
    return named


def rejects(summary: Summary, *, new: bool) -> str:
    """Return a line on the rejects that this run added, or else on the older ones, or ""."""
    counts = [
        (file, file.rejects_new if new else file.rejects_outstanding - file.rejects_new)
        for file in summary.files
    ]
    lead = f"{'new' if new else 'earlier'} rejects: {sum(count for _, count in counts):,}"
    return _line(lead, [_Named(file.source, f"{count:,}") for file, count in counts if count > 0])


def _line(lead: str, files: list[_Named]) -> str:
    named = [f"{printable(path, 300)} ({printable(remark, 150)})" for path, remark in files]
    return f"{lead} - {', '.join(at_most(named, _NAMED))}" if files else ""


def emit_alerts(summary: Summary) -> None:
    """Emit each of the events in docs/prefect.md at most once."""
    new_failures = _failed(summary, only_new=True)
    rejecting = [_Named(file.source, "") for file in summary.files if file.rejects_new]
    attention = _needing_attention(summary)
    events = {
        "divsub.files.failed": (failures(summary), _failed(summary)),
        "divsub.files.newly-failed": (_line("newly failed", new_failures), new_failures),
        "divsub.rows.rejected": (rejects(summary, new=True), rejecting),
        "divsub.run.needs-attention": (_line("worth a look", attention), attention),
    }
    for event, (message, files) in events.items():
        paths = list(dict.fromkeys(printable(file.path, 300) for file in files))
        if paths:
            _emit(event, summary.output, message, paths)


def emit_run_failed(output: str, is_new: bool, error: Exception) -> None:
    """Announce that a run has failed as a whole, unless the last one failed in the same way."""
    if is_new:
        _emit(
            "divsub.run.failed", output, f"the run failed: {printable(describe(error), 2000)}", []
        )


def _emit(event: str, output: str, message: str, paths: list[str]) -> None:
    resource = {
        "prefect.resource.id": f"divsub.output.{key_of(output)}",
        "prefect.resource.name": printable(output, 300),
    }
    payload = {"message": message, "files": paths[:_NAMED], "file_count": len(paths)}
    with or_warn(f"emit {event}"):
        emit_event(event, resource, payload=payload)
