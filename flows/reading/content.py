"""An input's content: decompressed, and hashed as it is read."""

import bz2
import io
import lzma
import re
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import count
from posixpath import basename
from threading import Event
from typing import Any, BinaryIO, cast

import pyarrow as pa

from solver.progress import Progress, silent
from solver.threads import in_order, in_pieces, thread_count

from ..errors import FileError, first_few
from ..settings.formats import is_delivery
from ..storage import storage_for
from ..storage.checksum import Digest
from .streams import gzip_decompressor, open_streams

_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b\x08": partial(open_streams, gzip_decompressor),
    rb"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
    rb"[\x50-\x5f]\x2a\x4d\x18": partial(pa.CompressedInputStream, compression="zstd"),
    rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)": partial(open_streams, bz2.BZ2Decompressor),
    rb"\xfd7zXZ\0": partial(open_streams, lzma.LZMADecompressor),
}
"""The decompressor for a file's first bytes. The name is not used, because it may be wrong."""
_SIGNS = re.compile(b"|".join(b"(%s)" % sign for sign in _DECOMPRESSORS))

_NO_MEMBER = re.compile(r"(^|/)(\.[^./]|__MACOSX)|/$")
"""Matches the folders and hidden files of an archive."""

_DEFLATE64 = 9
"""The method with which Windows zips large files."""

_START_BYTES = 512
_PIECE_BYTES = 1 << 20
_READ_BY_A_THREAD = 4 << 20
_PIECES_AHEAD = 4
_SHORT_STEP = 1 << 16
_READ_AT_ONCE = 1 << 20
"""A file up to this size is fetched whole, in one request."""


def _decompressor(start: bytes) -> Callable[[BinaryIO], Any] | None:
    sign = _SIGNS.match(start)
    return list(_DECOMPRESSORS.values())[sign.lastindex - 1] if sign and sign.lastindex else None


class _ReadAhead(io.RawIOBase):
    """A stream that a thread of its own decompresses, while the others work on what came before."""

    def __init__(self, stream: BinaryIO) -> None:
        self._pieces = in_order(
            lambda _: stream.read(_PIECE_BYTES),
            count(),
            threads=1,
            is_full=lambda started: len(started) >= _PIECES_AHEAD,
            stop=Event(),
        )
        self._piece = io.BytesIO()

    def readinto(self, buffer: Any) -> int:
        if size := self._piece.readinto(buffer):
            return size
        self._piece = io.BytesIO(next(self._pieces))
        return self._piece.readinto(buffer)

    def close(self) -> None:
        self._pieces.close()


class _Hashing(io.RawIOBase):
    """A stream that hashes its first `size` bytes, as far as they are read in order."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._position = 0
        self.digest = Digest()
        self.size = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self._advance(data)
        return data

    def readinto(self, buffer: Any) -> int:
        size = cast(io.RawIOBase, self._stream).readinto(buffer) or 0
        self._advance(buffer[:size])
        return size

    def _advance(self, data: bytes) -> None:
        if self._position == self.size:
            self.digest.update(data)
            self.size += len(data)
        self._position += len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move. A short step past the hashed bytes is read, so that the hash can go on."""
        target = self._stream.seek(offset, whence)
        if 0 < target - self.size <= _SHORT_STEP:
            self._position = self._stream.seek(self.size)
            self.read(target - self.size)
        self._position = self._stream.seek(target)
        return target

    def tell(self) -> int:
        return self._position

    def resume(self) -> None:
        """Go back to the end of the hashed bytes."""
        if self._position != self.size:
            self.seek(self.size)


class Content(ExitStack):
    """The decompressed bytes of a file. Closing it closes the streams that were opened on it."""

    def __init__(self, path: str, name: str, size: int, progress: Progress = silent) -> None:
        """``size`` is the size on disk. ``progress`` is told of each of those bytes once."""
        super().__init__()
        self.name = basename(name)
        """The file's name or, once `start` has been read, that of the file inside an archive."""
        self._path = path
        self._stored_size = size
        self._progress = progress
        self._position = 0
        self._hashing: list[_Hashing] = []

    @cached_property
    def _whole(self) -> bytes:
        return storage_for(self._path).read(self._path)

    def _open_stored(self, *, sequential: bool = False) -> BinaryIO:
        if self._stored_size <= _READ_AT_ONCE:
            self._file: BinaryIO = io.BytesIO(self._whole)
        else:
            opened = storage_for(self._path).open(self._path, sequential=sequential)
            self._file = self.enter_context(opened)
        return self._file

    @cached_property
    def decompressor(self) -> Callable[[BinaryIO], Any] | None:
        by_name = self._only_member if self.name.lower().endswith(".zip") else None
        return _decompressor(self._open_stored().read(_START_BYTES)) or by_name

    @cached_property
    def start(self) -> bytes:
        """The first bytes."""
        start: bytes = self.open().read(_START_BYTES)
        if _decompressor(start):
            raise FileError("it is compressed twice; decompress it once")
        return start

    def open(self, *, sequential: bool = False) -> Any:
        """Return a new stream. Only that of a file that is not compressed can seek."""
        decompress = self.decompressor
        file = self._open_stored(sequential=sequential)
        if not decompress:
            return file
        stream = self.enter_context(decompress(file))
        if sequential and self._stored_size > _READ_AT_ONCE and thread_count() > 1:
            return self.enter_context(_ReadAhead(stream))
        return stream

    def open_hashing(self, *, sequential: bool = True) -> Any:
        """Return a new stream, whose bytes `fingerprint` then need not read again."""
        self._hashing.append(_Hashing(self.open(sequential=sequential)))
        return self._hashing[-1]

    def _only_member(self, file: BinaryIO) -> Any:
        archive = zipfile.ZipFile(file)
        files = [entry for entry in archive.infolist() if not _NO_MEMBER.search(entry.filename)]
        data = [member for member in files if is_delivery(basename(member.filename))] or files
        if len(data) != 1:
            names = first_few([member.filename for member in data], 5)
            raise FileError(f"it is an archive of {len(data)} data files ({names}); extract it")
        if data[0].flag_bits & 1:
            raise FileError("it is protected by a password; extract it")
        self.name = basename(data[0].filename)
        try:
            return archive.open(data[0])
        except NotImplementedError:
            method = "Deflate64" if data[0].compress_type == _DEFLATE64 else "an unusual method"
            raise FileError(
                f"it is a zip archive that is compressed with {method}, which divsub cannot read; "
                "extract it"
            ) from None

    def report_progress(self) -> None:
        position = max(self._file.tell(), self._position)
        self._progress(position - self._position)
        self._position = position

    def fingerprint(self) -> tuple[str, int]:
        """Return the content's hash and its size."""
        stream = max(self._hashing or [self.open_hashing()], key=lambda stream: stream.size)
        is_plain_file = not (self.decompressor or storage_for(self._path).is_remote)
        if is_plain_file and self._stored_size - stream.size > _READ_AT_ONCE:
            return self._hash_on_all_cores(stream.digest.copy(), stream.size)
        stream.resume()
        while stream.read(_PIECE_BYTES):
            self.report_progress()
        return stream.digest.hexdigest(), stream.size

    def _hash_on_all_cores(self, digest: Digest, hashed: int) -> tuple[str, int]:
        """Hash the rest of a local file. Reading takes far longer, so threads share that."""
        file = self._open_stored()
        end = file.seek(0, io.SEEK_END)
        file.seek(hashed)

        def read(start: int, stop: int) -> bytes:
            with storage_for(self._path).open(self._path) as own_file:
                own_file.seek(start)
                return own_file.read(stop - start)

        for piece in in_pieces(read, [*range(hashed, end, _READ_BY_A_THREAD), end]):
            digest.update(piece)
            file.seek(len(piece), io.SEEK_CUR)
            self.report_progress()
        return digest.hexdigest(), file.tell()
