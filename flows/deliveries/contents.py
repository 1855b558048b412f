"""Find out what content a file has. It is read only if its stamp is unknown."""

from ..errors import FileError
from ..reading.content import Content
from ..storage import Stamp, storage_for
from ..storage.retry import is_transient
from .provenance import Provenance
from .seen import Seen
from .stored import input_paths


def hash_content(path: str, name: str, stamp: Stamp) -> str | None:
    """Return a file's fingerprint, or None if it cannot be read: the survey reports why."""
    try:
        with Content(path, name, stamp.size) as content:
            return content.fingerprint()[0]
    except Exception as error:
        if is_transient(error):
            raise
        return None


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
    return is_unchanged(provenance, stamp) or provenance.fingerprint == seen.cached(
        path, stamp, "fingerprint", lambda: hash_content(path, provenance.name, stamp)
    )


def input_still_holds(provenance: Provenance, output: str) -> bool:
    """Return whether a result's input is where it was, with the same content."""
    return any(still_holds(path, provenance, Seen({})) for path in input_paths(provenance, output))
