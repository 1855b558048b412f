"""``divsub history``: the operations that changed ``results/``."""

from itertools import islice
from json import dumps
from typing import Any

from ..deliveries.history import Operation, newest_first, with_undoers
from ..errors import first_few
from ..reports.text import columns, short, to_the_second
from .results import output_folder

_SHOWN = 20


def history(output: str | None, json: bool, all: bool, config: str | None = None) -> None:
    """Print the latest operations, or all of them, newest first."""
    operations = with_undoers(newest_first(output_folder(output, config)))
    entries = [_entry(*each) for each in islice(operations, None if all else _SHOWN)]
    if json:
        print(dumps(entries, indent=2))
        return
    header = ["ID", "Started (UTC)", "Command", "Written", "Rows", "Superseded", "Rows", "Inputs"]
    rows: list[list[Any]] = [header, *map(_row, entries)]
    print("\n".join(columns(rows)) if entries else "No operation has been recorded yet")
    if len(entries) == _SHOWN and not all:
        print(f"These are the latest {_SHOWN}; see --all")


def _entry(operation: Operation, undoer: int | None) -> dict[str, Any]:
    arrived = {ref.write_id for ref in operation.written}
    moved = [pair.new for pair in operation.rewritten if pair.new.write_id not in arrived]
    sources = [ref.source for ref in operation.written + operation.superseded + moved]
    return {
        "id": str(operation.id),
        "command": operation.command,
        "started": operation.started,
        "written": len(operation.written),
        "rows_written": sum(ref.rows for ref in operation.written),
        "superseded": len(operation.superseded),
        "rows_superseded": sum(ref.rows for ref in operation.superseded),
        "same_rows": len(moved),
        "inputs": list(dict.fromkeys(filter(None, sources))),
        "finished": operation.state == "done",
        "undoes": operation.undoes and str(operation.undoes),
        "undone_by": undoer and str(undoer),
    }


def _row(entry: dict[str, Any]) -> list[Any]:
    command = f"undo of {entry['undoes']}" if entry["undoes"] else entry["command"]
    if not entry["finished"]:
        command += ", unfinished"
    if entry["undone_by"]:
        command += f", undone by {entry['undone_by']}"
    inputs = first_few(list(map(short, entry["inputs"])), 1, 200)
    if entry["same_rows"]:
        inputs += f" ({entry['same_rows']:,} with the same rows as before)"
    counts = [entry[name] for name in ("written", "rows_written", "superseded", "rows_superseded")]
    return [entry["id"], to_the_second(entry["started"]), command, *counts, inputs]
