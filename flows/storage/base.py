"""What the pipeline needs from a place that holds files."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import BinaryIO, Literal, NamedTuple, Protocol

WORK_FOLDER = ".divsub"
"""In an output folder: the lock and, locally, the drafts."""


class Stamp(NamedTuple):
    """What can be learnt of a file without reading it."""

    size: int
    modified: int
    """In nanoseconds since 1970."""
    version: str
    """Differs after any write, even one that restores the size and the modification time."""


class Entry(NamedTuple):
    """One name in a folder."""

    name: str
    is_folder: bool
    is_link: bool = False
    stamp: Stamp | None = None
    """Its stamp, where a listing gives that for free."""


class Draft(NamedTuple):
    """A file that no reader can see until ``publish`` puts it in place, whole."""

    write: Callable[[bytes | memoryview], object]
    publish: Callable[[], None]
    flush: Callable[[], None] = lambda: None
    """Start to store all that has been written, so that ``publish`` need not wait as long."""


class Storage(Protocol):
    """Paths are strings, with ``/`` between their parts."""

    moves_keep_times: bool
    """Whether a moved file keeps its modification time."""
    requests_at_once: int
    """How many small operations are worth overlapping."""

    def absolute(self, path: str) -> str:
        """Return a path that holds from any working folder, with its last link not followed."""

    def resolve(self, path: str) -> str:
        """Return the one name of a file, however it was reached."""

    def kind(self, path: str) -> Literal["file", "folder"] | None:
        """Return what is at ``path``, if anything."""

    def children(self, folder: str) -> list[Entry]:
        """List a folder, in a fixed order. A bucket has any folder that it is asked for."""

    def stamp(self, path: str) -> Stamp:
        """Return a file's `Stamp`. Any write after this call changes it."""

    def age(self, path: str, stamp: Stamp) -> float:
        """Return the seconds since a file was last written."""

    def open_for_writing(self) -> set[str]:
        """Return the files that some process is writing, as far as can be told."""

    def as_published(self, path: str) -> bool:
        """Return whether a draft's bytes are known, without reading them, to be as they were."""

    def open(self, path: str, *, through: bool = False) -> BinaryIO:
        """Open a file to read: ``through`` to its end, or else here and there."""

    def read(self, path: str) -> bytes:
        """Return a whole file, in one request."""

    def tail(self, path: str, count: int) -> bytes:
        """Return a file's last ``count`` bytes, or all of a shorter file, in one request."""

    def draft(self, path: str, output: str, most_bytes: int = 0) -> AbstractContextManager[Draft]:
        """Start a file below ``output``. It leaves no trace unless it is published."""

    def copy(self, path: str, to: str, output: str) -> None:
        """Copy a file below ``output``, whole or not at all."""

    def move(self, path: str, to: str) -> None:
        """Rename a file."""

    def sync(self, folder: str) -> None:
        """Make the renames into a folder outlast a loss of power. A copy needs no such call."""

    def remove(self, path: str) -> None:
        """Remove a file, if it is there."""

    def claim(self, output: str, on_wait: Callable[[], None]) -> AbstractContextManager[bool]:
        """Keep other runs out of ``output``, and yield whether there was one to wait for."""
