"""What a monitor must know and no footer says: files that are not loaded, and those that are due.

A summary covers one run alone, and runs on other inputs may share the output. So each run carries
this list on.
"""

import json
import os
import socket
from contextlib import suppress
from typing import NamedTuple

from ..deliveries.facts import Facts
from ..reports.counts import FileReport
from ..settings.file import read_config
from ..settings.options import Settings
from ..storage import as_typed, storage_for, write_file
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
    """For each job, the ``max_age`` of each pattern.

    A job is named by the path of its settings file, its host and its inputs, each on a line.
    """


def read_watchlist(output: str) -> Watchlist:
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        saved = json.loads(storage_for(output).read(f"{output}/{_FILE}"))
        return Watchlist(
            {path: Unloaded(**fields) for path, fields in saved["unloaded"].items()},
            {config: dict(ages) for config, ages in saved["max_ages"].items()},
        )
    return Watchlist({}, {})


def update_watchlist(facts: Facts, reports: list[FileReport], now: str) -> None:
    """Add what a run has left unloaded, and drop what it has loaded or finds gone."""
    before = read_watchlist(facts.output)
    unloaded = _unloaded(before.unloaded, reports, facts, now)
    after = Watchlist(unloaded, _max_ages(before.max_ages, facts.settings))
    if after != before:
        save_watchlist(after, facts.output)


def save_watchlist(watchlist: Watchlist, output: str) -> None:
    unloaded = {path: file._asdict() for path, file in watchlist.unloaded.items()}
    text = json.dumps({"unloaded": unloaded, "max_ages": watchlist.max_ages})
    write_file(f"{output}/{_FILE}", text, output)


def _max_ages(before: dict[str, dict[str, str]], settings: Settings) -> dict[str, dict[str, str]]:
    """Replace the ``max_age`` of this run's job. Those of other jobs and other hosts stay."""
    config = settings.config or ""
    host = socket.gethostname()
    # A run by hand may be given other inputs. It is still the job that its settings file describes.
    in_file = read_config(config).get("inputs") if config else None
    inputs = sorted(map(as_typed, in_file or settings.inputs))

    def is_this_job(job: str) -> bool:
        other_config, _, rest = job.partition("\n")
        other_host, *other_inputs = rest.split("\n")
        if other_config != config:  # the job may have got another settings file, or lost its own
            return other_inputs == inputs and not os.path.exists(other_config)
        return other_host in (host, "") or not set(inputs).isdisjoint(other_inputs)

    max_ages = {job: ages for job, ages in before.items() if not is_this_job(job)}
    if ages := {section.match: section.max_age for section in settings.files if section.max_age}:
        max_ages["\n".join([config, host, *inputs])] = ages
    return max_ages


def _unloaded(
    before: dict[str, Unloaded], reports: list[FileReport], facts: Facts, now: str
) -> dict[str, Unloaded]:
    inputs = sorted(map(as_typed, facts.settings.inputs))
    exclude = list(facts.settings.exclude)

    def still_counts(path: str) -> bool:
        # If the same job no longer reports a file, that is gone or has been excluded on purpose.
        is_same_job = before[path].inputs == inputs and set(before[path].exclude) <= set(exclude)
        return not is_same_job and not facts.files.arguments_lacking(path)

    others = sorted(before.keys() - {report.source for report in reports})
    unloaded = {path: before[path] for path in others if still_counts(path)}
    for report in reports:
        if report.status == "failed":
            unloaded[report.source] = Unloaded(report.error, None, inputs, exclude)
        elif report.status == "waiting":
            last = before.get(report.source, Unloaded(None, None, inputs, exclude))
            unloaded[report.source] = Unloaded(
                last.error, last.waiting_since or now, inputs, exclude
            )
    return unloaded
