"""``divsub restore``: bring results back from ``superseded/``."""

from dataclasses import replace

from ..deliveries.apply import supersede
from ..deliveries.contents import input_is_present, input_still_holds
from ..deliveries.facts import StoredResult
from ..deliveries.options import as_arguments
from ..deliveries.paths import RESULTS, SUPERSEDED
from ..deliveries.requests import following_moves, places_of, plan_restore
from ..deliveries.stored import read_superseded
from ..deliveries.writes import Copy
from ..errors import UsageError, printable
from ..pipeline import carry_out, choose_table
from ..reports.text import counted, short
from ..storage import map_concurrently_if_remote, storage_for
from .results import files_named, opened_output, output_and_names, report_failures


def restore(
    output: str | None, names: list[str], append: bool = False, config: str | None = None
) -> int:
    """Restore some results. The exit status is 1 if one of them is damaged."""
    output, names = output_and_names(output, names, config)
    if not names:
        raise UsageError("name the results to restore; `divsub status --all` lists them")

    def with_input_checked(result: StoredResult) -> StoredResult:
        return replace(result, content_is_gone=not input_still_holds(result.provenance, output))

    with opened_output(output) as (run, stored):
        superseded = read_superseded(output, stored)
        by_short_path = {
            r.path.removeprefix(f"{output}/{SUPERSEDED}/{RESULTS}/"): r.path for r in superseded
        }
        named = files_named([by_short_path.get(name, name) for name in names], superseded, output)
        chosen = map_concurrently_if_remote(with_input_checked, named, output)
        places = places_of(chosen, list({*superseded} - {*named}), stored, append)
        if append:
            chosen = [result.with_provenance(append=True) for result in chosen]
        moved = following_moves(chosen, places, stored.results)
        chosen = map_concurrently_if_remote(with_input_checked, moved, output)
        plan, in_the_way = plan_restore(chosen, places, stored, output)
        supersede(in_the_way, [], output)
        for result in in_the_way:
            print(
                f"{short(result.provenance.source)}: now in {short(result.superseded_path(output))}"
            )
        plan, written, _ = carry_out(run, plan, {}, choose_table(run, plan, {}))

        for copy in plan.only(Copy):
            for file in copy.stored.with_rejects:
                storage_for(output).remove(file.path)
            print(f"{short(copy.input.path)}: {counted(copy.provenance.rows_solved, 'row')}")
            if superseded_path := written[copy].superseded:
                print(f"  the result in its place is now {short(superseded_path)}")
            if warning := _what_would_undo(copy, output):
                print(f"  {warning}")
    print(f"Restored {counted(len(written), 'result')}")
    return report_failures(plan)


def _what_would_undo(copy: Copy, output: str) -> str | None:
    """Return which later run would take a restored result out of ``results/`` again, if any."""
    provenance = copy.provenance
    displaced = copy.target.old and copy.target.old.provenance
    if not copy.stored.content_is_gone:
        if not displaced or displaced.options == provenance.options:
            return None
        return (
            "a run with the newer options will solve it again; it was made with "
            f"{printable(as_arguments(provenance.options)) or 'none'}"
        )
    if provenance.append or max(provenance.sequence.values()) < 0:  # a later delivery stays
        return None
    if input_is_present(provenance, output):
        return "its input has changed, so the next run will supersede it again; remove that file"
    return "its input is gone, so --mirror or a rewrite of its dataset would supersede it again"
