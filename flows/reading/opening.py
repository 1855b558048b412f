"""Choose the reader for an input, and open it as rows."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module

from ..errors import FileError
from ..settings.formats import FORMATS, Format, format_of
from .content import Content
from .encoding import choose_encoding
from .rows import Batch, Request, Rows, text_schema

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARRO": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\3\4": "xlsx",
    b"\xd0\xcf\x11\xe0": "xls",
}
_TAR_SIGNATURES = (b"ustar\0", b"ustar  \0")
_TAR_SIGNATURE_AT = 257


def choose_format(content: Content, given: str | None, *, guess: bool = False) -> Format:
    """Return the format that is given, or that the name shows. ``guess`` tries the first bytes."""
    start = content.start
    if start.startswith(_TAR_SIGNATURES, _TAR_SIGNATURE_AT):
        raise FileError("it is a tar archive; extract it, or skip it with --exclude")
    kind = format_of(content.name, given)
    if guess and not kind:
        is_json = re.match(rb"(\xef\xbb\xbf)?\s*[{[]", start)
        kind = format_of("", _SIGNATURES.get(start[:4]) or ("json" if is_json else "csv"))
    if not kind:
        raise FileError(
            "its name shows no format that divsub reads. If it has one, give --format "
            f"{'|'.join(known.name for known in FORMATS)}; otherwise convert it, or skip it with "
            "--exclude"
        )
    binary = _SIGNATURES.get(start[:4])
    if kind.is_text and binary and b"\0" in start:
        real = "a zip archive or xlsx" if binary == "xlsx" else binary
        raise FileError(f"it is not text, but {real}; rename it, or give --format")
    return kind


@contextmanager
def open_rows(content: Content, kind: Format, request: Request) -> Iterator[Rows]:
    """Open a content with the reader of its format, whose libraries are imported only now."""
    read = import_module(f".{kind.module}", __package__).read

    def reporting(batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            content.report_progress()
            yield batch

    if kind.is_text and not request.detected.encoding:
        encoding = choose_encoding(content, request.options.encoding)
        request = request._replace(detected=request.detected._replace(encoding=encoding))

    with ExitStack() as stack:
        if kind.is_text and not content.start and content.name.startswith("part-"):
            # Spark writes empty part files. Any other empty file is more likely a failed export.
            rows = Rows(text_schema(["n"]), 0, iter(()), lambda: 0, request.detected)
        elif kind.is_text and request.is_detecting:
            rows = read(content.open_hashing, request)
        elif content.decompressor and not kind.is_text:  # these readers need to seek
            copy = stack.enter_context(tempfile.NamedTemporaryFile())
            shutil.copyfileobj(content.open_hashing(), copy)
            copy.flush()
            rows = read(lambda: stack.enter_context(open(copy.name, "rb")), request)
        elif kind.name == "arrow" and request.is_detecting:  # it is read nearly in order
            rows = read(partial(content.open_hashing, sequential=False), request)
        else:
            rows = read(partial(content.open, sequential=kind.is_text), request)
        rows.batches = reporting(rows.batches)
        yield rows
