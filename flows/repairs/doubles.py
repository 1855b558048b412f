"""The check that `undo` and `restore` make on a finished plan: would it double a delivery?

A file is loaded again once its result has left ``results/``, perhaps under another name and time.
So two results with the same content may stand side by side only if they have done so before, or if
their footers show two deliveries. The same holds for two versions of a dataset's folder.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import product
from operator import attrgetter
from posixpath import dirname
from typing import NamedTuple

from ..catalog.identity import load_keys
from ..catalog.paths import key_of
from ..catalog.provenance import Provenance
from ..catalog.records import StoredResult

STILL_THERE = "~"
"""The end of a `Stay` that goes on. It sorts after every time."""
BEFORE_ALL = " "
"""Put before a time, it makes that sort before every real one."""


class Stay(NamedTuple):
    """A result, and a time during which it is known to have been in ``results/``."""

    result: StoredResult
    since: str
    until: str

    @property
    def provenance(self) -> Provenance:
        return self.result.provenance


class Double(NamedTuple):
    """A result that must not come back beside another."""

    returning: StoredResult
    other: StoredResult
    cause: str


def find_double(
    returning: list[Stay], staying: list[Stay], others: list[StoredResult], output: str
) -> Double | None:
    """Return two results of a plan that may hold the same rows. ``others`` serve as evidence."""
    known = [*(stay.result for stay in returning + staying), *others]
    loads = _LoadsByPath(result.provenance for result in known)
    for one, other in _never_together(returning, staying, _content):
        if not loads.show_two_deliveries(one.provenance, other.provenance):
            cause = "they have the same content, and may be one file that was loaded twice"
            return Double(one.result, other.result, cause)
    return _two_versions_of_a_folder(returning, staying, output)


def _two_versions_of_a_folder(
    returning: list[Stay], staying: list[Stay], output: str
) -> Double | None:
    def all_folders(provenance: Provenance) -> set[Hashable]:
        return set() if provenance.append else set(map(dirname, provenance.input_paths(output)))

    parts = (stay.provenance for stay in returning + staying if stay.provenance.dataset_version)
    in_datasets = {folder for part in parts for folder in all_folders(part)}

    def folders(provenance: Provenance) -> set[Hashable]:
        return all_folders(provenance) & in_datasets

    def versions(stay: Stay) -> set[Hashable]:
        return {(folder, stay.provenance.dataset_version) for folder in folders(stay.provenance)}

    present = {version for stay in staying for version in versions(stay)}
    of_other_versions = [stay for stay in returning if present.isdisjoint(versions(stay))]
    for one, other in _never_together(of_other_versions, staying, folders):
        if versions(one).isdisjoint(versions(other)):
            cause = "they are parts of two versions of one folder, which only --append keeps"
            return Double(one.result, other.result, cause)
    return None


def _content(provenance: Provenance) -> set[Hashable]:
    has_rows = provenance.rows_solved or provenance.reasons
    return {provenance.fingerprint} if has_rows else set()


def _never_together(
    returning: list[Stay], staying: list[Stay], keys_of: Callable[[Provenance], set[Hashable]]
) -> Iterator[tuple[Stay, Stay]]:
    """Yield each returning result with the others of its key that it has not stood beside."""
    # One operation may move thousands of equal files, so times are compared a group at a time.
    groups: dict[Hashable, dict[tuple[str, str], list[Stay]]] = defaultdict(dict)
    for stay in returning + staying:
        for key in keys_of(stay.provenance):
            groups[key].setdefault((stay.since, stay.until), []).append(stay)
    for by_time in groups.values():
        ended = sorted(times for times in by_time if times[1] != STILL_THERE)
        going_on = [times for times in by_time if times[1] == STILL_THERE]
        for index, (since, until) in enumerate(ended):
            # Compare a group with all results that stay, but only with the next group that
            # comes back. That one is compared with the following group in its own turn.
            following = bisect_left(ended, (until, ""), lo=index + 1)
            for other in ended[following : following + 1] + going_on:
                if until <= other[0] and since != other[0]:
                    yield from product(by_time[since, until], by_time[other])


class _LoadsByPath:
    """The deliveries that have only ever had one path, in the order of their loads."""

    def __init__(self, provenances: Iterable[Provenance]) -> None:
        self._at_path: dict[str, list[Provenance]] = defaultdict(list)
        for provenance in sorted(provenances, key=attrgetter("loaded_at")):
            if len(provenance.path_keys) == 1:
                self._at_path[key_of(provenance.source)].append(provenance)

    def show_two_deliveries(self, one: Provenance, other: Provenance) -> bool:
        """Return whether one run loaded two equal contents, or they came in turn, as A, B, A."""
        first, second = sorted([one, other], key=attrgetter("loaded_at"))
        if first.loaded_at == second.loaded_at:
            return load_keys(first).isdisjoint(load_keys(second))
        path_key = key_of(first.source)
        may_have_moved_back = len(second.path_keys) > 1 and second.modified == first.modified
        if path_key not in second.path_keys or may_have_moved_back:
            return False
        loads = self._at_path[path_key]
        start = bisect_right(loads, first.loaded_at, key=attrgetter("loaded_at"))
        for index in range(start, len(loads)):
            if loads[index].fingerprint != first.fingerprint:
                return loads[index].loaded_at < second.loaded_at
        return False
