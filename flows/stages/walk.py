"""List the files below a folder that match a glob. Links are followed, and lead nowhere twice."""

import os
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from posixpath import dirname, join
from typing import NamedTuple

from ..storage import overlapped, storage_for
from ..storage.base import Entry
from ..storage.retry import may_pass


class Found(NamedTuple):
    """A file, or a folder that could not be listed."""

    name: str
    """Below the root, with links not followed."""
    path: str
    """Resolved."""
    error: OSError | None = None


_Steps = frozenset[int]
"""How many of the glob's parts a folder's path may have matched."""

_Visit = tuple[Found, _Steps]


class _Glob:
    """A pattern that is matched a name at a time. What lies below a match matches too."""

    def __init__(self, pattern: str) -> None:
        self._parts = [*(part for part in pattern.split("/") if part not in ("", ".")), "**"]
        self.start, self.end = self._widened({0}), len(self._parts)

    def _widened(self, steps: set[int]) -> _Steps:
        for at, part in enumerate(self._parts):
            if at in steps and part == "**":  # it may stand for no folder at all
                steps.add(at + 1)
        return frozenset(steps)

    def down(self, steps: _Steps, name: str) -> _Steps:
        matching = (at for at in steps - {self.end} if fnmatchcase(name, self._parts[at]))
        return self._widened({at if self._parts[at] == "**" else at + 1 for at in matching})

    def up(self, steps: _Steps) -> _Steps:
        return self._widened({at + 1 for at in steps - {self.end} if self._parts[at] == ".."})


def walk(
    root: str, pattern: str, passes_over: Callable[[Found], bool], names: dict[str, set[str]]
) -> Iterator[Found]:
    """Yield what ``pattern`` matches, and all that is below it. Note each listing in ``names``."""
    glob, top = _Glob(pattern), storage_for(root).resolve(root)
    level: list[_Visit] = [(Found("", top), glob.start)]
    links: list[_Visit] = []
    seen: set[tuple[str, _Steps]] = set()
    while level or links:
        if not level:  # links wait, so that a folder is known by its own name where it can be
            level, links = links, []
        distinct = {(folder.path, steps): (folder, steps) for folder, steps in reversed(level)}
        visits, level = [visit for key, visit in distinct.items() if key not in seen], []
        seen.update(distinct)
        listings = overlapped(_listing, [folder for folder, _ in visits], top)
        for (folder, steps), entries in zip(visits, listings, strict=True):
            if isinstance(entries, OSError):
                yield folder._replace(error=entries)
                continue
            names[folder.path] = {entry.name for entry in entries}
            if upward := glob.up(steps):
                level.append((Found(dirname(folder.name), dirname(folder.path)), upward))
            for entry in entries:
                found, reached = _child(folder, entry), glob.down(steps, entry.name)
                leads_up = entry.is_link and f"{top}/".startswith(join(found.path, ""))
                if not reached or leads_up or passes_over(found):
                    continue
                if entry.is_folder:
                    (links if entry.is_link else level).append((found, reached))
                elif glob.end in reached:
                    yield found


def _listing(folder: Found) -> list[Entry] | OSError:
    try:
        return storage_for(folder.path).children(folder.path)
    except OSError as error:
        if may_pass(error) or not folder.name:
            raise
        return error


def _child(folder: Found, entry: Entry) -> Found:
    path = f"{folder.path.removesuffix('/')}/{entry.name}"
    if entry.is_link and os.path.exists(path):
        path = storage_for(path).resolve(path)
    return Found(join(folder.name, entry.name), path)
