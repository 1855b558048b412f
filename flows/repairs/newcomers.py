"""For an undo: the results that later operations have put at the paths of those that come back."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ..catalog.identity import place_keys
from ..catalog.provenance import NEVER_LATEST, Provenance
from ..catalog.records import StoredFile, StoredResult
from ..deliveries.history import Operation
from ..errors import RunError


class InTheWayError(RunError):
    """A later operation has changed a result that the undo needs."""

    def __init__(self, operation: Operation, deed: str, source: str) -> None:
        super().__init__(f"operation {operation.id} is in the way, as it {deed} {source}")
        self.operation = operation


class Newcomer(NamedTuple):
    """A result that has come to its path since the operation that is undone."""

    result: StoredResult
    operation: Operation
    """The last operation that wrote it."""
    is_from_run: bool
    """Whether a run found its input at that path. Otherwise it was only brought back."""


class Newcomers:
    """The newcomers that are in ``results/``, by the paths that their inputs have had."""

    def __init__(
        self,
        undone: Operation,
        later: list[Operation],
        in_force: Container[int],
        results: list[StoredResult],
        output: str,
    ) -> None:
        self._output = output
        self._by_place: dict[str, dict[StoredFile, Newcomer]] = defaultdict(dict)
        self.arrivals = _arrivals(later, in_force)
        """The later operation that brought each result into ``results/``, by its ``write_id``."""
        placements = _placements(undone, later, in_force)
        for result in results:
            operation, is_from_run = placements.get(result.write_id, (undone, False))
            if operation is not undone:
                self.add(Newcomer(result, operation, is_from_run))

    def add(self, newcomer: Newcomer) -> None:
        for key in place_keys(newcomer.result.provenance, self._output):
            self._by_place[key][newcomer.result] = newcomer

    def remove(self, files: Iterable[StoredFile]) -> None:
        for file in files:
            for key in place_keys(file.provenance, self._output) if file.provenance else []:
                self._by_place[key].pop(file, None)

    def _all_at_place_of(self, provenance: Provenance) -> Iterator[Newcomer]:
        for key in place_keys(provenance, self._output):
            yield from reversed(self._by_place.get(key, {}).values())

    def at_place_of(self, provenance: Provenance) -> Newcomer | None:
        return next(self._all_at_place_of(provenance), None)

    def make_room_for(self, provenance: Provenance) -> Provenance:
        """Return the provenance with which a result can come back, or raise `InTheWayError`.

        It can come back beside a newcomer only if both have ``--append``. A run compares a file
        with the latest result of its path, so the later delivery of the two must be the latest.
        """
        sequence = dict(provenance.sequence)
        for newcomer in self._all_at_place_of(provenance):
            other = newcomer.result.provenance
            is_clear = provenance.append and other.append
            for key, number in other.sequence.items():
                own = provenance.sequence.get(key, NEVER_LATEST)
                if NEVER_LATEST in (own, number):
                    continue
                if newcomer.is_from_run and own >= number:
                    sequence[key] = NEVER_LATEST
                elif not newcomer.is_from_run:
                    is_earlier = provenance.loaded_at < other.loaded_at
                    is_clear = is_clear and (own < number if is_earlier else own > number)
            if not is_clear:
                raise InTheWayError(newcomer.operation, "wrote a result of", other.source)
        return replace(provenance, sequence=sequence)


def _arrivals(later: list[Operation], in_force: Container[int]) -> dict[str, Operation]:
    arrivals: dict[str, Operation] = {}
    for operation in later:
        for old, new, _ in operation.rewritten:
            if old.write_id in arrivals:
                arrivals[new.write_id] = arrivals[old.write_id]
        if operation.id in in_force:
            arrivals |= {ref.write_id: operation for ref in operation.written}
    return arrivals


def _placements(
    undone: Operation, later: list[Operation], in_force: Container[int]
) -> dict[str, tuple[Operation, bool]]:
    """Return, by ``write_id``, the operation that last wrote a newcomer and if a run placed it.

    A repair that only puts one file in the place of another, as ``rewrite`` does, makes no
    newcomer. The new file is one if the old file was.
    """
    moved = [new for old, new, _ in undone.rewritten if old.source != new.source]
    placements = {ref.write_id: (undone, undone.command == "run") for ref in moved}
    for operation in later:
        for old, new, _ in operation.rewritten:
            if old.write_id in placements:
                placements[new.write_id] = placements[old.write_id]
        if operation.id not in in_force:
            continue
        gone = [*operation.superseded, *(pair.old for pair in operation.rewritten)]
        replaced = {ref.path: ref.write_id for ref in gone}
        for ref in operation.arrivals:
            earlier = placements.get(replaced.get(ref.path, ref.write_id))
            if operation.command == "run":
                placements[ref.write_id] = operation, True
            elif earlier:
                placements[ref.write_id] = operation, earlier[1]
            elif ref.path not in replaced:
                placements[ref.write_id] = operation, False
    return placements
