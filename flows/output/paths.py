"""The names of results and rejects.

A name ends in a *key*, the hash of the input's resolved path. That alone keeps two inputs apart and
finds an input's result again, even a damaged one, with no manifest to keep in step.
"""

import os
import re
from collections.abc import Container
from posixpath import basename, dirname

import xxhash

from ..stages.discover import Source

OURS = re.compile(r"(?s)(?:.*/)?(?P<stem>[^/]*)\.(?P<key>[0-9a-f]{16})\.parquet")

_HIVE_FOLDER = re.compile(r"\w[\w .-]*=.*")


def key_of(path: str) -> str:
    """Return 16 hex digits that stand for a resolved path."""
    return xxhash.xxh3_64_hexdigest(os.fsencode(path))


def stem_of(source: Source) -> str:
    """Return what comes before the key."""
    return _plain(basename(source.name).replace("=", "_").replace("%", "_"))


def hive_folders(path: str) -> list[str]:
    """Return the ``key=value`` folders above ``path``."""
    return list(filter(_HIVE_FOLDER.fullmatch, dirname(path).split("/")))


def path_for(source: Source, columns: Container[str]) -> str:
    """Mirror the input's folders, with every ``key=value`` one from above them too."""
    folders = []
    for name in filter(None, [*hive_folders(f"{source.root}/"), *source.name.split("/")[:-1]]):
        key, equals, value = _plain(name).partition("=")
        if equals and key.casefold() in columns:  # readers would let it overwrite the column
            key += "_input"
        # Spark calls its folders x.parquet, which a glob would take for files.
        folders.append(re.sub(r"\.(parquet)$", r"_\1", key + equals + value))
    return "/".join([*folders, f"{stem_of(source)}.{key_of(source.path)}.parquet"])


def _plain(name: str) -> str:
    """Return a name that no reader will hide, expand as a glob or fail to open."""
    name = re.sub(r"[][*?{}\\:#]", "_", "".join(c if c.isprintable() else "_" for c in name))
    return name.lstrip("._").encode()[:200].decode(errors="ignore") or "unnamed"
