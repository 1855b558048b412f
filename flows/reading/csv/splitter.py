"""Split delimited text into records and cells.

divsub has its own splitter because a reject needs its line and its original text, and because no
row may be lost. In PyArrow 27, an open quote swallows later rows, and errors count records and not
lines. Polars 2.2 fails on ``5" nail``, gives no rows for CR line ends, and accepts a line with too
many fields when only some columns are selected.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from solver.kernels import (
    Bytes,
    Int,
    U,
    Words,
    inline,
    kernel,
    set_word_at,
    trailing_zeros,
    word_at,
)

from ...arrays import Indices, Mask, Offsets, strings
from ...parquet.spans import Column, TextSpans, spans_between

DELIMITERS = b",;\t|"
NONE = -1
"""The value in a `Dialect` for a character that it does not have."""

BACKSLASH = ord("\\")

_CR, _LF, _SPACE, _TAB = b"\r\n \t"
_FILLERS = (_SPACE, _TAB, *DELIMITERS)
_FILLER = 1
_SPECIAL = 2
"""The classes of byte, besides 0. A row of nothing but fillers is empty."""

MISSING, PLAIN, _QUOTED, _ESCAPED = range(4)
"""The kinds of cell. The last two still hold escapes: with doubled quotes, and without."""

_STRIDE = 24
_ONLY_COLUMN = np.zeros(1, np.int64)
_signed: Any = np.int64

Spans = Indices
"""Cells, each as one number that `span` makes."""


class Dialect(NamedTuple):
    """The bytes that give a text its structure."""

    delimiter: int = NONE
    quote: int = NONE
    escape: int = NONE
    escapes_outside_quotes: bool = False
    spaced: bool = False
    """Whether a space follows each delimiter, which is no part of the next cell."""
    quotes_span_lines: bool = True


_NO_ESCAPES = Dialect()


class Split(NamedTuple):
    """The whole records at the start of a text. Lines count from 0 there."""

    spans: Spans
    """The cells of the requested columns, by column and then by row."""
    starts: Offsets
    stops: Offsets
    lines: Offsets
    last_lines: Offsets
    fields: Offsets
    filled: Offsets
    """The number of each record's fields, up to the last that is not blank."""
    used: int
    """The bytes that the records and the empty rows took."""
    next_line: int
    empty_rows: int
    quoted_breaks: int
    """The line breaks within the records."""
    open_quote: int
    """The line of a quote that does not close properly within the text, or -1."""
    open_quote_stop: int
    """Where the search for its closing quote ended."""
    is_broken: bool
    """Whether the search ended before the end of the text, so more text cannot close the quote."""
    escaped_quote: int
    """The line of the first cell that has a backslash before a stray quote, or -1."""
    has_backslash: bool
    """Whether there is one anywhere in the text."""


def span(start: Int, stop: Int, kind: Int) -> Int:
    """Pack a cell's place and kind. It takes arrays too."""
    return _signed(start) << 32 | (stop - start) << 2 | kind


_span = inline(span)


def span_starts(spans: Spans) -> Indices:
    """Return where cells start."""
    return spans >> 32


def cut(data: Bytes, spans: Spans, dialect: Dialect = _NO_ESCAPES) -> pa.Array:
    """Return cells as strings, with their escapes undone. A missing cell is null."""
    return cut_columns(data, spans[np.newaxis], [0], dialect)[0]


def as_arrow(column: Column) -> pa.Array:
    """Return a column as an array, also if it is text that still lies in the input."""
    return cut(column.data, column.spans) if isinstance(column, TextSpans) else column


def cut_columns(
    data: Bytes, spans: Spans, columns: Sequence[int], dialect: Dialect = _NO_ESCAPES
) -> list[pa.Array]:
    """Return what `cut` would for some columns of ``spans``."""
    text, offsets, present = _gather(data, spans, np.array(columns, np.int64), dialect)
    masks = [None if mask.all() else mask for mask in present]
    return list(map(partial(strings, text), offsets, masks))


def cut_to_list(data: Bytes, spans: Spans, dialect: Dialect) -> list[str]:
    """Return a few cells as `cut` does, but as Python's strings. A missing cell is empty."""
    text, offsets, _ = _gather(data, spans[np.newaxis], _ONLY_COLUMN, dialect)
    joined = text.tobytes()
    return [joined[start:stop].decode() for start, stop in pairwise(offsets[0].tolist())]


def unescaped(data: Bytes, spans: Spans, dialect: Dialect) -> TextSpans:
    """Return a column with its escapes undone. It is copied only if it has any."""
    if not _has_escapes(spans):
        return TextSpans(data, spans)
    text, offsets, present = _gather(data, spans[np.newaxis], _ONLY_COLUMN, dialect)
    return spans_between(text, offsets[0], present[0])


def split(data: Bytes, dialect: Dialect, columns: range, most_rows: int) -> Split:
    """Split up to ``most_rows`` records off ``data``, which ends where a line does."""
    spans, records, *counts = _split(data, dialect, columns.start, len(columns), most_rows)
    return Split(spans, *records, *counts)


@kernel
def _has_escapes(spans: Spans) -> bool:
    kinds = 0
    for row in range(len(spans)):
        kinds |= spans[row]
    return kinds & 3 > PLAIN


@kernel
def _gather(
    data: Bytes, spans: Spans, columns: Indices, dialect: Dialect
) -> tuple[Bytes, Offsets, Mask]:
    """Copy the cells of each column together. Return also their offsets, and which are present."""
    rows = spans.shape[1]
    offsets = np.empty((len(columns), rows + 1), np.int32)
    present = np.empty((len(columns), rows), np.bool_)
    size = _STRIDE
    for column in columns:
        for cell in spans[column]:
            size += _length(cell)
    text = np.empty(size, np.uint8)
    to = 0
    for index, column in enumerate(columns):
        for row, cell in enumerate(spans[column]):
            offsets[index, row] = to
            present[index, row] = cell & 3 != MISSING
            start = cell >> 32
            if cell & 3 <= PLAIN and start + _length(cell) + _STRIDE <= len(data):
                # A fixed size is quicker, and the next cell overwrites the excess.
                for done in range(0, _length(cell), _STRIDE):
                    for at in (done, done + 8, done + 16):
                        set_word_at(text, to + at, word_at(data, start + at))
                to += _length(cell)
            else:
                to = _copy_cell(data, cell, dialect, text, to)
        offsets[index, rows] = to
    return text, offsets, present


@inline
def _length(cell: Int) -> Int:
    return (cell & 0xFFFFFFFF) >> 2


@inline
def _copy_cell(data: Bytes, cell: Int, dialect: Dialect, text: Bytes, to: Int) -> Int:
    """Copy a cell to ``text[to:]`` without its escapes, and return where it ends there."""
    kind = cell & 3
    at = cell >> 32
    stop = at + _length(cell)
    while at < stop:
        is_doubled_quote = kind == _QUOTED and data[at] == dialect.quote
        at += is_doubled_quote or (kind > PLAIN and _escapes(data, at, dialect))
        text[to] = data[at]
        at += 1
        to += 1
    return to


@inline
def _escapes(data: Bytes, at: Int, dialect: Dialect) -> Int:
    """Return whether the byte at ``at`` makes the next one plain text."""
    if data[at] != dialect.escape or at + 1 == len(data):
        return False
    following = data[at + 1]
    return following in (dialect.quote, dialect.escape) or _ends(following, dialect)


@inline
def _ends(byte: Int, dialect: Dialect) -> Int:
    return byte in (dialect.delimiter, _LF, _CR)


@inline
def _ends_line(data: Bytes, at: Int) -> Int:
    """Return whether the byte at ``at`` is the last of an LF, a CR LF or a lone CR."""
    byte = data[at]
    return byte == _LF or (byte == _CR and (at + 1 == len(data) or data[at + 1] != _LF))


@inline
def _past_spaces(data: Bytes, at: Int, dialect: Dialect) -> Int:
    while at < len(data) and data[at] == _SPACE and dialect.delimiter != _SPACE:
        at += 1
    return at


@inline
def _closing_quote(data: Bytes, at: Int, dialect: Dialect) -> tuple[Int, Int, Int]:
    """Return the quote that closes the one at ``at``, the lines in between, and the cell's kind."""
    lines = 0
    kind = PLAIN
    at += 1
    while at < len(data):
        byte = data[at]
        if byte == dialect.quote:
            if at + 1 == len(data) or data[at + 1] != dialect.quote:
                break
            kind = _QUOTED
            at += 1
        elif byte <= _CR or byte == dialect.escape:
            if _escapes(data, at, dialect):
                kind = _QUOTED
                at += 1
            lines += _ends_line(data, at)
            if lines and not dialect.quotes_span_lines:
                break
        at += 1
    return at, lines, kind


@inline
def _bare_end(data: Bytes, at: Int, dialect: Dialect) -> tuple[Int, Int, Int]:
    """Return where a cell without quotes ends, the lines in between, and its kind."""
    lines = 0
    kind = PLAIN
    while at < len(data) and not _ends(data[at], dialect):
        if dialect.escapes_outside_quotes and _escapes(data, at, dialect):
            kind = _ESCAPED
            at += 1
            at += data[at] == _CR and not _ends_line(data, at)
            lines += _ends_line(data, at)
        at += 1
    return at, lines, kind


@inline
def _unusual_cell(data: Bytes, start: Int, dialect: Dialect) -> tuple[Int, Int, Int, Int]:
    """Return a cell's span, its end, its line breaks, and whether it starts with a stray quote.

    The line breaks are -1 where there is no telling where the cell ends.
    """
    opening = _past_spaces(data, start, dialect)
    search_from = start
    stray = False
    if opening < len(data) and data[opening] == dialect.quote:
        closing, lines, kind = _closing_quote(data, opening, dialect)
        after = _past_spaces(data, min(closing + 1, len(data)), dialect)
        closes = closing < len(data) and (after == len(data) or _ends(data[after], dialect))
        if dialect.quotes_span_lines or not (lines or closing == len(data)):
            if closes:
                return _span(opening + 1, closing, kind), after, lines, False
            if lines or closing == len(data):
                return 0, after, -1, True
            search_from = after
            stray = True  # the cell stays as written
    end, lines, kind = _bare_end(data, search_from, dialect)
    if lines and end == len(data) and _ends_line(data, end - 1):  # it goes on in the next block
        return 0, end, -1, False
    start += dialect.spaced and opening > start > 0 and data[start - 1] == dialect.delimiter
    is_null = dialect.escapes_outside_quotes and end - start == 2  # MySQL's \N
    if is_null and data[start] == dialect.escape and data[start + 1] == ord("N"):
        start = end
    return _span(start, end, kind if end > start else MISSING), end, lines, stray


@inline
def _has_escaped_quote(data: Bytes, start: Int, stop: Int, dialect: Dialect) -> Int:
    for at in range(start, stop - 1):
        if data[at] == BACKSLASH and data[at + 1] == dialect.quote:
            return True
    return False


@kernel
def _cell_ends(data: Bytes, delimiter: Int) -> tuple[Words, int, bool]:
    """Return a bit for each byte, which is set where a cell may end, and past the last byte.

    Return also the count of CR and LF, and whether there is a backslash.
    """
    words = np.empty(len(data) // 64 + 2, U)
    flags = np.empty(4096, np.uint8)
    packed = words.view(np.uint8)
    eights = flags.view(U)
    line_ends = 0
    backslashes = np.uint8(0)
    between = np.uint8(_LF if delimiter == NONE else delimiter)
    for start in range(0, 64 * len(words), len(flags)):
        piece = data[start : start + len(flags)]
        count = np.uint16(0)
        for at in range(len(piece)):
            is_line_end = (piece[at] == np.uint8(_LF)) | (piece[at] == np.uint8(_CR))
            flags[at] = is_line_end | (piece[at] == between)
            count = np.uint16(count + np.uint16(is_line_end))
            backslashes = np.uint8(backslashes | np.uint8(piece[at] == np.uint8(BACKSLASH)))
        flags[len(piece) :] = 1
        line_ends += int(count)
        bits = packed[start // 8 : (start + len(flags)) // 8]
        for at in range(len(bits)):
            # Multiplying by this collects the lowest bit of each byte.
            bits[at] = eights[at] * U(0x0102040810204080) >> U(56)
    return words, line_ends, backslashes != 0


@inline
def _ends_from(ends: Words, at: Int) -> tuple[Int, Int]:
    """Return the index of the word that has the bit for ``at``, and its bits from there on."""
    word = at >> 6
    return word, ends[word] & ~U(0) << U(at & 63)


@kernel
def _split(
    data: Bytes, dialect: Dialect, first: int, count: int, most: int
) -> tuple[Spans, Offsets, int, int, int, int, int, int, bool, int, bool]:
    classes = np.full(256, _SPECIAL if dialect.escapes_outside_quotes else 0, np.uint8)
    for byte in _FILLERS:
        if byte <= _SPACE or dialect.delimiter == NONE:
            classes[byte] = _FILLER
    for byte in (_LF, _CR, dialect.delimiter, dialect.quote):
        classes[_LF if byte == NONE else byte] = _SPECIAL
    ends, line_ends, has_backslash = _cell_ends(data, dialect.delimiter)
    most = min(most, line_ends + 1)
    spans = np.empty((count, most), np.int64)
    records = np.empty((6, most), np.int32)

    size = len(data)
    row = 0
    used = 0
    line = 0
    empty = 0
    quoted_breaks = 0
    open_quote = -1
    open_stop = 0
    escaped_quote = -1
    word = 0
    pending = ends[0]  # the cell ends from `at` on, in the word that holds it
    while row < most and used < size:
        at = used
        fields = 0
        last_line = line
        filled = 0
        while True:
            if at < size and not classes[data[U(at)]]:
                while not pending:
                    word += 1
                    pending = ends[U(word)]
                start = at
                at = 64 * word + _signed(trailing_zeros(pending))
                filled = fields + 1
                cell = _span(start, at, PLAIN)
            else:
                start = at
                cell, at, lines, stray = _unusual_cell(data, at, dialect)
                if lines < 0:
                    open_quote = last_line
                    open_stop = at
                    break
                if stray and escaped_quote < 0 and _has_escaped_quote(data, start, at, dialect):
                    escaped_quote = last_line
                last_line += lines
                for inside in range(_length(cell)):
                    if classes[data[(cell >> 32) + inside]] != _FILLER:
                        filled = fields + 1
                        break
                word, pending = _ends_from(ends, at)
            pending &= pending - U(1)
            if U(fields - first) < U(count):
                spans[U(fields - first), U(row)] = cell
            fields += 1
            if at == size or data[U(at)] != dialect.delimiter:
                break
            at += 1
        if open_quote >= 0:
            break
        if not filled:
            empty += 1
        else:
            for missing in range(max(fields - first, 0), count):
                spans[missing, row] = MISSING
            for fact, value in enumerate((used, at, line, last_line, fields, filled)):
                records[fact, row] = value
            row += 1
            quoted_breaks += last_line - line
        used = min(at + 1, size)
        line = last_line + 1
        if at < size and not _ends_line(data, at):
            used = at + 2
            word, pending = _ends_from(ends, used)
    is_broken = open_quote >= 0 and open_stop < size
    spans = spans[:, :row]
    records = records[:, :row]
    return (
        spans,
        records,
        used,
        line,
        empty,
        quoted_breaks,
        open_quote,
        open_stop,
        is_broken,
        escaped_quote,
        has_backslash,
    )
