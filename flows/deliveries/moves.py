"""Tell a delivery that has moved from a new one with equal content.

An input has moved if it has a result's content, that content is gone from the old path, it lies
in the same ``key=value`` folders, and it keeps either the modification time or the name.

For example, ``new/a.csv`` keeps its name as ``done/2027/a_ok.csv``: a suffix and more folders may
be added. Folders with digits must stay, so ``03-01/data.csv`` and ``03-02/data.csv`` are two days.
"""

from collections import defaultdict
from collections.abc import Iterator

from ..catalog.identity import Trace, earlier_names, traces_left_by
from ..catalog.paths import hive_folders
from ..catalog.records import StoredResult
from ..storage import storage_for
from .facts import Input


def find_moves(inputs: list[Input], results: list[StoredResult]) -> dict[Input, StoredResult]:
    """Pair inputs with the results that they had under another path."""
    index = defaultdict(list)
    for result in results:
        if result.content_is_gone:
            for trace in traces_left_by(result.provenance, result.last_modified):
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


def _new_traces(file: Input, keeps_time: bool, keeps_name: bool) -> Iterator[Trace]:
    if keeps_time and storage_for(file.path).is_remote:  # there, a moved file gets a new time
        return
    time = file.stamp.modified if keeps_time else None
    for name in earlier_names(file.path, file.source.name) if keeps_name else [None]:
        yield Trace(file.fingerprint, hive_folders(file.path), time, name)
