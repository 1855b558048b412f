"""The loops that make the values of a page. `spans.py` says how a cell is packed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver.kernels import Bytes, Int, U, Words, inline, kernel, prefetch, set_word_at, word_at

from ..arrays import Indices

Codes = NDArray[np.int32]
"""The place of each row's value in a dictionary, or `NULL_CODE`."""

NULL_CODE = -1

_STRIDE = 24
"""Text is copied this many bytes at a time. The next cell overwrites the excess."""

_AHEAD = 32
"""How many rows ahead a cell is prefetched."""

_MOST_IN_A_VIEW = 12

_FIRST_DICTIONARY_SIZE = 1 << 13
_DICTIONARY_GROWTH = 8
_SLOTS_A_VALUE = 4
_MIXER = U(0x9E3779B97F4A7C15)
_LOW_BYTES = (255 * np.tri(17, 16, -1, np.uint8)).view(U)
"""For each count up to 16, two words in which that many first bytes are all ones."""


@inline
def _is_present(cell: Int) -> Int:
    return cell & 1


@inline
def _start(cell: Int) -> Int:
    return cell >> 32


@inline
def _length(cell: Int) -> Int:
    return (cell & 0xFFFFFFFF) >> 2


@inline
def _prefetch_later_cell(data: Bytes, spans: Indices, row: Int) -> None:
    """A column's cells lie far apart in CSV and JSON, so each would wait for memory."""
    prefetch(data, U(_start(spans[U(min(row + _AHEAD, len(spans) - 1))])))


@kernel
def spans_from_offsets(offsets: NDArray[Any], origin: int) -> Indices:
    """Return the cells between consecutive offsets, with their starts counted from ``origin``."""
    spans = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(spans)):
        start = np.int64(offsets[row])
        spans[row] = (start - origin) << 32 | (offsets[row + 1] - start) << 2 | 1
    return spans


@kernel
def string_views(data: Bytes, spans: Indices) -> Words:
    """Return Arrow's view of each cell: its length, and its text or where in ``data`` that lies."""
    views = np.empty((len(spans), 2), U)
    for row in range(len(spans)):
        _prefetch_later_cell(data, spans, row)
        cell = spans[row]
        first, second = _first_words(data, cell)
        views[row, 0] = U(_length(cell)) | first << U(32)
        whole_text = first >> U(32) | second << U(32)
        views[row, 1] = whole_text if _length(cell) <= _MOST_IN_A_VIEW else U(_start(cell) << 32)
    return views


@kernel
def plain_text(data: Bytes, spans: Indices, enough_bytes: int) -> tuple[Bytes, int, int]:
    """Write the first cells, each as its length in four bytes and then its text.

    Return these bytes, the rows that it took to reach ``enough_bytes``, and the nulls among them.
    """
    rows = 0
    present = 0
    size = 0
    while rows < len(spans) and size < enough_bytes:
        cell = spans[U(rows)]
        present += _is_present(cell)
        size += 4 * _is_present(cell) + _length(cell)
        rows += 1
    values = np.empty(size + _STRIDE, np.uint8)
    to = 0
    for row in range(rows):
        _prefetch_later_cell(data, spans, row)
        cell = spans[row]
        start = _start(cell)
        length = _length(cell)
        set_word_at(values, to, U(length))
        to += 4 * _is_present(cell)
        if start + length + _STRIDE <= len(data):
            done = 0
            while True:
                for at in (done, done + 8, done + 16):
                    set_word_at(values, to + at, word_at(data, start + at))
                done += _STRIDE
                if done >= length:
                    break
        else:
            for at in range(length):
                values[to + at] = data[start + at]
        to += length
    return values[:size], rows, rows - present


@kernel
def bit_packed(codes: Codes, width: int) -> tuple[Bytes, int]:
    """Pack the codes that are not null, in whole groups of eight. Return also their number."""
    packed = np.zeros((len(codes) + 7) // 8 * width + 8, np.uint8)
    count = 0
    to = 0
    word = U(0)
    bits = 0
    for row in range(len(codes)):
        if codes[row] == NULL_CODE:
            continue
        count += 1
        word |= U(codes[row]) << U(bits)
        bits += width
        if bits >= 32:
            set_word_at(packed, to, word)
            to += 4
            word >>= U(32)
            bits -= 32
    set_word_at(packed, to, word)
    return packed[: (count + 7) // 8 * width], count


@kernel
def dictionary_codes(data: Bytes, spans: Indices) -> tuple[Codes, Indices]:
    """Return each cell's code, and for each code the row in which it first appears."""
    codes = np.empty(len(spans), np.int32)
    room = min(_FIRST_DICTIONARY_SIZE, len(spans))
    while True:
        bits = 1
        while 1 << bits < _SLOTS_A_VALUE * room:
            bits += 1
        slots = np.full(1 << bits, NULL_CODE, np.int32)
        keys = np.empty((room, 3), U)
        first_rows = np.empty(room, np.int64)
        count = _look_up(data, spans, bits, slots, keys, first_rows, codes)
        if count >= 0:
            return codes, first_rows[:count]
        room = min(_DICTIONARY_GROWTH * room, len(spans))


@inline
def _look_up(
    data: Bytes,
    spans: Indices,
    bits: Int,
    slots: Codes,
    keys: Words,
    first_rows: Indices,
    codes: Codes,
) -> Int:
    """Fill ``codes`` from an open hash table. Return how many differ, or -1 if it is too small.

    A value's key is its length and its first 16 bytes, which for most values is all of them.
    """
    count = 0
    for row in range(len(spans)):
        _prefetch_later_cell(data, spans, row)
        cell = spans[row]
        if not _is_present(cell):
            codes[row] = NULL_CODE
            continue
        length = U(_length(cell))
        first, second = _first_words(data, cell)
        mixed = _mix(first + length) ^ second
        is_long = length > U(16)
        if is_long:
            for at in range(16, _length(cell), 8):
                mixed = _mix(mixed) ^ _word(data, cell, at)
        slot = mixed * _MIXER >> U(64 - bits)
        code = slots[slot]
        while code != NULL_CODE:
            differs = (keys[U(code), 0] ^ length) | (keys[U(code), 1] ^ first)
            differs |= keys[U(code), 2] ^ second
            if not differs and (not is_long or _ends_alike(data, cell, spans[first_rows[code]])):
                break
            slot = (slot + U(1)) & U(len(slots) - 1)
            code = slots[slot]
        if code == NULL_CODE:
            if count == len(first_rows):
                return -1
            code = np.int32(count)
            slots[slot] = code
            keys[count, 0] = length
            keys[count, 1] = first
            keys[count, 2] = second
            first_rows[count] = row
            count += 1
        codes[row] = code
    return count


@inline
def _ends_alike(data: Bytes, cell: Int, other: Int) -> bool:
    """Return whether two cells of one length are equal from the 17th byte on."""
    for at in range(16, _length(cell), 8):
        if _word(data, cell, at) != _word(data, other, at):
            return False
    return True


@inline
def _mix(word: Int) -> Int:
    product = word * _MIXER
    return product ^ product >> U(32)


@inline
def _first_words(data: Bytes, cell: Int) -> tuple[Int, Int]:
    """Return the `_word` at 0 and at 8, with one check of the bounds."""
    start = _start(cell)
    if start + 16 > len(data):
        return _word(data, cell, 0), _word(data, cell, 8)
    count = U(min(_length(cell), 16))
    first = word_at(data, start) & _LOW_BYTES[count, 0]
    return first, word_at(data, start + 8) & _LOW_BYTES[count, 1]


@inline
def _word(data: Bytes, cell: Int, at: Int) -> Int:
    """Return eight bytes of a cell from ``at`` on, with zeros past its end."""
    count = max(min(_length(cell) - at, 8), 0)
    start = _start(cell) + at
    if start + 8 <= len(data):
        return word_at(data, start) & _LOW_BYTES[U(count), 0]
    word = U(0)
    for byte in range(count):
        word |= U(data[start + byte]) << U(8 * byte)
    return word


@kernel
def extreme_rows(data: Bytes, spans: Indices) -> tuple[int, int]:
    """Return the rows of the least and the greatest cell, in the order of their bytes, or -1."""
    least = -1
    greatest = -1
    for row in range(len(spans)):
        if _is_present(spans[row]):
            if least < 0 or _is_before(data, spans[row], spans[least]):
                least = row
            if greatest < 0 or _is_before(data, spans[greatest], spans[row]):
                greatest = row
    return least, greatest


@inline
def _is_before(data: Bytes, cell: Int, other: Int) -> Int:
    for at in range(min(_length(cell), _length(other))):
        byte = data[U(_start(cell) + at)]
        other_byte = data[U(_start(other) + at)]
        if byte != other_byte:
            return byte < other_byte
    return _length(cell) < _length(other)
