"""A cache of what earlier runs saw of files that no footer describes as they are now.

It spares an idle run from hashing a file again after ``touch`` or ``chmod``, or a duplicate that
was skipped. It is safe to delete: which deliveries are loaded is in the footers alone.
"""

import json
from collections.abc import Callable
from typing import Any

from ..storage import Stamp, storage_for
from ..storage.base import WORK_FOLDER


class Seen:
    """Facts about files by path. Each holds for as long as the file keeps its stamp."""

    def __init__(self, output: str) -> None:
        self._output = output
        self._path = f"{output}/{WORK_FOLDER}/seen.json"
        self._before: dict[str, dict[str, Any]] = {}
        try:
            saved = json.loads(storage_for(output).read(self._path))
            self._before = {path: dict(facts) for path, facts in saved.items()}
        except (FileNotFoundError, ValueError, TypeError, AttributeError):
            pass
        self._now = dict(self._before)
        self._updated: set[str] = set()

    def last(self, path: str) -> dict[str, Any]:
        """Return what earlier runs knew of a path, whatever is there now."""
        return self._before.get(path, {})

    def get(self, path: str, stamp: Stamp, name: str) -> Any:
        return self._facts(path, stamp).get(name)

    def put(self, path: str, stamp: Stamp, **facts: Any) -> None:
        self._now[path] = self._facts(path, stamp) | stamp._asdict() | facts
        self._updated.add(path)

    def cached(self, path: str, stamp: Stamp, name: str, compute: Callable[[], Any]) -> Any:
        if name not in self._facts(path, stamp):
            self.put(path, stamp, **{name: compute()})
        return self.get(path, stamp, name)

    def _facts(self, path: str, stamp: Stamp) -> dict[str, Any]:
        facts = self._now.get(path, {})
        is_unchanged = facts.get("size") == stamp.size and facts.get("version") == stamp.version
        return facts if is_unchanged else {}

    def save(self, is_needed: Callable[[str], bool]) -> None:
        """Write the cache, with the paths that are still needed, if it has changed."""
        kept = {
            path: facts
            for path, facts in self._now.items()
            if path in self._updated or is_needed(path)
        }
        if kept != self._before:
            with storage_for(self._output).draft(self._path, self._output) as draft:
                draft.write(json.dumps(kept).encode())
                draft.publish()
