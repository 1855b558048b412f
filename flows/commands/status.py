"""``divsub status``: what an output holds, from its footers."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain
from json import dumps
from typing import Any

from rich.filesize import decimal

from ..catalog.paths import SUPERSEDED, home_folder
from ..catalog.records import StoredResult
from ..catalog.sequence import first_with_content
from ..catalog.stored import read_stored, read_superseded, total_bytes
from ..deliveries.history import Operation, departures
from ..deliveries.options import as_arguments
from ..errors import at_most, printable
from ..monitor.last_run import read_last_run
from ..monitor.overdue import seconds_since, stale_sections, waiting_files
from ..monitor.watchlist import read_watchlist
from ..reports.text import columns, counted, listed, short
from ..settings.options import parse_duration
from ..storage.presence import existing_files
from .results import output_folder

_SHOWN_OF_A_KIND = 10
_SHOWN_FOLDERS = 30
_MORE = "  ... and {:,} more; see --all"


def status(
    output: str | None, json: bool, all: bool, max_age: str | None, config: str | None = None
) -> int:
    """Print an overview, or every result. The exit status is 1 if something is wrong."""
    if max_age is not None:
        parse_duration(max_age, "--max-age")
    # superseded/ only grows and may be archived, so what a monitor calls does not read it.
    with_superseded = all or (json and not max_age)
    held = read_status(output_folder(output, config), config, with_superseded=with_superseded)
    if json:
        print(dumps(held, indent=2))
    else:
        table = _each_result(held) if all else _each_folder(held["files"])
        print(_last_run(held["last_run"]), *table, *_totals(held), *_attention(held, all), sep="\n")
    alarms = list(_alarms(held, max_age)) if max_age else []
    for alarm in alarms:
        print(f"divsub: {printable(alarm)}", file=sys.stderr)
    return 1 if held["damaged"] or alarms else 0


def _alarms(held: dict[str, Any], max_age: str) -> Iterator[str]:
    """Yield each reason for a monitor to call someone."""
    seconds = parse_duration(max_age, "--max-age").total_seconds()
    last = held["last_run"]
    if not last or seconds_since(last["finished"]) > seconds:
        yield f"no run has finished in the last {max_age}"
    elif last["error"]:
        yield "the last run failed"
    if held["failed"]:
        yield f"failed, and not loaded since: {counted(len(held['failed']), 'file')}"
    if stuck := sum(seconds_since(file["since"]) > seconds for file in held["waiting"]):
        yield f"waiting for more than {max_age}: {counted(stuck, 'file')}"
    for section in held["stale"]:
        yield f"no file that matches {section['match']} was loaded in the last {section['max_age']}"


def read_status(
    output: str, config: str | None = None, *, with_superseded: bool = True
) -> dict[str, Any]:
    """Return what ``--json`` prints."""
    stored = read_stored(output)
    firsts = first_with_content(stored.results)
    input_paths = {result: result.provenance.input_paths(output) for result in stored.results}
    present = existing_files(chain.from_iterable(input_paths.values()))

    def entry_with_details(result: StoredResult) -> dict[str, Any]:
        provenance = result.provenance
        first = firsts.get(provenance.fingerprint, result)
        return _entry(result) | {
            "rejects": result.rejects and result.rejects.path,
            "input": "gone" if present.isdisjoint(input_paths[result]) else "present",
            "duplicate_of": None if first is result else first.provenance.source,
            "supersedes": [f"{output}/{path}" for path in provenance.supersedes],
        }

    files = list(map(entry_with_details, stored.results))
    superseded = None
    superseded_bytes = None
    if with_superseded:
        left_in = departures(output, stored)
        superseded = [
            _entry(result) | _departure(left_in.get(result.write_id))
            for result in read_superseded(output, stored)
        ]
        superseded_bytes = total_bytes(f"{output}/{SUPERSEDED}")
    damaged = [file for file in stored.damaged + stored.stray_rejects if not file.provenance]
    last_run, failed_last = read_last_run(output)
    watchlist = read_watchlist(output)
    failed = {path: file.error for path, file in watchlist.unloaded.items() if file.error}
    failed |= failed_last  # releases before 0.5.0 kept no watchlist
    return {
        "output": output,
        "last_run": last_run and last_run._asdict(),
        "rows_solved": sum(file["rows_solved"] for file in files),
        "rows_rejected": sum(file["rows_rejected"] for file in files),
        "totals_skipped": sum(file["totals_skipped"] for file in files),
        "files": files,
        "superseded": superseded,
        "superseded_bytes": superseded_bytes,
        "damaged": [file.path for file in damaged],
        "failed": [{"source": path, "error": failed[path]} for path in sorted(failed)],
        "waiting": waiting_files(watchlist),
        "stale": stale_sections(watchlist, stored.results, output, config),
    }


def _entry(result: StoredResult) -> dict[str, Any]:
    counts = ("rows_solved", "rows_rejected", "totals_skipped", "reasons")
    names = ("source", *counts, "loaded_at", "run_id")
    entry = {name: getattr(result.provenance, name) for name in names}
    return entry | {"result": result.path, "options": result.provenance.all_options}


def _departure(operation: Operation | None) -> dict[str, Any]:
    """Say when and by what a result was superseded. The history may not reach back that far."""
    return {
        "superseded_at": operation and operation.started,
        "superseded_by": operation and operation.command,
        "operation_id": operation and str(operation.id),
    }


def _time(timestamp: str) -> str:
    return timestamp[:19].replace("T", " ")


def _last_run(last: dict[str, Any] | None) -> str:
    if not last:
        return "Last run: none has finished"
    cause = f": {printable(last['error'], 2000)}" if last["error"] else ""
    return f"Last run: {_time(last['finished'])} UTC, {last['outcome']}{cause}"


def _options(file: dict[str, Any]) -> str:
    return printable(as_arguments(file["options"]))


def _by_folder(files: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """Return the results of each folder of inputs, the folder with the latest load first."""
    by_folder = defaultdict(list)
    for file in reversed(files):
        by_folder[home_folder(file["source"])].append(file)
    return by_folder


def _each_folder(files: list[dict[str, Any]]) -> list[str]:
    """Return a line for each folder of inputs, with the options of its latest load."""
    rows: list[list[Any]] = [
        ["Latest load (UTC)", "Results", "Solved", "Rejected", "Folder", "Options"]
    ]
    for folder, results in _by_folder(files).items():
        latest = results[0]
        solved = sum(file["rows_solved"] for file in results)
        rejected = sum(file["rows_rejected"] for file in results)
        time = _time(latest["loaded_at"])
        rows.append([time, len(results), solved, rejected, short(folder), _options(latest)])
    return at_most(columns(rows), _SHOWN_FOLDERS + 1, _MORE) if files else []


def _each_result(held: dict[str, Any]) -> list[str]:
    """Return a line for each result, with the path that ``forget`` or ``restore`` takes."""
    rows = [["Loaded (UTC)", "Solved", "Rejected", "Input", "Source", "Result", "Options"]]
    for file in held["files"] + held["superseded"]:
        source = short(file["source"])
        if file.get("supersedes"):
            source += f" (superseded {counted(len(file['supersedes']), 'result')})"
        if file.get("superseded_at"):
            by = f"{file['superseded_by']} {file['operation_id']}"
            source += f" (superseded {_time(file['superseded_at'])} by {by})"
        if file["totals_skipped"]:
            source += f" ({counted(file['totals_skipped'], 'total')} skipped)"
        counts = file["rows_solved"], file["rows_rejected"]
        places = file.get("input", "-"), source, short(file["result"])
        rows.append([_time(file["loaded_at"]), *counts, *places, _options(file)])
    return columns(rows) if rows[1:] else []


def _totals(held: dict[str, Any]) -> Iterator[str]:
    gone = sum(file["input"] == "gone" for file in held["files"])
    totals = (
        f", {counted(held['totals_skipped'], 'total')} skipped" if held["totals_skipped"] else ""
    )
    yield (
        f"{counted(len(held['files']), 'result')}: {counted(held['rows_solved'], 'row')} solved, "
        f"{held['rows_rejected']:,} rejected{totals}; {counted(gone, 'input')} gone"
    )
    if held["superseded"] is None:
        return
    rows = sum(file["rows_solved"] for file in held["superseded"])
    yield (
        f"In {SUPERSEDED}/: {counted(len(held['superseded']), 'result')}, {counted(rows, 'row')}, "
        f"{decimal(held['superseded_bytes'])}"
    )


def _stale(section: dict[str, Any]) -> str:
    last = section["last_loaded_at"]
    when = f"last loaded at {_time(last)} UTC" if last else "never loaded"
    return printable(f"Stale: {section['match']}: {when}, and its max_age is {section['max_age']}")


def _mixed_options(files: list[dict[str, Any]]) -> Iterator[str]:
    """Yield a line for each folder whose results have different options."""
    for folder, results in _by_folder(files).items():
        options = [file["options"] for file in results]
        names = sorted(set(chain.from_iterable(options)))
        mixed = [n for n in names if any(each.get(n) != options[0].get(n) for each in options)]
        if mixed:
            flags = printable(", ".join(f"--{name.replace('_', '-')}" for name in mixed))
            line = f"Mixed options: the results of {short(folder)} differ in {flags}"
            if "types" in mixed or "moves" in mixed:
                line += "; `divsub rewrite` gives them the same --types and --moves"
            yield line


def _attention(held: dict[str, Any], shows_all: bool) -> Iterator[str]:
    """Yield the lines on results that need attention: a few of each kind, the latest first."""
    files = held["files"][::-1]
    kinds = [
        [
            f"Damaged: {short(path)}; run on its input again, or withdraw it with `divsub forget`"
            for path in held["damaged"]
        ],
        [
            f"Failed: {short(file['source'])}: {printable(file['error'], 200)}"
            for file in held["failed"]
        ],
        [
            f"Waiting: {short(file['source'])}: for {timedelta(seconds=file['seconds'])}, "
            f"since {_time(file['since'])} UTC"
            for file in held["waiting"]
        ],
        list(map(_stale, held["stale"])),
        [
            f"Rejects: {short(file['source'])}: {listed(file['reasons'])}"
            for file in files
            if file["reasons"] and file["input"] == "present"
        ],
        [
            f"Duplicate: {short(file['source'])} is a duplicate of {short(file['duplicate_of'])}"
            for file in files
            if file["duplicate_of"]
        ],
        list(_mixed_options(held["files"])),
    ]
    for lines in kinds:
        yield from lines if shows_all else at_most(lines, _SHOWN_OF_A_KIND, _MORE)
