"""Read what an output folder holds, from the footers of its files."""

import json
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import RunError, first_few
from ..output.columns import column_types
from ..parquet.metadata import MAGIC, Footer, footer_bytes, footer_length
from ..storage import Stamp, location, map_concurrently_if_remote, storage_for
from ..storage.base import WORK_FOLDER, ArchivedError, Entry
from . import older_formats
from .footer_cache import FooterCache, footer_cache
from .identity import load_keys
from .paths import OURS, PENDING, REJECTS, RESULTS, SUMMARY, SUPERSEDED, is_pending, key_in, key_of
from .provenance import FOOTER_KEY, Provenance, check_version
from .records import Stored, StoredFile, StoredResult
from .sequence import in_load_order

_TAIL_BYTES = 1 << 16
"""Most footers fit in this, so that one read fetches them."""


def is_output(folder: str) -> bool:
    """Return whether a run has written to a folder."""
    storage = storage_for(folder)
    folder = storage.resolve(folder)
    return any(storage.kind(f"{folder}/{name}") for name in (RESULTS, SUMMARY, WORK_FOLDER))


def existing_output(given: str | os.PathLike[str]) -> str:
    """Return the resolved path of an output that a run has written to."""
    given = location(given)
    if not is_output(given):
        raise RunError(f"{given} is not an output of divsub; give the folder that --output named")
    return storage_for(given).resolve(given)


def our_paths(folder: str) -> list[str]:
    """Return the files below ``folder`` that have names like ours."""
    return list(_our_entries(folder))


def total_bytes(folder: str) -> int:
    """Return the size of our files below ``folder``."""
    return sum(stamp.size for stamp in _stamps(_our_entries(folder)).values())


def _our_entries(folder: str) -> dict[str, Entry]:
    tree = storage_for(folder).tree(folder) or {}
    entries = {
        f"{above}/{entry.name}": entry
        for above, listing in tree.items()
        for entry in listing
        if not entry.is_folder and OURS.fullmatch(entry.name)
    }
    return {path: entries[path] for path in sorted(entries)}


def _stamps(entries: dict[str, Entry]) -> dict[str, Stamp]:
    """Return the stamps of the files that are still there. A reader holds no lock."""
    stamps = {}
    for path, entry in entries.items():
        try:
            stamps[path] = entry.stamp or storage_for(path).stamp(path)
        except FileNotFoundError:
            if entry.is_link:  # it has not moved, but leads nowhere
                raise
    return stamps


def _read_metadata(path: str) -> pq.FileMetaData | None:
    """Return a file's Parquet footer, or None if that is damaged.

    An I/O error is raised instead, because a file that cannot be opened now may still be intact.
    """
    storage = storage_for(path)
    tail = storage.tail(path, _TAIL_BYTES)
    if not tail.endswith(MAGIC):
        return None
    if footer_length(tail) > len(tail) == _TAIL_BYTES:
        tail = storage.tail(path, footer_length(tail))
    try:
        return pq.read_metadata(pa.BufferReader(tail))
    except (pa.ArrowException, OSError):
        return None


def read_columns(path: str) -> dict[str, str]:
    """Return the type of each column of a result."""
    metadata = _read_metadata(path)
    return column_types(metadata.schema.to_arrow_schema()) if metadata else {}


def has_schema(path: str, footer: Footer) -> bool:
    """Return whether a result has a footer's columns, with all their names and metadata."""
    ours = _read_metadata(path)
    theirs = pq.read_metadata(pa.BufferReader(MAGIC + footer_bytes(footer)))
    if not (ours and ours.schema.equals(theirs.schema)):
        return False
    entries = dict(ours.metadata or {})
    entries.pop(FOOTER_KEY, None)
    return entries == (theirs.metadata or {})


def _read_record(path: str) -> str:
    """Return the JSON in a file's footer. It is empty if the footer is damaged."""
    metadata = _read_metadata(path)
    try:
        return str(metadata.metadata[FOOTER_KEY].decode()) if metadata else ""
    except (LookupError, TypeError, ValueError):
        return ""


def _parsed(path: str, stamp: Stamp, text: str, last_output: str | None = None) -> StoredFile:
    """Parse the JSON of a footer. ``last_output`` is the output's path in its last run."""
    try:
        record = json.loads(text)
        check_version(record, path)
        if "exact" in record:
            record = json.loads(record["exact"])
        record = older_formats.upgraded(record, stamp, last_output)
        provenance = Provenance.from_fields(record)
    except (LookupError, TypeError, ValueError):
        return StoredFile(path, None, key_of(f"{path} {stamp}"))
    return StoredFile(path, provenance, provenance.write_id)


def read_file(path: str) -> StoredFile:
    """Read the footer of one of our files."""
    return _parsed(path, storage_for(path).stamp(path), _read_record(path))


def _read_files(folder: str, cache: FooterCache, last_output: str | None) -> list[StoredFile]:
    """Return our files below a folder. Only the footers that the cache lacks are read."""
    entries = _our_entries(folder)
    # The stamps come first. If a file changes before it is read, its cached stamp is then outdated.
    stamps = _stamps(entries)
    # No reader can open an archived result, and the cache must not hide that.
    readable = {path: stamp for path, stamp in stamps.items() if not entries[path].is_archived}
    records = cache.look_up(folder, readable)
    unknown = [path for path in stamps if path not in records]
    for path, text in _read_records(unknown, _read_record).items():
        records[path] = text
        if text:
            cache.put(path, stamps[path].size, stamps[path].version, text)
    files = (_parsed(path, stamps[path], records[path], last_output) for path in sorted(records))
    return [
        replace(file, overwritten_as=stamps[file.path])
        if cache.was_overwritten(file.path)
        else file
        for file in files
    ]


def _read_records(paths: list[str], read: Callable[[str], str]) -> dict[str, str]:
    """Return the JSON in the footers of those files that are still there."""
    records = {}

    def add(path: str) -> None:
        with suppress(FileNotFoundError):
            records[path] = read(path)

    map_concurrently_if_remote(add, paths, *paths[:1])
    return records


def read_stored(output: str) -> Stored:
    """Read the results, and pair each with its rejects by their footers."""
    last_output = _last_output(output)
    cache = footer_cache(output)
    results: dict[str, StoredResult] = {}
    damaged = []
    leftovers = []
    paths_by_key: dict[str, str] = {}
    for file in _read_files(f"{output}/{RESULTS}", cache, last_output):
        _refuse_copy(paths_by_key.setdefault(key_in(file.path), file.path), file.path)
        if not file.provenance:
            damaged.append(file)
        elif file.write_id in results:  # on S3, a move is a copy and then a removal
            leftovers.append(file.path)
        else:
            results[file.write_id] = StoredResult(**vars(file), input_path=file.provenance.source)

    strays = []
    deliveries = {key for result in results.values() for key in load_keys(result.provenance)}
    rejects = _read_files(f"{output}/{REJECTS}", cache, last_output)
    for file in rejects + _read_files(f"{output}/{PENDING}", cache, None):
        result = results.get(file.write_id)
        old = file.provenance
        has_been_redone = old is not None and not deliveries.isdisjoint(load_keys(old))
        if result and not result.rejects:
            results[file.write_id] = replace(result, rejects=file)
        elif is_pending(file.path) or has_been_redone:
            leftovers.append(file.path)
        else:
            strays.append(file)
    in_order = in_load_order(results.values())
    return Stored(older_formats.with_append(in_order, in_order), damaged, strays, leftovers)


def read_superseded(output: str, stored: Stored) -> list[StoredResult]:
    """Read the results in ``superseded/`` that are not damaged, the earliest load first.

    If a result or its rejects are archived, it is left out, with a warning.
    """
    archived = []

    def read(path: str) -> str:
        try:
            return _read_record(path)
        except ArchivedError:
            archived.append(path)
            return ""

    def read_folder(name: str) -> list[StoredFile]:
        stamps = _stamps(_our_entries(f"{output}/{SUPERSEDED}/{name}"))
        records = _read_records(list(stamps), read)
        return [_parsed(path, stamps[path], records[path]) for path in sorted(records)]

    rejects = {file.write_id: file for file in read_folder(REJECTS)}
    incomplete = set(map(key_in, archived))  # in this folder, a file is named after its write_id
    results = [
        StoredResult(file.path, file.provenance, file.write_id, rejects.get(file.write_id))
        for file in read_folder(RESULTS)
        if file.provenance and file.write_id not in incomplete
    ]
    if archived:
        logging.getLogger("divsub").warning(
            "some results in %s/ are left out until S3 has restored these archived files: %s",
            SUPERSEDED,
            first_few(sorted(archived), 3, 300),
        )
    return older_formats.with_append(in_load_order(results), results + stored.results)


def _refuse_copy(first: str, other: str) -> None:
    """Refuse two results with one key, unless they differ only in a folder that a run renames."""
    if first.replace("_input=", "=") != other.replace("_input=", "="):
        raise RunError(
            f"{first} and {other} are results of the same input; move the copy out of {RESULTS}/"
        )


def _last_output(output: str) -> str | None:
    """Return the output's path in its last summary. Refuse a later format, or a foreign file."""
    storage = storage_for(output)
    path = f"{output}/{SUMMARY}"
    try:
        content = storage.read(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        summary = json.loads(content)
        check_version(summary, path)
        return str(summary["output"])
    except (ValueError, KeyError, TypeError) as error:
        if isinstance(error, ValueError) and storage.kind(f"{output}/{RESULTS}"):
            return None  # ours, but damaged
        raise RunError(
            f"{path} was not written by divsub; move it, or choose another output folder"
        ) from None
