"""Join the winners on to one file's rows, and write the drafts of its result and its rejects."""

import os
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack, closing
from functools import lru_cache, partial

from solver.progress import Progress

from ..deliveries.actions import Load, Rewrite
from ..deliveries.apply import Claim, Commit
from ..deliveries.sources import open_source
from ..errors import FileError
from ..execution.batches import map_batches
from ..execution.steps import Uncommitted
from ..execution.table import SharedTable
from ..output.batch_encoder import BatchEncoder, SolvedBatch, WinnerEncoder, rejects_plan
from ..output.columns import column_types
from ..output.wins import WinCounts
from ..parquet.writer import FilePlan
from ..reading.detection import Detection
from ..reading.rows import Batch, Request
from ..reading.validation import RowCounts, Validator
from ..settings.options import Settings
from ..storage import storage_for
from .copy import copy_rejects
from .file_reports import Written
from .staging import StagedValue
from .survey import Survey, check_strict


def solve_file(
    write: Load | Rewrite,
    survey: Survey,
    settings: Settings,
    table: SharedTable,
    claim: Claim,
    progress: Progress,
) -> Uncommitted[Written]:
    """Write the drafts. Unless all goes well, they are removed."""
    counts = RowCounts()
    wins = WinCounts()
    loaded_at = write.provenance.loaded_at or claim.started
    winners = WinnerEncoder(settings, write.input.path, loaded_at, table.build(), progress)
    most_bytes = 4 * survey.content_bytes + 64 * survey.detection.spread.count
    with ExitStack() as drafts, ExitStack() as reading:
        commit = Commit(write, claim, most_bytes, drafts)
        if isinstance(write, Rewrite):
            copy_rejects(write.stored, commit)
        plan, batches = _solved_batches(write, survey, winners, reading)
        result = commit.start_result(plan)
        for batch in reading.enter_context(closing(batches)):
            result.add(batch.result)
            if batch.rejects:
                commit.rejects(rejects_plan()).add(batch.rejects)
            counts.add(batch.counts)
            wins.add(batch.wins)
        check_strict(settings, counts, [])  # the survey may have trusted the file's statistics
        _finish(commit, write, survey.detection, counts)
        if survey.staged:
            survey.staged.remove()
        written = Written(
            commit.superseded, counts, wins, _column_types(plan), survey.detection.notes
        )
        return Uncommitted(written, commit.publish, drafts.pop_all())


def _solved_batches(
    write: Load | Rewrite, survey: Survey, winners: WinnerEncoder, stack: ExitStack
) -> tuple[FilePlan, Generator[SolvedBatch]]:
    """Return the result's plan and its row groups: from what is staged, or else from the source."""
    staged = survey.staged
    if staged and (staged.is_in_memory or os.path.exists(staged.path)):
        first, *values = staged.values
        plan = staged.load(first)

        def solve_staged(value: StagedValue) -> SolvedBatch:
            return winners.solve(plan, staged.load(value))

        return plan, map_batches(solve_staged, values, lambda value: 4 * sum(value.sizes))

    settings = winners.settings
    *_, open_rows = stack.enter_context(open_source(write, settings))
    rows = stack.enter_context(open_rows(Request(settings, survey.detection.format)))
    validator = Validator(rows, settings)
    encoder = BatchEncoder(settings, write.input.path, write.input.stamp.size, rows, validator)

    def solve(batch: Batch) -> SolvedBatch:
        validated = validator.validate(batch)
        return winners.solve(encoder.plan, encoder.encode(validated, RowCounts.of(validated)))

    return encoder.plan, rows.map(solve)


def _finish(commit: Commit, write: Load | Rewrite, detection: Detection, counts: RowCounts) -> None:
    """Write the footers. After a rewrite, they still describe the input."""
    finish = partial(commit.finish, missing_columns=detection.missing_columns)
    if isinstance(write, Rewrite):
        finish(write.stored.rows, reasons=dict(Counter(write.provenance.reasons) + counts.reasons))
        return
    file = write.input
    if storage_for(file.path).stamp(file.path) != file.stamp:
        raise FileError("it changed while it was being read; the next run will load it")
    sheet = detection.format.sheet
    finish(
        detection.rows,
        reasons=dict(counts.reasons),
        column=f"{sheet}!{detection.column}" if sheet else detection.column,
        delimiter=detection.format.character("delimiter"),
    )


@lru_cache(maxsize=16)
def _column_types(plan: FilePlan) -> dict[str, str]:
    return column_types(plan.schema)
