"""Decide what a run does to the output. Nothing here reads or writes a file.

1. An input with a result's path and content is unchanged. ``a.csv.gz`` has the path of ``a.csv``.
2. An input has moved if `moves` says so. Its result is made again under the new path.
3. Any other input is a new delivery. It supersedes the result at its path, unless ``--append``.
4. A result whose input is gone stays, unless `withdrawals` says otherwise.
"""

from dataclasses import replace
from typing import NamedTuple

from ..errors import printable
from ..settings.formats import without_compression
from .actions import (
    Discard,
    InputAction,
    Leave,
    Load,
    Plan,
    PublishRejects,
    Redo,
    Repair,
    Skip,
    SkipDuplicate,
    Supersede,
    SupersedeRejects,
    Write,
)
from .facts import Input, Policy, Stored, StoredFile, StoredResult
from .history import History
from .moves import find_moves
from .options import is_other_column, refuse_omitted_options
from .paths import final_path, home_folder, is_pending
from .targets import Targets
from .withdrawals import plan_withdrawals, record_withdrawals


class Match(NamedTuple):
    """An input, and the results that concern it."""

    input: Input
    at_path: StoredResult | None
    """The latest result of the input's path."""
    same: StoredResult | None
    """The result of this very delivery: the one at its path, or the one that it moved from."""
    replaced: StoredResult | None
    """The result at the input's path, if this input supersedes it."""


def plan(inputs: list[Input], stored: Stored, policy: Policy) -> Plan:
    """Return the actions that make ``results/`` hold each delivery once.

    An input whose content is not known yet is planned as new. Plan again once it is known.
    """
    inputs = _hold_back_datasets(inputs, stored)
    history = History(stored.results)
    matches = _match(inputs, history, stored.results)
    claimed = {result for match in matches for result in (match.same, match.replaced)}
    claimed |= {match.at_path for match in matches if match.input.state != "ready"}
    unclaimed = [result for result in stored.results if result not in claimed]
    arrivals = [match.input for match in matches if _is_arrival(match)]
    withdrawn = plan_withdrawals(inputs, arrivals, unclaimed, history, policy)
    if not policy.force:
        refuse_omitted_options(_option_pairs(matches, withdrawn, policy))

    leaving = {*withdrawn, *(match.replaced for match in matches)}
    originals = _find_originals(matches, [r for r in stored.results if r not in leaving])
    targets = Targets(stored, policy.output)
    actions = [
        _action(match, originals.get(match.input), history, targets, policy) for match in matches
    ]

    written = {action.input.path for action in actions if isinstance(action, Write)}
    supersedes = _supersede_displaced(matches, actions, targets)
    supersedes += _supersede_withdrawn(withdrawn, written)
    staying = [result for result in unclaimed if result not in withdrawn]
    return Plan(
        repairs=plan_repairs(stored),
        inputs=record_withdrawals(actions, supersedes, written, policy.output),
        supersedes=[_with_final_rejects(action) for action in supersedes],
        damaged=targets.unused_damaged(),
        gone=_gone_beside_new_files(staying, actions),
    )


def plan_repairs(stored: Stored) -> list[Repair]:
    """Finish or undo what a killed run began, so that all rejects pair up with their results."""
    rejects = [result.rejects.path for result in stored.results if result.rejects]
    return [
        *map(Discard, stored.leftovers),
        *map(SupersedeRejects, stored.stray_rejects),
        *(PublishRejects(path) for path in rejects if is_pending(path)),
    ]


def _hold_back_datasets(inputs: list[Input], stored: Stored) -> list[Input]:
    """If one part of a dataset waits, make all its new parts wait, so old and new never mix."""
    unsettled = {each.source.dataset for each in inputs if each.state == "waiting"} - {None}
    if not unsettled:
        return inputs
    loaded = {(result.input_path, result.provenance.fingerprint) for result in stored.results}

    def must_wait(part: Input) -> bool:
        is_new = (part.path, part.fingerprint) not in loaded
        return part.state == "ready" and part.source.dataset in unsettled and is_new

    return [replace(each, state="waiting") if must_wait(each) else each for each in inputs]


def _match(inputs: list[Input], history: History, results: list[StoredResult]) -> list[Match]:
    at_path = history.latest_at_paths(inputs)
    same = {
        each: result
        for each, result in at_path.items()
        if each.state == "ready" and each.fingerprint == result.provenance.fingerprint
    }
    taken = set(same.values())
    others = [each for each in inputs if each.state == "ready" and each not in same]
    same |= find_moves(others, [result for result in results if result not in taken])
    taken = set(same.values())

    matches = []
    for each in inputs:
        latest = at_path.get(each)
        replaces = each.state == "ready" and not each.append and latest not in taken
        matches.append(Match(each, latest, same.get(each), latest if replaces else None))
    return matches


def _is_arrival(match: Match) -> bool:
    """Return whether an input is new to its dataset: a new delivery, or one from elsewhere."""
    if match.input.state != "ready":
        return False
    dataset = match.input.source.dataset
    return not match.same or not match.same.input_path.startswith(f"{dataset}/")


def _option_pairs(
    matches: list[Match], withdrawn: dict[StoredResult, list[Input]], policy: Policy
) -> list[tuple[Input, StoredResult]]:
    """Return each input with the results whose options it must repeat."""
    moved = {match.same for match in matches}
    pairs = []
    for each, at_path, same, _ in matches:
        if same:
            pairs.append((each, same))
        is_decided = each.fingerprint is not None or each.state != "ready"
        if at_path and is_decided and at_path not in moved:
            pairs.append((each, at_path))
    if not policy.mirror:
        pairs += [(parts[0], result) for result, parts in withdrawn.items() if parts]
    return pairs


def _find_originals(matches: list[Match], kept: list[StoredResult]) -> dict[Input, str]:
    """Return, for each new delivery whose content is loaded already, the path that has it."""
    now_at = {match.same: match.input.path for match in matches}
    first: dict[str | None, str] = {}
    for result in kept:
        if result.provenance.rows_solved:
            path = now_at.get(result, result.provenance.source)
            first.setdefault(result.provenance.fingerprint, path)

    def identity(each: Input) -> tuple[str, str | None]:
        return without_compression(each.path), each.fingerprint

    uncompressed = {identity(match.input): match.input.path for match in matches if match.same}
    originals = {}
    for each, _, same, _ in matches:
        if same or each.state != "ready" or not each.fingerprint:
            continue
        original = uncompressed.get(identity(each)) or first.get(each.fingerprint)
        if original:
            originals[each] = original
        elif each.has_rows:
            first[each.fingerprint] = each.path
        uncompressed.setdefault(identity(each), each.path)
    return originals


def _action(
    match: Match, original: str | None, history: History, targets: Targets, policy: Policy
) -> InputAction:
    each, at_path, same, replaced = match
    if each.state != "ready":
        return Leave(each, at_path)
    if same and not policy.force and _is_up_to_date(same, each):
        return Skip(each, same)
    # A changed file is never skipped as a duplicate, because its outdated result would then stay.
    if original and not replaced:
        is_compressed_copy = original != each.path and (
            without_compression(original) == without_compression(each.path)
        )
        if policy.skip_duplicates or is_compressed_copy:
            return SkipDuplicate(each, original)

    earlier = same or replaced
    overwrites = earlier.file if earlier else targets.take_damaged(each)
    old_rejects = _final(earlier.rejects) if earlier else None
    result_path, rejects_path = targets.paths(each, overwrites, old_rejects)
    sequence = history.next_sequence(each, at_path, same)
    if not same:
        return Load(
            input=each,
            result_path=result_path,
            rejects_path=rejects_path,
            sequence=sequence,
            overwrites=overwrites,
            old_rejects=old_rejects,
            keeps_copy=overwrites is not None,
            duplicate_of=original,
        )
    old_path = same.provenance.source
    has_moved = old_path != each.path
    return Redo(
        input=each,
        result_path=result_path,
        rejects_path=rejects_path,
        sequence=sequence,
        overwrites=overwrites,
        old_rejects=old_rejects,
        keeps_copy=not same.is_intact or is_other_column(same.provenance, each),
        supersedes=tuple(same.provenance.supersedes),
        notes=(f"its result moved with it from {printable(old_path)}",) if has_moved else (),
        loaded_at=same.provenance.loaded_at,
    )


def _is_up_to_date(result: StoredResult, each: Input) -> bool:
    provenance = result.provenance
    has_its_rejects = result.rejects is not None or not provenance.reasons
    is_whole = result.is_intact and has_its_rejects
    return is_whole and provenance.source == each.path and provenance.was_made_with(each.options)


def _supersede_displaced(
    matches: list[Match], actions: list[InputAction], targets: Targets
) -> list[Supersede]:
    """Supersede the result that a file was moved over, and damaged ones where a file is loaded."""
    supersedes = []
    for match, action in zip(matches, actions, strict=True):
        after = frozenset([match.input.path])
        if match.same and match.replaced:
            supersedes.append(Supersede(match.replaced.file, match.replaced.rejects, after))
        if isinstance(action, Load):
            while damaged := targets.take_damaged(match.input):
                supersedes.append(Supersede(damaged, None, after))
    return supersedes


def _supersede_withdrawn(
    withdrawn: dict[StoredResult, list[Input]], written: set[str]
) -> list[Supersede]:
    """Supersede each result after its successors, unless one of those waits or has failed."""
    conditions: dict[int, frozenset[str]] = {}  # many results share one list of successors
    supersedes = []
    for result, successors in withdrawn.items():
        if id(successors) not in conditions:
            open_inputs = (e for e in successors if e.state != "ready" or e.path in written)
            conditions[id(successors)] = frozenset(each.path for each in open_inputs)
        supersedes.append(Supersede(result.file, result.rejects, conditions[id(successors)]))
    return supersedes


def _final(rejects: StoredFile | None) -> StoredFile | None:
    """Return rejects as they will be once the repairs are done."""
    return rejects and rejects._replace(path=final_path(rejects.path))


def _with_final_rejects(action: Supersede) -> Supersede:
    return replace(action, rejects=_final(action.rejects))


def _gone_beside_new_files(
    staying: list[StoredResult], actions: list[InputAction]
) -> list[StoredResult]:
    loads = [action.input for action in actions if isinstance(action, Load)]
    folders = {home_folder(each.path) for each in loads if not each.append}
    if not folders:
        return []
    return [r for r in staying if r.input_is_missing and home_folder(r.input_path) in folders]
