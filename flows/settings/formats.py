"""Which reader opens which file. A new format is one reader, and one line here."""

import re
from typing import NamedTuple


class Format(NamedTuple):
    """A kind of input. ``--format`` takes its name."""

    name: str
    extensions: tuple[str, ...]
    module: str
    """The module in `reading` whose function ``read`` opens it."""
    is_text: bool = False


FORMATS = (
    Format("csv", ("csv", "tsv", "tab", "psv", "txt"), "csv.reader", is_text=True),
    Format("json", ("json", "jsonl", "ndjson"), "json.reader", is_text=True),
    Format("parquet", ("parquet", "pq", "parq"), "typed.parquet"),
    Format("arrow", ("arrow", "arrows", "feather", "ipc"), "typed.arrow"),
    Format("xlsx", ("xlsx", "xlsm"), "workbook.reader"),
    Format("xls", ("xls",), "workbook.reader"),
)

_COMPRESSION = re.compile(r"(?i)\.(gz|gzip|zst|zstd|bz2|xz|zip)$")

_NOT_DATA = {
    "documents": r"\.(pdf|docx?|pptx?|odt|odp|rtf|md|rst|html?|eml|msg|ipynb)"
    r"|^(readme|license|licence|changelog|notice|makefile)",
    "images": r"\.(png|jpe?g|gif|svg|bmp|tiff?|webp|heic|ico)",
    "code and settings": r"\.(py|pyc|sh|bat|ps1|sql|toml|ya?ml|ini|cfg|conf)",
    "checksums": r"\.(md5|sha\d*|crc|sig|cksum)(sums?)?|^(md5|sha\d*)sums",
    "markers": r"\.(done|ok|ready|lock|flag|trg|trigger|success|complete)|manifest|_\$folder\$"
    r"|^(done|success|ready)",
    "backups": r"\.(bak|backup|old|orig|swp)|~",
    "partial uploads": r"\.(te?mp|part|partial|filepart|crdownload|download|uploading|_copying_)",
    "logs": r"\.log([.-][\d.-]+)?",
}
"""Files whose names end like this are ignored: they are known not to be data."""


def without_compression(name: str) -> str:
    """Return a name or a path without an extension such as ``.gz``."""
    return _COMPRESSION.sub("", name)


def format_of(name: str, given: str | None = None) -> Format | None:
    """Return the format that is ``given``, or else the one that the file's extension names."""
    if given:
        return next((each for each in FORMATS if each.name == given), None)
    _, dot, extension = without_compression(name).lower().rpartition(".")
    return next((each for each in FORMATS if dot and extension in each.extensions), None)


def is_delivery(name: str, given_format: str | None = None) -> bool:
    """Return whether a file in a folder counts as data. If it does, it is read or it fails.

    >>> is_delivery("0000_part_00"), is_delivery("a.csv.bak"), is_delivery("a.log", "json")
    (True, False, True)
    """
    if format_of(name):
        return True
    name = without_compression(name)
    kinds = [kind for kind, end in _NOT_DATA.items() if re.search(f"(?i)({end})$", name)]
    if kinds == ["logs"]:  # a log may hold data, but only if --format says how to read it
        return bool(given_format)
    return not kinds


def stem(name: str) -> str:
    """Return a name or a path without the extensions of its compression and its format.

    >>> stem("sales.2026.CSV.gz"), stem("sales.2026.zip")
    ('sales.2026', 'sales.2026')
    """
    name = without_compression(name)
    return name.rpartition(".")[0] if format_of(name) else name
