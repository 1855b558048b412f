"""Plan the reversal of one operation: its record, read backwards.

What it wrote goes to ``superseded/``, and what it superseded comes back. A result that it only
moved gets its old path and footer again. The later records say where each of them is now.
"""

from collections.abc import Callable, Container, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..catalog.identity import load_keys
from ..catalog.paths import REJECTS, RESULTS, key_in
from ..catalog.provenance import Provenance
from ..catalog.records import Stored, StoredFile, StoredResult
from ..deliveries.facts import Input
from ..deliveries.history import Operation, ResultRef, with_undoers
from ..deliveries.targets import Targets
from ..deliveries.writes import Copy, Target
from ..errors import RunError
from .doubles import STILL_THERE, Stay, find_double
from .newcomers import InTheWayError, Newcomers


class MoveBack(NamedTuple):
    """Rename a result and its rejects from ``superseded/`` to where they were."""

    result: StoredResult
    """The result in ``superseded/``."""
    ref: ResultRef


class UndoPlan(NamedTuple):
    """The steps of an undo, in their order."""

    supersedes: list[StoredFile]
    moves_back: list[MoveBack]
    copies: list[Copy]
    """The results that need another footer than the one that they have now."""
    later_paths: dict[StoredFile, list[str]]
    """Where later operations have seen the input of each result that is superseded."""


@dataclass
class _Whereabouts:
    """What the later operations have done with one result."""

    ref: ResultRef
    """The file that has its rows now."""
    provenance: dict[str, Any] | None = None
    """Its own footer, if it has been written again with another one."""
    last_moved_by: Operation | None = None
    """The last operation that superseded it, or brought it back."""
    rewritten_by: list[Operation] = field(default_factory=list)
    input_paths: list[str] = field(default_factory=list)


def plan_undo(
    operation: Operation,
    later: list[Operation],
    stored: Stored,
    read_superseded: Callable[[list[ResultRef]], list[StoredResult]],
    output: str,
) -> UndoPlan:
    """Return the steps that reverse an operation, or raise `RunError`. ``later`` is oldest first.

    What an interrupted undo of the same operation has done already is left out.
    """
    return _Reversal(operation, later, stored, output).plan(read_superseded)


class _Reversal:
    def __init__(
        self, operation: Operation, later: list[Operation], stored: Stored, output: str
    ) -> None:
        self._operation = operation
        self._output = output
        self._results = {result.write_id: result for result in stored.results}
        self._files: dict[str, StoredFile] = {file.write_id: file for file in stored.damaged}
        self._files |= self._results
        self._now = _follow(operation, later)
        self._in_force = _in_force(later)
        others = {each.id for each in self._in_force.values() if each.undoes != operation.id}
        self._newcomers = Newcomers(operation, later, others, stored.results, output)

    def plan(self, read_superseded: Callable[[list[ResultRef]], list[StoredResult]]) -> UndoPlan:
        leaving = self._leaving()
        self._newcomers.remove(leaving)
        unmoves = list(self._unmoves())
        self._newcomers.remove(copy.stored for copy in unmoves)
        returning = list(self._returning())
        files = read_superseded([self._now[ref.write_id].ref for ref in returning])

        staying = [file for file in self._files.values() if file not in leaving]
        targets = Targets([], staying, self._output)
        targets.reserve(copy.target.result for copy in unmoves)
        successors = self._successors(read_superseded)
        moves = []
        changed = []
        further_deliveries = []
        for ref, file in zip(returning, files, strict=True):
            now = self._now[ref.write_id]
            wanted = Provenance.from_fields(now.provenance) if now.provenance else file.provenance
            if keys := load_keys(wanted) & successors.keys():  # another version of it leaves
                moved = successors[keys.pop()]
                wanted = wanted.in_place_of(moved) if moved else wanted
            else:
                wanted = self._newcomers.make_room_for(wanted)
                further_deliveries.append(replace(file, provenance=wanted))
            if wanted == file.provenance and targets.is_free(now.ref.path):
                targets.reserve([now.ref.path])
                moves.append(MoveBack(file, now.ref))
            else:
                changed.append((ref, wanted, file))
        self._refuse_doubles(further_deliveries, leaving)
        copies = [self._copy_back(*each, targets) for each in changed]
        return UndoPlan(list(leaving), moves, unmoves + copies, leaving)

    def _refuse_doubles(
        self, returning: list[StoredResult], leaving: Container[StoredFile]
    ) -> None:
        """Refuse a result that may have been loaded again, even if no record says so."""
        started = self._operation.started
        arrivals = self._newcomers.arrivals
        staying = [
            Stay(
                result,
                started if write_id in arrivals else result.provenance.loaded_at,
                STILL_THERE,
            )
            for write_id, result in self._results.items()
            if result not in leaving
        ]
        stays = [Stay(result, "", started) for result in returning]
        double = find_double(stays, staying, [], self._output)
        if not double:
            return
        if arrival := arrivals.get(double.other.write_id):
            raise InTheWayError(arrival, "wrote a result of", double.other.provenance.source)
        raise RunError(
            f"nothing was changed, as {double.returning.path} cannot stand beside "
            f"{double.other.path}: {double.cause}. Withdraw the second with `divsub forget`"
        )

    def _leaving(self) -> dict[StoredFile, list[str]]:
        """Return each file that has what the operation wrote, with its input's later paths."""
        leaving = {}
        for ref in self._operation.written:
            if file := self._still_in_results(ref):
                leaving[file] = self._now[ref.write_id].input_paths
        return leaving

    def _still_in_results(self, ref: ResultRef) -> StoredFile | None:
        """Return the file that has a result's rows, or None if this undo has superseded it."""
        now = self._now[ref.write_id]
        if file := self._files.get(now.ref.write_id):
            return file
        if not now.last_moved_by:
            raise RunError(
                f"{self._output}/{now.ref.path} has been deleted or damaged since, and not by "
                "divsub; use `divsub forget` and `divsub restore` in place of this undo"
            )
        if now.last_moved_by.undoes != self._operation.id or self._is_reversed(now.last_moved_by):
            raise InTheWayError(now.last_moved_by, "superseded the result of", ref.source)
        return None

    def _is_reversed(self, operation: Operation) -> bool:
        return operation.id not in self._in_force

    def _returning(self) -> Iterator[ResultRef]:
        """Yield what the operation superseded, unless this undo has brought it back already."""
        for ref in self._operation.superseded:
            now = self._now[ref.write_id]
            if now.ref.write_id not in self._files:
                yield ref
            elif now.last_moved_by and now.last_moved_by.undoes != self._operation.id:
                raise InTheWayError(now.last_moved_by, "brought back", ref.source)

    def _unmoves(self) -> Iterator[Copy]:
        """Yield a copy for each result that the operation only moved, or gave another footer.

        No row depends on it, so a result stays as it is if a later operation has moved it again,
        superseded it, or taken its old place.
        """
        written = {ref.write_id for ref in self._operation.written}
        leaving = {self._now[write_id].ref.write_id for write_id in written}
        keys = {key_in(file.path): write_id for write_id, file in self._files.items()}
        for pair in self._operation.rewritten:
            if pair.new.write_id in written:
                continue
            now = self._now[pair.new.write_id]
            result = self._results.get(now.ref.write_id)
            if not result or not all(map(self._is_reversed, now.rewritten_by)):
                continue
            provenance = Provenance.from_fields(pair.old_provenance)
            holder = keys.get(key_in(pair.old.path), result.write_id)
            rival = self._newcomers.at_place_of(provenance)
            if rival and provenance.source != result.provenance.source:
                self._newcomers.add(rival._replace(result=result))
            elif holder == result.write_id or holder in leaving:
                target = self._target(pair.old, result)
                yield Copy(
                    Input.as_loaded(provenance), target, provenance, keeps_old=False, stored=result
                )

    def _successors(
        self, read_superseded: Callable[[list[ResultRef]], list[StoredResult]]
    ) -> dict[Hashable, Provenance | None]:
        """Return the deliveries that the operation wrote, by their identity keys.

        Each has its present footer if it has moved since, or has been marked as appended.
        """
        written = [self._now[ref.write_id] for ref in self._operation.written]
        # An interrupted undo may have superseded some. A damaged one has no source in the record.
        gone = [
            now.ref for now in written if now.ref.write_id not in self._files and now.ref.source
        ]
        files = self._results | {file.write_id: file for file in read_superseded(gone)}
        successors: dict[Hashable, Provenance | None] = {}
        for now in written:
            if file := files.get(now.ref.write_id):
                present = file.provenance
                then = Provenance.from_fields(now.provenance) if now.provenance else present
                has_changed = (then.source, then.append) != (present.source, present.append)
                successors |= dict.fromkeys(load_keys(present), present if has_changed else None)
        return successors

    def _copy_back(
        self, ref: ResultRef, provenance: Provenance, file: StoredResult, targets: Targets
    ) -> Copy:
        input_then = Input.as_loaded(provenance)
        if provenance.source == ref.source and targets.is_free(ref.path):
            targets.reserve([ref.path])
            target = self._target(ref, None)
        else:
            target = targets.place(input_then, None)
        return Copy(input_then, target, provenance, keeps_old=False, stored=file)

    def _target(self, ref: ResultRef, old: StoredFile | None) -> Target:
        rejects = ref.rejects or REJECTS + ref.path.removeprefix(RESULTS)
        return Target(f"{self._output}/{ref.path}", f"{self._output}/{rejects}", old)


def _follow(operation: Operation, later: list[Operation]) -> dict[str, _Whereabouts]:
    """Return where each result that an operation names is now, by its ``write_id`` then."""
    refs = operation.superseded + operation.arrivals
    whereabouts = {ref.write_id: _Whereabouts(ref) for ref in refs}
    by_present_id = dict(whereabouts)
    for each in later:
        for pair in each.rewritten:
            if now := by_present_id.pop(pair.old.write_id, None):
                now.ref = pair.new
                now.provenance = now.provenance or pair.old_provenance
                now.rewritten_by.append(each)
                now.input_paths.append(pair.new.source)
                by_present_id[pair.new.write_id] = now
        for ref in each.superseded + each.written:
            if now := by_present_id.get(ref.write_id):
                now.ref = ref
                now.last_moved_by = each
    return whereabouts


def _in_force(later: list[Operation]) -> dict[int, Operation]:
    """Return the operations by id, without each pair of an operation and its undo."""
    cancelled = set()
    for operation, undoer in with_undoers(reversed(later)):
        if undoer:
            cancelled |= {operation.id, undoer}
    return {operation.id: operation for operation in later if operation.id not in cancelled}
