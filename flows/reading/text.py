"""Text as blocks of whole lines in UTF-8: what CSV and JSON share.

The file is read straight into each block, and nothing copies it again. A block's memory comes from
malloc, which `execution.tuning` has told to reuse that of earlier blocks.
"""

import re
from collections.abc import Callable, Iterator
from io import RawIOBase
from typing import BinaryIO, cast

import numpy as np

from solver.kernels import Bytes, Int, U, inline, kernel

from ..arrays import Indices, Offsets
from ..errors import FileError
from .encoding import UTF8, NotUtf8Error, Transcoded, first_invalid_byte, whole_characters

BLOCK_BYTES = 8 << 20
MAX_RECORD_BYTES = 32 << 20

Block = bytes | memoryview
"""Some text. To search a view for a byte with ``in`` is very slow."""

CR, LF = b"\r\n"

_PIECE_BYTES = 1 << 19
"""A block is read, hashed and counted in pieces that stay in the processor's cache."""
_SAMPLE_BYTES = 1 << 20
"""The words that help a user to choose a code page come from this much text."""

_MARK = b"\xef\xbb\xbf"
_MARK_START = _MARK[0]
_MARKS = re.compile(b"(?:%s)*" % _MARK)
_MARKS_AT_LINE_START = re.compile(rb"(?<=[\r\n])(?:%s)+" % _MARK)
_SPACE = re.compile(rb"(?:\s+|%s)*+" % _MARK)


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


def as_array(text: Block) -> Bytes:
    """View text as the kernels take it."""
    return np.frombuffer(text, np.uint8)


def count_lines(text: Block) -> int:
    """Count line ends: LF, CR LF or a lone CR."""
    return _census(as_array(text), 0)[0]


class Utf8Text:
    """A file as blocks of UTF-8, without the byte order marks at the starts of its lines."""

    def __init__(self, stream: BinaryIO, encoding: str | None) -> None:
        self._encoding = encoding or UTF8
        is_utf8 = self._encoding == UTF8
        self._stream = cast(RawIOBase, stream) if is_utf8 else Transcoded(stream, self._encoding)
        self.lines = 0
        """The lines that have been read. They are counted before the text is cut into blocks."""
        self._unused = memoryview(b"")
        """The text that has been read, and is in no block yet."""
        self._last_byte = 0
        self._is_ascii = True
        self._has_ended = False
        self._has_odd_bytes = False
        """Whether there has been a NUL, or perhaps a byte order mark below the first line."""
        self._has_had_accents = False
        """Whether a block has had a character that is not ASCII."""

    def start(self, size: int) -> bytes:
        """Return the first bytes after any space, unchecked. They will be in the blocks too."""
        space = 0
        while not self._has_ended and len(self._unused) < space + size:
            check_length(space, 1)
            self._read_until(2 * space + size)
            space = _matched_length(_SPACE, self._unused)
        return bytes(self._unused[space : space + size])

    def blocks(
        self, least_bytes: Callable[[], int] = lambda: 0, *, whole_lines: bool = True
    ) -> Iterator[Block]:
        """Yield the text up to its end, or up to the line of a bad byte.

        ``least_bytes`` may ask for blocks larger than `BLOCK_BYTES`. Without ``whole_lines``, a
        block may end after any character.
        """
        self._read_until(BLOCK_BYTES)
        has_mark = self._unused[: len(_MARK)] == _MARK
        ends_line = True
        while size := self._next_size(max(BLOCK_BYTES, least_bytes()), whole_lines):
            bad = self._first_bad_byte(self._unused[:size])
            if bad is not None:
                # The lines above come first, so that a file's first fault is the one reported.
                size = _last_line_end(self._unused[: bad + 1])
            block = self._without_marks(self._unused[:size], ends_line)
            self._unused = self._unused[size:]
            if block:
                ends_line = block[-1] in (CR, LF)
                if not (self._is_ascii or self._has_had_accents):
                    self._has_had_accents = as_array(block).max() > 127
                yield block
            if bad is not None:
                raise self._error_at(bad - size, has_mark)
        self.lines += not ends_line

    def _first_bad_byte(self, text: memoryview) -> int | None:
        """Return where there is a NUL or a byte that is not UTF-8, if anywhere."""
        nul = bytes(text).find(0) if self._has_odd_bytes else -1
        invalid = None if self._is_ascii else first_invalid_byte(text if nul < 0 else text[:nul])
        return nul if invalid is None and nul >= 0 else invalid

    def _error_at(self, bad: int, has_mark: bool) -> FileError:
        line = self._line_at(bad)
        if self._unused[bad] == 0:
            return FileError(
                f"line {line:,} holds a NUL byte, so the file is corrupt or is not text; export it "
                "again. For UTF-16 without a byte order mark, give --encoding utf-16-le"
            )
        if has_mark or self._encoding in ("utf-16", "utf-32"):
            return FileError(
                f"line {line:,} is not valid {self._encoding.upper()}, which the file's byte order "
                "mark declares; correct it, or copy it again if it is cut short"
            )
        if self._encoding != UTF8:
            return FileError(
                f"line {line:,} is not valid {self._encoding}; correct it, or give the right "
                "--encoding"
            )
        self._read_until(bad + _SAMPLE_BYTES)
        sample = bytes(self._unused[max(bad - 100, 0) : bad + _SAMPLE_BYTES])
        return NotUtf8Error(line, sample, follows_utf8=self._has_had_accents)

    def _next_size(self, size: int, whole_lines: bool) -> int:
        """Read on, and return the size of the next block: about ``size``, or one longer line."""
        find_end = _last_line_end if whole_lines else whole_characters
        while True:
            self._read_until(size)
            if self._has_ended and len(self._unused) <= size:
                return len(self._unused)
            text = self._unused[:size]
            if end := find_end(text):
                return end
            if self._first_bad_byte(text[: whole_characters(text)]) is not None:
                return size  # this is no long line, and `blocks` names the cause
            check_length(size - len(_MARK + b"\r"), self._line_at(0))
            size *= 2

    def _read_until(self, size: int) -> None:
        """Read until ``size`` bytes are unused, or the file ends."""
        filled = len(self._unused)
        if filled >= size or self._has_ended:
            return
        buffer = np.empty(size, np.uint8).data
        buffer[:filled] = self._unused
        while filled < size and not self._has_ended:
            count = self._stream.readinto(buffer[filled : filled + _PIECE_BYTES]) or 0
            self._has_ended = not count
            if count:
                self._count(buffer[filled : filled + count].toreadonly())
            filled += count
        self._unused = buffer[:filled].toreadonly()

    def _count(self, piece: memoryview) -> None:
        lines, is_ascii, has_odd_bytes = _census(as_array(piece), self._last_byte)
        self._is_ascii &= is_ascii
        self.lines += lines
        self._has_odd_bytes |= has_odd_bytes
        self._last_byte = piece[-1]

    def _line_at(self, at: int) -> int:
        """Return the number of the line that holds a byte of the unused text."""
        return self.lines - count_lines(self._unused[at:]) + 1

    def _without_marks(self, text: memoryview, starts_line: bool) -> Block:
        if starts_line:
            text = text[_matched_length(_MARKS, text) :]
        if not self._has_odd_bytes or _MARK not in bytes(text):
            return text
        cleaned = _MARKS_AT_LINE_START.sub(b"", text)
        self.lines -= count_lines(text) - count_lines(cleaned)  # a mark may lie between CR and LF
        return cleaned


def _matched_length(pattern: re.Pattern[bytes], text: memoryview) -> int:
    match = pattern.match(text)
    return match.end() if match else 0


def _last_line_end(text: memoryview) -> int:
    """Return where the last whole line ends. A CR at the very end may be half of CR LF."""
    for start in (max(len(text) - 4096, 0), 0):  # most lines are short
        tail = bytes(text[start:])
        if end := max(tail.rfind(LF), tail.rfind(CR, 0, -1)) + 1:
            return start + end
    return 0


@kernel
def _census(data: Bytes, byte_before: int) -> tuple[int, bool, bool]:
    """Return the count of line ends, whether all bytes are ASCII, and whether any is odd."""
    if not len(data):
        return 0, True, False
    ends_line, is_odd = _classify(np.uint8(byte_before), data[0])
    lines = np.int64(ends_line)
    odd = np.uint8(is_odd)
    bits = data[0]
    # These runs are short enough to count in one byte, so the compiler takes 16 bytes at a time.
    for start in range(1, len(data), 192):
        count = np.uint8(0)
        for at in range(U(start), U(min(start + 192, len(data)))):
            ends_line, is_odd = _classify(data[at - U(1)], data[at])
            count = np.uint8(count + np.uint8(ends_line))
            odd = np.uint8(odd | np.uint8(is_odd))
            bits = np.uint8(bits | data[at])
        lines += count
    return int(lines), bits < 128, odd != 0


@inline
def _classify(before: Int, byte: Int) -> tuple[Int, Int]:
    """Return whether a line end starts at a byte, and whether it is a NUL or may start a mark."""
    follows_cr = before == np.uint8(CR)
    starts_line = follows_cr | (before == np.uint8(LF))
    starts_line_end = (byte == np.uint8(CR)) | ((byte == np.uint8(LF)) & ~follows_cr)
    return starts_line_end, (byte == np.uint8(0)) | (starts_line & (byte == np.uint8(_MARK_START)))
