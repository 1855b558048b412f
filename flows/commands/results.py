"""What the commands on stored results share: finding the output, and the results that are named."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..deliveries.apply import repair
from ..deliveries.facts import Stored, StoredFile
from ..deliveries.stored import existing_output, input_paths, is_output
from ..errors import RunError, UsageError
from ..execution.executor import Executor
from ..execution.progress import TerminalDisplay
from ..settings.file import output_in_file
from ..settings.options import Settings
from ..stages.run import Run, start_run
from ..stages.walk import Glob
from ..storage import as_typed, location, storage_for


def output_and_names(first: str | None, others: Sequence[str] = ()) -> tuple[str, list[str]]:
    """Return the output and the other arguments. With a settings file, DIR may be left out."""
    default = output_in_file(None)
    if first is not None and (not default or is_output(location(first))):
        return existing_output(first), list(others)
    if not default:
        raise UsageError("give the output folder, or set output in divsub.toml")
    return existing_output(default), [first, *others] if first else []


@contextmanager
def opened_output(output: str, *, is_dry: bool = False) -> Iterator[tuple[Run, Stored]]:
    """Lock an output as a run does, and yield what it holds."""
    settings = Settings(inputs=(output,), output=output)
    with start_run(settings, Executor(TerminalDisplay()), is_dry=is_dry) as run:
        yield run, repair(run.claim)


def files_named(names: list[str], files: list[StoredFile], output: str) -> set[str]:
    """Return the paths of the files that paths or globs name, directly or through their inputs."""
    by_input = defaultdict(list)
    by_own_path = defaultdict(list)
    for file in files:
        inputs = []
        if file.provenance:
            inputs = [*input_paths(file.provenance, output), *filter(None, [file.provenance.link])]
        for path in inputs:
            for place in _with_folders_above(path):
                by_input[place].append(file.path)
        for place in _with_folders_above(file.path):
            by_own_path[place].append(file.path)

    chosen = set()
    for name in map(location, names):
        storage = storage_for(name)
        path = storage.resolve(name)
        # Inputs go first, as the output may lie inside the folder that is named.
        indexes = [by_input, by_own_path] if path.startswith(f"{output}/") else [by_input]
        matches = (_matches(index, form) for index in indexes for form in (path, as_typed(name)))
        paths = next(filter(None, matches), None)
        if not paths:
            raise RunError(f"{name} names no such result; `divsub status --all` lists them")
        chosen.update(paths)
    return chosen


def _with_folders_above(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]


def _matches(index: dict[str, list[str]], name: str) -> list[str]:
    if name in index or not re.search(r"[*?[]", name):
        return index.get(name, [])
    glob = Glob(name)
    return [path for place, paths in index.items() if glob.matches(place) for path in paths]
