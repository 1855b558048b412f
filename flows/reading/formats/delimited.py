"""CSV, TSV and plain lists. Every column is text."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from ...arrays import Bytes, Indices, Mask
from ...errors import FileError
from ...parallel import in_order
from ..header import HEAD_ROWS, MAX_COLUMNS, Header, Line, find_header
from ..rows import BATCH_CELLS, Batch, Notation, Opener, Reason, Request, Rows, text_schema
from ..text import MAX_RECORD_BYTES, check_length, count_lines, utf8_pieces, whole_lines
from .doubts import Doubts, about_open_quote, broken_lines
from .splitter import DELIMITERS, NONE, PLAIN, Dialect, Split, cut, span, split

_SEP_LINE = re.compile(rb'(?i)("?sep=([\t -~])"?)[ ,;\t|]*(\r\n?|\n|$)')
_LINE = re.compile(rb"[^\r\n]*(\r\n?|\n)")
_BLOCK_BYTES_A_COLUMN = 16 << 10
"""A block becomes a row group, whose cost for each column only enough rows make up for."""


def read_delimited(open_stream: Opener, request: Request) -> Rows:
    """Open delimited text."""
    options, notes = request.options, list[str]()
    block_bytes = 0
    blocks = whole_lines(utf8_pieces(open_stream, request), lambda: block_bytes)
    head, line = _pass_lines(blocks, max((options.header_line or 1) - 1, 0))
    if declared := _SEP_LINE.match(head):
        notes.append(f"line {line} taken as the delimiter: {declared[1].decode()!r}")
        head, line = head[declared.end() :], line + 1
    dialect = _dialect(request)
    # The first rows must be whole before they can be judged.
    while len((first := split(_bytes(head), dialect, range(0), HEAD_ROWS)).lines) < HEAD_ROWS:
        if len(head) > MAX_RECORD_BYTES or not (more := next(blocks, b"")):
            break
        head += more
    check_length(int((first.stops - first.starts).max(initial=0)), line)
    if not len(first.lines):
        check_length(len(head) - first.used, line)
        if first.open_quote >= 0:
            about_open_quote(head[first.used :], line + first.open_quote, request)
        raise FileError("it is empty, without even a header")

    if options.delimiter:
        delimiters = [_character(options.delimiter)]
    else:
        delimiters = list(declared[2] if declared else [d for d in DELIMITERS if d in head] or b",")
    splittings = [_Head(head, line, dialect._replace(delimiter=each)) for each in delimiters]
    header = find_header(splittings, options)
    # Typed by hand, every delimiter has a space after it.
    cells = header.skipped[-1].cells[1:] if header.skipped else []
    dialect = dialect._replace(
        # In one column, a comma can be part of a number.
        delimiter=delimiters[header.splitting] if len(header.names) > 1 else NONE,
        spaced=bool(cells) and all(cell.startswith(" ") for cell in cells),
    )
    as_searched = splittings[header.splitting].dialect
    skipped = split(_bytes(head), as_searched, range(0), len(header.skipped))
    block_bytes = min(_BLOCK_BYTES_A_COLUMN * len(header.names), MAX_RECORD_BYTES)
    blocks, line = chain([head[skipped.used :]], blocks), line + skipped.next_line
    batches = _batches(blocks, line, skipped.empty_rows, dialect, header, request)
    details = {
        name: chr(byte) if (byte := getattr(dialect, name)) != NONE else None
        for name in ("delimiter", "quote", "escape")
    }
    return Rows(
        text_schema(header.names),
        header.n_index,
        batches,
        notes + header.notes,
        {**details, "header_line": header.line},
        Notation(spaces_group=header.spaces_group),
    )


def _bytes(data: bytes) -> Bytes:
    return np.frombuffer(data, np.uint8)


def _character(option: str) -> int:
    return NONE if option == "none" else ord(option)


def _dialect(request: Request) -> Dialect:
    """Return all but the delimiter. Spark escapes only within quotes, and MySQL everywhere."""
    quote = _character(request.options.quote or '"')
    if request.options.escape is None:
        escape = ord("\\") if request.findings.backslash_escapes else NONE
        return Dialect(quote=quote, escape=escape)
    escape = _character(request.options.escape)
    escape = NONE if escape == quote else escape  # quotes may be doubled in any case
    return Dialect(quote=quote, escape=escape, escapes_outside_quotes=escape != NONE)


def _pass_lines(blocks: Iterator[bytes], count: int) -> tuple[bytes, int]:
    """Return the rest of the block in which ``count`` lines are over, and its first line."""
    left, at = count, 0
    for block in blocks:
        if left and left > (lines := count_lines(block)):
            left -= lines
            continue
        for _, found in zip(range(left), _LINE.finditer(block), strict=False):
            at = found.end()
        return block[at:], count + 1
    raise FileError(
        "it ends before --header-line" if count else "it is empty, without even a header"
    )


def _cells(record: bytes, dialect: Dialect) -> list[str]:
    if not {dialect.quote, dialect.escape} & set(record) and dialect.delimiter != NONE:
        return record.decode().split(chr(dialect.delimiter), MAX_COLUMNS + 1)
    found = split(_bytes(record), dialect, range(min(len(record), MAX_COLUMNS) + 1), 1)
    spans = found.spans[: found.fields.sum()].ravel()
    return [cell or "" for cell in cut(_bytes(record), spans, dialect).to_pylist()]


class _Head(Sequence[Line]):
    """The first rows under one delimiter. Most files need only two, so each is cut on demand."""

    def __init__(self, data: bytes, line: int, dialect: Dialect) -> None:
        self.dialect, self._data, self._line = dialect, data, line
        self._found = split(_bytes(data), dialect, range(0), HEAD_ROWS)
        self._rows: dict[int, Line] = {}

    def __len__(self) -> int:
        return len(self._found.lines)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[i] for i in range(len(self))[row]]
        if row not in self._rows:
            record = self._data[self._found.starts[row] : self._found.stops[row]]
            number = self._line + int(self._found.lines[row])
            self._rows[row] = Line(number, _cells(record, self.dialect), record.decode())
        return self._rows[row]


def _batches(
    blocks: Iterator[bytes],
    line: int,
    empty_rows: int,
    dialect: Dialect,
    header: Header,
    request: Request,
) -> Iterator[Batch]:
    """Split blocks on all cores, each as if a record began there. Where none did, split again."""
    width, doubts = len(header.names), Doubts(dialect, header, request)
    kept = range(header.n_index, header.n_index + 1) if request.only_n else range(width)

    def split_block(block: bytes) -> tuple[bytes, Split]:
        return block, split(_bytes(block), dialect, kept, max(BATCH_CELLS, len(block)) // len(kept))

    def batch(data: Bytes, found: Split, first_line: int) -> Batch:
        def columns(indices: Sequence[int]) -> list[pa.Array]:
            return [cut(data, found.spans[index - kept.start], dialect) for index in indices]

        def records(rows: Indices) -> pa.Array:
            return cut(data, span(found.starts[rows], found.stops[rows], PLAIN))

        def cells(row: int) -> list[str]:
            return _cells(data[found.starts[row] : found.stops[row]].tobytes(), dialect)

        def after_gap() -> Mask:
            return found.lines > np.append(0, found.last_lines[:-1] + 1)

        faults, short_rows = None, 0
        if len(found.fields) and (found.fields != width).any():
            faults = doubts.overlong(found, records) * np.uint8(Reason.TOO_MANY_FIELDS)
            faults[broken_lines(data, found, header, request)] = Reason.BROKEN_LINE
            short_rows = int(np.count_nonzero((found.fields < width) & (faults == 0)))
        return Batch(
            columns,
            lambda rows: found.lines[rows].astype(np.int64) + first_line,
            records,
            faults,
            cells=cells,
            after_gap=after_gap,
            empty_rows=found.empty_rows,
            short_rows=short_rows,
        )

    rest, open_quote = b"", 0
    for block, found in in_order(split_block, blocks):
        if rest:
            block, found = split_block(rest + block)
        while True:
            found, empty_rows = found._replace(empty_rows=found.empty_rows + empty_rows), 0
            if request.first_pass:
                doubts.weigh(block, found, line)
            yield batch(_bytes(block), found, line)
            rest, open_quote = block[found.used :], line + found.open_quote
            line += found.next_line
            if not rest or found.open_quote >= 0:
                break
            block, found = split_block(rest)
        if len(rest) > MAX_RECORD_BYTES:
            break
    if rest:
        about_open_quote(rest, open_quote, request)
    if request.first_pass:
        doubts.conclude()
