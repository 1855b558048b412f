"""Excel workbooks. A sheet is read whole, so its size is checked first."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache, partial
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum

from ...errors import FileError, printable
from ..arrays import texts, to_mask
from ..header import HEAD_ROWS, Header, Line, find_header, find_named_header, has_data
from ..rows import (
    BATCH_CELLS,
    Batch,
    Indices,
    Notation,
    Opener,
    Reason,
    Request,
    Rows,
    text_schema,
)

MAX_UNPACKED_BYTES = 1 << 30
MAX_CELLS = 40_000_000
"""In the rectangle from A1 to a sheet's last row and column, which is held empty cells and all."""

_DIGITS_KEPT = 10**15
"""Spreadsheets keep 15 digits of a number and zero the rest."""

# The reader takes these cells for empty or for 0, so they are made text before it sees them.
_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c [^>]*)t="e"')
_FORMULA = rb'<c( r="\w+")(?: s="\d+"| cm="\d+"| t="n")*><f[^>]*?(?:/>|>([^<]*)</f>)'
_NO_VALUE = re.compile(_FORMULA + rb"(?:<v ?/>|<v></v>)?</c>")
_STAND_IN_VALUE = re.compile(_FORMULA + rb"(?:<v ?/>|<v>0?</v>)?</c>")
"""In a workbook that asks to be calculated on opening, as those from XlsxWriter do."""

_EMPTY_ELEMENT = re.compile(rb"<row [^>]*>(?:<c [^>]*/>)*</row>|<(?:row|c) [^>]*/>")
_SHARED_TEXT_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si ?/>")
_SHARED_CELL = re.compile(rb't="s"[^>]*>\s*<(?:\w+:)?v>(\d{1,18})')


def read_workbook(open_stream: Opener, request: Request) -> Rows:
    """Open the sheet that holds N. Every column is text."""
    workbook = CalamineWorkbook.from_filelike(_checked(open_stream()))
    names = [s.name for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    if request.sheet is not None:
        chosen = [name for name in names if name.casefold() == request.sheet.casefold()]
        if not chosen:
            raise FileError(f"no sheet is named {request.sheet!r}. Its sheets are: {_list(names)}")
        sheet = workbook.get_sheet_by_name(chosen[0], load_merged_cells=False)
    else:
        sheet = _sheet_with_n(workbook, names, request.column)
    header = find_header([_head(sheet)], request.column)
    others = [name for name in names if name != sheet.name]
    notes = [f"sheet {_list([sheet.name])} read, and not: {_list(others)}"] if others else []
    return Rows(
        text_schema(header.names),
        header.n_index,
        _batches(sheet, header),
        notes + header.notes,
        Notation(floats_exact_below=_DIGITS_KEPT),
    )


def _list(names: list[str]) -> str:
    return ", ".join(map(printable, names))


def _checked(stream: BinaryIO) -> BinaryIO:
    """Refuse a workbook past the limits, and return it with no cell left to be lost."""
    archive = zipfile.ZipFile(stream)
    _check_size(sum(member.file_size for member in archive.infolist()))

    def part(ending: str) -> bytes:
        return b"".join(archive.read(n) for n in archive.namelist() if n.lower().endswith(ending))

    uncalculated = _STAND_IN_VALUE if b'fullCalcOnLoad="1"' in part("workbook.xml") else _NO_VALUE
    ends = (end.end() for end in _SHARED_TEXT_END.finditer(part("sharedstrings.xml")))
    shared = np.diff(np.fromiter(ends, np.int64), prepend=0)
    rewritten = {}
    for name in archive.namelist():
        xml = original = archive.read(name)  # also proves its stated size and its checksum
        if "worksheets/" not in name:
            continue
        # Counting formatted but empty cells too is quicker, and usually settles it.
        if _extent(xml) > MAX_CELLS and _extent(_EMPTY_ELEMENT.sub(b"", xml)) > MAX_CELLS:
            raise FileError(f"a sheet spans more than the limit of {MAX_CELLS:,} cells")
        # Each cell gets its own copy of a text that the workbook stores once.
        if shared.max(initial=0) * xml.count(b't="s"') > MAX_UNPACKED_BYTES:
            used = np.fromiter((int(cell[1]) for cell in _SHARED_CELL.finditer(xml)), np.int64)
            _check_size(shared.take(used, mode="clip").sum())
        if b't="e"' in xml:
            xml = _ERROR_CELL.sub(rb'\1t="str"', xml)
        if b"</f>" in xml:
            xml = uncalculated.sub(rb'<c\1 t="str"><v>=\2</v></c>', xml)
        if xml != original:
            rewritten[name] = xml
    if rewritten:
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
            for name in archive.namelist():
                copy.writestr(name, rewritten.get(name) or archive.read(name))
    stream.seek(0)
    return stream


def _check_size(unpacked: int) -> None:
    if unpacked > MAX_UNPACKED_BYTES:
        raise FileError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")


def _extent(xml: bytes) -> int:
    """Return at least the count of cells from A1 to a sheet's last row and column."""
    letters = set(re.findall(rb' r="([A-Z]{2,})\d', xml)) or {b"Z"}
    width = max(sum(26**i * (c - 64) for i, c in enumerate(ref[::-1])) for ref in letters)
    return int(width * max(map(int, re.findall(rb'row r="(\d+)', xml)), default=0))


def _sheet_with_n(
    workbook: CalamineWorkbook, names: list[str], column: str | None
) -> CalamineSheet:
    """Return the one sheet with the N column's name, else with numbers, else with anything."""
    best, tied, chosen = -1, [], None
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        head = _head(sheet)
        rank = 3 if find_named_header([head], column) else any(map(has_data, head)) + bool(head)
        if rank > best:
            best, tied, chosen = rank, [name], sheet
        elif rank == best and head:
            tied.append(name)
    if chosen is None or len(tied) > 1:
        raise FileError(f"N is not on exactly one sheet; choose with --sheet: {_list(tied)}")
    return chosen


def _text(cell: Any) -> str | None:
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < _DIGITS_KEPT else repr(cell)
    if type(cell) is str:
        return cell or None
    if type(cell) is bool:
        return "TRUE" if cell else "FALSE"
    return cell.isoformat(" ") if isinstance(cell, datetime) else str(cell)


def _filled_rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    """Yield the rows that are not empty, with their numbers."""
    for number, cells in enumerate(sheet.iter_rows() if sheet.height else [], 1):
        if cells.count("") < len(cells) and any(type(c) is not str or c.strip() for c in cells):
            yield number, cells


def _cells(row: list[Any]) -> list[str]:
    """Return a row as text, up to its last filled cell."""
    cells = [_text(cell) or "" for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _head(sheet: CalamineSheet) -> list[Line]:
    rows = [(number, _cells(row)) for number, row in islice(_filled_rows(sheet), HEAD_ROWS)]
    return [Line(number, cells, ",".join(cells)) for number, cells in rows]


def _batches(sheet: CalamineSheet, header: Header) -> Iterator[Batch]:
    rows = islice(_filled_rows(sheet), len(header.skipped), None)
    last, skipped = 0, len(header.skipped)
    while chunk := list(islice(rows, BATCH_CELLS // 8 // max(sheet.width, 1) + 1)):
        numbers, cells = zip(*chunk, strict=True)
        empty_rows = numbers[-1] - last - len(chunk) - skipped
        yield _batch(np.array(numbers), cells, header, empty_rows)
        last, skipped = numbers[-1], 0


def _batch(numbers: Indices, rows: Sequence[list[Any]], header: Header, empty_rows: int) -> Batch:
    cells = list(zip(*rows, strict=True))
    width = len(header.names)

    @cache
    def column(index: int) -> pa.Array:
        return texts(list(map(_text, cells[index])))

    overlong = np.zeros(len(rows), bool)
    for index in range(width, len(cells)):
        overlong |= to_mask(column(index).is_valid())

    def records(chosen: Indices) -> pa.Array:
        return texts([",".join(_cells(rows[row])) for row in chosen])

    return Batch(
        n=partial(column, header.n_index),
        columns=lambda: [column(index) for index in range(width) if index != header.n_index],
        lines=numbers.take,
        records=records,
        faults=overlong * np.uint8(Reason.TOO_MANY_FIELDS),
        numeric=np.array([type(cell) is float for cell in cells[header.n_index]]),
        empty_rows=empty_rows,
    )
