"""``divsub.run`` and ``divsub.status``: the pipeline from Python, without Prefect."""

import os
from typing import Any

from .catalog.stored import existing_output
from .execution.progress import Display
from .monitor.last_run import recording_failure
from .monitor.status import Status, read_status
from .pipeline import run_untracked
from .reports.counts import Summary
from .reports.findings import FilesFailed
from .settings.file import load_settings


def run(**options: Any) -> Summary:
    """Solve files of N, write Parquet, and return the `Summary`.

    The options are the flow's parameters, as in ``run(inputs="landing", output="out")``. As for
    ``divsub run``, they override the settings file.

    Raises `FilesFailed` if some files fail, `RunError` if the run fails as a whole, and
    `UsageError` for a bad option. Rejected rows raise nothing; see ``rejects_outstanding``.
    """
    with recording_failure(options):
        summary = run_untracked(load_settings(options), Display())
    if summary.files_failed:
        raise FilesFailed(summary)
    return summary


def status(output: str | os.PathLike[str]) -> Status:
    """Return what an output folder holds, with the fields of ``divsub status --json``."""
    return read_status(existing_output(output))
