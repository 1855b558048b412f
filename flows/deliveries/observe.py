"""Gather the facts that a plan needs. Nothing here writes a file."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from posixpath import dirname

from ..catalog.contents import hash_content, is_intact, is_unchanged, still_holds
from ..catalog.records import Stored, StoredResult
from ..catalog.seen import Seen
from ..errors import FileError, describe
from ..execution.steps import Failure
from ..settings.formats import without_compression
from ..settings.options import Settings
from ..storage import map_concurrently_if_remote, storage_for
from ..storage.retry import is_transient
from .facts import Discovery, Facts, Input, Source
from .format_1_hashes import with_content_hashes


def observe(files: Discovery, stored: Stored, settings: Settings, output: str) -> Facts:
    """Look at each input, and at what has become of each result and its input."""
    seen = Seen.read(output)
    results = _look_at_results(stored.results, files, seen, output)
    inputs = _look_at_inputs(files, results, seen, settings)
    return compare_contents(Facts(files, inputs, results, stored.damaged, seen, settings, output))


def _look_at_results(
    results: list[StoredResult], files: Discovery, seen: Seen, output: str
) -> list[StoredResult]:
    """Check each result, and find out where its input should be and whether it is missing."""
    resolved = {source.path for source in files.sources}
    as_found = {source.as_given for source in files.sources}

    def locate(result: StoredResult) -> StoredResult:
        paths = result.provenance.input_paths(output)
        present = [path for path in paths if path in resolved]
        # In a copy of a whole project, what counts is the copy's input, and not the original's.
        path = present[0] if present else next(filter(files.arguments_lacking, paths), paths[-1])
        link = "" if present else result.provenance.link or ""
        arguments = files.arguments_lacking(path) | files.arguments_lacking(link)
        last = seen.last(path)
        if last.get("fingerprint") != result.provenance.fingerprint:
            last = {}
        return replace(
            result,
            is_intact=all(is_intact(file, seen) for file in result.with_rejects),
            input_path=path,
            input_is_missing=bool(arguments) or link in as_found,
            argument_is_empty=bool(arguments & files.empty_arguments),
            last_modified=last.get("modified"),
        )

    return list(map(locate, results))


def _look_at_inputs(
    files: Discovery, results: list[StoredResult], seen: Seen, settings: Settings
) -> list[Input]:
    """Return the inputs. Those that may be loaded already, here or elsewhere, get a fingerprint."""
    results_at = defaultdict(list)
    for result in results:
        results_at[result.input_path].append(result.provenance)
    loaded = {(result.input_path, result.provenance.fingerprint) for result in results}
    being_written = cache(storage_for("/").open_for_writing)

    def look_at(source: Source) -> Input:
        path = source.path
        storage = storage_for(path)
        options = settings.for_input(source.as_given, path)
        file = Input(source, options.result_options(), options.append, options.given)
        try:
            stamp = source.stamp or storage.stamp(path)
            is_recent = settings.settle and storage.age(path, stamp) < settings.settle
        except (OSError, FileError) as error:
            if is_transient(error):
                raise
            return replace(file, failure=Failure(describe(error)))
        own = [old for old in results_at.get(path, []) if old.size == stamp.size]
        known = (old.fingerprint for old in own if is_unchanged(old, stamp))
        fingerprint = next(known, seen.known(path, stamp).get("fingerprint"))
        is_known = fingerprint is not None
        if own and not is_known:
            fingerprint = hash_content(path, source.name, stamp.size)
        may_wait = not (is_known or source.named or (path, fingerprint) in loaded)
        return replace(
            file,
            stamp=stamp,
            fingerprint=fingerprint,
            is_waiting=may_wait and bool(is_recent or path in being_written()),
        )

    inputs = map_concurrently_if_remote(look_at, files.sources, *settings.inputs[:1])
    unsettled = {file.source.dataset for file in inputs if file.is_waiting} - {None}
    unchanged = loaded & {(file.path, file.fingerprint) for file in inputs}
    left = [r for r in results if (r.input_path, r.provenance.fingerprint) not in unchanged]
    sizes = {result.provenance.size for result in left}
    times = {result.provenance.modified for result in left}
    names = {without_compression(result.input_path) for result in left}

    def hash_if_possibly_moved(file: Input) -> Input:
        if not file.is_ready or (file.path, file.fingerprint) in unchanged:
            return file
        # If one part of a dataset waits, all its new parts do, so that old and new never mix.
        if file.source.dataset in unsettled:
            return replace(file, is_waiting=True)
        # A file that has moved must not be parsed, as today's rules might read it in another way.
        is_renamed = file.path not in results_at and without_compression(file.path) in names
        may_have_moved = is_renamed or file.stamp.size in sizes or file.stamp.modified in times
        if may_have_moved and not file.fingerprint:
            return replace(
                file, fingerprint=hash_content(file.path, file.source.name, file.stamp.size)
            )
        return file

    return map_concurrently_if_remote(hash_if_possibly_moved, inputs, *settings.inputs[:1])


def compare_contents(facts: Facts) -> Facts:
    """Check the results that an input may continue: has their content left its path?"""
    results = with_content_hashes(facts)
    fingerprint_at = {file.path: file.fingerprint for file in facts.inputs}
    contents = set(fingerprint_at.values())
    names = set(map(without_compression, fingerprint_at))
    folders = set(map(dirname, fingerprint_at))

    def check(result: StoredResult) -> StoredResult:
        fingerprint = result.provenance.fingerprint
        path = result.input_path
        if fingerprint_at.get(path):
            is_gone = fingerprint_at[path] != fingerprint
        else:
            has_twin = path not in fingerprint_at and without_compression(path) in names
            # A run on some parts of a dataset's folder must know whether the others are there.
            is_part = result.provenance.dataset_version
            is_other_part = is_part and path not in fingerprint_at and dirname(path) in folders
            matters = bool(fingerprint in contents or has_twin or is_other_part)
            is_gone = matters and (
                result.input_is_missing or not still_holds(path, result.provenance, facts.seen)
            )
        return replace(result, content_is_gone=True) if is_gone else result

    return facts._replace(
        results=map_concurrently_if_remote(check, results, *facts.settings.inputs[:1])
    )
