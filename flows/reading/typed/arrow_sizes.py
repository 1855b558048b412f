"""Find the decompressed size of each batch in an Arrow IPC file, without decompressing it.

PyArrow reads a batch whole and has no limit to set, so this reads the sizes from the metadata.
The numbers of its fields come from the format's ``Message.fbs`` and ``File.fbs``.
"""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

_DICTIONARIES = 2
_BATCHES = 3  # a field of Footer
_KIND = 1
_HEADER = 2
_BODY_LENGTH = 3  # fields of Message
_DATA = 1  # a field of DictionaryBatch
_BUFFERS = 2
_COMPRESSION = 3  # fields of RecordBatch
_DICTIONARY_BATCH = 2
_RECORD_BATCH = 3  # the kinds of Message


def batch_sizes(file: BinaryIO, *, has_footer: bool) -> Iterator[int]:
    """Yield the size of each batch. Stop at any damage, which the reader will report."""
    end = file.seek(0, io.SEEK_END)
    with suppress(struct.error, EOFError):
        if has_footer:
            length = _number(file, end - 10, "<I", end)
            footer = _FlatBufferTable.root(_read(file, end - 10 - length, length, end))
            for field in (_DICTIONARIES, _BATCHES):
                yield from (_message(file, at, end)[0] for (at,) in footer.structs(field, "<q16x"))
        else:
            at = 0
            while at < end:
                size, at = _message(file, at, end)
                yield size


def _message(file: BinaryIO, at: int, end: int) -> tuple[int, int]:
    """Return the decompressed size of the message at ``at``, and where it ends."""
    at += 4 * (_number(file, at, "<i", end) == -1)  # a marker that the oldest files lack
    length = _number(file, at, "<I", end)
    message = _FlatBufferTable.root(_read(file, at + 4, length, end))
    body = at + 4 + length
    size = stored = message.number(_BODY_LENGTH, "<Q")
    kind = message.number(_KIND, "B")
    batch = message.child(_HEADER)
    batch = batch.child(_DATA) if kind == _DICTIONARY_BATCH else batch
    if kind in (_DICTIONARY_BATCH, _RECORD_BATCH) and batch.place(_COMPRESSION):
        # A compressed buffer starts with its decompressed size, or with -1 if it is stored as it
        # is.
        buffers = batch.structs(_BUFFERS, "<qq")
        size = sum(max(_number(file, body + start, "<q", end), n) for start, n in buffers if n)
    return size, body + stored


def _read(file: BinaryIO, at: int, count: int, end: int) -> bytes:
    if not 0 <= at <= end - count:
        raise EOFError
    file.seek(at)
    return file.read(count)


def _number(file: BinaryIO, at: int, form: str, end: int) -> int:
    return int(struct.unpack(form, _read(file, at, struct.calcsize(form), end))[0])


class _FlatBufferTable(NamedTuple):
    """A table in a FlatBuffer."""

    data: bytes
    at: int

    @classmethod
    def root(cls, data: bytes) -> "_FlatBufferTable":
        return cls(data, *struct.unpack_from("<I", data))

    def _unpack(self, form: str, at: int) -> int:
        return int(struct.unpack_from(form, self.data, at)[0])

    def place(self, field: int) -> int:
        """Return where a field is, or 0 if it is absent."""
        index = self.at - self._unpack("<i", self.at)
        slot = 4 + 2 * field
        offset = self._unpack("<H", index + slot) if slot < self._unpack("<H", index) else 0
        return offset and self.at + offset

    def number(self, field: int, form: str) -> int:
        return self.place(field) and self._unpack(form, self.place(field))

    def child(self, field: int) -> "_FlatBufferTable":
        return _FlatBufferTable(self.data, self.place(field) + self.number(field, "<I"))

    def structs(self, field: int, form: str) -> Iterator[tuple[int, ...]]:
        at = self.child(field).at
        size = at and self._unpack("<I", at) * struct.calcsize(form)
        return struct.iter_unpack(form, self.data[at + 4 : at + 4 + size])
