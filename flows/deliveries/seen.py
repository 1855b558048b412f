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
from .actions import Plan, Skip, SkipDuplicate
from .facts import Facts
from .paths import REJECTS, RESULTS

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

    def save(self, plan: Plan, facts: Facts) -> None:
        """Note what the footers do not say of skipped inputs, and drop what is no longer needed."""
        for action in plan.actions:
            file = action.input
            if isinstance(action, Skip):
                recorded = action.result.provenance
                if (recorded.stamp, recorded.marker) == (file.stamp, file.marker):
                    continue
            if isinstance(action, Skip | SkipDuplicate):
                self.put(file.path, file.stamp, fingerprint=file.fingerprint, marker=file.marker)

        output = facts.output
        needed = {file.path for r in [*facts.results, *facts.damaged] for file in r.with_rejects}
        needed |= {result.input_path for result in facts.results}
        ours = (f"{output}/{RESULTS}/", f"{output}/{REJECTS}/")
        kept = {
            path: known
            for path, known in self._now.items()
            if path in needed or not (path.startswith(ours) or facts.files.arguments_lacking(path))
        }
        if kept != self._before:
            write_file(f"{output}/{_FILE}", json.dumps(kept), output)
