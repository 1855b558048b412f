"""Gather the facts that a plan needs. Nothing here changes a result."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from ..errors import FileError, describe
from ..settings.formats import without_compression
from ..settings.options import Settings
from ..storage import overlapped, storage_for
from ..storage.checksum import checksum
from ..storage.retry import is_transient
from . import older_formats
from .contents import hash_content, is_unchanged, still_holds
from .facts import Discovery, Facts, Input, Policy, Source, Stored, StoredFile, StoredResult
from .seen import Seen
from .stored import hash_of_data, input_paths


def observe(files: Discovery, stored: Stored, seen: Seen, settings: Settings, output: str) -> Facts:
    """Look at each input, and at what has become of each result's input."""
    results = _locate_inputs(stored.results, files, seen, output)
    markers = _marker_times(files.datasets)
    inputs = _look_at_inputs(files.sources, results, markers, seen, settings)
    appended = {file.source.dataset for file in inputs if file.append}
    datasets = {
        dataset: time
        for dataset, time in markers.items()
        if dataset not in appended and not settings.for_input(f"{dataset}/_SUCCESS").append
    }
    policy = Policy(
        output,
        settings.force,
        settings.mirror,
        settings.skip_duplicates,
        datasets,
        bool(files.refused),
    )
    return compare_contents(Facts(inputs, replace(stored, results=results), policy), seen)


def _locate_inputs(
    results: list[StoredResult], files: Discovery, seen: Seen, output: str
) -> list[StoredResult]:
    """Find out where each result's input should be, and whether it is missing there."""
    resolved = {source.path for source in files.sources}
    as_found = {source.as_given for source in files.sources}

    def locate(result: StoredResult) -> StoredResult:
        paths = input_paths(result.provenance, output)
        present = [path for path in paths if path in resolved]
        lacking = [] if present else [path for path in paths if files.arguments_lacking(path)]
        # In a copy of a whole project, what counts is the copy's input, and not the original's.
        path = next(iter(present + lacking), paths[-1])
        arguments = files.arguments_lacking(path) if lacking else set()
        link = None if present else result.provenance.link
        if link:
            arguments |= files.arguments_lacking(link)
        last = seen.last(path)
        if last.get("fingerprint") != result.provenance.fingerprint:
            last = {}
        return replace(
            result,
            input_path=path,
            input_is_missing=bool(arguments) or link in as_found,
            argument_is_empty=bool(arguments & files.empty_arguments),
            last_modified=last.get("modified"),
            last_marker=last.get("marker"),
        )

    return list(map(locate, results))


def _marker_times(datasets: set[str]) -> dict[str, int]:
    """Return the modification time of each dataset's ``_SUCCESS``."""

    def time_of(dataset: str) -> int | None:
        with suppress(FileNotFoundError, FileError):
            return storage_for(dataset).stamp(f"{dataset}/_SUCCESS").modified
        return None

    times = zip(datasets, overlapped(time_of, datasets, "/", *datasets), strict=True)
    return {dataset: time for dataset, time in times if time is not None}


def _look_at_inputs(
    sources: list[Source],
    results: list[StoredResult],
    markers: dict[str, int],
    seen: Seen,
    settings: Settings,
) -> list[Input]:
    """Return the inputs. Those that may be loaded already, here or elsewhere, get a fingerprint."""
    results_at = defaultdict(list)
    for result in results:
        results_at[result.input_path].append(result.provenance)
    being_written = cache(storage_for("/").open_for_writing)

    def look_at(source: Source) -> Input:
        storage = storage_for(source.path)
        options = settings.for_input(*source.paths)
        file = Input(source, options.result_options(), options.append, options.given)
        try:
            stamp = source.stamp or storage.stamp(source.path)
            is_recent = settings.settle and storage.age(source.path, stamp) < settings.settle
        except (OSError, FileError) as error:
            if is_transient(error):
                raise
            return replace(file, state="failed", error=describe(error))
        own = [old for old in results_at.get(source.path, []) if old.size == stamp.size]
        known = [old.fingerprint for old in own if is_unchanged(old, stamp)]
        fingerprint = known[0] if known else seen.get(source.path, stamp, "fingerprint")
        is_known = fingerprint is not None
        if own and not is_known:
            fingerprint = hash_content(source.path, source.name, stamp)
            is_known = any(old.fingerprint == fingerprint for old in own)
        may_wait = not is_known and not source.named
        return replace(
            file,
            state="waiting"
            if may_wait and (is_recent or source.path in being_written())
            else "ready",
            stamp=stamp,
            modified=None if storage.is_remote else stamp.modified,
            marker=markers.get(source.dataset or ""),
            fingerprint=fingerprint,
        )

    inputs = overlapped(look_at, sources, *settings.inputs[:1])

    # A file that has moved must not be parsed, as today's rules might read it in another way.
    unchanged = {(file.path, file.fingerprint) for file in inputs}
    left = [r for r in results if (r.input_path, r.provenance.fingerprint) not in unchanged]
    sizes = {result.provenance.size for result in left}
    times = {result.provenance.modified for result in left}
    names = {without_compression(result.input_path) for result in left}

    def hashed_if_moved(file: Input) -> Input:
        is_renamed = file.path not in results_at and without_compression(file.path) in names
        is_alike = is_renamed or file.stamp.size in sizes or file.modified in times
        if file.fingerprint or file.state != "ready" or not is_alike:
            return file
        return replace(file, fingerprint=hash_content(file.path, file.source.name, file.stamp))

    return overlapped(hashed_if_moved, inputs, *settings.inputs[:1])


def compare_contents(facts: Facts, seen: Seen) -> Facts:
    """Check the results that an input may continue: are they intact, and has their content left?"""
    inputs, stored, policy = facts
    results = older_formats.with_content_hashes(
        stored.results, inputs, partial(_hash_as_stored, seen)
    )
    fingerprint_at = {file.path: file.fingerprint for file in inputs}
    contents = set(fingerprint_at.values())
    names = set(map(without_compression, fingerprint_at))

    def check(result: StoredResult) -> StoredResult:
        fingerprint = result.provenance.fingerprint
        path = result.input_path
        if fingerprint in contents and not all(
            _is_intact(file, seen) for file in (result.file, result.rejects) if file
        ):
            result = replace(result, is_intact=False)
        if fingerprint_at.get(path):
            is_gone = fingerprint_at[path] != fingerprint
        else:
            has_twin = path not in fingerprint_at and without_compression(path) in names
            matters = fingerprint in contents or has_twin
            is_gone = matters and (
                result.input_is_missing or not still_holds(path, result.provenance, seen)
            )
        return replace(result, content_is_gone=True) if is_gone else result

    checked = overlapped(check, results, policy.output, *list(fingerprint_at)[:1])
    return facts._replace(stored=replace(stored, results=checked))


def _is_intact(file: StoredFile, seen: Seen) -> bool:
    storage = storage_for(file.path)
    if not file.provenance or storage.as_published(file.path):
        return True
    compute = partial(hash_of_data, file.path, file.provenance)
    data_hash = seen.cached(file.path, storage.stamp(file.path), "data_hash", compute)
    return bool(data_hash == file.provenance.data_hash)


def _hash_as_stored(seen: Seen, file: Input) -> str:
    def compute() -> str:
        with storage_for(file.path).open(file.path, sequential=True) as stream:
            return checksum(stream, file.stamp.size)

    return str(seen.cached(file.path, file.stamp, "stored_hash", compute))
