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

import json
from functools import lru_cache
from string import hexdigits
from typing import NamedTuple

import numpy as np

from solver.kernels import Bytes, Int, U, inline, kernel, non_digits, trailing_zeros, word_at

from ...arrays import Indices, Mask, Offsets, string_parts, texts
from ..csv.splitter import MISSING, PLAIN, Spans
from .records import Records

MAX_DEPTH = 256

QUOTE, _BACKSLASH, _COLON, _COMMA, _OPEN_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\:,[{}'
_ZERO, _NINE, _POINT, _MINUS, _PLUS, _N, _U, _SPACE = b"09.-+nu "
_EXPONENTS = tuple(b"eE")

_PADDING = 8
"""The NULs at each end of the copy, so that looking ahead by a word stays within it."""


def _table(characters: str) -> Mask:
    return np.array([chr(byte) in characters for byte in range(256)])


_IS_SPACE = _table(" \t\r\n")

_UNESCAPED = np.frombuffer(bytes.maketrans(b"bfnrtu", b"\b\f\n\r\t\\"), np.uint8)
_IS_SHORT_ESCAPE = _table('"\\/bfnrt')
_HEX_DIGITS = np.array([int(chr(b), 16) if chr(b) in hexdigits else -1 for b in range(256)])

_EACH_BYTE = U(0x0101010101010101)
_HIGH_BITS = U(0x8080808080808080)
_TRUE, _FALSE, _NULL, _NAN, _INFINITY = (
    U(int.from_bytes(word, "little")) for word in (b"true", b"false", b"null", b"NaN", b"Infinity")
)

_Strings = tuple[Bytes, Offsets]


class Values(NamedTuple):
    """The values of some records. A string has no escapes left, and follows a quote in ``text``."""

    text: Bytes
    spans: Spans
    """The values by key and then by row. Null is missing, and so is all of a declined record."""
    declined: Indices


def scan(records: Records, keys: tuple[str, ...], width: int, bare_key: int) -> Values:
    """Return the values under the first ``width`` keys. The others are only checked.

    A record that is no object is taken as a value under the key with the index ``bare_key``.
    """
    first = records.starts.min(initial=len(records.text))
    padding = np.zeros(_PADDING, np.uint8)
    text = np.concatenate([padding, records.text[first : records.stops.max(initial=0)], padding])
    starts = records.starts - first + _PADDING
    stops = records.stops - first + _PADDING
    text[stops] = 0
    spans = np.zeros((width + 1, len(starts)), np.int64)
    ends = _scan(text, starts, *_names_and_labels(keys), bare_key, spans)
    declined = np.flatnonzero(ends != stops)
    spans[:, declined] = MISSING
    return Values(text, spans[:width], declined)


@lru_cache(maxsize=2)
def _names_and_labels(keys: tuple[str, ...]) -> tuple[_Strings, _Strings]:
    """Return the keys, and each as a record most likely writes it. Padding follows both lists."""
    labels = [json.dumps(key, ensure_ascii=False) + ":" for key in keys]
    padding = " " * _PADDING
    return string_parts(texts([*keys, padding])), string_parts(texts([*labels, padding]))


@kernel
def _scan(
    text: Bytes, starts: Offsets, names: _Strings, labels: _Strings, bare_key: int, spans: Spans
) -> Offsets:
    """Fill ``spans``, whose last row takes the surplus keys. Return where each record ends."""
    ends = np.empty_like(starts)
    brackets = np.empty(MAX_DEPTH - 1, np.uint8)
    count = len(names[1]) - 2
    slots = np.full(4 * count, -1, np.int32)  # a hash table of the keys
    for key in range(count):
        slots[_slot(names[0], names[1][key], names[1][key + 1], names, slots)] = key
    # In these two, the index `count` stands for the start of a record, and for an unknown key.
    last_rows = np.full(count + 1, -1)  # where each key was last seen
    next_keys = np.zeros(count + 1, np.int64)  # which key followed it there

    for row, start in enumerate(starts):
        at = _past(text, start, _OPEN_OBJECT)
        if not at:
            at, spans[bare_key, row] = _read_value(text, start, brackets)
            ends[row] = _past_spaces(text, at)
            continue
        key = count
        at = _past_spaces(text, at)
        has_more = text[U(at)] != _CLOSE_OBJECT
        while has_more:
            previous = key
            key = next_keys[U(previous)]
            after_label = _past_literal(text, _past_spaces(text, at), labels, key)
            if after_label:
                at = after_label
            else:
                name = _past(text, at, QUOTE)
                at, name_stop = _read_string(text, name)
                key = int(slots[_slot(text, name, name_stop, names, slots)]) if at else -1
                if key < 0:
                    at = 0
                    break
                next_keys[previous] = key
                at = _past(text, at, _COLON)
            if last_rows[U(key)] == row:
                at = 0
                break
            last_rows[U(key)] = row
            at, cell = _read_value(text, at, brackets)
            spans[U(min(key, len(spans) - 1)), U(row)] = cell
            at = _past_spaces(text, at)
            if text[U(at)] != _COMMA:
                break
            at += 1
        ends[row] = _past_spaces(text, _past(text, at, _CLOSE_OBJECT))
    return ends


@inline
def _slot(text: Bytes, start: Int, stop: Int, names: _Strings, slots: Offsets) -> Int:
    """Return the slot of a name in the hash table, or else the empty one where it belongs."""
    mixed = U(stop - start)
    for at in range(start, stop, 8):
        mixed = (mixed ^ _first_bytes(word_at(text, at), stop - at)) * U(0x9E3779B97F4A7C15)
        mixed ^= mixed >> U(29)
    slot: Int = np.int64((mixed * U(0x9E3779B97F4A7C15) >> U(32)) * U(len(slots)) >> U(32))
    bounds = names[1]
    while slots[slot] >= 0:
        key = slots[slot]
        is_as_long = bounds[key + 1] - bounds[key] == stop - start
        if is_as_long and _past_literal(text, start, names, key) == stop:
            break
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot


@inline
def _past_literal(text: Bytes, at: Int, strings: _Strings, index: Int) -> Int:
    """Pass one of some strings."""
    letters, bounds = strings
    start = np.int64(bounds[U(index)])
    left = bounds[U(index + 1)] - start
    while left > 8:
        if word_at(text, at) != word_at(letters, start):
            return 0
        at += 8
        start += 8
        left -= 8
    if left and _first_bytes(word_at(text, at) ^ word_at(letters, start), left):
        return 0
    return at + left


@inline
def _first_bytes(word: Int, count: Int) -> Int:
    """Clear all but the first bytes of a word, of which at least one stays."""
    return word & ~U(0) >> U(64 - 8 * min(count, 8))


@inline
def _read_value(text: Bytes, at: Int, brackets: Bytes) -> tuple[Int, Int]:
    """Return where a value ends, and its cell, which is packed as `span` packs it."""
    start = _past_spaces(text, at)
    first_byte = text[U(start)]
    if first_byte == QUOTE:
        start += 1
        end, stop = _read_string(text, start)
    elif first_byte in (_OPEN_ARRAY, _OPEN_OBJECT):
        end = stop = _past_value(text, start, brackets)
    else:
        end = stop = _past_number_or_word(text, start)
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
        at = _past_plain_text(text, at)
        if text[U(at)] == QUOTE:
            return at + 1, has_escapes
        is_escape = _IS_SHORT_ESCAPE[text[at + 1]] or _code_unit(text, at) >= 0
        if not (text[at] and is_escape):
            return 0, False
        has_escapes = True
        at += 2


@inline
def _past_plain_text(text: Bytes, at: Int) -> Int:
    """Go to the next quote, backslash or NUL, eight bytes at a time."""
    while True:
        word = word_at(text, at)
        quotes = _zero_bytes(word ^ _EACH_BYTE * U(QUOTE))
        found = quotes | _zero_bytes(word ^ _EACH_BYTE * U(_BACKSLASH)) | _zero_bytes(word)
        if found:
            return at + _first_marked(found)
        at += 8


@inline
def _zero_bytes(word: Int) -> Int:
    """Mark the first byte that is 0 by its high bit. Later bytes may be marked too."""
    return (word - _EACH_BYTE) & ~word & _HIGH_BITS


@inline
def _first_marked(word: Int) -> Int:
    return np.int64(trailing_zeros(word) >> U(3))


@inline
def _past_number_or_word(text: Bytes, start: Int) -> Int:
    if text[U(start)] > _NINE:
        return _past_word(text, start)
    at = start
    if text[U(at)] == _MINUS:
        at += 1
        if word_at(text, at) == _INFINITY:
            return at + 8
    end = _past_digits(text, at)
    if (text[U(at)] == _ZERO) & (end > at + 1):
        return 0
    if text[U(end)] == _POINT:
        end = _past_digits(text, end + 1)
    if text[U(end)] in _EXPONENTS:
        end += 1
        end = _past_digits(text, end + (text[end] in (_MINUS, _PLUS)))
    return end


@inline
def _past_word(text: Bytes, at: Int) -> Int:
    """This adds up and does not branch, as no processor can predict true or false."""
    word = word_at(text, at)
    four = _first_bytes(word, 4)
    length = 4 * ((four == _TRUE) | (four == _NULL)) + 5 * (_first_bytes(word, 5) == _FALSE)
    length += 3 * (_first_bytes(word, 3) == _NAN) + 8 * (word == _INFINITY)
    return at + length if length else 0


@inline
def _past_digits(text: Bytes, start: Int) -> Int:
    at = start
    while not non_digits(word_at(text, at)):
        at += 8
    at += _first_marked(non_digits(word_at(text, at)))
    return at if at > start else 0


@inline
def _past(text: Bytes, at: Int, byte: Int) -> Int:
    """Pass any spaces, and then this byte."""
    at = _past_spaces(text, at)
    return at + 1 if text[U(at)] == byte else 0


@inline
def _past_spaces(text: Bytes, at: Int) -> Int:
    while text[U(at)] <= _SPACE and _IS_SPACE[text[U(at)]]:
        at += 1
    return at
