"""Say what became of each file, from the plan and from the outcome of its actions."""

from collections import Counter
from typing import NamedTuple

from ..deliveries.actions import (
    Action,
    Copy,
    Leave,
    Load,
    Plan,
    Skip,
    SkipDuplicate,
    Supersede,
    Write,
)
from ..deliveries.facts import StoredFile, StoredResult
from ..deliveries.paths import SUPERSEDED
from ..errors import FileError, printable
from ..execution.steps import Failure
from ..output.wins import WinCounts
from ..reading.validation import RowCounts
from ..reports.counts import FileReport
from ..settings.options import Settings
from .survey import Survey, Surveys, check_strict

_DAMAGED = (
    "this result is damaged, and no input of this run replaces it. Run on its input, or withdraw "
    "it with `divsub forget`"
)


class Written(NamedTuple):
    """The outcome of a `Write`. A copy has solved no rows."""

    superseded: str | None
    counts: RowCounts = RowCounts()
    wins: WinCounts = WinCounts()
    columns: dict[str, str] = {}  # noqa: RUF012


class Outcomes(NamedTuple):
    """What carrying out a plan has given."""

    written: dict[Action, Written | Failure]
    superseded: dict[str, Supersede]
    """The results that were moved to ``superseded/``, by their paths there."""
    held_back: dict[Supersede, str]
    """The results that were due to be moved there, each with the cause that it stays."""


def file_reports(
    plan: Plan, surveys: Surveys, outcomes: Outcomes, settings: Settings
) -> list[FileReport]:
    """Return a report for each input, and for each damaged result that has none."""
    reports = {
        action.input.path: _report(action, surveys, outcomes.written.get(action), settings)
        for action in plan.actions
    }
    for path, action in outcomes.superseded.items():
        if len(action.after) == 1:
            (successor,) = action.after
            old = action.result.provenance
            if not old or old.source == successor:
                _note_superseded(reports[successor], action.result, path)
    damaged = [FileReport(file.path, "failed", error=_DAMAGED) for file in plan.damaged]
    return [*reports.values(), *damaged]


def _report(
    action: Action, surveys: Surveys, outcome: Written | Failure | None, settings: Settings
) -> FileReport:
    file = action.input
    report = FileReport(file.path, "skipped")
    match action, outcome:
        case Write(_, target), Written():
            report.status = "replaced" if target.old_result else "new"
            _describe_write(report, action, outcome, surveys, settings)
        case Write(_, target), Failure(cause, details):
            report = FileReport(file.path, "failed", error=cause, **details)
            _point_to(report, target.old_result, target.old_rejects)
        case Skip(_, result), _:
            _point_to(report, result.file, result.rejects)
            _count_stored_rejects(report, result, settings)
        case Leave(_, older), _:
            survey = surveys.get(file.path)
            details = survey.details if isinstance(survey, Failure) else {}
            report = FileReport(file.path, "failed" if file.error else "waiting", **details)
            report.error = file.error
            if older:
                _point_to(report, older.file, older.rejects)
        case SkipDuplicate(_, original), _:
            report = FileReport(file.path, "duplicate", duplicate_of=original)
    report.older_result_stands = bool(report.result) and report.status in ("failed", "waiting")
    return report


def _describe_write(
    report: FileReport, write: Write, written: Written, surveys: Surveys, settings: Settings
) -> None:
    survey = surveys.get(report.source)
    if isinstance(write, Copy):
        report.moved_from = write.stored.provenance.source
        report.notes.append(f"its result moved with it from {printable(report.moved_from)}")
        _count_stored_rejects(report, write.stored, settings)
    elif isinstance(write, Load) and isinstance(survey, Survey):
        report.count(written.counts, written.wins, is_new=write.is_new)
        report.duplicate_of = write.duplicate_of
        report.notes += survey.detection.notes
    report.result = write.target.result
    report.rejects = write.target.rejects if report.reasons else None
    if write.target.old_result and written.superseded:
        _note_superseded(report, write.target.old_result, written.superseded)


def _point_to(report: FileReport, result: StoredFile | None, rejects: StoredFile | None) -> None:
    report.result = result.path if result else None
    report.rejects = rejects.path if rejects else None


def _count_stored_rejects(report: FileReport, result: StoredResult, settings: Settings) -> None:
    """The rejects of an input that is not read again still count, and still fail ``--strict``."""
    stored = result.provenance
    report.reasons = stored.reasons
    report.rejects_outstanding = stored.rows_rejected
    try:
        check_strict(settings, RowCounts(reasons=Counter(stored.reasons)), stored.missing_columns)
    except FileError as error:
        report.status = "failed"
        report.error = str(error)


def _note_superseded(report: FileReport, result: StoredFile, path: str) -> None:
    report.superseded = path
    if result.provenance:
        report.rows_superseded = result.provenance.rows_solved
    else:
        report.notes.append(
            f"an earlier result of this path was damaged, and is now in {SUPERSEDED}/. If it held "
            "another delivery, load that one again"
        )
