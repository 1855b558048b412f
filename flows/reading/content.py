"""An input's content: decompressed, and hashed as it is read."""

import bz2
import io
import lzma
import re
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from posixpath import basename
from typing import Any, BinaryIO, cast

import pyarrow as pa

from solver.progress import Progress, silent
from solver.threads import in_pieces

from ..errors import FileError, first_few
from ..settings.formats import is_delivery
from ..storage import storage_for
from ..storage.checksum import Digest

_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b\x08": partial(pa.CompressedInputStream, compression="gzip"),
    rb"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
    rb"[\x50-\x5f]\x2a\x4d\x18": partial(pa.CompressedInputStream, compression="zstd"),
    rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)": bz2.BZ2File,
    rb"\xfd7zXZ\0": lzma.LZMAFile,
}
"""The decompressor for a file's first bytes. The name is not used, because it may be wrong."""
_SIGNS = re.compile(b"|".join(b"(%s)" % sign for sign in _DECOMPRESSORS))

_NO_MEMBER = re.compile(r"(^|/)(\.[^./]|__MACOSX)|/$")
"""Matches the folders and hidden files of an archive."""

_DEFLATE64 = 9
"""The method with which Windows zips large files."""

_START_BYTES = 512
_HASHED_AT_A_TIME = 1 << 20
_READ_BY_A_THREAD = 4 << 20
_READ_AT_ONCE = 1 << 20
"""A file up to this size is fetched whole, in one request."""


def _decompressor(start: bytes) -> Callable[[BinaryIO], Any] | None:
    sign = _SIGNS.match(start)
    return list(_DECOMPRESSORS.values())[sign.lastindex - 1] if sign and sign.lastindex else None


class _Hashing(io.RawIOBase):
    """A stream that hashes the bytes as they are read."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.digest = Digest()
        self.size = 0

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self.digest.update(data)
        self.size += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        count = cast(io.RawIOBase, self._stream).readinto(buffer) or 0
        self.digest.update(buffer[:count])
        self.size += count
        return count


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
        return self.enter_context(decompress(file)) if decompress else file

    def open_hashing(self) -> Any:
        """Return a new stream, whose bytes `fingerprint` then need not read again."""
        self._hashing.append(_Hashing(self.open(sequential=True)))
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
        is_plain_file = not (self.decompressor or storage_for(self._path).is_remote)
        if is_plain_file and not self._hashing and self._stored_size > _READ_AT_ONCE:
            return self._hash_on_all_cores()
        stream = max(self._hashing or [self.open_hashing()], key=lambda stream: stream.size)
        while stream.read(_HASHED_AT_A_TIME):
            self.report_progress()
        return stream.digest.hexdigest(), stream.size

    def _hash_on_all_cores(self) -> tuple[str, int]:
        """Hash a local file. Reading takes far longer than hashing, so threads share that."""
        file = self._open_stored()
        end = file.seek(0, io.SEEK_END)
        file.seek(0)

        def read(start: int, stop: int) -> bytes:
            with storage_for(self._path).open(self._path) as own_file:
                own_file.seek(start)
                return own_file.read(stop - start)

        digest = Digest()
        for piece in in_pieces(read, [*range(0, end, _READ_BY_A_THREAD), end]):
            digest.update(piece)
            file.seek(len(piece), io.SEEK_CUR)
            self.report_progress()
        return digest.hexdigest(), file.tell()
