"""Decide what a run does to the output. Nothing here reads or writes a file.

1. An input with a result's path and content is unchanged. ``a.csv.gz`` has the path of ``a.csv``.
2. An input has moved if `moves` says so. Its result is copied to the new path.
3. Any other input is a new delivery. It supersedes the result at its path, unless ``--append``.
4. A result whose input is gone stays, unless `datasets` or `withdrawals` says otherwise.
"""

from dataclasses import replace
from itertools import islice
from posixpath import dirname
from typing import Any, NamedTuple

from ..catalog.paths import relative_place
from ..catalog.provenance import Provenance
from ..catalog.records import StoredFile, StoredResult, recorded_as_superseded
from ..catalog.sequence import Sequences, first_with_content
from ..settings.formats import without_compression
from .actions import Action, Keep, Plan, Skip, SkipDuplicate, Supersede
from .datasets import Datasets
from .facts import Facts, Input
from .latest import latest_at_paths, next_sequence
from .moves import find_moves
from .options import refuse_omitted_options
from .targets import Targets
from .withdrawals import is_mirrored, mirrored_results, record_withdrawals
from .writes import Copy, Load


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
    sequences = Sequences(facts.results)
    matches = _match(facts, sequences)
    claimed = {result for match in matches for result in (match.same, match.replaced)}
    claimed |= {match.at_path for match in matches if not match.input.is_ready}
    unclaimed = [result for result in facts.results if result not in claimed]

    ready = [match for match in matches if match.input.is_ready]
    unchanged = [r for r in unclaimed if not (r.input_is_missing or r.content_is_gone)]
    unchanged += filter(None, map(_unchanged_in_folder, matches))
    datasets = Datasets(facts, unchanged)
    recorded = recorded_as_superseded(facts.results)
    replaced = dict(datasets.overwritten([r for r in unclaimed if r.input_is_missing], recorded))
    for result in unclaimed:
        if result.write_id in recorded and not sequences.is_latest(result):  # after a kill
            replaced[result] = Supersede(result, "another file was moved over it")
    arrivals = [match.input for match in ready if not match.same]
    withdrawn = dict(replaced)
    for result, action in mirrored_results(unclaimed, arrivals, facts):
        # A result that is replaced goes for that cause. Mirror decides on all the others.
        if result not in replaced or replaced[result].held_because:
            withdrawn[result] = action
    if not facts.settings.force:
        unmirrored = [each for r, each in replaced.items() if not is_mirrored(r, facts.settings)]
        refuse_omitted_options(_option_pairs(matches, unmirrored))

    leaving = {*withdrawn, *(match.replaced for match in ready)}
    duplicates = _find_duplicates(ready, [r for r in facts.results if r not in leaving])
    targets = Targets(facts.results, facts.damaged, facts.output)
    actions = [
        _action(match, duplicates.get(match.input), sequences, datasets, targets, facts)
        for match in matches
    ]
    moved_over = [
        Supersede(match.replaced, after=frozenset([match.input.path]))
        for match in ready
        if match.same and match.replaced
    ]
    staying = [result for result in unclaimed if result not in withdrawn]
    gone = [result for result in staying if result.input_is_missing]
    return Plan(
        record_withdrawals(actions, [*moved_over, *replaced.values()], facts.output),
        [*moved_over, *withdrawn.values()],
        [*targets.damaged.values(), *(result for result in staying if not result.is_intact)],
        [result.input_path for result in gone],
        datasets.left_behind(gone),
        datasets.to_remember(),
    )


def _match(facts: Facts, sequences: Sequences) -> list[Match]:
    at_path = latest_at_paths(facts.inputs, facts.results, sequences)
    same = {
        file: result
        for file, result in at_path.items()
        if file.is_ready and file.fingerprint == result.provenance.fingerprint
    }
    taken = set(same.values())
    others = [file for file in facts.inputs if file.is_ready and file not in same]
    same |= find_moves(others, [result for result in facts.results if result not in taken])
    taken = set(same.values())

    matches = []
    for file in facts.inputs:
        latest = at_path.get(file)
        replaces = file.is_ready and not file.append and latest not in taken
        matches.append(Match(file, latest, same.get(file), latest if replaces else None))
    return matches


def _unchanged_in_folder(match: Match) -> StoredResult | None:
    """Return an input's result, if the input was in this folder before and may be unchanged."""
    file = match.input
    if match.same:
        return match.same if dirname(match.same.input_path) == dirname(file.path) else None
    if file.is_ready or not match.at_path:
        return None
    old = match.at_path.provenance
    if file.fingerprint:
        return match.at_path if file.fingerprint == old.fingerprint else None
    return match.at_path if file.stamp.size == old.size or not file.stamp.version else None


def _option_pairs(
    matches: list[Match], replaced: list[Supersede]
) -> list[tuple[Input, StoredResult]]:
    """Return each input with the results whose options it must repeat."""
    moved = {match.same for match in matches}
    pairs = []
    for match in matches:
        file = match.input
        if match.same:
            pairs.append((file, match.same))
        is_decided = file.fingerprint or not file.is_ready
        if match.at_path and is_decided and match.at_path not in moved:
            pairs.append((file, match.at_path))
    by_path = {match.input.path: match.input for match in matches}
    for action in replaced:
        if isinstance(action.result, StoredResult):
            pairs += [(by_path[path], action.result) for path in islice(action.after, 1)]
    return pairs


def _find_duplicates(matches: list[Match], kept: list[StoredResult]) -> dict[Input, str]:
    """Return, for each new delivery whose content is loaded already, the path that has it."""
    now_at = {match.same: match.input.path for match in matches}
    first = {
        fingerprint: now_at.get(result, result.provenance.source)
        for fingerprint, result in first_with_content(kept).items()
    }
    twins: dict[tuple[str, str | None], str] = {}
    duplicates = {}
    for match in sorted(matches, key=lambda match: not match.same):
        file = match.input
        twin = twins.setdefault((without_compression(file.path), file.fingerprint), file.path)
        if match.same or not file.fingerprint:
            continue
        original = twin if twin != file.path else first.get(file.fingerprint)
        if original:
            duplicates[file] = original
        if file.has_rows:
            first.setdefault(file.fingerprint, file.path)
    return duplicates


def _action(
    match: Match,
    original: str | None,
    sequences: Sequences,
    datasets: Datasets,
    targets: Targets,
    facts: Facts,
) -> Action:
    file = match.input
    same = match.same
    if not file.is_ready:
        return Keep(file, match.at_path)
    usable = same if same and not facts.settings.force and _is_usable(same, file) else None
    if usable and usable.provenance.source == file.path:
        return Skip(file, usable)
    # A changed file is never skipped as a duplicate, because its outdated result would then stay.
    if original and not match.replaced:
        is_compressed_copy = original != file.path and (
            without_compression(original) == without_compression(file.path)
        )
        if facts.settings.skip_duplicates or is_compressed_copy:
            return SkipDuplicate(file, original)

    target = targets.place(file, same or match.replaced or targets.take_damaged(file))
    sequence = next_sequence(file, match.at_path, same, sequences)
    new_version = None if _unchanged_in_folder(match) else datasets.version_for(file)
    provenance = _provenance(file, same, sequence, new_version, facts.output)
    if usable:
        return Copy(file, target, provenance, keeps_old=False, stored=usable)
    if same and not same.is_intact:  # its footer's hash says nothing of its data
        target = target._replace(old=StoredFile(same.path, None, same.write_id, same.rejects))
    return Load(file, target, provenance, keeps_old=True, duplicate_of=original)


def _is_usable(result: StoredResult, file: Input) -> bool:
    """Return whether a result is whole, and was made from its input with these options."""
    has_its_rejects = bool(result.rejects) or not result.provenance.reasons
    is_whole = result.is_intact and has_its_rejects
    provenance = result.provenance
    return is_whole and provenance.made_from == "input" and provenance.was_made_with(file.options)


def _provenance(
    file: Input,
    same: StoredResult | None,
    sequence: dict[str, int],
    folder_version: str | None,
    output: str,
) -> Provenance:
    """Return the record of an input. A delivery that is loaded already keeps its load time.

    ``folder_version`` is None for an input that stays in its folder, and so keeps its version.
    """
    resolved = file.source.path
    as_found = file.source.as_given
    of_input: dict[str, Any] = {
        "source": resolved,
        "link": as_found if as_found != resolved else None,
        "name": file.source.name,
        "place": relative_place(resolved, output),
        **file.stamp._asdict(),
        "fingerprint": file.fingerprint,
        "options": file.options,
        "append": file.append,
        "sequence": sequence,
    }
    if folder_version is not None:
        of_input |= {"folder_version": folder_version, "marker": None}
    return replace(same.provenance, **of_input) if same else Provenance(**of_input)
