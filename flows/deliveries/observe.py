"""Gather the facts that a plan needs. Content is read only where a file's stamp is unknown."""

from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from ..errors import FileError, describe
from ..reading.content import Content
from ..settings.options import Settings
from ..stages.discover import Discovery
from ..storage import Stamp, overlapped, storage_for
from ..storage.checksum import checksum
from ..storage.retry import is_transient
from . import format_1
from .actions import Plan, Skip, SkipDuplicate
from .facts import Input, Policy, Source, Stored, StoredFile, StoredResult
from .paths import OURS
from .seen import Seen
from .stored import hash_of_data, input_paths, read_stored


class Observation:
    """The inputs and the output of one run, as far as they are known. It changes no result."""

    def __init__(self, found: Discovery, settings: Settings, output: str) -> None:
        self._found = found
        self._settings = settings
        self._output = output
        self._being_written = cache(storage_for("/").open_for_writing)
        self.seen = Seen(output)

        stored = read_stored(output)
        paths = {source.path for source in found.sources}
        self._as_read = replace(stored, results=[self._locate(r, paths) for r in stored.results])
        self._results_at = defaultdict(list)
        for result in self._as_read.results:
            self._results_at[result.input_path].append(result)

        self._markers = self._read_markers()
        self.inputs = overlapped(self._look_at, found.sources, output, *settings.inputs[:1])
        self._stamps = {each.path: each.stamp for each in self.inputs}
        appended = {each.source.dataset for each in self.inputs if each.append}
        datasets = {
            dataset: time
            for dataset, time in self._markers.items()
            if dataset not in appended and not settings.for_input(f"{dataset}/_SUCCESS").append
        }
        self.policy = Policy(
            output, settings.force, settings.mirror, settings.skip_duplicates, datasets
        )
        self.stored = self._compare_contents()

    def learn(self, surveyed: list[Input]) -> None:
        """Take inputs whose content is known now, or that have failed."""
        by_path = {each.path: each for each in surveyed}
        self.inputs = [by_path.get(each.path, each) for each in self.inputs]
        self.stored = self._compare_contents()

    def _locate(self, result: StoredResult, inputs: Container[str]) -> StoredResult:
        """Find out where a result's input should be, and whether it is missing there."""
        paths = input_paths(result.provenance, self._output)
        found = [path for path in paths if path in inputs]
        missing = [] if found else list(filter(self._found.listings.lacks, paths))
        # In a copy of a whole project, what counts is the copy's input, and not the original's.
        path = next(iter(found + missing), paths[-1])
        last = self.seen.last(path)
        if last.get("fingerprint") != result.provenance.fingerprint:
            last = {}
        return replace(
            result,
            input_path=path,
            input_is_missing=bool(missing),
            last_modified=last.get("modified"),
            last_marker=last.get("marker"),
        )

    def _read_markers(self) -> dict[str, int]:
        """Return the modification time of each dataset's ``_SUCCESS``."""

        def time_of(dataset: str) -> int | None:
            with suppress(FileNotFoundError, FileError):
                return storage_for(dataset).stamp(f"{dataset}/_SUCCESS").modified
            return None

        datasets = sorted(self._found.datasets)
        times = overlapped(time_of, datasets, self._output, *datasets[:1])
        return {name: time for name, time in zip(datasets, times, strict=True) if time is not None}

    def _look_at(self, source: Source) -> Input:
        storage = storage_for(source.path)
        settings = self._settings.for_input(*source.paths)
        each = Input(source, settings.result_options(), settings.append)
        try:
            stamp = self._found.listings.stamp(source.path) or storage.stamp(source.path)
            fingerprint = self._known_fingerprint(source.path, stamp)
            is_known = fingerprint is not None
            own = [result.provenance for result in self._results_at.get(source.path, [])]
            if not is_known and any(provenance.size == stamp.size for provenance in own):
                fingerprint = _hash_content(source.path, source.name, stamp.size)
                is_known = any(provenance.fingerprint == fingerprint for provenance in own)
            must_wait = not is_known and not source.named and self._is_unsettled(source.path, stamp)
        except (OSError, FileError) as error:
            if is_transient(error):
                raise
            return replace(each, state="failed", error=describe(error))
        return replace(
            each,
            state="waiting" if must_wait else "ready",
            stamp=stamp,
            modified=None if storage.is_remote else stamp.modified,
            marker=self._markers.get(source.dataset or ""),
            fingerprint=fingerprint,
        )

    def _known_fingerprint(self, path: str, stamp: Stamp) -> str | None:
        """Return a file's fingerprint, if a footer or the cache has it under this very stamp."""
        for result in self._results_at.get(path, []):
            provenance = result.provenance
            if (provenance.size, provenance.version) == (stamp.size, stamp.version):
                return provenance.fingerprint
        fingerprint: str | None = self.seen.get(path, stamp, "fingerprint")
        return fingerprint

    def _is_unsettled(self, path: str, stamp: Stamp) -> bool:
        settle = self._settings.settle
        return (
            bool(settle and storage_for(path).age(path, stamp) < settle)
            or path in self._being_written()
        )

    def _compare_contents(self) -> Stored:
        """Check the results whose content some input has: are they intact, and has it moved?"""
        results = format_1.with_content_hashes(
            self._as_read.results, self.inputs, self._hash_as_stored
        )
        fingerprint_at = {each.path: each.fingerprint for each in self.inputs}
        contents = set(fingerprint_at.values())

        def check(result: StoredResult) -> StoredResult:
            fingerprint = result.provenance.fingerprint
            if fingerprint not in contents:
                return result
            is_intact = result.is_intact and all(
                map(self._is_intact, [result.file, result.rejects])
            )
            at_old_path = fingerprint_at.get(result.input_path)
            is_gone = at_old_path != fingerprint if at_old_path else self._has_left(result)
            if is_intact and not is_gone:
                return result
            return replace(result, is_intact=is_intact, content_is_gone=is_gone)

        checked = overlapped(check, results, self._output, *self._settings.inputs[:1])
        return replace(self._as_read, results=checked)

    def _is_intact(self, file: StoredFile | None) -> bool:
        storage = storage_for(self._output)
        if not file or not file.provenance or storage.as_published(file.path):
            return True
        compute = partial(hash_of_data, file.path, file.provenance)
        found = self.seen.cached(file.path, storage.stamp(file.path), "data_hash", compute)
        return bool(found == file.provenance.data_hash)

    def _has_left(self, result: StoredResult) -> bool:
        """Return whether a result's content is gone from a path that this run has not read."""
        if result.input_is_missing:
            return True
        path = result.input_path
        provenance = result.provenance
        storage = storage_for(path)
        try:
            stamp = storage.stamp(path)
            if storage.resolve(path) != path or stamp.size != provenance.size:
                return True
            fingerprint = self._known_fingerprint(path, stamp) or self.seen.cached(
                path,
                stamp,
                "fingerprint",
                partial(_hash_content, path, provenance.name, stamp.size),
            )
        except (FileNotFoundError, NotADirectoryError, FileError):
            return True
        except PermissionError:  # under some credentials, S3 says this of a missing object
            return storage.is_remote
        return bool(fingerprint != provenance.fingerprint)

    def _hash_as_stored(self, each: Input) -> str:
        def compute() -> str:
            with storage_for(each.path).open(each.path, sequential=True) as file:
                return checksum(file, each.stamp.size)

        return str(self.seen.cached(each.path, each.stamp, "stored_hash", compute))

    def is_repeat(self, path: str, outcome: str) -> bool:
        """Note that a file has failed or is skipped. Return whether the last run found the same."""
        stamp = self._stamps.get(path, Stamp(0, 0, ""))
        is_same = self.seen.get(path, stamp, "outcome") == outcome
        self.seen.put(path, stamp, outcome=outcome)
        return bool(is_same)

    def remember(self, plan: Plan) -> None:
        """Cache what the footers do not say of skipped inputs, so that the next run reads none."""
        for action in plan.inputs:
            each = action.input
            if isinstance(action, Skip):
                stored = action.result.provenance
                recorded = Stamp(stored.size, stored.modified, stored.version or "")
                if recorded == each.stamp and stored.marker == each.marker:
                    continue
            if isinstance(action, Skip | SkipDuplicate):
                self.seen.put(
                    each.path, each.stamp, fingerprint=each.fingerprint, marker=each.marker
                )

        results = self.stored.results
        stored_paths = {file.path for r in results for file in (r, r.rejects) if file}
        stored_paths |= {file.path for file in plan.damaged}

        def is_needed(path: str) -> bool:
            if OURS.fullmatch(path) and path.startswith(f"{self._output}/"):
                return path in stored_paths
            return path in self._results_at or not self._found.listings.lacks(path)

        self.seen.save(is_needed)


def _hash_content(path: str, name: str, size: int) -> str | None:
    """Return a file's fingerprint, or None if it cannot be decompressed: the survey reports why."""
    try:
        with Content(path, name, size) as content:
            return content.fingerprint()[0]
    except Exception as error:
        if is_transient(error):
            raise
        return None
