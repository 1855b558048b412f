"""Give each new result a path that no other file has."""

from collections import Counter
from itertools import islice

from ..output.columns import REJECTS_SCHEMA, reserved_names
from .actions import Target
from .facts import Input, Stored, StoredFile
from .paths import REJECTS, RESULTS, avoiding, key_in, keys_of, mirrored

_REJECTS_COLUMNS = set(REJECTS_SCHEMA.names)
_SPARE_KEYS = 4
"""Moves leave gaps among the keys of one path, so a search looks this much further."""


class Targets:
    """The keys that are in use, and the damaged results, which are known by their key alone."""

    def __init__(self, stored: Stored, output: str) -> None:
        self._output = output
        files = [*stored.results, *stored.damaged, *(r.rejects for r in stored.results)]
        self._taken = {key_in(file.path) for file in files if file}
        self._damaged = {key_in(file.path): file for file in stored.damaged}
        self._results_by_path = Counter(result.provenance.source for result in stored.results)

    def take_damaged(self, file: Input) -> StoredFile | None:
        """Return a damaged result of an input's path that has not been returned before."""
        if not self._damaged:
            return None
        count = self._results_by_path[file.path] + len(self._damaged) + _SPARE_KEYS
        keys = [key for key in islice(keys_of(file.path), count) if key in self._damaged]
        return self._damaged.pop(keys[-1]) if keys else None

    def unused_damaged(self) -> list[StoredFile]:
        return list(self._damaged.values())

    def place(
        self, file: Input, old: StoredFile | None, old_rejects: StoredFile | None = None
    ) -> Target:
        """Return where an input's result and rejects go. The paths stay while the input does."""
        source = file.source
        old_key = key_in(old.path) if old else None
        if old and (not old.provenance or old.provenance.source == file.path):
            key = key_in(old.path)
            result = old.path.removeprefix(f"{self._output}/{RESULTS}/")
        else:
            # A killed run may have renamed the old result already.
            key = next(k for k in keys_of(file.path) if k not in self._taken or k == old_key)
            self._taken.add(key)
            result = mirrored(source.root, source.name, key)
        result = avoiding(result, reserved_names(lineage="lineage" in file.options))
        rejects = avoiding(mirrored(source.root, source.name, key), _REJECTS_COLUMNS)
        rejects = f"{self._output}/{REJECTS}/{rejects}"
        if old_rejects and key_in(old_rejects.path) == key:
            rejects = old_rejects.path
        return Target(f"{self._output}/{RESULTS}/{result}", rejects, old, old_rejects)
