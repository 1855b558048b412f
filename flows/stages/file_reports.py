"""Say what became of each file, from the plan and from the outcome of its actions."""

from collections import Counter
from typing import NamedTuple

from ..deliveries.actions import Action, Copy, Leave, Load, Plan, Skip, SkipDuplicate, Write
from ..deliveries.facts import Facts, StoredFile
from ..deliveries.paths import SUPERSEDED
from ..deliveries.provenance import Provenance
from ..errors import FileError, printable
from ..output.wins import WinCounts
from ..reading.validation import RowCounts
from ..reports.counts import FileReport
from .survey import check_strict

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
    notes: list[str] = []  # noqa: RUF012


class Outcomes(NamedTuple):
    """What carrying out a plan has given."""

    plan: Plan
    """The plan as it went: each write that failed has become a `Leave`."""
    written: dict[Write, Written]
    withdrawn: list[StoredFile]
    """The results that were moved to ``superseded/`` after the writes."""


def file_reports(outcomes: Outcomes, facts: Facts) -> dict[str, FileReport]:
    """Return a report for each input, each damaged result that has none, and each failed folder."""
    reports = {}
    for action in outcomes.plan.actions:
        report = _report(action, facts)
        if isinstance(action, Write) and action in outcomes.written:
            _note_written(report, action, outcomes.written[action], facts.output)
        report.older_result_stands = bool(report.result) and report.status in ("failed", "waiting")
        reports[report.source] = report
    for result in outcomes.withdrawn:
        if result.provenance and result.provenance.source in reports:  # a file was moved over it
            _note_superseded(reports[result.provenance.source], result, facts.output)
    failed = {file.path: _DAMAGED for file in outcomes.plan.damaged} | facts.files.refused
    return reports | {path: FileReport(path, "failed", error=why) for path, why in failed.items()}


def _report(action: Action, facts: Facts) -> FileReport:
    """Return what the plan alone says of an input."""
    path = action.input.path
    match action:
        case Skip(_, result):
            report = FileReport(path, "skipped", *_paths(result))
            _count_stored_rejects(report, result.provenance, facts)
        case SkipDuplicate(_, original):
            report = FileReport(path, "duplicate", duplicate_of=original)
        case Leave(file, older) if file.failure:
            cause, details = file.failure
            report = FileReport(path, "failed", *_paths(older), error=cause, **details)
        case Leave(_, older):
            report = FileReport(path, "waiting", *_paths(older))
        case Write(_, target):
            report = FileReport(path, "replaced" if target.old else "new", target.result)
    if isinstance(action, Copy):
        report.moved_from = action.stored.provenance.source
        report.notes.append(f"its result moved with it from {printable(report.moved_from)}")
        _count_stored_rejects(report, action.provenance, facts)
    return report


def _paths(result: StoredFile | None) -> tuple[str | None, str | None]:
    return (
        (result.path, result.rejects.path if result.rejects else None) if result else (None, None)
    )


def _count_stored_rejects(report: FileReport, stored: Provenance, facts: Facts) -> None:
    """The rejects of an input that is not read again still count, and still fail ``--strict``."""
    report.reasons = stored.reasons
    report.rejects_outstanding = stored.rows_rejected
    try:
        check_strict(
            facts.settings, RowCounts(reasons=Counter(stored.reasons)), stored.missing_columns
        )
    except FileError as error:
        report.status = "failed"
        report.error = str(error)


def _note_written(report: FileReport, write: Write, written: Written, output: str) -> None:
    is_superseded, rows, wins, _, notes = written
    if isinstance(write, Load):
        report.rows_solved = rows.good
        report.rows_empty = rows.empty
        report.rows_short = rows.short
        report.rows_rejected = report.rejects_outstanding = rows.reasons.total()
        report.rows_read = rows.good + report.rows_rejected
        report.rejects_new = report.rows_rejected if write.is_new else 0
        report.reasons = dict(rows.reasons)
        report.first_rejects = rows.first_rejects
        report.first_answers = wins.first
        report.largest_n = wins.largest if rows.good else None
        report.winners_by_size = wins.by_size()
        report.duplicate_of = write.duplicate_of
        report.notes += notes
    report.rejects = write.target.rejects if report.reasons else None
    if write.target.old and is_superseded:
        _note_superseded(report, write.target.old, output)


def _note_superseded(report: FileReport, result: StoredFile, output: str) -> None:
    report.superseded = result.superseded_path(output)
    if result.provenance:
        report.rows_superseded = result.provenance.rows_solved
    else:
        report.notes.append(
            f"an earlier result of this path was damaged, and is now in {SUPERSEDED}/. If it held "
            "another delivery, load that one again"
        )
