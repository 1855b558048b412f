"""Decide which results are superseded because their input is gone.

Such a result normally stays, as its input may have been archived. It goes under ``--mirror``, or
if it is part of a dataset that has been rewritten. A dataset is a folder with ``_SUCCESS``,
together with the ``key=value`` folders below it.
"""

from collections import defaultdict
from dataclasses import replace
from posixpath import basename, dirname

from .actions import InputAction, Supersede, Write
from .facts import Input, Policy, StoredResult
from .history import History
from .paths import home_folder, is_hive_folder, key_in, superseded_path
from .provenance import timestamp

_MOST_RECORDERS = 10
"""The most new parts that record what they supersede. With all, the size would be quadratic."""


def plan_withdrawals(
    inputs: list[Input],
    arrivals: list[Input],
    unclaimed: list[StoredResult],
    history: History,
    policy: Policy,
) -> dict[StoredResult, list[Input]]:
    """Return the results to supersede, each with the inputs that must be committed first."""
    parts = defaultdict(list)
    neighbours = defaultdict(list)
    for each in inputs:
        parts[each.source.dataset].append(each)
        if policy.mirror:
            neighbours[home_folder(each.path)].append(each)
    with_new_parts = {each.source.dataset for each in arrivals}
    # A killed run may have committed new results, and not yet superseded the old ones.
    recorded = {key_in(path) for r in history.results for path in r.provenance.supersedes}
    loaded_since_marker = _arguments_loaded_since_marker(history.results, policy)

    def is_rewritten(dataset: str, result: StoredResult) -> bool:
        if dataset in with_new_parts or result.write_id in recorded:
            return True
        if result.input_path != result.provenance.source:
            return False  # a copy of the whole project has a newer _SUCCESS too
        if result.last_marker == policy.datasets[dataset]:
            return False
        return not result.input_path.startswith(tuple(loaded_since_marker[dataset]))

    withdrawn: dict[StoredResult, list[Input]] = {}
    for result in unclaimed:
        if result.write_id in recorded and not history.is_latest(result):
            withdrawn[result] = []
        elif result.input_is_missing:
            dataset = _dataset_of(result.input_path, policy)
            if dataset and is_rewritten(dataset, result):
                withdrawn[result] = parts[dataset]
            elif inputs and (policy.mirror or result.write_id in recorded):
                withdrawn[result] = neighbours.get(home_folder(result.input_path), inputs)
    return withdrawn


def _dataset_of(path: str, policy: Policy) -> str | None:
    folder = dirname(path)
    while folder not in policy.datasets and is_hive_folder(basename(folder)):
        folder = dirname(folder)
    return folder if folder in policy.datasets else None


def _arguments_loaded_since_marker(
    results: list[StoredResult], policy: Policy
) -> dict[str, set[str]]:
    """Return, for each dataset, the folders that runs have loaded from under its present marker.

    A part below such a folder outlasted the last rewrite. If it is gone now, it was archived.
    """
    folders = defaultdict(set)
    for result in results if policy.datasets else []:
        provenance = result.provenance
        dataset = _dataset_of(result.input_path, policy)
        if not dataset:
            continue
        marker = policy.datasets[dataset]
        if provenance.marker is None:
            last_written = max(provenance.written_at, provenance.loaded_at)
            is_since_marker = last_written > timestamp(marker / 1e9)
        else:
            is_since_marker = provenance.marker == marker
        if is_since_marker:
            is_below_argument = provenance.source.endswith(f"/{provenance.name}")
            argument = provenance.source.removesuffix(provenance.name)
            folders[dataset].add(argument if is_below_argument else "")
    return folders


def record_withdrawals(
    actions: list[InputAction], supersedes: list[Supersede], written: set[str], output: str
) -> list[InputAction]:
    """Have new results record what they supersede, so that the next run can finish a killed one."""
    recorders: dict[frozenset[str], list[str]] = {}
    records = defaultdict(list)
    for action in supersedes:
        if action.after not in recorders:
            recorders[action.after] = sorted(action.after & written)[:_MOST_RECORDERS]
        for path in recorders[action.after]:
            records[path].append(
                superseded_path(action.result.path, action.result.write_id, output)
            )

    def recording(action: InputAction) -> InputAction:
        if not isinstance(action, Write):
            return action
        paths = records.get(action.input.path, [])
        if action.overwrites and action.keeps_copy:
            paths = [
                superseded_path(action.overwrites.path, action.overwrites.write_id, output),
                *paths,
            ]
        below_output = (path.removeprefix(f"{output}/") for path in paths)
        return replace(action, supersedes=(*action.supersedes, *below_output)) if paths else action

    return list(map(recording, actions))
