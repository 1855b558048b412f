"""Text as blocks of whole lines in UTF-8: what CSV and JSON share."""

import codecs
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from ..arrays import Indices, Offsets
from ..errors import FileError
from .encoding import UTF8, NotUtf8Error, is_utf8, whole_characters
from .rows import Opener, Request

BLOCK_BYTES = 8 << 20
MAX_RECORD_BYTES = 32 << 20

Pieces = Iterator[bytes]
"""A text, some bytes at a time."""

CR, LF = b"\r\n"

_PIECE_BYTES = 1 << 20
"""Text is read, hashed and checked in pieces that stay in the processor's cache."""

_MARK = codecs.BOM_UTF8
_MARKS_AT_LINE_START = re.compile(rb"(?<=[\r\n])(?:\xef\xbb\xbf)+")


def check_length(record_bytes: int, line: int) -> None:
    """Refuse a record past the limit."""
    if record_bytes > MAX_RECORD_BYTES:
        raise FileError(
            f"the record at line {line:,} is longer than the limit of {MAX_RECORD_BYTES >> 20} "
            "MiB; shorten it, or look for a quote that never closes"
        )


def check_lengths(sizes: Offsets, lines: Indices | Offsets) -> None:
    """Refuse the first of some records that is past the limit."""
    for row in np.flatnonzero(sizes > MAX_RECORD_BYTES):
        check_length(sizes[row], lines[row])


def count_lines(data: bytes) -> int:
    """Count line ends: LF, CR LF or a lone CR."""
    array = np.frombuffer(data, np.uint8)
    is_end = array == LF
    if CR in data:
        is_end |= (array == CR) & ~np.append(is_end[1:], False)
    return int(np.count_nonzero(is_end))


def whole_lines(pieces: Pieces, wanted: Callable[[], int] = lambda: 0) -> Pieces:
    """Regroup pieces into blocks that end where a line does, or are past the limit for a line.

    ``wanted`` may ask for blocks larger than `BLOCK_BYTES`.
    """
    held: list[bytes] = []
    size = 0
    try:
        for piece in pieces:
            size += len(piece)
            # A CR at the very end may be the first half of CR LF.
            cut = piece.rfind(LF) + 1 or piece.rfind(CR, 0, -1) + 1
            is_enough = size >= max(BLOCK_BYTES, wanted())
            if (is_enough and cut) or size > 2 * MAX_RECORD_BYTES + BLOCK_BYTES:
                yield b"".join([*held, memoryview(piece)[: cut or None]])
                piece = piece[cut:] if cut else b""
                held = []
                size = len(piece)
            held.append(piece)
    except FileError:
        # The lines above a bad byte come first, so that a file's first fault is the one reported.
        rest = b"".join(held)
        yield from filter(None, [rest[: max(rest.rfind(LF), rest.rfind(CR)) + 1]])
        raise
    if size:
        yield b"".join(held)


class Utf8Text:
    """A file as pieces of UTF-8, without the byte order marks at the starts of its lines."""

    def __init__(self, open_stream: Opener, request: Request) -> None:
        self._open_stream = open_stream
        self._encoding = request.detected.encoding or UTF8
        self.lines = 0
        """How many lines `pieces` has yielded."""

    def pieces(self) -> Pieces:
        last = b"\n"
        for piece in self._decoded():
            if _MARK[0] in piece and _MARK in piece:  # the search for one byte is far quicker
                piece = _MARKS_AT_LINE_START.sub(b"", last + piece)[1:]
            self.lines += count_lines(piece) - (last + piece[:1] == b"\r\n")
            last = piece[-1:] or last
            yield piece
        self.lines += last not in b"\r\n"

    def _decoded(self) -> Pieces:
        """Yield the text up to its end, or up to a bad byte."""
        decoder = codecs.getincrementaldecoder(self._encoding)()
        has_mark = False
        for piece in _whole_characters(self._open_stream()):
            has_mark |= not self.lines and piece.startswith(_MARK)
            text, is_valid = piece, True
            if self._encoding != UTF8 or not is_utf8(piece):
                text, is_valid = _transcoded(decoder, piece)
            before_nul, nul, _ = text.partition(b"\0")
            yield before_nul
            line = self.lines + 1
            if nul:
                raise FileError(
                    f"line {line:,} holds a NUL byte, so the file is corrupt or is not text; "
                    "export it again. For UTF-16 without a mark, give --encoding utf-16-le"
                )
            if self._encoding == UTF8 and len(text) < len(piece):
                if has_mark:
                    raise FileError(
                        f"line {line:,} is not valid UTF-8, which the file's byte order mark "
                        "declares; correct it"
                    )
                raise NotUtf8Error(line, piece)
            if not is_valid:
                raise FileError(
                    f"line {line:,} is not valid {self._encoding}; correct it, or give the right "
                    "--encoding"
                )
        if decoder.getstate()[0]:
            raise FileError(
                f"line {self.lines + 1:,} ends within a character of {self._encoding}, so it is "
                "cut short; copy it again"
            )


def _transcoded(decoder: codecs.IncrementalDecoder, piece: bytes) -> tuple[bytes, bool]:
    """Return a piece as UTF-8, up to any bad byte, and whether all of it was valid."""
    state = decoder.getstate()
    try:
        return decoder.decode(piece).encode(), True
    except UnicodeError as error:
        decoder.setstate(state)
        valid = max(getattr(error, "start", 0) - len(state[0]), 0)
        return decoder.decode(piece[:valid]).encode(errors="replace"), False


def _whole_characters(stream: BinaryIO) -> Pieces:
    """Yield pieces that end where a character does, if they are UTF-8."""
    rest = b""
    while piece := stream.read(_PIECE_BYTES):
        text = rest + piece
        whole = whole_characters(text) if len(piece) == _PIECE_BYTES else len(text)
        rest = text[whole:]
        yield text[:whole]
    if rest:
        yield rest
