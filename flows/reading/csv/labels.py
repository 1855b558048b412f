"""Cut a column of few different texts straight to a dictionary array.

PyArrow would copy each cell first and then hash it, which takes three times as long.
"""

import numpy as np
import pyarrow as pa

from solver.kernels import Int, U, inline, kernel, load_word, prefetch

from ...arrays import Bytes, Offsets, dictionary_array, to_arrow
from .splitter import MISSING, Dialect, Spans, cut

_SLOT_BITS = 14
_MOST_LABELS = 1 << (_SLOT_BITS - 1)
_MOST_PROBES = 64
_AHEAD = 24
"""How many rows early a cell is requested from memory."""
_SCRAMBLE = U(0x9E3779B97F4A7C15)


def cut_labels(data: Bytes, spans: Spans, dialect: Dialect) -> pa.Array | None:
    """Return what `cut` would as a dictionary array, or None if there are too many texts."""
    indices, first_cells, has_missing = _number_cells(data, spans)
    if len(indices) < len(spans):
        return None
    valid = indices >= 0 if has_missing else None
    return dictionary_array(to_arrow(indices, valid), cut(data, first_cells, dialect))


@inline
def _word(data: Bytes, start: Int, length: Int) -> Int:
    """Return up to eight bytes as one number."""
    length = min(length, U(8))
    if start + U(8) <= U(len(data)):
        half_shift = U(4) * (U(8) - length)  # a shift by 64 is not defined
        return load_word(data, start) & (~U(0) >> half_shift >> half_shift)
    word = U(0)
    for at in range(length):
        word |= U(data[start + at]) << U(8) * at
    return word


@kernel
def _number_cells(data: Bytes, spans: Spans) -> tuple[Offsets, Spans, bool]:
    """Return each cell's number or -1, the first cell with each number, and whether any is missing.

    This is a hash table with linear probing. If it fills up, no numbers are returned.
    """
    indices = np.empty(len(spans), np.int32)
    slots = np.full(1 << _SLOT_BITS, -1, np.int16)
    first_cells = np.empty(_MOST_LABELS, np.int64)
    first_words = np.empty((_MOST_LABELS, 2), U)
    count = 0
    has_missing = False
    for row, cell in enumerate(spans):
        prefetch(data, U(spans[U(min(row + _AHEAD, len(spans) - 1))] >> 32))
        if cell & 3 == MISSING:
            indices[row] = -1
            has_missing = True
            continue
        start = U(cell >> 32)
        length_and_kind = cell & 0xFFFFFFFF
        length = U(length_and_kind >> 2)
        head = _word(data, start, length)
        tail_start = max(length, U(8)) - U(8)
        tail = _word(data, start + tail_start, length)
        mixed = (head * _SCRAMBLE ^ tail) * _SCRAMBLE
        for at in range(U(8), tail_start, U(8)):
            mixed = (mixed ^ load_word(data, start + at)) * _SCRAMBLE
        slot = mixed >> U(64 - _SLOT_BITS)
        for probe in range(_MOST_PROBES + 1):
            number = slots[slot]
            if probe == _MOST_PROBES or (number < 0 and count == _MOST_LABELS):
                return indices[:0], first_cells[:0], has_missing
            if number < 0:
                number = slots[slot] = count
                first_cells[count] = cell
                first_words[count, 0] = head
                first_words[count, 1] = tail
                count += 1
                break
            other = first_cells[U(number)]
            is_same = other & 0xFFFFFFFF == length_and_kind
            is_same &= (first_words[U(number), 0] == head) & (first_words[U(number), 1] == tail)
            for at in range(U(8), tail_start if is_same else U(0), U(8)):
                is_same &= load_word(data, start + at) == load_word(data, U(other >> 32) + at)
            if is_same:
                break
            slot = (slot + U(1)) & U(len(slots) - 1)
        indices[row] = number
    return indices, first_cells[:count], has_missing
