"""Say what became of each file, from the plan and from the outcome of its actions."""

from collections import Counter

from ..deliveries.actions import InputAction, Leave, Load, Plan, Skip, SkipDuplicate, Write
from ..deliveries.facts import StoredFile
from ..deliveries.paths import SUPERSEDED, final_path, superseded_path
from ..reading.validation import RowCounts
from ..reports.counts import FileReport
from ..settings.options import Settings
from .failures import strict_failure

_DAMAGED = (
    "this result is damaged, and no input of this run replaces it. Restore it or run on its "
    "input, or withdraw it with `divsub forget`"
)


def file_reports(
    plan: Plan, outcomes: dict[str, FileReport], settings: Settings, output: str
) -> list[FileReport]:
    """Return a report for each input. ``outcomes`` has those that were solved or have failed."""
    reports = {
        action.input.path: _report(action, outcomes.get(action.input.path), settings, output)
        for action in plan.inputs
    }
    for action in plan.supersedes:
        if len(action.after) == 1:
            (path,) = action.after
            old = action.result.provenance
            if reports[path].status in ("new", "replaced") and (not old or old.source == path):
                _note_superseded(reports[path], action.result, output)
    damaged = [FileReport(file.path, "failed", error=_DAMAGED) for file in plan.damaged]
    return [*reports.values(), *damaged]


def _report(
    action: InputAction, outcome: FileReport | None, settings: Settings, output: str
) -> FileReport:
    each = action.input
    match action:
        case Skip(_, result):
            stored = result.provenance
            counts = RowCounts(reasons=Counter(stored.reasons))
            failure = strict_failure(each.path, settings, counts, stored.missing_columns)
            report = failure or FileReport(each.path, "skipped", reasons=stored.reasons)
            report.rejects_outstanding = stored.rows_rejected
            return _with_older_result(report, result.file, result.rejects)
        case SkipDuplicate(_, original):
            return FileReport(each.path, "duplicate", duplicate_of=original)
        case Leave(_, older):
            report = outcome or FileReport(each.path, "failed" if each.error else "waiting")
            report.error = each.error
            return _with_older_result(report, older.file, older.rejects) if older else report
        case Write():
            assert outcome
            if outcome.status == "failed":
                return _with_older_result(outcome, action.overwrites, action.old_rejects)
            outcome.duplicate_of = action.duplicate_of if isinstance(action, Load) else None
            if action.overwrites and action.keeps_copy:
                _note_superseded(outcome, action.overwrites, output)
            return outcome


def _with_older_result(
    report: FileReport, result: StoredFile | None, rejects: StoredFile | None
) -> FileReport:
    report.result = result.path if result else None
    report.rejects = final_path(rejects.path) if rejects else None
    report.older_result_stands = result is not None and report.status != "skipped"
    return report


def _note_superseded(report: FileReport, result: StoredFile, output: str) -> None:
    report.superseded = superseded_path(result.path, result.write_id, output)
    if not result.provenance:
        report.notes.append(
            f"an earlier result of this path was damaged, and is now in {SUPERSEDED}/. If it held "
            "another delivery, load that one again"
        )
