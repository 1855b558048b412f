"""Read written numbers exactly, without ever passing through a float.

A number's punctuation depends only on its *shape*, the text with every digit but a leading zero
turned into 9. A column has few shapes, so each is judged once, in plain Python, and a kernel does
the arithmetic.
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from solver.kernels import Bytes, Int, U, Words, inline, kernel
from solver.rules import MAX_N, Positions

from ...arrays import Indices, Mask, Offsets, string_parts, strings, take, texts, to_numpy
from ...parquet.spans import TextSpans, spans_of
from ..rows import Notation, Reason
from .decimal_marks import OTHER_MARK, Clue, Clues
from .plain import FLOAT_DIGITS, INT_DIGITS, Plain

_DISPLAY_FORM_FROM = 10**11
"""From this size, a spreadsheet displays and saves only six digits, as in ``1.23457E+11``."""

_PADDING = r"[\s\u200b\ufeff]*"
_NUMBER = re.compile(
    rf"""{_PADDING} (?P<sign>[-+]?) (?=[.,]?[09])
    (?P<whole> [09]*
      | 9{{1,3}} (?P<group>[.,_'\u2019\ \u00a0\u2009\u202f]) 999 (?:(?P=group)999)*
      | 9{{1,2}} (?P<lakh>,) (?:99,)+ 999 )
    (?: (?P<mark>[.,]) (?P<fraction>9*) )?
    (?: (?P<exponent>[eE][-+]?) (?P<power>9+) )? {_PADDING}""",
    re.VERBOSE,
)
_THOUSANDS_OR_DECIMALS = re.compile(r"9{1,3}[.,]999")
_FLOAT_WORD = re.compile(rf"(?i){_PADDING}[-+]?(?a:nan|inf|infinity){_PADDING}")
_ZERO, _NINE = b"09"
_ASCII_FORMS = {"\u2212": "-"} | {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789+-.,"}
"""The plain form of the minus sign, and of each full-width character."""


class Shape(NamedTuple):
    """How a number is punctuated."""

    reason: int = 0
    digits: int = 0
    """The number of digits before the exponent."""
    decimals: int = 0
    exponent_sign: int = 0
    negative: bool = False
    exact_to: int = MAX_N
    """The largest value that cannot have been rounded, if it is written in this way."""
    may_be_float: bool = False
    """Whether it is text with decimals, as a program prints a float."""
    mark: int = 0
    """The byte of the decimal mark that the number holds."""
    fits_float: bool = False
    """Whether a float keeps every digit of any number with this shape."""
    clues: Clues = frozenset()
    """What the number shows about the file's decimal mark."""


@lru_cache(maxsize=4096)
def _judge(shape: str, numeric: bool, notation: Notation) -> Shape:
    if re.fullmatch(_PADDING, shape):
        return Shape(Reason.EMPTY)
    match = _NUMBER.fullmatch(shape)
    group = match and (match["group"] or match["lakh"])
    if not match or (group and group == match["mark"]):
        return Shape(Reason.NOT_A_NUMBER, fits_float=bool(_FLOAT_WORD.fullmatch(shape)))
    written = shape[match.start("whole") : max(match.end("whole"), match.end("fraction"))]
    mark = match["mark"]
    decimals = len(match["fraction"] or "")
    exponent = match["exponent"]
    clues = frozenset() if numeric else _clues(mark, decimals, group or None)
    if group == " " and not notation.spaces_group:
        return Shape(Reason.AMBIGUOUS)
    if not numeric and not exponent and _THOUSANDS_OR_DECIMALS.fullmatch(written):
        separator = written[-4]
        clues = frozenset([Clue(separator, "needs a decision")])
        meaning = notation.marks.meaning(separator)
        if meaning == "ambiguous":
            return Shape(Reason.AMBIGUOUS, clues=clues)
        mark = separator if meaning == "decimal" else None
        decimals = 3 if mark else 0

    exact_to = MAX_N
    if numeric and (mark or exponent or notation.is_sheet):
        exact_to = notation.floats_exact_below - 1
    elif not numeric and exponent == "E+":
        exact_to = _DISPLAY_FORM_FROM - 1
    digits = written.count("9") + written.count("0")
    return Shape(
        negative=match["sign"] == "-",
        digits=digits,
        decimals=decimals,
        exponent_sign=-1 if exponent and "-" in exponent else 1,
        exact_to=exact_to,
        may_be_float=decimals > 0 and not numeric,
        mark=ord(mark) if mark else 0,
        fits_float=digits <= FLOAT_DIGITS and len(match["power"] or "") < 3,
        clues=clues,
    )


def _clues(mark: str | None, decimals: int, group: str | None) -> Clues:
    """Return what a number shows, given its decimal mark and its thousands separator."""
    if mark and not decimals:
        return frozenset()  # "5," is more likely an item of a list
    if mark and decimals == 3:
        return frozenset([Clue(mark, "decimal"), Clue(mark, "three decimals")])
    decimal_mark = mark or OTHER_MARK.get(group or "")
    return frozenset([Clue(decimal_mark, "decimal")] if decimal_mark else [])


class Shapes(NamedTuple):
    """Strings, each with the `Shape` that it has."""

    text: pa.Array
    """The strings, with `_ASCII_FORMS` put in."""
    judged: list[Shape]
    indices: Indices
    """For each string, the index of its shape in ``judged``."""

    @property
    def clues(self) -> Clues:
        return frozenset().union(*(shape.clues for shape in self.judged))

    def per_row(self, field: str) -> NDArray[Any]:
        """Return one field of each string's shape."""
        return np.array([getattr(shape, field) for shape in self.judged]).take(self.indices)

    def magnitudes(self, precision: int, scale: int) -> tuple[Words, NDArray[np.uint8]]:
        """Return each number times ``10**scale``, without its sign, as a low and a high word.

        The reason says where that is no whole number of up to ``precision`` digits.
        """
        fields = [
            (shape.reason, shape.digits, shape.decimals, shape.exponent_sign)
            for shape in self.judged
        ]
        rules = np.array(fields, np.int64).reshape(-1, 4)  # a kernel takes no list of records
        return _evaluate(*string_parts(self.text), self.indices, rules, precision, scale)


def as_shown(text: pa.Array, numeric: Mask | None, notation: Notation) -> pa.Array:
    """Round a sheet's fractions to the digits that it shows: 110.00000000000001 becomes 110."""
    if numeric is None or not notation.is_sheet:
        return text
    cells = text.to_pylist()
    for row in np.flatnonzero(numeric).tolist():
        if "." in (cells[row] or ""):
            cells[row] = f"{float(cells[row]):.{FLOAT_DIGITS}g}"
    return texts(cells)


def judge_shapes(text: pa.Array, numeric: Mask | None, notation: Notation) -> Shapes:
    """Find each string's shape. ``numeric`` marks those that the format stores as numbers."""
    data, offsets = string_parts(text)
    written = data[offsets[0] : offsets[-1]].tobytes()
    if not written.isascii():
        import pyarrow.compute as pc

        for character, plain in _ASCII_FORMS.items():
            if character.encode() in written:
                text = pc.replace_substring(text, character, plain)
    data, offsets = string_parts(text)
    shapes = strings(_shapes(data, offsets), offsets).dictionary_encode()
    # Each shape has two entries: an even one for text, and an odd one for a stored number.
    indices = 2 * to_numpy(shapes.indices).astype(np.int64) + (0 if numeric is None else numeric)
    names = shapes.dictionary.view(pa.binary()).to_pylist()
    judged = [Shape()] * (2 * len(names))
    for index in np.flatnonzero(np.bincount(indices)).tolist():
        judged[index] = _judge(names[index // 2].decode(errors="replace"), index % 2 == 1, notation)
    return Shapes(text, judged, indices)


def read_numerals(
    text: pa.Array, numeric: Mask | None, notation: Notation
) -> tuple[Positions, NDArray[np.uint8], Clues]:
    """Return each string's value and reason, and the clues to the decimal mark."""
    plain = Plain.of(spans_of(text))
    values = plain.digits
    is_unread = ~plain.is_position()
    reasons = np.zeros(len(values), np.uint8)
    if numeric is not None and notation.is_sheet:
        is_unread |= numeric & (values >= notation.floats_exact_below)
    rows = np.flatnonzero(is_unread)
    if not len(rows):
        return values, reasons, frozenset()
    numeric = None if numeric is None else numeric[rows]
    shapes = judge_shapes(as_shown(take(text, rows), numeric, notation), numeric, notation)
    values[rows], reasons[rows] = _positions(shapes)
    return values, reasons, shapes.clues


def read_if_plain(cells: TextSpans) -> Positions | None:
    """Return the values of cells that all hold plain digits, as nearly all columns of N do."""
    plain = Plain.of(cells)
    return plain.digits if plain.is_position().all() else None


def _positions(shapes: Shapes) -> tuple[Positions, NDArray[np.uint8]]:
    """Return the numbers as N. A reason that is set later takes the place of an earlier one."""
    magnitudes, reasons = shapes.magnitudes(INT_DIGITS, 0)
    values = magnitudes[:, 0].astype(np.int64)
    is_rounded = values > shapes.per_row("exact_to")
    is_rounded |= shapes.per_row("may_be_float") & _shows_a_rounded_float(values)
    reasons[is_rounded] = Reason.POSSIBLY_ROUNDED
    reasons[values < 0] = Reason.TOO_LARGE
    is_zero = (values == 0) & (reasons == 0)
    reasons[shapes.per_row("negative") & ~is_zero] = Reason.NEGATIVE
    return values, reasons


def _shows_a_rounded_float(values: Positions) -> Mask:
    """Return where a value of 2^53 or more may have been printed from a float.

    Such a value is exactly a float, or it ends in 0 because its last digits were rounded away.
    """
    lowest_bit = values & -values
    is_a_float = values >> 53 < lowest_bit
    is_shown: Mask = (values >= 2**53) & (is_a_float | (values % 10 == 0))
    return is_shown


@inline
def _is_digit(byte: Int) -> Int:
    return U(byte) - U(_ZERO) < U(10)


@kernel
def _shapes(data: Bytes, offsets: Offsets) -> Bytes:
    """Turn every digit but a leading zero into 9."""
    shapes = data.copy()
    for row in range(len(offsets) - 1):
        leading = True
        for at in range(U(offsets[row]), U(offsets[row + 1])):
            if _is_digit(data[at]):
                shapes[at] = _ZERO if leading and data[at] == _ZERO else _NINE
            leading &= not _is_digit(data[at]) and data[at] != ord(".") and data[at] != ord(",")
    return shapes


@kernel
def _evaluate(
    data: Bytes, offsets: Offsets, kinds: Indices, rules: Indices, precision: int, scale: int
) -> tuple[Words, NDArray[np.uint8]]:
    """Work out `Shapes.magnitudes`. ``rules[kinds[row]]`` has the fields of a row's `Shape`."""
    values = np.zeros((len(kinds), 2), np.uint64)
    reasons = np.zeros(len(kinds), np.uint8)
    for row, kind in enumerate(kinds):
        reason, digits, decimals, exponent_sign = rules[kind]
        # The digits so far are those of `value`, which has `length` of them, and then `zeros`.
        value = U(0), U(0)
        length = zeros = exponent = 0
        for at in range(U(offsets[row]), U(offsets[row + 1])):
            if _is_digit(data[at]):
                digit: Int = np.int64(data[at]) - _ZERO
                if digits <= 0:
                    exponent = min(10 * exponent + digit, 1 << 40)
                elif digit:
                    value = _append(value, zeros + 1, digit)
                    length += zeros + 1
                    zeros = 0
                elif length:
                    zeros += 1
                digits -= 1
        zeros += exponent_sign * exponent - decimals + scale
        if reason or not length:
            reasons[row] = reason
        elif zeros < 0:
            reasons[row] = Reason.FRACTIONAL.value
        elif length + zeros > precision:
            reasons[row] = Reason.TOO_LARGE.value
        else:
            values[row, 0], values[row, 1] = _append(value, zeros, 0)
    return values, reasons


@inline
def _append(value: Int, places: Int, digit: Int) -> Int:
    """Return ``value * 10**places + digit``. The value is a low and a high word."""
    low, high = value
    for _ in range(places):
        carry = U(10) * (low & U(0xFFFFFFFF)) >> U(32)
        high = U(10) * high + (U(10) * (low >> U(32)) + carry >> U(32))
        low *= U(10)
    low += U(digit)
    return low, high + U(low < U(digit))
