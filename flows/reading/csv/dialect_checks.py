"""Delimited text that can be split in two ways: gather the evidence, and decide on it."""

import re
from dataclasses import replace
from itertools import dropwhile

import numpy as np

from solver.kernels import Bytes

from ...arrays import matches
from ...errors import FileError, printable
from ...settings.options import ReadingOptions
from ..evidence import Evidence
from ..headers.header import Header, Lines, named_row
from ..text import Block, as_array, check_length
from .splitter import BACKSLASH, NONE, Dialect, Split, cut, split

_ESCAPE_ADVICE = "give --escape '\\' if a backslash makes the next character text, or --escape none"
_NULL_CELL = re.compile(rb"(?<![^,;\t|\r\n])\\N(?![^,;\t|\r\n])")
_QUOTED_COMMA = re.compile(rb'"(?<![^\r\n]")[^"\r\n]*,')


def block_evidence(
    block: Block,
    records: Split,
    first_line: int,
    dialect: Dialect,
    header: Header,
    options: ReadingOptions,
    backslash_line_above: int | None,
) -> Evidence:
    """Return what the records of a block show.

    ``backslash_line_above`` is the line of the record before them, if that ends in a backslash.
    """
    evidence = Evidence()
    if not len(records.lines):
        return evidence
    width = len(header.names)
    if options.escape is None and (backslash_line_above or records.has_backslash):
        evidence = _backslash_evidence(
            bytes(block), records, first_line, width, backslash_line_above
        )
    if options.quote is None and width > 1 and records.next_line > len(records.lines):
        evidence += _quote_evidence(as_array(block), records, first_line, dialect, header)
    if dialect.delimiter == NONE and not (header.skipped and '"' in header.skipped[-1].text):
        has_quoted_comma = bool(_QUOTED_COMMA.search(block, 0, records.used))
        evidence = replace(evidence, has_quoted_comma=has_quoted_comma)
    return evidence


def _backslash_evidence(
    block: bytes, records: Split, first_line: int, width: int, line_above: int | None
) -> Evidence:
    """Spark escapes quotes. MySQL escapes line breaks too, and writes null as ``\\N``."""
    is_short = records.fields < width
    ends_in_backslash = as_array(block)[records.stops - 1] == BACKSLASH
    broken = first_line + records.lines[ends_in_backslash & (is_short | np.r_[is_short[1:], False])]
    break_line = int(broken[0]) if len(broken) else None

    null_line = None
    null = _NULL_CELL.search(block, 0, records.used) if b"\\N" in block else None
    if null:
        row = np.searchsorted(records.starts, null.start(), "right") - 1
        null_line = first_line + int(records.lines[row])

    return Evidence(
        escaped_quote_line=first_line + records.escaped_quote
        if records.escaped_quote >= 0
        else None,
        escaped_break_line=line_above if line_above and is_short[0] else break_line,
        escaped_null_line=null_line,
        has_double_backslash=block.find(b"\\\\", 0, records.used) >= 0,
    )


def _quote_evidence(
    data: Bytes, records: Split, first_line: int, dialect: Dialect, header: Header
) -> Evidence:
    """Count the multi-line rows, and those of them that also parse as separate rows."""
    multiline_rows = int(np.count_nonzero(records.last_lines > records.lines))
    if not multiline_rows:
        return Evidence()
    by_line = dialect._replace(quotes_span_lines=False)
    n_column = range(header.n_index, header.n_index + 1)
    lines = split(data[: records.used], by_line, n_column, records.used)
    n = cut(data, lines.spans[0], by_line)
    is_words = matches(n, r"[^\PLeE]")
    is_missing_value = matches(n, r"(?i)^\W*(na|n/a|nan|null|none)\W*$")
    is_row = (lines.fields >= len(header.names)) & (is_missing_value | ~is_words)
    row_lines = lines.lines[is_row]
    rows_before = np.searchsorted(row_lines, records.lines)
    rows_within = np.searchsorted(row_lines, records.last_lines, "right") - rows_before
    doubtful = np.flatnonzero(rows_within > 1)
    first = None
    if len(doubtful):
        row = doubtful[0]
        first = first_line + int(records.lines[row]), first_line + int(records.last_lines[row])
    return Evidence(
        multiline_rows=multiline_rows, doubtful_rows=len(doubtful), first_doubtful_lines=first
    )


def open_quote_evidence(record: bytes, line: int, options: ReadingOptions) -> Evidence:
    """Return the evidence of a record that does not end. An escaped quote may be the cause."""
    may_be_escaped = options.escape is None and b'\\"' in record
    return Evidence(
        escaped_quote_line=line if may_be_escaped else None, open_quote=(line, len(record))
    )


def refuse_quoted_lines(lines: Lines, delimiter: str, options: ReadingOptions) -> None:
    """Fail a file of one column whose header and rows all hold a delimiter, within their quotes."""
    table = list(dropwhile(lambda line: delimiter not in line.text and not line.has_data, lines))
    is_quoted = table and all(delimiter in line.text for line in table)
    if is_quoted and not table[0].has_data and named_row(lines, options.column) is None:
        raise FileError(
            f"each whole line is in quotes, as in {printable(table[0].text, 60)}, so it is one "
            "cell; remove those quotes, or split the column in the spreadsheet and export it "
            "again. If it is meant as one column, name it with --column"
        )


def refuse_unclear_dialect(evidence: Evidence) -> None:
    """Fail a file whose quotes or backslashes can be read in two ways, or in none."""
    if evidence.escaped_quote_line:
        line = evidence.escaped_quote_line
        raise FileError(
            f"the quotes in line {line:,} are unclear; {_ESCAPE_ADVICE}, or see --quote"
        )
    if evidence.open_quote:
        line, length = evidence.open_quote
        check_length(length, line)
        raise FileError(
            f"the quote that opens in line {line:,} never closes. Close it or, "
            "if quotes are plain text in this file, give --quote none"
        )
    if evidence.escaped_break_line:
        line = evidence.escaped_break_line
        raise FileError(f"line {line:,} ends in a backslash; {_ESCAPE_ADVICE}")
    if evidence.escaped_null_line and evidence.has_double_backslash:
        raise FileError(f"line {evidence.escaped_null_line:,} has a cell \\N; {_ESCAPE_ADVICE}")
    # Fail if a tenth or more of the multi-line rows also parse as separate rows.
    if evidence.first_doubtful_lines and 10 * evidence.doubtful_rows >= evidence.multiline_rows:
        first, last = evidence.first_doubtful_lines
        raise FileError(
            f"lines {first:,} to {last:,} are either one row with a quoted cell, or several rows "
            "with stray quotes; give --quote '\"' for the first, or --quote none for the second"
        )
