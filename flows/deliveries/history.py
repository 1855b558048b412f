"""The history: one record for each operation that changed ``results/``.

A record is written before the operation's first commit, and again after its last. After a kill it
therefore says what was meant, and the footers say how far the operation got. `settled` combines the
two, before the next operation changes anything.

A run plans without the history. It adds its own record, settles that of a killed operation, and
finishes a killed undo.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from ..catalog.paths import SUPERSEDED, key_in
from ..catalog.records import Stored, StoredFile
from ..catalog.stored import read_stored
from ..errors import RunError
from ..storage import storage_for, write_file
from ..storage.base import WORK_FOLDER
from .actions import Plan
from .apply import Claim, Committed, remove_from_superseded

HISTORY = f"{WORK_FOLDER}/history"
_LAST_ID = f"{HISTORY}/last"
"""Holds the id of the latest operation, so that a run need not list the history."""
UNDOING = f"{HISTORY}/undoing"
"""Holds the id of the operation that is being undone. Whoever finds it finishes that undo."""


class ResultRef(NamedTuple):
    """One result. The paths are relative to the output, and those that it has in ``results/``."""

    write_id: str
    path: str
    rejects: str | None
    source: str
    rows: int

    @classmethod
    def of(cls, file: StoredFile, output: str) -> "ResultRef":
        """Describe a result. Of one in ``superseded/``, the paths have its ``write_id`` as key."""

        def relative(path: str) -> str:
            return path.removeprefix(f"{output}/").removeprefix(f"{SUPERSEDED}/")

        rejects = relative(file.rejects.path) if file.rejects else None
        source = file.provenance.source if file.provenance else ""
        rows = file.provenance.rows_solved if file.provenance else 0
        return cls(file.write_id, relative(file.path), rejects, source, rows)

    def as_file(self, output: str) -> StoredFile:
        """Return the result as it would be in ``results/``, without its footer."""
        rejects = None
        if self.rejects:
            rejects = StoredFile(f"{output}/{self.rejects}", None, self.write_id)
        return StoredFile(f"{output}/{self.path}", None, self.write_id, rejects)


class Rewritten(NamedTuple):
    """A result that was written again with the same rows, as after a move. The old file is gone."""

    old: ResultRef
    new: ResultRef
    old_provenance: dict[str, Any]
    """The fields of the old file's `Provenance`, with which `undo` can make it again."""


@dataclass(frozen=True)
class Operation:
    """What one run or command did to ``results/``."""

    id: int
    command: str
    started: str
    state: Literal["open", "cut short", "done"]
    """While it is "open", the lists say what was meant. After that, they say what happened."""
    undoes: int | None
    written: list[ResultRef]
    """The results that came into ``results/``: new ones, and those from ``superseded/``."""
    superseded: list[ResultRef]
    rewritten: list[Rewritten]

    @property
    def arrivals(self) -> list[ResultRef]:
        """Every file that it has put in ``results/``."""
        return [*self.written, *(pair.new for pair in self.rewritten)]

    def brought_back(self, output: str) -> list[StoredFile]:
        """Return the results in ``superseded/`` of which it has put copies in ``results/``."""
        arrived = {ref.write_id for ref in self.written}
        return [pair.old.as_file(output) for pair in self.rewritten if pair.new.write_id in arrived]

    @property
    def is_empty(self) -> bool:
        is_finished_undo = self.undoes and self.state == "done"
        return not (self.written or self.superseded or self.rewritten or is_finished_undo)


def intended(plan: Plan, claim: Claim, command: str) -> Operation:
    """Return the record of a plan that is about to be carried out. It has no id yet."""
    output = claim.output
    written = []
    superseded = [ResultRef.of(result, output) for result in plan.due()]
    rewritten = []
    for write in plan.writes():
        target = write.target
        path = target.result.removeprefix(f"{output}/")
        rejects = target.rejects.removeprefix(f"{output}/")
        new = ResultRef(claim.write_id(target.result), path, rejects, write.input.path, 0)
        if write.keeps_old or not target.old:
            written.append(new)
        if target.old and write.keeps_old:
            superseded.append(ResultRef.of(target.old, output))
        # Whether an old result is superseded or dropped may depend on the new data, so both are
        # recorded for now.
        if (same := write.may_have_rows_of) and same.provenance:
            rewritten.append(Rewritten(ResultRef.of(same, output), new, vars(same.provenance)))
    return Operation(0, command, claim.started, "open", None, written, superseded, rewritten)


def _concluded(
    operation: Operation, committed: Mapping[str, Committed], gone: Sequence[str]
) -> Operation:
    """Return what happened, given the writes that were committed and the results that have left.

    Both are named by their ``write_id``.
    """

    def as_written(ref: ResultRef) -> ResultRef:
        outcome = committed[ref.write_id]
        rejects = ref.rejects if outcome.has_rejects else None
        return ref._replace(rows=outcome.rows, rejects=rejects)

    meant_to_leave = {ref.write_id for ref in operation.superseded}
    rewritten = []
    left = set(gone)
    rewritten_in_place = set()
    for pair in operation.rewritten:
        outcome = committed.get(pair.new.write_id)
        was_undecided = pair.old.write_id in meant_to_leave
        if not outcome or (was_undecided and outcome.superseded):
            continue
        rewritten.append(pair._replace(new=as_written(pair.new)))
        if was_undecided:
            left.discard(pair.old.write_id)
            rewritten_in_place.add(pair.new.write_id)
    arrived = committed.keys() - rewritten_in_place
    return replace(
        operation,
        state="done",
        written=[as_written(each) for each in operation.written if each.write_id in arrived],
        superseded=[each for each in operation.superseded if each.write_id in left],
        rewritten=rewritten,
    )


def settled(operation: Operation, stored: Stored, output: str) -> Operation:
    """Return what an open operation has done, by the footers. No later one may have started."""
    if operation.state != "open":
        return operation
    current = {result.write_id: result for result in stored.results}
    old_ids = {pair.new.write_id: pair.old.write_id for pair in operation.rewritten}
    committed = {}
    for ref in operation.arrivals:
        if result := current.get(ref.write_id):
            old_id = old_ids.get(ref.write_id)
            committed[ref.write_id] = Committed.of(result, old_id, output)
    present = current.keys() | {file.write_id for file in stored.damaged}
    gone = [each.write_id for each in operation.superseded if each.write_id not in present]
    return replace(_concluded(operation, committed, gone), state="cut short")


def begin(operation: Operation, claim: Claim) -> Operation:
    """Give an operation the next id, and record it. An earlier one that was killed is settled."""
    output = claim.output
    storage_for(output).confirm_claim(output, claim.token)
    last_id = latest_id(output)
    with suppress(RunError):  # a damaged record stops only the commands that need it
        last = read_operation(last_id, output)
        if last and last.state == "open":
            save(settled(last, read_stored(output), output), claim)
    operation = replace(operation, id=last_id + 1)
    write_file(f"{output}/{_LAST_ID}", str(operation.id), output)
    save(operation, claim)
    return operation


def save(operation: Operation, claim: Claim) -> None:
    """Write a record so that it survives a power loss, or remove one that has nothing to say."""
    output = claim.output
    storage = storage_for(output)
    storage.confirm_claim(output, claim.token)
    if operation.is_empty and operation.state != "open":
        with suppress(PermissionError):  # a record that stays is only passed over
            storage.remove(_path_of(operation.id, output))
        return
    record = {
        "id": operation.id,
        "command": operation.command,
        "started": operation.started,
        "state": operation.state,
        "undoes": operation.undoes,
        "written": [ref._asdict() for ref in operation.written],
        "superseded": [ref._asdict() for ref in operation.superseded],
        "links": [
            {
                "old": pair.old._asdict(),
                "new": pair.new._asdict(),
                "old_footer": pair.old_provenance,
            }
            for pair in operation.rewritten
        ],
    }
    write_file(_path_of(operation.id, output), json.dumps(record), output)
    storage.sync(f"{output}/{HISTORY}")


def read_operation(operation_id: int, output: str) -> Operation | None:
    """Return a record as it is stored, if there is one."""
    path = _path_of(operation_id, output)
    try:
        record = json.loads(storage_for(output).read(path))
        return Operation(
            id=operation_id,
            command=record["command"],
            started=record["started"],
            state=record["state"],
            undoes=record["undoes"],
            written=[ResultRef(**ref) for ref in record["written"]],
            superseded=[ResultRef(**ref) for ref in record["superseded"]],
            rewritten=[
                Rewritten(ResultRef(**pair["old"]), ResultRef(**pair["new"]), pair["old_footer"])
                for pair in record["links"]
            ],
        )
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError):
        raise RunError(
            f"{path} is damaged; delete it and the records before it, which no run needs"
        ) from None


def finish(
    operation: Operation, outcomes: Mapping[str, Committed], due: list[StoredFile], claim: Claim
) -> Operation:
    """Record what has happened, given the committed writes by ``write_id``, and what has left."""
    output = claim.output
    meant = operation.arrivals
    if all(ref.write_id in outcomes for ref in meant):
        kept = [key_in(done.superseded) for done in outcomes.values() if done.superseded]
        operation = _concluded(operation, outcomes, [*kept, *(file.write_id for file in due)])
    else:  # a write may have failed before its commit, or after it
        operation = replace(settled(operation, read_stored(output), output), state="done")
    remove_from_superseded(operation.brought_back(output), output)
    save(operation, claim)
    return operation


def newest_first(output: str, stored: Stored | None = None) -> Iterator[Operation]:
    """Yield the operations that changed something. Each is read only when it is asked for."""
    for operation_id in sorted(_listed_ids(output), reverse=True):
        operation = read_operation(operation_id, output)
        if operation and operation.state == "open":
            operation = settled(operation, stored or read_stored(output), output)
        if operation and not operation.is_empty:
            yield operation


def with_undoers(operations: Iterable[Operation]) -> Iterator[tuple[Operation, int | None]]:
    """Yield each operation, newest first, with the id of the undo that has reversed it, if any."""
    undoers: dict[int | None, int] = {}
    for operation in operations:
        undoer = undoers.get(operation.id)
        if operation.undoes and operation.state == "done" and not undoer:
            undoers[operation.undoes] = operation.id
        yield operation, undoer


class LastMoves(NamedTuple):
    """The operation that last moved each result, by its ``write_id``, as far as is recorded."""

    arrivals: dict[str, Operation]
    """Into ``results/``."""
    departures: dict[str, Operation]
    """Into ``superseded/``."""


def last_moves(output: str, stored: Stored) -> LastMoves:
    """Read the whole history. The operations that are returned lack their lists of results."""
    moves = LastMoves({}, {})
    with suppress(RunError):
        for operation in newest_first(output, stored):
            brief = replace(operation, written=[], superseded=[], rewritten=[])
            for ref in operation.written:
                moves.arrivals.setdefault(ref.write_id, brief)
            for ref in operation.superseded:
                moves.departures.setdefault(ref.write_id, brief)
    return moves


def being_undone(output: str) -> int | None:
    """Return the id of the operation whose undo is under way or was killed, if there is one."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        return int(storage_for(output).read(f"{output}/{UNDOING}"))
    return None


def _path_of(operation_id: int, output: str) -> str:
    return f"{output}/{HISTORY}/{operation_id}.json"


def _listed_ids(output: str) -> list[int]:
    with suppress(FileNotFoundError):
        names = (entry.name for entry in storage_for(output).children(f"{output}/{HISTORY}"))
        return [int(name[:-5]) for name in names if re.fullmatch(r"[0-9]+\.json", name)]
    return []


def latest_id(output: str) -> int:
    """Return the highest id so far. The history is listed only if its counter is lost or stale."""
    storage = storage_for(output)
    with suppress(FileNotFoundError, ValueError):
        last_id = int(storage.read(f"{output}/{_LAST_ID}"))
        if not storage.kind(_path_of(last_id + 1, output)):
            return last_id
    return max(_listed_ids(output), default=0)
