"""Excel workbooks. Every column is text. A sheet is read whole, so its size is checked first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import cache
from itertools import dropwhile, islice
from typing import Any

import numpy as np
import pyarrow as pa
import python_calamine as calamine
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ...arrays import Indices, texts, to_mask
from ...errors import FileError, printable
from ...settings.options import ReadingOptions
from ..headers.header import HEAD_ROWS, Header, Line, find_header, named_row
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
from .package import Package

_DIGITS_KEPT = 10**15
"""Spreadsheets keep 15 digits of a number and zero the rest."""

_BATCH_BYTES = 16 << 20
_Row = tuple[int, list[Any]]
"""A row's number, and its cells."""


def read(open_stream: Opener, request: Request) -> Rows:
    """Open the sheet that holds N."""
    options = request.options
    workbook, package = _open(open_stream)
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if request.detected.sheet:
        candidates = [request.detected.sheet]
    elif options.sheet is None:
        candidates = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        candidates = [name for name in names if name.casefold() == options.sheet.casefold()]
    if not candidates:
        raise FileError(f"no sheet is named {options.sheet!r}. Its sheets are: {_list(names)}")
    merged = package is None or package.has_merged_cells
    loaded = (workbook.get_sheet_by_name(name, load_merged_cells=merged) for name in candidates)
    sheet = _sheet_with_n(loaded, options)
    header = find_header([_head(sheet, options)], options)
    last_line = header.line or 0
    if merged and header.line:
        header, last_line = _with_merged_cells(sheet, header)
    others = [name for name in names if name != sheet.name]
    notes = (
        [f"sheet {_list([sheet.name])} read; other sheets ignored: {_list(others)}"]
        if others
        else []
    )
    totals = package.total_rows(sheet.name) if package else []
    empty_above = (header.line or 0) - len(header.skipped) if options.header_line is None else 0
    return Rows(
        text_schema(header.names),
        header.n_index,
        _batches(sheet, len(header.names), last_line, totals, empty_above),
        lambda: sum(1 for _ in _filled_rows(sheet, last_line)),
        replace(request.detected, sheet=sheet.name, header=header, notes=(*notes, *header.notes)),
        Notation(floats_exact_below=_DIGITS_KEPT, is_sheet=True),
    )


def _open(open_stream: Opener) -> tuple[CalamineWorkbook, Package | None]:
    """Open an xlsx file, or else an OLE file, which holds xls or an encrypted workbook."""
    if open_stream().read(2) != b"PK":
        try:
            return CalamineWorkbook.from_filelike(open_stream()), None
        except calamine.CalamineError as error:
            locked = "EncryptedPackage".encode("utf-16-le") in open_stream().read()
            if locked or isinstance(error, calamine.PasswordError):
                raise FileError("it is protected by a password; save a copy without one") from None
            raise FileError("it is not a workbook; if it is text, give --format csv") from None
    package = Package(open_stream())
    package.scan()
    if not package.has_uncalculated_formulas:
        try:
            return CalamineWorkbook.from_filelike(open_stream()), package
        except calamine.CalamineError:
            pass  # calamine refuses some archives that Excel opens
    return CalamineWorkbook.from_filelike(package.rewritten()), package


def _list(names: list[str]) -> str:
    return ", ".join(map(printable, names))


def _sheet_with_n(sheets: Iterator[CalamineSheet], options: ReadingOptions) -> CalamineSheet:
    """Return the only sheet that names the N column, else that has numbers, else that has cells."""
    best = (False, False, False)
    tied = []
    chosen = None
    for sheet in sheets:
        head = _head(sheet, options)
        has_name = named_row(head, options.column) is not None
        has_numbers = has_name or any(line.has_data for line in head)
        if chosen is None or (has_name, has_numbers, bool(head)) > best:
            best = (has_name, has_numbers, bool(head))
            tied = [sheet.name]
            chosen = sheet
        elif (has_name, has_numbers, bool(head)) == best and head:
            tied.append(sheet.name)
    if chosen is None or len(tied) > 1:
        raise FileError(f"it is unclear which sheet holds N; choose with --sheet: {_list(tied)}")
    return chosen


def _text(cell: Any) -> str | None:
    if type(cell) is float:
        if not cell.is_integer():
            return repr(cell)
        return str(int(cell if abs(cell) < _DIGITS_KEPT else Decimal(repr(cell))))
    if type(cell) is str:
        return cell or None
    if type(cell) is bool:
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, calamine.CellError):
        return cell.value
    return cell.isoformat(" ") if isinstance(cell, datetime) else str(cell)


def _all_rows(sheet: CalamineSheet) -> Iterator[_Row]:
    return enumerate(sheet.iter_rows(preserve_errors=True) if sheet.height else [], 1)


def _filled_rows(sheet: CalamineSheet, after: int) -> Iterator[_Row]:
    for number, cells in dropwhile(lambda row: row[0] <= after, _all_rows(sheet)):
        if cells.count("") < len(cells) and any(type(c) is not str or c.strip() for c in cells):
            yield number, cells


def _cells(row: list[Any]) -> list[str]:
    """Return a row as text, up to its last filled cell."""
    cells = [_text(cell) or "" for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _head(sheet: CalamineSheet, options: ReadingOptions) -> list[Line]:
    rows = islice(_filled_rows(sheet, (options.header_line or 0) - 1), HEAD_ROWS)
    return [Line(number, cells := _cells(row), ",".join(cells)) for number, row in rows]


def _with_merged_cells(sheet: CalamineSheet, header: Header) -> tuple[Header, int]:
    """Widen a header to the cells merged with it, and return its last line too.

    A column's name joins the header cells above it, from the top down.
    """
    row = header.skipped[-1].number - 1
    left_edge = (sheet.start or (0, 0))[1]
    ranges = sheet.merged_cell_ranges
    spanned = [
        at for (top, _), (bottom, _) in ranges if top <= row <= bottom for at in (top, bottom)
    ]
    if not spanned:
        return header, row + 1
    first = min(spanned)
    last = max(spanned)
    grid = [list(map(_text, cells)) for _, cells in islice(_all_rows(sheet), first, last + 1)]
    for (top, left), (bottom, right) in ranges:
        if first <= top < first + len(grid) and 0 <= left - left_edge < sheet.width:
            for cells in grid[top - first : bottom - first + 1]:
                for at in range(left - left_edge, min(right - left_edge + 1, sheet.width)):
                    cells[at] = grid[top - first][left - left_edge]
    names = [" ".join(dict.fromkeys(filter(None, column))) for column in zip(*grid, strict=True)]
    names = [name.strip() or f"column_{at}" for at, name in enumerate(_cells(names), 1)]
    names[header.n_index] = header.names[header.n_index]
    return header._replace(names=names), last + 1


def _batches(
    sheet: CalamineSheet, width: int, last: int, totals: list[int], empty_rows: int
) -> Iterator[Batch]:
    """Yield the rows after the line ``last``."""
    rows = _filled_rows(sheet, last)
    while True:
        held = list[_Row]()
        size = 0
        for row in rows:
            held.append(row)
            size += sum([len(cell) for cell in row[1] if type(cell) is str])
            if len(held) * sheet.width >= BATCH_CELLS // 8 or size >= _BATCH_BYTES:
                break
        if not held:
            return
        batch = _batch(held, width, last, totals)
        batch.empty_rows += empty_rows
        yield batch
        last = held[-1][0]
        empty_rows = 0


def _batch(held: Sequence[_Row], width: int, last: int, totals: list[int]) -> Batch:
    numbers = np.array([row[0] for row in held])
    rows = [row[1] for row in held]
    cells = list(zip(*rows, strict=True))

    @cache
    def column(index: int) -> pa.Array:
        return texts(list(map(_text, cells[index])))

    def records(chosen: Indices) -> pa.Array:
        return texts([",".join(_cells(rows[row])) for row in chosen])

    faults = np.zeros(len(rows), np.uint8)
    for index in range(width, len(cells)):
        faults[to_mask(column(index).is_valid())] = Reason.TOO_MANY_FIELDS
    faults[np.isin(numbers, totals)] = Reason.TOTAL
    return GridBatch(
        lambda indices: list(map(column, indices)),
        numbers.take,
        records,
        100 * len(rows) * len(cells),
        faults,
        lambda index: np.array([type(cell) is float for cell in cells[index]]),
        cells=lambda row: _cells(rows[row]),
        after_gap=lambda: np.diff(numbers, prepend=last) > 1,
        empty_rows=int(numbers[-1]) - last - len(rows),
    )
