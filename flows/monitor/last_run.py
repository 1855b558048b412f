"""How the last run ended. A run that fails as a whole has no summary, so it leaves a record."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..catalog.paths import SUMMARY
from ..catalog.provenance import timestamp
from ..errors import describe
from ..reports.text import counted
from ..settings.file import output_in_file
from ..storage import location, storage_for, write_file
from ..storage.base import WORK_FOLDER

_FAILURE = f"{WORK_FOLDER}/failure.json"


@dataclass(frozen=True)
class LastRun:
    finished: str
    outcome: str
    """``completed``, ``completed with rejects`` or ``failed``."""
    error: str | None


def read_last_run(output: str) -> tuple[LastRun | None, dict[str, str]]:
    """Return the last run that has ended, and the error of each file in the last summary."""
    storage = storage_for(output)
    runs = []
    failed = {}
    with suppress(FileNotFoundError, ValueError):
        path = f"{output}/{SUMMARY}"
        summary = json.loads(storage.read(path))
        failed = {file["source"]: file["error"] for file in summary["files"] if file["error"]}
        finished = summary.get("finished") or timestamp(storage.stamp(path).modified / 10**9)
        if failed:
            runs.append(LastRun(finished, "failed", f"{counted(len(failed), 'file')} failed"))
        else:
            outcome = "completed with rejects" if summary["rejects_outstanding"] else "completed"
            runs.append(LastRun(finished, outcome, None))
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):  # it may be damaged
        failure = json.loads(storage.read(f"{output}/{_FAILURE}"))
        finished = timestamp(datetime.fromisoformat(failure["finished"]).timestamp())
        runs.append(LastRun(finished, "failed", str(failure["error"])))
    return max(runs, key=lambda run: run.finished, default=None), failed


@contextmanager
def recording_failure(given: dict[str, Any]) -> Iterator[None]:
    """Call `record_failure` for an error that passes through."""
    try:
        yield
    except Exception as error:
        record_failure(given, error)
        raise


def record_failure(given: dict[str, Any], error: Exception) -> tuple[str, bool]:
    """Note in the output that a run has failed. Return the output, and whether the cause is new.

    The settings may be the cause, so this takes the options as they were given.
    """
    output = ""
    cause = describe(error)
    is_new = True
    with suppress(Exception):  # the output may be the cause too
        output = location(given.get("output") or output_in_file(given.get("config")) or "")
        storage = storage_for(output)
        output = storage.resolve(output)
        if storage.kind(f"{output}/{WORK_FOLDER}"):  # a mistyped command creates no output
            last, _ = read_last_run(output)
            is_new = not last or last.error != cause
            record = LastRun(timestamp(time.time()), "failed", cause)
            write_file(f"{output}/{_FAILURE}", json.dumps(vars(record)), output)
    return output, is_new
