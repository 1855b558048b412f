"""Add up a run, and write ``summary.json``."""

import time
from collections import Counter
from posixpath import dirname
from typing import Any

from ..catalog.paths import SUMMARY, home_folder
from ..catalog.provenance import FORMAT_VERSION, timestamp
from ..deliveries.actions import Keep, Plan
from ..deliveries.facts import NO_STAMP, Facts
from ..deliveries.remember import remember
from ..execution.table import TablePlan
from ..monitor.watchlist import update_watchlist
from ..output.wins import WinCounts
from ..reports.counts import FileReport, Summary
from ..storage import write_file
from .file_reports import Outcomes, file_reports
from .notes import run_notes
from .planning import Planned
from .run import Run

_ADDED_UP = (
    "rows_read",
    "rows_solved",
    "rows_rejected",
    "rows_empty",
    "rows_short",
    "rejects_outstanding",
)


def summarise(run: Run, planned: Planned, table: TablePlan, outcomes: Outcomes) -> Summary:
    """Report on each file, add the reports up, and write ``summary.json``."""
    facts = planned.facts
    reports = file_reports(outcomes, facts, planned.last_columns)
    files = sorted(reports.values(), key=lambda file: file.source)
    _mark_repeats(files, outcomes.plan, facts)
    partitions_gone = _newly_left_behind(outcomes.plan, facts)
    remember(planned.plan, facts)
    update_watchlist(facts, files, run.claim.started)

    statuses = Counter(file.status for file in files)
    totals: dict[str, Any] = {
        name: sum(getattr(file, name) for file in files) for name in _ADDED_UP
    }
    reasons: Counter[str] = Counter()
    for file in files:
        reasons.update(file.reasons)
    wins = WinCounts()
    for written in outcomes.written.values():
        wins.add(written.wins)
    superseded = {result.superseded_path(facts.output) for result in outcomes.withdrawn}
    superseded |= {file.superseded for file in files if file.superseded}
    new_files = (load.input for load in planned.plan.new_loads())
    with_new_files = {home_folder(file.path) for file in new_files if not file.append}
    summary = Summary(
        format_version=FORMAT_VERSION,
        output=facts.output,
        run_id=run.claim.run_id,
        operation_id=str(outcomes.operation_id) if outcomes.operation_id else None,
        finished=timestamp(time.time()),
        config=run.settings.config,
        notes=run_notes(outcomes.plan, facts),
        **totals,
        files_solved=statuses["new"] + statuses["replaced"],
        files_skipped=statuses["skipped"],
        files_waiting=statuses["waiting"],
        files_duplicate=statuses["duplicate"],
        files_failed=statuses["failed"],
        largest_n=wins.largest if totals["rows_solved"] else None,
        table_limit=table.table_limit,
        plan=table._asdict(),
        winners=wins.in_all(),
        winners_by_size=wins.by_size(),
        reasons=dict(reasons.most_common()),
        seconds={stage: round(spent, 3) for stage, spent in run.executor.seconds.items()},
        files=files,
        superseded=sorted(superseded),
        held_back={
            action.result.path: cause for action, cause in outcomes.plan.held_back().items()
        },
        inputs_gone=sorted(
            {path for path in planned.plan.gone if home_folder(path) in with_new_files}
        ),
        partitions_gone=partitions_gone,
        ignored=facts.files.ignored,
    )
    write_file(f"{facts.output}/{SUMMARY}", summary.to_json(), facts.output)
    return summary


def _mark_repeats(reports: list[FileReport], plan: Plan, facts: Facts) -> None:
    """Mark the failures and the skipped duplicates that the last run found too."""
    stamps = {file.path: file.stamp for file in facts.inputs}
    unloaded = {action.input.path for action in plan.only(Keep)}
    for report in reports:
        stamp = stamps.get(report.source, NO_STAMP)
        if report.status in ("failed", "duplicate"):
            outcome = report.error or report.status
            report.repeated = facts.seen.known(report.source, stamp).get("outcome") == outcome
            is_unloaded = report.source in unloaded and bool(stamp.version)
            facts.seen.put(report.source, stamp, outcome=outcome, is_unloaded=is_unloaded)
        elif report.status != "waiting" and facts.seen.last(report.source).get("is_unloaded"):
            facts.seen.put(report.source, stamp, is_unloaded=False)


def _newly_left_behind(plan: Plan, facts: Facts) -> list[str]:
    """Return the folders of the gone partitions that no earlier run has pointed out."""
    last_results = {dirname(result.input_path): result for result in plan.left_behind}
    folders = []
    for folder, result in sorted(last_results.items()):
        if not facts.seen.known(folder, result.provenance.stamp):
            facts.seen.put(folder, result.provenance.stamp)
            folders.append(folder)
    return folders
