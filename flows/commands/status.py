"""``divsub status``: what an output holds, from its footers."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from json import dumps, load
from typing import Any

from ..deliveries.options import as_arguments
from ..deliveries.paths import RESULTS, SUMMARY, SUPERSEDED, home_folder
from ..deliveries.provenance import Provenance
from ..deliveries.stored import existing_output, input_is_present, read_files, read_stored
from ..errors import printable
from ..reports.text import columns, counted, listed, short
from ..storage import overlapped, storage_for

_SHOWN_OF_A_KIND = 10
_SHOWN_FOLDERS = 30

_Entry = dict[str, Any]


def status(output: str, json: bool, all: bool) -> int:
    """Print an overview, or every result. The exit status is 1 if a result is damaged."""
    held = read_status(existing_output(output))
    if json:
        print(dumps(held, indent=2))
    else:
        table = _each_result(held["files"]) if all else _each_folder(held["files"])
        print(
            *table, *_totals(held), *_attention(held, None if all else _SHOWN_OF_A_KIND), sep="\n"
        )
    return 1 if held["damaged"] else 0


def read_status(output: str) -> dict[str, Any]:
    """Return what ``--json`` prints."""
    stored = read_stored(output)
    present = overlapped(lambda r: input_is_present(r.provenance, output), stored.results, output)
    files = []
    first_with: dict[str, Provenance] = {}
    for result, is_present in zip(stored.results, present, strict=True):
        provenance = result.provenance
        first = provenance
        if provenance.rows_solved:
            first = first_with.setdefault(provenance.fingerprint, provenance)
        details = {
            "rejects": result.rejects and result.rejects.path,
            "input": "present" if is_present else "gone",
            "duplicate_of": None if first is provenance else first.source,
            "supersedes": [f"{output}/{path}" for path in provenance.supersedes],
        }
        files.append(_entry(result.path, provenance) | details)
    earlier = read_files(output, f"{SUPERSEDED}/{RESULTS}")
    damaged = [file for file in stored.damaged + stored.stray_rejects if not file.provenance]
    return {
        "output": output,
        "rows_solved": sum(file["rows_solved"] for file in files),
        "rows_rejected": sum(file["rows_rejected"] for file in files),
        "files": files,
        "superseded": [_entry(file.path, file.provenance) for file in earlier if file.provenance],
        "damaged": [file.path for file in damaged],
        "failed": _last_failures(output),
    }


def _entry(path: str, provenance: Provenance) -> _Entry:
    names = ("source", "rows_solved", "rows_rejected", "reasons", "loaded_at", "run_id")
    entry = {name: getattr(provenance, name) for name in names}
    return entry | {"result": path, "options": provenance.all_options}


def _last_failures(output: str) -> list[_Entry]:
    """Return the files that failed in the last run."""
    with (
        suppress(FileNotFoundError, ValueError),
        storage_for(output).open(f"{output}/{SUMMARY}") as file,
    ):
        files = load(file)["files"]
        return [{"source": f["source"], "error": f["error"]} for f in files if f["error"]]
    return []


def _time(file: _Entry) -> str:
    return str(file["loaded_at"][:19].replace("T", " "))


def _options(file: _Entry) -> str:
    return printable(as_arguments(file["options"]))


def _each_folder(files: list[_Entry]) -> list[str]:
    """Return a line for each folder of inputs, with the options of its latest load."""
    by_folder = defaultdict(list)
    for file in files:
        by_folder[home_folder(file["source"])].append(file)
    latest_last = sorted(by_folder, key=lambda folder: by_folder[folder][-1]["loaded_at"])
    rows: list[list[Any]] = [
        ["Latest load (UTC)", "Results", "Solved", "Rejected", "Folder", "Options"]
    ]
    for folder in latest_last[-_SHOWN_FOLDERS:]:
        its_files = by_folder[folder]
        latest = its_files[-1]
        solved = sum(file["rows_solved"] for file in its_files)
        rejected = sum(file["rows_rejected"] for file in its_files)
        rows.append(
            [_time(latest), len(its_files), solved, rejected, short(folder), _options(latest)]
        )
    hidden = len(by_folder) - _SHOWN_FOLDERS
    more = [f"... and {counted(hidden, 'folder')} loaded earlier; see --all"] if hidden > 0 else []
    return [*columns(rows), *more] if files else []


def _each_result(files: list[_Entry]) -> list[str]:
    rows = [["Loaded (UTC)", "Solved", "Rejected", "Input", "Source", "Options"]]
    for file in files:
        source = short(file["source"])
        if file["supersedes"]:
            source += f" (superseded {counted(len(file['supersedes']), 'result')})"
        counts = file["rows_solved"], file["rows_rejected"]
        rows.append([_time(file), *counts, file["input"], source, _options(file)])
    return columns(rows) if files else []


def _totals(held: dict[str, Any]) -> Iterator[str]:
    gone = sum(file["input"] == "gone" for file in held["files"])
    yield (
        f"{counted(len(held['files']), 'result')}: {counted(held['rows_solved'], 'row')} solved, "
        f"{held['rows_rejected']:,} rejected; {counted(gone, 'input')} gone"
    )
    rows = sum(file["rows_solved"] for file in held["superseded"])
    yield f"In {SUPERSEDED}/: {counted(len(held['superseded']), 'result')}, {counted(rows, 'row')}"


def _attention(held: dict[str, Any], most: int | None) -> Iterator[str]:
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
    ]
    for lines in kinds:
        yield from lines[:most]
        if most and len(lines) > most:
            yield f"  ... and {len(lines) - most:,} more; see --all"
