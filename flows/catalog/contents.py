"""Find out what a file holds now. It is read only if its stamp is unknown."""

from contextlib import suppress
from typing import NamedTuple

from ..errors import FileError
from ..reading.content import Content
from ..storage import Stamp, storage_for
from ..storage.checksum import checksum
from ..storage.retry import is_transient
from .provenance import Provenance
from .records import StoredFile
from .seen import Seen


def hash_content(path: str, name: str, size: int) -> str | None:
    """Return a file's fingerprint, or None if it cannot be read: the survey reports why."""
    try:
        with Content(path, name, size) as content:
            return content.fingerprint()[0]
    except Exception as error:
        if is_transient(error):
            raise
        return None


def hash_of_bytes(path: str, count: int) -> str:
    """Return the hash of a file's first bytes, as they are stored."""
    with storage_for(path).open(path, sequential=True) as file:
        return checksum(file, count)


def has_its_data(file: StoredFile) -> bool:
    """Read one of our files, and return whether it has the data that its footer describes."""
    provenance = file.provenance
    return bool(
        provenance and hash_of_bytes(file.path, provenance.data_bytes) == provenance.data_hash
    )


def is_intact(file: StoredFile, seen: Seen) -> bool:
    """Return whether one of our files has its data. It is read only if its stamp is new."""
    storage = storage_for(file.path)
    if not file.overwritten_as and storage.is_unmodified_since_publish(file.path):
        return True
    stamp = file.overwritten_as or storage.stamp(file.path)
    return bool(seen.cached(file.path, stamp, "is_intact", lambda: has_its_data(file)))


def check_intact(result: StoredFile) -> None:
    """Refuse to make a result from a damaged one, as the new hash would hide the damage."""
    if not all(map(has_its_data, result.with_rejects)):
        raise FileError(f"{result.path} is damaged; use `divsub run` on its input to make it again")


def is_unchanged(provenance: Provenance, stamp: Stamp) -> bool:
    """Return whether a file's stamp proves that it is the one that a result was made from."""
    return (provenance.size, provenance.version) == (stamp.size, stamp.version)


def still_holds(path: str, provenance: Provenance, seen: Seen) -> bool:
    """Return whether the file at ``path`` has the content that a result was made from."""
    storage = storage_for(path)
    try:
        stamp = storage.stamp(path)
    except (FileNotFoundError, NotADirectoryError, FileError):
        return False
    except PermissionError:  # under some credentials, S3 says this of a missing object
        return not storage.is_remote
    if storage.resolve(path) != path or stamp.size != provenance.size:
        return False
    if is_unchanged(provenance, stamp):
        return True
    if provenance.read_as_format == 1 and provenance.fingerprint == hash_of_bytes(path, stamp.size):
        return True  # that format did not decompress a file to hash it
    fingerprint: str | None = seen.cached(
        path, stamp, "fingerprint", lambda: hash_content(path, provenance.name, stamp.size)
    )
    return fingerprint == provenance.fingerprint


def input_still_holds(provenance: Provenance, output: str, seen: Seen | None = None) -> bool:
    """Return whether a result's input is where it was, with the same content."""
    paths = provenance.input_paths(output)
    return any(still_holds(path, provenance, seen or Seen({})) for path in paths)


class FoundInput(NamedTuple):
    path: str
    stamp: Stamp


def find_input(provenance: Provenance, output: str) -> FoundInput | None:
    """Return where a result's input is, if it still has the same content."""
    for path in provenance.input_paths(output):
        # The stamp is taken first, so that a change after the comparison shows in it.
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError, FileError):
            stamp = storage_for(path).stamp(path)
            if is_unchanged(provenance, stamp) or still_holds(path, provenance, Seen({})):
                return FoundInput(path, stamp)
    return None


def input_is_present(provenance: Provenance, output: str) -> bool:
    """Return whether there is a file where a result's input was."""
    return any(storage_for(path).kind(path) == "file" for path in provenance.input_paths(output))
