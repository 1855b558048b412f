"""The order of the deliveries to one path, without a clock.

A result's ``sequence`` gives its number at each path that its input has had. It keeps its numbers
when the input moves on, so an earlier delivery to the old path does not become the latest again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from operator import attrgetter

from ..settings.formats import without_compression
from .facts import Input, StoredResult
from .paths import key_of
from .provenance import NEVER_LATEST, Provenance


class Sequences:
    """The sequence numbers of all stored results."""

    def __init__(self, results: list[StoredResult]) -> None:
        self._results: list[StoredResult] = []
        self.highest: Counter[str] = Counter()
        """The highest number at each path, by its key."""
        for result in results:
            self.add(result)

    def add(self, result: StoredResult) -> None:
        self._results.append(result)
        self.raise_to(result.provenance.sequence)

    def raise_to(self, sequence: dict[str, int]) -> None:
        for path_key, number in sequence.items():
            self.highest[path_key] = max(self.highest[path_key], number)

    def below_latest(self, footer: Provenance) -> dict[str, int]:
        """Return numbers for a result that comes back, with which it is the latest of no path."""
        own = dict.fromkeys(footer.path_keys, 0) | footer.sequence
        return {key: n if n < self.highest[key] else NEVER_LATEST for key, n in own.items()}

    def is_latest(self, result: StoredResult) -> bool:
        """Return whether no later delivery has come to the path of this result's input."""
        path_key = key_of(result.provenance.source)
        return result.provenance.sequence.get(path_key, 0) == self.highest[path_key]

    def latest_at_paths(self, inputs: list[Input]) -> dict[Input, StoredResult]:
        """Return the latest result of each input's path, or else of that path compressed or not."""
        by_path = defaultdict(list)
        for result in filter(self.is_latest, self._results):
            by_path[result.input_path].append(result)
        latest = {
            file: _best(by_path.pop(file.path), file) for file in inputs if file.path in by_path
        }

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
        self, file: Input, at_path: StoredResult | None, same: StoredResult | None
    ) -> dict[str, int]:
        """Return the numbers that make an input's new result the latest of its path."""
        sequence = dict(same.provenance.sequence) if same else {}
        if same and self.is_latest(same):  # formats 1 and 2 have no numbers
            sequence.setdefault(key_of(same.provenance.source), 1)
        for path in {file.path, at_path.provenance.source if at_path else file.path}:
            sequence[key_of(path)] = self.highest[key_of(path)] + 1
        return sequence


def _best(results: list[StoredResult], file: Input) -> StoredResult:
    """Among results without numbers, choose the one made from this file, or else the last."""
    return max(reversed(results), key=lambda r: r.provenance.version == file.stamp.version)


def in_load_order(results: Iterable[StoredResult]) -> list[StoredResult]:
    """Return results with the earliest load first, and the versions of one load by their age."""
    return sorted(
        results,
        key=attrgetter("provenance.loaded_at", "provenance.written_at", "provenance.source"),
    )


def first_with_content(results: list[StoredResult]) -> dict[str | None, StoredResult]:
    """Return the earliest result with rows for each fingerprint. Later ones are its duplicates."""
    return {r.provenance.fingerprint: r for r in reversed(results) if r.provenance.rows_solved}
