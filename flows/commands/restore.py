"""``divsub restore``: bring one version of a result back from ``superseded/``."""

import re
from collections import defaultdict
from posixpath import dirname

from solver.progress import Progress

from ..catalog.contents import check_intact, input_is_present, input_still_holds
from ..catalog.paths import RESULTS, SUPERSEDED
from ..catalog.provenance import Provenance
from ..catalog.records import Stored, StoredResult
from ..catalog.seen import Seen
from ..catalog.sequence import first_with_content, in_load_order
from ..catalog.stored import read_superseded
from ..deliveries.history import last_moves
from ..deliveries.options import as_arguments
from ..deliveries.writes import Copy
from ..errors import RunError, UsageError, first_few, printable
from ..repairs.restore_plan import Deliveries, deliveries_to_bring_back, plan_restore
from ..reports.text import counted, short, to_the_second
from ..stages.carry_out import carry_out
from ..stages.copy import copy_steps
from ..stages.file_reports import Outcomes
from ..stages.walk import Glob
from ..storage import as_typed, location, storage_for
from .results import opened_output, output_and_names, print_how_to_undo, report_failures


def restore(
    output: str | None,
    names: list[str],
    append: bool = False,
    dry_run: bool = False,
    config: str | None = None,
) -> int:
    """Restore some results. The exit status is 1 if one of them is damaged."""
    output, names = output_and_names(output, names, config)
    if not names:
        raise UsageError("name the results to restore; `divsub status --all` lists them")
    inputs = _Inputs(output)
    with opened_output(output, is_dry=dry_run) as (run, stored):
        # After a kill, a result can be in both folders.
        current = {result.write_id for result in stored.results}
        superseded = [r for r in read_superseded(output, stored) if r.write_id not in current]
        moves = last_moves(output, stored)
        deliveries = Deliveries(superseded + stored.results, moves)
        chosen = _choose(names, append, superseded, deliveries, stored, output)
        plan = plan_restore(chosen, deliveries, stored, append, inputs.still_hold, output)
        if dry_run:
            steps = {copy: run.step(copy, 0, _check_source) for copy in plan.only(Copy)}
            outcomes = Outcomes(run.map("check", plan, steps)[0], {}, [])
        else:
            outcomes = carry_out(run, "restore", plan, copy_steps(run, plan))

    restored = [copy for copy in outcomes.plan.only(Copy) if copy.keeps_old]
    displaced = {copy.target.old for copy in restored}
    originals = first_with_content([r for r in stored.results if r not in displaced])
    for copy in restored:
        provenance = copy.provenance
        rows = counted(provenance.rows_solved, "row")
        print(
            f"{short(provenance.source)}: {rows}, loaded {to_the_second(provenance.loaded_at)} UTC"
        )
        operation = moves.departures.get(copy.stored.write_id)
        if operation and operation.command in ("forget", "undo"):
            print(f"  it had been withdrawn on purpose, by {operation.command} {operation.id}")
        if original := originals.get(provenance.fingerprint):
            print(f"  it is a duplicate of {short(original.provenance.source)}")
        if old := copy.target.old:
            verb = "would go to" if dry_run else "is now"
            print(f"  the result in its place {verb} {short(old.superseded_path(output))}")
        if warning := inputs.what_would_replace(copy):
            print(f"  {warning}")
    print(f"{'Would restore' if dry_run else 'Restored'} {counted(len(restored), 'result')}")
    replaceable = [copy.provenance for copy in restored if not copy.provenance.append]
    if gone := sum(not input_is_present(provenance, output) for provenance in replaceable):
        print(
            f"The input of {gone:,} of them is gone. A run supersedes such a result if it has "
            "--mirror, or if its folder is in a dataset and has been written anew"
        )
    print_how_to_undo(outcomes, output)
    return report_failures(outcomes.plan)


def _check_source(copy: Copy, progress: Progress) -> None:
    """Fail in a dry run where the copy would."""
    check_intact(copy.stored)


def _choose(
    names: list[str],
    append: bool,
    superseded: list[StoredResult],
    deliveries: Deliveries,
    stored: Stored,
    output: str,
) -> list[StoredResult]:
    """Return the results that are named by their paths or, under ``--append``, by their input's."""
    folder = f"{output}/{SUPERSEDED}/{RESULTS}"
    by_path = {result.path: result for result in superseded}
    by_input = defaultdict(list)
    for result in superseded:
        for path in {result.provenance.link, *result.provenance.input_paths(output)}:
            by_input[path].append(result)

    chosen = []
    for name in map(location, names):
        path = storage_for(name).resolve(name)
        if named := by_path.get(path) or by_path.get(f"{folder}/{name}"):
            chosen.append(named)
        elif of_input := by_input.get(path) or by_input.get(as_typed(name)):
            if not append:
                raise UsageError(
                    f"{name} is an input. To bring back all its deliveries side by side, give "
                    f"--append. Otherwise name one of its results: {_listed(of_input)}"
                )
            chosen += deliveries_to_bring_back(of_input, deliveries, stored)
        elif matching := _matching(path, by_path):
            chosen += matching
        elif below := _below(path, by_path, by_input):
            raise UsageError(
                f"{name} is a folder. Reverse a command with `divsub undo`, or name the results to "
                f"restore: {_listed(below)}"
            )
        else:
            raise RunError(f"{name} names no such result; `divsub status --all` lists them")
    return in_load_order(set(chosen))


def _matching(pattern: str, by_path: dict[str, StoredResult]) -> list[StoredResult]:
    """Return the results whose own path a glob matches, and not only a folder above it."""
    if not re.search(r"[*?[]", pattern):
        return []
    glob = Glob(pattern)
    return [
        result
        for path, result in by_path.items()
        if glob.matches(path) and (pattern.endswith("parquet") or not glob.matches(dirname(path)))
    ]


def _below(
    folder: str, by_path: dict[str, StoredResult], by_input: dict[str | None, list[StoredResult]]
) -> list[StoredResult]:
    glob = Glob(folder)
    below = {result for path, result in by_path.items() if glob.matches(path)}
    for path, results in by_input.items():
        if path and glob.matches(path):
            below.update(results)
    return in_load_order(below)


def _listed(results: list[StoredResult]) -> str:
    return first_few([short(result.path) for result in reversed(results)], 10, 1000)


class _Inputs:
    """What has become of the inputs. Each is read at most once for each content."""

    def __init__(self, output: str) -> None:
        self._output = output
        self._seen = Seen({})

    def still_hold(self, provenance: Provenance) -> bool:
        return input_still_holds(provenance, self._output, self._seen)

    def what_would_replace(self, copy: Copy) -> str | None:
        """Return which later run would take a restored result out of ``results/`` again, if any."""
        provenance = copy.provenance
        displaced = copy.target.old and copy.target.old.provenance
        if provenance.append and not displaced:
            return None
        if self.still_hold(provenance):
            if not displaced or displaced.options == provenance.options:
                return None
            options = printable(as_arguments(displaced.options)) or "no options"
            return f"its input is still there, so a run with {options} will solve it again"
        if provenance.append or not input_is_present(provenance, self._output):
            return None
        return "its input has changed, so the next run will supersede it again; remove that file"
