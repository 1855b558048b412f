"""``divsub forget``: withdraw results into ``superseded/``."""

from functools import partial

from ..deliveries import apply
from ..deliveries.actions import Supersede
from ..deliveries.facts import Stored, StoredFile
from ..deliveries.paths import SUPERSEDED
from ..deliveries.plan import plan_repairs
from ..deliveries.stored import existing_output, input_is_present, input_paths, read_stored
from ..errors import RunError, UsageError
from ..execution.progress import TerminalDisplay
from ..reports.text import counted, short
from ..stages.walk import Glob
from ..storage import location, storage_for

_STILL_THERE = "; the input still exists, so the next run will load it again"


def forget(output: str, inputs: list[str], gone: bool) -> None:
    """Withdraw some results. If one of the names has none, withdraw nothing."""
    if not (inputs or gone):
        raise UsageError("name the inputs or the results to forget, or give --gone")
    output = existing_output(output)
    on_wait = partial(TerminalDisplay().say, "waiting for a run to finish")
    with storage_for(output).claim(output, on_wait):
        stored = read_stored(output)
        if repairs := plan_repairs(stored):
            apply.repair(repairs, output)
            stored = read_stored(output)
        chosen = {path for name in inputs for path in _results_named(name, stored, output)}
        actions = [Supersede(file) for file in stored.damaged if file.path in chosen]
        lines = [f"{short(action.result.path)}: damaged" for action in actions]
        for result in stored.results:
            if not gone and result.path not in chosen:
                continue
            provenance = result.provenance
            is_present = input_is_present(provenance, output)
            if result.path in chosen or not is_present:
                actions.append(Supersede(result.file, result.rejects))
                rows = counted(provenance.rows_solved, "row")
                remark = _STILL_THERE if is_present else ""
                lines.append(f"{short(provenance.source)}: {rows}{remark}")
        apply.supersede(actions, (), output)
    print(*lines, f"Withdrew {counted(len(actions), 'result')} into {SUPERSEDED}/", sep="\n")


def _results_named(name: str, stored: Stored, output: str) -> list[str]:
    """Return the results that a path or a glob names, itself or through their inputs."""
    name = location(name)
    path = storage_for(name).resolve(name)
    files: list[StoredFile] = [*(result.file for result in stored.results), *stored.damaged]
    by_input = [
        (source, result.path)
        for result in stored.results
        for source in input_paths(result.provenance, output)
    ]
    by_result = [(file.path, file.path) for file in files]
    glob = Glob(path)
    # Inputs go first, as the output may lie inside the folder that is named.
    for known in (by_input, by_result if path.startswith(f"{output}/") else []):
        found = [result for known_as, result in known if f"{known_as}/".startswith(f"{path}/")]
        found = found or [result for known_as, result in known if glob.matches(known_as)]
        if found:
            return found
    raise RunError(f"{output} holds no result of {name}; `divsub status --json` lists them")
