"""Compare each input with the result that it has, to find the files that need no work now."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import islice

from ..errors import FileError, RunError, describe
from ..output.footer import Footer, is_whole, restamp
from ..output.holdings import Holding, finish_moves, input_paths, last_columns, read_holdings
from ..output.paths import keys_of
from ..reading.content import Content
from ..reports.counts import FileReport, Status
from ..settings import Settings
from ..storage import Stamp, overlapped, storage_for
from ..storage.retry import may_pass
from .discover import Discovery, Source


@dataclass(frozen=True)
class Job:
    """An input that is to be read."""

    source: Source
    stamp: Stamp
    output: str
    own: Holding | None
    """What the output has for the input's path."""

    def failed(self, cause: str) -> FileReport:
        """Report that this run publishes nothing for it. End the run if S3 no longer answers."""
        for path in {self.source.path, self.output}:
            try:
                storage_for(path).kind(path)
            except Exception as error:
                if may_pass(error) and path.startswith("s3://"):
                    raise RunError(f"S3 does not answer: {describe(error)}") from error
        return _report(self.source, self.own, "failed", cause)


@dataclass(frozen=True)
class Comparison:
    """The inputs, divided."""

    sources: list[Source]
    jobs: list[Job]
    reports: list[FileReport]
    """Of the files that are unchanged, waiting or out of reach."""
    holdings: list[Holding]
    last_columns: dict[str, str]
    """Of the last result that was loaded with rows."""
    has_format_1: bool


def compare(found: Discovery, settings: Settings, output: str) -> Comparison:
    """Read the output's footers and the inputs' stamps. Content is read only where they differ."""
    sources, holdings = found.sources, finish_moves(read_holdings(output))
    own = _own_holdings(sources, holdings, output)
    being_written = cache(storage_for("/").open_for_writing)

    def judge(source: Source) -> Job | FileReport:
        storage, holding = storage_for(source.path), own.get(source.path)
        try:
            job = Job(source, storage.stamp(source.path), output, holding)
            if not settings.force and (footer := _standing_footer(job, settings, output)):
                return _unchanged(job, footer, settings)
            if not source.named and (
                (settings.settle and storage.age(source.path) < settings.settle)
                or source.path in being_written()
            ):
                return _report(source, holding, "waiting")
        except (OSError, FileError) as error:
            if may_pass(error):
                raise
            return _report(source, holding, "failed", describe(error))
        return job

    judged = overlapped(judge, sources, output, *settings.inputs[:1])
    jobs, reports = _divided(sources, judged)
    reports += [FileReport(path, "failed", error=why) for path, why in found.refused.items()]
    columns = last_columns(holdings) if jobs else {}
    has_format_1 = any(each.footer and each.footer.format_version == 1 for each in holdings)
    return Comparison(sources, jobs, reports, holdings, columns, has_format_1)


def _divided(
    sources: list[Source], judged: list[Job | FileReport]
) -> tuple[list[Job], list[FileReport]]:
    """Return the jobs and the reports. If one part of a dataset waits, all its new parts do.

    They would otherwise stand beside the parts that they replace.
    """
    jobs, reports = [], [each for each in judged if isinstance(each, FileReport)]
    waiting = {report.source for report in reports if report.status == "waiting"}
    unsettled = {source.dataset for source in sources if source.dataset and source.path in waiting}
    for job in (each for each in judged if isinstance(each, Job)):
        if job.source.dataset in unsettled:
            reports.append(_report(job.source, job.own, "waiting"))
        else:
            jobs.append(job)
    return jobs, reports


def _own_holdings(
    sources: list[Source], holdings: list[Holding], output: str
) -> dict[str, Holding]:
    """Return the latest holding for each input's path. One without a footer goes by its key."""
    paths, own = {source.path for source in sources}, dict[str, Holding]()
    for holding in sorted(holdings, key=lambda each: each.footer.written_at if each.footer else ""):
        places = input_paths(holding.footer, output) if holding.footer else []
        if path := next(filter(paths.__contains__, places), None):
            own[path] = holding
    by_key = {holding.key: holding for holding in holdings}
    if not all(holding.footer for holding in holdings):
        known = Counter(holding.footer.source for holding in holdings if holding.footer)
        for path in paths:  # moves leave gaps among its keys, hence a few more
            keys = [key for key in islice(keys_of(path), known[path] + 4) if key in by_key]
            if keys and not by_key[keys[-1]].footer:
                own[path] = by_key[keys[-1]]
    return own


def _standing_footer(job: Job, settings: Settings, output: str) -> Footer | None:
    """Return the footer of the job's result, if solving the file would only give it again."""
    if not (job.own and (footer := job.own.footer)):
        return None
    rejects, files = job.own.rejects, job.own.files
    if (footer.source, footer.options) != (job.source.path, settings.result_options()):
        return None
    if (footer.reasons or rejects) and not footer.pairs_with(rejects and rejects.footer):
        return None
    if job.stamp != footer.stamp and not holds(job.source.path, job.stamp, footer):
        return None
    if not all(file.footer and is_whole(file.path, file.footer) for file in files):
        return None
    # A later move of the input is known by its time.
    if job.stamp.modified != footer.modified:
        for file in reversed(files):
            assert file.footer
            restamp(file.path, file.footer, job.stamp, output)
    return footer


def holds(path: str, stamp: Stamp, footer: Footer) -> bool:
    """Return whether the file at ``path`` is what a result was made from."""
    if stamp.size != footer.size or stamp.version == footer.version:
        return stamp.size == footer.size
    try:
        with Content(path, footer.name, None) as content:
            return footer.fingerprint in content.fingerprints(stamp, footer.format_version == 1)
    except Exception as error:  # it cannot be unpacked, which the survey will report
        if may_pass(error):
            raise
        return False


def _unchanged(job: Job, footer: Footer, settings: Settings) -> FileReport:
    if settings.strict and footer.reasons:
        report = _report(job.source, job.own, "failed", strict_failure(footer.rows_rejected))
    else:
        report = _report(job.source, job.own, "skipped")
    report.reasons, report.rejects_outstanding = footer.reasons, footer.rows_rejected
    return report


def strict_failure(bad_rows: int) -> str:
    """Return the cause that ``--strict`` gives."""
    return f"bad rows are not allowed with --strict: {bad_rows:,}"


def _report(
    source: Source, own: Holding | None, status: Status, error: str | None = None
) -> FileReport:
    report = FileReport(source.path, status, error=error)
    if own and own.result:
        report.result, report.older_result_stands = own.result.path, status != "skipped"
    if own and own.rejects:
        report.rejects = own.rejects.path
    return report
