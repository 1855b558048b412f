"""``divsub status``: what an output holds, from its footers."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from json import dumps
from typing import Any

from rich.filesize import decimal

from ..deliveries.contents import input_is_present
from ..deliveries.facts import StoredResult
from ..deliveries.history import first_with_content
from ..deliveries.options import as_arguments
from ..deliveries.paths import SUPERSEDED, home_folder
from ..deliveries.stored import our_paths, read_stored, read_superseded
from ..errors import UsageError, at_most, printable
from ..reports.last_run import read_last_run
from ..reports.text import columns, counted, listed, short
from ..storage import map_concurrently_if_remote, storage_for
from .results import output_folder

_SHOWN_OF_A_KIND = 10
_SHOWN_FOLDERS = 30
_MORE = "  ... and {:,} more; see --all"
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def status(
    output: str | None, json: bool, all: bool, max_age: str | None, config: str | None = None
) -> int:
    """Print an overview, or every result. The exit status is 1 if something is wrong."""
    oldest = datetime.now(UTC) - _duration(max_age) if max_age is not None else None
    held = read_status(output_folder(output, config))
    if json:
        print(dumps(held, indent=2))
    else:
        table = _each_result(held) if all else _each_folder(held["files"])
        print(_last_run(held["last_run"]), *table, *_totals(held), *_attention(held, all), sep="\n")
    last = held["last_run"]
    if oldest and (not last or datetime.fromisoformat(last["finished"]) < oldest):
        print(f"divsub: no run has finished in the last {printable(str(max_age))}", file=sys.stderr)
        return 1
    return 1 if held["damaged"] or (oldest and last["error"]) else 0


def _duration(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?([smhd])", text.strip().lower())
    if not match:
        raise UsageError("--max-age takes a time such as 90m, 2h or 1d")
    return timedelta(**{_UNITS[match[2]]: float(match[1])})


def read_status(output: str) -> dict[str, Any]:
    """Return what ``--json`` prints."""
    stored = read_stored(output)
    firsts = first_with_content(stored.results)

    def entry_with_details(result: StoredResult) -> dict[str, Any]:
        record = result.provenance
        first = firsts.get(record.fingerprint, result)
        return _entry(result) | {
            "rejects": result.rejects and result.rejects.path,
            "input": "present" if input_is_present(record, output) else "gone",
            "duplicate_of": None if first is result else first.provenance.source,
            "supersedes": [f"{output}/{path}" for path in record.supersedes],
        }

    files = map_concurrently_if_remote(entry_with_details, stored.results, output)
    stamps = map_concurrently_if_remote(
        storage_for(output).stamp, our_paths(f"{output}/{SUPERSEDED}"), output
    )
    damaged = [file for file in stored.damaged + stored.stray_rejects if not file.provenance]
    last_run, failed = read_last_run(output)
    return {
        "output": output,
        "last_run": last_run and last_run._asdict(),
        "rows_solved": sum(file["rows_solved"] for file in files),
        "rows_rejected": sum(file["rows_rejected"] for file in files),
        "files": files,
        "superseded": list(map(_entry, read_superseded(output, stored))),
        "superseded_bytes": sum(stamp.size for stamp in stamps),
        "damaged": [file.path for file in damaged],
        "failed": failed,
    }


def _entry(result: StoredResult) -> dict[str, Any]:
    names = ("source", "rows_solved", "rows_rejected", "reasons", "loaded_at", "run_id")
    entry = {name: getattr(result.provenance, name) for name in names}
    return entry | {"result": result.path, "options": result.provenance.all_options}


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
        counts = file["rows_solved"], file["rows_rejected"]
        places = file.get("input", "-"), source, short(file["result"])
        rows.append([_time(file["loaded_at"]), *counts, *places, _options(file)])
    return columns(rows) if rows[1:] else []


def _totals(held: dict[str, Any]) -> Iterator[str]:
    gone = sum(file["input"] == "gone" for file in held["files"])
    yield (
        f"{counted(len(held['files']), 'result')}: {counted(held['rows_solved'], 'row')} solved, "
        f"{held['rows_rejected']:,} rejected; {counted(gone, 'input')} gone"
    )
    rows = sum(file["rows_solved"] for file in held["superseded"])
    yield (
        f"In {SUPERSEDED}/: {counted(len(held['superseded']), 'result')}, {counted(rows, 'row')}, "
        f"{decimal(held['superseded_bytes'])}"
    )


def _attention(held: dict[str, Any], shows_all: bool) -> Iterator[str]:
    """Yield the lines on results that need attention: a few of each kind, the latest first."""
    files = held["files"][::-1]
    kinds = [
        [
            f"Damaged: {short(path)}; run on its input again, or withdraw it with `divsub forget`"
            for path in held["damaged"]
        ],
        [
            f"Failed in the last run: {short(file['source'])}: {printable(file['error'], 200)}"
            for file in held["failed"]
        ],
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
        [
            f"Mixed options: the results of {short(folder)} were made with different options; "
            "`divsub rewrite` gives them the same --types and --moves"
            for folder, results in _by_folder(held["files"]).items()
            if any(file["options"] != results[0]["options"] for file in results)
        ],
    ]
    for lines in kinds:
        yield from lines if shows_all else at_most(lines, _SHOWN_OF_A_KIND, _MORE)
