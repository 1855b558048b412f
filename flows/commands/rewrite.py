"""``divsub rewrite``: write stored results again, perhaps with other options, without inputs."""

from typing import Any

from ..deliveries.actions import Plan
from ..deliveries.facts import StoredResult
from ..deliveries.paths import SUPERSEDED
from ..deliveries.requests import plan_rewrite
from ..deliveries.stored import input_paths
from ..errors import printable
from ..execution.steps import Failure
from ..pipeline import carry_out, choose_table
from ..reports.text import counted, listed, short
from ..settings.file import load_settings
from ..settings.options import Settings
from ..stages.file_reports import Written
from ..stages.planning import survey_files
from .results import files_named, opened_output, output_and_names

_CHANGEABLE = {"types", "moves"}


def rewrite(output: str | None, names: list[str], given: dict[str, Any]) -> int:
    """Rewrite some results, or all. The exit status is 1 if one fails, or 3 if it rejects rows."""
    output, names = output_and_names(output, names)
    places: dict[str, Any] = {"inputs": (output,), "output": output}
    if given.keys() & _CHANGEABLE:
        given.pop("config", None)
        settings = Settings(**places | given, given=frozenset(given))
    else:
        settings = load_settings(places | given)
    if settings.config:
        print(f"Settings: {short(settings.config)}")

    with opened_output(output) as (run, stored):
        files = [*(result.file for result in stored.results), *stored.damaged]
        chosen = files_named(names, files, output) if names else {file.path for file in files}
        options = {r: _options_for(r, settings) for r in stored.results if r.path in chosen}
        rewrites = plan_rewrite(options, stored, output)
        surveys = survey_files(run, rewrites)
        plan = Plan([r for r in rewrites if not isinstance(surveys[r.stored.path], Failure)])
        outcomes = carry_out(run, plan, surveys, choose_table(run, plan, surveys))

    failures = {file.path: "it is damaged" for file in stored.damaged if file.path in chosen}
    status = 0
    kept = 0
    for action in rewrites:
        outcome = outcomes.written.get(action) or surveys[action.stored.path]
        if isinstance(outcome, Failure):
            failures[action.stored.path] = outcome.cause
        elif isinstance(outcome, Written):
            kept += bool(outcome.superseded)
            if outcome.counts.reasons:
                print(f"{short(action.input.path)}: now rejected: {listed(outcome.counts.reasons)}")
                status = 3
    for path, cause in failures.items():
        run.executor.display.say(f"{short(path)} is left as it was: {printable(cause)}")
    print(f"Rewrote {counted(len(chosen) - len(failures), 'result')}")
    if kept:
        print(f"Superseded: {counted(kept, 'earlier result')}, kept in {SUPERSEDED}/")
    return 1 if failures else status


def _options_for(result: StoredResult, settings: Settings) -> dict[str, Any]:
    """Return a result's options, with those changed that the settings give for its input."""
    provenance = result.provenance
    paths = [*filter(None, [provenance.link]), *input_paths(provenance, settings.output)]
    settings = settings.for_input(*paths)
    changed = settings.given & _CHANGEABLE
    kept = {name: value for name, value in provenance.options.items() if name not in changed}
    return kept | {
        name: value for name, value in settings.result_options().items() if name in changed
    }
