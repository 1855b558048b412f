"""List the files below a folder that match a glob. Links are followed, to each folder once."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from math import ceil
from posixpath import dirname, join
from typing import NamedTuple

from ..deliveries.facts import Source
from ..errors import describe
from ..storage import map_concurrently_if_remote, storage_for
from ..storage.base import Entry
from ..storage.retry import is_transient

_Steps = frozenset[int]
"""How many of the glob's parts a folder's path may have matched."""

_Visit = tuple[Source, _Steps]

_FOLDERS_PER_PAGE = 4
"""A flat listing is given up unless each of its pages spares the listings of this many folders."""


class Glob:
    """A pattern that is matched a name at a time. What lies below a match matches too."""

    def __init__(self, pattern: str) -> None:
        self._parts = [*(part for part in pattern.split("/") if part not in ("", ".")), "**"]
        self.start = self._widened({0})
        self.end = len(self._parts)

    def _widened(self, steps: set[int]) -> _Steps:
        for at, part in enumerate(self._parts):
            if at in steps and part == "**":  # `**` may match no folder at all
                steps.add(at + 1)
        return frozenset(steps)

    def down(self, steps: _Steps, name: str) -> _Steps:
        matching = (at for at in steps - {self.end} if fnmatchcase(name, self._parts[at]))
        return self._widened({at if self._parts[at] == "**" else at + 1 for at in matching})

    def reaches(self, steps: _Steps, names: list[str]) -> bool:
        """Return whether the path made of these further names matches."""
        for name in names:
            steps = self.down(steps, name)
        return self.end in steps

    def matches(self, path: str) -> bool:
        return self.reaches(self.start, [name for name in path.split("/") if name])

    def up(self, steps: _Steps) -> _Steps:
        return self._widened({at + 1 for at in steps - {self.end} if self._parts[at] == ".."})


class _Search(NamedTuple):
    """What one argument looked for in a folder."""

    argument: str
    folder: Source
    glob: Glob
    steps: _Steps
    is_skipped: Callable[[Source], bool]

    def would_find(self, names: list[str]) -> bool:
        child = self.folder
        for name in names:
            child = _child(child, Entry(name, False))
            if self.is_skipped(child):
                return False
        return self.glob.reaches(self.steps, names)


class Listings:
    """The folders that a run has listed, each under its resolved path and its path as given."""

    def __init__(self) -> None:
        self.entries: dict[str, dict[str, Entry]] = {}
        self.unreadable: dict[str, str] = {}
        """The folders that could not be listed, each with the cause."""
        self.searches: dict[str, list[_Search]] = defaultdict(list)
        self._read_ahead: dict[str, list[Entry]] = {}

    def read(self, folder: Source) -> list[Entry] | None:
        """List a folder. If it is not an argument itself and cannot be listed, note the cause."""
        if folder.path in self._read_ahead:
            return self._read_ahead[folder.path]
        try:
            return storage_for(folder.path).children(folder.path)
        except OSError as error:
            if is_transient(error) or not folder.name:
                raise
            self.unreadable[folder.path] = describe(error)
            return None

    def read_ahead(self, folder: str, subfolders: int) -> None:
        """On S3, list all that is below a folder at once, if that beats listing its subfolders.

        It does not if the folder also holds many files that are not wanted, such as an archive.
        """
        storage = storage_for(folder)
        if storage.is_remote and subfolders > 1 and folder not in self._read_ahead:
            with suppress(PermissionError):  # a policy may allow only listings with a delimiter
                self._read_ahead |= storage.tree(folder, ceil(subfolders / _FOLDERS_PER_PAGE)) or {}

    def arguments_lacking(self, path: str) -> set[str]:
        """Return the arguments that would have found a file, if their listings show it has gone."""
        folder = path
        names: list[str] = []
        while not (names and folder in self.entries):
            above, slash, name = folder.rpartition("/")
            if not above and not name:
                return set()
            names.insert(0, name)
            folder = above or slash
        entry = self.entries[folder].get(names[0])
        # A link that was not followed may lead to a disk that is only unmounted.
        if entry and (entry.is_link or entry.is_folder == (len(names) > 1)):
            return set()
        return {search.argument for search in self.searches[folder] if search.would_find(names)}


def walk(
    argument: str, top: Source, pattern: str, is_skipped: Callable[[Source], bool], listed: Listings
) -> Iterator[Source]:
    """Yield what ``pattern`` matches, and all that is below it. Add each folder to ``listed``."""
    glob = Glob(pattern)
    level: list[_Visit] = [(top, glob.start)]
    links: list[_Visit] = []
    seen: set[tuple[str, _Steps]] = set()
    while level or links:
        if not level:  # links come last, so that a folder is found under its own name if possible
            level = links
            links = []
        visits = []
        for folder, steps in level:
            if (folder.path, steps) not in seen:
                seen.add((folder.path, steps))
                visits.append((folder, steps))
        level = []
        subfolders: Counter[str] = Counter()
        listings = map_concurrently_if_remote(
            listed.read, [folder for folder, _ in visits], top.path
        )
        for (folder, steps), entries in zip(visits, listings, strict=True):
            if entries is None:
                continue
            for path in {folder.path, folder.as_given}:
                listed.entries[path] = {entry.name: entry for entry in entries}
                listed.searches[path].append(_Search(argument, folder, glob, steps, is_skipped))
            if upward := glob.up(steps):
                above = Source(
                    dirname(folder.path), dirname(folder.as_given), top.root, dirname(folder.name)
                )
                level.append((above, upward))
            for entry in entries:
                child = _child(folder, entry)
                reached = glob.down(steps, entry.name)
                leads_up = entry.is_link and f"{top.path}/".startswith(join(child.path, ""))
                if not reached or leads_up or is_skipped(child):
                    continue
                if entry.name in (".", ".."):  # on S3, where some clients and proxies drop them
                    listed.unreadable[child.path] = (
                        f"{entry.name!r} cannot be a part of a key; rename the objects that have "
                        f"it, or skip them with --exclude {entry.name}"
                    )
                elif entry.is_folder:
                    (links if entry.is_link else level).append((child, reached))
                    subfolders[folder.path] += 1
                elif glob.end in reached:
                    yield child
        map_concurrently_if_remote(
            lambda each: listed.read_ahead(*each), subfolders.items(), top.path
        )


def _child(folder: Source, entry: Entry) -> Source:
    path = _below(folder.path, entry.name)
    if entry.is_link and os.path.exists(path):
        path = storage_for(path).resolve(path)
    as_given = _below(folder.as_given, entry.name)
    return Source(path, as_given, folder.root, join(folder.name, entry.name), entry.stamp)


def _below(folder: str, name: str) -> str:
    """Join two parts of a path. Unlike `join`, this keeps the empty names that S3 allows."""
    return f"/{name}" if folder == "/" else f"{folder}/{name}"
