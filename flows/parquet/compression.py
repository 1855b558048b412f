"""Compress pages with zstd, at the effort that each column repays.

zstd spends most of its time looking for repeats. Digits and UUIDs have hardly any, and coding
their bytes one by one makes them nearly as small in a third of the time.
"""

import sys
import threading
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MOST_GROWTH = 0.07
"""The share by which quicker settings may enlarge the columns of a file, taken together."""
_HIGHEST_PRICE = 0.2
"""A change with a higher `Trial.price` is not worth its bytes, even where there is room."""


class Effort(IntEnum):
    """Which repeats zstd looks for. Readers cannot tell the difference."""

    ALL_REPEATS = 0
    LONG_REPEATS = 1
    SOME_LONG_REPEATS = 2
    NO_REPEATS = 3


_SAVED = {Effort.LONG_REPEATS: 0.2, Effort.SOME_LONG_REPEATS: 0.35, Effort.NO_REPEATS: 0.7}
"""Roughly the share of the time that each saves. A clock would make a file's bytes vary."""

_LEVEL = zstd.CompressionParameter.compression_level
_ONLY_LONG: dict[int, int] = {
    zstd.CompressionParameter.min_match: 7,
    zstd.CompressionParameter.hash_log: 13,
}
_WITH_HUFFMAN = {1002: 1}
"""A negative level skips over bytes, and turns Huffman coding off. This turns that on again."""

_OPTIONS: dict[Effort, dict[int, int]] = {
    Effort.ALL_REPEATS: {_LEVEL: 1},
    Effort.LONG_REPEATS: {_LEVEL: 1, **_ONLY_LONG},
    Effort.SOME_LONG_REPEATS: {_LEVEL: -3, **_ONLY_LONG, **_WITH_HUFFMAN},
    Effort.NO_REPEATS: {_LEVEL: -1000, **_WITH_HUFFMAN},
}


class _Compressors(threading.local):
    """A compressor for each effort, for each thread."""

    def __init__(self) -> None:
        self.by_effort = {effort: _compressor(effort) for effort in Effort}


def _compressor(effort: Effort) -> zstd.ZstdCompressor:
    try:
        return zstd.ZstdCompressor(options=_OPTIONS[effort])
    except (ValueError, zstd.ZstdError):  # zstd calls `_WITH_HUFFMAN` experimental
        return zstd.ZstdCompressor(options=_OPTIONS[Effort.LONG_REPEATS])


_compressors = _Compressors()


def compress(page: bytes | memoryview, effort: Effort) -> bytes:
    """Return a page as one zstd frame."""
    return _compressors.by_effort[effort].compress(page, zstd.ZstdCompressor.FLUSH_FRAME)


class Trial(NamedTuple):
    """The bytes that a row of one column takes, in a sample."""

    uncompressed: float
    compressed: dict[Effort, float]

    @classmethod
    def of(cls, page: bytes | memoryview, rows: int) -> "Trial":
        sizes = {effort: len(compress(page, effort)) / rows for effort in Effort}
        return cls(len(page) / rows, sizes)

    def price(self, lower: Effort) -> float:
        """Return the bytes that a lower effort adds to the smallest size, for the time it saves."""
        growth = self.compressed[lower] - min(self.compressed.values())
        return growth / (_SAVED[lower] * self.uncompressed)


def choose_efforts(trials: Mapping[int, Trial], other_bytes: float = 0) -> dict[int, Effort]:
    """Lower the effort of one column after another, while the file stays within `MOST_GROWTH`.

    The change that adds the fewest bytes for the time that it saves comes first. ``other_bytes``
    is what a row takes in the columns that have no trial.
    """
    encoded_bytes = sum(trial.compressed[Effort.ALL_REPEATS] for trial in trials.values())
    spare = MOST_GROWTH * (encoded_bytes + other_bytes)
    efforts = dict.fromkeys(trials, Effort.ALL_REPEATS)
    changes = sorted(
        (trial.price(lower), column, lower) for column, trial in trials.items() for lower in _SAVED
    )
    for price, column, lower in changes:
        sizes = trials[column].compressed
        growth = sizes[lower] - sizes[efforts[column]]
        if lower > efforts[column] and growth <= spare and price <= _HIGHEST_PRICE:
            spare -= growth
            efforts[column] = lower
    return efforts
