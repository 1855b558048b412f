"""``divsub restore``: bring results back from ``superseded/``."""

from dataclasses import replace

from ..deliveries.actions import Copy
from ..deliveries.apply import supersede
from ..deliveries.contents import input_still_holds
from ..deliveries.facts import StoredResult
from ..deliveries.options import as_arguments
from ..deliveries.paths import RESULTS, SUPERSEDED
from ..deliveries.requests import plan_restore
from ..deliveries.stored import input_is_present, read_superseded
from ..errors import UsageError, printable
from ..execution.steps import Failure
from ..pipeline import carry_out, choose_table
from ..reports.text import counted, short
from ..storage import overlapped, storage_for
from .results import files_named, opened_output, output_and_names


def restore(output: str | None, names: list[str]) -> int:
    """Restore some results. The exit status is 1 if one of them is damaged."""
    output, names = output_and_names(output, names)
    if not names:
        raise UsageError("name the results to restore; `divsub status --all` lists them")
    storage = storage_for(output)

    def with_fate_of_input(result: StoredResult) -> StoredResult:
        return replace(result, content_is_gone=not input_still_holds(result.provenance, output))

    with opened_output(output) as (run, stored):
        superseded = read_superseded(output)
        below = {
            r.path.removeprefix(f"{output}/{SUPERSEDED}/{RESULTS}/"): r.path for r in superseded
        }
        paths = files_named([below.get(n, n) for n in names], [r.file for r in superseded], output)
        chosen = overlapped(with_fate_of_input, [r for r in superseded if r.path in paths], output)
        others = [result for result in superseded if result.path not in paths]
        plan, in_the_way = plan_restore(chosen, others, stored, output)
        supersede(in_the_way, [], run.claim)
        outcomes = carry_out(run, plan, {}, choose_table(run, plan, {}))

        restored = 0
        for copy in plan.only(Copy):
            outcome = outcomes.written[copy]
            if isinstance(outcome, Failure):
                run.executor.display.say(
                    f"cannot restore {short(copy.stored.path)}: {printable(outcome.cause)}"
                )
                continue
            for file in filter(None, (copy.stored.file, copy.stored.rejects)):
                storage.remove(file.path)
            restored += 1
            print(f"{short(copy.input.path)}: {counted(copy.provenance.rows_solved, 'row')}")
            if outcome.superseded:
                print(f"  the result in its place is now {short(outcome.superseded)}")
            if warning := _what_would_undo(copy, output):
                print(f"  {warning}")
    print(f"Restored {counted(restored, 'result')}")
    return 0 if restored == len(chosen) else 1


def _what_would_undo(copy: Copy, output: str) -> str | None:
    """Return which later run would take a restored result out of ``results/`` again, if any."""
    provenance = copy.provenance
    displaced = copy.target.old_result and copy.target.old_result.provenance
    if not copy.stored.content_is_gone:
        if not displaced or displaced.options == provenance.options:
            return None
        return (
            "a run with the newer options will solve it again; it was made with "
            f"{printable(as_arguments(provenance.options)) or 'none'}"
        )
    if provenance.append:
        return None
    if input_is_present(provenance, output):
        return "its input has changed, so the next run will supersede it again; remove that file"
    if provenance.marker is not None:
        return "its input is gone, so a run on its dataset may supersede it again"
    return "its input is gone, so a run with --mirror would supersede it again"
