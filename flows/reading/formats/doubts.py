"""Where delimited text splits in two ways: settle it on evidence, or say what is unclear."""

import re
from collections.abc import Callable
from typing import NoReturn

import numpy as np
import pyarrow as pa

from ...arrays import Bytes, Indices, Mask, matches
from ...errors import FileError
from ..header import HEAD_ROWS, Header
from ..rows import ReadAgainError, Request
from ..text import CR, LF, MAX_RECORD_BYTES, check_length
from .splitter import Dialect, Split, cut, split

_BACKSLASH = ord("\\")
_ESCAPE_ADVICE = "give --escape '\\' if a backslash makes the next character text, or --escape none"


class Doubts:
    """Weighs each block of one pass over a file, in order."""

    def __init__(self, dialect: Dialect, header: Header, request: Request) -> None:
        self._dialect, self._header, self._request = dialect, header, request
        self._width = len(header.names)
        self._full_rows = self._joinable_runs = self._other_runs = 0

    def overlong(self, found: Split, records: Callable[[Indices], pa.Array]) -> Mask:
        """Return the rows with too many fields.

        Empty ones at the end are harmless only where most of the first rows have as many. In one
        row alone they may be real cells, pushed along by a delimiter in an earlier one.
        """
        overlong: Mask = found.fields > self._width
        for extra in range(1, self._request.findings.usual_fields - self._width + 1):
            rows = np.flatnonzero(found.fields == self._width + extra)
            empty_field = rf'\x{self._dialect.delimiter:02x} *("")? *'
            if len(rows):
                overlong[rows] = ~matches(records(rows), rf"({empty_field}){{{min(extra, 1000)}}}$")
        return overlong

    def weigh(self, block: bytes, found: Split, line: int) -> None:
        """Look at the records of a block that starts in ``line``."""
        if not len(found.lines):
            return
        data, options = np.frombuffer(block, np.uint8), self._request.options
        if not self._request.findings.usual_fields:
            last_bytes = data[found.stops[:HEAD_ROWS] - 1]
            may_end_empty = np.isin(last_bytes, [self._dialect.delimiter, *b' "'])
            first = np.sort(np.where(may_end_empty, found.fields[:HEAD_ROWS], self._width))
            most_are_overlong = first[(len(first) - 1) // 2] > self._width
            usual = int(first[len(first) // 2]) if most_are_overlong else self._width
            self._request.findings.usual_fields = usual
        if found.used > MAX_RECORD_BYTES:
            sizes = found.stops - found.starts
            check_length(sizes.max(), line + int(found.lines[sizes.argmax()]))
        if options.escape is None and _BACKSLASH in block:
            self._weigh_backslashes(block, found, line)
        if options.quote is None and self._width > 1 and found.next_line > len(found.lines):
            self._weigh_quotes(data, found, line)
        short = found.fields < self._width
        self._full_rows += len(short) - int(np.count_nonzero(short))
        if short.any():
            starts, joinable, lone_cells = _short_runs(found, self._header)
            self._joinable_runs += int(joinable.sum())
            self._other_runs += len(starts) - int((joinable | lone_cells).sum())

    def conclude(self) -> None:
        """Take short lines for pieces of rows, if most join up to exactly that."""
        findings = self._request.findings
        broken = self._full_rows and self._joinable_runs > self._other_runs
        if broken and not findings.lines_are_broken and self._request.options.header_line is None:
            findings.lines_are_broken = True
            raise ReadAgainError

    def _weigh_backslashes(self, block: bytes, found: Split, line: int) -> None:
        def line_at(at: int) -> int:
            return line + int(found.lines[np.searchsorted(found.starts, at, "right") - 1])

        if b'\\"' in block[found.stray_start : found.stray_stop]:
            _try_escapes(line_at(found.stray_start), self._request)
        # MySQL puts one before a line break or a backslash in a cell, and writes null as \N.
        short = found.fields < self._width
        ends_in_one = np.frombuffer(block, np.uint8)[found.stops - 1] == _BACKSLASH
        if len(lines := found.lines[ends_in_one & (short | np.r_[short[1:], False])]):
            raise FileError(f"line {line + int(lines[0]):,} ends in a backslash; {_ESCAPE_ADVICE}")
        if b"\\\\" in block and (null := re.search(rb"(?m)(^|[,;\t|])\\N([,;\t|\r]|$)", block)):
            raise FileError(f"line {line_at(null.start() + 1):,} has a cell \\N; {_ESCAPE_ADVICE}")

    def _weigh_quotes(self, data: Bytes, found: Split, line: int) -> None:
        """Fail if a quoted cell spans lines of which two or more would be rows without it.

        Among ten times as many such cells that are beyond doubt, that is chance.
        """
        if not (spanning := np.count_nonzero(found.last_lines > found.lines)):
            return
        n_index, dialect = self._header.n_index, self._dialect._replace(quotes_span_lines=False)
        alone = split(data[: found.used], dialect, range(n_index, n_index + 1), found.used)
        n = cut(data, alone.spans[0], dialect)
        is_words = matches(n, r"[^\PLeE]")
        is_stand_in = matches(n, r"(?i)^\W*(na|n/a|nan|null|none)\W*$")
        row_lines = alone.lines[(alone.fields >= self._width) & (is_stand_in | ~is_words)]
        rows_before = np.searchsorted(row_lines, found.lines)
        rows_within = np.searchsorted(row_lines, found.last_lines, "right") - rows_before
        doubtful = np.flatnonzero(rows_within > 1)
        if 10 * len(doubtful) >= spanning:
            row = doubtful[0]
            raise FileError(
                f"lines {line + int(found.lines[row]):,} to {line + int(found.last_lines[row]):,} "
                "are either one row with a quoted cell, or several with stray quotes; give "
                "--quote '\"' for the first, or --quote none for the second"
            )


def about_open_quote(rest: bytes, line: int, request: Request) -> NoReturn:
    """Fail for a record that does not end, unless an escape may be the cause."""
    if request.options.escape is None and b'\\"' in rest[: 1 << 16]:
        _try_escapes(line, request)
    check_length(len(rest), line)
    raise FileError(
        f"the quote that opens in line {line:,} never closes; if quotes are plain text here, "
        "give --quote none"
    )


def _try_escapes(line: int, request: Request) -> NoReturn:
    """Read again with Spark's escapes, or fail if they are in use already."""
    if request.findings.backslash_escapes:
        raise FileError(
            f"the quotes in line {line:,} are unclear; {_ESCAPE_ADVICE}, or see --quote"
        )
    request.findings.backslash_escapes, request.findings.usual_fields = True, 0
    raise ReadAgainError


def _short_runs(found: Split, header: Header) -> tuple[Indices, Mask, Mask]:
    """Return where each run of short lines starts among them, and two things about each run.

    The first is whether its lines would join up to whole rows, and with the N cell in one piece.
    The second is whether they are single cells, which could be the end of any row or of none.
    """
    width, rows = len(header.names), np.flatnonzero(found.fields < len(header.names))
    starts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
    delimiters = np.add.reduceat(found.fields[rows] - 1, starts)
    breaks_n = found.fields[rows[starts]] - 1 == header.n_index
    return starts, (delimiters > 0) & (delimiters % (width - 1) == 0) & ~breaks_n, delimiters == 0


def broken_lines(data: Bytes, found: Split, header: Header, request: Request) -> Mask:
    """Return the lines that are pieces of a row, parted by a line break in an unquoted cell."""
    width, broken = len(header.names), np.zeros(len(found.fields), bool)
    short = found.fields < width
    if not short.any():
        return broken
    if request.findings.lines_are_broken:
        starts, joinable, _ = _short_runs(found, header)
        broken[short] = np.repeat(joinable, np.diff(starts, append=np.count_nonzero(short)))
    # Where rows end in CR LF, a lone CR or LF is within a row if the pieces add up to one.
    ending, following = (data.take(found.stops + step, mode="clip") for step in (0, 1))
    ends_row = (ending == CR) & (following == LF)
    if ends_row.any():
        starts = np.flatnonzero(np.r_[True, ends_row[:-1]])
        pieces = np.diff(starts, append=len(ends_row))
        add_up = (np.add.reduceat(found.fields - 1, starts) == width - 1) & (pieces > 1)
        broken |= np.repeat(add_up, pieces)
    return broken
