"""The loops that make the values of a page. `spans.py` says how a cell is packed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver.kernels import Bytes, Int, U, Words, inline, kernel, set_word_at, word_at

from ..arrays import Indices

Codes = NDArray[np.int32]
"""The place of each row's value in a dictionary, or `NULL_CODE`."""

NULL_CODE = -1

_STRIDE = 24
"""Text is copied this many bytes at a time. The next cell overwrites the excess."""

_FIRST_DICTIONARY_SIZE = 1 << 12
_DICTIONARY_GROWTH = 16
_SLOTS_A_VALUE = 4
_MIXER = U(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], U)


@inline
def _is_present(cell: Int) -> Int:
    return cell & 1


@inline
def _start(cell: Int) -> Int:
    return cell >> 32


@inline
def _length(cell: Int) -> Int:
    return (cell & 0xFFFFFFFF) >> 2


@kernel
def spans_from_offsets(offsets: NDArray[Any], origin: int) -> Indices:
    """Return the cells between consecutive offsets, with their starts counted from ``origin``."""
    spans = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(spans)):
        start = np.int64(offsets[row])
        spans[row] = (start - origin) << 32 | (offsets[row + 1] - start) << 2 | 1
    return spans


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
        cell = spans[row]
        if not _is_present(cell):
            codes[row] = NULL_CODE
            continue
        length = U(_length(cell))
        first = _word(data, cell, 0)
        second = _word(data, cell, 8)
        mixed = _mix(_mix(length, first), second)
        for at in range(16, _length(cell), 8):
            mixed = _mix(mixed, _word(data, cell, at))
        slot = mixed * _MIXER >> U(64 - bits)
        while slots[slot] != NULL_CODE:
            known = U(slots[slot])
            differs = (keys[known, 0] ^ length) | (keys[known, 1] ^ first)
            differs |= keys[known, 2] ^ second
            if not differs and _ends_alike(data, cell, spans, first_rows, known):
                break
            slot = (slot + U(1)) & U(len(slots) - 1)
        if slots[slot] == NULL_CODE:
            if count == len(first_rows):
                return -1
            slots[slot] = count
            keys[count, 0] = length
            keys[count, 1] = first
            keys[count, 2] = second
            first_rows[count] = row
            count += 1
        codes[row] = slots[slot]
    return count


@inline
def _ends_alike(data: Bytes, cell: Int, spans: Indices, first_rows: Indices, code: Int) -> bool:
    """Return whether a cell equals a known value of its length, from the 17th byte on."""
    for at in range(16, _length(cell), 8):
        if _word(data, cell, at) != _word(data, spans[first_rows[code]], at):
            return False
    return True


@inline
def _mix(mixed: Int, word: Int) -> Int:
    product = (mixed ^ word) * _MIXER
    return product ^ product >> U(32)


@inline
def _word(data: Bytes, cell: Int, at: Int) -> Int:
    """Return eight bytes of a cell from ``at`` on, with zeros past its end."""
    count = max(min(_length(cell) - at, 8), 0)
    start = _start(cell) + at
    if start + 8 <= len(data):
        return word_at(data, start) & _LOW_BYTES[U(count)]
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
