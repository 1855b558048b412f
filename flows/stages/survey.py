"""Read an input before the table is built: which content is it, and how large are its N?"""

from dataclasses import dataclass, replace
from functools import partial

from solver.progress import Progress

from ..deliveries.facts import Input
from ..reading.content import Content
from ..reading.detection import Detection, detect
from ..reports.counts import FileReport
from ..runners.local import Step
from ..settings import Settings
from .failures import failure_report, strict_failure


@dataclass(frozen=True)
class Survey:
    """What the later stages must know of an input that can be solved."""

    fingerprint: str
    content_bytes: int
    found: Detection


def survey_step(each: Input, settings: Settings, output: str) -> Step[Survey | FileReport]:
    """Return the work of surveying one file, for a runner."""
    work = partial(survey_file, each, settings.for_input(*each.source.paths))
    size = each.stamp.size
    return Step(each.source.name, size, work, size, partial(failure_report, each.path, output))


def survey_file(each: Input, settings: Settings, progress: Progress) -> Survey | FileReport:
    """Return the survey, or the report of a file that fails ``--strict``."""
    with Content(each.path, each.source.name, settings.format) as content:
        found = detect(content, settings, progress, only_n=not settings.types)
        failure = strict_failure(each.path, settings, found.counts, found.missing_columns)
        return failure or Survey(content.fingerprint(), content.size, found)


def surveyed(each: Input, outcome: Survey | FileReport) -> Input:
    """Return an input with what its survey has shown."""
    if isinstance(outcome, FileReport):
        return replace(each, state="failed", error=outcome.error)
    found = outcome.found
    column = f"{found.format.sheet}!{found.column}" if found.format.sheet else found.column
    has_rows = found.spread.count > 0
    return replace(each, fingerprint=outcome.fingerprint, column=column, has_rows=has_rows)
