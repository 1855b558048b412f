"""Stream one input, join the winners on, and commit the result."""

from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from solver.progress import Progress

from ..deliveries.actions import Load, Redo, Write
from ..deliveries.apply import Commit
from ..deliveries.paths import relative_place
from ..deliveries.provenance import Provenance
from ..errors import OUR_FAULT, FileError
from ..execution.batches import map_batches
from ..execution.executor import Step, Uncommitted
from ..execution.table import SharedTable
from ..output.batch_encoder import BatchEncoder, SolvedBatch, WinnerEncoder, rejects_plan
from ..output.columns import column_types
from ..parquet.writer import FilePlan
from ..reading.content import Content
from ..reading.opening import choose_format, open_rows
from ..reading.rows import Batch, Request
from ..reading.validation import RowCounts, Validator
from ..reports.counts import FileReport, WinCounts
from ..settings.options import Settings
from ..storage import storage_for
from .failures import failure_report, strict_failure
from .staging import StagedBatch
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


def solve_file(
    write: Write, survey: Survey, run: Run, progress: Progress
) -> Uncommitted[Solved | FileReport] | FileReport:
    """Write the drafts of the file's result and rejects. Unless all goes well, they are removed."""
    source = write.input.source
    provenance = _provenance(write, survey, run)
    counts = RowCounts()
    wins = WinCounts()
    most_bytes = 4 * survey.content_bytes + 64 * survey.found.spread.count
    with ExitStack() as drafts, ExitStack() as reading:
        plan, batches = _solved_batches(write, survey, run, provenance, progress, reading)
        commit = drafts.enter_context(Commit(write, run.output, most_bytes))
        result = commit.start_result(plan)
        rejects = None
        for batch in reading.enter_context(closing(batches)):
            result.add(batch.result)
            if batch.rejects:
                rejects = rejects or commit.start_rejects(rejects_plan())
                rejects.add(batch.rejects)
            counts.add(batch.counts)
            wins.add(batch.wins)
        # The survey may have trusted the file's own statistics.
        failure = strict_failure(source.path, run.settings, counts, [])
        if failure:
            return failure
        _check_whole(write, survey.found.rows, result.rows, rejects.rows if rejects else 0)
        commit.finish(replace(provenance, rows_solved=counts.good, reasons=dict(counts.reasons)))

        def publish() -> Solved:
            commit.publish()
            if survey.staged:
                survey.staged.remove()
            return _solved(write, survey, plan, counts, wins)

        return Uncommitted(publish, drafts.pop_all())


def _solved(
    write: Write, survey: Survey, plan: FilePlan, counts: RowCounts, wins: WinCounts
) -> Solved:
    is_new = isinstance(write, Load)
    report = FileReport(
        write.input.path, "replaced" if write.overwrites else "new", write.result_path
    )
    report.count(counts, wins, is_new=is_new)
    report.rejects = write.rejects_path if counts.reasons else None
    report.notes = [*survey.found.notes, *write.notes]
    return Solved(report, _column_types(plan) if is_new and counts.good else {})


@lru_cache(maxsize=16)
def _column_types(plan: FilePlan) -> dict[str, str]:
    return column_types(plan.schema)


def _solved_batches(
    write: Write,
    survey: Survey,
    run: Run,
    provenance: Provenance,
    progress: Progress,
    stack: ExitStack,
) -> tuple[FilePlan, Generator[SolvedBatch, None, None]]:
    """Return the result's plan and its row groups: from what is staged, or else from the input."""
    source = write.input.source
    settings = run.settings.for_input(*source.paths)
    solver = run.table.solver()
    staged = survey.staged
    if staged and staged.is_available():
        winners = WinnerEncoder(staged.plan, settings, provenance, solver, progress)

        def solve_staged(batch: StagedBatch) -> SolvedBatch:
            return winners.solve(staged.read(batch))

        return staged.plan, map_batches(solve_staged, staged.batches, lambda b: 4 * sum(b.sizes))

    size = write.input.stamp.size
    content = stack.enter_context(Content(source.path, source.name, size))
    kind = choose_format(content, settings.format)
    rows = stack.enter_context(open_rows(content, kind, Request(settings, survey.found.format)))
    validator = Validator(rows, settings)
    encoder = BatchEncoder(rows, validator, settings, source.path, size)
    winners = WinnerEncoder(encoder.plan, settings, provenance, solver, progress)

    def solve(batch: Batch) -> SolvedBatch:
        validated = validator.validate(batch)
        return winners.solve(encoder.encode(validated, RowCounts.of(validated)))

    return encoder.plan, rows.map(solve)


def _provenance(write: Write, survey: Survey, run: Run) -> Provenance:
    """Return the provenance without counts. A delivery that is solved again keeps its load time."""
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


def _check_whole(write: Write, read: int, solved: int, rejected: int) -> None:
    """Check that the input has not changed, and that each of its rows is in one of the files."""
    each = write.input
    if storage_for(each.path).stamp(each.path) != each.stamp:
        raise FileError("it changed while it was being read; the next run will load it")
    if read != solved + rejected:
        raise FileError(
            f"it has {read:,} rows, but {solved:,} were solved and {rejected:,} rejected. "
            f"{OUR_FAULT}"
        )
