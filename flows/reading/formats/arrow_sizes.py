"""What the batches of an Arrow IPC file unpack to, found without unpacking them.

PyArrow reads a batch whole and has no limit to set, so this reads the sizes from the metadata.
The numbers of its fields come from the format's ``Message.fbs`` and ``File.fbs``.
"""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

_DICTIONARIES = 2
_BATCHES = 3  # of a Footer
_KIND = 1
_HEADER = 2
_BODY_LENGTH = 3  # of a Message
_DATA = 1  # of a DictionaryBatch
_BUFFERS = 2
_COMPRESSION = 3  # of a RecordBatch
_DICTIONARY_BATCH = 2
_RECORD_BATCH = 3  # the kinds of Message


def batch_sizes(file: BinaryIO, *, has_footer: bool) -> Iterator[int]:
    """Yield the bytes of each batch, up to any damage, which is left for the reader to name."""
    end = file.seek(0, io.SEEK_END)
    with suppress(struct.error, EOFError):
        if has_footer:
            length = _number(file, end - 10, "<I", end)
            footer = _Table.root(_read(file, end - 10 - length, length, end))
            for field in (_DICTIONARIES, _BATCHES):
                yield from (_message(file, at, end)[0] for (at,) in footer.structs(field, "<q16x"))
        else:
            at = 0
            while at < end:
                size, at = _message(file, at, end)
                yield size


def _message(file: BinaryIO, at: int, end: int) -> tuple[int, int]:
    """Return the unpacked size of the message at ``at``, and where it ends."""
    at += 4 * (_number(file, at, "<i", end) == -1)  # a marker that the oldest files lack
    length = _number(file, at, "<I", end)
    message = _Table.root(_read(file, at + 4, length, end))
    body = at + 4 + length
    size = stored = message.number(_BODY_LENGTH, "<Q")
    kind = message.number(_KIND, "B")
    batch = message.child(_HEADER)
    batch = batch.child(_DATA) if kind == _DICTIONARY_BATCH else batch
    if kind in (_DICTIONARY_BATCH, _RECORD_BATCH) and batch.place(_COMPRESSION):
        # A packed buffer starts with its unpacked size, or with -1 if packing did not pay.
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


class _Table(NamedTuple):
    """A table in a FlatBuffer."""

    data: bytes
    at: int

    @classmethod
    def root(cls, data: bytes) -> "_Table":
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

    def child(self, field: int) -> "_Table":
        return _Table(self.data, self.place(field) + self.number(field, "<I"))

    def structs(self, field: int, form: str) -> Iterator[tuple[int, ...]]:
        at = self.child(field).at
        size = at and self._unpack("<I", at) * struct.calcsize(form)
        return struct.iter_unpack(form, self.data[at + 4 : at + 4 + size])
