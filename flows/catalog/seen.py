"""What earlier runs saw of files that no footer describes as they are now.

It spares an idle run from hashing a file again after ``touch`` or ``chmod``. It is more than a
cache, as it also has the time that ``touch`` gave to a file. Without that, a later rename of the
file to quite another name looks like a new delivery.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..storage import Stamp, storage_for, write_file
from ..storage.base import WORK_FOLDER

_FILE = f"{WORK_FOLDER}/seen.json"


class Seen:
    """Facts about files by path. Each holds for as long as the file keeps its stamp."""

    def __init__(self, before: dict[str, dict[str, Any]]) -> None:
        self._before = before
        self._now = dict(before)

    @classmethod
    def read(cls, output: str) -> "Seen":
        with suppress(FileNotFoundError, ValueError, TypeError, AttributeError):
            saved = json.loads(storage_for(output).read(f"{output}/{_FILE}"))
            return cls({path: dict(facts) for path, facts in saved.items()})
        return cls({})

    def last(self, path: str) -> dict[str, Any]:
        """Return what earlier runs knew of a path, whatever is there now."""
        return self._before.get(path, {})

    def known(self, path: str, stamp: Stamp) -> dict[str, Any]:
        """Return what is known of the file that has this stamp."""
        facts = self._now.get(path, {})
        is_unchanged = facts.get("size") == stamp.size and facts.get("version") == stamp.version
        return facts if is_unchanged else {}

    def put(self, path: str, stamp: Stamp, **facts: Any) -> None:
        self._now[path] = self.known(path, stamp) | stamp._asdict() | facts

    def cached(self, path: str, stamp: Stamp, name: str, compute: Callable[[], Any]) -> Any:
        if name not in self.known(path, stamp):
            self.put(path, stamp, **{name: compute()})
        return self._now[path][name]

    def save(self, output: str, is_needed: Callable[[str], bool]) -> None:
        """Write what is known of the paths that are still needed, if that has changed."""
        kept = {path: known for path, known in self._now.items() if is_needed(path)}
        if kept != self._before:
            write_file(f"{output}/{_FILE}", json.dumps(kept), output)
