"""Plan ``divsub restore``. Nothing here reads or writes a file.

A restored result displaces at most one result: another version of the same delivery or, without
``--append``, the delivery that replaced it at its path. Where the footers leave a doubt about that,
nothing is restored, and the message lists the results that could be meant.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace

from ..catalog.paths import key_in, key_of
from ..catalog.provenance import Provenance
from ..catalog.records import Stored, StoredResult
from ..catalog.sequence import Sequences, in_load_order
from ..deliveries.actions import Action, Plan
from ..deliveries.facts import Input
from ..deliveries.moves import find_moves
from ..deliveries.targets import Targets
from ..deliveries.writes import Copy
from ..errors import UsageError, first_few
from ..settings.formats import without_compression

_SHOWN = 10


class Deliveries:
    """Groups the results that are versions of one delivery."""

    def __init__(self, results: Iterable[StoredResult], left_in: Mapping[str, int]) -> None:
        """``left_in`` has the operation that superseded a result, by its ``write_id``, if known."""
        self._left_in = left_in
        self._versions: dict[StoredResult, list[StoredResult]] = {}
        self._contents: dict[tuple[str, int], set[str]] = defaultdict(set)
        """The fingerprints of the results that have some number at some path."""
        by_key: dict[Hashable, list[StoredResult]] = {}
        for result in in_load_order(results):
            keys = list(_delivery_keys(result.provenance))
            versions = next((by_key[key] for key in keys if key in by_key), [])
            versions.append(result)
            self._versions[result] = versions
            for key in keys:
                by_key.setdefault(key, versions)
            for place in result.provenance.sequence.items():
                self._contents[place].add(result.provenance.fingerprint)

    def versions(self, result: StoredResult) -> list[StoredResult]:
        return self._versions[result]

    def came_in_turn(self, first: Provenance, second: Provenance) -> bool:
        """Return whether two results with equal content were surely two deliveries to a path.

        They were if the first had moved on by then, or if another content came in between.
        """
        for key in first.path_keys & second.path_keys:
            start = first.sequence.get(key, 0)
            stop = second.sequence.get(key, 0)
            between = (self._contents[key, number] for number in range(start + 1, stop))
            has_moved_on = key != key_of(first.source)
            is_apart = has_moved_on or any(each - {first.fingerprint} for each in between)
            if not (0 < start < stop and is_apart):
                return False
        return True

    def last_version(self, result: StoredResult) -> StoredResult:
        """Return the version of a superseded delivery that was the last in ``results/``."""
        return max(
            self._versions[result],
            key=lambda each: (self._left_in.get(each.write_id, 0), each.provenance.written_at),
        )


def _delivery_keys(provenance: Provenance) -> Iterator[Hashable]:
    """Yield keys that only the versions of one delivery share.

    They have the same content, have shared a path, and have the same load time or input time.
    """
    yield from provenance.identity_keys
    for path_key in provenance.path_keys:
        key = provenance.fingerprint, path_key, provenance.modified
        # Under --append, a file that is sent again with its old time is a further delivery.
        yield *key, provenance.version
        yield *key, provenance.sequence.get(path_key)
        if not provenance.append:
            yield key


def deliveries_to_bring_back(
    of_input: list[StoredResult], deliveries: Deliveries, stored: Stored
) -> list[StoredResult]:
    """Return the last version of each of an input's deliveries that is not in ``results/``."""
    current = set(stored.results)
    firsts = dict.fromkeys(deliveries.versions(result)[0] for result in of_input)
    missing = (first for first in firsts if current.isdisjoint(deliveries.versions(first)))
    return list(map(deliveries.last_version, missing))


def plan_restore(
    chosen: list[StoredResult],
    deliveries: Deliveries,
    stored: Stored,
    append: bool,
    input_holds: Callable[[Provenance], bool],
    output: str,
) -> Plan:
    """Return the copies that bring some results back, or raise `UsageError`.

    ``input_holds`` says whether a result's input is still there, with the same content.
    """
    current = _Current(stored.results, output)
    provenances: dict[StoredResult, Provenance] = {}
    displaced: dict[StoredResult, StoredResult] = {}
    for result in chosen:
        provenance = replace(result.provenance, supersedes=[])
        if append:
            provenance = replace(provenance, append=True)
        rivals = current.among(deliveries.versions(result))
        if not rivals:  # its input may have moved after this version was written
            provenance = provenance.in_place_of(deliveries.last_version(result).provenance)
        if not rivals and not provenance.append:
            rivals = current.successors(provenance, deliveries.versions(result))
        if len(rivals) > 1:
            raise _doubt(result, rivals)
        if rivals:
            displaced[result] = rivals[0]
            provenance = provenance.in_place_of(rivals[0].provenance)
        provenances[result] = provenance

    _refuse_two_for_one_place(provenances, displaced, deliveries)
    leaving = set(displaced.values())
    staying = [result for result in stored.results if result not in leaving]
    beside = {
        result: provenance for result, provenance in provenances.items() if result not in displaced
    }
    _refuse_possible_reloads(beside, staying, deliveries, input_holds)
    _refuse_possible_repeats(chosen, deliveries)
    _refuse_two_versions_of_a_dataset(provenances, staying, input_holds, output)

    provenances |= _numbered(beside, stored.results, displaced, provenances, input_holds)
    targets = Targets(stored.results, stored.damaged, output)
    actions: list[Action] = []
    for result in _to_mark_as_appended(provenances, staying, output) if append else []:
        provenance = replace(result.provenance, append=True)
        file = Input.as_loaded(provenance)
        actions.append(Copy(file, targets.place(file, result), provenance, False, result))
    for result, provenance in provenances.items():
        file = Input.as_loaded(provenance)
        actions.append(
            Copy(file, targets.place(file, displaced.get(result)), provenance, True, result)
        )
    return Plan(actions)


class _Current:
    """The results in ``results/``, by the paths that their inputs have had."""

    def __init__(self, results: list[StoredResult], output: str) -> None:
        self._output = output
        self._all = set(results)
        self._replacing: dict[str, list[StoredResult]] = defaultdict(list)
        for result in results:
            if not result.provenance.append:
                for key in result.provenance.path_keys_in(output) | self._present_keys(
                    result.provenance
                ):
                    self._replacing[key].append(result)

    def _present_keys(self, provenance: Provenance) -> set[str]:
        return set(map(key_of, provenance.input_paths(self._output)))

    def among(self, results: list[StoredResult]) -> list[StoredResult]:
        return [result for result in results if result in self._all]

    def successors(
        self, provenance: Provenance, versions: list[StoredResult]
    ) -> list[StoredResult]:
        """Return the results that came to a delivery's path after it. Refuse an unclear one."""
        keys = self._present_keys(provenance)
        ids = {version.write_id for version in versions}
        own_key = key_of(provenance.source)
        found = []
        own_paths = provenance.input_paths(self._output)
        searched = keys | {key_of(without_compression(path)) for path in own_paths}
        for result in in_load_order({r for key in searched for r in self._replacing.get(key, [])}):
            other = result.provenance
            is_at_path = not keys.isdisjoint(self._present_keys(other))
            if is_at_path or not ids.isdisjoint(map(key_in, other.supersedes)):
                found.append(result)
            elif other.loaded_at > provenance.loaded_at or (
                other.sequence.get(own_key, 0) >= provenance.sequence.get(own_key, 0)
            ):
                # It has moved on, and nothing records whether it corrected this delivery.
                raise _doubt(versions[-1], [*found, result])
        return found


def _doubt(result: StoredResult, rivals: list[StoredResult]) -> UsageError:
    paths = first_few([rival.path for rival in rivals], _SHOWN, 1000)
    return UsageError(
        f"nothing was restored, as it is unclear whether the result of {result.provenance.source} "
        f"should replace {paths}. Withdraw those with `divsub forget`, and then restore all the "
        "results that you want together. `divsub undo` needs no such choice"
    )


def _refuse_two_for_one_place(
    provenances: dict[StoredResult, Provenance],
    displaced: dict[StoredResult, StoredResult],
    deliveries: Deliveries,
) -> None:
    claims: dict[Hashable, list[StoredResult]] = defaultdict(list)
    for result, provenance in provenances.items():
        places: set[Hashable] = {deliveries.versions(result)[0], displaced.get(result, result)}
        if not provenance.append:
            places.add(provenance.source)
        for place in places:
            claims[place].append(result)
    for results in claims.values():
        if len(results) > 1:
            paths = first_few([result.path for result in results], _SHOWN, 1000)
            raise UsageError(
                f"these would take the same place: {paths}. Restore only one of them or, if they "
                "are different deliveries, give --append"
            )


def _refuse_possible_reloads(
    provenances: dict[StoredResult, Provenance],
    staying: list[StoredResult],
    deliveries: Deliveries,
    input_holds: Callable[[Provenance], bool],
) -> None:
    """Refuse a result whose input may have been loaded again, after it was touched or moved."""
    by_content = defaultdict(list)
    for result in staying:
        by_content[result.provenance.fingerprint].append(result)
    for result, provenance in provenances.items():
        elsewhere = {}
        for other in by_content[provenance.fingerprint]:
            if other.provenance.loaded_at <= provenance.loaded_at:
                continue
            if provenance.path_keys.isdisjoint(other.provenance.path_keys):
                elsewhere[Input.as_loaded(other.provenance)] = other
            elif not deliveries.came_in_turn(provenance, other.provenance):
                raise _doubt(result, [other])
        if elsewhere and not input_holds(provenance):
            gone = replace(result, provenance=provenance, content_is_gone=True)
            for file in find_moves(list(elsewhere), [gone]):
                raise _doubt(result, [elsewhere[file]])


def _refuse_possible_repeats(chosen: list[StoredResult], deliveries: Deliveries) -> None:
    """Refuse two results of one input, if the second may be the first after it was touched."""
    last: dict[tuple[str, str], StoredResult] = {}
    for result in in_load_order(chosen):
        provenance = result.provenance
        earlier = last.get((provenance.source, provenance.fingerprint))
        last[provenance.source, provenance.fingerprint] = result
        if not (earlier and earlier.provenance.sequence):  # formats 1 and 2 have no numbers
            continue
        if not deliveries.came_in_turn(earlier.provenance, provenance):
            raise UsageError(
                f"nothing was restored, as {earlier.path} and {result.path} have the same content, "
                "and may be one file that was loaded twice. Name the results that you want, with "
                "only one of these"
            )


def _refuse_two_versions_of_a_dataset(
    provenances: dict[StoredResult, Provenance],
    staying: list[StoredResult],
    input_holds: Callable[[Provenance], bool],
    output: str,
) -> None:
    """Refuse to put the parts of a dataset beside those that were written in their place."""
    parts: dict[str, dict[StoredResult, Provenance]] = defaultdict(dict)
    for result, provenance in (
        {result: result.provenance for result in staying} | provenances
    ).items():
        for folder in [] if provenance.append else provenance.dataset_folders(output):
            parts[folder][result] = provenance
    for dataset, of_dataset in parts.items():
        last_marker = max(provenance.marker or 0 for provenance in of_dataset.values())
        newest = [
            result for result, provenance in of_dataset.items() if provenance.marker == last_marker
        ]
        restores_newest = not provenances.keys().isdisjoint(newest)
        for result, provenance in of_dataset.items():
            is_affected = restores_newest or result in provenances
            if is_affected and provenance.marker != last_marker and not input_holds(provenance):
                raise UsageError(
                    f"nothing was restored, as {result.path} is part of an earlier version of "
                    f"{dataset} than {first_few([each.path for each in newest], _SHOWN, 1000)}. "
                    "Restore one version, after withdrawing the other with `divsub forget`; or "
                    "give --append to keep both"
                )


def _numbered(
    beside: dict[StoredResult, Provenance],
    current: list[StoredResult],
    displaced: dict[StoredResult, StoredResult],
    provenances: dict[StoredResult, Provenance],
    input_holds: Callable[[Provenance], bool],
) -> dict[StoredResult, Provenance]:
    """Give the results that displace none their place among the deliveries to their paths.

    A run compares an input only with the latest result of its path. So the result that has the
    input's content must be that one, or the run would load the input again.
    """
    sequences = Sequences(current)
    in_place_of = {rival: provenances[result] for result, rival in displaced.items()}
    latest = {
        result.provenance.source: in_place_of.get(result, result.provenance)
        for result in filter(sequences.is_latest, current)
    }

    def own_number(result: StoredResult) -> int:
        return beside[result].sequence.get(key_of(beside[result].source), 0)

    last_at_path = {beside[result].source: result for result in sorted(beside, key=own_number)}
    new_highest = {}
    for source, result in last_at_path.items():
        highest = sequences.highest[key_of(source)]
        if source in latest and input_holds(latest[source]):
            continue
        is_alone = not highest and source not in latest
        if is_alone or own_number(result) > highest or input_holds(beside[result]):
            new_highest[result] = {key_of(source): max(own_number(result), highest + 1)}
    for numbers in new_highest.values():
        sequences.raise_to(numbers)
    return {
        result: replace(
            provenance, sequence=sequences.below_latest(provenance) | new_highest.get(result, {})
        )
        for result, provenance in beside.items()
    }


def _to_mark_as_appended(
    provenances: dict[StoredResult, Provenance], staying: list[StoredResult], output: str
) -> list[StoredResult]:
    """Return the other results of the same inputs. Marked, they stop a run without ``--append``."""
    keys = {
        key for provenance in provenances.values() for key in provenance.present_path_keys(output)
    }
    return [
        result
        for result in staying
        if not result.provenance.append and keys & result.provenance.present_path_keys(output)
    ]
