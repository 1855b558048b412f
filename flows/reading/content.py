"""An input's content: decompressed, and hashed as it is read."""

import bz2
import io
import lzma
import re
import shutil
import tempfile
import threading
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from posixpath import basename
from typing import Any, BinaryIO

import pyarrow as pa

from solver.progress import Progress, silent

from ..errors import FileError, first_few
from ..settings.formats import FORMATS, Format, format_of, is_delivery
from ..storage import storage_for
from ..storage.checksum import Digest
from .rows import Batch, Request, Rows

_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b\x08": partial(pa.CompressedInputStream, compression="gzip"),
    rb"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
    rb"[\x50-\x5f]\x2a\x4d\x18": partial(pa.CompressedInputStream, compression="zstd"),
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.BZ2File,
    rb"\xfd7zXZ\0": lzma.LZMAFile,
}
"""The decompressor for a file's first bytes. The name is not used, because it may be wrong."""

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARRO": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\3\4": "xlsx",
    b"\xd0\xcf\x11\xe0": "xls",
}

_NO_MEMBER = re.compile(r"(^|/)(\.[^./]|__MACOSX)|/$")
"""Matches the folders and hidden files of an archive."""


_START_BYTES = 256
_HASHED_AT_A_TIME = 1 << 20
_READ_AT_ONCE = 1 << 20
"""A file up to this size is fetched whole, in one request."""


def _decompressor(start: bytes) -> Callable[[BinaryIO], Any] | None:
    return next((each for sign, each in _DECOMPRESSORS.items() if re.match(sign, start)), None)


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


class Content(ExitStack):
    """The decompressed content of a file. Closing it closes the streams opened on it."""

    def __init__(
        self, path: str, name: str, given_format: str | None, size: int, *, guess: bool = False
    ) -> None:
        """``size`` is the size on disk. ``guess`` lets the first bytes decide the format."""
        super().__init__()
        self._path = path
        self._storage = storage_for(path)
        self._given = given_format
        self._guess = guess
        self._name = basename(name)
        self._member = self._name
        """The name of the file inside, once an archive has been opened."""
        self._whole = self._storage.read(path) if size <= _READ_AT_ONCE else None
        self._files: list[BinaryIO] = []
        self._hashing: list[_Hashing] = []
        self._reported = 0
        self._stored_start = self._open_stored().read(_START_BYTES)
        by_name = self._only_member if self._name.lower().endswith(".zip") else None
        self._decompress = _decompressor(self._stored_start) or by_name
        self._decompressed_start = None if self._decompress else self._stored_start
        self.size = 0
        """The decompressed size. `fingerprint` sets it."""

    @property
    def is_compressed(self) -> bool:
        return self._decompress is not None

    @property
    def is_in_memory(self) -> bool:
        return self._whole is not None

    def _start(self) -> bytes:
        """Return the first bytes of the decompressed content."""
        if self._decompressed_start is None:
            self._decompressed_start = self._open().read(_START_BYTES)
            if _decompressor(self._decompressed_start):
                raise FileError("it is compressed twice; decompress it once")
        return self._decompressed_start

    def format(self) -> Format:
        """Return the format, from ``--format`` or else from the name."""
        start = self._start()
        found = format_of(self._member, self._given)
        if self._guess and not found:
            is_json = re.match(rb"(\xef\xbb\xbf)?\s*[{[]", start)
            found = format_of("", _SIGNATURES.get(start[:4]) or ("json" if is_json else "csv"))
        if found is None:
            raise FileError(
                "its name shows no format that divsub reads. If it has one, give --format "
                f"{'|'.join(each.name for each in FORMATS)}; otherwise convert it, or skip it with "
                "--exclude"
            )
        return found

    def _open_stored(self, *, through: bool = False) -> BinaryIO:
        if self._whole is None:
            self._files.append(self.enter_context(self._storage.open(self._path, through=through)))
        else:
            self._files.append(io.BytesIO(self._whole))
        return self._files[-1]

    def _open(self, *, through: bool = False) -> Any:
        file = self._open_stored(through=through)
        return self.enter_context(self._decompress(file)) if self._decompress else file

    def _open_through(self) -> Any:
        return self._open(through=True)

    def _only_member(self, file: BinaryIO) -> Any:
        archive = zipfile.ZipFile(file)
        files = [each for each in archive.infolist() if not _NO_MEMBER.search(each.filename)]
        data = [member for member in files if is_delivery(basename(member.filename))] or files
        if len(data) != 1:
            names = first_few([member.filename for member in data], 5)
            raise FileError(f"it is an archive of {len(data)} data files ({names}); extract it")
        if data[0].flag_bits & 1:
            raise FileError("it is protected by a password; extract it")
        self._member = basename(data[0].filename)
        return archive.open(data[0])

    def _open_hashing(self) -> BinaryIO:
        self._hashing.append(_Hashing(self._open_through()))
        return self._hashing[-1]  # type: ignore[return-value]

    @contextmanager
    def hashing_in_background(self) -> Iterator[None]:
        """Hash the content on another thread, so that `fingerprint` has nothing left to read."""
        stream = _Hashing(self.enter_context(self._storage.open(self._path, through=True)))
        self._hashing.append(stream)
        stopped = threading.Event()

        def read_all() -> None:
            while not stopped.is_set() and stream.read(_HASHED_AT_A_TIME):
                pass

        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(read_all)
            try:
                yield
                reading.result()
            finally:
                stopped.set()

    def fingerprint(self) -> str:
        """Return the content's hash, reading only the bytes that have not been hashed yet."""
        stream = max(self._hashing or [_Hashing(self._open_through())], key=lambda each: each.size)
        while stream.read(_HASHED_AT_A_TIME):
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
        start = self._start()
        kind = self.format()
        read = import_module(f".{kind.module}", __package__).read  # its libraries load only now
        binary = _SIGNATURES.get(start[:4])
        if kind.is_text and not start and self._name.startswith("part-"):
            # Spark writes empty part files. Any other empty file is more likely a failed export.
            yield Rows(pa.schema([("n", pa.string())]), 0, iter(()), lambda: 0, request.detected)
        elif kind.is_text:
            if binary and b"\0" in start:
                real = "a zip archive or xlsx" if binary == "xlsx" else binary
                raise FileError(f"it is not text, but {real}; rename it, or give --format")
            open_stream = self._open_hashing if request.is_detecting else self._open_through
            yield read(open_stream, request)
        elif self.is_compressed:  # these formats are not read from start to end
            with tempfile.NamedTemporaryFile() as copy:
                shutil.copyfileobj(self._open_hashing(), copy)
                copy.flush()
                yield read(lambda: self.enter_context(open(copy.name, "rb")), request)  # noqa: SIM115
        else:
            yield read(self._open, request)
