"""The one hash: of inputs, to know them again, and of outputs, to see damage."""

from typing import BinaryIO

from xxhash import xxh3_128 as Digest

__all__ = ["Digest", "checksum"]


def checksum(file: BinaryIO, size: int) -> str:
    """Return the hash of the next ``size`` bytes."""
    digest = Digest()
    while size and (block := file.read(min(size, 1 << 20))):
        digest.update(block)
        size -= len(block)
    return digest.hexdigest()
