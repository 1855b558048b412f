"""Read what an output folder holds, from the footers of its files."""

import json
import os
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import RunError
from ..output.columns import column_types
from ..parquet.metadata import MAGIC, footer_length
from ..storage import location, map_concurrently_if_remote, storage_for
from ..storage.base import WORK_FOLDER
from . import older_formats
from .facts import Stored, StoredFile, StoredResult
from .history import in_load_order
from .paths import OURS, PENDING, REJECTS, RESULTS, SUMMARY, SUPERSEDED, is_pending, key_in, key_of
from .provenance import FOOTER_KEY, Provenance, check_version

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
    storage = storage_for(folder)
    paths = []
    level = [folder] if storage.kind(folder) == "folder" else []
    while level:
        listings = zip(
            level, map_concurrently_if_remote(storage.children, level, folder), strict=True
        )
        entries = [(f"{above}/{e.name}", e) for above, listing in listings for e in listing]
        paths += [path for path, e in entries if not e.is_folder and OURS.fullmatch(e.name)]
        level = [path for path, entry in entries if entry.is_folder]
    return sorted(paths)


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


def _read_file(path: str, last_output: str | None) -> StoredFile:
    """Read one of our files' provenance. ``last_output`` is the output's path in its last run."""
    metadata = _read_metadata(path)
    try:
        record = json.loads(metadata.metadata[FOOTER_KEY] if metadata else "")
        check_version(record, path)
        if "exact" in record:
            record = json.loads(record["exact"])
        record = older_formats.upgraded(record, path, last_output)
        known = record.keys() & Provenance.__annotations__  # a later release may have added fields
        provenance = Provenance(**{name: record[name] for name in known})
    except (LookupError, TypeError, ValueError):
        return StoredFile(path, None, key_of(f"{path} {storage_for(path).stamp(path)}"))
    return StoredFile(path, provenance, provenance.write_id)


def _read_files(output: str, folder: str, last_output: str | None = None) -> list[StoredFile]:
    """Return our files in one of the output's folders."""
    paths = our_paths(f"{output}/{folder}")
    return map_concurrently_if_remote(lambda path: _read_file(path, last_output), paths, output)


def read_stored(output: str) -> Stored:
    """Read the results, and pair each with its rejects by their footers."""
    last_output = _last_output(output)
    results: dict[str, StoredResult] = {}
    damaged = []
    leftovers = []
    paths_by_key: dict[str, str] = {}
    for file in _read_files(output, RESULTS, last_output):
        _refuse_copy(paths_by_key.setdefault(key_in(file.path), file.path), file.path)
        if not file.provenance:
            damaged.append(file)
        elif file.write_id in results:  # on S3, a move is a copy and then a removal
            leftovers.append(file.path)
        else:
            results[file.write_id] = StoredResult(**vars(file), input_path=file.provenance.source)

    strays = []
    deliveries = {name for result in results.values() for name in result.provenance.identity_keys}
    for file in _read_files(output, REJECTS, last_output) + _read_files(output, PENDING):
        result = results.get(file.write_id)
        old = file.provenance
        has_been_redone = old is not None and not deliveries.isdisjoint(old.identity_keys)
        if result and not result.rejects:
            results[file.write_id] = replace(result, rejects=file)
        elif is_pending(file.path) or has_been_redone:
            leftovers.append(file.path)
        else:
            strays.append(file)
    in_order = in_load_order(results.values())
    return Stored(older_formats.with_append(in_order, in_order), damaged, strays, leftovers)


def read_superseded(output: str, stored: Stored) -> list[StoredResult]:
    """Read the results in ``superseded/`` that are not damaged, the earliest load first."""
    rejects = {file.write_id: file for file in _read_files(output, f"{SUPERSEDED}/{REJECTS}")}
    results = [
        StoredResult(file.path, file.provenance, file.write_id, rejects.get(file.write_id))
        for file in _read_files(output, f"{SUPERSEDED}/{RESULTS}")
        if file.provenance
    ]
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
    if storage.kind(path) is None:
        return None
    content = storage.read(path)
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
