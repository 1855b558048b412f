"""Which reader opens which file. A new format is one reader, and one line here."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from ..rows import Opener, Request, Rows


class Format(NamedTuple):
    """A kind of input. ``--format`` takes its name."""

    name: str
    extensions: tuple[str, ...]
    module: str
    reader: str
    is_text: bool = False

    def read(self, open_stream: Opener, request: Request) -> Rows:
        """Open an input. The reader, and the library behind it, are imported only now."""
        module = import_module(f".{self.module}", __name__)
        read: Callable[[Opener, Request], Rows] = getattr(module, self.reader)
        return read(open_stream, request)


FORMATS = (
    Format("csv", ("csv", "tsv", "tab", "psv", "txt"), "delimited", "read_delimited", True),
    Format("json", ("json", "jsonl", "ndjson"), "json_records", "read_json", True),
    Format("parquet", ("parquet", "pq", "parq"), "parquet", "read_parquet"),
    Format("arrow", ("arrow", "arrows", "feather", "ipc"), "arrow", "read_arrow"),
    Format("xlsx", ("xlsx", "xlsm"), "workbook", "read_workbook"),
    Format("xls", ("xls",), "workbook", "read_workbook"),
)

_PACKED = re.compile(r"(?i)\.(gz|gzip|zst|zstd|bz2|xz|zip)$")
_OTHER_DATA = re.compile(
    r"(?i)\.(avro|orc|7z|rar|tar|tgz|tbz2?|lz4|lzo|br|snappy|deflate|z|gpg|pgp|ods|xlsb|numbers"
    r"|dat|dbf|dta|sav|sas7bdat|rds|rdata|h5|hdf5|npy|npz|pkl|pickle|db|sqlite3?|duckdb|mdb|accdb)$"
    r"|^(part-|\d{5})[^.]*$"
)
"""Files that hold data and have no reader. Hive and Athena write those without an extension."""


def format_of(name: str, given: str | None = None) -> Format | None:
    """Return the format that is ``given``, or else the one that a file's name stands for."""
    _, dot, extension = _PACKED.sub("", name).lower().rpartition(".")
    found = (
        f for f in FORMATS if (f.name == given if given else dot and extension in f.extensions)
    )
    return next(found, None)


def holds_data(name: str) -> bool:
    """Return whether a file is a delivery, to be read or else to fail."""
    return bool(format_of(name) or _PACKED.search(name) or _OTHER_DATA.search(name))


def bare_name(name: str) -> str:
    """Return a name or a path without the extensions of its packing and its format.

    >>> bare_name("sales.2026.CSV.gz"), bare_name("sales.2026.zip")
    ('sales.2026', 'sales.2026')
    """
    name = _PACKED.sub("", name)
    return name.rpartition(".")[0] if format_of(name) else name
