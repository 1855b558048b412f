"""An input's content: unpacked, and hashed as it is read."""

import bz2
import io
import lzma
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from posixpath import basename
from typing import Any, BinaryIO

import pyarrow as pa

from solver.progress import Progress, silent

from ..errors import FileError, first_few
from ..storage import storage_for
from ..storage.checksum import Digest
from .formats import FORMATS, Format, format_of, is_delivery
from .rows import Batch, Request, Rows

_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b\x08": partial(pa.CompressedInputStream, compression="gzip"),
    rb"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
    rb"[\x50-\x5f]\x2a\x4d\x18": partial(pa.CompressedInputStream, compression="zstd"),
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.BZ2File,
    rb"\xfd7zXZ\0": lzma.LZMAFile,
}
"""By a file's first bytes, since names lie in both directions."""

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARRO": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\3\4": "xlsx",
    b"\xd0\xcf\x11\xe0": "xls",
}

_NO_MEMBER = re.compile(r"(^|/)(\.[^./]|__MACOSX)|/$")
"""Folders and hidden files, in an archive."""


class _Hashing(io.RawIOBase):
    """Passes reads on, and keeps their hash."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.digest, self.size = stream, Digest(), 0

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self.digest.update(data)
        self.size += len(data)
        return data


class Content(ExitStack):
    """What a file holds. Streams that are opened on it close with it."""

    def __init__(
        self, path: str, name: str, given_format: str | None, *, guess: bool = False
    ) -> None:
        """With ``guess``, the first bytes tell the format where the name does not."""
        super().__init__()
        self._path, self._storage = path, storage_for(path)
        self._given, self._guess = given_format, guess
        self._name = self._member = basename(name)
        """The second is of the file inside, once an archive has been opened."""
        self._unpack = self._unpacker()
        self._reported = 0
        self._files: list[BinaryIO] = []
        self._hashing: list[_Hashing] = []
        self.format: Format | None = None
        """Set by `rows`."""
        self.size = 0
        """Unpacked. Set by `fingerprints`."""

    def _unpacker(self) -> Callable[[BinaryIO], Any] | None:
        with self._storage.open(self._path) as file:
            start = file.read(10)
        by_name = self._only_member if self._name.lower().endswith(".zip") else None
        return next((u for sign, u in _UNPACKERS.items() if re.match(sign, start)), by_name)

    @property
    def is_packed(self) -> bool:
        return self._unpack is not None

    def _open(self, *, through: bool = False) -> Any:
        file: Any = self.enter_context(self._storage.open(self._path, through=through))
        self._files.append(file)
        return self.enter_context(self._unpack(file)) if self._unpack else file

    def _open_through(self) -> Any:
        return self._open(through=True)

    def _only_member(self, file: BinaryIO) -> Any:
        archive = zipfile.ZipFile(file)
        files = [each for each in archive.infolist() if not _NO_MEMBER.search(each.filename)]
        data = [member for member in files if is_delivery(basename(member.filename))] or files
        if len(data) != 1:
            names = first_few([member.filename for member in data], 5)
            raise FileError(f"it is an archive of {len(data)} data files ({names}); unpack it")
        if data[0].flag_bits & 1:
            raise FileError("it is protected by a password; unpack it")
        self._member = basename(data[0].filename)
        return archive.open(data[0])

    def _open_text(self) -> BinaryIO:
        self._hashing.append(_Hashing(self._open_through()))
        return self._hashing[-1]  # type: ignore[return-value]

    def fingerprint(self) -> str:
        """Return the content's hash. Only what no reader has read yet is read."""
        stream = max(self._hashing or [_Hashing(self._open_through())], key=lambda each: each.size)
        while stream.read(1 << 18):
            pass
        self.size = stream.size
        return stream.digest.hexdigest()

    @contextmanager
    def rows(self, request: Request, progress: Progress = silent) -> Iterator[Rows]:
        """Open the content as rows. ``progress`` is told of each stored byte once."""
        with self._open_rows(request) as rows:
            rows.batches = self._reporting(rows.batches, progress)
            yield rows

    def _reporting(self, batches: Iterator[Batch], progress: Progress) -> Iterator[Batch]:
        for batch in batches:
            position = self._files[-1].tell()
            progress(max(position - self._reported, 0))
            self._reported = max(position, self._reported)
            yield batch

    @contextmanager
    def _open_rows(self, request: Request) -> Iterator[Rows]:
        start = self._open().read(256)
        if any(re.match(sign, start) for sign in _UNPACKERS):
            raise FileError("it is packed twice; unpack it once")
        binary = _SIGNATURES.get(start[:4])
        self.format = format_of(self._member, self._given)
        if self._guess and not self.format:
            is_json = re.match(rb"(\xef\xbb\xbf)?\s*[{[]", start)
            self.format = format_of("", binary or ("json" if is_json else "csv"))
        if self.format is None:
            raise FileError(
                "its format is unknown, or is none that divsub reads; convert it, pass it over "
                f"with --exclude, or give --format {'|'.join(each.name for each in FORMATS)}"
            )
        if self.format.is_text and not start and self._name.startswith("part-"):
            # Spark writes such parts. Any other empty file is more likely a failed export.
            yield Rows(pa.schema([("n", pa.string())]), 0, iter(()), request.detected)
        elif self.format.is_text:
            if binary and b"\0" in start:
                real = "a zip archive or xlsx" if binary == "xlsx" else binary
                raise FileError(f"it is not text, but {real}; rename it, or give --format")
            open_stream = self._open_text if request.is_detecting else self._open_through
            yield self.format.read(open_stream, request)
        elif self.is_packed:  # these formats are read by jumping about
            with tempfile.NamedTemporaryFile() as copy:
                shutil.copyfileobj(self._open_text(), copy)
                copy.flush()
                yield self.format.read(lambda: self.enter_context(open(copy.name, "rb")), request)  # noqa: SIM115
        else:
            yield self.format.read(self._open, request)
