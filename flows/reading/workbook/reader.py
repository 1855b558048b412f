"""Excel workbooks. Every column is text. A sheet is read whole, so its size is checked first."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import python_calamine as calamine
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ...arrays import Indices, texts, to_mask
from ...errors import FileError, first_few, printable
from ...settings.options import ReadingOptions
from ..headers.header import HEAD_ROWS, Header, Line, find_header, named_row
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
from .package import Package

_DIGITS_KEPT = 10**15
"""Spreadsheets keep 15 digits of a number and zero the rest."""

_WEB_PAGE = re.compile(rb"(?i)<(!doctype html|html|table)\b|^MIME-Version:")

_Row = tuple[int, list[Any]]
"""A row's number, and its cells."""


class _Merged(NamedTuple):
    """Merged cells: their first and last line, and their first and last column's index."""

    top: int
    bottom: int
    left: int
    right: int


def read(open_stream: Opener, request: Request) -> Rows:
    """Open the sheet that holds N."""
    options = request.options
    workbook, package = _open(open_stream)
    sheet, notes = _choose_sheet(workbook, request.detected.sheet or options.sheet, options)
    edge = (sheet.start or (0, 0))[1]
    ranges = [
        _Merged(top + 1, bottom + 1, left - edge, right - edge)
        for (top, left), (bottom, right) in sheet.merged_cell_ranges
        if 0 <= left - edge < sheet.width
    ]
    header = find_header([_head(sheet, options)], options)
    header, last_line = _with_merged_header(sheet, header, ranges)
    width = len(header.names)
    sums, totals = package.totals(sheet.name, edge + header.n_index + 1) if package else (set(), [])

    blank = list[int]()
    downwards = [
        cells._replace(right=cells.left)
        for cells in ranges
        if cells.left != header.n_index and cells.left < width
    ]
    rows = _unmerged(_filled_rows(sheet, last_line, blank), downwards)

    def batches() -> Iterator[Batch]:
        last = last_line
        empty_above = (header.line or 0) - len(header.skipped) if options.header_line is None else 0
        while held := list(islice(rows, BATCH_CELLS // 8 // max(sheet.width, 1))):
            batch = _batch(held, width, last, [] if options.keep_totals else totals)
            batch.empty_rows += empty_above
            yield batch
            last = held[-1][0]
            empty_above = 0

    return Rows(
        text_schema(header.names),
        header.n_index,
        batches(),
        lambda: max((sheet.end or (-1, 0))[0] + 1 - last_line, 0) - len(blank),
        replace(request.detected, sheet=sheet.name, header=header, notes=(*notes, *header.notes)),
        Notation(floats_exact_below=_DIGITS_KEPT, is_sheet=True),
        sum_lines=sums,
    )


def _open(open_stream: Opener) -> tuple[CalamineWorkbook, Package | None]:
    """Open an xlsx file, or else an OLE file, which holds xls or an encrypted workbook."""
    if open_stream().read(2) != b"PK":
        try:
            return CalamineWorkbook.from_filelike(open_stream()), None
        except calamine.CalamineError as error:
            content = open_stream().read()
            locked = "EncryptedPackage".encode("utf-16-le") in content
            if locked or isinstance(error, calamine.PasswordError):
                raise FileError("it is protected by a password; save a copy without one") from None
            if not content:
                raise FileError("it is empty; export it again, or remove it") from None
            if _WEB_PAGE.search(content[:4096].replace(b"\0", b"")):
                raise FileError(
                    "it is a web page (HTML), not a workbook. If it shows the table, open it in a "
                    "spreadsheet program and save it as xlsx or CSV; otherwise export it again"
                ) from None
            raise FileError("it is not a workbook; if it is text, give --format csv") from None
    package = Package(open_stream())
    package.scan()
    if not package.has_uncalculated_formulas:
        try:
            return CalamineWorkbook.from_filelike(open_stream()), package
        except calamine.CalamineError:
            pass  # calamine refuses some archives that Excel opens
    return CalamineWorkbook.from_filelike(package.rewritten()), package


def _choose_sheet(
    workbook: CalamineWorkbook, wanted: str | None, options: ReadingOptions
) -> tuple[CalamineSheet, list[str]]:
    """Return the wanted sheet or else the best visible one, and a note if there are others."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        candidates = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        candidates = [name for name in names if name.casefold() == wanted.casefold()]
    if not candidates:
        raise FileError(f"no sheet is named {wanted!r}. Its sheets are: {first_few(names, 50)}")
    best = -1
    tied = []
    for name in candidates:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        rank = _rank(_head(sheet, options), options)
        if rank > best:
            best = rank
            tied = [name]
            chosen = sheet
        elif rank == best > 0:
            tied.append(name)
    if len(tied) > 1:
        raise FileError(
            f"it is unclear which sheet holds N; choose with --sheet: {first_few(tied, 50)}"
        )
    names.remove(chosen.name)
    note = f"sheet {printable(chosen.name)} read; other sheets ignored: {first_few(names, 50)}"
    return chosen, [note] if names else []


def _rank(head: list[Line], options: ReadingOptions) -> int:
    """Return 3 if a sheet names the N column, 2 if it has numbers, and 1 if it has any cell."""
    if named_row(head, options.column) is not None:
        return 3
    return 2 if any(line.has_data for line in head) else bool(head)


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


def _filled_rows(sheet: CalamineSheet, after: int, blank: list[int]) -> Iterator[_Row]:
    """Yield the rows below a line that hold something, and add the others to ``blank``."""
    for number, cells in islice(_all_rows(sheet), max(after, 0), None):
        if cells.count("") < len(cells) and any(type(c) is not str or c.strip() for c in cells):
            yield number, cells
        else:
            blank.append(number)


def _cells(row: list[Any]) -> list[str]:
    """Return a row as text, up to its last filled cell."""
    cells = [_text(cell) or "" for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _head(sheet: CalamineSheet, options: ReadingOptions) -> list[Line]:
    rows = islice(_filled_rows(sheet, (options.header_line or 0) - 1, []), HEAD_ROWS)
    return [Line(number, cells := _cells(row), ",".join(cells)) for number, row in rows]


def _with_merged_header(
    sheet: CalamineSheet, header: Header, ranges: list[_Merged]
) -> tuple[Header, int]:
    """Widen a header to the cells merged with it, and return its last line too.

    A column's name joins the header cells above it, from the top down.
    """
    line = header.line or 0
    spanned = [at for top, bottom, _, _ in ranges if top <= line <= bottom for at in (top, bottom)]
    if not spanned:
        return header, line
    rows = _unmerged(islice(_all_rows(sheet), min(spanned) - 1, max(spanned)), ranges)
    columns = zip(*(map(_text, cells) for _, cells in rows), strict=True)
    names = [" ".join(dict.fromkeys(filter(None, column))) for column in columns]
    names = [name.strip() or f"column_{at}" for at, name in enumerate(_cells(names), 1)]
    names[header.n_index] = header.names[header.n_index]
    return header._replace(names=names), max(spanned)


def _unmerged(rows: Iterator[_Row], ranges: list[_Merged]) -> Iterator[_Row]:
    """Give all the cells of each range the value of its first."""
    starting = defaultdict(list)
    for merged in ranges:
        starting[merged.top].append(merged)
    carried = {}
    for number, cells in rows:
        for _, bottom, left, right in starting.get(number, ()):
            for index in range(left, min(right + 1, len(cells))):
                carried[index] = bottom, cells[left]
        for index, (bottom, value) in carried.items():
            if number <= bottom:
                cells[index] = value
        yield number, cells


def _batch(held: Sequence[_Row], width: int, last: int, totals: list[int]) -> Batch:
    numbers = np.array([row[0] for row in held])
    rows = [row[1] for row in held]
    cells = list(zip(*rows, strict=True))

    @cache
    def column(index: int) -> pa.Array:
        return texts(list(map(_text, cells[index])))

    def records(chosen: Indices) -> pa.Array:
        return texts([",".join(_cells(rows[row])) for row in chosen])

    def values(index: int) -> dict[int, Any]:
        return {
            row: cell
            for row, cell in enumerate(cells[index])
            if not isinstance(cell, str | calamine.CellError)
            and faults[row] != Reason.TOO_MANY_FIELDS
        }

    faults = np.zeros(len(rows), np.uint8)
    for index in range(width, len(cells)):
        faults[to_mask(column(index).is_valid())] = Reason.TOO_MANY_FIELDS
    faults[np.isin(numbers, totals)] = Reason.TOTAL
    return SheetBatch(
        lambda indices: list(map(column, indices)),
        numbers.take,
        records,
        100 * len(rows) * len(cells),
        faults,
        lambda index: np.array([type(cell) is float for cell in cells[index]]),
        values=values,
        cells=lambda row: _cells(rows[row]),
        after_gap=lambda: np.diff(numbers, prepend=last) > 1,
        empty_rows=int(numbers[-1]) - last - len(rows),
    )
