"""Read outputs of format 1. Their footers are translated, and their files stay unchanged."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..settings.formats import without_compression
from ..storage import storage_for
from .facts import Input, StoredResult
from .paths import RESULTS, SUMMARY, relative_place
from .provenance import timestamp


def translated(record: dict[str, Any], path: str, last_output: str | None) -> dict[str, Any]:
    """Return a footer's JSON with what format 1 lacks. Later formats pass through."""
    if record["format_version"] != 1:
        return record
    options = {name: value for name, value in record["options"].items() if value}
    if "column" in options:
        options["column"] = [options["column"]]
    added = {"place": last_output and relative_place(record["source"], last_output)}
    if "loaded_at" not in record:
        added["loaded_at"] = timestamp(storage_for(path).stamp(path).modified / 10**9)
    if record["source"].startswith("s3://"):
        added["version"] = record["fingerprint"]
    return added | record | {"options": options}


def with_content_hashes(
    results: list[StoredResult], inputs: list[Input], hash_as_stored: Callable[[Input], str]
) -> list[StoredResult]:
    """Give format 1 results the fingerprint of the input that they were made from.

    Format 1 knew a file on S3 by its ETag, and a compressed file by the hash of its stored bytes.
    """
    if all(result.provenance.format_version != 1 for result in results):
        return results
    known = [each for each in inputs if each.fingerprint]
    fingerprints = {each.fingerprint for each in known}
    by_path = {each.path: each for each in known}
    by_size = defaultdict(list)
    for each in known:
        by_size[each.stamp.size].append(each)

    def translate(result: StoredResult) -> StoredResult:
        old = result.provenance
        if old.format_version != 1 or old.fingerprint in fingerprints:
            return result
        at_path = [by_path[result.input_path]] if result.input_path in by_path else []
        for each in [*at_path, *by_size[old.size]]:
            is_same_size = each.stamp.size == old.size
            if is_same_size and old.fingerprint in (each.stamp.version, hash_as_stored(each)):
                return replace(result, provenance=replace(old, fingerprint=str(each.fingerprint)))
        # Once it is decompressed, only its path and time are left to go by. So a copy is kept.
        plain = None if at_path else by_path.get(without_compression(result.input_path))
        if plain and plain.modified == old.modified:
            provenance = replace(old, fingerprint=str(plain.fingerprint))
            return replace(result, provenance=provenance, is_intact=False)
        return result

    return list(map(translate, results))


def is_output(folder: str, holds: Callable[[str], bool]) -> bool:
    """Recognise an output by its summary, as format 1 left no work folder on S3."""
    if not (holds(SUMMARY) and holds(RESULTS)):
        return False
    with storage_for(folder).open(f"{folder}/{SUMMARY}") as file:
        return bool(re.match(rb'{\s*"format_version": \d+,\s*"output"', file.read(100)))
