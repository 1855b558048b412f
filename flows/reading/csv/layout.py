"""Find the dialect and the header of delimited text, from its first rows."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...errors import FileError
from ...settings.options import ReadingOptions
from ..evidence import DetectedFormat
from ..headers.header import HEAD_ROWS, MAX_COLUMNS, Header, Line, columns_named, find_header
from ..text import MAX_RECORD_BYTES, Block, as_array, check_lengths
from .dialect_checks import open_quote_evidence, refuse_quoted_lines, refuse_unclear_dialect
from .splitter import BACKSLASH, DELIMITERS, NONE, Dialect, cut_to_list, split

_SEP_LINE = re.compile(rb'(?i)("?sep=([\t -~])"?)[ ,;\t|]*(\r\n?|\n|$)')
_PLAIN_LINE = re.compile(rb"[^\r\n\\]{1,10000}+(?:\r\n?|\n)")
_EMPTY = "it is empty, without even a header; export it again, or remove it"


class TextLayout(NamedTuple):
    """The structure of delimited text, as its first rows show it."""

    header: Header
    dialect: Dialect
    data_line: int
    """The number of the line after the header."""
    empty_rows: int
    """The number of empty rows above the header."""
    usual_fields: int
    """The usual number of fields in a row. It exceeds the columns if rows end in a delimiter."""


def find_layout(
    blocks: Iterator[Block], options: ReadingOptions, detected: DetectedFormat
) -> tuple[DetectedFormat, TextLayout, bytes]:
    """Return ``detected`` with the header and the dialect, the layout, and the text read ahead."""
    line = max(options.header_line or 1, 1)
    head = _skip_lines(blocks, line - 1)
    escapes = detected.backslash_escapes
    first_line = _PLAIN_LINE.match(head)
    layout = _layout_of_header(first_line[0], line, options, escapes) if first_line else None
    if first_line and layout:
        dialect = layout.dialect
        head, (rows,) = _first_rows(head, blocks, line, dialect, [dialect.delimiter])
        # Only a row that is wider than such a header could change what the search finds.
        if rows.records.fields.max() <= layout.header.fields:
            detected = detected._replace(header=layout.header, dialect=dialect)
            return detected, layout, head[first_line.end() :]
    return _search(head, blocks, line, options, detected)


@lru_cache(maxsize=16)
def _layout_of_header(
    first_line: bytes, line: int, options: ReadingOptions, backslash_escapes: bool
) -> TextLayout | None:
    """Return what a line shows by itself, if it is plainly a header. Many small files share one.

    It must name every column, N among them, and have only one kind of delimiter.
    """
    if sum(delimiter in first_line for delimiter in DELIMITERS) != 1:
        return None
    detected = DetectedFormat(backslash_escapes=backslash_escapes)
    try:
        _, layout, _ = _search(first_line, iter(()), line, options, detected)
    except FileError:
        return None
    header = layout.header
    has_names = 1 < header.fields == len(header.names)
    return layout if has_names and columns_named(header.cells, options.column) else None


def _search(
    head: bytes,
    blocks: Iterator[Block],
    line: int,
    options: ReadingOptions,
    detected: DetectedFormat,
) -> tuple[DetectedFormat, TextLayout, bytes]:
    """Try each delimiter on the first rows, which start at ``line``."""
    notes = []
    delimiters = list(DELIMITERS)
    declared = _SEP_LINE.match(head)
    if declared:
        notes.append(f"line {line} taken as the delimiter: {declared[1].decode()!r}")
        delimiters = list(declared[2])
        head = head[declared.end() :]
        line += 1
    if options.delimiter:
        delimiters = [_byte(options.delimiter)]

    dialect = _quoting(options, detected.backslash_escapes)
    head, splittings = _first_rows(head, blocks, line, dialect, delimiters)
    if not any(splittings) and b'\\"' in head and dialect.escape == NONE and not options.escape:
        detected = detected._replace(backslash_escapes=True)
        dialect = _quoting(options, backslash_escapes=True)
        head, splittings = _first_rows(head, blocks, line, dialect, delimiters)
    if not any(splittings):
        records = splittings[0].records
        if records.open_quote >= 0:
            record = head[records.used :]
            refuse_unclear_dialect(open_quote_evidence(record, line + records.open_quote, options))
        raise FileError(_EMPTY)

    if all(rows.has_delimiter and (rows.records.fields == 1).all() for rows in splittings):
        for rows in splittings:
            refuse_quoted_lines(rows, chr(rows.dialect.delimiter), options)

    header = find_header(splittings, options, detected.filled_fields)
    chosen = splittings[header.splitting]
    above = split(as_array(head), chosen.dialect, range(0), len(header.skipped))
    # In a file that is typed by hand, every delimiter may have a space after it.
    later_names = header.cells[1 : len(header.names)]
    dialect = chosen.dialect._replace(
        # In a file of one column, a comma can be part of a number.
        delimiter=chosen.dialect.delimiter if header.fields > 1 else NONE,
        spaced=bool(later_names) and all(name.startswith(" ") for name in later_names),
    )
    layout = TextLayout(
        header, dialect, line + above.next_line, above.empty_rows, chosen.usual_fields(header)
    )
    detected = detected._replace(
        header=header,
        dialect=dialect,
        has_short_header=chosen.have_one_field_more(header),
        notes=(*notes, *header.notes),
    )
    return detected, layout, head[above.used :]


def _byte(option: str) -> int:
    return NONE if option == "none" else ord(option)


def _quoting(options: ReadingOptions, backslash_escapes: bool) -> Dialect:
    """Return the quote and escape rules. Spark escapes only within quotes, and MySQL everywhere."""
    quote = _byte(options.quote or '"')
    if options.escape is None:
        return Dialect(quote=quote, escape=BACKSLASH if backslash_escapes else NONE)
    escape = _byte(options.escape)
    if escape in (NONE, quote):  # a doubled quote is understood in any case
        return Dialect(quote=quote)
    return Dialect(quote=quote, escape=escape, escapes_outside_quotes=True)


def _skip_lines(blocks: Iterator[Block], count: int) -> bytes:
    """Skip the first ``count`` lines, and return those that were read after them."""
    left = count
    for block in map(bytes, blocks):
        skipped = block.splitlines(keepends=True)[:left] if left else []
        left -= len(skipped)
        if rest := block[sum(map(len, skipped)) :]:
            return rest
    raise FileError(
        "it ends before the line that --header-line gives; give a lower number" if count else _EMPTY
    )


def _first_rows(
    head: bytes, blocks: Iterator[Block], line: int, dialect: Dialect, delimiters: list[int]
) -> tuple[bytes, list["_FirstRows"]]:
    """Read on until `HEAD_ROWS` rows are whole under each delimiter that occurs in them."""
    while True:
        # Delimiters that do not occur all split the text alike, so only one of them is tried.
        absent = [byte for byte in delimiters if byte == NONE or byte not in head]
        tried = [byte for byte in delimiters if byte not in absent[1:]]
        splittings = [_FirstRows(head, line, dialect._replace(delimiter=byte)) for byte in tried]
        is_enough = all(len(rows) == HEAD_ROWS or rows.records.is_broken for rows in splittings)
        more = b"" if is_enough or len(head) > MAX_RECORD_BYTES else next(blocks, b"")
        if not more:
            break
        head += more
    records = splittings[0].records
    if records.used > MAX_RECORD_BYTES:
        check_lengths(records.stops - records.starts, records.lines + line)
    return head, [rows for rows in splittings if rows.has_delimiter] or splittings[:1]


def split_cells(record: bytes, dialect: Dialect) -> list[str]:
    """Return the cells of one record."""
    is_simple = all(byte == NONE or byte not in record for byte in (dialect.quote, dialect.escape))
    if is_simple and dialect.delimiter != NONE:
        return record.decode().split(chr(dialect.delimiter), MAX_COLUMNS + 1)
    data = as_array(record)
    records = split(data, dialect, range(min(len(record), MAX_COLUMNS) + 1), 1)
    spans = records.spans[: records.fields.sum()].ravel()
    return cut_to_list(data, spans, dialect)


class _FirstRows(Sequence[Line]):
    """The first rows under one delimiter. Most files need only two, so each is split on demand."""

    def __init__(self, data: bytes, line: int, dialect: Dialect) -> None:
        self.dialect = dialect
        self.records = split(as_array(data), dialect, range(0), HEAD_ROWS)
        self._data = data
        self._line = line
        self._rows: dict[int, Line] = {}

    @property
    def has_delimiter(self) -> bool:
        delimiter = self.dialect.delimiter
        return delimiter != NONE and self._data.find(delimiter, 0, self.records.used) >= 0

    def usual_fields(self, header: Header) -> int:
        """Return the usual number of fields, if most rows end in extra empty ones."""
        width = len(header.names)
        fields = self.records.fields
        counts = np.where(self.records.filled < fields, fields, width)[len(header.skipped) :]
        if header.fields == 1 or 2 * np.count_nonzero(counts > width) <= len(counts):
            return width
        return int(np.sort(counts)[len(counts) // 2])

    def have_one_field_more(self, header: Header) -> bool:
        """Return whether there are several rows, and each has one field more than the header."""
        fields = self.records.fields[len(header.skipped) :]
        return len(fields) > 1 and bool((fields == header.fields + 1).all())

    def __len__(self) -> int:
        return len(self.records.lines)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[index] for index in range(len(self))[row]]
        if row not in self._rows:
            record = self._data[self.records.starts[row] : self.records.stops[row]]
            number = self._line + int(self.records.lines[row])
            self._rows[row] = Line(number, split_cells(record, self.dialect), record.decode())
        return self._rows[row]
