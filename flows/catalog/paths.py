"""The paths in an output folder.

A result's name ends in a *key*, hashed from its input's resolved path. That keeps two inputs apart,
and finds a result whose footer is damaged, with no manifest to keep in step.
"""

import os
import re
from collections.abc import Container, Iterator
from functools import lru_cache
from itertools import count
from posixpath import basename, dirname, normpath, relpath
from urllib.parse import quote, unquote

import xxhash

from ..storage import storage_for
from ..storage.base import WORK_FOLDER

RESULTS = "results"
REJECTS = "rejects"
SUPERSEDED = "superseded"
SUMMARY = "summary.json"
PENDING = f"{WORK_FOLDER}/{REJECTS}"
"""Where new rejects wait until their result is committed."""
OUTPUT_ENTRIES = (RESULTS, REJECTS, SUPERSEDED, SUMMARY)

OURS = re.compile(r"(?s)(?P<before_key>.*)\.(?P<key>[0-9a-f]{16})\.parquet(\.pending)?")

_SPECIAL_TO_READERS = re.compile(r"[][*?{}\\:#]")
_HIVE_FOLDER = re.compile(r"\w[\w .-]*=.*")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_HIVE_KEY = re.compile(r"(?<![^/])\w+(?==)")


def key_of(path: str) -> str:
    """Return the hash of a resolved path, as 16 hex digits."""
    return xxhash.xxh3_64_hexdigest(os.fsencode(path))


def result_keys(path: str) -> Iterator[str]:
    """Yield the keys for an input's first result, its second under ``--append``, and so on."""
    return (key_of(f"{path}\0{number}" if number else path) for number in count())


def key_in(path: str) -> str:
    """Return the key in the name of one of our files."""
    return path.removesuffix(".pending").removesuffix(".parquet")[-16:]


def pending_path(rejects_path: str, output: str) -> str:
    """Return where rejects wait until their result is committed."""
    return f"{output}/{WORK_FOLDER}/{rejects_path.removeprefix(f'{output}/')}.pending"


def is_pending(path: str) -> bool:
    return path.endswith(".pending")


def rejects_path_of(pending: str) -> str:
    """Undo `pending_path`."""
    output, _, below = pending.rpartition(f"/{WORK_FOLDER}/")
    return f"{output}/{below.removesuffix('.pending')}"


def relative_place(source: str, output: str) -> str | None:
    """Return the input's path relative to the output folder, if `resolve_place` can undo that."""
    folder, _, name = source.rpartition("/")
    relative = _relative_folder(folder, output)
    return relative and f"{relative}/{name}".removeprefix("./")


@lru_cache(maxsize=256)
def _relative_folder(folder: str, output: str) -> str | None:
    relative = relpath(f"/{folder}", f"/{output}")
    return relative if resolve_place(relative, output) == (folder or "/") else None


def resolve_place(place: str, output: str) -> str:
    """Undo `relative_place`."""
    scheme = storage_for(output).scheme
    return scheme + normpath(f"{output.removeprefix(scheme)}/{place}")


def home_folder(path: str) -> str:
    """Return an input's folder, or the one above if that is only a partition or a date.

    >>> home_folder("/in/partner2/2027/01-02/region=EU/a.csv")
    '/in/partner2'
    """
    folder = dirname(path)
    while is_hive_folder(basename(folder)) or re.fullmatch(r"\d[\d_.:T -]*", basename(folder)):
        folder = dirname(folder)
    return folder


def is_hive_folder(name: str) -> bool:
    """Return whether a folder's name has the form ``key=value``."""
    return bool(_HIVE_FOLDER.fullmatch(name))


def hive_folders(path: str) -> tuple[str, ...]:
    """Return the ``key=value`` folders above ``path``."""
    return tuple(filter(is_hive_folder, dirname(path).split("/"))) if "=" in path else ()


def partition_values(*paths: str) -> dict[str, str | None]:
    """Return the value of each ``key=value`` folder. Inner folders and later paths win.

    >>> partition_values("/in/day=1/hour=10%3A00/a.csv")
    {'day': '1', 'hour': '10:00'}
    """
    pairs = (name.split("=", 1) for path in paths for name in hive_folders(path))
    return {
        key: None if value == _NULL_PARTITION else unquote(value, errors="backslashreplace")
        for key, value in pairs
    }


def mirrored(root: str, name: str, key: str) -> str:
    """Return the path below ``results/`` for the input ``name`` below ``root``."""
    folder, _, file = name.rpartition("/")
    stem = _plain(file.replace("=", "_").replace("%", "_"))
    return f"{_mirrored_folder(root, folder)}{stem}.{key}.parquet"


@lru_cache(maxsize=256)
def _mirrored_folder(root: str, folder: str) -> str:
    names = filter(None, [*hive_folders(f"{root}/"), *folder.split("/")])
    return "".join(f"{_plain_folder(name)}/" for name in names)


def _plain_folder(name: str) -> str:
    if is_hive_folder(name):  # readers decode the value, so `hour=10:00` comes back unchanged
        name = _SPECIAL_TO_READERS.sub(lambda char: quote(char[0]), name)
    # Spark calls its folders x.parquet, which a glob would take for files.
    return re.sub(r"\.parquet$", "_parquet", _plain(name))


def rename_clashing_partitions(path: str, columns: Container[str]) -> str:
    """Rename the ``key=value`` folders that readers would let overwrite one of ``columns``."""

    def renamed(key: re.Match[str]) -> str:
        return f"{key[0]}_input" if key[0].casefold() in columns else key[0]

    return _HIVE_KEY.sub(renamed, path)


def _plain(name: str) -> str:
    """Return a name that no reader will hide, expand as a glob or fail to open."""
    if not name.isprintable():
        name = "".join(char if char.isprintable() else "_" for char in name)
    name = _SPECIAL_TO_READERS.sub("_", name)
    return name.lstrip("._").encode()[:200].decode(errors="ignore") or "unnamed"
