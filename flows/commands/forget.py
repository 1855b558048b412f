"""``divsub forget``: withdraw results into ``superseded/``."""

from itertools import compress

from ..catalog.contents import input_is_present, input_still_holds
from ..catalog.paths import SUPERSEDED
from ..catalog.records import StoredFile, StoredResult
from ..catalog.sequence import Sequences
from ..deliveries.actions import Plan, Supersede
from ..errors import RunError, UsageError
from ..monitor.watchlist import read_watchlist, save_watchlist
from ..reports.text import counted, short
from ..stages.carry_out import carry_out
from ..storage import location, map_concurrently_if_remote, storage_for
from .results import files_named, opened_output, output_and_names, print_how_to_undo


def forget(
    output: str | None,
    names: list[str],
    gone: bool,
    dry_run: bool = False,
    config: str | None = None,
) -> None:
    """Withdraw the results that meet all conditions. If a name has no result, withdraw nothing."""
    output, names = output_and_names(output, names, config)
    if not (names or gone):
        raise UsageError("name the inputs or the results to forget, or give --gone")
    with opened_output(output, is_dry=dry_run) as (run, stored):
        files = [*stored.results, *stored.damaged]
        watchlist = read_watchlist(output)
        paths = {name: storage_for(name).resolve(location(name)) for name in names}
        failed = [path for path in paths.values() if path in watchlist.unloaded]
        others = [n for n in names if paths[n] not in failed or _has_result(n, files, output)]
        named = files_named(others, files, output) if names else files
        sequences = Sequences(stored.results)

        def describe(file: StoredFile) -> str | None:
            """Return a line on a result, or None if it stays."""
            if not isinstance(file, StoredResult):  # its input is unknown
                return None if gone else f"{short(file.path)}: damaged"
            provenance = file.provenance
            if gone and input_is_present(provenance, output):
                return None
            line = f"{short(provenance.source)}: {counted(provenance.rows_solved, 'row')}"
            if sequences.is_latest(file) and input_still_holds(provenance, output):
                return f"{line}; the input is still there, so the next run will load it again"
            return line

        lines = map_concurrently_if_remote(describe, named, output)
        chosen = list(compress(named, lines))
        plan = Plan([], list(map(Supersede, chosen)))
        if failed and not dry_run:
            unloaded = {p: file for p, file in watchlist.unloaded.items() if p not in failed}
            save_watchlist(watchlist._replace(unloaded=unloaded), output)
        outcomes = None if dry_run else carry_out(run, "forget", plan, {})

    for path in failed:
        print(f"{short(path)}: `status` drops its alarm, until a run finds it again")
    verb = "Would withdraw" if dry_run else "Withdrew"
    print(
        *filter(None, lines),
        f"{verb} {counted(len(chosen), 'result')} into {SUPERSEDED}/",
        sep="\n",
    )
    if outcomes:
        print_how_to_undo(outcomes, output)


def _has_result(name: str, files: list[StoredFile], output: str) -> bool:
    try:
        return bool(files_named([name], files, output))
    except RunError:
        return False
