"""Name the files that need attention: in Prefect events, and in the run's state."""

from prefect.events import emit_event

from ..catalog.paths import key_of
from ..errors import printable
from ..reports.counts import FileReport, Summary
from ..reports.findings import MOST_NAMED, Finding, failures
from .reporting import or_warn


def _rejects(kind: str, counts: dict[str, int]) -> Finding:
    remarks = {path: f"{count:,}" for path, count in counts.items() if count}
    return Finding(f"{kind} rejects: {sum(counts.values()):,}", remarks)


def _cause_for_attention(file: FileReport) -> str:
    """Return what is suspicious about a file that did not fail, if anything."""
    causes = []
    was_corrected = file.status == "replaced" and not file.moved_from
    if was_corrected and (file.rows_superseded or 0) > 2 * file.rows_solved:
        causes.append(f"its rows fell from {file.rows_superseded:,} to {file.rows_solved:,}")
    if file.overwrote_failed:
        causes.append("it overwrote a file that was never loaded")
    if file.columns_changed:
        causes.append("its columns changed")
    if file.duplicate_of and not file.repeated:
        causes.append("a duplicate")
    return "; ".join(causes)


def announce(summary: Summary) -> str:
    """Emit each of the events in docs/prefect.md at most once, and return the state's message."""
    files = summary.files
    failed = failures(summary)
    new_failures = {file.source: file.error for file in files if file.error and not file.repeated}
    new = _rejects("new", {file.source: file.rejects_new for file in files})
    earlier = _rejects("earlier", {f.source: f.rejects_outstanding - f.rejects_new for f in files})
    attention = {file.source: cause for file in files if (cause := _cause_for_attention(file))}
    for folder in summary.partitions_gone:
        attention[folder] = "this partition is gone and its rows stay; see mirror = true"
    events = {
        "divsub.files.failed": failed,
        "divsub.files.newly-failed": Finding("newly failed", new_failures),
        "divsub.rows.rejected": new,
        "divsub.run.needs-attention": Finding("worth a look", attention),
    }
    for event, finding in events.items():
        if finding.remarks:
            emit(
                event,
                summary.output,
                str(finding),
                [printable(path, 300) for path in finding.remarks],
            )
    return "; ".join(str(finding) for finding in (failed, new, earlier) if finding.remarks)


def emit(event: str, output: str, message: str, paths: list[str]) -> None:
    """Emit an event on an output, or warn if the server does not take it."""
    resource = {
        "prefect.resource.id": f"divsub.output.{key_of(output)}",
        "prefect.resource.name": printable(output, 300),
    }
    payload = {"message": message, "files": paths[:MOST_NAMED], "file_count": len(paths)}
    with or_warn(f"emit {event}"):
        emit_event(event, resource, payload=payload)
