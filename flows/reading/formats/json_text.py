"""Find the records of a JSON text, so that it can stream. What they hold is left to the parser."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...arrays import Bytes, Indices, texts
from ...errors import FileError
from ..text import CR, LF, check_length, whole_lines
from .splitter import places_of

MAX_DEPTH = 256

SHAPE = "divsub needs JSON Lines, or an array of numbers or objects; in pandas, orient='records'"

_ARRAY_OPENING = re.compile(rb'\s*\[(?![^\r\n]*\][ \t]*[\r\n]+[{["\d])')
"""An opening bracket, but not of a first line that is whole and has more lines after it."""

_STRUCTURE = bytes(byte in b'"[]{},' for byte in range(256))
_STEP = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


class Records(NamedTuple):
    """Records, each on a line of ``text``. A line break within one is a CR there."""

    text: bytes
    starts: Indices
    stops: Indices
    lines: Indices
    """In the file."""
    in_array: bool
    empty_rows: int = 0

    def chosen(self, rows: slice | Indices) -> "Records":
        return Records(
            self.text, self.starts[rows], self.stops[rows], self.lines[rows], self.in_array
        )

    def parts(self, size: int) -> Iterator["Records"]:
        """Yield at most ``size`` at a time. The first part is always there, for the empty rows."""
        yield self.chosen(slice(size))._replace(empty_rows=self.empty_rows)
        for start in range(size, len(self.lines), size):
            yield self.chosen(slice(start, start + size))

    def each(self) -> Iterator[bytes]:
        return map(self.text.__getitem__, map(slice, self.starts.tolist(), self.stops.tolist()))

    def as_written(self, rows: Indices) -> pa.Array:
        records = self.chosen(rows).each()
        return texts([record.strip().replace(b"\r", b"\n").decode() for record in records])

    def objects(self) -> Bytes | None:
        """Return their lines, if each starts and ends as an object does.

        No JSON value holds ``}`` and ``{`` in a row, so none can then span two lines.
        """
        data = np.frombuffer(self.text, np.uint8)
        in_braces = (data[self.starts] == ord("{")) & (data[self.stops - 1] == ord("}"))
        return data[self.starts[0] : self.stops[-1]] if in_braces.size and in_braces.all() else None


def find_records(pieces: Iterator[bytes]) -> Iterator[Records]:
    """Yield the lines of JSON Lines, or the items of an array."""
    first = b""
    while not first.strip():
        check_length(len(first), 1)
        if not (more := next(pieces, b"")):
            raise FileError("it is empty, without even a record")
        first += more
    if re.match(rb"\s*{[ \t]*[\r\n]", first):
        raise FileError(f"it is one object over several lines; {SHAPE}")
    if _ARRAY_OPENING.match(first):
        return _array_items(first, pieces)
    return _lines(whole_lines(chain([first], pieces)))


def _lines(blocks: Iterator[bytes]) -> Iterator[Records]:
    line = 1
    for block in blocks:
        text = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
        text = text if text.endswith(b"\n") else text + b"\n"
        data = np.frombuffer(text, np.uint8)
        stops = places_of(data, LF)
        starts = np.append(0, stops[:-1] + 1)
        sizes = stops - starts
        check_length(sizes.max(), line + int(sizes.argmax()))
        if sizes.max() > MAX_DEPTH:
            openings = np.flatnonzero((data == ord("{")) | (data == ord("[")))
            in_each_line = np.diff(np.searchsorted(openings, stops), prepend=0)
            for row in np.flatnonzero(in_each_line > MAX_DEPTH).tolist():
                _punctuation(text[starts[row] : stops[row]], line + row)
        filled = sizes > 0
        for row in np.flatnonzero(filled & (data[starts] <= ord(" "))).tolist():
            filled[row] = bool(text[starts[row] : stops[row]].strip())
        rows = np.flatnonzero(filled)
        yield Records(text, starts[rows], stops[rows], line + rows, False, len(stops) - len(rows))
        line += len(stops)


def _punctuation(data: bytes, line: int) -> tuple[Indices, Indices]:
    """Return the brackets and commas outside strings, and the depth after each."""
    plain = data.replace(b"\\\\", b"..").replace(b'\\"', b"..") if b"\\" in data else data
    places = np.flatnonzero(np.frombuffer(plain.translate(_STRUCTURE), bool))
    found = np.frombuffer(plain, np.uint8)[places]
    is_quote = found == ord('"')
    outside = ~(np.logical_xor.accumulate(is_quote) | is_quote)
    depths = np.cumsum(_STEP[found[outside]])
    if depths.max(initial=0) > MAX_DEPTH:
        raise FileError(f"from line {line:,} on, it is nested deeper than the limit of {MAX_DEPTH}")
    return places[outside], depths


def _array_items(first: bytes, pieces: Iterator[bytes]) -> Iterator[Records]:
    """Yield the items of the array that opens in ``first``, some at a time."""
    at = first.index(b"[") + 1
    data, line, count = first[at:], len(first[:at].splitlines()), 0
    # An editor shows every item of a one-line array in the same line, so these are counted.
    one_line = not re.search(rb"[\r\n]", first.strip())
    while True:
        places, depths = _punctuation(data, line)
        array = np.frombuffer(data, np.uint8)
        closing = places[depths < 0][:1]
        commas = places[(depths == 0) & (array[places] == ord(","))]
        stops = np.r_[commas[commas < closing.min(initial=len(data))], closing]
        starts = np.r_[0, stops + 1]
        padded = [data[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=False)]
        items = [item.strip() for item in padded]
        line_ends = np.flatnonzero(array == (LF if LF in data else CR))
        if one_line or not items:
            lines = count + 1 + np.arange(len(items))
        else:
            indents = [len(item) - len(item.lstrip()) for item in padded]
            lines = line + np.searchsorted(line_ends, starts[:-1] + indents)
        if len(closing) and not count and items == [b""]:
            items, lines = [], lines[:0]
        yield _as_records(items, lines)
        count, line = count + len(items), line + int(np.searchsorted(line_ends, starts[-1]))
        data = data[starts[-1] :]
        if len(closing):
            if array[closing[0]] != ord("]") or data.strip() or any(map(bytes.strip, pieces)):
                raise FileError(f"more follows the JSON array that ends in line {line:,}")
            return
        check_length(len(data), line)
        if not (more := next(pieces, b"")):
            raise FileError(f"the JSON array is cut short or broken at line {line:,}")
        data += more


def _as_records(items: list[bytes], lines: Indices) -> Records:
    items = [item.replace(b"\r\n", b"\n").replace(b"\n", b"\r") for item in items]
    sizes = np.fromiter(map(len, items), np.int64, len(items))
    stops = np.cumsum(sizes + 1) - 1
    return Records(b"\n".join([*items, b""]), stops - sizes, stops, lines, in_array=True)
