"""Read an input before the table is built: which content is it, and how large are its N?"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from solver.plan import Spread
from solver.progress import Progress
from solver.threads import thread_count

from ..deliveries.facts import Input
from ..execution.executor import Step
from ..reading.content import Content
from ..reading.detection import Detection, detect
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
    with Content(each.path, each.source.name, settings.format, each.stamp.size) as content:
        content.callback(stager.discard)
        if content.format().name == "parquet":  # its N can be read alone, and the rest copied
            found = _detect_parquet(content, settings, progress)
        else:
            found = detect(content, settings, progress, keeper=stager)
        failure = strict_failure(each.path, settings, found.counts, found.missing_columns)
        return failure or Survey(content.fingerprint(), content.size, found, stager.keep())


def _detect_parquet(content: Content, settings: Settings, progress: Progress) -> Detection:
    """Read N, or only its statistics. A large file is hashed on another thread meanwhile."""
    if content.is_in_memory or content.is_compressed or thread_count() == 1:
        return detect(content, settings, progress, only_n=not settings.types)
    with content.hashing_in_background():
        found = detect(content, settings, progress, only_n=not settings.types)
        Spread.of(np.empty(0, np.int64))  # the first kernel takes a while to load, so do that now
    return found


def surveyed(each: Input, outcome: Survey | FileReport) -> Input:
    """Return an input with what its survey has shown."""
    if isinstance(outcome, FileReport):
        return replace(each, state="failed", error=outcome.error)
    found = outcome.found
    column = f"{found.format.sheet}!{found.column}" if found.format.sheet else found.column
    has_rows = found.spread.count > 0
    return replace(each, fingerprint=outcome.fingerprint, column=column, has_rows=has_rows)
