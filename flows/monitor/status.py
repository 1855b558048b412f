"""Gather what an output holds, and how its runs have gone. docs/operations.md has the fields."""

import time
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ..catalog.paths import SUPERSEDED
from ..catalog.records import Stored, StoredResult
from ..catalog.sequence import first_with_content
from ..catalog.stored import read_stored, read_superseded, total_bytes
from ..deliveries.history import being_undone, last_moves, latest_id
from ..storage.presence import existing_files
from .last_run import LastRun, read_last_run
from .overdue import StaleSection, WaitingFile, stale_sections, waiting_files
from .watchlist import read_watchlist

_PATIENCE = 5
"""Seconds to wait for an undo. One that was killed does not end until the next run."""


@dataclass(frozen=True)
class ResultStatus:
    """What the footer of a result says, in ``results/`` or in ``superseded/``."""

    source: str
    result: str
    rows_solved: int
    rows_rejected: int
    totals_skipped: int
    reasons: dict[str, int]
    loaded_at: str
    run_id: str | None
    options: dict[str, Any]


@dataclass(frozen=True)
class CurrentResult(ResultStatus):
    """A result in ``results/``."""

    rejects: str | None
    input: str
    """``present`` or ``gone``."""
    duplicate_of: str | None
    supersedes: list[str]


@dataclass(frozen=True)
class SupersededResult(ResultStatus):
    """A result in ``superseded/``. These fields are None if the history no longer has them."""

    superseded_at: str | None
    superseded_by: str | None
    operation_id: str | None


@dataclass(frozen=True)
class FailedFile:
    """A file that has failed, and has not been loaded since."""

    source: str
    error: str


@dataclass(frozen=True)
class Status:
    """All that ``divsub status --json`` prints."""

    output: str
    last_run: LastRun | None
    rows_solved: int
    rows_rejected: int
    totals_skipped: int
    files: list[CurrentResult]
    superseded: list[SupersededResult] | None
    superseded_bytes: int | None
    damaged: list[str]
    failed: list[FailedFile]
    waiting: list[WaitingFile]
    stale: list[StaleSection]


def read_status(output: str, config: str | None = None, *, with_superseded: bool = True) -> Status:
    """Read an output's status. It takes no lock, so other commands may be at work."""
    stored = _read_between_undos(output)
    files = _current_results(stored, output)
    damaged = [file for file in stored.damaged + stored.stray_rejects if not file.provenance]
    last_run, failed_last = read_last_run(output)
    watchlist = read_watchlist(output)
    failed = {path: file.error for path, file in watchlist.unloaded.items() if file.error}
    failed |= failed_last  # releases before 0.5.0 kept no watchlist
    return Status(
        output=output,
        last_run=last_run,
        rows_solved=sum(file.rows_solved for file in files),
        rows_rejected=sum(file.rows_rejected for file in files),
        totals_skipped=sum(file.totals_skipped for file in files),
        files=files,
        superseded=_superseded_results(stored, output) if with_superseded else None,
        superseded_bytes=total_bytes(f"{output}/{SUPERSEDED}") if with_superseded else None,
        damaged=[file.path for file in damaged],
        failed=[FailedFile(path, failed[path]) for path in sorted(failed)],
        waiting=waiting_files(watchlist),
        stale=stale_sections(watchlist, stored.results, output, config),
    )


def _read_between_undos(output: str) -> Stored:
    """Read the results, but not during an undo, which takes some out before others come back."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        operation_id = latest_id(output)
        if being_undone(output):
            time.sleep(0.05)
            continue
        stored = read_stored(output)
        if latest_id(output) == operation_id:
            return stored
    return read_stored(output)


def _current_results(stored: Stored, output: str) -> list[CurrentResult]:
    firsts = first_with_content(stored.results)
    input_paths = {result: result.provenance.input_paths(output) for result in stored.results}
    present = existing_files(chain.from_iterable(input_paths.values()))

    def describe(result: StoredResult) -> CurrentResult:
        first = firsts.get(result.provenance.fingerprint, result)
        return CurrentResult(
            **_shared_fields(result),
            rejects=result.rejects.path if result.rejects else None,
            input="gone" if present.isdisjoint(input_paths[result]) else "present",
            duplicate_of=None if first is result else first.provenance.source,
            supersedes=[f"{output}/{path}" for path in result.provenance.supersedes],
        )

    return list(map(describe, stored.results))


def _superseded_results(stored: Stored, output: str) -> list[SupersededResult]:
    departures = last_moves(output, stored).departures

    def describe(result: StoredResult) -> SupersededResult:
        operation = departures.get(result.write_id)
        return SupersededResult(
            **_shared_fields(result),
            superseded_at=operation.started if operation else None,
            superseded_by=operation.command if operation else None,
            operation_id=str(operation.id) if operation else None,
        )

    return list(map(describe, read_superseded(output, stored)))


def _shared_fields(result: StoredResult) -> dict[str, Any]:
    """Return the fields of `ResultStatus`."""
    counts = ("rows_solved", "rows_rejected", "totals_skipped", "reasons")
    names = ("source", *counts, "loaded_at", "run_id")
    fields = {name: getattr(result.provenance, name) for name in names}
    return fields | {"result": result.path, "options": result.provenance.all_options}
