"""Files on a POSIX file system."""

import errno
import os
import shutil
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self

import psutil

from ..errors import FileError, RunError
from .base import LOCK_LOST, WORK_FOLDER, Draft, Entry, Stamp, Storage

try:
    import fcntl
except ImportError:
    raise RunError("divsub needs a POSIX system to read files; on Windows, run it in WSL") from None

_SECOND = 10**9
_MILLISECOND = 10**6
_TICK = 11 * _MILLISECOND
"""The most that a file's timestamps lag behind the clock, if they have fractions of a second."""
_COARSEST_TICK = 2 * _SECOND
_WRITE_BEHIND_BYTES = 16 << 20


@contextmanager
def locked(path: str | Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold a lock file. A process that dies lets go."""
    with open(path, "a") as file:
        waited = False
        # Poll, because Ctrl-C cannot interrupt a blocked call once Polars is imported.
        while not _try_lock(file.fileno()):
            if not waited:
                on_wait()
            waited = True
            time.sleep(0.05)
        yield


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):  # an SMB share says the second
            return False
        raise
    return True


class LocalStorage(Storage):
    """Local folders, and network shares that are mounted."""

    is_remote = False
    scheme = ""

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

    def is_folder(self, path: str) -> bool:
        return self.kind(path) == "folder"

    def children(self, folder: str) -> list[Entry]:
        with os.scandir(folder) as entries:
            return sorted(Entry(e.name, _may_be_folder(e), e.is_symlink()) for e in entries)

    def tree(self, folder: str, most_requests: int | None = None) -> dict[str, list[Entry]] | None:
        listings = {}
        unlisted = [folder] if self.is_folder(folder) else []
        while unlisted:
            path = unlisted.pop()
            listings[path] = self.children(path)
            unlisted += [f"{path}/{entry.name}" for entry in listings[path] if entry.is_folder]
        return listings

    def stamp(self, path: str) -> Stamp:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise FileError("it is not a regular file; save it to a file, or use `divsub annotate`")
        # A second write within one tick of the clock would leave the same stamp, so wait for the
        # next tick.
        tick = _TICK if status.st_ctime_ns % _SECOND else _COARSEST_TICK
        if 0 < (left := status.st_ctime_ns + tick - time.time_ns()) <= 2 * tick:
            time.sleep(left / _SECOND)
        return Stamp(status.st_size, status.st_mtime_ns, f"{status.st_ino}:{status.st_ctime_ns}")

    def age(self, path: str, stamp: Stamp) -> float:
        status = os.stat(path)
        # Mtime may have been set to the future.
        return time.time() - min(status.st_mtime, status.st_ctime)

    def open_for_writing(self) -> set[str]:
        files = (f for p in psutil.process_iter(["open_files"]) for f in p.info["open_files"] or [])
        return {file.path for file in files if getattr(file, "mode", "r") != "r"}

    def is_unmodified_since_publish(self, path: str) -> bool:
        # `draft` sets mtime to a whole millisecond, which leaves ctime within a tick of it. A write
        # changes mtime, and restoring mtime changes ctime.
        status = os.stat(path)
        gap = abs(status.st_ctime_ns - status.st_mtime_ns)
        return status.st_mtime_ns % _MILLISECOND == 0 and 0 < gap < _TICK

    def open(self, path: str, *, sequential: bool = False) -> BinaryIO:
        return open(path, "rb")

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    def tail(self, path: str, count: int) -> bytes:
        with self.open(path) as file:
            file.seek(max(file.seek(0, os.SEEK_END) - count, 0))
            return file.read()

    def polars_options(self) -> dict[str, Any]:
        return {}

    @contextmanager
    def draft(self, path: str, output: str, most_bytes: int = 0) -> Iterator[Draft]:
        with DraftFile(f"{output}/{WORK_FOLDER}/{uuid.uuid4().hex}.draft", path) as draft:
            yield Draft(draft.write, draft.publish, draft.flush, draft.sync)

    def copy(self, path: str, to: str, output: str) -> None:
        os.makedirs(os.path.dirname(to), exist_ok=True)
        try:
            os.link(path, to)  # our files never change, so two names can share one
        except OSError:  # as on a file system without hard links
            with self.open(path) as file, self.draft(to, output) as draft:
                shutil.copyfileobj(file, draft, 1 << 20)
                draft.publish()
        self.sync(os.path.dirname(to))

    def move(self, path: str, to: str) -> None:
        try:
            os.replace(path, to)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(to), exist_ok=True)
            os.replace(path, to)
        if os.path.lexists(path):  # a rename does nothing if both names are links to one file
            os.remove(path)

    def sync(self, folder: str) -> None:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync_to_disk(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # some shares cannot sync a folder
                raise
        finally:
            os.close(descriptor)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(path)

    @contextmanager
    def claim(self, output: str, on_wait: Callable[[], None]) -> Iterator[str]:
        work = Path(output, WORK_FOLDER)
        work.mkdir(parents=True, exist_ok=True)
        token = uuid.uuid4().hex
        with locked(work / "lock", on_wait):
            # In this order, an earlier run's worker either sees the new token or loses its draft.
            (work / "holder").write_text(token)
            _clear_drafts(work)
            try:
                yield token
            finally:
                (work / "holder").unlink(missing_ok=True)
                _clear_drafts(work)  # staging files, and the drafts of workers that died

    def confirm_claim(self, output: str, token: str) -> None:
        with suppress(FileNotFoundError), open(f"{output}/{WORK_FOLDER}/holder", "rb", 0) as file:
            if file.read() == token.encode():
                return
        raise RunError(LOCK_LOST)


def _sync_to_disk(descriptor: int) -> None:
    """Make a file survive a power loss. On macOS, ``fsync`` leaves it in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # as on a share
                raise
    os.fsync(descriptor)


def _may_be_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # listing it will then fail with the cause
        return True


def _clear_drafts(work: Path) -> None:
    for leftover in work.glob("*.draft"):
        leftover.unlink(missing_ok=True)


class DraftFile(ExitStack):
    """A file that is written at ``path``, and is either published at ``target`` or removed."""

    def __init__(self, path: str, target: str) -> None:
        super().__init__()
        self._path = path
        self._target = target
        self._size = 0
        self._sent = 0
        self._synced: int | None = None
        self._sync_error: OSError | None = None
        """The system reports a failed write only once, so a second sync would seem to succeed."""

    def __enter__(self) -> Self:
        self.file = open(self._path, "xb", buffering=1 << 16)
        self.callback(LocalStorage().remove, self._path)
        self.enter_context(self.file)
        return self

    def write(self, data: bytes | memoryview) -> None:
        self._size += self.file.write(data)
        if self._size - self._sent >= _WRITE_BEHIND_BYTES:
            self.flush()

    def flush(self) -> None:
        """Start writing to the disk now, so that the final sync has less to wait for."""
        self.file.flush()
        if psutil.LINUX:
            os.posix_fadvise(self.file.fileno(), self._sent, 0, os.POSIX_FADV_DONTNEED)
        self._sent = self._size

    def sync(self) -> None:
        if self._synced != self._size:
            self._synced = self._size
            try:
                self.file.flush()
                _sync_to_disk(self.file.fileno())
            except OSError as error:
                self._sync_error = error

    def publish(self) -> None:
        self.sync()
        if self._sync_error:
            raise self._sync_error
        LocalStorage().move(self._path, self._target)
        # Some mounts cannot set times. `is_unmodified_since_publish` then returns False.
        with suppress(OSError):
            now = time.time_ns() // _MILLISECOND * _MILLISECOND
            os.utime(self.file.fileno(), ns=(now, now))
