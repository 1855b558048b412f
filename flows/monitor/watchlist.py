"""What a monitor must know and no footer says: files that are not loaded, and those that are due.

A summary covers one run alone, and runs on other inputs may share the output. So each run carries
this list on.
"""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from ..reports.counts import FileReport
from ..settings.options import Settings
from ..storage import as_typed, map_concurrently_if_remote, storage_for, write_file
from ..storage.base import WORK_FOLDER

_FILE = f"{WORK_FOLDER}/watchlist.json"


class Unloaded(NamedTuple):
    """A file that has failed or waits, or a folder that has failed."""

    error: str | None
    """Why it last failed. This stays while a new version of the file waits."""
    waiting_since: str | None
    inputs: list[str]
    """The arguments of the last run that found it."""
    exclude: list[str]
    """What that run excluded."""


class Watchlist(NamedTuple):
    unloaded: dict[str, Unloaded]
    """By path."""
    max_ages: dict[str, dict[str, str]]
    """For each settings file that runs have used, the ``max_age`` of each pattern."""


def read_watchlist(output: str) -> Watchlist:
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        saved = json.loads(storage_for(output).read(f"{output}/{_FILE}"))
        return Watchlist(
            {path: Unloaded(**fields) for path, fields in saved["unloaded"].items()},
            {config: dict(ages) for config, ages in saved["max_ages"].items()},
        )
    return Watchlist({}, {})


def update_watchlist(output: str, reports: list[FileReport], settings: Settings, now: str) -> None:
    """Add what a run has left unloaded, and drop what it has loaded or finds gone."""
    before = read_watchlist(output)
    max_ages = {config: ages for config, ages in before.max_ages.items() if os.path.exists(config)}
    if settings.config:
        max_ages.pop(settings.config, None)
        if ages := {
            section.match: section.max_age for section in settings.files if section.max_age
        }:
            max_ages[settings.config] = ages
    after = Watchlist(_unloaded(before.unloaded, reports, settings, now), max_ages)
    if after != before:
        unloaded = {path: file._asdict() for path, file in after.unloaded.items()}
        text = json.dumps({"unloaded": unloaded, "max_ages": max_ages})
        write_file(f"{output}/{_FILE}", text, output)


def _unloaded(
    before: dict[str, Unloaded], reports: list[FileReport], settings: Settings, now: str
) -> dict[str, Unloaded]:
    inputs = sorted(map(as_typed, settings.inputs))
    exclude = list(settings.exclude)

    def still_counts(path: str) -> bool:
        # If the same job no longer reports a file, that is gone or has been excluded on purpose.
        is_same_job = before[path].inputs == inputs and set(before[path].exclude) <= set(exclude)
        return not is_same_job and not _is_gone(path)

    others = sorted(before.keys() - {report.source for report in reports})
    counts = map_concurrently_if_remote(still_counts, others, *others)
    unloaded = {path: before[path] for path, stays in zip(others, counts, strict=True) if stays}
    for report in reports:
        if report.status == "failed":
            unloaded[report.source] = Unloaded(report.error, None, inputs, exclude)
        elif report.status == "waiting":
            last = before.get(report.source, Unloaded(None, None, inputs, exclude))
            unloaded[report.source] = Unloaded(
                last.error, last.waiting_since or now, inputs, exclude
            )
    return unloaded


def _is_gone(path: str) -> bool:
    try:
        return storage_for(path).kind(path) is None
    except Exception:  # it is another run's input, which this run may be unable to reach
        return False
