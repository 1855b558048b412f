"""Say what became of each file, from the plan and from the outcome of its actions."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..catalog.paths import SUPERSEDED, home_folder
from ..catalog.provenance import Provenance
from ..catalog.records import StoredFile
from ..deliveries.actions import Action, Keep, Plan, Skip, SkipDuplicate
from ..deliveries.apply import Committed
from ..deliveries.checks import strict_fault
from ..deliveries.facts import Facts, Input
from ..deliveries.writes import Copy, Load, Write
from ..errors import printable
from ..execution.steps import Failure
from ..output.wins import WinCounts
from ..reading.validation import RowCounts
from ..reports.counts import FileReport

_DAMAGED = (
    "this result is damaged, and no input of this run replaces it. Run on its input, or withdraw "
    "it with `divsub forget`"
)


@dataclass(frozen=True)
class Written:
    """The outcome of a `Write`. A copy has solved no rows."""

    committed: Committed
    counts: RowCounts = field(default_factory=RowCounts)
    wins: WinCounts = field(default_factory=WinCounts)
    columns: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Outcomes(NamedTuple):
    """What carrying out a plan has given."""

    plan: Plan
    """The plan as it went: each write that failed has become a `Keep`."""
    written: dict[Write, Written]
    withdrawn: list[StoredFile]
    """The results that were moved to ``superseded/`` after the writes."""
    operation_id: int | None = None
    """The id in the history, if anything has changed."""


def file_reports(
    outcomes: Outcomes, facts: Facts, last_columns: dict[str, dict[str, str]]
) -> dict[str, FileReport]:
    """Return a report for each input, each damaged result that has none, and each failed folder."""
    reports = {
        action.input.path: _planned_report(action, facts) for action in outcomes.plan.actions
    }
    for write, written in outcomes.written.items():
        report = reports[write.input.path]
        if isinstance(write, Load):
            report = reports[write.input.path] = _with_counts(report, write, written)
        report.rejects = write.target.rejects if report.reasons else None
        if write.target.old and written.committed.superseded:
            _note_superseded(report, write.target.old, facts.output)
            report.replaces_delivery = isinstance(write, Load) and write.is_new
    for result in outcomes.withdrawn:
        if result.provenance and result.provenance.source in reports:  # a file was moved over it
            _note_superseded(reports[result.provenance.source], result, facts.output)
    for action in outcomes.plan.actions:
        _note_lost_delivery(reports[action.input.path], action.input, facts)
    _note_changed_columns(reports, last_columns, outcomes)
    failed = {file.path: _DAMAGED for file in outcomes.plan.damaged} | facts.files.refused
    return reports | {path: FileReport(path, "failed", error=why) for path, why in failed.items()}


def _planned_report(action: Action, facts: Facts) -> FileReport:
    """Return what the plan alone says of an input."""
    report = FileReport(action.input.path, "skipped")
    match action:
        case SkipDuplicate(original=original):
            return replace(report, status="duplicate", duplicate_of=original)
        case Write(target=target):
            report.status = "replaced" if target.old else "new"
            report.result = target.result
            if isinstance(action, Copy):
                report.moved_from = action.stored.provenance.source
                report.notes.append(f"its result moved with it from {printable(report.moved_from)}")
                _count_stored_rejects(report, action.input, action.provenance, facts)
            return report
        case Skip(result=result):
            _count_stored_rejects(report, action.input, result.provenance, facts)
        case Keep(input=Input(failure=Failure(cause=cause, details=details))):
            report = replace(report, status="failed", error=cause, **details or {})
        case Keep():
            report.status = "waiting"
    if older := action.result:
        report.result = older.path
        report.rejects = older.rejects.path if older.rejects else None
        report.older_result_stands = report.status != "skipped"
    return report


def _count_stored_rejects(
    report: FileReport, file: Input, stored: Provenance, facts: Facts
) -> None:
    """The rejects of an input that is not read again still count, and still fail ``--strict``."""
    report.reasons = stored.reasons
    report.rejects_outstanding = stored.rows_rejected
    settings = file.settings(facts.settings)
    if fault := strict_fault(settings, stored.rows_rejected, stored.missing_columns):
        report.status = "failed"
        report.error = fault


def _with_counts(report: FileReport, load: Load, written: Written) -> FileReport:
    rows = written.counts
    wins = written.wins
    rejected = rows.reasons.total()
    return replace(
        report,
        rows_read=rows.good + rejected,
        rows_solved=rows.good,
        rows_rejected=rejected,
        rows_empty=rows.empty,
        rows_short=rows.short,
        rejects_outstanding=rejected,
        rejects_new=rejected if load.is_new else 0,
        reasons=dict(rows.reasons),
        first_rejects=rows.first_rejects,
        first_answers=wins.first,
        largest_n=wins.largest if rows.good else None,
        winners_by_size=wins.by_size(),
        duplicate_of=load.duplicate_of,
        notes=list(written.notes),
    )


def _note_changed_columns(
    reports: dict[str, FileReport], last_columns: dict[str, dict[str, str]], outcomes: Outcomes
) -> None:
    """Say of each new file how its columns differ from those of the last one from its folder."""
    by_folder = dict(last_columns)
    for load in outcomes.plan.new_loads():
        report = reports[load.input.path]
        if not report.rows_solved:
            continue
        now = outcomes.written[load].columns
        folder = home_folder(report.source)
        before = by_folder.get(folder) or now
        by_folder[folder] = now
        changes = [f"{name} is new" for name in now if name not in before]
        changes += [f"{name} is missing" for name in before if name not in now]
        changes += [
            f"{name} is {kind}, not {before[name]}"
            for name, kind in now.items()
            if before.get(name, kind) != kind
        ]
        if changes:
            report.columns_changed = True
            listed = printable("; ".join(changes), 300)
            report.notes.append(f"its columns differ from the last file in its folder: {listed}")


def _note_lost_delivery(report: FileReport, file: Input, facts: Facts) -> None:
    """Under ``--append``, say if a file that failed has been overwritten before it was loaded."""
    last = facts.seen.last(file.path)
    if not (file.append and last.get("is_unloaded") and file.stamp.version) or file.is_waiting:
        return
    if (last["size"], last["modified"]) != (file.stamp.size, file.stamp.modified):
        report.overwrote_failed = True
        report.notes.append(
            "it has overwritten a file that failed and was never loaded. Unless it is the "
            "correction of that file, have that one delivered again"
        )


def _note_superseded(report: FileReport, result: StoredFile, output: str) -> None:
    report.superseded = result.superseded_path(output)
    if result.provenance:
        report.rows_superseded = result.provenance.rows_solved
    else:
        report.notes.append(
            f"an earlier result of this path was damaged, and is now in {SUPERSEDED}/. If it held "
            "another delivery, load that one again"
        )
