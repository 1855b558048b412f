"""Stream one input, join the winners on, and commit the result."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from solver.progress import Progress

from ..deliveries.actions import Load, Redo, Write
from ..deliveries.apply import Commit
from ..deliveries.paths import relative_place
from ..deliveries.provenance import Provenance
from ..errors import FileError
from ..output.batch_encoder import BatchEncoder, rejects_encoder
from ..output.columns import column_types
from ..parallel import in_order
from ..reading.content import Content
from ..reading.rows import Request
from ..reading.validation import RowCounts
from ..reports.counts import FileReport, WinCounts
from ..runners.local import Step
from ..runners.table import SharedTable
from ..settings import Settings
from ..storage import storage_for
from .failures import failure_report, strict_failure
from .survey import Survey


class Run(NamedTuple):
    """What all files of a run share."""

    settings: Settings
    output: str
    """The resolved path of the output."""
    id: str
    started: str
    table: SharedTable


class Solved(NamedTuple):
    """A file whose result is in place."""

    report: FileReport
    columns: dict[str, str]
    """The result's columns and their types, if it is a new delivery that has rows."""


def solve_step(write: Write, survey: Survey, run: Run) -> Step[Solved | FileReport]:
    """Return the work of solving one file, for a runner."""
    each = write.input
    work = partial(solve_file, write, survey, run)
    failed = partial(failure_report, each.path, run.output)
    return Step(each.source.name, each.stamp.size, work, survey.found.spread.count, failed)


def solve_file(write: Write, survey: Survey, run: Run, progress: Progress) -> Solved | FileReport:
    """Write the file's result and rejects. Unless all goes well, nothing is published."""
    source = write.input.source
    settings = run.settings.for_input(*source.paths)
    provenance = _provenance(write, survey, run)
    counts = RowCounts()
    wins = WinCounts()
    most_bytes = 4 * survey.content_bytes + 64 * survey.found.spread.count
    with ExitStack() as stack:
        content = stack.enter_context(Content(source.path, source.name, settings.format))
        rows = stack.enter_context(content.rows(Request(settings, survey.found.format)))
        encoder = BatchEncoder(rows, settings, provenance, run.table.solver(), progress)
        commit = stack.enter_context(Commit(write, run.output, most_bytes))
        result = commit.start_result(encoder.encoder)
        rejects = None
        for batch in stack.enter_context(closing(in_order(encoder.join, rows.batches))):
            if batch.result:
                result.add(batch.result)
            if batch.rejects:
                rejects = rejects or commit.start_rejects(rejects_encoder())
                rejects.add(batch.rejects)
            counts.add(batch.counts)
            wins.add(batch.wins)
        # The survey may have trusted the file's own statistics.
        failure = strict_failure(source.path, settings, counts, [])
        if failure:
            return failure
        _check_whole(write, counts, result.rows, rejects.rows if rejects else 0)
        commit.publish(replace(provenance, rows_solved=counts.good, reasons=dict(counts.reasons)))

    is_new = isinstance(write, Load)
    report = FileReport(source.path, "replaced" if write.overwrites else "new", write.result_path)
    report.count(counts, wins, is_new=is_new)
    report.rejects = write.rejects_path if counts.reasons else None
    report.notes = [*survey.found.notes, *write.notes]
    return Solved(report, column_types(encoder.encoder.schema) if is_new and counts.good else {})


def _provenance(write: Write, survey: Survey, run: Run) -> Provenance:
    """Return all but the counts. A delivery keeps its load time when it is solved again."""
    each = write.input
    return Provenance(
        source=each.path,
        name=each.source.name,
        place=relative_place(each.path, run.output),
        size=each.stamp.size,
        modified=each.stamp.modified,
        version=each.stamp.version,
        fingerprint=survey.fingerprint,
        options=each.options,
        append=each.append,
        column=each.column,
        missing_columns=survey.found.missing_columns,
        sequence=write.sequence,
        marker=each.marker,
        supersedes=list(write.supersedes),
        loaded_at=write.loaded_at if isinstance(write, Redo) else run.started,
        written_at=run.started,
        run_id=run.id,
    )


def _check_whole(write: Write, counts: RowCounts, solved: int, rejected: int) -> None:
    """Check that the input has not changed, and that each of its rows is in one of the files."""
    each = write.input
    if storage_for(each.path).stamp(each.path) != each.stamp:
        raise FileError("it changed while it was being read; the next run will load it")
    read = counts.good + counts.reasons.total()
    if read != solved + rejected:
        raise FileError(f"{read:,} rows were read, but {solved:,} solved and {rejected:,} rejected")
