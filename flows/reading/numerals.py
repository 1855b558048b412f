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

from solver.kernels import Int, U, inline, kernel
from solver.rules import MAX_N, Positions

from .arrays import Bytes, Mask, Offsets, string_parts, strings, to_arrow, to_numpy
from .rows import Indices, Notation, Reason, Reasons

_DISPLAY_FORM_FROM = 10**11
"""From here on, a spreadsheet shows six digits and ``E+``, and saves what it shows."""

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
_OTHER_MARK = {".": ",", ",": "."}
_ZERO, _NINE = b"09"
_UNREAD = 255


class _Shape(NamedTuple):
    reason: int = 0
    negative: bool = False
    digits: int = 0
    """Before the exponent."""
    decimals: int = 0
    exponent_sign: int = 0
    exact_to: int = MAX_N
    proves: str | None = None
    """The decimal mark that the file must be using."""


@lru_cache(maxsize=4096)
def _judge(shape: str, numeric: bool, notation: Notation) -> _Shape:
    if re.fullmatch(_PADDING, shape):
        return _Shape(Reason.EMPTY)
    match = _NUMBER.fullmatch(shape)
    group = match and (match["group"] or match["lakh"])
    if not match or (group and group == match["mark"]):
        return _Shape(Reason.NOT_A_NUMBER)
    written = shape[match.start("whole") : max(match.end("whole"), match.end("fraction"))]
    decimals, exponent = len(match["fraction"] or ""), match["exponent"]
    proves = None if numeric else match["mark"] or _OTHER_MARK.get(group or "")
    if group == " " and not notation.spaces_group:
        return _Shape(Reason.AMBIGUOUS)
    if not numeric and not exponent and _EITHER_WAY.fullmatch(written):
        if notation.decimal_mark is None:
            return _Shape(Reason.AMBIGUOUS)
        decimals, proves = 3 * (written[-4] == notation.decimal_mark), None
    elif not decimals:
        proves = None if match["mark"] else proves  # "5," is more likely an item of a list

    exact_to = MAX_N
    if numeric and (match["mark"] or exponent):
        exact_to = notation.floats_exact_below - 1
    elif not numeric and exponent == "E+":
        exact_to = _DISPLAY_FORM_FROM - 1
    return _Shape(
        negative=match["sign"] not in ("", "+"),
        digits=written.count("9") + written.count("0"),
        decimals=decimals,
        exponent_sign=-1 if exponent and "-" in exponent else 1,
        exact_to=exact_to,
        proves=proves,
    )


def read_numerals(
    text: pa.Array, numeric: Mask | None, notation: Notation
) -> tuple[Positions, Reasons, set[str]]:
    """Return each string's value and reason, and the decimal marks that the strings prove.

    ``numeric`` marks the strings that stand for a number of the format's own, such as JSON's.
    """
    values, reasons = _read_plain(*string_parts(text))
    rows = np.flatnonzero(reasons == _UNREAD)
    if not len(rows):
        return values, reasons, set()
    data, offsets = string_parts(text.take(to_arrow(rows)))
    shapes = strings(_shapes(data, offsets), offsets).dictionary_encode()
    kinds = 2 * to_numpy(shapes.indices) + (0 if numeric is None else numeric[rows])
    names = [
        shape.decode(errors="replace") for shape in shapes.dictionary.view(pa.binary()).to_pylist()
    ]
    judged = [_Shape()] * (2 * len(names))
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        judged[kind] = _judge(names[kind // 2], kind % 2 == 1, notation)
    rules = np.array([shape[:-1] for shape in judged], np.int64)
    values[rows], reasons[rows] = _evaluate(data, offsets, kinds.astype(np.int64), rules)
    return values, reasons, {shape.proves for shape in judged if shape.proves}


@inline
def _is_digit(byte: Int) -> Int:
    return U(byte) - U(_ZERO) < U(10)


@kernel
def _read_plain(data: Bytes, offsets: Offsets) -> tuple[Positions, Reasons]:
    """Read the usual case, digits and nothing else, and refuse words. The rest is `_UNREAD`."""
    values = np.empty(len(offsets) - 1, np.int64)
    reasons = np.zeros(len(values), np.uint8)
    for row in range(len(values)):
        start, stop = U(offsets[row]), U(offsets[row + 1])
        value, at = U(0), start
        while at < stop and _is_digit(data[at]):
            value = U(10) * value + U(data[at]) - U(_ZERO)
            at += U(1)
        values[row] = value
        if at < stop or not U(0) < stop - start <= U(19) or value > U(MAX_N):
            reasons[row] = _UNREAD
            # Words have as many shapes as there are rows, so they must not get as far as that.
            for byte in data[at:stop]:
                if ord("a") <= byte | 0x20 <= ord("z") and byte | 0x20 != ord("e"):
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
    """Work out each string's value under the `_Shape` in ``rules[kinds[row]]``."""
    values = np.zeros(len(kinds), np.int64)
    reasons = np.zeros(len(kinds), np.uint8)
    for row, kind in enumerate(kinds):
        reason, negative, digits, decimals, exponent_sign, exact_to = rules[kind]
        # The digits so far are `value * 10**zeros`.
        value, zeros, exponent = 0, 0, 0
        for at in range(U(offsets[row]), U(offsets[row + 1])):
            if _is_digit(data[at]):
                digit: Int = np.int64(data[at]) - _ZERO
                if digits <= 0:
                    exponent = min(10 * exponent + digit, 1 << 40)
                elif digit:
                    value, zeros = _append(value, zeros + 1, digit), 0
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
            elif value > exact_to:
                reasons[row] = Reason.POSSIBLY_ROUNDED.value
    return values, reasons


@inline
def _append(value: Int, places: Int, digit: Int) -> Int:
    """Return ``value * 10**places + digit``, or -1 once that is past `MAX_N`."""
    for _ in range(min(places, 20)):
        value = 10 * value if 0 <= value <= MAX_N // 10 else -1
    return value + digit if 0 <= value <= MAX_N - digit else -1
