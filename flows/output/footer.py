"""What an output file says about itself, in its Parquet footer.

One rename then commits the data and the record of it together.
"""

import json
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import RunError
from ..storage import Storage
from ..storage.checksum import checksum
from ..storage.retry import may_pass

FORMAT_VERSION = 1
FOOTER_KEY = "divsub"


@dataclass(frozen=True)
class Provenance:
    """The input and options that a result and its rejects were made from, and their counts."""

    source: str
    name: str
    size: int
    modified: int
    fingerprint: str
    options: dict[str, str | bool | None]
    rows_solved: int
    reasons: dict[str, int]

    def footer(self, data_bytes: int, data_hash: str) -> dict[str, str]:
        """Return the footer's entry, for a file whose first ``data_bytes`` have that hash."""
        seal = {"data_bytes": data_bytes, "data_hash": data_hash}
        return {FOOTER_KEY: json.dumps({"format_version": FORMAT_VERSION, **asdict(self), **seal})}


def check_version(record: dict[str, Any], path: str) -> None:
    """Refuse what a later release wrote."""
    if record["format_version"] > FORMAT_VERSION:
        raise RunError(
            f"{path} has format version {record['format_version']}, and this divsub knows only up "
            f"to {FORMAT_VERSION}; upgrade divsub, or choose another output folder"
        )


def read_provenance(storage: Storage, path: str, *, verify: bool = False) -> Provenance | None:
    """Return an output file's provenance, or None if it is missing or damaged.

    ``verify`` looks for damage in the data too, and not only in the footer.
    """
    try:
        with storage.open(path) as file:
            record = json.loads((pq.read_metadata(file).metadata or {})[FOOTER_KEY.encode()])
            check_version(record, path)
            del record["format_version"]
            data_bytes, data_hash = record.pop("data_bytes"), record.pop("data_hash")
            if verify and not storage.checks_content:
                file.seek(0)
                if checksum(file, data_bytes) != data_hash:
                    return None
            return Provenance(**record)
    except (OSError, pa.ArrowException, KeyError, TypeError, ValueError) as error:
        if may_pass(error):
            raise
        return None
