"""Add up a run, and write ``summary.json``."""

import time
from collections import Counter

from solver import PLAYERS

from ..deliveries.actions import Load
from ..deliveries.facts import Discovery
from ..deliveries.paths import SUMMARY, home_folder
from ..deliveries.provenance import FORMAT_VERSION, timestamp
from ..errors import printable
from ..execution.table import TablePlan
from ..output.wins import SIZES
from ..reports.counts import FileReport, Summary
from ..settings.options import Settings
from ..storage import Stamp, write_file
from .file_reports import Outcomes, Written, file_reports
from .planning import Planned
from .run import Run


def summarise(run: Run, planned: Planned, table: TablePlan, outcomes: Outcomes) -> Summary:
    """Report on each file, add the reports up, and write ``summary.json``."""
    plan = planned.plan
    files = file_reports(plan, planned.surveys, outcomes, run.settings)
    _note_changed_columns(files, planned, outcomes)
    files += [FileReport(path, "failed", error=why) for path, why in planned.files.refused.items()]
    _mark_repeats(files, planned)
    planned.seen.save(plan, planned.facts, planned.files)

    statuses = Counter(file.status for file in files)
    by_size = {size: Counter[str](dict.fromkeys(reversed(PLAYERS), 0)) for size in SIZES}
    reasons: Counter[str] = Counter()
    for file in files:
        reasons.update(file.reasons)
        for size, counts in file.winners_by_size.items():
            by_size[size].update(counts)
    summary = Summary(
        format_version=FORMAT_VERSION,
        output=run.claim.output,
        run_id=run.claim.run_id,
        finished=timestamp(time.time()),
        config=run.settings.config,
        notes=_unmatched_sections(run.settings, planned.files),
        rows_read=sum(file.rows_read for file in files),
        rows_solved=sum(file.rows_solved for file in files),
        rows_rejected=sum(file.rows_rejected for file in files),
        rows_empty=sum(file.rows_empty for file in files),
        rows_short=sum(file.rows_short for file in files),
        rejects_outstanding=sum(file.rejects_outstanding for file in files),
        files_solved=statuses["new"] + statuses["replaced"],
        files_skipped=statuses["skipped"],
        files_waiting=statuses["waiting"],
        files_duplicate=statuses["duplicate"],
        files_failed=statuses["failed"],
        largest_n=max((f.largest_n for f in files if f.largest_n is not None), default=None),
        table_limit=table.table_limit,
        plan=table._asdict(),
        winners={name: sum(wins[name] for wins in by_size.values()) for name in reversed(PLAYERS)},
        winners_by_size={size: dict(counts) for size, counts in by_size.items() if counts.total()},
        reasons=dict(reasons.most_common()),
        seconds={stage: round(spent, 3) for stage, spent in run.executor.seconds.items()},
        files=sorted(files, key=lambda file: file.source),
        superseded=sorted(
            {*outcomes.superseded, *(file.superseded for file in files if file.superseded)}
        ),
        held_back={action.result.path: cause for action, cause in outcomes.held_back.items()},
        inputs_gone=sorted({result.input_path for result in plan.gone}),
        ignored=planned.files.ignored,
    )
    write_file(f"{summary.output}/{SUMMARY}", summary.to_json(), summary.output)
    return summary


def _note_changed_columns(reports: list[FileReport], planned: Planned, outcomes: Outcomes) -> None:
    """Say of each new file how its columns differ from those of the last one from its folder."""
    by_folder = dict(planned.last_columns)
    for action, report in zip(planned.plan.actions, reports, strict=False):
        written = outcomes.written.get(action)
        is_new = isinstance(action, Load) and action.is_new
        if not (is_new and isinstance(written, Written) and report.rows_solved):
            continue
        now = written.columns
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


def _mark_repeats(reports: list[FileReport], planned: Planned) -> None:
    """Mark the failures and the skipped duplicates that the last run found too."""
    stamps = {file.path: file.stamp for file in planned.facts.inputs}
    for report in reports:
        if report.status in ("failed", "duplicate"):
            stamp = stamps.get(report.source, Stamp(0, 0, ""))
            outcome = report.error or report.status
            report.repeated = planned.seen.get(report.source, stamp, "outcome") == outcome
            planned.seen.put(report.source, stamp, outcome=outcome)


def _unmatched_sections(settings: Settings, files: Discovery) -> list[str]:
    """Return a note for each ``[[files]]`` section that applies to no input."""
    used = {settings.section_for(*source.paths) for source in files.sources}
    return [
        f"the [[files]] section {printable(section.match, 100)!r} matches no input"
        for index, section in enumerate(settings.files)
        if index not in used
    ]
