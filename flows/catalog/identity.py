"""The keys by which two results, or a result and a file, count as the same delivery.

Equal content is never enough, as a partner may send the same rows twice. From the surest down:

- `load_keys` are recorded. The results come from one load, and were moved or solved again since.
- `file_keys` also join two loads of one file, as after ``forget``. They go by the file's time.
- A `Trace` joins a result and a file that has another path. It goes by the time or the name.

`place_keys` say only that two results have shared a path, so that one may correct the other.
"""

import re
from collections.abc import Hashable, Iterator
from itertools import combinations, product
from posixpath import basename
from typing import NamedTuple

from ..settings.formats import stem, without_compression
from .paths import hive_folders, is_hive_folder, key_of
from .provenance import Provenance

_MOST_NUMBERED_FOLDERS = 8
"""Only this many innermost folders with digits are compared, as each subset is looked up."""


def load_keys(provenance: Provenance) -> set[Hashable]:
    """Return keys of the content, the load time, and each path that the input has had."""
    return {(provenance.fingerprint, provenance.loaded_at, key) for key in provenance.path_keys}


def file_keys(provenance: Provenance) -> Iterator[Hashable]:
    """Yield `load_keys`, and then keys that have the input's time in place of the load time."""
    yield from load_keys(provenance)
    for path_key in provenance.path_keys:
        key = provenance.fingerprint, path_key, provenance.modified
        # Under --append, a file that is sent again with its old time is a further delivery.
        yield *key, provenance.version
        yield *key, provenance.sequence.get(path_key)
        if not provenance.append:
            yield key


def place_keys(provenance: Provenance, output: str) -> set[str]:
    """Return the keys of the paths that the input has had, and its `present_place_keys`."""
    as_they_are = map(key_of, provenance.input_paths(output))
    return {*provenance.path_keys, *as_they_are, *present_place_keys(provenance, output)}


def present_place_keys(provenance: Provenance, output: str) -> set[str]:
    """Return the keys of where the input is expected, without an extension such as ``.gz``."""
    return {key_of(without_compression(path)) for path in provenance.input_paths(output)}


class Trace(NamedTuple):
    """What an old path and a new one have in common after a move. None means "not kept"."""

    fingerprint: str | None
    partitions: tuple[str, ...]
    modified: int | None
    name: tuple[str, ...] | None
    """The file's stem, and then the folders with digits."""


def traces_left_by(old: Provenance, last_modified: int | None) -> Iterator[Trace]:
    """Yield each trace that a result's input may have after a move."""
    times = {old.modified, last_modified or old.modified}
    times |= {time // 10**9 * 10**9 for time in times}  # tar and some file systems keep seconds
    whole_name = (stem(basename(old.name)), *_numbered_folders(old.source, old.name))
    for time, name in product([*times, None], [whole_name, None]):
        yield Trace(old.fingerprint, hive_folders(old.source), time, name)


def earlier_names(path: str, name: str) -> Iterator[tuple[str, ...]]:
    """Yield each `Trace.name` that a file may have had, the most similar first."""
    new_stem = stem(basename(name))
    suffixes = [match.start() for match in re.finditer(r"(?<!^)[\W_]|$", new_stem)]
    folders = _numbered_folders(path, name)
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
