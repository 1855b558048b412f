"""Decide which results are superseded because their input is gone.

Such a result normally stays, as its input may have been archived. It goes under ``--mirror``, or
if it is part of a dataset that has been rewritten. A dataset is a folder with ``_SUCCESS``,
together with the ``key=value`` folders below it.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from posixpath import basename, dirname

from .actions import Action, Supersede, Write
from .facts import Facts, Input, Policy, StoredResult
from .history import History
from .paths import is_hive_folder, key_in, superseded_path
from .provenance import timestamp

_MOST_RECORDERS = 10
"""At most this many new results list the old ones that they replace, to keep footers small."""

Withdrawals = dict[StoredResult, Supersede]


def with_mirror(
    replaced: Withdrawals, unclaimed: list[StoredResult], has_new_rows: bool, facts: Facts
) -> Withdrawals:
    """Add what ``--mirror`` withdraws: each result whose input the listing shows to be gone.

    A file that fails holds them all back. Files that wait do so only while no newer rows are
    loaded, so that a folder which is being overwritten is not left without results.
    """
    inputs, stored, policy = facts
    settled = frozenset(file.path for file in inputs if file.state != "waiting")
    present = (result for result in stored.results if not result.input_is_missing)
    last_load = max((result.provenance.loaded_at for result in present), default="")
    withdrawals = dict(replaced)
    for result in unclaimed:
        if not result.input_is_missing:
            continue
        is_outdated = has_new_rows or result.provenance.loaded_at < last_load
        cause = None
        if result.argument_is_empty:
            cause = "its argument has no file at all"
        elif policy.has_refused_folder:
            cause = "a folder has failed"
        elif len(settled) < len(inputs) and not is_outdated:
            cause = "the new files are still waiting"
        if not (cause and result in replaced):
            withdrawals[result] = Supersede(result.file, result.rejects, settled, cause)
    return withdrawals


def replaced_results(
    inputs: list[Input],
    arrivals: list[Input],
    unclaimed: list[StoredResult],
    history: History,
    policy: Policy,
) -> Withdrawals:
    """Supersede the old parts of rewritten datasets, and what a killed run had yet to move."""
    parts = defaultdict(list)
    for file in inputs:
        parts[file.source.dataset].append(file.path)
    successors = {dataset: frozenset(parts[dataset]) for dataset in policy.datasets}
    with_new_parts = {file.source.dataset for file in arrivals}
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

    withdrawals = {}
    for result in unclaimed:
        dataset = _dataset_of(result.input_path, policy) if result.input_is_missing else None
        if result.write_id in recorded and not history.is_latest(result):
            withdrawals[result] = Supersede(result.file, result.rejects)
        elif dataset and is_rewritten(dataset, result):
            withdrawals[result] = Supersede(result.file, result.rejects, successors[dataset])
    return withdrawals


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
    actions: list[Action], supersedes: list[Supersede], output: str
) -> list[Action]:
    """Have new results record what they supersede, so that the next run can finish a killed one."""
    written = {action.input.path for action in actions if isinstance(action, Write)}
    recorders = cache(lambda after: sorted(after & written)[:_MOST_RECORDERS])
    records = defaultdict(list)
    for action in supersedes:
        place = superseded_path(action.result.path, action.result.write_id, output)
        for path in recorders(action.after):
            records[path].append(place.removeprefix(f"{output}/"))

    def recording(action: Action) -> Action:
        if not isinstance(action, Write) or action.input.path not in records:
            return action
        paths = action.provenance.supersedes + records[action.input.path]
        return replace(action, provenance=replace(action.provenance, supersedes=paths))

    return list(map(recording, actions))
