"""A quick path for plain numbers, such as ``42`` and ``-419.25``, which nearly all cells are.

It has no rule of its own. Whatever it is not sure of, it leaves to `numerals` and `floats`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solver.kernels import (
    Bytes,
    Int,
    U,
    inline,
    kernel,
    non_digits,
    prefetch,
    word_at,
)
from solver.rules import MAX_N

from ...arrays import Indices, Mask
from ...parquet.spans import TextSpans
from .decimal_marks import Clue, Clues

FLOAT_DIGITS = 15
"""A float keeps any number of this many digits, unless that is near the ends of its range."""

INT_DIGITS = len(str(MAX_N))

_NOT_PLAIN = -1
_MINUS, _POINT, _COMMA, _ZERO = b"-.,0"
_ZEROS = U(0x3030303030303030)
_TENS = 10 ** np.arange(INT_DIGITS)
_FIVES = 5 ** np.arange(INT_DIGITS)
_LEADING_BIT = 1 << 52
"""A float is a whole number from this up to twice this, times a power of two."""


class Plain(NamedTuple):
    """The plain cells of a column. ``-419.25`` has the digits -41925, and two decimals."""

    digits: Indices
    decimals: NDArray[np.int8]
    """Negative where a cell is not plain."""
    marks: Bytes
    """The decimal mark of each plain cell that has one, and else 0."""

    @classmethod
    def of(cls, cells: TextSpans) -> "Plain":
        return cls(*_read(cells.data, cells.spans))

    def is_position(self) -> Mask:
        """Return where `digits` is a valid N as it stands."""
        is_position: Mask = (self.decimals == 0) & (self.digits >= 0)
        return is_position

    def scaled(self, precision: int, scale: int) -> tuple[Indices, Mask]:
        """Return each number times ``10**scale``, and where that is known to fit."""
        return _scaled(self.digits, self.decimals, min(10**precision - 1, MAX_N), scale)

    def floats(self) -> tuple[NDArray[np.float64], Mask]:
        """Return the nearest floats, and where they are known to keep every digit."""
        return _floats(self.digits, self.decimals)

    def are_padded(self, lengths: Indices) -> Mask:
        """Return which plain cells start with a zero that they do not need, as 007 does."""
        count = lengths - (self.digits < 0) - (self.decimals > 0)
        starts_with_zero = np.abs(self.digits) < _TENS.take(count - 1, mode="clip")
        are_padded: Mask = starts_with_zero & (count - self.decimals > 1)
        return are_padded

    def clues(self, numeric: Mask | None) -> Clues:
        """Return what the cells show about the decimal mark, if they are not stored as numbers."""
        marks = (self.marks if numeric is None else self.marks[~numeric]).tobytes()
        return frozenset(Clue(mark, "decimal") for mark in ".," if mark.encode() in marks)


@kernel
def _read(data: Bytes, spans: Indices) -> tuple[Indices, NDArray[np.int8], Bytes]:
    digits = np.empty(len(spans), np.int64)
    decimals = np.zeros(len(spans), np.int8)
    marks = np.zeros(len(spans), np.uint8)
    mark = 0
    for row in range(len(spans)):
        prefetch(data, U(spans[min(row + 16, len(spans) - 1)] >> 32))
        start = spans[row] >> 32
        stop = start + ((spans[row] & 0xFFFFFFFF) >> 2)
        if not mark:  # the cell above has no decimals, so this one is likely to be only digits
            digits[row], is_whole = _whole_number(data, start, stop)
            if is_whole:
                continue
        digits[row], decimals[row], mark = _any_number(data, start, stop)
        marks[row] = mark
    return digits, decimals, marks


@inline
def _any_number(data: Bytes, start: Int, stop: Int) -> tuple[Int, Int, Int]:
    """Return the fields of `Plain` for one cell."""
    is_negative = start < stop and data[U(start)] == _MINUS
    start += is_negative
    point = start
    while point < stop and data[U(point)] >= _ZERO:
        point += 1
    value, is_plain = _whole_number(data, start, point)
    places = 0
    mark = 0
    if is_plain and point < stop:
        mark = data[U(point)]
        places = stop - point - 1
        fraction, is_plain = _whole_number(data, point + 1, stop)
        is_plain &= mark == _POINT or mark == _COMMA
        is_plain &= point - start + places <= INT_DIGITS
        is_plain &= places != 3  # 1,250 may be more than a thousand
        if is_plain:
            value = value * U(_TENS[U(places)]) + fraction
    # `digits` cannot hold the sign of -0.0.
    if not is_plain or value > U(MAX_N) or (is_negative and value == 0):
        return 0, _NOT_PLAIN, 0
    return -np.int64(value) if is_negative else np.int64(value), places, mark


@inline
def _whole_number(data: Bytes, start: Int, stop: Int) -> tuple[Int, Int]:
    """Return the number in some bytes, and whether they are only digits, of up to `MAX_N`."""
    value = U(0)
    others = U(not 0 < stop - start <= INT_DIGITS)
    if not others and start >= 8:
        # Take the odd digits first, with zeros for what lies before them, and then eights.
        at = stop - (stop - start - 1) // 8 * 8
        before = U(64 - 8 * (at - start))
        word = (word_at(data, at - 8) ^ _ZEROS) >> before << before ^ _ZEROS
        while True:
            others |= non_digits(word)
            value = U(10**8) * value + _eight_digits(word)
            if at == stop:
                break
            word = word_at(data, at)
            at += 8
    elif not others:
        for at in range(start, stop):
            digit = U(data[at]) - U(_ZERO)
            others |= U(digit > U(9))
            value = U(10) * value + digit
    return value, (others == 0) & (value <= U(MAX_N))


@inline
def _eight_digits(word: Int) -> Int:
    """Return the number in a word, by joining its digits into pairs, fours and then all eight."""
    digits = word ^ _ZEROS
    pairs = (U(10) * digits + (digits >> U(8))) & U(0x00FF00FF00FF00FF)
    fours = (U(100) * pairs + (pairs >> U(16))) & U(0x0000FFFF0000FFFF)
    return (U(10_000) * fours + (fours >> U(32))) & U(0xFFFFFFFF)


@kernel
def _scaled(
    digits: Indices, decimals: NDArray[np.int8], largest: int, scale: int
) -> tuple[Indices, Mask]:
    values = np.zeros(len(digits), np.int64)
    fits = np.zeros(len(digits), np.bool_)
    limits = np.array([largest // power for power in _TENS])
    for row in range(len(digits)):
        zeros = scale - decimals[row]
        if decimals[row] != _NOT_PLAIN and 0 <= zeros < len(_TENS):
            values[row] = digits[row] * _TENS[U(zeros)]
            fits[row] = abs(digits[row]) <= limits[U(zeros)]
    return values, fits


@kernel
def _floats(digits: Indices, decimals: NDArray[np.int8]) -> tuple[NDArray[np.float64], Mask]:
    """Divide by a power of ten. Short numbers are exact as floats, so their quotient is right."""
    values = np.empty(len(digits), np.float64)
    bits = values.view(np.int64)
    fits = decimals != _NOT_PLAIN
    for row in range(len(digits)):
        places = max(decimals[row], 0)
        values[row] = digits[row] / _TENS[U(places)]
        if abs(digits[row]) >= 10**FLOAT_DIGITS:
            steps, keeps_digits = _correction(bits[row], abs(digits[row]), places)
            bits[row] += steps
            fits[row] &= keeps_digits
    return values, fits


@inline
def _correction(bits: Int, digits: Int, places: Int) -> tuple[Int, Int]:
    """Return how many floats away the nearest one is, and whether that keeps all the digits.

    The float is ``mantissa / 2**(shift + places)``, and the number is ``digits / 10**places``.
    Times ``2**shift * 10**places``, both are whole. Their difference is small, so it is exact even
    where they overflow. On that scale, floats lie `step` apart, and the last digit is ``2**shift``.
    """
    mantissa = bits & (_LEADING_BIT - 1) | _LEADING_BIT
    shift = 1075 - (bits >> 52 & 0x7FF) - places
    if not 0 < shift < 63:
        return 0, False
    step = _FIVES[U(places)]
    error = np.int64((U(digits) << U(shift)) - U(mantissa) * U(step))
    steps = (2 * error > step) - (2 * error < -step)
    error = abs(error - steps * step)
    is_evenly_spaced = _LEADING_BIT < mantissa + steps < 2 * _LEADING_BIT
    return steps, is_evenly_spaced and 2 * error < min(step, 1 << shift)
