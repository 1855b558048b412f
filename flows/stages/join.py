"""Stream one input, join the answers on, and publish the result."""

from contextlib import ExitStack

import numpy as np
import pyarrow as pa

from solver.progress import Progress

from ..errors import FileError
from ..output.columns import REJECTS_SCHEMA, answer_columns, reject_rows, result_schema
from ..output.footer import Provenance
from ..output.writer import ParquetDraft
from ..reading.arrays import take, to_arrow
from ..reading.scan import scan
from ..reports.counts import FileReport
from ..runners.table import Table
from ..settings import Settings
from ..storage import storage_for
from .survey import Survey


def solve_file(survey: Survey, table: Table, settings: Settings, progress: Progress) -> FileReport:
    """Write the file's result and rejects. Unless all goes well, nothing is published."""
    job, source = survey.job, survey.job.source
    report = FileReport(source.path, "replaced" if job.has_result else "new", job.result)
    with ExitStack() as stack:
        request = survey.request._replace(only_n=False)
        rows, batches = stack.enter_context(scan(source, request, survey.decimal_mark))
        schema = result_schema(rows, settings.moves)
        result = stack.enter_context(ParquetDraft(job.result, job.output, schema))
        rejects = None
        for checked in batches:
            batch, positions, reasons, bad, *_ = checked
            columns = batch.columns()
            if len(bad):
                if settings.strict:  # the survey may have trusted the file's own statistics
                    raise FileError("bad rows are not allowed with --strict")
                if rejects is None:
                    rejects = ParquetDraft(job.rejects, job.output, REJECTS_SCHEMA)
                    stack.enter_context(rejects)
                rejects.write(reject_rows(source.path, batch, reasons, bad))
                good = np.flatnonzero(reasons == 0)
                columns = [take(column, good) for column in columns]
            wins, answers = answer_columns(table.solver(), positions, settings.moves, progress)
            columns.insert(rows.n_index, to_arrow(positions))
            result.write(pa.record_batch(columns + answers, schema=schema))
            report.count_rows(checked)
            report.count_winners(positions, wins)

        provenance = Provenance(
            source.path,
            source.name,
            survey.stamp.size,
            survey.stamp.modified,
            survey.fingerprint,
            settings.result_options(),
            report.rows_read - sum(report.reasons.values()),
            report.reasons,
        )
        report.rows_solved = result.seal(provenance)
        report.rows_rejected = report.rejects_outstanding = (
            0 if rejects is None else rejects.seal(provenance)
        )
        report.rejects_new = report.rows_rejected
        _check_whole(survey, report)
        # The result goes last: until it is there, the next run does the file again.
        if rejects is not None:
            rejects.publish()
            report.rejects = job.rejects
        result.publish()
    if rejects is None and job.has_rejects:
        storage_for(job.rejects).remove(job.rejects)
    report.notes = rows.notes + survey.notes
    return report


def _check_whole(survey: Survey, report: FileReport) -> None:
    """Prove that both passes read the same content, and that every row is in one of the files."""
    path, storage = survey.job.source.path, storage_for(survey.job.source.path)
    if storage.stamp(path) != survey.stamp or not (
        survey.stamp.settled or storage.fingerprint(path, survey.stamp) == survey.fingerprint
    ):
        raise FileError("it changed while it was being read; the next run will take it")
    if report.rows_read != report.rows_solved + report.rows_rejected:
        raise FileError(
            f"{report.rows_read:,} rows were read, but {report.rows_solved:,} solved and "
            f"{report.rows_rejected:,} rejected"
        )
