"""Find the decompressed size of each batch in an Arrow IPC file, without decompressing it.

PyArrow reads a batch whole and has no limit to set, so this reads the sizes from the metadata.
The numbers of its fields come from the format's ``Message.fbs`` and ``File.fbs``.
"""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

_DICTIONARIES = 2
_BATCHES = 3  # a field of Footer
_KIND = 1
_HEADER = 2
_BODY_LENGTH = 3  # fields of Message
_DATA = 1  # a field of DictionaryBatch
_BUFFERS = 2
_COMPRESSION = 3  # fields of RecordBatch
_DICTIONARY_BATCH = 2  # a kind of Message


def batch_sizes(file: BinaryIO, *, has_footer: bool) -> Iterator[int]:
    """Yield the size of each batch. Stop at any damage, which the reader will report."""
    end = file.seek(0, io.SEEK_END)

    def number(at: int, form: str) -> int:
        if not 0 <= at < end:
            raise EOFError
        file.seek(at)
        return int(struct.unpack(form, file.read(struct.calcsize(form)))[0])

    def follow(at: int) -> int:
        """Return what a FlatBuffer's offset points to."""
        return at + number(at, "<I")

    def field(table: int, index: int) -> int:
        """Return where a table's field is, or 0 if it is absent."""
        slots = table - number(table, "<i")
        slot = 4 + 2 * index
        offset = number(slots + slot, "<H") if slot < number(slots, "<H") else 0
        return offset and table + offset

    def items(table: int, index: int, size: int) -> range:
        """Return where each item of a field that is a vector is."""
        if not field(table, index):
            return range(0)
        vector = follow(field(table, index))
        return range(vector + 4, vector + 4 + size * number(vector, "<I"), size)

    def measure(at: int) -> tuple[int, int]:
        """Return the decompressed size of the message at ``at``, and where it ends."""
        if number(at, "<i") == -1:  # a marker that the oldest files lack
            at += 4
        body = at + 4 + number(at, "<I")
        message = follow(at + 4)
        if not field(message, _BODY_LENGTH):
            return 0, body
        size = stored = number(field(message, _BODY_LENGTH), "<Q")
        batch = follow(field(message, _HEADER))
        if number(field(message, _KIND), "B") == _DICTIONARY_BATCH:
            batch = follow(field(batch, _DATA))
        if stored and field(batch, _COMPRESSION):
            buffers = [
                (number(at, "<q"), number(at + 8, "<q")) for at in items(batch, _BUFFERS, 16)
            ]
            # A buffer starts with its decompressed size, or with -1 if it is stored as it is.
            size = sum(max(number(body + start, "<q"), n) for start, n in buffers if n > 0)
        return size, body + stored

    with suppress(struct.error, EOFError):
        if has_footer:
            footer = follow(end - 10 - number(end - 10, "<I"))
            for index in (_DICTIONARIES, _BATCHES):
                for start in [number(block, "<q") for block in items(footer, index, 24)]:
                    yield measure(start)[0]
        else:
            at = 0
            while True:
                size, at = measure(at)
                yield size
