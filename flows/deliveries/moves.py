"""Tell a delivery that has moved from a new one with equal content.

An input has moved if it has a result's content, that content is gone from the old path, it lies
in the same ``key=value`` folders, and it keeps either the modification time or the name.

For example, ``new/a.csv`` keeps its name as ``done/2027/a_ok.csv``: a suffix and more folders may
be added. Folders with digits must stay, so ``03-01/data.csv`` and ``03-02/data.csv`` are two days.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from posixpath import basename
from typing import NamedTuple

from ..catalog.paths import hive_folders, is_hive_folder
from ..catalog.records import StoredResult
from ..settings.formats import stem
from ..storage import storage_for
from .facts import Input

_MOST_NUMBERED_FOLDERS = 8
"""Only this many innermost folders with digits are compared, as each subset is looked up."""


class _Trace(NamedTuple):
    """What an old path and a new one have in common after a move. None means "not kept"."""

    fingerprint: str | None
    partitions: tuple[str, ...]
    modified: int | None
    name: tuple[str, ...] | None
    """The file's stem, and then the folders with digits."""


def find_moves(inputs: list[Input], results: list[StoredResult]) -> dict[Input, StoredResult]:
    """Pair inputs with the results that they had under another path."""
    index = defaultdict(list)
    for result in results:
        if result.content_is_gone:
            for trace in _old_traces(result):
                index[trace].append(result)
    contents = {trace.fingerprint for trace in index}
    inputs = [file for file in inputs if file.fingerprint in contents]

    moves = {}
    taken = set()
    # The best evidence goes first, for all inputs, so that equal files do not swap results.
    for keeps_time, keeps_name in [(True, True), (True, False), (False, True)]:
        for file in inputs:
            for trace in _new_traces(file, keeps_time, keeps_name):
                while index.get(trace) and file not in moves:
                    result = index[trace].pop()
                    if result not in taken:
                        moves[file] = result
                        taken.add(result)
    return moves


def _old_traces(result: StoredResult) -> Iterator[_Trace]:
    old = result.provenance
    times = {old.modified, result.last_modified or old.modified}
    times |= {time // 10**9 * 10**9 for time in times}  # tar and some file systems keep seconds
    whole_name = (stem(basename(old.name)), *_numbered_folders(old.source, old.name))
    for time, name in product([*times, None], [whole_name, None]):
        yield _Trace(old.fingerprint, hive_folders(old.source), time, name)


def _new_traces(file: Input, keeps_time: bool, keeps_name: bool) -> Iterator[_Trace]:
    if keeps_time and storage_for(file.path).is_remote:  # there, a moved file gets a new time
        return
    time = file.stamp.modified if keeps_time else None
    for name in _earlier_names(file) if keeps_name else [None]:
        yield _Trace(file.fingerprint, hive_folders(file.path), time, name)


def _earlier_names(file: Input) -> Iterator[tuple[str, ...]]:
    """Yield each name that an input may have had, the most similar first."""
    new_stem = stem(basename(file.source.name))
    suffixes = [match.start() for match in re.finditer(r"(?<!^)[\W_]|$", new_stem)]
    folders = _numbered_folders(file.path, file.source.name)
    for length in reversed(suffixes):
        for count in range(len(folders), -1, -1):
            for kept in combinations(folders, count):
                yield new_stem[:length], *kept


def _numbered_folders(path: str, name: str) -> list[str]:
    """Return the folders with a digit, from the argument's own name down to the file."""
    below_argument = name.split("/")[:-1]
    argument = path.split("/")[: -len(below_argument) - 1][-1:]
    folders = [folder for folder in argument + below_argument if not is_hive_folder(folder)]
    return [folder for folder in folders if re.search(r"\d", folder)][-_MOST_NUMBERED_FOLDERS:]
