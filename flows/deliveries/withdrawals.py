"""Decide which results are superseded because their input is gone.

Such a result normally stays, as its input may have been archived. It goes under ``--mirror``, or
if it is part of a dataset that has been rewritten. A dataset is a folder with ``_SUCCESS``,
together with the ``key=value`` folders below it.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from posixpath import basename, dirname

from ..catalog.paths import is_hive_folder
from ..catalog.provenance import timestamp
from ..catalog.records import StoredResult, recorded_as_superseded
from ..catalog.sequence import Sequences
from .actions import Action, Supersede
from .facts import Facts, Input
from .writes import Write

MAX_FOOTERS_LISTING_REPLACED = 10
"""At most this many new results list the old ones that they replace, to keep footers small."""


def with_mirror(
    replaced: dict[StoredResult, Supersede],
    unclaimed: list[StoredResult],
    has_new_rows: bool,
    facts: Facts,
) -> dict[StoredResult, Supersede]:
    """Add what ``--mirror`` withdraws: each result whose input the listing shows to be gone.

    A file that fails holds them all back. Files that wait do so only while no newer rows are
    loaded, so that a folder which is being overwritten is not left without results.
    """
    settled = frozenset(file.path for file in facts.inputs if not file.is_waiting)
    present = (result for result in facts.results if not result.input_is_missing)
    last_load = max((result.provenance.loaded_at for result in present), default="")
    withdrawals = dict(replaced)
    for result in unclaimed:
        if not result.input_is_missing:
            continue
        is_outdated = has_new_rows or result.provenance.loaded_at < last_load
        cause = None
        if result.argument_is_empty:
            cause = "its argument has no file at all"
        elif facts.files.refused:
            cause = "a folder has failed"
        elif len(settled) < len(facts.inputs) and not is_outdated:
            cause = "the new files are still waiting"
        if not (cause and result in replaced):
            withdrawals[result] = Supersede(result, settled, cause)
    return withdrawals


def replaced_results(
    arrivals: list[Input], unclaimed: list[StoredResult], sequences: Sequences, facts: Facts
) -> dict[StoredResult, Supersede]:
    """Supersede the old parts of rewritten datasets, and what a killed run had yet to move."""
    parts = defaultdict(list)
    for file in facts.inputs:
        parts[file.source.dataset].append(file.path)
    markers = facts.files.markers
    appended = {file.source.dataset for file in facts.inputs if file.append}
    successors = {
        dataset: frozenset(parts[dataset])
        for dataset in markers.keys() - appended
        if not facts.settings.for_input(f"{dataset}/_SUCCESS").append
    }
    with_new_parts = {file.source.dataset for file in arrivals}
    recorded = recorded_as_superseded(facts.results)
    loaded_since_marker = _arguments_loaded_since_marker(facts.results, markers)

    def is_rewritten(dataset: str, result: StoredResult) -> bool:
        if dataset in with_new_parts or result.write_id in recorded:
            return True
        if result.input_path != result.provenance.source:
            return False  # a copy of the whole project has a newer _SUCCESS too
        if result.last_marker == markers[dataset]:
            return False
        return not result.input_path.startswith(tuple(loaded_since_marker[dataset]))

    withdrawals = {}
    for result in unclaimed:
        dataset = _dataset_of(result.input_path, markers)
        if result.write_id in recorded and not sequences.is_latest(result):
            withdrawals[result] = Supersede(result)
        elif result.input_is_missing and dataset in successors and is_rewritten(dataset, result):
            withdrawals[result] = Supersede(result, successors[dataset])
    return withdrawals


def _dataset_of(path: str, markers: dict[str, int]) -> str:
    """Return the dataset that a path is in. If it is in none, ``markers`` lacks that folder."""
    folder = dirname(path)
    while folder not in markers and is_hive_folder(basename(folder)):
        folder = dirname(folder)
    return folder


def _arguments_loaded_since_marker(
    results: list[StoredResult], markers: dict[str, int]
) -> dict[str, set[str]]:
    """Return, for each dataset, the folders that runs have loaded from under its present marker.

    A part below such a folder outlasted the last rewrite. If it is gone now, it was archived.
    """
    folders = defaultdict(set)
    for result in results if markers else []:
        provenance = result.provenance
        dataset = _dataset_of(result.input_path, markers)
        if dataset not in markers:
            continue
        if provenance.marker is None:
            last_written = max(provenance.written_at, provenance.loaded_at)
            is_since_marker = last_written > timestamp(markers[dataset] / 1e9)
        else:
            is_since_marker = provenance.marker == markers[dataset]
        if is_since_marker:
            is_below_argument = provenance.source.endswith(f"/{provenance.name}")
            folders[dataset].add(f"{provenance.root}/" if is_below_argument else "")
    return folders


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
