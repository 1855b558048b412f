"""Find the records of a JSON text, so that it can stream. What they hold is left to the parser."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...arrays import Bytes, Indices, texts
from ...errors import FileError
from ..csv.splitter import places_of
from ..text import CR, LF, check_length, count_lines, whole_lines

MAX_DEPTH = 256
_START_BYTES = 1 << 20
"""This much of a text shows whether it is an array, and whether that is on one line."""

SHAPE = "divsub needs JSON Lines, or an array of numbers or objects; in pandas, orient='records'"

_ARRAY_OPENING = re.compile(rb'\s*\[(?![^\r\n]*\][ \t]*[\r\n]+[{["\d])')
"""Matches the start of an array, but not of JSON Lines whose first record is an array."""

_STRUCTURE = bytes(byte in b'"[]{},' for byte in range(256))
_STEP = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


class Records(NamedTuple):
    """JSON records, one on each line of ``text``. A line break inside a record is stored as CR."""

    text: bytes
    starts: Indices
    stops: Indices
    lines: Indices
    """The line number of each record in the file."""
    in_array: bool
    empty_rows: int = 0

    def size(self) -> int:
        """Estimate the bytes that these take while they are parsed."""
        return 6 * int(self.stops[-1] - self.starts[0]) if len(self.lines) else 0

    def chosen(self, rows: slice | Indices) -> "Records":
        return Records(
            self.text, self.starts[rows], self.stops[rows], self.lines[rows], self.in_array
        )

    def parts(self, size: int) -> Iterator["Records"]:
        """Yield at most ``size`` records at a time. The first part also counts the empty rows."""
        yield self.chosen(slice(size))._replace(empty_rows=self.empty_rows)
        for start in range(size, len(self.lines), size):
            yield self.chosen(slice(start, start + size))

    def each(self) -> Iterator[bytes]:
        return map(self.text.__getitem__, map(slice, self.starts.tolist(), self.stops.tolist()))

    def as_written(self, rows: Indices) -> pa.Array:
        records = self.chosen(rows).each()
        return texts([record.strip().replace(b"\r", b"\n").decode() for record in records])

    def objects(self) -> Bytes | None:
        """Return the records' lines, if each starts with ``{`` and ends with ``}``.

        Valid JSON never has ``}`` followed by ``{``, so no value can then span two lines.
        """
        data = np.frombuffer(self.text, np.uint8)
        in_braces = (data[self.starts] == ord("{")) & (data[self.stops - 1] == ord("}"))
        return data[self.starts[0] : self.stops[-1]] if in_braces.size and in_braces.all() else None


def find_records(pieces: Iterator[bytes]) -> Iterator[Records]:
    """Yield the lines of JSON Lines, or the items of an array."""
    read = []
    blank_bytes = 0
    start = b""
    for piece in pieces:
        read.append(piece)
        blank_bytes += 0 if start else len(piece)
        start = (start + piece[:_START_BYTES] if start else piece.lstrip())[:_START_BYTES]
        check_length(0 if start else blank_bytes, 1)
        if len(start) == _START_BYTES:
            break
    if not start:
        raise FileError("it is empty, without even a record; export it again, or remove it")
    pieces = chain(read, pieces)
    if re.match(rb"{[ \t]*[\r\n]", start):
        raise FileError(f"it is one object over several lines; {SHAPE}")
    if _ARRAY_OPENING.match(start):
        return _array_items(pieces, is_one_line=not re.search(rb"[\r\n]", start.rstrip()))
    return _lines(whole_lines(pieces))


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
    places = places[outside]
    depths = np.cumsum(_STEP[found[outside]])
    if depths.max(initial=0) > MAX_DEPTH:
        line += count_lines(data[: places[np.argmax(depths > MAX_DEPTH)]])
        raise FileError(
            f"line {line:,} is nested deeper than the limit of {MAX_DEPTH} levels; flatten it"
        )
    return places, depths


def _array_items(pieces: Iterator[bytes], *, is_one_line: bool) -> Iterator[Records]:
    """Yield the items of an array, some at a time.

    An editor shows all items of a one-line array in the same line, so those are numbered instead.
    """
    data = b""
    while b"[" not in data:
        data += next(pieces)
    before, _, data = data.partition(b"[")
    line = count_lines(before) + 1
    count = 0
    while True:
        data = data.replace(b"\r\n", b"\n") if CR in data else data
        places, depths = _punctuation(data, line)
        array = np.frombuffer(data, np.uint8)
        closing = places[depths < 0][:1]
        commas = places[(depths == 0) & (array[places] == ord(","))]
        ends = np.r_[commas[commas < closing.min(initial=len(data))], closing]
        is_empty_array = len(closing) and not count and not data[: closing[0]].strip()
        used = int(ends[-1]) + 1 if len(ends) else 0
        if len(ends) and not is_empty_array:
            records = _items(array[:used], ends, line)
            if is_one_line:
                records = records._replace(lines=count + 1 + np.arange(len(ends)))
            yield records
            count += len(ends)
        line += data.count(LF, 0, used) + data.count(CR, 0, used)
        data = data[used:]
        if len(closing):
            if array[closing[0]] != ord("]") or data.strip() or any(map(bytes.strip, pieces)):
                raise FileError(
                    f"more text follows the JSON array that ends in line {line:,}; split the file"
                )
            return
        check_length(len(data), line)
        more = next(pieces, None)
        if more is None:
            raise FileError(f"the JSON array is cut short at line {line:,}; export it again")
        data += more


def _items(array: Bytes, ends: Indices, line: int) -> Records:
    """Return the items that end at these commas or brackets, without the space around them."""
    text = array.copy()
    line_ends = np.flatnonzero((text == LF) | (text == CR))
    is_space = (text == ord(" ")) | (text == ord("\t"))
    is_space[line_ends] = True
    starts: Indices = np.r_[0, ends[:-1] + 1]
    stops = ends
    if is_space.any():
        filled = np.flatnonzero(~is_space)
        starts = filled[np.searchsorted(filled, starts)]
        last_filled = filled[np.maximum(np.searchsorted(filled, ends) - 1, 0)]
        stops = np.where(starts < ends, last_filled + 1, starts)
    text[line_ends] = CR
    text[ends] = LF
    lines = np.searchsorted(line_ends, starts).astype(np.int64) + line
    longest = np.argmax(stops - starts)
    check_length(stops[longest] - starts[longest], lines[longest])
    return Records(text.tobytes(), starts, stops, lines, in_array=True)
