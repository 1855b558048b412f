"""Read an input before the table is built: which content is it, and how large are its N?"""

from dataclasses import dataclass, replace
from functools import partial

from solver.progress import Progress

from ..deliveries.facts import Input
from ..execution.executor import Step
from ..reading.content import Content
from ..reading.detection import Detection, detect
from ..reading.opening import choose_format, open_rows
from ..reports.counts import FileReport
from ..settings.options import Settings
from .failures import failure_report, strict_failure
from .staging import Room, Staged, Stager


@dataclass(frozen=True)
class Survey:
    """What the later stages need to know about an input that can be solved."""

    fingerprint: str
    content_bytes: int
    found: Detection
    staged: Staged | None


def survey_step(
    each: Input, settings: Settings, output: str, room: Room
) -> Step[Survey | FileReport]:
    """Return the work of surveying one file, for a runner."""
    work = partial(survey_file, each, settings.for_input(*each.source.paths), room)
    size = each.stamp.size
    return Step(each.source.name, size, work, size, partial(failure_report, each.path, output))


def survey_file(
    each: Input, settings: Settings, room: Room, progress: Progress
) -> Survey | FileReport:
    """Return the survey, or the report of a file that fails ``--strict``."""
    stager = Stager(room, settings, each.path, each.stamp.size)
    with Content(each.path, each.source.name, each.stamp.size, progress) as content:
        content.callback(stager.discard)
        kind = choose_format(content, settings.format)
        opener = partial(open_rows, content, kind)
        if kind.name == "parquet":  # its N can be read alone, and the rest copied
            found = detect(opener, settings, only_n=not settings.types)
        else:
            found = detect(opener, settings, keeper=stager)
        failure = strict_failure(each.path, settings, found.counts, found.missing_columns)
        return failure or Survey(*content.fingerprint(), found, stager.keep())


def surveyed(each: Input, outcome: Survey | FileReport) -> Input:
    """Return an input with what its survey has shown."""
    if isinstance(outcome, FileReport):
        return replace(each, state="failed", error=outcome.error)
    found = outcome.found
    column = f"{found.format.sheet}!{found.column}" if found.format.sheet else found.column
    has_rows = found.spread.count > 0
    return replace(each, fingerprint=outcome.fingerprint, column=column, has_rows=has_rows)
