"""Excel workbooks. Every column is text. A sheet is read whole, so its size is checked first."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CellError

from ...arrays import Indices, texts
from ..rows import (
    BATCH_CELLS,
    Batch,
    Notation,
    Opener,
    Reason,
    Request,
    Rows,
    SheetBatch,
    text_schema,
)
from .layout import SheetLayout, find_layout, is_data
from .opening import open_sheet
from .sheet import DIGITS_KEPT, Row, Sheet, column_texts, row_texts, unmerged


def read(open_stream: Opener, request: Request) -> Rows:
    """Open the sheet that holds N."""
    options = request.options
    sheet, notes = open_sheet(open_stream, request.detected.sheet or options.sheet, options)
    layout = find_layout(sheet, options)
    header = layout.header
    total_lines = [
        table.area.bottom
        for table in sheet.tables
        if table.has_total_row and header.n_index in table.area.columns and not options.keep_totals
    ]

    blank = list[int]()
    downwards = [
        area._replace(right=area.left) for area in sheet.merged if area.left != header.n_index
    ]
    rows = unmerged(sheet.filled_rows(layout.last_header_line, blank), downwards)

    def batches() -> Iterator[Batch]:
        last = layout.last_header_line
        empty_above = (header.line or 0) - len(header.skipped) if options.header_line is None else 0
        while held := list(islice(rows, BATCH_CELLS // 8 // max(sheet.width, 1))):
            batch = _batch(held, layout, last, total_lines)
            batch.empty_rows += empty_above
            yield batch
            last = held[-1][0]
            empty_above = 0

    return Rows(
        text_schema(header.names),
        header.n_index,
        batches(),
        lambda: _rows_below_header(sheet, layout) - len(blank),
        request.detected._replace(sheet=sheet.name, header=header, notes=(*notes, *header.notes)),
        Notation(floats_exact_below=DIGITS_KEPT, is_sheet=True),
        sum_lines=sheet.sum_lines(header.n_index),
    )


def _rows_below_header(sheet: Sheet, layout: SheetLayout) -> int:
    """Count the rows below N's name. A further row of the header counts too if it has an N.

    If a row of data is ever taken for part of the header, the batches fall short of this count.
    The file then fails, so the row cannot vanish unnoticed.
    """
    line = layout.header.line or 0
    further = islice(sheet.rows(line), layout.last_header_line - line)
    without_n = sum(not is_data(cells[layout.header.n_index]) for _, cells in further)
    return max(sheet.height - line - without_n, 0)


def _batch(held: Sequence[Row], layout: SheetLayout, last: int, total_lines: list[int]) -> Batch:
    lines = np.array([row[0] for row in held])
    rows = [row[1] for row in held]

    @cache
    def cells(index: int) -> list[Any]:
        at = layout.columns[index]
        return [row[at] for row in rows]

    @cache
    def column(index: int) -> pa.Array:
        return column_texts(cells(index))

    def records(chosen: Indices) -> pa.Array:
        return texts([",".join(row_texts(rows[row])) for row in chosen])

    def values(index: int) -> dict[int, Any]:
        typed = enumerate(cells(index))
        return {row: cell for row, cell in typed if not isinstance(cell, str | CellError)}

    return SheetBatch(
        lambda indices: list(map(column, indices)),
        lines.take,
        records,
        100 * len(rows) * len(rows[0]),
        np.isin(lines, total_lines) * np.uint8(Reason.TOTAL),
        lambda index: np.array([type(cell) is float for cell in cells(index)]),
        values=values,
        cells=lambda row: row_texts(rows[row]),
        table_cells=lambda row: layout.table_cells(int(lines[row]), row_texts(rows[row])),
        label_beside=lambda row: layout.label_beside(int(lines[row]), row_texts(rows[row])),
        after_gap=lambda: np.diff(lines, prepend=last) > 1,
        empty_rows=int(lines[-1]) - last - len(rows),
    )
