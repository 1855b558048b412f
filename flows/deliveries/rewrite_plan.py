"""Plan ``divsub rewrite``. Nothing here does any I/O."""

from dataclasses import replace
from typing import Any

from ..execution.steps import Failure
from .actions import Action, Leave, Plan
from .facts import Input, Stored, StoredResult
from .targets import Targets
from .withdrawals import recorded_as_superseded
from .writes import Rewrite

_DUE_TO_GO = Failure("newer files replace it; `divsub run` supersedes it once they are all loaded")


def plan_rewrite(options: dict[StoredResult, dict[str, Any]], stored: Stored, output: str) -> Plan:
    """Write each of some results again, with the options that are given for it."""
    targets = Targets(stored.results, stored.damaged, output)
    due_to_go = recorded_as_superseded(stored.results)
    actions: list[Action] = []
    for result, new_options in options.items():
        provenance = replace(result.provenance, options=new_options)
        file = Input.as_loaded(provenance)
        if result.write_id in due_to_go:  # under a new write_id, it would never be superseded
            actions.append(Leave(replace(file, failure=_DUE_TO_GO), result))
        else:
            rows_may_change = new_options != result.provenance.options
            actions.append(
                Rewrite(file, targets.place(file, result), provenance, rows_may_change, result)
            )
    return Plan(actions)
