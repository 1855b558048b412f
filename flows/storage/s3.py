"""`Storage` on S3. Credentials, region and endpoint come from the usual AWS settings."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, Literal, cast

import s3fs

from .base import Draft, Entry, Stamp, folders_between
from .retry import with_retries

_SCHEME = "s3://"


class S3Storage:
    checks_content = True
    moves_keep_times = False

    def __init__(self) -> None:
        # A listing kept from an earlier run would hide new objects.
        self._s3 = s3fs.S3FileSystem(use_listings_cache=False)

    def absolute(self, path: str) -> str:
        return path.rstrip("/")

    def resolve(self, path: str) -> str:
        return self.absolute(path)

    def kind(self, path: str) -> Literal["file", "folder"] | None:
        try:
            return "file" if self._s3.info(path)["type"] == "file" else "folder"
        except FileNotFoundError:
            return None

    def may_fill(self, folder: str) -> bool:
        # A bucket has no empty folders, so a prefix that holds nothing is no mistake.
        return bool(self.kind(folder) or self.kind("/".join(folder.split("/")[:3])))

    def glob(self, pattern: str) -> list[str]:
        return [_SCHEME + path for path in self._s3.glob(pattern)]

    def walk(self, path: str, skip: Callable[[str], bool]) -> Iterator[Entry]:
        for key, details in self._s3.find(path, detail=True).items():
            url = _SCHEME + key
            if not key.endswith("/") and not any(map(skip, folders_between(path, url))):
                yield Entry(url, details["size"])

    def stamp(self, path: str) -> Stamp:
        details = self._s3.info(path)
        modified = int(details["LastModified"].timestamp()) * 10**9
        return Stamp(details["size"], modified, details["ETag"].strip('"'))

    def fingerprint(self, path: str, stamp: Stamp) -> str:
        return stamp.version

    def open(self, path: str) -> BinaryIO:
        return cast(BinaryIO, self._s3.open(path, "rb", block_size=2 << 20))

    @contextmanager
    def draft(self, path: str, output: str) -> Iterator[Draft]:
        # An upload is invisible until its last request, which `close` sends.
        file = self._s3.open(path, "wb", block_size=16 << 20)
        try:
            yield Draft(file, file.close)
        finally:
            if not file.closed or file.buffer is not None:
                file.closed = True  # or collecting it would publish it
                with suppress(Exception):
                    file.discard()

    def move(self, path: str, to: str) -> None:
        self._s3.cp_file(path, to)
        self.remove(path)

    def remove(self, path: str) -> None:
        self._s3.rm_file(path)

    @contextmanager
    def claim(self, output: str, on_wait: Callable[[], None]) -> Iterator[bool]:
        if not with_retries(lambda: self.may_fill(output)):
            raise FileNotFoundError(f"the bucket of {output} does not exist")
        yield False
