"""CSV, TSV and plain lists.

The splitting is ours because a reject needs its line number and its original text, and because
an overlong line or an open quote must never pass. The libraries' readers offer neither.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from solver.kernels import Int, U, Words, inline, kernel

from ...errors import FileError
from ..arrays import Bytes, Mask, to_arrow
from ..header import HEAD_ROWS, MAX_COLUMNS, Header, Line, find_header
from ..rows import (
    BATCH_CELLS,
    Batch,
    Notation,
    Opener,
    Reason,
    Request,
    Rows,
    text_schema,
)
from ..text import (
    CR,
    ESCAPED,
    LF,
    MISSING,
    PLAIN,
    QUOTE,
    SPACE,
    TAB,
    Cells,
    Text,
    cut_records,
    ends_line,
    marks,
    next_mark,
)

DELIMITERS = b",;\t|"
_UNSPLIT = LF
"""The delimiter of a file with one column, where a comma can be part of a number."""

_SEP_LINE = re.compile(rb'(?i)("?sep=([\t -~])"?)[ ,;\t|]*(\r\n?|\n|$)')

_FILLERS = (SPACE, TAB, *DELIMITERS)
_FILLER, _OPENS_QUOTE, _ENDS_CELL = 1, 2, 3
"""The classes of byte, besides 0. A row of nothing but fillers is empty."""

_START, _STOP, _LINE, _FIELDS = range(4)
"""What `_split` notes for each record."""


def read_delimited(open_stream: Opener, request: Request) -> Rows:
    """Open delimited text. Every column is text."""
    notes: list[str] = []
    text = Text(open_stream(), request.encoding, notes)
    declared = _SEP_LINE.match(text.data)
    if declared:
        notes.append(f"line 1 taken as the delimiter: {declared[1].decode()!r}")
        text.use(declared.end(), 2)
    # The header, or the first row, must be whole before it can be judged.
    while not text.final and not _Head(text, _UNSPLIT):
        text.extend()
    delimiters = declared[2] if declared else bytes(d for d in DELIMITERS if d in text.data) or b","
    header = find_header([_Head(text, delimiter) for delimiter in delimiters], request.column)
    notes += header.notes
    width, delimiter = len(header.names), delimiters[header.grid]
    # Typed by hand, every delimiter has a space after it, which is no part of the next cell.
    cells = header.skipped[-1].cells[1:] if header.skipped else []
    spaced = bool(cells) and all(cell.startswith(" ") for cell in cells)
    batches = _batches(text, delimiter, spaced, header)
    return Rows(
        text_schema(header.names),
        header.n_index,
        batches,
        notes,
        Notation(spaces_group=header.spaces_group),
        one_column_text=width == 1,
    )


class _Head(Sequence[Line]):
    """The first rows under one delimiter. Most files need only two, so each is cut on demand."""

    def __init__(self, text: Text, delimiter: int) -> None:
        self._data, self._delimiter = text.data, delimiter
        self._records = _split(text.array, text.final, text.line, delimiter, 0, HEAD_ROWS)[1]
        self._lines: dict[int, Line] = {}

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[i] for i in range(len(self))[row]]
        if row not in self._lines:
            start, stop, line, fields = self._records[row].tolist()
            record = self._data[start:stop]
            width = min(fields, MAX_COLUMNS + 1)
            spans = _split(np.frombuffer(record, np.uint8), True, 1, self._delimiter, width, 1)[0]
            cells = [record[a:b].decode().replace('""', '"') for a, b, _ in spans[0].tolist()]
            self._lines[row] = Line(line, cells, record.decode())
        return self._lines[row]


def _batches(text: Text, delimiter: int, spaced: bool, header: Header) -> Iterator[Batch]:
    skip, width, n_index = len(header.skipped), len(header.names), header.n_index
    _, _, used, line, empty_rows, _ = _split(text.array, text.final, text.line, delimiter, 0, skip)
    if used:
        text.use(used, line)
    while text.data or not text.final or empty_rows:
        data = text.array
        spans, records, used, line, empty, open_quote = _split(
            data,
            text.final,
            text.line,
            delimiter if width > 1 else _UNSPLIT,
            width,
            min(BATCH_CELLS // width, len(data) // 2 + 1),
        )
        if open_quote:
            raise FileError(f"the quote that opens in line {open_quote:,} never closes")
        if spaced:
            _drop_leading_spaces(data, spans[:, 1:])
        cells = Cells(data, spans, _undouble_quotes)
        yield Batch(
            n=partial(cells.column, n_index),
            columns=partial(cells.columns_but, n_index),
            lines=records[:, _LINE].take,
            records=partial(cut_records, data, records),
            faults=(records[:, _FIELDS] > width) * np.uint8(Reason.TOO_MANY_FIELDS),
            empty_rows=empty_rows + empty,
        )
        empty_rows = 0
        text.use(used, line)


def _undouble_quotes(column: pa.Array, escaped: Mask) -> pa.Array:
    import pyarrow.compute as pc

    return pc.if_else(to_arrow(escaped), pc.replace_substring(column, '""', '"'), column)


def _drop_leading_spaces(data: Bytes, spans: NDArray[np.int32]) -> None:
    starts, stops, kinds = spans.transpose(2, 0, 1)
    unquoted = data[starts - 1] != QUOTE
    starts += (starts < stops) & unquoted & (data.take(starts, mode="clip") == SPACE)
    kinds[unquoted & (starts == stops)] = MISSING


@inline
def _closing_quote(data: Bytes, at: Int) -> tuple[Int, Int, Int]:
    """Return the quote that closes the one at ``at``, the lines in between, and the cell's kind."""
    lines, kind = 0, PLAIN
    at += 1
    while at < len(data):
        if data[U(at)] == QUOTE:
            if at + 1 == len(data) or data[U(at + 1)] != QUOTE:
                break
            kind, at = ESCAPED, at + 1
        elif data[U(at)] <= CR:
            lines += ends_line(data, at)
        at += 1
    return at, lines, kind


@inline
def _past_spaces(data: Bytes, at: Int, delimiter: Int) -> Int:
    while at < len(data) and data[U(at)] == SPACE and delimiter != SPACE:
        at += 1
    return at


@inline
def _unusual_cell(
    data: Bytes, start: Int, delimiter: Int, ends: Words
) -> tuple[Int, Int, Int, Int, Int]:
    """Return the span and kind of a cell that may be quoted, its end, and its line breaks.

    These are -1 if its quote does not close.
    """
    opening = _past_spaces(data, start, delimiter)
    if opening == len(data) or data[U(opening)] != QUOTE:
        end = next_mark(ends, start)
        return start, end, PLAIN if end > start else MISSING, end, 0
    closing, lines, kind = _closing_quote(data, opening)
    after = _past_spaces(data, min(closing + 1, len(data)), delimiter)
    end = next_mark(ends, after)
    if end == after:
        return opening + 1, closing, kind, end, lines if closing < len(data) else -1
    # Text after the quote means that it was a stray one, and the cell stays as written. But if
    # it took other lines with it, there is no telling where the rows end.
    return start, end, PLAIN, end, -1 if lines else 0


@kernel
def _split(
    data: Bytes, final: bool, line: int, delimiter: int, width: int, most: int
) -> tuple[NDArray[np.int32], NDArray[np.int64], int, int, int, int]:
    """Split up to ``most`` whole records off the start of ``data``, which starts in ``line``.

    Return the spans of their first ``width`` cells, the records, the bytes used, the next line,
    the count of empty rows passed over, and the line of a quote that never closes (or 0).
    """
    classes = np.zeros(256, np.uint8)
    for byte in _FILLERS:
        classes[byte] = _FILLER if byte <= SPACE or delimiter == _UNSPLIT else 0
    classes[QUOTE] = _OPENS_QUOTE
    classes[LF] = classes[CR] = classes[delimiter] = _ENDS_CELL
    ends = marks(data, LF, CR, delimiter)

    spans = np.empty((most, width, 3), np.int32)
    records = np.empty((most, 4), np.int64)
    size = len(data)
    row, used, empty, open_quote = 0, 0, 0, 0
    while row < most and used < size:
        at, fields, inner_lines, blank = used, 0, 0, True
        while True:
            if at < size and not classes[data[U(at)]]:
                start, kind, blank = at, PLAIN, False
                at = stop = next_mark(ends, at)
            else:
                start, stop, kind, at, lines = _unusual_cell(data, at, delimiter, ends)
                if lines < 0:
                    open_quote = line + inner_lines if final or at < size else 0
                    at = size
                    break
                inner_lines += lines
                for inside in range(start, stop if blank else start):
                    blank &= classes[data[U(inside)]] == _FILLER
            if fields < width:
                spans[U(row), U(fields), 0] = start
                spans[U(row), U(fields), 1] = stop
                spans[U(row), U(fields), 2] = kind
            fields += 1
            if at == size or data[U(at)] == LF or data[U(at)] == CR:
                break
            at += 1
        # A last CR may be half of a CR LF.
        if open_quote or (not final and at + 1 >= size):
            break
        if blank:
            empty += 1
        else:
            for missing in range(fields, width):
                spans[U(row), U(missing), 0] = spans[U(row), U(missing), 1] = 0
                spans[U(row), U(missing), 2] = MISSING
            records[U(row), _START], records[U(row), _STOP] = used, at
            records[U(row), _LINE], records[U(row), _FIELDS] = line, fields
            row += 1
        used = size if at == size else at + (1 if ends_line(data, at) else 2)
        line += inner_lines + 1
    return spans[:row], records[:row], used, line, empty, open_quote
