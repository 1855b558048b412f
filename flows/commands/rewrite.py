"""``divsub rewrite``: write stored results again, as a run with other options would have."""

from collections import Counter
from collections.abc import Iterator, Mapping, Set
from functools import partial
from typing import Any

from ..catalog.contents import find_input
from ..catalog.paths import SUPERSEDED
from ..catalog.records import StoredResult
from ..catalog.stored import read_superseded
from ..deliveries.writes import Write
from ..errors import at_most
from ..repairs.rewrite_plan import CHANGEABLE, plan_rewrite
from ..reports.text import counted, listed, short
from ..settings.file import load_settings, output_in_file
from ..settings.options import Settings
from ..stages.carry_out import carry_out, choose_table, foresee, solve_steps
from ..stages.checking import failed_checks
from ..stages.file_reports import Written
from ..stages.planning import survey_files
from ..storage import map_concurrently_if_remote, storage_for
from .results import (
    files_named,
    opened_output,
    output_and_names,
    print_how_to_undo,
    report_failures,
)

_SHOWN = 20


def rewrite(
    output: str | None, names: list[str], given: dict[str, Any], dry_run: bool = False
) -> int:
    """Rewrite some results, or all. The exit status is 1 if one fails, or 3 if it rejects rows."""
    output, names = output_and_names(output, names, given.get("config"))
    settings = _settings(given, output)
    if settings.config:
        print(f"Settings: {short(settings.config)}")

    with opened_output(output, is_dry=dry_run) as (run, stored):
        files = [*stored.results, *stored.damaged]
        chosen = files_named(names, files, output) if names else files
        results = [file for file in chosen if isinstance(file, StoredResult)]
        provenances = [result.provenance for result in results]
        found = map_concurrently_if_remote(
            partial(find_input, output=output),
            provenances,
            output,
            *(f.source for f in provenances[:1]),
        )
        plan = plan_rewrite(
            {result: _options_for(result, settings, given.keys()) for result in results},
            dict(zip(results, found, strict=True)),
            stored,
            partial(read_superseded, output, stored),
            output,
        )
        run = run._replace(settings=settings)
        plan, surveys = survey_files(run, plan, plan.solves())
        plan = plan.failing(failed_checks(plan, surveys, settings))
        if dry_run:
            outcomes = foresee(plan, surveys)
        else:
            steps = solve_steps(run, plan, surveys, choose_table(run, plan, surveys))
            outcomes = carry_out(run, "rewrite", plan, steps)

    print(*_report(outcomes.written, dry_run), sep="\n")
    print_how_to_undo(outcomes, output)
    _print_rejects_in_all(outcomes.written)
    damaged = [file for file in chosen if not file.provenance]
    for file in damaged:
        run.executor.display.say(f"{short(file.path)} is left as it was: it is damaged")
    if report_failures(outcomes.plan) or damaged:
        return 1
    return 3 if any(_newly_rejected(*each) for each in outcomes.written.items()) else 0


def _settings(given: dict[str, Any], output: str) -> Settings:
    """Return the settings of a run. The settings file of another output is ignored."""
    options: dict[str, Any] = {"inputs": (output,), "output": output} | given
    other = None if "config" in given else output_in_file(None)
    if other and storage_for(other).resolve(other) != output:
        return Settings(**options, given=frozenset(options))
    return load_settings(options)


def _options_for(result: StoredResult, settings: Settings, given: Set[str]) -> dict[str, Any]:
    """Return a result's options, with those changed that a run would have for its input.

    If the command line gives ``--types`` or ``--moves``, the other of the two stays as it is.
    """
    provenance = result.provenance
    paths = [*filter(None, [provenance.link]), *provenance.input_paths(settings.output)]
    settings = settings.for_input(*paths)
    named: Set[str] = settings.given
    if given & {"types", "moves"}:
        named = given | (settings.given & {"decimal_mark"})
    changed = [name for name in CHANGEABLE if name in named]
    options = provenance.options | {name: getattr(settings, name) for name in changed}
    return {name: value for name, value in options.items() if value or name not in changed}


def _newly_rejected(write: Write, written: Written) -> Counter[str]:
    return Counter(written.committed.reasons) - Counter(write.provenance.reasons)


def _report(outcomes: Mapping[Write, Written], is_dry: bool) -> Iterator[str]:
    remarks = []
    for write, written in outcomes.items():
        notes = list(written.notes)
        if reasons := _newly_rejected(write, written):
            notes.append(f"{'would reject' if is_dry else 'now rejected'}: {listed(reasons)}")
        remarks += [f"{short(write.input.path)}: {note}" for note in notes]
    yield from remarks if is_dry else at_most(remarks, _SHOWN, "... and {:,} more remarks")

    without_input = sum(bool(write.stored_source) for write in outcomes)
    rows = sum(written.committed.rows for written in outcomes.values())
    yield (
        f"{'Would rewrite' if is_dry else 'Rewrote'} {counted(len(outcomes), 'result')} with "
        f"{counted(rows, 'row')}: {len(outcomes) - without_input:,} from the input, and "
        f"{without_input:,} from what is stored"
    )
    if kept := sum(bool(written.committed.superseded) for written in outcomes.values()):
        yield f"Superseded: {counted(kept, 'earlier result')}, kept in {SUPERSEDED}/"


def _print_rejects_in_all(outcomes: Mapping[Write, Written]) -> None:
    rejected = sum(sum(written.committed.reasons.values()) for written in outcomes.values())
    before = sum(write.provenance.rows_rejected for write in outcomes)
    if rejected or before:
        print(f"Rejected rows of these results: {rejected:,} in all, and {before:,} before")
