"""Join the winners on to one file's rows, and write the drafts of its result and its rejects."""

from collections.abc import Generator
from contextlib import ExitStack, closing
from functools import lru_cache

from solver.progress import Progress

from ..deliveries.apply import Claim, Commit
from ..deliveries.checks import check_counts
from ..deliveries.writes import Solve, Solved
from ..execution.steps import Uncommitted
from ..execution.table import SharedTable
from ..output.batch_encoder import BatchEncoder, SolvedBatch, WinnerEncoder, rejects_plan
from ..output.columns import column_types
from ..output.wins import WinCounts
from ..parquet.writer import FilePlan
from ..reading.rows import Batch, Request
from ..reading.validation import RowCounts, Validator
from ..settings.options import Settings
from .checking import rows_before, with_stored_rejects
from .copy import copy_rejects, rest_of_earlier_try
from .file_reports import Written
from .survey import Survey


def solve_file(
    write: Solve,
    survey: Survey,
    of_run: Settings,
    table: SharedTable,
    claim: Claim,
    progress: Progress,
) -> Uncommitted[Written]:
    """Write the drafts. Unless all goes well, they are removed."""
    if rest := rest_of_earlier_try(write, claim):
        return rest
    counts = RowCounts()
    wins = WinCounts()
    loaded_at = write.provenance.loaded_at or claim.started
    winners = WinnerEncoder(
        write.settings(of_run), write.input.path, loaded_at, table.build(), progress
    )
    most_bytes = 4 * survey.content_bytes + 64 * survey.detection.spread.count
    with ExitStack() as drafts, ExitStack() as reading:
        commit = Commit(write, claim, most_bytes, drafts)
        earlier_rejects = copy_rejects(write.stored_source, commit)
        plan, batches = _solved_batches(write, survey, winners, reading)
        result = commit.start_result(plan)
        for batch in reading.enter_context(closing(batches)):
            result.add(batch.result)
            if batch.rejects:
                commit.rejects(rejects_plan()).add(batch.rejects)
            counts.add(batch.counts)
            wins.add(batch.wins)
        # The survey may have trusted a Parquet file's statistics, so its counts are checked again.
        in_all = with_stored_rejects(write, counts)
        check_counts(write.input.settings(of_run), in_all, [], rows_before(write))
        detection = survey.detection
        columns = _column_types(plan)
        solved = Solved(survey.fingerprint, survey.format_name, detection, counts, list(columns))
        committed = commit.finish(earlier_rejects + detection.rows, **write.footer_fields(solved))
        if survey.staged:
            survey.staged.remove()
        written = Written(committed, counts, wins, columns, detection.notes)
        return Uncommitted(written, commit.publish, drafts.pop_all(), commit.sync)


def _solved_batches(
    write: Solve, survey: Survey, winners: WinnerEncoder, stack: ExitStack
) -> tuple[FilePlan, Generator[SolvedBatch]]:
    """Return the result's plan and its row groups: from what is staged, or else from the source."""
    if survey.staged and (from_staged := survey.staged.map(winners.solve)):
        return from_staged

    settings = winners.settings
    source = stack.enter_context(write.open(settings))
    rows = stack.enter_context(source.open_rows(Request(settings, survey.detection.format)))
    validator = Validator(rows, settings)
    encoder = BatchEncoder(settings, write.input.path, write.input.stamp.size, rows, validator)

    def solve(batch: Batch) -> SolvedBatch:
        validated = validator.validate(batch)
        return winners.solve(encoder.plan, encoder.encode(validated, RowCounts.of(validated)))

    return encoder.plan, rows.map(solve)


@lru_cache(maxsize=16)
def _column_types(plan: FilePlan) -> dict[str, str]:
    return column_types(plan.schema)
