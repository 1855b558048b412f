"""``divsub forget``: withdraw results into ``superseded/``."""

import shlex

from ..deliveries.actions import Supersede
from ..deliveries.apply import supersede
from ..deliveries.contents import input_still_holds
from ..deliveries.facts import StoredResult
from ..deliveries.history import History
from ..deliveries.paths import SUPERSEDED
from ..deliveries.stored import input_is_present
from ..errors import UsageError
from ..reports.text import counted, short
from ..storage import overlapped
from .results import files_named, opened_output, output_and_names


def forget(output: str | None, names: list[str], gone: bool, dry_run: bool = False) -> None:
    """Withdraw some results. If one of the names has none, withdraw nothing."""
    output, names = output_and_names(output, names)
    if not (names or gone):
        raise UsageError("name the inputs or the results to forget, or give --gone")
    with opened_output(output, is_dry=dry_run) as (run, stored):
        chosen = files_named(names, [*(r.file for r in stored.results), *stored.damaged], output)
        history = History(stored.results)

        def describe(result: StoredResult) -> str | None:
            """Return a line on a result, or None if it stays."""
            provenance = result.provenance
            if result.path not in chosen and (not gone or input_is_present(provenance, output)):
                return None
            line = f"{short(provenance.source)}: {counted(provenance.rows_solved, 'row')}"
            if history.is_latest(result) and input_still_holds(provenance, output):
                return f"{line}; the input is still there, so the next run will load it again"
            return f"{line}; no run will load them again from that path"

        lines = dict(zip(stored.results, overlapped(describe, stored.results, output), strict=True))
        actions = [Supersede(result.file, result.rejects) for result in lines if lines[result]]
        damaged = [Supersede(file) for file in stored.damaged if file.path in chosen]
        moved = {} if dry_run else supersede(actions + damaged, [], run.claim)

    for line in filter(None, lines.values()):
        print(line)
    for action in damaged:
        print(f"{short(action.result.path)}: damaged")
    verb = "Would withdraw" if dry_run else "Withdrew"
    print(f"{verb} {counted(len(actions + damaged), 'result')} into {SUPERSEDED}/")
    restorable = [short(path) for path, action in moved.items() if action.result.provenance]
    if restorable:
        print(f"To undo this: {shlex.join(['divsub', 'restore', short(output), *restorable])}")
