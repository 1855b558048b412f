"""The remarks on a run as a whole."""

from collections import defaultdict
from posixpath import basename, dirname

from ..catalog.records import StoredResult
from ..deliveries.actions import Plan
from ..deliveries.facts import Facts
from ..errors import first_few, printable
from ..reports.text import counted, short


def run_notes(plan: Plan, facts: Facts) -> list[str]:
    """Return the ``notes`` of the summary."""
    notes = [*_notes_on_gone_inputs(plan), *_unmatched_sections(facts)]
    if facts.output.lower().endswith(".parquet") and not facts.results:
        notes.append(
            f"{short(facts.output)} is a folder of results; for one Parquet file, use "
            "`divsub annotate INPUT --output FILE`"
        )
    return notes


def _notes_on_gone_inputs(plan: Plan) -> list[str]:
    """Name each folder whose results have left although their inputs are gone, or might have."""
    due = set(plan.due())
    by_folder = defaultdict(list)
    for action in plan.supersedes:
        if action.cause and action.result in due and isinstance(action.result, StoredResult):
            by_folder[dirname(action.result.input_path), action.cause].append(action.result)
    notes = []
    for (folder, cause), results in by_folder.items():
        rows = counted(sum(result.provenance.rows_solved for result in results), "row")
        names = first_few([basename(result.input_path) for result in results], 3)
        notes.append(f"{short(folder)}: superseded {rows} of {names}, as {cause}")
    for folder in sorted({dirname(result.input_path) for result in plan.left_behind}):
        notes.append(
            f"{short(folder)}: its rows stay, although its parts are gone and others may replace "
            "them. If the rows should go, give this folder to `divsub forget --gone`, or set "
            "mirror = true in a section for this dataset"
        )
    return notes


def _unmatched_sections(facts: Facts) -> list[str]:
    """Return a note for each ``[[files]]`` section with options that applies to no input."""
    used: set[int] = set()
    for file in facts.files.sources:
        used.update(facts.settings.sections_for(file.as_given, file.path))
    return [
        f"the [[files]] section {printable(section.match, 100)!r} matches no input"
        for index, section in enumerate(facts.settings.files)
        if index not in used and (section.options or not section.max_age)
    ]
