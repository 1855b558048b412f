"""Tell the parts of a dataset that were overwritten from those that were archived.

A dataset is a folder with ``_SUCCESS``, together with the ``key=value`` folders below it. A gone
part is superseded only when its own folder has been written anew: the folder has parts, and none of
its earlier parts is still there unchanged.

Parts that belong together share a ``folder_version``. So if a run is killed after it has loaded a
new part, the next one still knows that the gone parts are older.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from posixpath import basename, dirname
from typing import Any

from ..catalog.paths import is_hive_folder, key_of, partition_values
from ..catalog.records import StoredResult
from .actions import Supersede
from .facts import Facts, Input

_WRITTEN_ANEW = "the folder was written anew"
_UNFINISHED = (
    "the overwrite of its folder was not finished. Both versions are in the results; withdraw one "
    "with `divsub forget`"
)


class Datasets:
    """The folders in which a run has found files, and which versions of each are there."""

    def __init__(self, facts: Facts, unchanged: list[StoredResult]) -> None:
        """``unchanged`` has the results whose input is, or may be, still in its folder."""
        self._last_load = {dirname(r.input_path): r.provenance for r in facts.results}
        self._present: dict[str, set[str]] = defaultdict(set)
        """The versions of each folder that still have a part."""
        times = {file.path: file.stamp.modified for file in facts.inputs}
        for result in unchanged:
            # An empty part has the same content in every version, so only its time can tell.
            if result.rows or times.get(result.input_path) == result.provenance.modified:
                self._present[dirname(result.input_path)].add(result.provenance.folder_version)
        files: dict[str, list[Input]] = defaultdict(list)
        for file in facts.inputs:
            files[dirname(file.path)].append(file)

        self._parts: dict[str, list[Input]] = {}
        self._written_anew: dict[str, str] = {}
        """The new version of each folder that has none of its earlier parts."""
        unchanged_paths = {result.input_path for result in unchanged}
        for folder, found in files.items():
            if parts := [file for file in found if file.source.dataset]:
                self._parts[folder] = parts
            # A job writes _SUCCESS last, so a run may find the new parts before it.
            last = self._last_load.get(folder)
            seen = facts.seen.last(folder)
            is_dataset = parts or "parts" in seen or (last and last.dataset_version)
            if not is_dataset or folder in self._present or any(file.append for file in found):
                continue
            if not set(seen.get("parts", ())).isdisjoint(_part_keys(found)):
                self._present[folder].add(seen["folder_version"])
            elif not unchanged_paths.issuperset(file.path for file in found):
                self._written_anew[folder] = key_of("".join(_part_keys(found)))

    def version_for(self, file: Input) -> str:
        """Return the ``folder_version`` of a file that is new to its folder."""
        folder = dirname(file.path)
        if folder in self._written_anew:
            return self._written_anew[folder]
        if folder in self._present:
            return max(self._present[folder])
        return self._last_load[folder].folder_version if folder in self._last_load else ""

    def to_remember(self) -> dict[str, dict[str, Any]]:
        """Return the parts of each folder, for `Seen`.

        A part may have no result, if it failed or its result was withdrawn. By this, the next run
        still knows that it is not new.
        """
        return {
            folder: {"parts": _part_keys(parts), "folder_version": self.version_for(parts[0])}
            for folder, parts in self._parts.items()
        }

    def overwritten(
        self, gone: list[StoredResult], recorded: set[str]
    ) -> Iterator[tuple[StoredResult, Supersede]]:
        """Yield the results of the gone parts whose folders have been written anew.

        They go once all parts of their dataset are loaded. ``recorded`` has the ``write_id`` of
        each result that a newer one's footer says it replaces.
        """
        paths = defaultdict(list)
        for file in chain(*self._parts.values()):
            paths[file.source.dataset].append(file.path)
        all_parts = {dataset: frozenset(paths[dataset]) for dataset in paths}
        successors = {
            folder: all_parts[parts[0].source.dataset]
            for folder, parts in self._parts.items()
            if not any(file.append for file in parts)
        }
        for result in gone:
            folder = dirname(result.input_path)
            version = result.provenance.folder_version
            is_older = folder in self._written_anew or (
                folder in self._present and version not in self._present[folder]
            )
            is_recorded = result.write_id in recorded  # results of 0.5.0 have no folder_version
            if folder in successors and (is_older or is_recorded):
                yield result, Supersede(result, _WRITTEN_ANEW, successors[folder])
            elif is_recorded and self._last_load[folder].folder_version != version:
                yield result, Supersede(result, _WRITTEN_ANEW, held_because=_UNFINISHED)

    def left_behind(self, gone: list[StoredResult]) -> list[StoredResult]:
        """Return the results of gone partitions that this run's new parts may be meant to replace.

        That is so if all other partitions were just overwritten, or if the new ones have other
        keys. New partitions alone show nothing, as the gone ones may have been archived.
        """
        new_keys: dict[str | None, set[tuple[str, ...]]] = defaultdict(set)
        overwritten = set()
        partly_unchanged = set()
        for folder, parts in self._parts.items():
            dataset = parts[0].source.dataset
            if folder not in self._written_anew or not all(file.is_ready for file in parts):
                partly_unchanged.add(dataset)
                continue
            new_keys[dataset].add(tuple(partition_values(parts[0].path)))
            if folder in self._last_load:
                overwritten.add(dataset)
        overwritten -= partly_unchanged

        def is_left_behind(result: StoredResult) -> bool:
            dataset = dirname(result.input_path)
            while dataset not in new_keys and is_hive_folder(basename(dataset)):
                dataset = dirname(dataset)
            keys = tuple(partition_values(result.input_path))
            return dataset in overwritten or bool(new_keys.get(dataset, set()) - {keys})

        return list(filter(is_left_behind, gone)) if new_keys else []


def _part_keys(files: list[Input]) -> list[str]:
    """Return a key for each file, which stays the same until the file is written or moved."""
    return [key_of(f"{file.path} {file.stamp}") for file in files]
