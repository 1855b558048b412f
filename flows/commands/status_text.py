"""An output's status in words."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain
from typing import Any

from rich.filesize import decimal

from ..catalog.paths import SUPERSEDED, home_folder
from ..deliveries.options import as_arguments
from ..errors import at_most, printable
from ..monitor.last_run import LastRun
from ..monitor.overdue import StaleSection
from ..monitor.status import CurrentResult, ResultStatus, Status
from ..reports.text import columns, counted, listed, short, to_the_second

_SHOWN_OF_A_KIND = 10
_SHOWN_FOLDERS = 30
_MORE = "  ... and {:,} more; see --all"


def status_text(status: Status, *, shows_all: bool) -> str:
    """Return an overview, or with ``shows_all`` every result."""
    table = _each_result(status) if shows_all else _each_folder(status.files)
    attention = _attention(status, shows_all=shows_all)
    return "\n".join([_last_run(status.last_run), *table, *_totals(status), *attention])


def _last_run(last: LastRun | None) -> str:
    if not last:
        return "Last run: none has finished"
    cause = f": {printable(last.error, 2000)}" if last.error else ""
    return f"Last run: {to_the_second(last.finished)} UTC, {last.outcome}{cause}"


def _options(file: ResultStatus) -> str:
    return printable(as_arguments(file.options))


def _by_folder(files: list[CurrentResult]) -> dict[str, list[CurrentResult]]:
    """Return the results of each folder of inputs, the folder with the latest load first."""
    by_folder = defaultdict(list)
    for file in reversed(files):
        by_folder[home_folder(file.source)].append(file)
    return by_folder


def _each_folder(files: list[CurrentResult]) -> list[str]:
    """Return a line for each folder of inputs, with the options of its latest load."""
    rows: list[list[Any]] = [
        ["Latest load (UTC)", "Results", "Solved", "Rejected", "Folder", "Options"]
    ]
    for folder, results in _by_folder(files).items():
        latest = results[0]
        solved = sum(file.rows_solved for file in results)
        rejected = sum(file.rows_rejected for file in results)
        time = to_the_second(latest.loaded_at)
        rows.append([time, len(results), solved, rejected, short(folder), _options(latest)])
    return at_most(columns(rows), _SHOWN_FOLDERS + 1, _MORE) if files else []


def _each_result(status: Status) -> list[str]:
    """Return a line for each result, with the path that ``forget`` or ``restore`` takes."""
    rows: list[list[Any]] = [
        ["Loaded (UTC)", "Solved", "Rejected", "Input", "Source", "Result", "Options"]
    ]
    for current in status.files:
        count = len(current.supersedes)
        remark = f" (superseded {counted(count, 'result')})" if count else ""
        rows.append(_result_row(current, current.input, remark))
    for old in status.superseded or []:
        by = f"{old.superseded_by} {old.operation_id}"
        time = old.superseded_at
        remark = f" (superseded {to_the_second(time)} by {by})" if time else ""
        rows.append(_result_row(old, "-", remark))
    return columns(rows) if rows[1:] else []


def _result_row(file: ResultStatus, input_state: str, remark: str) -> list[Any]:
    if file.totals_skipped:
        remark += f" ({counted(file.totals_skipped, 'total')} skipped)"
    counts = file.rows_solved, file.rows_rejected
    places = input_state, short(file.source) + remark, short(file.result)
    return [to_the_second(file.loaded_at), *counts, *places, _options(file)]


def _totals(status: Status) -> Iterator[str]:
    gone = sum(file.input == "gone" for file in status.files)
    totals = f", {counted(status.totals_skipped, 'total')} skipped" if status.totals_skipped else ""
    yield (
        f"{counted(len(status.files), 'result')}: {counted(status.rows_solved, 'row')} solved, "
        f"{status.rows_rejected:,} rejected{totals}; {counted(gone, 'input')} gone"
    )
    if status.superseded is None:
        return
    rows = sum(file.rows_solved for file in status.superseded)
    yield (
        f"In {SUPERSEDED}/: {counted(len(status.superseded), 'result')}, {counted(rows, 'row')}, "
        f"{decimal(status.superseded_bytes or 0)}"
    )


def _stale(section: StaleSection) -> str:
    last = section.last_loaded_at
    when = f"last loaded at {to_the_second(last)} UTC" if last else "never loaded"
    return printable(f"Stale: {section.match}: {when}, and its max_age is {section.max_age}")


def _mixed_options(files: list[CurrentResult]) -> Iterator[str]:
    """Yield a line for each folder whose results have different options."""
    for folder, results in _by_folder(files).items():
        options = [file.options for file in results]
        names = sorted(set(chain.from_iterable(options)))
        mixed = [n for n in names if any(each.get(n) != options[0].get(n) for each in options)]
        if mixed:
            flags = printable(", ".join(f"--{name.replace('_', '-')}" for name in mixed))
            line = f"Mixed options: the results of {short(folder)} differ in {flags}"
            if "types" in mixed or "moves" in mixed:
                line += "; `divsub rewrite` gives them the same --types and --moves"
            yield line


def _attention(status: Status, *, shows_all: bool) -> Iterator[str]:
    """Yield the lines on results that need attention: a few of each kind, the latest first."""
    files = status.files[::-1]
    kinds = [
        [
            f"Damaged: {short(path)}; run on its input again, or withdraw it with `divsub forget`"
            for path in status.damaged
        ],
        [f"Failed: {short(file.source)}: {printable(file.error, 200)}" for file in status.failed],
        [
            f"Waiting: {short(file.source)}: for {timedelta(seconds=file.seconds)}, "
            f"since {to_the_second(file.since)} UTC"
            for file in status.waiting
        ],
        list(map(_stale, status.stale)),
        [
            f"Rejects: {short(file.source)}: {listed(file.reasons)}"
            for file in files
            if file.reasons and file.input == "present"
        ],
        [
            f"Duplicate: {short(file.source)} is a duplicate of {short(file.duplicate_of)}"
            for file in files
            if file.duplicate_of
        ],
        list(_mixed_options(status.files)),
    ]
    for lines in kinds:
        yield from lines if shows_all else at_most(lines, _SHOWN_OF_A_KIND, _MORE)
