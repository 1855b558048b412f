"""The hash that recognises an input again, and that detects damage to an output."""

from typing import BinaryIO

from xxhash import xxh3_128 as Digest

__all__ = ["Digest", "checksum"]


def checksum(file: BinaryIO, size: int) -> str:
    """Return the hash of the next ``size`` bytes."""
    digest = Digest()
    while block := file.read(min(size, 1 << 20)):
        digest.update(block)
        size -= len(block)
    return digest.hexdigest()
