"""Add up a run, and write ``summary.json``."""

from collections import Counter

from solver import PLAYERS
from solver.plan import Spread
from solver.table import table_bytes

from ..deliveries.actions import Load, Plan
from ..deliveries.facts import Source, StoredResult
from ..deliveries.paths import SUMMARY, home_folder
from ..deliveries.provenance import FORMAT_VERSION
from ..deliveries.stored import read_metadata
from ..errors import printable
from ..output.columns import column_types
from ..reports.counts import SIZES, FileReport, Summary
from ..settings.options import Settings
from ..storage import storage_for
from .solve import Run, Solved


def last_columns(results: list[StoredResult], plan: Plan) -> dict[str, dict[str, str]]:
    """Return, for each folder with new files, the columns of its last result that has rows."""
    folders = {home_folder(write.input.path) for write in plan.writes if isinstance(write, Load)}
    columns = {}
    for result in reversed(results) if folders else []:
        folder = home_folder(result.input_path)
        if folder in folders and folder not in columns and result.provenance.rows_solved:
            metadata = read_metadata(result.path)
            columns[folder] = column_types(metadata.schema.to_arrow_schema()) if metadata else {}
    return columns


def note_changed_columns(solved: list[Solved], by_folder: dict[str, dict[str, str]]) -> None:
    """Say of each new file how its columns differ from those of the last one from its folder."""
    for report, now in solved:
        if not now:
            continue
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


def unmatched_sections(settings: Settings, sources: list[Source]) -> list[str]:
    """Return a note for each ``[[files]]`` section that applies to no input."""
    used = {settings.section_for(*source.paths) for source in sources}
    return [
        f"the [[files]] section {printable(section.match, 100)!r} matches no input"
        for index, section in enumerate(settings.files)
        if index not in used
    ]


def describe_table(table_limit: int, memory: int, spread: Spread) -> dict[str, int]:
    """Return the summary's ``plan``."""
    return {
        "table_limit": table_limit,
        "table_bytes": table_bytes(table_limit),
        "memory_budget": memory,
        "rows_past_table": spread.count_beyond(table_limit),
    }


def summarise(
    run: Run,
    files: list[FileReport],
    *,
    notes: list[str],
    ignored: list[str],
    superseded: list[str],
    gone: list[str],
    table: dict[str, int],
    seconds: dict[str, float],
) -> Summary:
    """Add up the files' reports, and write ``summary.json``."""
    statuses = Counter(file.status for file in files)
    by_size = {size: Counter[str](dict.fromkeys(reversed(PLAYERS), 0)) for size in SIZES}
    reasons: Counter[str] = Counter()
    for file in files:
        reasons.update(file.reasons)
        for size, counts in file.winners_by_size.items():
            by_size[size].update(counts)
    summary = Summary(
        format_version=FORMAT_VERSION,
        output=run.output,
        run_id=run.id,
        config=run.settings.config,
        notes=notes,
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
        table_limit=table["table_limit"],
        plan=table,
        winners={name: sum(wins[name] for wins in by_size.values()) for name in reversed(PLAYERS)},
        winners_by_size={size: dict(counts) for size, counts in by_size.items() if counts.total()},
        reasons=dict(reasons.most_common()),
        seconds={stage: round(time, 3) for stage, time in seconds.items()},
        files=sorted(files, key=lambda file: file.source),
        superseded=sorted({*superseded, *(file.superseded for file in files if file.superseded)}),
        inputs_gone=sorted(set(gone)),
        ignored=ignored,
    )
    with storage_for(run.output).draft(f"{run.output}/{SUMMARY}", run.output) as draft:
        draft.write(summary.to_json().encode())
        draft.publish()
    return summary
