"""The JSON in the footers of ``results/`` and ``rejects/``, kept in one file.

It is only a cache. The listing says which files there are, and an entry counts only while its file
has the same size and version. A cache that cannot be read, or whose hash is wrong, is empty.

On S3 it also shows which files something else has overwritten, as their ETags have changed.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import pyarrow as pa

from ..storage import Stamp, storage_for
from ..storage.base import WORK_FOLDER, Receipt
from ..storage.checksum import Digest

CACHE_FILE = f"{WORK_FOLDER}/footers.cache"
"""A line with a hash, and then JSON that is compressed with zstd."""

_LAYOUT = 2
"""The hash's seed. Raise it when the layout changes, so that each release ignores the other's."""


class _Footer(NamedTuple):
    size: int
    version: str
    record: str
    was_overwritten: bool = False
    """Whether this version took the place of another on S3, with no receipt from divsub."""


class FooterCache:
    """The footers of one output, by their files' paths."""

    def __init__(self, output: str, footers: dict[str, _Footer]) -> None:
        self._output = output
        self._footers = footers
        self._has_changed = False

    @classmethod
    def read(cls, output: str) -> "FooterCache":
        saved = {}
        with suppress(Exception):
            heading, _, packed = storage_for(output).read(f"{output}/{CACHE_FILE}").partition(b"\n")
            if heading == _hash(packed):
                saved = json.loads(pa.input_stream(pa.py_buffer(packed), compression="zstd").read())
        return cls(output, {f"{output}/{name}": _Footer(*fields) for name, fields in saved.items()})

    def look_up(self, folder: str, stamps: dict[str, Stamp]) -> dict[str, str]:
        """Return the records that hold for a folder's files, and forget those that are gone."""
        records = {}
        for path, footer in list(self._footers.items()):
            stamp = stamps.get(path)
            if stamp and (stamp.size, stamp.version) == (footer.size, footer.version):
                records[path] = footer.record
            elif not stamp and path.startswith(f"{folder}/"):
                del self._footers[path]
                self._has_changed = True
        return records

    def put(
        self, path: str, size: int, version: str, record: str, *, has_receipt: bool = False
    ) -> None:
        was_overwritten = not has_receipt and path in self._footers and storage_for(path).is_remote
        self._footers[path] = _Footer(size, version, record, was_overwritten)
        self._has_changed = True

    def was_overwritten(self, path: str) -> bool:
        return path in self._footers and self._footers[path].was_overwritten

    def save(self) -> None:
        """Write the cache if it has changed. If that fails, the next run only takes longer."""
        if not self._has_changed:
            return
        self._has_changed = False
        output = self._output
        by_name = {path.removeprefix(f"{output}/"): each for path, each in self._footers.items()}
        packed = pa.compress(json.dumps(by_name).encode(), "zstd", asbytes=True)
        path = f"{output}/{CACHE_FILE}"
        with suppress(Exception), storage_for(output).draft(path, output) as draft:
            draft.write(_hash(packed) + b"\n" + packed)
            draft.publish()


def _hash(packed: bytes) -> bytes:
    return Digest(packed, seed=_LAYOUT).hexdigest().encode()


_kept: dict[str, FooterCache] = {}
"""The caches of the outputs that this process has locked."""


@contextmanager
def keeping_footers(output: str) -> Iterator[None]:
    """Collect the footers that are read or written, and save them. Only the lock's holder may."""
    cache = _kept[output] = FooterCache.read(output)
    try:
        yield
    finally:
        _kept.pop(output, None)
    cache.save()


def footer_cache(output: str) -> FooterCache:
    """Return an output's cache. Outside `keeping_footers`, changes to it are not saved."""
    return _kept.get(output) or FooterCache.read(output)


def note_published(output: str, path: str, receipt: Receipt | None, record: bytes) -> None:
    """Spare the next run a request for a footer that this process has just written.

    Local files have no receipt, and Dask workers have no cache. The next run reads those footers.
    """
    if receipt and output in _kept:
        _kept[output].put(path, receipt.size, receipt.version, record.decode(), has_receipt=True)
