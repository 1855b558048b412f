"""The ``waiting`` and ``stale`` of ``divsub status``: data that should have been loaded by now."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from ..catalog.records import StoredResult
from ..errors import UsageError
from ..settings.file import read_config
from ..settings.options import matches_end
from ..settings.quantities import parse_duration
from ..storage import storage_for
from .watchlist import Watchlist


@dataclass(frozen=True)
class WaitingFile:
    """A file that may not be complete yet."""

    source: str
    since: str
    seconds: int


@dataclass(frozen=True)
class StaleSection:
    """A ``[[files]]`` section whose ``max_age`` has passed."""

    match: str
    max_age: str
    last_loaded_at: str | None


def seconds_since(timestamp: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()


def waiting_files(watchlist: Watchlist) -> list[WaitingFile]:
    """Return the files that wait, the longest wait first."""
    waiting = [
        WaitingFile(path, since, round(seconds_since(since)))
        for path, file in watchlist.unloaded.items()
        if (since := file.waiting_since)
    ]
    return sorted(waiting, key=lambda file: (file.since, file.source))


def stale_sections(
    watchlist: Watchlist, results: list[StoredResult], output: str, config: str | None
) -> list[StaleSection]:
    """Return the ``[[files]]`` sections for which no file was loaded within their ``max_age``."""
    # An empty file counts as a delivery, but one whose rows were all rejected does not.
    accepted = [r for r in results if r.provenance.rows_solved or not r.provenance.reasons]
    stale = []
    for pattern, max_age in _max_ages(watchlist, output, config):
        matching = (result for result in reversed(accepted) if _matches(result, pattern))
        last = next((result.provenance.loaded_at for result in matching), None)
        if not last or seconds_since(last) > parse_duration(max_age, "max_age").total_seconds():
            stale.append(StaleSection(pattern, max_age, last))
    return stale


def _matches(result: StoredResult, pattern: str) -> bool:
    paths = filter(None, [result.provenance.source, result.provenance.link])
    return any(matches_end(path, pattern, or_folder=True) for path in paths)


def _max_ages(watchlist: Watchlist, output: str, config: str | None) -> list[tuple[str, str]]:
    """Return each pattern with its ``max_age``, as runs recorded them.

    A settings file that is at hand counts as it is now, if it is given or is meant for this output.
    """
    by_job = dict(watchlist.max_ages)
    with suppress(UsageError):  # a faulty file fails each run, and `status` has to show that
        if values := read_config(config):
            named = values.get("output")
            names_this_output = named and storage_for(named).resolve(named) == output
            own = [job for job in by_job if job.split("\n")[0] == values["config"]]
            if config or names_this_output or own:
                ages = {s.match: s.max_age for s in values["files"] if s.max_age}
                by_job |= dict.fromkeys([values["config"], *own], ages)
    return sorted({pair for ages in by_job.values() for pair in ages.items()})
