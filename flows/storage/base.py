"""What divsub needs from a place that holds files."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, BinaryIO, Literal, NamedTuple, Protocol

WORK_FOLDER = ".divsub"
"""The folder in an output that holds the lock and, on a local disk, unfinished files."""
LOCK_LOST = "this run has lost the lock on its output, perhaps to another run; run again"


class Stamp(NamedTuple):
    """A file's size, time and version, which are known without reading it."""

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
    """The file's stamp, if the listing includes it."""
    is_archived: bool = False
    """Whether the listing shows that the file is in cold storage, such as S3 Glacier."""


class ArchivedError(PermissionError):
    """A file is in cold storage, and cannot be read until the service has restored it."""


class Receipt(NamedTuple):
    """The size and version of a file as it was uploaded. Its `Stamp` has the same."""

    size: int
    version: str


class Draft(NamedTuple):
    """A file that no reader can see until ``publish`` puts it in place, whole."""

    write: Callable[[bytes | memoryview], object]
    publish: Callable[[], Receipt | None]
    """Put the file in place. Only S3 gives a receipt."""
    flush: Callable[[], None] = lambda: None
    """Start writing to the disk now, so that ``publish`` has less to wait for."""
    sync: Callable[[], None] = lambda: None
    """Do that waiting now. If the disk reports an error, ``publish`` raises it."""


class Storage(Protocol):
    """A place that holds files. Paths are strings, with ``/`` as the separator."""

    is_remote: bool
    """Whether this is an object store, where a moved file gets a new modification time."""
    scheme: str
    """What comes before the slash that starts an absolute path."""

    def absolute(self, path: str) -> str:
        """Return an absolute path. If the path ends in a symbolic link, that is not followed."""

    def resolve(self, path: str) -> str:
        """Return a file's canonical path, with all links followed."""

    def kind(self, path: str) -> Literal["file", "folder"] | None:
        """Return what is at ``path``, if anything."""

    def is_folder(self, path: str) -> bool:
        """Return whether there is a folder at ``path``. On S3 this takes one request, not two."""

    def children(self, folder: str) -> list[Entry]:
        """List a folder, in a fixed order. On S3, a folder that does not exist is empty."""

    def tree(self, folder: str, most_requests: int | None = None) -> dict[str, list[Entry]] | None:
        """List a folder and every folder below it, by path. On S3, one request gives 1,000 files.

        The answer is empty if there is no such folder, and None if ``most_requests`` are too few.
        """

    def stamp(self, path: str) -> Stamp:
        """Return a file's `Stamp`. Any write after this call changes it."""

    def age(self, path: str, stamp: Stamp) -> float:
        """Return the seconds since a file was last written."""

    def open_for_writing(self) -> set[str]:
        """Return the files that some process is writing, as far as can be told."""

    def is_unmodified_since_publish(self, path: str) -> bool:
        """Return whether the stamp alone proves that a file is unchanged since it was published."""

    def open(self, path: str, *, sequential: bool = False) -> BinaryIO:
        """Open a file for reading. ``sequential`` says that it will be read from start to end."""

    def read(self, path: str) -> bytes:
        """Return a whole file, in one request."""

    def tail(self, path: str, count: int) -> bytes:
        """Return a file's last ``count`` bytes, or all of a shorter file, in one request."""

    def polars_options(self) -> dict[str, Any]:
        """Return the keywords with which a Polars scan reaches these files as a run does."""

    def draft(self, path: str, output: str, most_bytes: int = 0) -> AbstractContextManager[Draft]:
        """Start a file below ``output``. It leaves no trace unless it is published."""

    def copy(self, path: str, to: str, output: str) -> None:
        """Copy a file below ``output``, whole or not at all."""

    def move(self, path: str, to: str) -> None:
        """Rename a file."""

    def sync(self, folder: str) -> None:
        """Make the renames into a folder survive a power loss. A copy needs no such call."""

    def remove(self, path: str) -> None:
        """Remove a file, if it is there."""

    def claim(self, output: str, on_wait: Callable[[], None]) -> AbstractContextManager[str]:
        """Lock ``output`` against other runs, and yield the token that names this holder."""

    def confirm_claim(self, output: str, token: str) -> None:
        """Raise `RunError` if this holder has lost the lock. Any process may ask."""
