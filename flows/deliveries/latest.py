"""Find the latest result of an input's path, and number the result that follows it."""

from collections import defaultdict
from itertools import chain

from ..catalog.paths import key_of
from ..catalog.records import StoredResult
from ..catalog.sequence import Sequences
from ..settings.formats import without_compression
from .facts import Input


def latest_at_paths(
    inputs: list[Input], results: list[StoredResult], sequences: Sequences
) -> dict[Input, StoredResult]:
    """Return the latest result of each input's path, or else of that path compressed or not."""
    by_path = defaultdict(list)
    for result in filter(sequences.is_latest, results):
        by_path[result.input_path].append(result)
    latest = {file: _best(by_path.pop(file.path), file) for file in inputs if file.path in by_path}

    # While its content is still at its own path, a result belongs to another file.
    gone = [result for result in chain(*by_path.values()) if result.content_is_gone]
    by_name = defaultdict(list)
    for result in gone:
        by_name[without_compression(result.input_path)].append(result)
    contents = {result.provenance.fingerprint for result in gone}
    for file in sorted(inputs, key=lambda file: file.fingerprint not in contents):
        name = without_compression(file.path)
        if file not in latest and name in by_name:
            latest[file] = _best(by_name.pop(name), file)
    return latest


def next_sequence(
    file: Input, at_path: StoredResult | None, same: StoredResult | None, sequences: Sequences
) -> dict[str, int]:
    """Return the numbers that make an input's new result the latest of its path."""
    sequence = dict(same.provenance.sequence) if same else {}
    if same and sequences.is_latest(same):  # formats 1 and 2 have no numbers
        sequence.setdefault(key_of(same.provenance.source), 1)
    for path in {file.path, at_path.provenance.source if at_path else file.path}:
        sequence[key_of(path)] = sequences.highest[key_of(path)] + 1
    return sequence


def _best(results: list[StoredResult], file: Input) -> StoredResult:
    """Among results without numbers, choose the one made from this file, or else the last."""
    return max(reversed(results), key=lambda r: r.provenance.version == file.stamp.version)
