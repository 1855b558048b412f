"""Local folders and S3 behind one interface, so that the pipeline never asks which it has."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from solver.threads import in_order

from .base import Stamp, Storage
from .local import LocalStorage

__all__ = ["Stamp", "Storage", "overlapped", "storage_for"]

_T = TypeVar("_T")
_U = TypeVar("_U")


def storage_for(location: str) -> Storage:
    """Return the storage that holds a path or an ``s3://`` URL."""
    if location.startswith("s3://"):
        from .s3 import S3Storage  # imported late: it takes half a second

        return S3Storage()
    return LocalStorage()


def overlapped(work: Callable[[_T], _U], items: Iterable[_T], *locations: str) -> list[_U]:
    """Return ``work(item)`` for each item, with several at a time if a location is remote."""
    threads = max(storage_for(location).requests_at_once for location in locations)
    return list(in_order(work, items, threads))
