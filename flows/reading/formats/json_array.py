"""Find the items of a JSON array, so that it can stream. What they hold is left to the parser."""

import re
from collections.abc import Iterator

import numpy as np

from ...errors import FileError
from ..arrays import Indices
from ..text import CR, LF, check_length

MAX_DEPTH = 256

OPENING = re.compile(rb'\s*\[(?![^\r\n]*\][ \t]*[\r\n]+[{["\d])')
"""An opening bracket, but not of a first line that is whole and has more lines after it."""

_STRUCTURE = bytes(byte in b'"[]{},' for byte in range(256))
_STEP = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def punctuation(data: bytes, line: int) -> tuple[Indices, Indices]:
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


def array_items(first: bytes, pieces: Iterator[bytes]) -> Iterator[tuple[list[bytes], Indices]]:
    """Yield the items of the array that opens in ``first``, some at a time, with their lines."""
    at = first.index(b"[") + 1
    data, line, count = first[at:], len(first[:at].splitlines()), 0
    # An editor shows every item of a one-line array in the same line, so these are counted.
    one_line = not re.search(rb"[\r\n]", first.strip())
    while True:
        places, depths = punctuation(data, line)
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
        yield items, lines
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
