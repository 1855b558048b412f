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


def is_mirrored(result: StoredResult, settings: Settings) -> bool:
    """Return whether ``mirror`` is on for a result's input."""
    return _settings_for(result, settings).mirror


def _settings_for(result: StoredResult, settings: Settings) -> Settings:
    return settings.for_input(*filter(None, [result.provenance.link, result.input_path]))


def _mirror_source(settings: Settings) -> tuple[bool, str | None]:
    """Return what the inputs share that are mirrored together: the section that turned it on."""
    return settings.mirror, settings.set_by.get("mirror")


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
        if result.input_is_missing and is_mirrored(result, settings):
            gone[_mirror_source(_settings_for(result, settings))].append(result)
    for source, results in gone.items():
        inputs = [
            file for file in facts.inputs if _mirror_source(file.settings(settings)) == source
        ]
        settled = frozenset(file.path for file in inputs if not file.is_waiting)
        has_new_rows = not settled.isdisjoint(file.path for file in arrivals)
        present = (r for r in facts.results if not r.input_is_missing)
        own = (r for r in present if _mirror_source(_settings_for(r, settings)) == source)
        last_load = max((result.provenance.loaded_at for result in own), default="")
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
