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


def walk(
    root: str, pattern: str, passes_over: Callable[[Found], bool], names: dict[str, set[str]]
) -> Iterator[Found]:
    """Yield what ``pattern`` matches, and all that is below it. Note each listing in ``names``."""
    storage, parts = (
        storage_for(root),
        [*(p for p in pattern.split("/") if p not in ("", ".")), "**"],
    )
    top = storage.resolve(root)

    def widened(steps: set[int]) -> _Steps:
        for at, part in enumerate(parts):
            if at in steps and part == "**":  # it may stand for no folder at all
                steps.add(at + 1)
        return frozenset(steps)

    def after(steps: _Steps, name: str) -> _Steps:
        matching = (at for at in steps - {len(parts)} if fnmatchcase(name, parts[at]))
        return widened({at if parts[at] == "**" else at + 1 for at in matching})

    def listing(folder: tuple[Found, _Steps]) -> list[Entry] | OSError:
        try:
            return storage.children(folder[0].path)
        except OSError as error:
            if may_pass(error) or not folder[0].name:
                raise
            return error

    level, links = [(Found("", top), widened({0}))], list[tuple[Found, _Steps]]()
    seen = set[tuple[str, _Steps]]()
    while level or links:
        if not level:  # links wait, so that a folder is known by its own name where it can be
            level, links = links, []
        unseen = {(folder.path, steps): (folder, steps) for folder, steps in reversed(level)}
        folders, level = [each for key, each in unseen.items() if key not in seen], []
        seen.update(unseen)
        for (folder, steps), entries in zip(
            folders, overlapped(listing, folders, top), strict=True
        ):
            if isinstance(entries, OSError):
                yield folder._replace(error=entries)
                continue
            names[folder.path] = {entry.name for entry in entries}
            if upward := {at + 1 for at in steps if parts[at : at + 1] == [".."]}:
                level.append((Found(dirname(folder.name), dirname(folder.path)), widened(upward)))
            for entry in entries:
                path, reached = (
                    f"{folder.path.removesuffix('/')}/{entry.name}",
                    after(steps, entry.name),
                )
                found = Found(
                    join(folder.name, entry.name),
                    storage.resolve(path) if entry.is_link and os.path.exists(path) else path,
                )
                leads_up = entry.is_link and f"{top}/".startswith(join(found.path, ""))
                if not reached or leads_up or passes_over(found):
                    continue
                if entry.is_folder:
                    (links if entry.is_link else level).append((found, reached))
                elif len(parts) in reached:
                    yield found
