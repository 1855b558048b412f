"""Look at an input before the table is built: is it done already, and how large are its N?"""

from dataclasses import dataclass, field, replace

from solver.plan import Spread
from solver.progress import Progress

from ..errors import printable
from ..output.footer import Provenance, read_provenance
from ..reading.rows import Reason, Request
from ..reading.scan import scan
from ..reports.counts import FileReport
from ..settings import Settings
from ..storage import Stamp, storage_for
from .match import Job


@dataclass(frozen=True)
class Survey:
    """An input that is to be solved, and what the join must know beforehand."""

    job: Job
    stamp: Stamp
    fingerprint: str
    request: Request
    decimal_mark: str | None = None
    """The one that the file's numbers prove, if they agree on one."""
    spread: Spread = field(default_factory=Spread)
    notes: list[str] = field(default_factory=list)


def survey_file(job: Job, settings: Settings, progress: Progress) -> Survey | FileReport:
    """Return the survey, or a report if the file is skipped or fails ``--strict``."""
    source, storage = job.source, storage_for(job.source.path)
    stamp = storage.stamp(source.path)
    fingerprint = storage.fingerprint(source.path, stamp)
    done = _standing_result(job, verify=not settings.force)
    wanted = (source.path, fingerprint, settings.result_options())
    if done and not settings.force and (done.source, done.fingerprint, done.options) == wanted:
        progress(source.size)
        report = FileReport(source.path, "skipped", job.result, reasons=done.reasons)
        if done.reasons:
            report.rejects, report.rejects_outstanding = job.rejects, sum(done.reasons.values())
        return _strictly(job, settings, report) or report

    request = Request(
        next(iter(settings.column), None), settings.sheet, settings.encoding, only_n=True
    )
    survey, report = _measure(Survey(job, stamp, fingerprint, request), progress)
    if survey.decimal_mark and Reason.AMBIGUOUS.label in report.reasons:
        survey, report = _measure(survey, lambda _: progress(0))
        survey.notes.append(f"{survey.decimal_mark!r} taken as the decimal mark, as other N show")
    if done and done.source != source.path:
        survey.notes.append(f"its result moved with it from {printable(done.source)}")
    return _strictly(job, settings, report) or survey


def _strictly(job: Job, settings: Settings, report: FileReport) -> FileReport | None:
    """Return the failure that ``--strict`` makes of a file with bad rows."""
    if not (settings.strict and report.reasons):
        return None
    failure = failed(
        job, f"bad rows are not allowed with --strict: {sum(report.reasons.values()):,}"
    )
    failure.reasons, failure.first_rejects = report.reasons, report.first_rejects
    failure.rejects_outstanding = report.rejects_outstanding
    return failure


def failed(job: Job, error: str) -> FileReport:
    """Report a file for which this run publishes nothing."""
    report = FileReport(job.source.path, "failed", error=error)
    if job.has_result:
        report.result, report.older_result_stands = job.result, True
    if job.has_rejects:
        report.rejects = job.rejects
    return report


def _standing_result(job: Job, *, verify: bool) -> Provenance | None:
    """Return the provenance of the job's result, if it is whole and has its own rejects."""
    if not job.has_result:
        return None
    storage = storage_for(job.result)
    done = read_provenance(storage, job.result, verify=verify)
    if done and (done.reasons or job.has_rejects):
        return done if read_provenance(storage, job.rejects, verify=verify) == done else None
    return done


def _measure(survey: Survey, progress: Progress) -> tuple[Survey, FileReport]:
    """Read the N column. Return the survey with what that showed, and the bad rows."""
    source = survey.job.source
    marks: set[str] = set()
    spread, report, offset = Spread(), FileReport(source.path, "new"), 0
    with scan(source, survey.request, survey.decimal_mark) as (rows, batches):
        if rows.ceilings and (bounded := Spread.if_dense(rows.ceilings)):
            spread, batches = bounded, iter(())
        for checked in batches:
            marks |= checked.marks
            spread += Spread.of(checked.positions)
            report.count_rows(checked)
            progress(checked.offset - offset)
            offset = checked.offset
    progress(source.size - offset)
    request = survey.request._replace(names=rows.schema.names)
    mark = marks.pop() if len(marks) == 1 else None
    return replace(survey, request=request, decimal_mark=mark, spread=spread), report
