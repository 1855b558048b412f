"""Build the report of a file that failed."""

from ..errors import RunError, describe, first_few
from ..reading.validation import RowCounts
from ..reports.counts import FileReport
from ..settings.options import Settings
from ..storage import storage_for
from ..storage.retry import is_transient


def failure_report(path: str, output: str, cause: str) -> FileReport:
    """Return the report of a failed file. End the whole run instead if S3 no longer answers."""
    for url in {path, output}:
        try:
            if url.startswith("s3://"):
                storage_for(url).kind(url)
        except Exception as error:
            if is_transient(error):
                raise RunError(f"S3 does not answer: {describe(error)}") from error
    return FileReport(path, "failed", error=cause)


def strict_failure(
    path: str, settings: Settings, counts: RowCounts, missing_columns: list[str]
) -> FileReport | None:
    """Return the failure that ``--strict`` makes of bad rows, or of missing declared columns."""
    if not settings.strict or not (counts.reasons or missing_columns):
        return None
    if missing_columns:
        names = first_few(missing_columns, 10)
        cause = f"--types declares columns that it lacks, which --strict forbids: {names}"
    else:
        cause = f"bad rows are not allowed with --strict: {counts.reasons.total():,}"
    reasons = dict(counts.reasons)
    return FileReport(
        path, "failed", error=cause, reasons=reasons, first_rejects=counts.first_rejects
    )
