"""Read an input before the table is built: which content is it, and how large are its N?"""

from dataclasses import dataclass
from functools import partial

from solver.plan import Spread
from solver.progress import Progress

from ..errors import first_few
from ..reading.content import Content
from ..reading.detected import DetectedFormat
from ..reading.detection import detect
from ..reading.validation import RowCounts
from ..reports.counts import FileReport
from ..runners.local import Step
from ..settings import Settings
from .compare import Job, strict_failure


@dataclass(frozen=True)
class Survey:
    """An input that can be solved, and what the later stages must know beforehand."""

    job: Job
    fingerprints: list[str]
    """The hash of its content, and then whatever else format 1 may know it by."""
    content_bytes: int
    detected: DetectedFormat
    spread: Spread
    notes: list[str]


def survey_step(job: Job, settings: Settings, has_format_1: bool) -> Step[Survey | FileReport]:
    """Return the work of surveying one file, for a runner."""
    work = partial(survey_file, job, settings, has_format_1)
    return Step(job.source.name, job.stamp.size, work, job.stamp.size, job.failed)


def survey_file(
    job: Job, settings: Settings, has_format_1: bool, progress: Progress
) -> Survey | FileReport:
    """Return the survey, or the report of a file that fails ``--strict``."""
    with Content(job.source.path, job.source.name, settings.format) as content:
        found = detect(content, settings, progress, only_n=not settings.types)
        if settings.strict and found.missing_columns:
            return job.failed(missing_columns_failure(found.missing_columns))
        if failure := strictly(job, settings, found.counts):
            return failure
        fingerprints = content.fingerprints(job.stamp, has_format_1)
    return Survey(job, fingerprints, content.size, found.format, found.spread, found.notes)


def missing_columns_failure(names: list[str]) -> str:
    """Return the cause that ``--strict`` gives for declared columns that a file lacks."""
    return f"--types declares columns that it lacks, which --strict forbids: {first_few(names, 10)}"


def strictly(job: Job, settings: Settings, counts: RowCounts) -> FileReport | None:
    """Return the failure that ``--strict`` makes of a file with bad rows."""
    if not (settings.strict and counts.reasons):
        return None
    failure = job.failed(strict_failure(counts.reasons.total()))
    failure.reasons, failure.first_rejects = dict(counts.reasons), counts.first_rejects
    return failure
