"""Local folders and S3. `storage_for` returns the one that holds a path."""

import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar

from ..errors import UsageError
from .base import Stamp, Storage

_Item = TypeVar("_Item")
_T = TypeVar("_T")

__all__ = [
    "Stamp",
    "Storage",
    "as_typed",
    "location",
    "map_concurrently_if_remote",
    "storage_for",
    "write_file",
]

_REQUESTS_AT_ONCE = 16


def location(path: str | os.PathLike[str]) -> str:
    """Return a path or an S3 URL as text, or refuse it."""
    text = os.fspath(path)
    if not text:
        raise UsageError("a path is empty; check for a shell variable that is not set")
    if url := re.match(r"(\w+)://([^/]*)", text):
        # These messages do not quote the URL, because it may hold a secret.
        if url[1] != "s3":
            raise UsageError(f"{url[1]}:// is not supported; give a path or an s3:// URL")
        if not re.fullmatch(r"[\w.-]+", url[2]) or re.search(r"(?i)[?&](x-amz-|sig)", text):
            raise UsageError(
                "an S3 URL is s3://BUCKET/KEY; credentials go in the usual AWS settings"
            )
    return text


def storage_for(location: str) -> Storage:
    """Return the storage that holds a path or an ``s3://`` URL."""
    if location.startswith("s3://"):
        from .s3 import S3Storage  # imported late: it takes half a second

        return S3Storage()
    return _local_storage()


@cache
def _local_storage() -> Storage:
    from .local import LocalStorage  # imported late: it fails on Windows

    return LocalStorage()


def as_typed(path: str) -> str:
    """Return an absolute path or a URL, with no link followed."""
    storage = storage_for(path)
    return (
        storage.absolute(path) if storage.is_remote else os.path.abspath(os.path.expanduser(path))
    )


def write_file(path: str, text: str, output: str) -> None:
    """Write a small file below ``output``, whole or not at all."""
    with storage_for(path).draft(path, output) as draft:
        draft.write(text.encode())
        draft.publish()


def map_concurrently_if_remote(
    work: Callable[[_Item], _T], items: Iterable[_Item], *locations: str
) -> list[_T]:
    """Return ``work(item)`` for each item, with several at a time if a location is remote."""
    from solver.threads import in_order  # imported late: `--help` must not wait for Numba

    is_remote = any(storage_for(location).is_remote for location in locations)
    return list(in_order(work, items, _REQUESTS_AT_ONCE if is_remote else 1))
