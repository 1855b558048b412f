"""``divsub rewrite``: write stored results again, perhaps with other options, without inputs."""

from typing import Any

from ..deliveries.facts import StoredResult
from ..deliveries.paths import SUPERSEDED
from ..deliveries.rewrite_plan import plan_rewrite
from ..deliveries.writes import Rewrite
from ..pipeline import carry_out, choose_table, solve_steps
from ..reports.text import counted, listed, short
from ..settings.file import load_settings
from ..settings.options import Settings
from ..stages.planning import survey_files
from .results import (
    files_named,
    opened_output,
    output_and_names,
    print_how_to_undo,
    report_failures,
)

_CHANGEABLE = {"types", "moves"}


def rewrite(output: str | None, names: list[str], given: dict[str, Any]) -> int:
    """Rewrite some results, or all. The exit status is 1 if one fails, or 3 if it rejects rows."""
    output, names = output_and_names(output, names, given.get("config"))
    locations: dict[str, Any] = {"inputs": (output,), "output": output}
    if given.keys() & _CHANGEABLE:
        given.pop("config", None)
        settings = Settings(**locations | given, given=frozenset(given))
    else:
        settings = load_settings(locations | given)
    if settings.config:
        print(f"Settings: {short(settings.config)}")

    with opened_output(output) as (run, stored):
        run = run._replace(settings=settings)
        files = [*stored.results, *stored.damaged]
        chosen = files_named(names, files, output) if names else files
        options = {r: _options_for(r, settings) for r in chosen if isinstance(r, StoredResult)}
        plan = plan_rewrite(options, stored, output)
        plan, surveys = survey_files(run, plan, plan.only(Rewrite))
        steps = solve_steps(run, plan, surveys, choose_table(run, plan, surveys))
        outcomes = carry_out(run, "rewrite", plan, steps)
    plan = outcomes.plan
    written = outcomes.written

    for action, outcome in written.items():
        for note in outcome.notes:
            print(f"{short(action.input.path)}: {note}")
        if outcome.counts.reasons:
            print(f"{short(action.input.path)}: now rejected: {listed(outcome.counts.reasons)}")
    status = 3 if any(done.counts.reasons for done in written.values()) else 0
    for file in chosen:
        if not file.provenance:
            run.executor.display.say(f"{short(file.path)} is left as it was: it is damaged")
            status = 1
    print(f"Rewrote {counted(len(written), 'result')}")
    if kept := sum(bool(outcome.committed.superseded) for outcome in written.values()):
        print(f"Superseded: {counted(kept, 'earlier result')}, kept in {SUPERSEDED}/")
    print_how_to_undo(outcomes, output)
    return report_failures(plan) or status


def _options_for(result: StoredResult, settings: Settings) -> dict[str, Any]:
    """Return a result's options, with those changed that the settings give for its input."""
    provenance = result.provenance
    paths = [*filter(None, [provenance.link]), *provenance.input_paths(settings.output)]
    settings = settings.for_input(*paths)
    changed = settings.given & _CHANGEABLE
    options = provenance.options | {name: getattr(settings, name) for name in changed}
    return {name: value for name, value in options.items() if value or name not in changed}
