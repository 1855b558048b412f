"""Text in bounded blocks, and columns cut out of them: what CSV and JSON share."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from solver.bits import read_word
from solver.kernels import Int, U, Words, inline, kernel, trailing_zeros

from ..errors import FileError
from .arrays import Bytes, Mask, Offsets, strings
from .encoding import detect_encoding
from .rows import Indices

BLOCK_BYTES = 4 << 20
MAX_RECORD_BYTES = 32 << 20

MISSING, PLAIN, ESCAPED, NUMBER = range(4)
"""The kinds of cell. An escaped one still holds its format's escapes."""

CR, LF, SPACE, TAB, QUOTE = b'\r\n \t"'


class Text:
    """The part of a file that has been read but not yet used, as UTF-8."""

    def __init__(self, stream: BinaryIO, encoding: str | None, notes: list[str]) -> None:
        self._blocks = _utf8_blocks(stream, encoding, notes)
        self.data = b""
        self.line = 1
        """The number of the line that ``data`` starts in."""
        self.final = False
        """Whether ``data`` reaches the end of the file."""
        self.extend()
        self.data = self.data.removeprefix(codecs.BOM_UTF8)
        if not self.data:  # more often a failed export than a list of nothing
            raise FileError("it is empty, without even a header")

    @property
    def array(self) -> Bytes:
        return np.frombuffer(self.data, np.uint8)

    def use(self, count: int, line: int) -> None:
        """Drop ``count`` bytes, which end in ``line``, and read on if little is left."""
        self.data, self.line = self.data[count:], line
        if len(self.data) < BLOCK_BYTES // 2 or not count:
            self.extend()

    def extend(self) -> None:
        """Read another block, as the record at the start of ``data`` goes on."""
        if len(self.data) > MAX_RECORD_BYTES:
            raise FileError(
                f"the record at line {self.line:,} is longer than the limit of "
                f"{MAX_RECORD_BYTES >> 20} MiB, or has a quote that never closes"
            )
        if not self.final:
            block, self.final = next(self._blocks)
            self.data += block


def _utf8_blocks(
    stream: BinaryIO, encoding: str | None, notes: list[str]
) -> Iterator[tuple[bytes, bool]]:
    """Yield blocks of UTF-8, each with whether it is the last."""
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    block = stream.read(BLOCK_BYTES)
    while True:
        following = stream.read(BLOCK_BYTES)
        # ASCII says nothing about the encoding, so the sample starts where it ends.
        if decoder is None and (not block.isascii() or b"\0" in block):
            encoding = detect_encoding(block + following[:4096])
            decoder = codecs.getincrementaldecoder(encoding)()
            if not encoding.startswith("utf-8"):
                notes.append(f"read as {encoding}; --encoding overrides this")
        if decoder is not None:
            try:
                block = decoder.decode(block, not following).encode()
            except UnicodeError as error:
                raise FileError(f"it is not valid {encoding}; try --encoding") from error
            if b"\0" in block:
                raise FileError("it holds NUL bytes, so it is corrupt or not text")
        yield block, not following
        block = following


@kernel
def marks(data: Bytes, first: Int, second: Int, third: Int) -> Words:
    """Return a bit for each byte, set at the three given and past the end, for `next_mark`."""
    flags = np.ones((len(data) // 64 + 2) * 64, np.uint8)
    a, b, c = np.uint8(first), np.uint8(second), np.uint8(third)
    for at in range(len(data)):
        flags[at] = (data[at] == a) | (data[at] == b) | (data[at] == c)
    packed = np.empty(len(flags) // 8, np.uint8)
    for at, eight in enumerate(flags.view(U)):
        packed[at] = eight * U(0x0102040810204080) >> U(56)  # gathers each byte's lowest bit
    return packed.view(U)


@inline
def next_mark(marked: Words, at: Int) -> Int:
    """Return the first marked byte from ``at`` on, looking at 64 in a step."""
    while not read_word(marked, at):
        at += 64
    return at + np.int64(trailing_zeros(read_word(marked, at)))


@inline
def ends_line(data: Bytes, at: Int) -> Int:
    """Return whether the byte at ``at`` is the last of an LF, a CR LF or a lone CR."""
    byte = data[U(at)]
    return byte == LF or (byte == CR and (at + 1 == len(data) or data[U(at + 1)] != LF))


@dataclass
class Cells:
    """Cells of a block of text, each as its start, its stop and its kind."""

    data: Bytes
    spans: NDArray[np.int32]
    """Indexed by row, then column."""
    unescape: Callable[[pa.Array, Mask], pa.Array]

    def column(self, index: int) -> pa.Array:
        """Return a column as strings; null where the cell is missing."""
        data, offsets, kinds = _gather(self.data, self.spans, index)
        column = strings(data, offsets, None if kinds.all() else kinds != MISSING)
        escaped = kinds == ESCAPED
        return self.unescape(column, escaped) if escaped.any() else column

    def columns_but(self, index: int) -> list[pa.Array]:
        return [self.column(other) for other in range(self.spans.shape[1]) if other != index]


def cut_records(data: Bytes, records: Indices, rows: Indices) -> pa.Array:
    """Return the text of some rows, given each record's start and stop."""
    spans = records[rows, None, :3].astype(np.int32, order="C")
    return strings(*_gather(data, spans, 0)[:2])


@kernel
def _gather(data: Bytes, spans: NDArray[np.int32], column: int) -> tuple[Bytes, Offsets, Bytes]:
    offsets = np.zeros(len(spans) + 1, np.int32)
    kinds = np.empty(len(spans), np.uint8)
    for row in range(len(spans)):
        offsets[row + 1] = offsets[row] + spans[row, column, 1] - spans[row, column, 0]
        kinds[row] = spans[row, column, 2]
    text = np.empty(offsets[-1] + 16, np.uint8)
    for row in range(len(spans)):
        start, to = U(spans[row, column, 0]), U(offsets[row])
        length = U(offsets[row + 1]) - to
        if length <= U(16) and start + U(16) <= U(len(data)):
            length = U(16)  # a fixed size is quicker, and the next cell overwrites the excess
        for at in range(length):
            text[to + at] = data[start + at]
    return text, offsets, kinds
