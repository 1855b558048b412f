"""Text as blocks of whole lines in UTF-8: what CSV and JSON share."""

import codecs
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from ..arrays import strings
from ..errors import FileError
from .encoding import detect_encoding, is_spoilt_utf8
from .rows import Opener, Request

BLOCK_BYTES = 8 << 20
MAX_RECORD_BYTES = 32 << 20

CR, LF = b"\r\n"

_LAST_CHARACTER = re.compile(rb"[\xc0-\xff][\x80-\xbf]*\Z")


def check_length(record_bytes: int, line: int) -> None:
    """Refuse a record past the limit."""
    if record_bytes > MAX_RECORD_BYTES:
        raise FileError(
            f"the record at line {line:,} is longer than the limit of {MAX_RECORD_BYTES >> 20} "
            "MiB, or has a quote that never closes"
        )


def count_lines(data: bytes) -> int:
    """Count line ends: LF, CR LF or a lone CR."""
    return data.count(LF) + (data.count(CR) - data.count(b"\r\n") if CR in data else 0)


def whole_lines(pieces: Iterator[bytes], wanted: Callable[[], int] = lambda: 0) -> Iterator[bytes]:
    """Join pieces to blocks that end where a line does, or else are past the limit for one.

    ``wanted`` may ask for blocks larger than `BLOCK_BYTES`.
    """
    held, size = list[bytes](), 0
    for piece in pieces:
        size += len(piece)
        # CR LF comes first, as a lone LF among such line ends may be inside a cell.
        cut = piece.rfind(b"\r\n", -1 << 12) + 2
        cut = cut if cut > 1 else piece.rfind(LF) + 1 or piece.rfind(CR, 0, -1) + 1
        is_enough = size + 4 >= max(BLOCK_BYTES, wanted())  # a piece may lack its last character
        if (is_enough and cut) or size > 2 * MAX_RECORD_BYTES + BLOCK_BYTES:
            yield b"".join([*held, memoryview(piece)[: cut or None]])
            piece = piece[cut:] if cut else b""
            held, size = [], len(piece)
        held.append(piece)
    if size:
        yield b"".join(held)


def utf8_pieces(open_stream: Opener, request: Request) -> Iterator[bytes]:
    """Yield a file as UTF-8 without its byte order mark, and note the encoding in the findings."""
    findings, stream, offset = request.findings, open_stream(), 0
    encoding = request.options.encoding or findings.encoding
    decoder = None

    def fail(at: int, cause: str) -> FileError:
        again, left, lf, cr = open_stream(), offset + at, 0, 0
        while block := again.read(min(left, BLOCK_BYTES)):
            left, lf, cr = left - len(block), lf + block.count(LF), cr + block.count(CR)
        return FileError(f"line {max(lf, cr) + 1:,} {cause}")

    for piece in _whole_characters(stream):
        if encoding is None:
            encoding = findings.encoding = _encoding_of(piece, at_start=not offset)
        text = piece
        try:
            if encoding and encoding != "utf-8":
                decoder = decoder or codecs.getincrementaldecoder(encoding)()
                text = decoder.decode(piece).encode()
            elif encoding and request.first_pass and not _is_utf8(piece):
                piece.decode()
        except UnicodeError as error:
            cause = f"is not valid {encoding}; mend it, or name the right one with --encoding"
            raise fail(getattr(error, "start", 0), cause) from None
        if request.first_pass and b"\0" in text:
            at = text.index(b"\0") * len(piece) // len(text)
            raise fail(at, "holds a NUL byte, so the file is corrupt, or is not text")
        yield text if offset else text.removeprefix(codecs.BOM_UTF8)
        offset += len(piece)
    if decoder and decoder.getstate()[0]:
        raise fail(0, f"ends within a character of {encoding}, so the file is cut short")


def _whole_characters(stream: BinaryIO) -> Iterator[bytes]:
    """Yield pieces that end where a character does, if they are UTF-8."""
    rest = b""
    while piece := rest + stream.read(BLOCK_BYTES):
        cut = _LAST_CHARACTER.search(piece, len(piece) - 4) if len(piece) >= BLOCK_BYTES else None
        piece, rest = (piece[: cut.start()], cut[0]) if cut else (piece, b"")
        yield piece


def _encoding_of(piece: bytes, *, at_start: bool) -> str | None:
    """Return the encoding that a piece shows. ASCII shows none."""
    if at_start and b"\0" in piece[:4096]:
        wide = detect_encoding(piece[:4096])
        return wide if wide and wide.startswith(("utf-16", "utf-32")) else "utf-8"
    if np.frombuffer(piece, np.uint8).max(initial=0) < 0x80:
        return None
    if _is_utf8(piece) or piece.startswith(codecs.BOM_UTF8) or is_spoilt_utf8(piece):
        return "utf-8"
    return detect_encoding(piece) or "utf-8"


def _is_utf8(data: bytes) -> bool:
    """Check without the GIL, and at several times the speed of `bytes.decode`."""
    whole = strings(np.frombuffer(data, np.uint8), np.array([0, len(data)], np.int32))
    try:
        whole.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
