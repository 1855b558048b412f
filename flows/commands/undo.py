"""``divsub undo``: reverse one operation, exactly."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..catalog.contents import find_input, still_holds
from ..catalog.provenance import Provenance
from ..catalog.records import StoredFile
from ..catalog.seen import Seen
from ..deliveries.apply import repair
from ..deliveries.history import being_undone
from ..deliveries.options import as_arguments
from ..deliveries.writes import Copy
from ..errors import RunError, at_most, printable
from ..repairs.newcomers import InTheWayError
from ..repairs.undo import Undo, carry_out_undo, finish_killed_undo, prepare_undo
from ..repairs.undo_plan import UndoPlan
from ..reports.text import counted, short, to_the_second, undo_command
from ..storage import map_concurrently_if_remote
from .results import locked_output, output_and_operation

_SHOWN = 10


def undo(
    output: str | None, id: str | None, dry_run: bool = False, config: str | None = None
) -> None:
    """Undo an operation. Without ``id``, it is the latest that is neither an undo nor undone."""
    output, operation_id = output_and_operation(output, id, config)
    with locked_output(output, is_dry=dry_run) as run:
        killed_id = being_undone(output)
        operation_id = operation_id or killed_id
        finished = None if dry_run else finish_killed_undo(run)
        if killed_id and killed_id == operation_id and not dry_run:
            if finished:
                print(*_lines(finished, output, dry_run), sep="\n")
            print(f"Undid operation {killed_id}")
            return
        try:
            prepared = prepare_undo(operation_id, repair(run.claim), output)
        except InTheWayError as error:
            raise RunError(
                f"nothing was changed: {error}. Reverse that first with "
                f"`{undo_command(output, error.operation.id)}`, or bring single results back with "
                "`divsub restore`"
            ) from None
        done = None if dry_run else carry_out_undo(run, prepared)

    operation = prepared.operation
    print(*_lines(prepared, output, dry_run), sep="\n")
    started = to_the_second(operation.started)
    verb = "Would undo" if dry_run else "Undid"
    print(f"{verb} operation {operation.id}: {operation.command} at {started} UTC")
    if done:
        print(f"To do it again: {undo_command(output, done.id)}")


def _lines(undo: Undo, output: str, is_dry: bool) -> Iterator[str]:
    plan = undo.plan
    leaving = [file.provenance for file in plan.supersedes]
    returning = [move.result.provenance for move in plan.moves_back]
    returning += [copy.provenance for copy in plan.copies if not copy.target.old]
    unmoves = [copy for copy in plan.copies if copy.target.old]
    yield from _of_one_kind("Would supersede" if is_dry else "Superseded", leaving)
    yield from _of_one_kind("Would bring back" if is_dry else "Brought back", returning)
    if unmoves:
        verb = "Would reset" if is_dry else "Reset"
        yield f"{verb} {counted(len(unmoves), 'result')} that had only been moved or written again"
    if not (leaving or returning or unmoves):
        yield "No result needs to change"

    warnings = _inputs_of_leaving(plan, output)
    warnings += map_concurrently_if_remote(
        partial(_unfollowed_move, output=output), unmoves, output
    )
    lines = list(dict.fromkeys(filter(None, warnings)))
    yield from at_most(lines, _SHOWN, "... and {:,} more inputs")


def _of_one_kind(verb: str, results: Sequence[Provenance | None]) -> Iterator[str]:
    """Yield a count and the first few results. A damaged one has no footer to show."""
    provenances = list(filter(None, results))
    if results:
        rows = counted(sum(provenance.rows_solved for provenance in provenances), "row")
        yield f"{verb} {counted(len(results), 'result')}, {rows}:"
        lines = [f"  {short(f.source)}: {counted(f.rows_solved, 'row')}" for f in provenances]
        yield from at_most(lines, _SHOWN, "  ... and {:,} more")


def _inputs_of_leaving(plan: UndoPlan, output: str) -> list[str | None]:
    """Say of each result that leaves whether the next run will load its input again."""
    returning = [move.result.provenance for move in plan.moves_back]
    returning += [copy.provenance for copy in plan.copies]
    by_input = {(each.source, each.fingerprint): each for each in returning}

    def line(file: StoredFile) -> str | None:
        leaving = file.provenance
        if not leaving:
            return None
        earlier = by_input.get((leaving.source, leaving.fingerprint))
        if earlier and earlier.options == leaving.options:
            return None
        paths = [*leaving.input_paths(output), *plan.later_paths[file]]
        path = next((path for path in paths if still_holds(path, leaving, Seen({}))), None)
        if earlier:
            options = printable(as_arguments(leaving.options)) or "no options"
            return path and f"A run with {options} will solve again any input that is still there"
        if path:
            return f"{short(path)} is still there, so the next run will load it again"
        return (
            f"{short(leaving.source)} is gone, so no run will load its "
            f"{counted(leaving.rows_solved, 'row')} again; `divsub restore` takes "
            f"{short(file.superseded_path(output))}"
        )

    return map_concurrently_if_remote(line, plan.supersedes, output)


def _unfollowed_move(copy: Copy, output: str) -> str | None:
    """Return a warning if a move is reversed, and the next run will not follow it again."""
    moved = copy.stored.provenance
    if moved.source == copy.input.path:
        return None
    found = find_input(moved, output)
    if not found:
        return (
            f"The result of {short(moved.source)} belongs to {short(copy.input.path)} again, so a "
            "new file at that path will count as its correction"
        )
    if found.stamp.modified != copy.provenance.modified:
        return f"{short(found.path)} has another time by now, so the next run may load it again"
    return None
