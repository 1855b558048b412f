"""Give each new result a path that no other file has."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ..catalog.paths import (
    REJECTS,
    RESULTS,
    key_in,
    mirrored,
    rename_clashing_partitions,
    result_keys,
)
from ..catalog.records import StoredFile, StoredResult
from ..output.columns import REJECTS_SCHEMA, reserved_names
from .facts import Input
from .writes import Target

_SPARE_KEYS = 4
"""Moves leave gaps among the keys of one path, so a search looks this much further."""


class Targets:
    """The keys that are in use, and the damaged results, which are known by their key alone."""

    def __init__(self, results: list[StoredResult], damaged: list[StoredFile], output: str) -> None:
        self._output = output
        self._taken = {key_in(file.path) for r in [*results, *damaged] for file in r.with_rejects}
        self._untried_keys: dict[str, Iterator[str]] = {}
        self.damaged = {key_in(file.path): file for file in damaged}
        self._results_by_path = Counter(result.provenance.source for result in results)

    def is_free(self, path: str) -> bool:
        """Return whether no result has the key that this path has."""
        return key_in(path) not in self._taken

    def reserve(self, paths: Iterable[str]) -> None:
        self._taken.update(map(key_in, paths))

    def take_damaged(self, file: Input) -> StoredFile | None:
        """Return the last damaged result of an input's path, and remove it from `damaged`."""
        if not self.damaged:
            return None
        count = self._results_by_path[file.path] + len(self.damaged) + _SPARE_KEYS
        keys = [key for key in islice(result_keys(file.path), count) if key in self.damaged]
        return self.damaged.pop(keys[-1]) if keys else None

    def place(self, file: Input, old: StoredFile | None) -> Target:
        """Return where an input's result and rejects go. The paths stay while the input does."""
        old_key = old and key_in(old.path)
        stays = old and (not old.provenance or old.provenance.source == file.path)
        # A killed run may have renamed the old result already, which gave it a key of this path.
        keys = result_keys(file.path)
        if not old:  # the search goes on where it ended, as one path may get thousands of results
            keys = self._untried_keys.setdefault(file.path, keys)
        free_keys = (key for key in keys if key not in self._taken or key == old_key)
        key = (stays and old_key) or next(free_keys)
        self._taken.add(key)
        name = mirrored(file.source.root, file.source.name, key)
        rejects = (
            f"{self._output}/{REJECTS}/{rename_clashing_partitions(name, REJECTS_SCHEMA.names)}"
        )
        if old and old.rejects and key_in(old.rejects.path) == key:
            rejects = old.rejects.path
        if old and stays:
            name = old.path.removeprefix(f"{self._output}/{RESULTS}/")
        name = rename_clashing_partitions(name, reserved_names(lineage="lineage" in file.options))
        return Target(f"{self._output}/{RESULTS}/{name}", rejects, old)
