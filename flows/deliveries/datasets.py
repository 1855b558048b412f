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

from ..catalog.paths import is_hive_folder, key_of
from ..catalog.records import StoredResult, recorded_as_superseded
from .actions import Supersede
from .facts import Facts, Input


class Datasets:
    """The folders in which a run has found parts."""

    def __init__(self, facts: Facts, unchanged: list[StoredResult]) -> None:
        """``unchanged`` has the results whose input is, or may be, still in its folder."""
        self._results = facts.results
        self._last = {dirname(result.input_path): result.provenance for result in facts.results}
        """The provenance of each folder's latest load."""
        self._versions: dict[str, set[str]] = defaultdict(set)
        """The versions of each folder that still have a part."""
        for result in unchanged:
            self._versions[dirname(result.input_path)].add(result.provenance.folder_version)
        files: dict[str, list[Input]] = defaultdict(list)
        for file in facts.inputs:
            files[dirname(file.path)].append(file)
        self._parts: dict[str, list[Input]] = {}
        self._written_anew: dict[str, str] = {}
        """The new version of each folder that has none of its earlier parts."""
        for folder, found in files.items():
            if parts := [file for file in found if file.source.dataset]:
                self._parts[folder] = parts
            # A job writes _SUCCESS last, so a run may find the new parts before it.
            last = self._last.get(folder)
            is_dataset = parts or (last and (last.folder_version or last.marker))
            is_appended = any(file.append for file in found)
            if is_dataset and folder not in self._versions and not is_appended:
                self._written_anew[folder] = key_of(repr([(f.path, f.stamp) for f in found]))

    def version_for(self, file: Input) -> str:
        """Return the ``folder_version`` of a file that is new to its folder."""
        folder = dirname(file.path)
        if folder in self._written_anew:
            return self._written_anew[folder]
        if folder in self._versions:
            return max(self._versions[folder])
        return self._last[folder].folder_version if folder in self._last else ""

    def overwritten(self, gone: list[StoredResult]) -> Iterator[tuple[StoredResult, Supersede]]:
        """Yield the results of the gone parts whose folders have been written anew.

        They go once all parts of their dataset are loaded.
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
        recorded = recorded_as_superseded(self._results)  # 0.5.0 recorded only this
        for result in gone:
            folder = dirname(result.input_path)
            is_older = result.provenance.folder_version not in self._versions.get(folder, ())
            if folder in successors and (is_older or result.write_id in recorded):
                yield result, Supersede(result, "the folder was written anew", successors[folder])

    def left_behind(self, gone: list[StoredResult]) -> list[StoredResult]:
        """Return the results of gone partitions, if all the others have just been overwritten.

        They may have been archived, or dropped by the job that wrote the dataset.
        """
        overwritten = set()
        untouched = set()
        for folder, parts in self._parts.items():
            if folder not in self._written_anew or not all(file.is_ready for file in parts):
                untouched.add(parts[0].source.dataset)
            elif folder in self._last:
                overwritten.add(parts[0].source.dataset)
        datasets = overwritten - untouched

        def is_left_behind(result: StoredResult) -> bool:
            folder = dirname(result.input_path)
            while folder not in datasets and is_hive_folder(basename(folder)):
                folder = dirname(folder)
            return folder in datasets

        return list(filter(is_left_behind, gone)) if datasets else []
