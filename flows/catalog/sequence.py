"""The order of the deliveries to one path, without a clock.

A result's ``sequence`` gives its number at each path that its input has had. It keeps its numbers
when the input moves on, so an earlier delivery to the old path does not become the latest again.
"""

from collections import Counter
from collections.abc import Iterable
from operator import attrgetter

from .paths import key_of
from .provenance import NEVER_LATEST, Provenance
from .records import StoredResult


class Sequences:
    """The sequence numbers of all stored results."""

    def __init__(self, results: list[StoredResult]) -> None:
        self.highest: Counter[str] = Counter()
        """The highest number at each path, by its key."""
        for result in results:
            self.add(result)

    def add(self, result: StoredResult) -> None:
        self.raise_to(result.provenance.sequence)

    def raise_to(self, sequence: dict[str, int]) -> None:
        for path_key, number in sequence.items():
            self.highest[path_key] = max(self.highest[path_key], number)

    def below_latest(self, provenance: Provenance) -> dict[str, int]:
        """Return numbers for a result that comes back, with which it is the latest of no path."""
        own = dict.fromkeys(provenance.path_keys, 0) | provenance.sequence
        return {key: n if n < self.highest[key] else NEVER_LATEST for key, n in own.items()}

    def is_latest(self, result: StoredResult) -> bool:
        """Return whether no later delivery has come to the path of this result's input."""
        path_key = key_of(result.provenance.source)
        return result.provenance.sequence.get(path_key, 0) == self.highest[path_key]


def in_load_order(results: Iterable[StoredResult]) -> list[StoredResult]:
    """Return results with the earliest load first, and the versions of one load by their age."""
    return sorted(
        results,
        key=attrgetter("provenance.loaded_at", "provenance.written_at", "provenance.source"),
    )


def first_with_content(results: list[StoredResult]) -> dict[str | None, StoredResult]:
    """Return the earliest result with rows for each fingerprint. Later ones are its duplicates."""
    return {r.provenance.fingerprint: r for r in reversed(results) if r.provenance.rows_solved}
