"""Check JSON records, and find each value in them as it is written.

divsub has its own scanner because ``1.10`` must stay ``1.10``, and a bad line must not end the
file. Polars, DuckDB, orjson and simdjson read numbers as floats, PyArrow refuses to read them as
text, and msgspec holds the GIL.

The scanner accepts what Python's `json` accepts with ``strict=False``, unless a record has an
unknown key, has a key twice, or is nested too deeply.

It works on a copy of the text, in which a NUL follows each record. Each ``_past_`` function returns
where something ends, or 0 if it is not there. The copy starts with a NUL too, so all steps after a
failure fail as well.
"""

from collections.abc import Sequence
from string import ascii_letters, digits, hexdigits
from typing import NamedTuple

import numpy as np

from solver.kernels import Bytes, Int, U, inline, kernel

from ...arrays import Indices, Mask, Offsets, string_parts, texts
from ..csv.splitter import MISSING, PLAIN, Spans
from .records import Records

MAX_DEPTH = 256

QUOTE, _BACKSLASH, _COLON, _COMMA, _OPEN_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\:,[{}'
_ZERO, _POINT, _MINUS, _PLUS, _N, _U = b"0.-+nu"
_EXPONENTS = tuple(b"eE")

_PADDING = 8
"""The NULs at each end of the copy, so that looking ahead for an escape stays within it."""


def _table(characters: str) -> Mask:
    return np.array([chr(byte) in characters for byte in range(256)])


_IS_SPACE = _table(" \t\r\n")
_IS_DIGIT = _table(digits)
_IS_LETTER = _table(ascii_letters)
_IS_PLAIN = ~_table('"\\\0')

_UNESCAPED = np.frombuffer(bytes.maketrans(b"bfnrtu", b"\b\f\n\r\t\\"), np.uint8)
_IS_SHORT_ESCAPE = _table('"\\/bfnrt')
_HEX_DIGITS = np.array([int(chr(b), 16) if chr(b) in hexdigits else -1 for b in range(256)])
_WORDS = string_parts(texts(["true", "false", "null", "NaN", "Infinity", "-Infinity"]))

_Names = tuple[Bytes, Offsets]


class Values(NamedTuple):
    """The values of some records. A string has no escapes left, and follows a quote in ``text``."""

    text: Bytes
    spans: Spans
    """The values by key and then by row. Null is missing, and so is all of a declined record."""
    declined: Indices


def scan(records: Records, keys: Sequence[str], width: int, bare_key: int) -> Values:
    """Return the values under the first ``width`` keys. The others are only checked.

    A record that is no object is taken as a value under the key with the index ``bare_key``.
    """
    starts = records.starts
    first = starts.min(initial=len(records.text))
    text = np.pad(records.text[first : records.stops.max(initial=0)], _PADDING)
    stops = records.stops - first + _PADDING
    text[stops] = 0
    spans = np.full((width + 1, len(starts)), MISSING)
    ends = _scan(text, starts - first + _PADDING, string_parts(texts(keys)), bare_key, spans)
    declined = np.flatnonzero(ends != stops)
    spans[:, declined] = MISSING
    return Values(text, spans[:width], declined)


@kernel
def _scan(text: Bytes, starts: Offsets, keys: _Names, bare_key: int, spans: Spans) -> Offsets:
    """Fill ``spans``, whose last row takes the surplus keys. Return where each record ends."""
    ends = np.empty_like(starts)
    brackets = np.empty(MAX_DEPTH - 1, np.uint8)
    last_rows = np.full(len(keys[1]), -1)  # where each key was last seen
    for row, start in enumerate(starts):
        at = _past(text, start, _OPEN_OBJECT)
        if not at:
            at, spans[bare_key, row] = _read_value(text, start, brackets)
            ends[row] = _past_spaces(text, at)
            continue
        key = -1
        while at and not _past(text, at, _CLOSE_OBJECT):
            name = _past(text, at if key < 0 else _past(text, at, _COMMA), QUOTE)
            at, name_stop = _read_string(text, name)
            key = _find(text, name, name_stop, keys, key)
            if key < 0 or last_rows[key] == row:
                at = 0
            last_rows[key] = row
            at, cell = _read_value(text, _past(text, at, _COLON), brackets)
            spans[min(key, len(spans) - 1), row] = cell
        ends[row] = _past_spaces(text, _past(text, at, _CLOSE_OBJECT))
    return ends


@inline
def _find(text: Bytes, start: Int, stop: Int, names: _Names, index: Int) -> Int:
    """Return the index of a name, or -1. The search starts after ``index``, and goes round."""
    letters, bounds = names
    count = len(bounds) - 1
    for _ in range(count):
        index = index + 1 if index + 1 < count else 0
        shift = bounds[index] - start
        if stop + shift == bounds[index + 1]:
            at = start
            while at < stop and text[U(at)] == letters[U(at + shift)]:
                at += 1
            if at == stop:
                return index
    return -1


@inline
def _read_value(text: Bytes, at: Int, brackets: Bytes) -> tuple[Int, Int]:
    """Return where a value ends, and its cell, which is packed as `span` packs it."""
    start = _past_spaces(text, at)
    first_byte = text[start]
    if first_byte == QUOTE:
        start += 1
        end, stop = _read_string(text, start)
    else:
        end = stop = _past_value(text, start, brackets)
    return end, MISSING if first_byte == _N else start << 32 | (stop - start) << 2 | PLAIN


@inline
def _read_string(text: Bytes, at: Int) -> tuple[Int, Int]:
    """Undo a string's escapes in place. Return where the string ends, and where its text stops.

    Half of a surrogate pair is no character, so its escape stays as it is written.
    """
    end, has_escapes = _past_string(text, at)
    if not has_escapes:
        return end, end - 1
    to = at
    while at < end - 1:
        code = _code_unit(text, at)
        if 0xD800 <= code < 0xDC00 <= _code_unit(text, at + 6) < 0xE000:
            at += 6
            code = 0x10000 + (code - 0xD800 << 10) + _code_unit(text, at) - 0xDC00
        if code < 0 or 0xD800 <= code < 0xE000:
            is_escape = text[at] == _BACKSLASH
            text[to] = _UNESCAPED[text[at + 1]] if is_escape else text[at]
            at += 1 + (is_escape and code < 0)
            to += 1
        else:
            at += 6
            to = _write_utf8(text, to, code)
    return end, to


@inline
def _code_unit(text: Bytes, at: Int) -> Int:
    r"""Return the number in an escape such as ``\u00e9``. It is negative if that is not one."""
    if text[at] != _BACKSLASH or text[at + 1] != _U:
        return -1
    code = 0
    for digit in range(at + 2, at + 6):
        code = code << 4 | _HEX_DIGITS[text[digit]]
    return code


@inline
def _write_utf8(text: Bytes, to: Int, code: Int) -> Int:
    """Write a character, and return where it ends."""
    more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    for at in range(to + more, to, -1):
        text[at] = 0x80 | code & 0x3F
        code >>= 6
    text[to] = code | (0, 0xC0, 0xE0, 0xF0)[more]
    return to + more + 1


@inline
def _past_value(text: Bytes, at: Int, brackets: Bytes) -> Int:
    """``brackets`` is room for the stack of closing brackets that are due."""
    depth = 0
    while at:
        at = _past_spaces(text, at)
        byte = text[at]
        is_opening = byte in (_OPEN_ARRAY, _OPEN_OBJECT)
        if is_opening:
            if depth == len(brackets):
                return 0
            brackets[depth] = byte + 2  # ASCII has each closing bracket two places on
            depth += 1
            at += 1
        elif byte == QUOTE:
            at, _ = _past_string(text, at + 1)
        else:
            at = _past_number_or_word(text, at)
        if not is_opening or _past(text, at, byte + 2):
            while depth and _past(text, at, brackets[depth - 1]):
                at = _past_spaces(text, at) + 1
                depth -= 1
            if not depth:
                break
            at = _past(text, at, _COMMA)
        if brackets[depth - 1] == _CLOSE_OBJECT:
            at, _ = _past_string(text, _past(text, at, QUOTE))
            at = _past(text, at, _COLON)
    return at


@inline
def _past_string(text: Bytes, at: Int) -> tuple[Int, bool]:
    """Start after the opening quote. Return also whether the string has escapes."""
    has_escapes = False
    while True:
        at = _past_all(text, at, _IS_PLAIN)
        if text[at] == QUOTE:
            return at + 1, has_escapes
        is_escape = _IS_SHORT_ESCAPE[text[at + 1]] or _code_unit(text, at) >= 0
        if not (text[at] and is_escape):
            return 0, False
        has_escapes = True
        at += 2


@inline
def _past_number_or_word(text: Bytes, start: Int) -> Int:
    at = start + (text[start] == _MINUS)
    if _IS_LETTER[text[at]]:
        at = _past_all(text, at, _IS_LETTER)
        return at if _find(text, start, at, _WORDS, -1) >= 0 else 0
    at = at + 1 if text[at] == _ZERO else _past_digits(text, at)
    if text[at] == _POINT:
        at = _past_digits(text, at + 1)
    if text[at] in _EXPONENTS:
        at += 1
        at = _past_digits(text, at + (text[at] in (_MINUS, _PLUS)))
    return at


@inline
def _past_digits(text: Bytes, start: Int) -> Int:
    at = _past_all(text, start, _IS_DIGIT)
    return at if at > start else 0


@inline
def _past(text: Bytes, at: Int, byte: Int) -> Int:
    """Pass any spaces, and then this byte."""
    at = _past_spaces(text, at)
    return at + 1 if text[U(at)] == byte else 0


@inline
def _past_spaces(text: Bytes, at: Int) -> Int:
    return _past_all(text, at, _IS_SPACE)


@inline
def _past_all(text: Bytes, at: Int, is_passed: Mask) -> Int:
    while is_passed[text[U(at)]]:
        at += 1
    return at
