"""Find the records of a JSON text, so that it can stream. What they hold is left to the parser."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from solver.kernels import Bytes, Int, U, inline, kernel, trailing_zeros, word_at

from ...arrays import Indices, Offsets
from ...errors import FileError
from ..csv.splitter import PLAIN, cut, span
from ..text import CR, LF, Utf8Text, as_array, check_length, count_lines

_ARRAY_OPENING = re.compile(r'\[(?![^\r\n]*\][ \t]*[\r\n]+[{["\d])')
"""Matches the start of an array, but not of JSON Lines whose first record is an array."""

_ITEM_ENDS = tuple(b",]")
_BLANKS = tuple(b" \t")
_SPACES = tuple(b" \t\r\n")
_DEPTH_CHANGE = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)])


class Records(NamedTuple):
    """JSON records in ``text``, each perhaps with space around it."""

    text: Bytes
    starts: Offsets
    stops: Offsets
    lines: Indices
    """The line number of each record in the file."""
    in_array: bool
    empty_rows: int = 0

    def size(self) -> int:
        """Estimate the bytes that these take while they are parsed."""
        return 6 * int(self.stops[-1] - self.starts[0]) if len(self.lines) else 0

    def parts(self, size: int) -> Iterator["Records"]:
        """Yield at most ``size`` records at a time. The first part also counts the empty rows."""
        for first in range(0, len(self.lines) or 1, size):
            rows = slice(first, first + size)
            yield self._replace(
                starts=self.starts[rows],
                stops=self.stops[rows],
                lines=self.lines[rows],
                empty_rows=0 if first else self.empty_rows,
            )

    def as_written(self, rows: slice | Indices) -> pa.Array:
        return cut(self.text, span(self.starts[rows], self.stops[rows], PLAIN))


Blocks = Iterator[Records]


class RecordFinder:
    """Finds the lines of JSON Lines or the items of an array, and counts them."""

    def __init__(self, text: Utf8Text, start: str) -> None:
        self._text = text
        self._is_array = bool(_ARRAY_OPENING.match(start))
        self._is_one_line = not re.search(r"[\r\n]", start)
        self._blank_lines = 0
        self._items = 0

    def count(self) -> int:
        """Return how many records there are, by the text's lines or by the array's commas."""
        return self._items if self._is_array else self._text.lines - self._blank_lines

    def find(self) -> Blocks:
        return self._array_items() if self._is_array else self._lines()

    def _lines(self) -> Blocks:
        line = 1
        for block in self._text.blocks():
            data = as_array(block)
            (starts, stops, lines), count = _split_lines(data)
            blank = count - len(lines)
            self._blank_lines += blank
            yield Records(data, starts, stops, lines + np.int64(line), False, blank)
            line += count

    def _array_items(self) -> Blocks:
        """An editor shows all items of a one-line array in one line, so those are numbered."""
        blocks = self._text.blocks(whole_lines=False)
        start = b""
        while b"[" not in start:
            start += next(blocks)
        before, _, data = start.partition(b"[")
        line = count_lines(before) + 1
        while True:
            data = data.replace(b"\r\n", b"\n")
            (starts, stops, lines), used, is_closed = _split_items(as_array(data))
            if self._items or data[:used].strip() != b"]":
                numbers = self._items + 1 + np.arange(len(lines))
                lines = numbers if self._is_one_line else lines + np.int64(line)
                self._items += len(lines)
                yield Records(as_array(data), starts, stops, lines, in_array=True)
            line += count_lines(data[:used])
            data = data[used:]
            if is_closed:
                break
            check_length(len(data), line)
            if not (more := next(blocks, b"")):
                raise FileError(f"the JSON array is cut short at line {line:,}; export it again")
            data += more
        if data.strip() or any(bytes(block).strip() for block in blocks):
            raise FileError(
                f"more text follows the JSON array that ends in line {line:,}; split the file"
            )


@kernel
def _split_lines(data: Bytes) -> tuple[Offsets, int]:
    """Return the start, stop and number of each line that is not blank, and the count of all."""
    rows = np.empty((len(data) // 2 + 1, 3), np.int32)
    count = line = start = 0
    while start < len(data):
        first = start
        while first < len(data) and data[U(first)] in _BLANKS:
            first += 1
        stop = _line_end(data, first)
        if stop > first:
            rows[count] = start, stop, line
            count += 1
        line += 1
        start = stop + 1
        if start < len(data) and data[U(stop)] == CR and data[U(start)] == LF:
            start += 1
    return rows[:count].T.copy(), line


@inline
def _line_end(data: Bytes, at: Int) -> Int:
    """Return where the next CR or LF is, or the end of the text."""
    while at < len(data):
        while at + 8 <= len(data):
            # This sets the high bit of the first of eight bytes that is no higher than CR.
            word = word_at(data, at)
            low = (word - U(0x0E0E0E0E0E0E0E0E)) & ~word & U(0x8080808080808080)
            if low:
                at += np.int64(trailing_zeros(low) >> U(3))
                break
            at += 8
        if at == len(data) or data[U(at)] in (LF, CR):
            break
        at += 1
    return at


@kernel
def _split_items(data: Bytes) -> tuple[Offsets, int, bool]:
    """Split the text after an array's opening bracket, or after one of its commas.

    Return the starts, stops and lines of the whole items, the bytes that they take, and whether the
    array ends there.
    """
    items = np.empty((len(data), 3), np.int32)
    count = used = line = depth = start = stop = first_line = 0
    in_string = is_escaped = is_closed = False
    for at, byte in enumerate(data):
        if stop <= used:  # the item has not begun
            start = at
            first_line = line
        if in_string:
            in_string = is_escaped or byte != ord('"')
            is_escaped = byte == ord("\\") and not is_escaped
        elif depth <= 0 and byte in _ITEM_ENDS:
            items[count] = start, max(start, stop), first_line
            count += 1
            used = at + 1
            is_closed = byte == ord("]")
            if is_closed:
                break
        else:
            in_string = byte == ord('"')
            depth += _DEPTH_CHANGE[byte]
        if byte in _SPACES:
            line += byte in (LF, CR)
        else:
            stop = at + 1
    return items[:count].T.copy(), used, is_closed
