"""``divsub forget``: withdraw results into ``superseded/``."""

from fnmatch import fnmatchcase
from functools import partial

from ..errors import RunError, UsageError
from ..output.holdings import (
    Holding,
    existing_output,
    finish_moves,
    input_is_present,
    input_paths,
    read_holdings,
    withdraw,
)
from ..output.paths import SUPERSEDED
from ..reports.progress import TerminalDisplay
from ..reports.text import counted, short
from ..settings import location
from ..storage import storage_for

_STILL_THERE = "; it is still there, so a run that finds it loads it again"


def forget(output: str, inputs: list[str], gone: bool) -> None:
    """Withdraw the results of some inputs. If one of them has none, withdraw nothing."""
    if not (inputs or gone):
        raise UsageError("name the inputs to forget, or give --gone")
    output = existing_output(output)
    on_wait = partial(TerminalDisplay().say, "waiting for a run to finish")
    with storage_for(output).claim(output, on_wait):
        holdings = finish_moves(read_holdings(output))
        chosen = {holding for name in inputs for holding in _named(name, holdings, output)}
        count = 0
        for holding in holdings:
            if not (footer := holding.footer):
                continue
            present = (gone or holding in chosen) and input_is_present(footer, output)
            if holding in chosen or (gone and not present):
                count += len(withdraw(holding, output))
                warning = _STILL_THERE if present else ""
                print(f"{short(footer.source)}: {counted(footer.rows_solved, 'row')}{warning}")
    print(f"Withdrew {counted(count, 'result')} into {SUPERSEDED}/")


def _named(name: str, holdings: list[Holding], output: str) -> list[Holding]:
    """Return the results of a file, else of all below a folder, else of what a glob matches."""
    path = storage_for(name := location(name)).resolve(name)
    sources = [(p, h) for h in holdings if h.footer for p in input_paths(h.footer, output)]
    found = [holding for source, holding in sources if f"{source}/".startswith(f"{path}/")]
    found = found or [holding for source, holding in sources if _matches(source, path)]
    if not found:
        raise RunError(f"{output} holds no result of {name}; `divsub status` lists the inputs")
    return found


def _matches(path: str, pattern: str) -> bool:
    if "**" in pattern:
        return fnmatchcase(path, pattern.replace("**/", "*"))
    return path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)
