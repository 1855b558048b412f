"""Local folders and S3 behind one interface, so that the pipeline never asks which it has."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .base import Stamp, Storage
from .local import LocalStorage

__all__ = ["Stamp", "Storage", "overlapped", "storage_for"]

_T = TypeVar("_T")
_U = TypeVar("_U")


def storage_for(location: str) -> Storage:
    """Return the storage that holds a path or an ``s3://`` URL."""
    if location.startswith("s3://"):
        from .s3 import S3Storage  # half a second that local runs need not spend

        return S3Storage()
    return LocalStorage()


def overlapped(work: Callable[[_T], _U], items: Iterable[_T], *locations: str) -> list[_U]:
    """Return ``work`` of each item, several at a time if that pays at any of ``locations``."""
    threads = max(storage_for(location).requests_at_once for location in locations)
    if threads == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
