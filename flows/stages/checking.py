"""Find the files of a plan that fail a check, from their surveys."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from posixpath import dirname

from ..catalog.records import StoredResult
from ..deliveries.actions import Action, Plan, Skip
from ..deliveries.checks import check_counts, shrink_fault
from ..deliveries.writes import Solve, Write
from ..errors import FileError
from ..execution.steps import Failure
from ..reading.validation import RowCounts
from ..settings.options import Settings
from .survey import Survey

_LOADED_ALREADY = "This file is loaded already; if it is wrong, remove it and `divsub forget` it"


def failed_checks(
    plan: Plan, surveys: dict[str, Survey], settings: Settings
) -> dict[Write | Skip, Failure]:
    """Return the actions that must not be carried out."""
    moved_over = {r.provenance.source: r.provenance.rows_solved for r in plan.due() if r.provenance}
    failures: dict[Write | Skip, Failure] = {}
    for write in plan.writes():
        own = write.input.settings(settings)
        replaced = moved_over.get(write.input.path, 0)
        if isinstance(write, Solve):
            detection = surveys[write.survey_key].detection
            counts = with_stored_rejects(write, detection.counts)
            counts.good = _solved_rows(write, surveys)
            replaced = max(replaced, rows_before(write))
            try:
                check_counts(own, counts, detection.missing_columns, replaced)
            except FileError as error:
                failures[write] = Failure(str(error), error.for_report)
        elif fault := shrink_fault(own, _solved_rows(write, surveys), replaced, "its result"):
            failures[write] = Failure(fault)
    return failures or dict(_shrinking_folders(plan, surveys, settings))


def with_stored_rejects(write: Solve, counts: RowCounts) -> RowCounts:
    """Return a source's counts, with the rejects that it had already if it is a stored result."""
    earlier = write.stored_source.provenance.reasons if write.stored_source else {}
    return replace(counts, reasons=Counter(earlier) + counts.reasons)


def rows_before(write: Write) -> int:
    """Return the earlier rows that ``--max-shrink`` compares one file with.

    There are none if its folder is written anew, as the folder's files are then judged together.
    """
    return 0 if _renews_folder(write) else write.replaced_rows


def _renews_folder(write: Write) -> bool:
    old = write.target.old and write.target.old.provenance
    return bool(old and old.folder_version != write.provenance.folder_version)


def _solved_rows(action: Action, surveys: dict[str, Survey]) -> int:
    if isinstance(action, Solve):
        detection = surveys[action.survey_key].detection
        return detection.rows - detection.counts.reasons.total()
    if isinstance(action, Skip):
        return action.result.provenance.rows_solved
    return action.provenance.rows_solved if isinstance(action, Write) else 0


def _shrinking_folders(
    plan: Plan, surveys: dict[str, Survey], settings: Settings
) -> Iterator[tuple[Write | Skip, Failure]]:
    """Compare the rows that leave a folder with all rows of the files that replace them.

    The new files fail together. If an earlier run has loaded them, they fail all the same, which
    holds the old results back.
    """
    for gone, actions in _replacements(plan):
        writes = [action for action in actions if isinstance(action, Write)]
        # Several versions leave at once if an overwrite was cut short, and then made again.
        rows_by_version: Counter[str] = Counter()
        for old in [*gone, *(write.target.old for write in writes if write.keeps_old)]:
            if old and old.provenance:
                rows_by_version[old.provenance.folder_version] += old.provenance.rows_solved
        before = max(rows_by_version.values(), default=0)
        solved = sum(_solved_rows(action, surveys) for action in actions)
        judged: Sequence[Write | Skip] = writes
        if not writes and all(action.input.is_ready for action in actions):
            judged = [action for action in actions if isinstance(action, Skip)]
        for action in judged:
            if fault := shrink_fault(action.input.settings(settings), solved, before, "its folder"):
                yield action, Failure(fault if writes else f"{fault}. {_LOADED_ALREADY}")


def _replacements(plan: Plan) -> Iterator[tuple[list[StoredResult], list[Action]]]:
    """Yield, folder by folder, the results of gone inputs and the files that replace them."""
    gone = defaultdict(list)
    for result, _, successors, held_because in plan.supersedes:
        if isinstance(result, StoredResult) and result.input_is_missing and not held_because:
            gone[dirname(result.provenance.link or result.input_path), successors].append(result)
    renewed = {dirname(write.input.path) for write in plan.writes() if _renews_folder(write)}
    by_folder = defaultdict(list)
    for action in plan.actions if gone or renewed else []:
        for folder in {dirname(action.input.path), dirname(action.input.source.as_given)}:
            by_folder[folder].append(action)
    for (folder, successors), results in gone.items():
        renewed.discard(folder)
        yield results, [action for action in by_folder[folder] if action.input.path in successors]
    for folder in renewed:  # its parts have kept their names
        yield [], by_folder[folder]
