"""Text as blocks of whole lines in UTF-8: what CSV and JSON share."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from ..arrays import Indices, Offsets, strings
from ..errors import FileError
from .encoding import code_page_of, likely_encoding
from .rows import Opener, Request

BLOCK_BYTES = 8 << 20
MAX_RECORD_BYTES = 32 << 20

Pieces = Iterator[bytes]
"""A text, some bytes at a time."""

CR, LF = b"\r\n"

_PIECE_BYTES = 1 << 20
"""Text is read, hashed and checked in pieces that stay in the processor's cache."""
_START_BYTES = 4096
"""A NUL among this many first bytes indicates UTF-16 or UTF-32."""
_ENCODING_PIECES = 4
"""Other encodings are detected from the first piece that is not ASCII, and this many more."""

_MARK = codecs.BOM_UTF8
_MARKS_AT_LINE_START = re.compile(rb"(?<=[\r\n])(?:\xef\xbb\xbf)+")
_LAST_CHARACTER = re.compile(rb"[\xc0-\xff][\x80-\xbf]*\Z")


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
        self.encoding = request.options.encoding or request.detected.encoding
        """The encoding, which is set when the first non-ASCII byte is read."""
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
        decoder = None
        for piece in self._detecting_encoding(_whole_characters(self._open_stream())):
            text = piece
            cause = None
            is_valid_as_it_is = self.encoding == "utf-8" and _is_utf8(piece)
            if self.encoding and not is_valid_as_it_is:
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                text, is_valid = _transcoded(decoder, piece)
                if not is_valid:
                    cause = (
                        f"is not valid {self.encoding}; correct it, or give the right --encoding"
                    )
            if b"\0" in text:
                text = text[: text.index(b"\0")]
                cause = "holds a NUL byte, so the file is corrupt or is not text; export it again"
            yield text
            if cause:
                raise FileError(f"line {self.lines + 1:,} {cause}")
        if decoder and decoder.getstate()[0]:
            raise FileError(
                f"line {self.lines + 1:,} ends within a character of {self.encoding}, so it is cut "
                "short; copy it again"
            )

    def _detecting_encoding(self, pieces: Pieces) -> Pieces:
        """Pass pieces on, and set `encoding` before the first that is not ASCII."""
        for index, piece in enumerate(pieces):
            start = b"" if index or self.encoding else piece[:_START_BYTES]
            if b"\0" in start:
                wide = likely_encoding(start)
                self.encoding = wide if wide.startswith(("utf-16", "utf-32")) else "utf-8"
            if self.encoding or piece.isascii():
                yield piece
                continue
            ahead = [piece, *islice(pieces, _ENCODING_PIECES)]
            window = b"".join(ahead)
            is_utf8 = start.startswith(_MARK) or _is_utf8(window)
            self.encoding = "utf-8" if is_utf8 else code_page_of(window)
            yield from ahead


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
    while piece := rest + stream.read(_PIECE_BYTES):
        cut = _LAST_CHARACTER.search(piece, len(piece) - 4) if len(piece) >= _PIECE_BYTES else None
        rest = cut[0] if cut else b""
        yield piece.removesuffix(rest)


def _is_utf8(data: bytes) -> bool:
    """Return whether bytes are UTF-8. This releases the GIL, and is faster than `bytes.decode`."""
    whole = strings(np.frombuffer(data, np.uint8), np.array([0, len(data)], np.int32))
    try:
        whole.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
