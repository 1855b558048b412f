"""Text as blocks of whole lines in UTF-8: what CSV and JSON share."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from ..arrays import Indices, Offsets, strings
from ..errors import FileError
from .encoding import detect_encoding, is_mostly_utf8, sample_words
from .rows import Opener, Request

BLOCK_BYTES = 8 << 20
MAX_RECORD_BYTES = 32 << 20

CR, LF = b"\r\n"

_PIECE_BYTES = 1 << 20
"""Text is read, hashed and checked in pieces that stay in the processor's cache."""
_START_BYTES = 4096
"""A NUL among this many first bytes indicates UTF-16 or UTF-32."""
_ENCODING_BYTES = 4 << 20
"""Other encodings are detected from this many bytes, starting at the first non-ASCII byte."""
_CONTEXT_BYTES = 256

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


def whole_lines(pieces: Iterator[bytes], wanted: Callable[[], int] = lambda: 0) -> Iterator[bytes]:
    """Regroup pieces into blocks that end where a line does, or are past the limit for a line.

    ``wanted`` may ask for blocks larger than `BLOCK_BYTES`.
    """
    held: list[bytes] = []
    size = 0
    try:
        for piece in _no_longer_than_a_block(pieces):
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


def _no_longer_than_a_block(pieces: Iterator[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        yield from (piece[at : at + BLOCK_BYTES] for at in range(0, len(piece), BLOCK_BYTES))


class _BadByteError(Exception):
    """The text cannot be read past some byte. The message says why."""


class Utf8Text:
    """A file as pieces of UTF-8, without its byte order mark."""

    def __init__(self, open_stream: Opener, request: Request) -> None:
        self._open_stream = open_stream
        self._check = request.is_detecting
        self.encoding = request.options.encoding or request.detected.encoding
        """The encoding, which is set when the first non-ASCII byte is read."""
        self.lines = 0
        """How many lines `pieces` has yielded."""

    def pieces(self) -> Iterator[bytes]:
        last = b"\n"
        try:
            for piece in self._decoded():
                self.lines += count_lines(piece) - (last + piece[:1] == b"\r\n")
                last = piece[-1:] or last
                yield piece
        except _BadByteError as error:
            raise FileError(f"line {self.lines + 1:,} {error}") from None
        self.lines += last not in b"\r\n"

    def _decoded(self) -> Iterator[bytes]:
        """Yield the text up to its end, or up to a bad byte."""
        pieces = _whole_characters(self._open_stream())
        if self.encoding is None:
            pieces = self._detecting_encoding(pieces)
        decoder = None
        for index, piece in enumerate(pieces):
            text = piece
            cause = None
            if self.encoding not in (None, "utf-8"):
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                text, is_valid = _transcoded(decoder, piece)
            elif self.encoding and self._check and not _is_utf8(piece):
                text, is_valid = _transcoded(
                    codecs.getincrementaldecoder("utf-8")(), piece + b"\xff"
                )
            else:
                is_valid = True
            if not is_valid:
                cause = f"is not valid {self.encoding}; correct it, or give the right --encoding"
            if self._check and b"\0" in text:
                text = text[: text.index(b"\0")]
                cause = "holds a NUL byte, so the file is corrupt or is not text; export it again"
            yield text if index else text.removeprefix(codecs.BOM_UTF8)
            if cause:
                raise _BadByteError(cause)
        if decoder and decoder.getstate()[0]:
            raise _BadByteError(
                f"ends within a character of {self.encoding}, so it is cut short; copy it again"
            )

    def _detecting_encoding(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """Pass pieces on, and set `encoding` before the first that is not ASCII."""
        first = next(pieces, b"")
        start = first[:_START_BYTES]
        pieces = chain([first], pieces)
        if b"\0" in start:
            wide = detect_encoding(start)
            self.encoding = wide if wide.startswith(("utf-16", "utf-32")) else "utf-8"
        elif start.startswith(codecs.BOM_UTF8):
            self.encoding = "utf-8"
        context = b""
        while self.encoding is None:
            piece = next(pieces, None)
            if piece is None:
                return
            if np.frombuffer(piece, np.uint8).max(initial=0) < 0x80:
                context = (context + piece[-_CONTEXT_BYTES:])[-_CONTEXT_BYTES:]
                yield piece
                continue
            window, read = _window(context, piece, pieces)
            self.encoding = _encoding_of(start, window)
            pieces = chain(read, pieces)
        yield from pieces


def _window(context: bytes, piece: bytes, pieces: Iterator[bytes]) -> tuple[bytes, list[bytes]]:
    """Return the bytes that decide the encoding, and the pieces that were read to get them."""
    first_accent = int(np.argmax(np.frombuffer(piece, np.uint8) >= 0x80))
    context += piece[max(first_accent - _CONTEXT_BYTES, 0) : first_accent]
    before = context[-_CONTEXT_BYTES:]
    read = [piece]
    size = len(piece) - first_accent
    while size < _ENCODING_BYTES:
        more = next(pieces, b"")
        if not more:
            break
        read.append(more)
        size += len(more)
    return before + b"".join(read)[first_accent : first_accent + _ENCODING_BYTES], read


def _encoding_of(start: bytes, window: bytes) -> str:
    if _is_utf8(window):
        return "utf-8"
    sample = sample_words(start.splitlines()[0], window)
    return "utf-8" if is_mostly_utf8(sample) else detect_encoding(sample)


def _transcoded(decoder: codecs.IncrementalDecoder, piece: bytes) -> tuple[bytes, bool]:
    """Return a piece as UTF-8, up to any bad byte, and whether all of it was valid."""
    state = decoder.getstate()
    try:
        return decoder.decode(piece).encode(), True
    except UnicodeError as error:
        decoder.setstate(state)
        valid = max(getattr(error, "start", 0) - len(state[0]), 0)
        return decoder.decode(piece[:valid]).encode(errors="replace"), False


def _whole_characters(stream: BinaryIO) -> Iterator[bytes]:
    """Yield pieces that end where a character does, if they are UTF-8."""
    size = max(min(BLOCK_BYTES, _PIECE_BYTES), _START_BYTES + 4)
    rest = b""
    while piece := rest + stream.read(size):
        cut = _LAST_CHARACTER.search(piece, len(piece) - 4) if len(piece) >= size else None
        rest = cut[0] if cut else b""
        yield piece[: cut.start()] if cut else piece
        size = min(BLOCK_BYTES, _PIECE_BYTES)


def _is_utf8(data: bytes) -> bool:
    """Return whether bytes are UTF-8. This releases the GIL, and is faster than `bytes.decode`."""
    whole = strings(np.frombuffer(data, np.uint8), np.array([0, len(data)], np.int32))
    try:
        whole.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
