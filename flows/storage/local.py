"""`Storage` on a POSIX file system."""

import fcntl
import glob
import os
import re
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from ..errors import FileError
from .base import WORK_FOLDER, Draft, Entry, Stamp
from .checksum import checksum

_COARSEST_TICK = 2.0
"""Seconds between two times that a file system can tell apart."""


@contextmanager
def locked(path: str | Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[bool]:
    """Hold a lock file, and yield whether that took waiting. A process that dies lets go."""
    with open(path, "a") as file:
        waited = False
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            waited = True
        fcntl.flock(file, fcntl.LOCK_EX)
        yield waited


class LocalStorage:
    checks_content = False
    moves_keep_times = True

    def absolute(self, path: str) -> str:
        folder, name = os.path.split(os.path.expanduser(path))
        return os.path.normpath(os.path.join(os.path.realpath(folder), name))

    def resolve(self, path: str) -> str:
        return os.path.realpath(os.path.expanduser(path))

    def kind(self, path: str) -> Literal["file", "folder"] | None:
        try:
            return "folder" if stat.S_ISDIR(os.stat(path).st_mode) else "file"
        except (FileNotFoundError, NotADirectoryError):
            return None

    def may_fill(self, folder: str) -> bool:
        return self.kind(folder) == "folder"

    def glob(self, pattern: str) -> list[str]:
        return glob.glob(pattern, recursive=True)

    def walk(
        self, path: str, skip: Callable[[str], bool], above: frozenset[int] = frozenset()
    ) -> Iterator[Entry]:
        try:
            status = os.stat(path)
            if not stat.S_ISDIR(status.st_mode):
                yield Entry(path, status.st_size)
                return
            folder = status.st_dev << 64 | status.st_ino
            if skip(path) or folder in above:  # a link back up would never end
                return
            names = sorted(os.listdir(path))
        except OSError as error:
            yield Entry(path, error=error)
            return
        for name in names:
            yield from self.walk(os.path.join(path, name), skip, above | {folder})

    def stamp(self, path: str) -> Stamp:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise FileError("it is not a regular file, and an input is read more than once")
        version = f"{status.st_ino}:{status.st_ctime_ns}"
        settled = time.time() - status.st_ctime > _COARSEST_TICK
        return Stamp(status.st_size, status.st_mtime_ns, version, settled)

    def fingerprint(self, path: str, stamp: Stamp) -> str:
        with self.open(path) as file:
            return checksum(file, stamp.size)

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    @contextmanager
    def draft(self, path: str, output: str) -> Iterator[Draft]:
        aside = f"{output}/{WORK_FOLDER}/{uuid.uuid4().hex}.draft"
        try:
            with open(aside, "xb") as file:

                def publish() -> None:
                    file.flush()
                    os.fsync(file.fileno())
                    self.move(aside, path)

                yield Draft(file, publish)
        finally:
            self.remove(aside)

    def move(self, path: str, to: str) -> None:
        os.makedirs(os.path.dirname(to), exist_ok=True)
        os.replace(path, to)
        folder = os.open(os.path.dirname(to), os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(path)

    @contextmanager
    def claim(self, output: str, on_wait: Callable[[], None]) -> Iterator[bool]:
        work = Path(output, WORK_FOLDER)
        work.mkdir(parents=True, exist_ok=True)
        with locked(work / "lock", on_wait) as waited:
            _clear_drafts(work)
            yield waited
            _clear_drafts(work)  # of a Dask worker that died


def _clear_drafts(work: Path) -> None:
    for leftover in work.iterdir():
        if re.fullmatch(r"[0-9a-f]{32}\.draft", leftover.name):
            leftover.unlink(missing_ok=True)
