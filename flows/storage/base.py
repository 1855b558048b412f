"""What local folders and S3 have in common."""

from collections.abc import Callable
from typing import NamedTuple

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


class Draft(NamedTuple):
    """A file that no reader can see until ``publish`` puts it in place, whole."""

    write: Callable[[bytes | memoryview], object]
    publish: Callable[[], None]
    flush: Callable[[], None] = lambda: None
    """Start writing to the disk now, so that ``publish`` has less to wait for."""
