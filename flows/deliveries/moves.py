"""Tell a delivery that has moved from a new one with equal content.

An input has moved if it has a result's content, that content is gone from the old path, it lies
in the same ``key=value`` folders, and it keeps either the modification time or the name.

For example, ``new/a.csv`` keeps its name as ``done/2027/a_ok.csv``: a suffix and more folders may
be added. Folders with digits must stay, so ``03-01/data.csv`` and ``03-02/data.csv`` are two days.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations
from posixpath import basename
from typing import NamedTuple

from ..settings.formats import stem
from .facts import Input, StoredResult
from .paths import hive_folders, is_hive_folder

_MOST_NUMBERED_FOLDERS = 8
"""Only this many innermost folders with digits are compared, as each subset is looked up."""


class _Name(NamedTuple):
    stem: str
    numbered_folders: tuple[str, ...]


class _Trace(NamedTuple):
    """What an old path and a new one have in common after a move. None means "not kept"."""

    fingerprint: str | None
    partitions: tuple[str, ...]
    modified: int | None
    name: _Name | None


def find_moves(inputs: list[Input], results: list[StoredResult]) -> dict[Input, StoredResult]:
    """Pair inputs with the results that they had under another path."""
    index: dict[_Trace, list[StoredResult]] = defaultdict(list)
    for result in results:
        if result.content_is_gone:
            for trace in _old_traces(result):
                index[trace].append(result)
    contents = {trace.fingerprint for trace in index}
    inputs = [file for file in inputs if file.fingerprint in contents]

    moves: dict[Input, StoredResult] = {}
    taken = set()
    # The best evidence goes first, for all inputs, so that equal files do not swap results.
    for new_traces in _EVIDENCE:
        for file in inputs:
            for trace in new_traces(file):
                candidates = index.get(trace, [])
                while candidates and file not in moves:
                    result = candidates.pop()
                    if result not in taken:
                        moves[file] = result
                        taken.add(result)
    return moves


def _old_traces(result: StoredResult) -> Iterator[_Trace]:
    provenance = result.provenance
    times = {provenance.modified, result.last_modified or provenance.modified}
    times |= {time // 10**9 * 10**9 for time in times}  # tar and some file systems keep seconds
    name = _Name(
        stem(basename(provenance.name)), _numbered_folders(provenance.source, provenance.name)
    )
    partitions = hive_folders(provenance.source)
    yield _Trace(provenance.fingerprint, partitions, None, name)
    for time in times:
        yield _Trace(provenance.fingerprint, partitions, time, name)
        yield _Trace(provenance.fingerprint, partitions, time, None)


def _by_time(file: Input) -> Iterator[_Trace]:
    if file.modified is not None:
        yield _Trace(file.fingerprint, hive_folders(file.path), file.modified, None)


def _by_name(file: Input) -> Iterator[_Trace]:
    """Yield each name that the input may have had, the most similar first."""
    new_stem = stem(basename(file.source.name))
    suffixes = [match.start() for match in re.finditer(r"[\W_]", new_stem) if match.start()]
    folders = _numbered_folders(file.path, file.source.name)
    partitions = hive_folders(file.path)
    for length in (len(new_stem), *reversed(suffixes)):
        for count in range(len(folders), -1, -1):
            for kept in combinations(folders, count):
                yield _Trace(file.fingerprint, partitions, None, _Name(new_stem[:length], kept))


def _by_both(file: Input) -> Iterator[_Trace]:
    if file.modified is not None:
        yield from (trace._replace(modified=file.modified) for trace in _by_name(file))


_EVIDENCE: list[Callable[[Input], Iterator[_Trace]]] = [_by_both, _by_time, _by_name]


def _numbered_folders(path: str, name: str) -> tuple[str, ...]:
    """Return the folders with a digit, from the argument's own name down to the file."""
    below_argument = name.split("/")[:-1]
    argument = path.split("/")[: -len(below_argument) - 1][-1:]
    folders = [folder for folder in (*argument, *below_argument) if not is_hive_folder(folder)]
    return tuple(folder for folder in folders if re.search(r"\d", folder))[-_MOST_NUMBERED_FOLDERS:]
