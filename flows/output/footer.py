"""What an output file says about itself, in its Parquet footer.

One rename then commits the data and the record of it together.
"""

import json
import posixpath
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import RunError
from ..parquet.metadata import footer_bytes, footer_start, read_footer
from ..storage import Stamp, storage_for
from ..storage.checksum import checksum
from ..storage.retry import may_pass

FORMAT_VERSION = 2
FOOTER_KEY = b"divsub"


@dataclass(frozen=True)
class Footer:
    """The delivery that a result and its rejects hold. docs/outputs.md describes each field.

    A field that is added later needs a default, or a step in `_upgraded`.
    """

    source: str
    name: str
    size: int
    modified: int
    fingerprint: str
    options: dict[str, Any]
    rows_solved: int
    reasons: dict[str, int]
    loaded_at: str
    written_at: str = ""
    run_id: str | None = None
    place: str | None = None
    version: str | None = None
    supersedes: list[str] = field(default_factory=list)
    data_bytes: int = 0
    data_hash: str = ""
    format_version: int = FORMAT_VERSION

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.size, self.modified, self.version or "")

    @property
    def rows_rejected(self) -> int:
        return sum(self.reasons.values())

    def pairs_with(self, other: "Footer | None") -> bool:
        """Return whether two files were made from the same input in the same way."""
        shared = ("source", "fingerprint", "options", "run_id", "reasons")
        return other is not None and all(getattr(self, f) == getattr(other, f) for f in shared)

    def entry(self) -> dict[bytes, bytes]:
        return {FOOTER_KEY: json.dumps(vars(self)).encode()}


def timestamp(seconds: float) -> str:
    """Return a time as footers hold it: in UTC, and so that later times sort later."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def place_of(source: str, output: str) -> str | None:
    """Return the way from an output to an input, which a copy of both together keeps."""
    if source.startswith("s3://") != output.startswith("s3://"):
        return None
    return posixpath.relpath(f"/{source}", f"/{output}")


def at_place(place: str, output: str) -> str:
    """Undo `place_of`."""
    scheme = "s3:/" if output.startswith("s3://") else ""
    return scheme + posixpath.normpath(f"{output.removeprefix(scheme)}/{place}")


def check_version(record: dict[str, Any], path: str) -> None:
    """Refuse what a later release wrote."""
    if record["format_version"] > FORMAT_VERSION:
        raise RunError(
            f"{path} has format version {record['format_version']}, and this divsub knows only up "
            f"to {FORMAT_VERSION}; upgrade divsub, or choose another output folder"
        )


def _upgraded(record: dict[str, Any], path: str, last_output: str | None) -> Footer:
    """Fill in what an earlier format lacks. The file itself stays as it is."""
    if record["format_version"] == 1:
        given = {name: value for name, value in record["options"].items() if value}
        record["options"] = given | ({"column": [given["column"]]} if "column" in given else {})
        record.setdefault("loaded_at", timestamp(storage_for(path).stamp(path).modified / 10**9))
        record["place"] = last_output and place_of(record["source"], last_output)
        if record["source"].startswith("s3://"):  # its fingerprint is the ETag
            record.setdefault("version", record["fingerprint"])
    return Footer(**{f.name: record[f.name] for f in fields(Footer) if f.name in record})


def load_footer(path: str, last_output: str | None = None) -> Footer | None:
    """Return an output file's footer, or None if that is missing or damaged.

    ``last_output`` is where the output folder lay when it was last written to.
    """
    try:
        with storage_for(path).open(path) as file:
            record = json.loads((pq.read_metadata(file).metadata or {})[FOOTER_KEY])
        check_version(record, path)
        return _upgraded(record, path, last_output)
    except (OSError, pa.ArrowException, KeyError, TypeError, ValueError) as error:
        # A file that cannot be read just now may be sound, and must not be written over.
        if may_pass(error) or isinstance(error, PermissionError):
            raise
        return None


def is_whole(path: str, footer: Footer) -> bool:
    """Return whether a file's data is as it was written. It is read only if it was touched."""
    storage = storage_for(path)
    if storage.as_published(path):
        return True
    with storage.open(path) as file:
        return checksum(file, footer.data_bytes) == footer.data_hash


def restamp(path: str, footer: Footer, stamp: Stamp, output: str) -> None:
    """Write a file again as it is, and in the format that it has, but for its input's new stamp."""
    storage, changes = storage_for(path), stamp._asdict() | {"loaded_at": footer.loaded_at}
    with storage.open(path) as file, storage.draft(path, output, footer.data_bytes) as draft:
        parquet, data_bytes = read_footer(file), footer_start(file)
        for entry in parquet.key_values:
            if entry.key == FOOTER_KEY:
                entry.value = json.dumps(json.loads(entry.value) | changes).encode()
        file.seek(0)
        while block := file.read(min(data_bytes - file.tell(), 8 << 20)):
            draft.write(block)
        draft.write(footer_bytes(parquet))
        draft.publish()
