"""What the commands on stored results share: finding the output, and the results that are named."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from ..catalog.paths import RESULTS, SUPERSEDED
from ..catalog.records import Stored, StoredFile
from ..catalog.stored import existing_output, is_output
from ..deliveries.actions import Plan
from ..deliveries.apply import repair
from ..errors import RunError, UsageError, printable
from ..execution.executor import Executor
from ..execution.progress import TerminalDisplay
from ..repairs.undo import finish_killed_undo
from ..reports.text import short, undo_command
from ..settings.file import DEFAULT_FILE, output_in_file, read_config
from ..settings.options import Settings
from ..stages.file_reports import Outcomes
from ..stages.run import Run, start_run
from ..stages.walk import Glob
from ..storage import as_typed, location, storage_for

_File = TypeVar("_File", bound=StoredFile)


def output_folder(given: str | None, config: str | None) -> str:
    """Return the output that DIR names or, without DIR, the one in the settings file."""
    default = output_in_file(config)
    if config and not default:
        read_config(config)  # a file that is missing or faulty is refused, with the cause
    output = given or default
    if not output:
        raise UsageError(f"give the output folder, or set output in {config or DEFAULT_FILE}")
    return existing_output(output)


def output_and_names(
    first: str | None, others: list[str], config: str | None
) -> tuple[str, list[str]]:
    """Return the output and the other arguments. With a settings file, DIR may be left out."""
    if first and output_in_file(config) and not is_output(location(first)):
        return output_folder(None, config), [first, *others]
    return output_folder(first, config), others


def output_and_operation(
    first: str | None, second: str | None, config: str | None
) -> tuple[str, int | None]:
    """Return what the arguments DIR and ID name."""
    output, names = output_and_names(first, [second] if second else [], config)
    if len(names) > 1 or not all(name.isascii() and name.isdigit() and int(name) for name in names):
        raise UsageError("ID is the number of one operation; `divsub history` lists them")
    return output, int(names[0]) if names else None


def locked_output(output: str, *, is_dry: bool = False) -> AbstractContextManager[Run]:
    """Lock an output as a run does."""
    settings = Settings(inputs=(output,), output=output)
    return start_run(settings, Executor(TerminalDisplay()), is_dry=is_dry)


@contextmanager
def opened_output(output: str, *, is_dry: bool = False) -> Iterator[tuple[Run, Stored]]:
    """Lock an output, finish what a killed command began, and yield what the output holds."""
    with locked_output(output, is_dry=is_dry) as run:
        if not is_dry:
            finish_killed_undo(run)
        yield run, repair(run.claim)


def report_failures(plan: Plan) -> int:
    """Say which stored results could not be written anew, and return the exit status for that."""
    status = 0
    for action in plan.actions:
        if failure := action.input.failure:
            cause = printable(failure.cause)
            TerminalDisplay().say(
                f"the result of {short(action.input.path)} is left as it was: {cause}"
            )
            status = 1
    return status


def print_how_to_undo(outcomes: Outcomes, output: str) -> None:
    """Print the command that reverses an operation, if that has changed anything."""
    if outcomes.operation_id:
        print(f"To undo this: {undo_command(output, outcomes.operation_id)}")


def files_named(names: list[str], files: list[_File], output: str) -> list[_File]:
    """Return the files that paths or globs name, directly or through their inputs."""
    by_own_path = _index((file.path, file) for file in files)
    by_input = _index(
        (path, file)
        for file in files
        if file.provenance
        for path in [file.provenance.link, *file.provenance.input_paths(output)]
    )
    ours = (f"{output}/{RESULTS}/", f"{output}/{SUPERSEDED}/")
    chosen = set()
    for name in map(location, names):
        path = storage_for(name).resolve(name)
        index = by_own_path if f"{path}/".startswith(ours) else by_input
        named = _matches(index, path) or _matches(index, as_typed(name))
        if not named:
            raise RunError(f"{name} names no such result; `divsub status --all` lists them")
        chosen.update(named)
    return [file for file in files if file in chosen]


def _index(paths: Iterable[tuple[str | None, _File]]) -> dict[str, list[_File]]:
    """List each file under its path, and under each folder above that."""
    index = defaultdict(list)
    for path, file in paths:
        while path:
            index[path].append(file)
            path = path.rpartition("/")[0]
    return index


def _matches(index: dict[str, list[_File]], name: str) -> list[_File]:
    if name in index or not re.search(r"[*?[]", name):
        return index.get(name, [])
    return [file for path in filter(Glob(name).matches, index) for file in index[path]]
