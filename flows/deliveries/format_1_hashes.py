"""Match the results of format 1 with their inputs, although it hashed some in another way."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from ..catalog.contents import hash_of_bytes
from ..catalog.records import StoredResult
from ..settings.formats import without_compression
from .facts import Facts


def with_content_hashes(facts: Facts) -> list[StoredResult]:
    """Give format 1 results the fingerprint of the input that they were made from.

    Format 1 knew a file on S3 by its ETag, and a compressed file by the hash of its stored bytes.
    """
    fingerprints = {file.fingerprint for file in facts.inputs}
    by_path = {file.path: file for file in facts.inputs if file.fingerprint}
    by_size = defaultdict(list)
    for file in by_path.values():
        by_size[file.stamp.size].append(file)

    def translate(result: StoredResult) -> StoredResult:
        old = result.provenance
        if old.read_as_format != 1 or old.fingerprint in fingerprints:
            return result
        for file in sorted(by_size[old.size], key=lambda file: file.path != result.input_path):
            compute = partial(hash_of_bytes, file.path, old.size)
            as_stored = facts.seen.cached(file.path, file.stamp, "stored_hash", compute)
            if old.fingerprint in (file.stamp.version, as_stored):
                return result.with_provenance(fingerprint=file.fingerprint)
        # Once the input is decompressed, only its path and time are left to go by. Mark the
        # result as damaged, so that the input is loaded again and the result is superseded.
        plain = by_path.get(without_compression(result.input_path))
        if result.input_path not in by_path and plain and plain.stamp.modified == old.modified:
            return replace(result.with_provenance(fingerprint=plain.fingerprint), is_intact=False)
        return result

    return list(map(translate, facts.results))
