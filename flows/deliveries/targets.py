"""Give each new result a path that no other file has."""

from collections import Counter
from itertools import islice

from ..output.columns import REJECTS_SCHEMA, reserved_names
from .facts import Input, Stored, StoredFile
from .paths import REJECTS, RESULTS, clear_of, key_in, keys_of, mirrored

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

    def take_damaged(self, each: Input) -> StoredFile | None:
        """Return a damaged result of an input's path that has not been returned before."""
        if not self._damaged:
            return None
        count = self._results_by_path[each.path] + len(self._damaged) + _SPARE_KEYS
        keys = [key for key in islice(keys_of(each.path), count) if key in self._damaged]
        return self._damaged.pop(keys[-1]) if keys else None

    def unused_damaged(self) -> list[StoredFile]:
        return list(self._damaged.values())

    def paths(
        self, each: Input, overwrites: StoredFile | None, old_rejects: StoredFile | None
    ) -> tuple[str, str]:
        """Return the paths of an input's result and rejects. They stay while the input does."""
        source = each.source
        old_key = key_in(overwrites.path) if overwrites else None
        old = overwrites.provenance if overwrites else None
        if overwrites and (not old or old.source == each.path):
            key = key_in(overwrites.path)
            result = overwrites.path.removeprefix(f"{self._output}/{RESULTS}/")
        else:
            # A killed run may have renamed the old result already.
            key = next(k for k in keys_of(each.path) if k not in self._taken or k == old_key)
            self._taken.add(key)
            result = mirrored(source.root, source.name, key)
        result = clear_of(result, reserved_names(lineage="lineage" in each.options))
        result_path = f"{self._output}/{RESULTS}/{result}"
        if old_rejects and key_in(old_rejects.path) == key:
            return result_path, old_rejects.path
        rejects = clear_of(mirrored(source.root, source.name, key), _REJECTS_COLUMNS)
        return result_path, f"{self._output}/{REJECTS}/{rejects}"
