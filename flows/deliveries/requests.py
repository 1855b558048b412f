"""Plan what ``divsub restore`` and ``divsub rewrite`` are asked for. Nothing here does any I/O."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from ..errors import UsageError
from ..execution.steps import Failure
from ..storage import Stamp
from .actions import Action, Leave, Plan
from .facts import Input, Stored, StoredResult
from .history import History, in_load_order
from .moves import find_moves
from .paths import key_in, key_of
from .provenance import Provenance
from .targets import Targets
from .withdrawals import recorded_as_superseded
from .writes import Copy, Rewrite

_DUE_TO_GO = Failure("newer files replace it; `divsub run` supersedes it once they are all loaded")

Places = dict[str, list[Hashable]]
"""What each result stands for, by its path. No two in ``results/`` may stand for the same."""


def plan_rewrite(options: dict[StoredResult, dict[str, Any]], stored: Stored, output: str) -> Plan:
    """Write each of some results again, with the options that are given for it."""
    targets = Targets(stored.results, stored.damaged, output)
    due_to_go = recorded_as_superseded(stored.results)
    actions: list[Action] = []
    for result, new_options in options.items():
        provenance = replace(result.provenance, options=new_options)
        file = Input.as_loaded(provenance)
        if result.write_id in due_to_go:  # under a new write_id, it would stay for good
            actions.append(Leave(replace(file, failure=_DUE_TO_GO), result))
        else:
            rows_may_change = new_options != result.provenance.options
            actions.append(
                Rewrite(file, targets.place(file, result), provenance, rows_may_change, result)
            )
    return Plan(actions)


def following_moves(
    chosen: list[StoredResult], places: Places, current: list[StoredResult]
) -> list[StoredResult]:
    """Give results the path that a later version of their input has moved to."""
    later = {result: rival for rival, result in _displaced_by(chosen, places, current).items()}

    def follow(result: StoredResult) -> StoredResult:
        old = result.provenance
        new = later.get(result, result).provenance
        names = ["source", "name", "place", "link", "marker"]
        if new.fingerprint == old.fingerprint:
            names += Stamp._fields
        # With -1, it is not the latest result of any path. `plan_restore` may raise the number.
        sequence = dict.fromkeys(old.path_keys | new.path_keys, -1)
        return result.with_provenance(
            sequence=sequence, **{name: getattr(new, name) for name in names}
        )

    return list(map(follow, chosen))


def plan_restore(
    chosen: list[StoredResult], places: Places, stored: Stored, output: str
) -> tuple[Plan, list[StoredResult]]:
    """Bring back some results. Unless it was appended, each also stands for its input's path.

    A copy takes the place of one current result. Any further ones that it displaces are returned
    too, and must be superseded first.
    """
    for result in chosen + stored.results:
        record = result.provenance
        if not record.append:
            places[result.path] += [record.source, record.place or record.source]
    displaced = _displaced_by(chosen, places, stored.results)
    in_place_of = {result: rival for rival, result in displaced.items()}
    staying = [result for result in stored.results if result not in displaced]
    history = History(staying)
    in_use = {result.provenance.source for result in staying}
    targets = Targets(stored.results, stored.damaged, output)
    actions: list[Action] = []
    for order, result in enumerate(chosen, 1):
        file = Input.as_loaded(result.provenance)
        # The next run compares an input with the latest result of its path, and with no other.
        sequence = dict(result.provenance.sequence)
        if file.path not in in_use or not result.content_is_gone:
            key = key_of(file.path)
            sequence[key] = history.highest[key] + order
        provenance = replace(result.provenance, sequence=sequence, supersedes=[])
        target = targets.place(file, in_place_of.get(result))
        actions.append(Copy(file, target, provenance, keeps_old=True, stored=result))
    return Plan(actions), list(displaced.keys() - in_place_of.values())


def _displaced_by(
    chosen: list[StoredResult], places: Places, current: list[StoredResult]
) -> dict[StoredResult, StoredResult]:
    """Return each current result that cannot stay, with the chosen one that displaces it."""
    holders: dict[Hashable, StoredResult] = {}
    for result in chosen:
        for place in places[result.path]:
            other = holders.setdefault(place, result)
            if other is not result:
                raise UsageError(
                    f"{other.path} and {result.path} would take the same place; restore only one "
                    "of them or, if they are different deliveries, give --append"
                )
    return {r: holders[place] for r in current for place in places[r.path] if place in holders}


def places_of(
    chosen: list[StoredResult], not_chosen: list[StoredResult], stored: Stored, append: bool
) -> Places:
    """Return each result's delivery, and the first of the results that it continues.

    It continues one that it replaced at a path, unless that is restored with ``append``; or one
    that was forgotten before the same content was loaded again.
    """
    results = chosen + not_chosen + stored.results
    by_write_id = {result.write_id: result for result in (not_chosen if append else results)}
    last_at: dict[str, list[StoredResult]] = defaultdict(list)
    firsts: dict[StoredResult, StoredResult] = {}
    places: Places = {}
    for result in in_load_order(results):
        record = result.provenance
        replaced = filter(None, (by_write_id.get(key_in(path)) for path in record.supersedes))
        earlier = [old for old in replaced if old.provenance.path_keys & record.path_keys]
        for key in record.path_keys:
            earlier += [r for r in last_at[key] if r.provenance.fingerprint == record.fingerprint]
            last_at[key] = [r for r in last_at[key] if not _came_after(record, r.provenance, key)]
        last_at[key_of(record.source)].append(result)
        firsts[result] = firsts.get(earlier[0], earlier[0]) if earlier else result
        places[result.path] = [result, firsts[result], *record.identity_keys]

    # An input may have been forgotten, moved, and then loaded as if it were new.
    inputs = {Input.as_loaded(result.provenance): result for result in stored.results}
    for file, result in find_moves(list(inputs), chosen).items():
        if inputs[file].provenance.loaded_at > result.provenance.loaded_at:
            places[inputs[file].path].append(result)
    return places


def _came_after(later: Provenance, other: Provenance, key: str) -> bool:
    """Return whether the result that was loaded later also reached a path later than the other.

    A file that was loaded first may have been moved to that path after the other had left it.
    """
    has_later_number = later.sequence.get(key, 0) >= other.sequence.get(key, 0)
    return has_later_number or later.loaded_at > other.written_at
