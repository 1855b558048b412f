"""The one result of a run, and ``summary.json``."""

from collections import Counter

from ..output.footer import FORMAT_VERSION
from ..reports.counts import SIZES, FileReport, Summary
from ..storage import storage_for


def summarise(
    files: list[FileReport],
    ignored: list[str],
    plan: dict[str, int],
    seconds: dict[str, float],
    output: str,
) -> Summary:
    """Add up the files' reports, and write ``summary.json``."""
    statuses = Counter(file.status for file in files)
    by_size = {size: Counter({"Jon": 0, "Arya": 0}) for size in SIZES}
    reasons: Counter[str] = Counter()
    for file in files:
        reasons.update(file.reasons)
        for size, counts in file.winners_by_size.items():
            by_size[size].update(counts)
    summary = Summary(
        format_version=FORMAT_VERSION,
        output=output,
        rows_read=sum(file.rows_read for file in files),
        rows_solved=sum(file.rows_solved for file in files),
        rows_rejected=sum(file.rows_rejected for file in files),
        rows_empty=sum(file.rows_empty for file in files),
        rejects_outstanding=sum(file.rejects_outstanding for file in files),
        files_solved=statuses["new"] + statuses["replaced"],
        files_skipped=statuses["skipped"],
        files_failed=statuses["failed"],
        largest_n=max((f.largest_n for f in files if f.largest_n is not None), default=None),
        table_limit=plan["table_limit"],
        plan=plan,
        winners={
            name: sum(counts[name] for counts in by_size.values()) for name in ("Jon", "Arya")
        },
        winners_by_size={size: dict(counts) for size, counts in by_size.items() if counts.total()},
        reasons=dict(reasons.most_common()),
        seconds={stage: round(time, 3) for stage, time in seconds.items()},
        files=sorted(files, key=lambda file: file.source),
        ignored=ignored,
    )
    with storage_for(output).draft(f"{output}/summary.json", output) as draft:
        draft.file.write(summary.to_json().encode())
        draft.publish()
    return summary
