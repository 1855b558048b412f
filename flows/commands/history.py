"""``divsub history``: the operations that changed ``results/``."""

from itertools import islice
from json import dumps
from typing import Any

from ..catalog.stored import read_stored
from ..deliveries.history import (
    Operation,
    ResultRef,
    newest_first,
    read_operation,
    settled,
    with_undoers,
)
from ..errors import RunError, first_few
from ..reports.text import columns, short, to_the_second
from .results import output_and_operation

_SHOWN = 20


def history(
    output: str | None, id: str | None, json: bool, all: bool, config: str | None = None
) -> None:
    """Print the latest operations or all of them, newest first; or the results of one."""
    output, operation_id = output_and_operation(output, id, config)
    if operation_id:
        _print_results(operation_id, output, as_json=json)
        return
    operations = with_undoers(newest_first(output))
    entries = [_entry(*each) for each in islice(operations, None if all else _SHOWN)]
    if json:
        print(dumps(entries, indent=2))
        return
    header = ["ID", "Started (UTC)", "Command", "Written", "Rows", "Superseded", "Rows", "Inputs"]
    rows: list[list[Any]] = [header, *map(_row, entries)]
    print("\n".join(columns(rows)) if entries else "No operation has been recorded yet")
    if len(entries) == _SHOWN and not all:
        print(f"These are the latest {_SHOWN}; see --all")


def _print_results(operation_id: int, output: str, *, as_json: bool) -> None:
    operation = read_operation(operation_id, output)
    if not operation:
        raise RunError(f"the history has no operation {operation_id}; `divsub history` lists them")
    if operation.state == "open":
        operation = settled(operation, read_stored(output), output)
    changes = {
        "written": operation.written,
        "superseded": operation.superseded,
        "same rows": _with_same_rows(operation),
    }
    entries: list[dict[str, Any]] = []
    for change, refs in changes.items():
        for ref in refs:
            file = ref.as_file(output)
            path = file.superseded_path(output) if change == "superseded" else file.path
            entries.append(
                {"change": change, "rows": ref.rows, "source": ref.source, "result": path}
            )
    rows = [[e["change"], e["rows"], short(e["source"]), short(e["result"])] for e in entries]
    table = columns([["Change", "Rows", "Source", "Result"], *rows])
    print(dumps(entries, indent=2) if as_json else "\n".join(table))


def _with_same_rows(operation: Operation) -> list[ResultRef]:
    arrived = {ref.write_id for ref in operation.written}
    return [pair.new for pair in operation.rewritten if pair.new.write_id not in arrived]


def _entry(operation: Operation, undoer: int | None) -> dict[str, Any]:
    moved = _with_same_rows(operation)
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
