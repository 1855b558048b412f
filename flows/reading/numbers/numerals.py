"""Read written numbers exactly, without ever passing through a float.

A number's punctuation depends only on its *shape*, the text with every digit but a leading zero
turned into 9. A column has few shapes, so each is judged once, in plain Python, and a kernel does
the arithmetic.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from solver.kernels import Int, U, inline, kernel, trailing_zeros
from solver.rules import MAX_N, Positions

from ...arrays import Bytes, Indices, Mask, Offsets, string_parts, strings, take, to_numpy
from ..rows import Notation, Reason, Reasons
from .decimal_marks import OTHER_MARK, Clue

_DISPLAY_FORM_FROM = 10**11
"""From this size, a spreadsheet displays and saves only six digits, as in ``1.23457E+11``."""

_PADDING = r"[\s\u200b\ufeff]*"
_NUMBER = re.compile(
    rf"""{_PADDING} (?P<sign>[-+\u2212]?) (?=[.,]?[09])
    (?P<whole> [09]*
      | 9{{1,3}} (?P<group>[.,_'\u2019\ \u00a0\u2009\u202f]) 999 (?:(?P=group)999)*
      | 9{{1,2}} (?P<lakh>,) (?:99,)+ 999 )
    (?: (?P<mark>[.,]) (?P<fraction>9*) )?
    (?: (?P<exponent>[eE][-+]?) 9+ )? {_PADDING}""",
    re.VERBOSE,
)
_EITHER_WAY = re.compile(r"9{1,3}[.,]999")
_PLAIN = re.compile(r"[-+09.eE]*")
_ZERO, _NINE = b"09"
_UNREAD = 255
_FULL_WIDTH_SHIFT = 0xFEE0


class Shape(NamedTuple):
    """How a number is punctuated. `_evaluate` uses the fields that come before ``mark``."""

    reason: int = 0
    negative: bool = False
    digits: int = 0
    """The number of digits before the exponent."""
    decimals: int = 0
    exponent_sign: int = 0
    exact_to: int = MAX_N
    may_be_float: bool = False
    """Whether it is text with decimals, as a program prints a float."""
    mark: str | None = None
    """The decimal mark that the number holds."""
    is_plain: bool = True
    """Whether any program reads it alike: no padding, no grouping, and a point for a mark."""
    clues: frozenset[Clue] = frozenset()
    """What the number shows about the file's decimal mark."""


@lru_cache(maxsize=4096)
def _judge(shape: str, numeric: bool, notation: Notation) -> Shape:
    if re.fullmatch(_PADDING, shape):
        return Shape(Reason.EMPTY)
    match = _NUMBER.fullmatch(shape)
    group = match and (match["group"] or match["lakh"])
    if not match or (group and group == match["mark"]):
        return Shape(Reason.NOT_A_NUMBER)
    written = shape[match.start("whole") : max(match.end("whole"), match.end("fraction"))]
    mark = match["mark"]
    decimals = len(match["fraction"] or "")
    exponent = match["exponent"]
    clues = frozenset() if numeric else _clues(mark, decimals, group or None)
    if group == " " and not notation.spaces_group:
        return Shape(Reason.AMBIGUOUS)
    if not numeric and not exponent and _EITHER_WAY.fullmatch(written):
        separator = written[-4]
        clues = frozenset([Clue(separator, "needs a decision")])
        meaning = notation.marks.meaning(separator)
        if meaning == "ambiguous":
            return Shape(Reason.AMBIGUOUS, clues=clues)
        mark = separator if meaning == "decimal" else None
        decimals = 3 if mark else 0

    exact_to = MAX_N
    if numeric and (mark or exponent or notation.integers_are_floats):
        exact_to = notation.floats_exact_below - 1
    elif not numeric and exponent == "E+":
        exact_to = _DISPLAY_FORM_FROM - 1
    return Shape(
        negative=match["sign"] not in ("", "+"),
        digits=written.count("9") + written.count("0"),
        decimals=decimals,
        exponent_sign=-1 if exponent and "-" in exponent else 1,
        exact_to=exact_to,
        may_be_float=decimals > 0 and not numeric,
        mark=mark,
        is_plain=bool(_PLAIN.fullmatch(shape)) and ("." in shape) == (mark == "."),
        clues=clues,
    )


def _clues(mark: str | None, decimals: int, group: str | None) -> frozenset[Clue]:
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
    """The strings, with full-width characters replaced by their ASCII forms."""
    judged: list[Shape]
    indices: Indices
    """For each string, the index of its shape in ``judged``."""

    @property
    def clues(self) -> frozenset[Clue]:
        return frozenset().union(*(shape.clues for shape in self.judged))


def judge_shapes(text: pa.Array, numeric: Mask | None, notation: Notation) -> Shapes:
    """Find each string's shape. ``numeric`` marks those that the format stores as numbers."""
    data, offsets = string_parts(text)
    # The first byte of a full-width character.
    if b"\xef\xbc" in data[offsets[0] : offsets[-1]].tobytes():
        import pyarrow.compute as pc

        for plain in "0123456789+-.,":
            text = pc.replace_substring(text, chr(ord(plain) + _FULL_WIDTH_SHIFT), plain)
    data, offsets = string_parts(text)
    shapes = strings(_shapes(data, offsets), offsets).dictionary_encode()
    indices = 2 * to_numpy(shapes.indices).astype(np.int64) + (0 if numeric is None else numeric)
    names = shapes.dictionary.view(pa.binary()).to_pylist()
    judged = [Shape()] * (2 * len(names))
    for index in np.flatnonzero(np.bincount(indices)).tolist():
        judged[index] = _judge(names[index // 2].decode(errors="replace"), index % 2 == 1, notation)
    return Shapes(text, judged, indices)


def read_numerals(
    text: pa.Array, numeric: Mask | None, notation: Notation
) -> tuple[Positions, Reasons, frozenset[Clue]]:
    """Return each string's value and reason, and the clues to the decimal mark."""
    values, reasons = _read_plain(*string_parts(text))
    if numeric is not None and notation.integers_are_floats:
        reasons[numeric & (values >= notation.floats_exact_below)] = _UNREAD
    if not reasons.any() or not len(rows := np.flatnonzero(reasons == _UNREAD)):
        return values, reasons, frozenset()
    shapes = judge_shapes(take(text, rows), None if numeric is None else numeric[rows], notation)
    rules = np.array([shape[: Shape._fields.index("mark")] for shape in shapes.judged], np.int64)
    values[rows], reasons[rows] = _evaluate(*string_parts(shapes.text), shapes.indices, rules)
    return values, reasons, shapes.clues


@inline
def _is_digit(byte: Int) -> Int:
    return U(byte) - U(_ZERO) < U(10)


@kernel
def _read_plain(data: Bytes, offsets: Offsets) -> tuple[Positions, Reasons]:
    """Read plain digits, and reject words. Every other string is marked `_UNREAD`."""
    values = np.empty(len(offsets) - 1, np.int64)
    reasons = np.zeros(len(values), np.uint8)
    for row in range(len(values)):
        start = U(offsets[row])
        stop = U(offsets[row + 1])
        value = U(0)
        at = start
        while at < stop and _is_digit(data[at]):
            value = U(10) * value + U(data[at]) - U(_ZERO)
            at += U(1)
        values[row] = value
        if at < stop or not U(0) < stop - start <= U(19) or value > U(MAX_N):
            reasons[row] = _UNREAD
            # Words are rejected here, because nearly every word would have a shape of its own.
            for rest in range(at, stop):
                lower = data[rest] | 0x20
                if ord("a") <= lower <= ord("z") and lower != ord("e"):
                    reasons[row] = Reason.NOT_A_NUMBER.value
                    break
    return values, reasons


@kernel
def _shapes(data: Bytes, offsets: Offsets) -> Bytes:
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
    data: Bytes, offsets: Offsets, kinds: Indices, rules: NDArray[np.int64]
) -> tuple[Positions, Reasons]:
    """Work out each string's value under the `Shape` in ``rules[kinds[row]]``."""
    values = np.zeros(len(kinds), np.int64)
    reasons = np.zeros(len(kinds), np.uint8)
    for row, kind in enumerate(kinds):
        reason, negative, digits, decimals, exponent_sign, exact_to, may_be_float = rules[kind]
        # The digits so far are `value * 10**zeros`.
        value = 0
        zeros = 0
        exponent = 0
        for at in range(U(offsets[row]), U(offsets[row + 1])):
            if _is_digit(data[at]):
                digit: Int = np.int64(data[at]) - _ZERO
                if digits <= 0:
                    exponent = min(10 * exponent + digit, 1 << 40)
                elif digit:
                    value = _append(value, zeros + 1, digit)
                    zeros = 0
                else:
                    zeros += 1
                digits -= 1
        zeros += exponent_sign * exponent - decimals
        if reason or not value:
            reasons[row] = reason
        elif negative:
            reasons[row] = Reason.NEGATIVE.value
        elif zeros < 0:
            reasons[row] = Reason.FRACTIONAL.value
        else:
            values[row] = value = _append(value, zeros, 0)
            if value < 0:
                reasons[row] = Reason.TOO_LARGE.value
            elif value > exact_to or (may_be_float and _shows_a_rounded_float(value)):
                reasons[row] = Reason.POSSIBLY_ROUNDED.value
    return values, reasons


@inline
def _shows_a_rounded_float(value: Int) -> Int:
    """Return whether ``value`` is what a float from 2^53 up prints as, in full or cut short."""
    is_a_float = value >> trailing_zeros(value) < 2**53
    return value >= 2**53 and (is_a_float or value % 10 == 0)


@inline
def _append(value: Int, places: Int, digit: Int) -> Int:
    """Return ``value * 10**places + digit``, or -1 once that is past `MAX_N`."""
    for _ in range(min(places, 20)):
        value = 10 * value if 0 <= value <= MAX_N // 10 else -1
    return value + digit if 0 <= value <= MAX_N - digit else -1
