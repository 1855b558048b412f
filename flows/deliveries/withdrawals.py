"""Decide which results are superseded because their input is gone.

Such a result normally stays, as its input may have been archived. It goes under ``--mirror``, or
if `datasets` finds that its folder has been written anew.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from ..catalog.records import StoredResult
from ..settings.options import Settings
from .actions import Action, Supersede
from .facts import Facts, Input
from .writes import Write

MAX_FOOTERS_LISTING_REPLACED = 10
"""At most this many new results list the old ones that they replace, to keep footers small."""


def mirror_of(result: StoredResult, settings: Settings) -> str | None:
    """Return which ``mirror`` covers a result's input, if one does. See `_mirror_in`."""
    paths = filter(None, [result.provenance.link, result.input_path])
    return _mirror_in(settings.for_input(*paths))


def _mirror_in(settings: Settings) -> str | None:
    """Return the pattern of the section that has set ``mirror``, or "" for the top level."""
    return settings.set_by.get("mirror", "") if settings.mirror else None


def mirrored_results(
    unclaimed: list[StoredResult], arrivals: list[Input], facts: Facts
) -> Iterator[tuple[StoredResult, Supersede]]:
    """Yield what ``--mirror`` withdraws: each result whose input the listing shows to be gone.

    Each section with ``mirror`` is judged alone. One of its files that fails holds all its results
    back. Files that wait do so only while no newer rows are loaded, so that a folder which is
    being overwritten is not left without results.
    """
    settings = facts.settings
    gone = defaultdict(list)
    for result in unclaimed:
        if result.input_is_missing and (mirror := mirror_of(result, settings)) is not None:
            gone[mirror].append(result)
    for mirror, results in gone.items():
        inputs = [file for file in facts.inputs if _mirror_in(file.settings(settings)) == mirror]
        settled = frozenset(file.path for file in inputs if not file.is_waiting)
        has_new_rows = not settled.isdisjoint(file.path for file in arrivals)
        present = (r for r in facts.results if not r.input_is_missing)
        loads = (r.provenance.loaded_at for r in present if mirror_of(r, settings) == mirror)
        last_load = max(loads, default="")
        for result in results:
            is_outdated = has_new_rows or result.provenance.loaded_at < last_load
            held = None
            if result.argument_is_empty:
                held = "its argument has no file at all"
            elif not inputs:
                held = "no file with the same mirror setting is left"
            elif facts.files.refused:
                held = "a folder has failed"
            elif len(settled) < len(inputs) and not is_outdated:
                held = "the new files are still waiting"
            yield result, Supersede(result, "the input is gone and mirror is on", settled, held)


def record_withdrawals(
    actions: list[Action], supersedes: list[Supersede], output: str
) -> list[Action]:
    """Have new results record what they supersede, so that the next run can finish a killed one."""
    written = {action.input.path for action in actions if isinstance(action, Write)}
    recorders = cache(lambda after: sorted(after & written)[:MAX_FOOTERS_LISTING_REPLACED])
    records = defaultdict(list)
    for action in supersedes:
        place = action.result.superseded_path(output)
        for path in recorders(action.after):
            records[path].append(place.removeprefix(f"{output}/"))

    def recording(action: Action) -> Action:
        if not isinstance(action, Write) or action.input.path not in records:
            return action
        paths = action.provenance.supersedes + records[action.input.path]
        return replace(action, provenance=replace(action.provenance, supersedes=paths))

    return list(map(recording, actions))
