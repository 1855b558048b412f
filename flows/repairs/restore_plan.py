"""Plan ``divsub restore``. It writes nothing, and reads inputs only through ``input_holds``.

A restored result displaces at most one result: another version of the same delivery or, without
``--append``, the delivery that replaced it at its path. Where the footers leave a doubt about that,
nothing is restored, and the message lists the results that could be meant.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from ..catalog.identity import file_keys, place_keys, present_place_keys
from ..catalog.paths import key_in, key_of
from ..catalog.provenance import Provenance
from ..catalog.records import Stored, StoredResult
from ..catalog.sequence import Sequences, in_load_order
from ..deliveries.actions import Action, Plan
from ..deliveries.facts import Input
from ..deliveries.history import LastMoves
from ..deliveries.targets import Targets
from ..deliveries.writes import Copy
from ..errors import UsageError, first_few
from .doubles import BEFORE_ALL, STILL_THERE, Stay, find_double

_SHOWN = 10


class Deliveries:
    """Groups the results that are versions of one delivery."""

    def __init__(self, results: Iterable[StoredResult], moves: LastMoves) -> None:
        self.all = in_load_order(results)
        self._moves = moves
        self._versions: dict[StoredResult, list[StoredResult]] = {}
        by_key: dict[Hashable, list[StoredResult]] = {}
        for result in self.all:
            keys = list(file_keys(result.provenance))
            versions = next((by_key[key] for key in keys if key in by_key), [])
            versions.append(result)
            self._versions[result] = versions
            for key in keys:
                by_key.setdefault(key, versions)

    def versions(self, result: StoredResult) -> list[StoredResult]:
        return self._versions[result]

    def last_version(self, result: StoredResult) -> StoredResult:
        """Return the version of a superseded delivery that was the last in ``results/``."""

        def order(version: StoredResult) -> tuple[int, str]:
            departure = self._moves.departures.get(version.write_id)
            return departure.id if departure else 0, version.provenance.written_at

        return max(self._versions[result], key=order)

    def came_at(self, result: StoredResult) -> str:
        """Return when a result last came into ``results/``."""
        arrival = self._moves.arrivals.get(result.write_id)
        times = result.provenance.loaded_at, result.provenance.written_at
        return max(*times, arrival.started if arrival else "")

    def last_stay(self, result: StoredResult) -> Stay:
        """Return when a superseded result was last in ``results/``."""
        came_at = self.came_at(result)
        if departure := self._moves.departures.get(result.write_id):
            return Stay(result, came_at, max(came_at, departure.started))
        # Without a record, it is known to have stood only beside the results of its own run.
        unknown = BEFORE_ALL + result.provenance.loaded_at
        return Stay(result, unknown, unknown)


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
    _refuse_doubles(provenances, displaced, staying, deliveries, output)

    beside = {result: provenances[result] for result in chosen if result not in displaced}
    provenances |= _numbered(beside, stored.results, displaced, provenances, input_holds)
    targets = Targets(stored.results, stored.damaged, output)
    actions: list[Action] = []
    for result in _to_mark_as_appended(provenances, staying, output) if append else []:
        provenance = replace(result.provenance, append=True)
        file = Input.as_loaded(provenance)
        target = targets.place(file, result)
        actions.append(Copy(file, target, provenance, keeps_old=False, stored=result))
    for result, provenance in provenances.items():
        file = Input.as_loaded(provenance)
        target = targets.place(file, displaced.get(result))
        actions.append(Copy(file, target, provenance, keeps_old=True, stored=result))
    return Plan(actions)


class _Current:
    """The results in ``results/``, by the paths that their inputs have had."""

    def __init__(self, results: list[StoredResult], output: str) -> None:
        self._output = output
        self._all = set(results)
        self._replacing: dict[str, list[StoredResult]] = defaultdict(list)
        for result in results:
            if not result.provenance.append:
                for key in place_keys(result.provenance, output):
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
        searched = keys | present_place_keys(provenance, self._output)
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


def _refuse_doubles(
    provenances: dict[StoredResult, Provenance],
    displaced: dict[StoredResult, StoredResult],
    staying: list[StoredResult],
    deliveries: Deliveries,
    output: str,
) -> None:
    returning = []
    for result, provenance in provenances.items():
        rival = displaced.get(result)
        if rival and deliveries.versions(rival) is deliveries.versions(result):
            continue  # one version of a delivery takes the place of another
        as_stored = result.with_provenance(append=provenance.append)
        returning.append(deliveries.last_stay(as_stored))
    stays = [Stay(result, deliveries.came_at(result), STILL_THERE) for result in staying]
    if double := find_double(returning, stays, deliveries.all, output):
        raise UsageError(
            f"nothing was restored, as {double.returning.path} cannot stand beside "
            f"{double.other.path}: {double.cause}. Keep one of the two; `divsub forget` withdraws "
            "a result"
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
    last_loaded = {beside[result].source: result for result in in_load_order(beside)}
    new_highest = {}
    for source, result in last_at_path.items():
        highest = sequences.highest[key_of(source)]
        if source in latest and input_holds(latest[source]):
            continue
        number = max(own_number(result), highest + 1)
        # A number is used again once its result has left, so a later load may have a lower one.
        if last_loaded[source] is not result and input_holds(beside[last_loaded[source]]):
            new_highest[last_loaded[source]] = {key_of(source): number + 1}
            continue
        is_alone = not highest and source not in latest
        if is_alone or own_number(result) > highest or input_holds(beside[result]):
            new_highest[result] = {key_of(source): number}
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
        key for provenance in provenances.values() for key in present_place_keys(provenance, output)
    }
    return [
        result
        for result in staying
        if not result.provenance.append and keys & present_place_keys(result.provenance, output)
    ]
