"""Decide what a run does to the output. Nothing here reads or writes a file.

1. An input with a result's path and content is unchanged. ``a.csv.gz`` has the path of ``a.csv``.
2. An input has moved if `moves` says so. Its result is copied to the new path.
3. Any other input is a new delivery. It supersedes the result at its path, unless ``--append``.
4. A result whose input is gone stays, unless `withdrawals` says otherwise.
"""

from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from ..settings.formats import without_compression
from .actions import Action, Copy, Leave, Load, Plan, Skip, SkipDuplicate, Supersede
from .duplicates import Delivery, originals
from .facts import Facts, Input, Policy, Stored, StoredResult
from .history import History
from .moves import find_moves
from .options import refuse_omitted_options
from .paths import home_folder, relative_place
from .provenance import FORMAT_VERSION, Provenance
from .targets import Targets
from .withdrawals import record_withdrawals, replaced_results, with_mirror


class Match(NamedTuple):
    """An input, and the results that concern it."""

    input: Input
    at_path: StoredResult | None
    """The latest result of the input's path."""
    same: StoredResult | None
    """The result of this very delivery: the one at its path, or the one that it moved from."""
    replaced: StoredResult | None
    """The result at the input's path, if this input supersedes it."""


def plan_run(facts: Facts) -> Plan:
    """Return the actions that make ``results/`` hold each delivery once.

    An input whose content is not known yet is planned as new. Plan again once it is known.
    """
    _, stored, policy = facts
    inputs = _hold_back_datasets(facts.inputs, stored)
    history = History(stored.results)
    matches = _match(inputs, history)

    claimed = {result for match in matches for result in (match.same, match.replaced)}
    claimed |= {match.at_path for match in matches if match.input.state != "ready"}
    unclaimed = [result for result in stored.results if result not in claimed]
    arrivals = [match.input for match in matches if _is_arrival(match)]
    replaced = replaced_results(inputs, arrivals, unclaimed, history, policy)
    withdrawn = replaced
    if policy.mirror:
        has_new_rows = any(match.input.state == "ready" and not match.same for match in matches)
        withdrawn = with_mirror(replaced, unclaimed, has_new_rows, facts._replace(inputs=inputs))
    if not policy.force:
        refuse_omitted_options(_option_pairs(matches, {} if policy.mirror else replaced))

    leaving = {*withdrawn, *(match.replaced for match in matches)}
    duplicates = _find_duplicates(matches, [r for r in stored.results if r not in leaving])
    targets = Targets(stored, policy.output)
    actions = [
        _action(match, duplicates.get(match.input), history, targets, policy) for match in matches
    ]
    displaced = _displaced_results(matches, actions, targets)
    return Plan(
        record_withdrawals(actions, [*displaced, *replaced.values()], policy.output),
        [*displaced, *withdrawn.values()],
        targets.unused_damaged(),
        _gone_beside_new_files([r for r in unclaimed if r not in withdrawn], actions),
    )


def _hold_back_datasets(inputs: list[Input], stored: Stored) -> list[Input]:
    """If one part of a dataset waits, make all its new parts wait, so old and new never mix."""
    unsettled = {file.source.dataset for file in inputs if file.state == "waiting"} - {None}
    loaded = {(result.input_path, result.provenance.fingerprint) for result in stored.results}

    def must_wait(part: Input) -> bool:
        is_new = (part.path, part.fingerprint) not in loaded
        return part.state == "ready" and part.source.dataset in unsettled and is_new

    return [replace(file, state="waiting") if must_wait(file) else file for file in inputs]


def _match(inputs: list[Input], history: History) -> list[Match]:
    at_path = history.latest_at_paths(inputs)
    same = {
        file: result
        for file, result in at_path.items()
        if file.state == "ready" and file.fingerprint == result.provenance.fingerprint
    }
    taken = set(same.values())
    others = [file for file in inputs if file.state == "ready" and file not in same]
    same |= find_moves(others, [result for result in history.results if result not in taken])
    taken = set(same.values())

    matches = []
    for file in inputs:
        latest = at_path.get(file)
        replaces = file.state == "ready" and not file.append and latest not in taken
        matches.append(Match(file, latest, same.get(file), latest if replaces else None))
    return matches


def _is_arrival(match: Match) -> bool:
    """Return whether an input is new to its dataset: a new delivery, or one from elsewhere."""
    if match.input.state != "ready":
        return False
    dataset = match.input.source.dataset
    return not match.same or not match.same.input_path.startswith(f"{dataset}/")


def _option_pairs(
    matches: list[Match], replaced: dict[StoredResult, Supersede]
) -> list[tuple[Input, StoredResult]]:
    """Return each input with the results whose options it must repeat."""
    moved = {match.same for match in matches}
    pairs = []
    for file, at_path, same, _ in matches:
        if same:
            pairs.append((file, same))
        is_decided = file.fingerprint is not None or file.state != "ready"
        if at_path and is_decided and at_path not in moved:
            pairs.append((file, at_path))
    by_path = {match.input.path: match.input for match in matches}
    for result, action in replaced.items():
        pairs += [(by_path[path], result) for path in islice(action.after, 1)]
    return pairs


def _find_duplicates(matches: list[Match], kept: list[StoredResult]) -> dict[Input, str]:
    """Return, for each new delivery whose content is loaded already, the path that has it."""
    now_at = {match.same: match.input.path for match in matches}
    loaded = [
        Delivery(
            now_at.get(result, result.provenance.source),
            result.provenance.fingerprint,
            result.provenance.rows_solved > 0,
        )
        for result in kept
    ]
    new = [file for file, _, same, _ in matches if not same and file.state == "ready"]
    arriving = [Delivery(file.path, file.fingerprint, file.has_rows) for file in new]

    def identity(file: Input) -> tuple[str, str | None]:
        return without_compression(file.path), file.fingerprint

    twins = {identity(match.input): match.input.path for match in matches if match.same}
    duplicates = {}
    for file, first in zip(new, originals(loaded + arriving)[len(loaded) :], strict=True):
        original = twins.get(identity(file)) or first
        if original and file.fingerprint:
            duplicates[file] = original
        twins.setdefault(identity(file), file.path)
    return duplicates


def _action(
    match: Match, original: str | None, history: History, targets: Targets, policy: Policy
) -> Action:
    file, at_path, same, replaced = match
    if file.state != "ready":
        return Leave(file, at_path)
    is_usable = same and not policy.force and _is_usable(same, file)
    if same and is_usable and same.provenance.source == file.path:
        return Skip(file, same)
    # A changed file is never skipped as a duplicate, because its outdated result would then stay.
    if original and not replaced:
        is_compressed_copy = original != file.path and (
            without_compression(original) == without_compression(file.path)
        )
        if policy.skip_duplicates or is_compressed_copy:
            return SkipDuplicate(file, original)

    earlier = same or replaced
    if earlier:
        target = targets.place(file, earlier.file, earlier.rejects)
    else:
        target = targets.place(file, targets.take_damaged(file))
    provenance = _provenance(file, same, history.next_sequence(file, at_path, same), policy.output)
    if same and is_usable:
        return Copy(file, target, provenance, keeps_old=False, stored=same)
    if same and not same.is_intact:  # its footer's hash says nothing of its data
        target = replace(target, old_result=same.file._replace(provenance=None))
    return Load(file, target, provenance, keeps_old=True, duplicate_of=original)


def _is_usable(result: StoredResult, file: Input) -> bool:
    """Return whether a result is whole, and was made with the input's options."""
    has_its_rejects = result.rejects is not None or not result.provenance.reasons
    return result.is_intact and has_its_rejects and result.provenance.was_made_with(file.options)


def _provenance(
    file: Input, same: StoredResult | None, sequence: dict[str, int], output: str
) -> Provenance:
    """Return the record of an input. A delivery that is loaded already keeps its history."""
    as_found, resolved = file.source.paths
    of_input: dict[str, Any] = {
        "source": resolved,
        "link": as_found if as_found != resolved else None,
        "name": file.source.name,
        "place": relative_place(resolved, output),
        **file.stamp._asdict(),
        "fingerprint": file.fingerprint,
        "options": file.options,
        "append": file.append,
        "marker": file.marker,
        "sequence": sequence,
        "read_as_format": FORMAT_VERSION,
    }
    return replace(same.provenance, **of_input) if same else Provenance(**of_input)


def _displaced_results(
    matches: list[Match], actions: list[Action], targets: Targets
) -> list[Supersede]:
    """Supersede the result that a file was moved over, and damaged ones where a file is loaded."""
    supersedes = []
    for match, action in zip(matches, actions, strict=True):
        after = frozenset([match.input.path])
        if match.same and match.replaced:
            supersedes.append(Supersede(match.replaced.file, match.replaced.rejects, after))
        if isinstance(action, Load) and action.is_new:
            while damaged := targets.take_damaged(match.input):
                supersedes.append(Supersede(damaged, None, after))
    return supersedes


def _gone_beside_new_files(
    staying: list[StoredResult], actions: list[Action]
) -> list[StoredResult]:
    loads = [action.input for action in actions if isinstance(action, Load) and action.is_new]
    folders = {home_folder(file.path) for file in loads if not file.append}
    return [r for r in staying if r.input_is_missing and home_folder(r.input_path) in folders]
