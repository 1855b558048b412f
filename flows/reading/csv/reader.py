"""CSV, TSV and plain lists. Every column is text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...arrays import Mask
from ...execution.batches import map_batches
from ...parquet.spans import TextSpans
from ...settings.options import ReadingOptions
from ..evidence import Evidence
from ..rows import (
    BATCH_CELLS,
    Batch,
    GridBatch,
    Notation,
    Opener,
    Reason,
    Request,
    Rows,
    text_schema,
)
from ..text import MAX_RECORD_BYTES, Block, Utf8Text, as_array, check_lengths
from .dialect_checks import block_evidence, open_quote_evidence
from .layout import TextLayout, find_layout, split_cells
from .splitter import (
    BACKSLASH,
    DELIMITERS,
    NONE,
    PLAIN,
    Split,
    cut,
    cut_columns,
    span,
    split,
    unescaped,
)

_BLOCK_BYTES_A_COLUMN = 16 << 10
"""A block becomes a row group, and a wide row group needs many rows to be worth its metadata."""


def read(open_stream: Opener, request: Request) -> Rows:
    """Open delimited text."""
    text = Utf8Text(open_stream(), request.detected.encoding)
    block_bytes = 0
    blocks = text.blocks(lambda: block_bytes)
    detected, layout, first_block = find_layout(blocks, request.options, request.detected)
    header = layout.header
    block_bytes = min(_BLOCK_BYTES_A_COLUMN * len(header.names), MAX_RECORD_BYTES)
    reader = _BlockReader(layout, request.options)
    return Rows(
        text_schema(header.names),
        header.n_index,
        reader.batches(chain([first_block], blocks)),
        lambda: text.lines - reader.other_lines,
        detected,
        Notation(spaces_group=header.spaces_group),
    )


def _size_of(block: Block) -> int:
    """Estimate a block's memory: its text, its cell offsets, its columns and its encoding."""
    return 5 * len(block)


class _Place(NamedTuple):
    """Where a block starts, and what it needs to know of the text above it."""

    line: int
    follows_gap: bool = False
    backslash_line: int | None = None
    """The line of the record above, if that ends in a backslash."""

    def after(self, block: Block, records: Split) -> "_Place":
        """Return the place where these records end."""
        next_line = self.line + records.next_line
        if not len(records.lines):
            return _Place(
                next_line, self.follows_gap or records.empty_rows > 0, self.backslash_line
            )
        follows_gap = bool(records.next_line > records.last_lines[-1] + 1)
        ends_in_backslash = block[records.stops[-1] - 1] == BACKSLASH
        last_line = self.line + int(records.lines[-1])
        return _Place(next_line, follows_gap, last_line if ends_in_backslash else None)


class _BlockReader:
    """Turns the blocks below the header into batches."""

    def __init__(self, layout: TextLayout, options: ReadingOptions) -> None:
        self._header = layout.header
        self._layout = layout
        self._dialect = layout.dialect
        self._options = options
        self._width = len(layout.header.names)
        self.other_lines = layout.data_line - 1
        """The lines so far in which no row starts: the header, empty ones, and quoted breaks."""

    def _split(self, block: Block) -> tuple[Block, Split]:
        most_rows = max(BATCH_CELLS, len(block)) // self._width
        return block, split(as_array(block), self._dialect, range(self._width), most_rows)

    def batches(self, blocks: Iterator[Block]) -> Iterator[Batch]:
        """Split blocks in parallel. A block that starts inside a record is split again."""
        place = _Place(self._layout.data_line)
        empty_rows = self._layout.empty_rows
        unfinished = b""
        open_quote_line = 0
        for block, records in map_batches(self._split, blocks, _size_of):
            if unfinished:
                block, records = self._split(unfinished + block)
            while True:
                if records.used > MAX_RECORD_BYTES:
                    lines = records.lines + np.int64(place.line)
                    check_lengths(records.stops - records.starts, lines)
                self.other_lines += records.empty_rows + records.quoted_breaks
                if records.used or empty_rows:
                    batch = self._batch(block, records, place)
                    batch.empty_rows += empty_rows
                    empty_rows = 0
                    yield batch
                open_quote_line = place.line + records.open_quote
                place = place.after(block, records)
                unfinished = bytes(block[records.used :])
                if not unfinished or records.open_quote >= 0:
                    break
                block, records = self._split(unfinished)  # it had more rows than a batch takes
            if len(unfinished) > MAX_RECORD_BYTES or records.is_broken:
                break
        if unfinished:
            record = unfinished[: records.open_quote_stop - records.used]
            evidence = open_quote_evidence(record, open_quote_line, self._options)
            yield replace(self._batch(*self._split(b""), place), evidence=lambda: evidence)

    def _batch(self, block: Block, records: Split, place: _Place) -> Batch:
        data = as_array(block)
        # A file of one column is not split, so its empty extra fields are still there.
        needs_trimming = self._options.pad_short_lines and self._dialect.delimiter == NONE

        def columns(indices: Sequence[int]) -> list[pa.Array]:
            cut_out = cut_columns(data, records.spans, indices, self._dialect)
            if needs_trimming:
                import pyarrow.compute as pc

                return [pc.ascii_rtrim(column, DELIMITERS + b" ") for column in cut_out]
            return cut_out

        def spans(index: int) -> TextSpans:
            return unescaped(data, records.spans[index], self._dialect)

        def cells(row: int) -> list[str]:
            return split_cells(
                bytes(block[records.starts[row] : records.stops[row]]), self._dialect
            )

        @cache
        def after_gap() -> Mask:
            expected_first_line = -1 if place.follows_gap else 0
            return records.lines > np.append(expected_first_line, records.last_lines[:-1] + 1)

        faults, short_rows = self._faults(records)

        def evidence() -> Evidence:
            shown = block_evidence(
                block,
                records,
                place.line,
                self._dialect,
                self._header,
                self._options,
                place.backslash_line,
            )
            if self._header.fields == self._width:
                return shown
            # A row that is no longer than the header may have a value under an unnamed column.
            filled = records.filled[records.fields <= self._header.fields].max(initial=0)
            return replace(shown, filled_fields=int(filled)) if filled > self._width else shown

        return GridBatch(
            columns,
            lambda rows: records.lines[rows] + np.int64(place.line),
            lambda rows: cut(data, span(records.starts[rows], records.stops[rows], PLAIN)),
            _size_of(block),
            faults,
            spans=None if needs_trimming else spans,
            cells=cells,
            after_gap=after_gap,
            evidence=evidence,
            empty_rows=records.empty_rows,
            short_rows=short_rows,
        )

    def _faults(self, records: Split) -> tuple[NDArray[np.uint8] | None, int]:
        """Return which rows have too many or too few fields, and how many short ones are padded."""
        width = self._width
        usual = self._layout.usual_fields
        if usual == width and (records.fields == width).all():
            return None, 0

        # Where lines end in a delimiter, a line that lacks a cell still fills every column.
        ends_empty = records.filled < records.fields
        is_short = (records.fields < width) | ((records.fields < usual) & ends_empty)
        is_long = records.filled > width
        is_short &= ~is_long
        if self._options.pad_short_lines:
            return is_long * np.uint8(Reason.TOO_MANY_FIELDS), int(np.count_nonzero(is_short))
        # Empty fields at the end are harmless if the header or most rows have them. If only one row
        # has them, a stray delimiter may have shifted its cells.
        is_long |= records.fields > max(usual, self._header.fields)
        faults = is_long * np.uint8(Reason.TOO_MANY_FIELDS)
        faults[is_short] = Reason.TOO_FEW_FIELDS
        return faults, 0
