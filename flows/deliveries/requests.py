"""Plan what ``divsub restore`` and ``divsub rewrite`` are asked for. Nothing here does any I/O."""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby
from typing import Any

from ..errors import UsageError
from ..settings.formats import without_compression
from .actions import Action, Copy, Plan, Rewrite
from .facts import Input, Stored, StoredResult
from .history import History
from .moves import find_moves
from .paths import key_of
from .targets import Targets


def plan_rewrite(options: dict[StoredResult, dict[str, Any]], stored: Stored, output: str) -> Plan:
    """Write each of some results again, with the options that are given for it."""
    targets = Targets(stored.results, stored.damaged, output)
    actions: list[Action] = []
    for result, new_options in options.items():
        provenance = replace(result.provenance, options=new_options)
        file = Input.as_loaded(provenance)
        target = targets.place(file, result)
        rows_may_change = new_options != result.provenance.options
        actions.append(Rewrite(file, target, provenance, rows_may_change, result))
    return Plan(actions)


def plan_restore(
    chosen: list[StoredResult], superseded: list[StoredResult], stored: Stored, output: str
) -> tuple[Plan, list[StoredResult]]:
    """Bring back some results, given those that stay ``superseded``.

    A copy takes the place of one current result. Any further ones that it displaces are returned
    too, and must be superseded first.
    """
    rivals = _rivals(chosen, superseded, stored.results)
    displaced = {rival for results in rivals.values() for rival in results}
    staying = [result for result in stored.results if result not in displaced]
    history = History(staying)
    in_use = {result.provenance.source for result in staying}
    targets = Targets(stored.results, stored.damaged, output)
    actions: list[Action] = []
    others = []
    for order, result in enumerate(chosen):
        file = Input.as_loaded(result.provenance)
        present = [rival for rival in rivals[result] if rival in displaced]
        displaced.difference_update(present)
        target = targets.place(file, present[0] if present else None)
        others += present[1:]

        # The next run compares an input with the latest result of its path, and with no other.
        sequence = dict.fromkeys(result.provenance.path_keys, -1)
        if file.path not in in_use or not result.content_is_gone:
            key = key_of(file.path)
            sequence[key] = history.next_sequence(file, None, None)[key] + order
        provenance = replace(result.provenance, sequence=sequence, supersedes=[])
        actions.append(Copy(file, target, provenance, keeps_old=True, stored=result))
    return Plan(actions), others


def _rivals(
    chosen: list[StoredResult], superseded: list[StoredResult], current: list[StoredResult]
) -> dict[StoredResult, list[StoredResult]]:
    """Return, for each chosen result, the current ones that cannot stay beside it."""
    wanted = set(chosen)
    present = set(current)
    rivals: dict[StoredResult, dict[StoredResult, None]] = {result: {} for result in chosen}
    for group in _exclusive_groups(chosen + superseded + current):
        restored = [result for result in group if result in wanted]
        if len(restored) > 1:
            raise UsageError(
                f"{restored[0].path} and {restored[1].path} would take the same place; "
                "restore only one of them"
            )
        for result in restored:
            rivals[result] |= dict.fromkeys(rival for rival in group if rival in present)

    # An input may have been forgotten, moved, and then loaded as if it were new.
    inputs = {Input.as_loaded(result.provenance): result for result in current}
    for file, result in find_moves(list(inputs), chosen).items():
        if inputs[file].provenance.loaded_at > result.provenance.loaded_at:
            rivals[result][inputs[file]] = None
    return {result: list(others) for result, others in rivals.items()}


def _exclusive_groups(results: list[StoredResult]) -> list[list[StoredResult]]:
    """Return groups of results, of each of which ``results/`` may hold only one."""
    by_path = defaultdict(list)
    by_name = defaultdict(list)
    for result in sorted(results, key=lambda result: result.provenance.loaded_at):
        for key in result.provenance.path_keys:
            by_path[key].append(result)
        if not result.provenance.append:
            by_name[without_compression(result.provenance.source)].append(result)
    # Equal content that came to a path with no other content in between is one delivery.
    deliveries = [
        list(versions)
        for at_path in by_path.values()
        for _, versions in groupby(at_path, lambda result: result.provenance.fingerprint)
    ]
    return [*by_name.values(), *deliveries]
