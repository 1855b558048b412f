"""``divsub status``: what an output holds, from its footers."""

from json import dumps
from typing import Any

from ..deliveries.options import as_arguments
from ..deliveries.paths import RESULTS, SUPERSEDED
from ..deliveries.provenance import Provenance
from ..deliveries.stored import existing_output, input_is_present, read_files, read_stored
from ..errors import printable
from ..reports.text import columns, counted, short
from ..storage import overlapped


def status(output: str, json: bool) -> int:
    """Print the totals and each file. The exit status is 1 if a result is damaged."""
    held = read_status(existing_output(output))
    print(dumps(held, indent=2) if json else "\n".join(_lines(held)))
    return bool(held["damaged"])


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
    }


def _entry(path: str, provenance: Provenance) -> dict[str, Any]:
    names = ("source", "rows_solved", "rows_rejected", "reasons", "loaded_at", "run_id")
    entry = {name: getattr(provenance, name) for name in names}
    return entry | {"result": path, "options": provenance.all_options}


def _lines(held: dict[str, Any]) -> list[str]:
    rows = [["Loaded (UTC)", "Solved", "Rejected", "Input", "Source"]]
    for file in held["files"]:
        remarks = [f"duplicate of {short(file['duplicate_of'])}"] if file["duplicate_of"] else []
        if file["supersedes"]:
            remarks.append(f"superseded {counted(len(file['supersedes']), 'result')}")
        if file["options"]:
            remarks.append(printable(as_arguments(file["options"])))
        source = short(file["source"]) + (f" ({'; '.join(remarks)})" if remarks else "")
        loaded = file["loaded_at"][:19].replace("T", " ")
        rows.append([loaded, file["rows_solved"], file["rows_rejected"], file["input"], source])
    superseded = sum(file["rows_solved"] for file in held["superseded"])
    return [
        *(columns(rows) if held["files"] else []),
        f"{counted(len(held['files']), 'result')}: {counted(held['rows_solved'], 'row')} solved, "
        f"{held['rows_rejected']:,} rejected",
        f"In {SUPERSEDED}/: {counted(len(held['superseded']), 'result')}, "
        f"{counted(superseded, 'row')}",
        *(
            f"Damaged: {short(path)}; run on its input again, or withdraw it with `divsub forget`"
            for path in held["damaged"]
        ),
    ]
