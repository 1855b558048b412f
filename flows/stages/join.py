"""Stream one input, join the answers on, and commit the result."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from solver.progress import Progress

from ..errors import FileError
from ..output.columns import (
    REJECTS_SCHEMA,
    answer_columns,
    column_types,
    lineage_columns,
    reject_columns,
    result_schema,
)
from ..output.footer import Footer, place_of
from ..output.holdings import superseded_path
from ..output.writer import Assembly, Encoder, Group
from ..parallel import in_order
from ..reading.arrays import take, to_arrow
from ..reading.content import Content
from ..reading.rows import Batch, ReadAgainError, Request, Rows
from ..reading.scan import RowCounts, checker, declared_columns
from ..reports.counts import FileReport, Wins
from ..runners.local import Step
from ..runners.table import Table
from ..settings import Settings
from ..storage import storage_for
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


class _Joined(NamedTuple):
    result: Group | None
    rejects: Group | None
    counts: RowCounts
    wins: Wins


def solve_step(delivery: Delivery, run: Run) -> Step[Solved | FileReport]:
    """Return the work of solving one file, for a runner."""
    job, work = (
        replace(delivery.survey.job, own=delivery.earlier),
        partial(solve_file, delivery, run),
    )
    return Step(job.source.name, job.stamp.size, work, delivery.survey.spread.count, job.failed)


def solve_file(delivery: Delivery, run: Run, progress: Progress) -> Solved | FileReport:
    """Write the file's result and rejects. Unless all goes well, nothing is published."""
    while True:
        with suppress(ReadAgainError):
            return _write_and_commit(delivery, run, progress)


def _write_and_commit(delivery: Delivery, run: Run, progress: Progress) -> Solved | FileReport:
    survey, source, storage = delivery.survey, delivery.source, storage_for(run.output)
    request = Request(run.settings, survey.findings, first_pass=False, only_n=False)
    counts, wins, footer = RowCounts(), Wins(), _footer(delivery, run)
    most_bytes = 4 * survey.content_bytes + 64 * survey.spread.count
    with ExitStack() as stack:

        def start(path: str, encoder: Encoder) -> tuple[Assembly, Callable[[], None]]:
            draft = stack.enter_context(storage.draft(path, run.output, most_bytes))
            return Assembly(draft.write, encoder), draft.publish

        content = stack.enter_context(Content(source.path, source.name, run.settings.format))
        rows = stack.enter_context(content.rows(request))
        joiner = _Joiner(rows, request, run, footer, progress)
        files = [start(delivery.result, joiner.encoder)]
        for joined in stack.enter_context(closing(in_order(joiner.join, rows.batches))):
            if joined.result:
                files[0][0].add(joined.result)
            if joined.rejects:
                if len(files) == 1:
                    files.append(start(delivery.rejects, Encoder(REJECTS_SCHEMA)))
                files[1][0].add(joined.rejects)
            counts.add(joined.counts)
            wins.add(joined.wins)
        # The survey may have trusted the file's own statistics.
        if failure := strictly(survey.job, run.settings, counts):
            return failure
        _check_whole(delivery, counts, [assembly.rows for assembly, _ in files])
        footer = replace(footer, rows_solved=counts.good, reasons=dict(counts.reasons))
        for assembly, _ in files:
            sealed = replace(
                footer, data_bytes=assembly.size, data_hash=assembly.digest.hexdigest()
            )
            assembly.finish(sealed.entry())
        superseded = _commit(delivery, [publish for _, publish in files], run.output)

    if (displaced := delivery.displaced) and displaced.result and displaced.footer:
        superseded = superseded_path(displaced.result, run.output)
    replaced = delivery.earlier and delivery.earlier.result
    report = FileReport(source.path, "replaced" if replaced else "new", delivery.result)
    report.count(counts, wins, is_new=delivery.is_new)
    report.rejects = delivery.rejects if counts.reasons else None
    report.notes = survey.notes + delivery.notes
    report.duplicate_of, report.superseded = delivery.duplicate_of, superseded
    return Solved(
        report, column_types(joiner.encoder.schema) if delivery.is_new and counts.good else {}
    )


def _commit(delivery: Delivery, publishers: list[Callable[[], None]], output: str) -> str | None:
    """Put the new files in place, and return where a result of other content was kept.

    The result goes after the rejects: until it is there, the next run does the file again.
    """
    storage, earlier, kept = storage_for(output), delivery.earlier, None
    for file in reversed(earlier.files if earlier else []):
        if file.footer and file.footer.fingerprint not in delivery.survey.fingerprints:
            # A try that failed halfway has made this copy, and may have replaced the original.
            if not storage.kind(to := superseded_path(file, output)):
                storage.copy(file.path, to, output)
            kept = to if file.path == delivery.result else kept
    for publish in reversed(publishers):
        publish()
    if len(publishers) == 1 and earlier and earlier.rejects:
        storage.remove(delivery.rejects)
    return kept


def _footer(delivery: Delivery, run: Run) -> Footer:
    """Return the footer but for its counts. A delivery keeps its load time through a redo."""
    source, stamp, earlier = delivery.source, delivery.survey.job.stamp, delivery.earlier
    same = None if delivery.is_new or not earlier else earlier.footer
    replaced = [None if same else earlier, delivery.displaced, *delivery.replaces_parts]
    paths = [
        superseded_path(old.result, run.output)
        for old in replaced
        if old and old.result and old.footer
    ]
    return Footer(
        source=source.path,
        name=source.name,
        size=stamp.size,
        modified=stamp.modified,
        fingerprint=delivery.survey.fingerprints[0],
        options=run.settings.result_options(),
        rows_solved=0,
        reasons={},
        loaded_at=same.loaded_at if same else run.started,
        run_id=run.id,
        place=place_of(source.path, run.output),
        version=stamp.version,
        written_at=run.started,
        supersedes=[
            *(same.supersedes if same else []),
            *(p.removeprefix(f"{run.output}/") for p in paths),
        ],
    )


def _check_whole(delivery: Delivery, counts: RowCounts, written: list[int]) -> None:
    """Prove that both passes read the same content, and that every row is in one of the files."""
    path = delivery.source.path
    if storage_for(path).stamp(path) != delivery.survey.job.stamp:
        raise FileError("it changed while it was being read; the next run will take it")
    if (read := counts.good + counts.reasons.total()) != sum(written):
        raise FileError(
            f"{read:,} rows were read, but {written[0]:,} solved and {sum(written[1:]):,} rejected"
        )


class _Joiner:
    """Turns a batch into row groups, on any thread."""

    def __init__(
        self, rows: Rows, request: Request, run: Run, footer: Footer, progress: Progress
    ) -> None:
        self._rows, self._run, self._footer, self._progress = rows, run, footer, progress
        self._check = checker(rows, request)
        declared = [index for index, _ in declared_columns(rows, request)]
        self._absent = range(len(rows.schema), len(rows.schema) + declared.count(None))
        changed = {
            *declared,
            *[rows.n_index] * (rows.schema.field(rows.n_index).type != pa.int64()),
        }
        stored = {at: leaves for at, leaves in enumerate(rows.leaves or []) if at not in changed}
        self.encoder = Encoder(result_schema(rows, request, run.settings), stored)

    def join(self, batch: Batch) -> _Joined:
        checked, settings, n_index = self._check(batch), self._run.settings, self._rows.n_index
        positions, result, rejects = checked.positions, None, None
        all_good = len(positions) == len(checked.reasons)
        wins, added = answer_columns(
            self._run.table.solver(), positions, settings.moves, self._progress
        )
        if settings.lineage:
            lines = batch.lines(checked.good)
            added += lineage_columns(self._footer.source, lines, self._footer.loaded_at)
        if len(positions):
            copied = {}
            if batch.stored and all_good:
                offered = {at: batch.stored.chunks(at) for at in self.encoder.copyable}
                copied = {at: chunks for at, chunks in offered.items() if chunks}
                batch.stored.prove(list(copied))
            others = [
                at for at in range(len(self._rows.schema)) if at not in copied and at != n_index
            ]
            columns = dict(zip(others, checked.columns(others), strict=True))
            if not all_good:
                good = checked.good
                columns = {at: take(column, good) for at, column in columns.items()}
            if n_index not in copied:
                columns[n_index] = to_arrow(positions)
            columns |= {
                at: pa.nulls(len(positions), self.encoder.schema[at].type) for at in self._absent
            }
            columns |= dict(enumerate(added, self._absent.stop))
            result = Group(len(columns[self._absent.stop]), copied | self.encoder.encode(columns))
        if len(checked.bad):
            columns = dict(enumerate(reject_columns(self._footer.source, checked)))
            rejects = Group(len(checked.bad), Encoder(REJECTS_SCHEMA).encode(columns))
        return _Joined(result, rejects, RowCounts.of(checked), Wins.of(positions, wins))
