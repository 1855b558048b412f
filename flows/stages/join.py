"""Stream one input, join the answers on, and commit the result."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from solver.progress import Progress

from ..errors import FileError
from ..output.columns import column_types
from ..parallel import in_order
from ..reading.content import Content
from ..reading.rows import Request
from ..reading.validation import RowCounts
from ..reports.counts import FileReport, Wins
from ..runners.local import Step
from ..runners.table import Table
from ..settings import Settings
from ..storage import storage_for
from .commit import Drafts, new_footer
from .joiner import Joiner
from .match import Delivery
from .survey import strictly


class Run(NamedTuple):
    """What all files of a run share."""

    settings: Settings
    output: str
    """Resolved."""
    id: str
    started: str
    table: Table


class Solved(NamedTuple):
    """A file whose result is in place."""

    report: FileReport
    columns: dict[str, str]
    """With their types, if it is a new delivery that has rows."""


def solve_step(delivery: Delivery, run: Run) -> Step[Solved | FileReport]:
    """Return the work of solving one file, for a runner."""
    job = replace(delivery.survey.job, own=delivery.earlier)
    work = partial(solve_file, delivery, run)
    return Step(job.source.name, job.stamp.size, work, delivery.survey.spread.count, job.failed)


def solve_file(delivery: Delivery, run: Run, progress: Progress) -> Solved | FileReport:
    """Write the file's result and rejects. Unless all goes well, nothing is published."""
    survey, source, settings = delivery.survey, delivery.source, run.settings
    request = Request(settings, survey.detected)
    footer = new_footer(delivery, settings, run.output, run.id, run.started)
    counts, wins = RowCounts(), Wins()
    with ExitStack() as stack:
        content = stack.enter_context(Content(source.path, source.name, settings.format))
        rows = stack.enter_context(content.rows(request))
        joiner = Joiner(rows, settings, footer, run.table.solver(), progress)
        drafts = stack.enter_context(Drafts(delivery, run.output, joiner.encoder))
        for joined in stack.enter_context(closing(in_order(joiner.join, rows.batches))):
            drafts.add(joined)
            counts.add(joined.counts)
            wins.add(joined.wins)
        # The survey may have trusted the file's own statistics.
        if failure := strictly(survey.job, settings, counts):
            return failure
        _check_whole(delivery, counts, drafts)
        kept = drafts.commit(replace(footer, rows_solved=counts.good, reasons=dict(counts.reasons)))

    replaced = delivery.earlier and delivery.earlier.result
    report = FileReport(source.path, "replaced" if replaced else "new", delivery.result)
    report.count(counts, wins, is_new=delivery.is_new)
    report.rejects = delivery.rejects if counts.reasons else None
    report.notes = survey.notes + delivery.notes
    report.duplicate_of, report.superseded = delivery.duplicate_of, kept
    has_new_rows = delivery.is_new and counts.good
    return Solved(report, column_types(joiner.encoder.schema) if has_new_rows else {})


def _check_whole(delivery: Delivery, counts: RowCounts, drafts: Drafts) -> None:
    """Prove that both passes read the same content, and that every row is in one of the files."""
    path = delivery.source.path
    if storage_for(path).stamp(path) != delivery.survey.job.stamp:
        raise FileError("it changed while it was being read; the next run will take it")
    read, (solved, rejected) = counts.good + counts.reasons.total(), drafts.rows()
    if read != solved + rejected:
        raise FileError(f"{read:,} rows were read, but {solved:,} solved and {rejected:,} rejected")
