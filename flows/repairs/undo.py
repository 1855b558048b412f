"""Reverse one operation, or finish an undo that was killed."""

import uuid
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ..catalog.contents import check_intact
from ..catalog.footer_cache import footer_cache
from ..catalog.records import Stored, StoredResult
from ..catalog.stored import read_file, read_stored
from ..deliveries import history
from ..deliveries.actions import Plan
from ..deliveries.apply import move_back, remove_from_superseded, repair, supersede
from ..deliveries.history import Operation, ResultRef
from ..errors import FileError, RunError
from ..stages.copy import copy_steps
from ..stages.run import Run
from ..storage import map_concurrently_if_remote, storage_for, write_file
from ..storage.retry import with_retries
from .undo_plan import UndoPlan, plan_undo


class Undo(NamedTuple):
    """An undo that has been checked, and has not changed anything yet."""

    operation: Operation
    plan: UndoPlan
    interrupted: Operation | None
    """An undo of the same operation that was cut short, and that this one continues."""


def finish_killed_undo(run: Run) -> Undo | None:
    """Finish an undo that was killed, since results may be missing until then."""
    output = run.claim.output
    operation_id = with_retries(lambda: history.being_undone(output))
    if operation_id is None:
        return None
    stored = repair(run.claim)
    latest = next(history.newest_first(output, stored), None)
    if not latest or (latest.undoes == operation_id and latest.state == "done"):
        storage_for(output).remove(f"{output}/{history.UNDOING}")
        return None
    run.executor.display.say(f"finishing the undo of operation {operation_id}, which was cut short")
    try:
        undo = prepare_undo(operation_id, stored, output)
    except RunError as error:  # one run fails for it, and not every run from now on
        storage_for(output).remove(f"{output}/{history.UNDOING}")
        raise RunError(f"the undo of operation {operation_id} stays half done: {error}") from error
    # With an id of its own, what it writes differs in `write_id` from what this run writes next.
    carry_out_undo(run._replace(claim=run.claim._replace(run_id=str(uuid.uuid4()))), undo)
    return undo


def prepare_undo(operation_id: int | None, stored: Stored, output: str) -> Undo:
    """Plan the undo of an operation, or else of the latest that is neither an undo nor undone."""
    later: list[Operation] = []
    for operation, undoer in history.with_undoers(history.newest_first(output, stored)):
        if operation.id == operation_id and undoer:
            raise RunError(
                f"operation {operation_id} has been undone already, by operation {undoer}"
            )
        if operation.id == operation_id or not (operation_id or operation.undoes or undoer):
            break
        later.append(operation)
    else:
        missing = f"operation {operation_id}" if operation_id else "operation that can be undone"
        raise RunError(f"the history has no {missing}; `divsub history` lists them")

    def read_superseded(refs: list[ResultRef]) -> list[StoredResult]:
        return map_concurrently_if_remote(lambda each: _superseded(each, output), refs, output)

    plan = plan_undo(operation, later[::-1], stored, read_superseded, output)
    for result in [*(move.result for move in plan.moves_back), *(c.stored for c in plan.copies)]:
        try:
            check_intact(result)
        except FileError as error:
            raise RunError(f"nothing was changed: {error}") from None
    is_continued = later and later[0].undoes == operation.id and later[0].state != "done"
    return Undo(operation, plan, later[0] if is_continued else None)


def _superseded(ref: ResultRef, output: str) -> StoredResult:
    """Return a result in ``superseded/``, with its rejects unless they have been deleted."""
    place = ref.as_file(output)
    path = place.superseded_path(output)
    try:
        provenance = read_file(path).provenance
    except FileNotFoundError:
        raise RunError(f"{path} has been deleted, so it cannot be brought back") from None
    if not provenance:
        raise RunError(
            f"nothing was changed, as {path} is damaged; use `divsub forget` and `divsub restore` "
            "in place of this undo"
        )
    rejects = None
    if place.rejects:
        with suppress(FileNotFoundError):
            rejects = read_file(place.rejects.superseded_path(output))
    return StoredResult(path, provenance, ref.write_id, rejects)


def carry_out_undo(run: Run, undo: Undo) -> Operation:
    """Make the changes, and return their record. No row is in ``results/`` twice at any point."""
    claim = run.claim
    output = claim.output
    storage = storage_for(output)
    copies = Plan(list(undo.plan.copies))
    record = _record(undo, copies, run)
    with_retries(lambda: write_file(f"{output}/{history.UNDOING}", str(undo.operation.id), output))
    if record.id:
        with_retries(lambda: history.save(record, claim))
    else:
        record = with_retries(lambda: history.begin(record, claim))

    run.executor.run("supersede", supersede, undo.plan.supersedes, [], output)
    moves = [(move.result, move.ref.as_file(output)) for move in undo.plan.moves_back]
    run.executor.run("move back", move_back, moves, output)
    copies, written = run.map("copy", copies, copy_steps(run, copies))

    def finish() -> Operation:
        supersede([], [copy.target.result for copy in written], output)
        done = history.settled(record, read_stored(output), output)
        remove_from_superseded(done.brought_back(output), output)
        if undo.interrupted:  # on S3, a move is a copy and then a removal
            moved = [ref.as_file(output) for ref in undo.interrupted.written]
            remove_from_superseded(moved, output)
        if len(written) == len(undo.plan.copies):
            done = replace(done, state="done")
            history.save(done, claim)
            # Remove the marker last, so that repeating `undo` finishes this one.
            footer_cache(output).save()
            storage.remove(f"{output}/{history.UNDOING}")
        return done

    done = run.executor.run("supersede", finish)
    for action in copies.actions:
        if failure := action.input.failure:
            raise RunError(
                f"the undo is half done, as the result of {action.input.path} failed: "
                f"{failure.cause}. The next run or undo will try to finish it"
            )
    return done


def _record(undo: Undo, copies: Plan, run: Run) -> Operation:
    """Return what is meant to happen. An interrupted undo keeps its id and what it has done."""
    output = run.claim.output
    record = history.intended(copies, run.claim, "undo")
    before = undo.interrupted or replace(record, written=[], rewritten=[])
    moved_back = [move.ref for move in undo.plan.moves_back]
    leaving = [ResultRef.of(file, output) for file in undo.plan.supersedes]
    return replace(
        before,
        state="open",
        undoes=undo.operation.id,
        written=before.written + moved_back + record.written,
        superseded=before.superseded + leaving,
        rewritten=before.rewritten + record.rewritten,
    )
