"""Decompress gzip, bzip2 and xz, whose files may hold several streams, one after another.

The usual readers take a damaged later stream for padding or for trailing garbage. They then drop
its rows without an error, so here every byte must belong to a stream.
"""

import io
from collections.abc import Callable
from typing import Any, BinaryIO

from zlib_ng import zlib_ng  # which is quicker than Python's zlib and PyArrow's

from ..errors import FileError

_READ_BYTES = 1 << 17


def gzip_decompressor() -> Any:
    return zlib_ng.decompressobj(wbits=31)


def open_streams(new_decompressor: Callable[[], Any], file: BinaryIO) -> BinaryIO:
    """Return the decompressed bytes of all streams in a file."""
    return io.BufferedReader(_Streams(new_decompressor, file))


class _Streams(io.RawIOBase):
    def __init__(self, new_decompressor: Callable[[], Any], file: BinaryIO) -> None:
        self._new_decompressor = new_decompressor
        self._decompressor = new_decompressor()
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            decompressor = self._decompressor
            is_at_end = False
            if decompressor.eof:
                data = decompressor.unused_data or self._file.read(_READ_BYTES)
                if not data:
                    return 0
                decompressor = self._decompressor = self._new_decompressor()
            elif getattr(decompressor, "needs_input", True):
                # zlib hands back the input that it has not used. The other two keep it.
                data = getattr(decompressor, "unconsumed_tail", b"") or self._file.read(_READ_BYTES)
                is_at_end = not data
            else:
                data = b""
            try:
                piece = decompressor.decompress(data, len(buffer))
            except Exception as error:  # each library has its own type of error
                raise FileError(
                    f"its compressed data is damaged or has other bytes after it ({error}); copy "
                    "it again, or decompress it"
                ) from None
            if piece:
                buffer[: len(piece)] = piece
                return len(piece)
            if is_at_end and not decompressor.eof:
                raise FileError("its compressed data is cut short; copy it again")
