"""Turn files, folders and globs into a list of inputs."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from posixpath import basename, dirname

from ..errors import RunError, describe
from ..reading.formats import format_of
from ..settings import Settings
from ..storage import Storage, storage_for
from ..storage.base import WORK_FOLDER, Entry, folders_between

OUTPUT_ENTRIES = ("results", "rejects", "summary.json")

_TOOL_FOLDERS = {"_temporary", "_delta_log", "_spark_metadata", "__MACOSX", "__pycache__"}
_MARKERS = {"Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class Source:
    """One input file."""

    path: str
    """Resolved: what the input is known by."""
    name: str
    """As reached, from the folder that was given."""
    root: str
    """That folder."""
    size: int


@dataclass
class Discovery:
    """What the inputs turned out to hold."""

    sources: list[Source] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """Files of no known format."""
    unlisted: dict[str, str] = field(default_factory=dict)
    """Folders and links that could not be followed, each with the cause."""


def discover(settings: Settings) -> Discovery:
    """Find every input once, in a fixed order, and nothing that divsub wrote."""
    output = storage_for(settings.output).resolve(settings.output)
    ours = tuple(f"{output}/{entry}/" for entry in OUTPUT_ENTRIES)
    found, seen = Discovery(), set()
    for argument in settings.inputs:
        storage = storage_for(argument)
        if f"{storage.resolve(argument)}/".startswith(ours):
            raise RunError(f"{argument} is part of the output, which is never read as input")
        for root, entry, named in _expand(storage, argument, output, settings.allow_empty):
            path, name = storage.resolve(entry.path), basename(entry.path)
            known = named or format_of(name) is not None
            marker = (
                name.startswith((".", "~$")) or name in _MARKERS or (name[0] == "_" and not known)
            )
            if (marker and not named) or f"{path}/".startswith(ours) or (path, known) in seen:
                continue
            seen.add((path, known))
            if entry.error:
                found.unlisted[entry.path] = describe(entry.error)
            elif known:
                relative = entry.path.removeprefix(root).lstrip("/")
                found.sources.append(Source(path, relative, root, entry.size))
            else:
                found.ignored.append(entry.path)
    if not (found.sources or found.unlisted or settings.allow_empty):
        others = f" ({len(found.ignored)} of other formats)" if found.ignored else ""
        raise RunError(f"no input file found in {', '.join(settings.inputs)}{others}")
    return found


def _expand(
    storage: Storage, argument: str, output: str, allow_empty: bool
) -> Iterator[tuple[str, Entry, bool]]:
    """Yield an argument's files, each with its root and whether the argument named it."""
    path = storage.absolute(argument)
    kind = storage.kind(path)
    if kind:
        root, matches = dirname(path) if kind == "file" else path, [path]
    else:
        root, matches = _glob(storage, argument)
        if not matches and not (allow_empty and storage.may_fill(root)):
            raise RunError(f"{argument} {'does not exist' if root == path else 'matches nothing'}")
    inside = f"{storage.resolve(root)}/".startswith(f"{output}/")

    def skip(folder: str) -> bool:
        name = basename(folder)
        return folder != root and (
            (name.startswith(".") and name not in (".", ".."))
            or name in _TOOL_FOLDERS
            or _is_output(storage, folder)
            or (not inside and storage.resolve(folder) == output)
        )

    for match in matches:
        if not any(map(skip, folders_between(root, match))):
            for entry in storage.walk(match, skip):
                if kind == "file" or not _is_output(storage, entry.path):
                    yield root, entry, kind == "file"


def _is_output(storage: Storage, path: str) -> bool:
    """Return whether ``path`` is one of the entries of any run's output folder."""
    return basename(path) in OUTPUT_ENTRIES and bool(storage.kind(f"{dirname(path)}/{WORK_FOLDER}"))


def _glob(storage: Storage, pattern: str) -> tuple[str, list[str]]:
    """Return the folder that a pattern starts from, and its matches."""
    wildcard = re.search(r"[*?[]", pattern)
    if not wildcard:
        return storage.absolute(pattern), []
    start = pattern.rfind("/", 0, wildcard.start()) + 1
    root = storage.absolute(pattern[:start] or ".")
    literal = glob.escape(root.rstrip("/"))
    return root, sorted(storage.glob(f"{literal}/{pattern[start:]}"))
