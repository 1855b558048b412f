"""Which reader opens which file. A new format is one reader and one line here."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from ...errors import FileError
from ..rows import Opener, Request, Rows
from .delimited import read_delimited
from .json_records import read_json
from .typed import read_arrow, read_parquet
from .workbook import read_workbook

Reader = Callable[[Opener, Request], Rows]

_TEXT_READERS: dict[str, Reader] = {
    **dict.fromkeys(("csv", "tsv", "tab", "psv", "txt"), read_delimited),
    **dict.fromkeys(("json", "jsonl", "ndjson"), read_json),
}
_READERS: dict[str, Reader] = {
    **_TEXT_READERS,
    **dict.fromkeys(("parquet", "pq", "parq"), read_parquet),
    **dict.fromkeys(("arrow", "arrows", "feather", "ipc"), read_arrow),
    **dict.fromkeys(("xlsx", "xlsm"), read_workbook),
}
_CODECS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd"}


class Format(NamedTuple):
    """How to read a file."""

    reader: Reader
    codec: str | None


def format_of(name: str) -> Format | None:
    """Return the format that a file name's extensions stand for, if any."""
    extensions = ["", "", *name.lower().split(".")[1:]]
    codec = _CODECS.get(extensions[-1])
    reader = _TEXT_READERS.get(extensions[-2]) if codec else _READERS.get(extensions[-1])
    return Format(reader, codec) if reader else None


@contextmanager
def open_rows(name: str, open_file: Opener, request: Request) -> Iterator[Rows]:
    """Open an input in the format that ``name`` stands for."""
    found = format_of(name)
    if found is None:
        raise FileError(
            f"its extension is none of {', '.join(_READERS)} (text may add .gz or .zst)"
        )
    with ExitStack() as stack:

        def open_stream() -> BinaryIO:
            file = stack.enter_context(open_file())
            if found.codec:
                file = stack.enter_context(pa.CompressedInputStream(file, found.codec))
            return file

        yield found.reader(open_stream, request)
