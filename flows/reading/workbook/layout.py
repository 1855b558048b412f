"""Find the table in a sheet: its header, its columns, and what lies beside it."""

from itertools import islice
from typing import Any, NamedTuple

from ...errors import printable
from ...settings.options import ReadingOptions
from ..headers.header import MAX_COLUMNS, Header, Line, find_header, named_row
from .areas import Area
from .sheet import Sheet, cell_text, row_texts, unmerged


class SheetLayout(NamedTuple):
    """Where a sheet's table is."""

    header: Header
    last_header_line: int
    """The line of the header's last row, or 0 without a header."""
    columns: list[int]
    """The sheet's column for each of the header's names."""
    beside: list[Area]
    """What belongs to notes or to other tables, so that a "Total" there marks no row of ours."""


def find_layout(sheet: Sheet, options: ReadingOptions) -> SheetLayout:
    """Find the header, and give a column to each cell in the margin."""
    head = sheet.head(options.header_line)
    header = _find_header(head, options)
    line = header.line or 0
    from_header = [row for row in head if row.number >= line]
    at_header = [area for area in sheet.merged if area.top <= line <= area.bottom]
    own = _own_columns(header.n_index, from_header, at_header)
    merged = [area for area in at_header if _is_header_cell(area, header, own, from_header)]
    last_line = max((area.bottom for area in merged), default=line)
    if merged:
        header = _with_merged_cells(sheet, header, merged, from_header)

    width = len(header.names)
    margin = _filled_columns(sheet, last_line, width)
    header = header._replace(names=header.names + [f"column_{at + 1}" for at in margin])
    beside = [table.area for table in sheet.tables if header.n_index not in table.area.columns]
    if len(own) > 1:  # a list's label has nowhere to be but beside it
        beside.append(Area(1, sheet.height, own.stop, sheet.width - 1))
    return SheetLayout(header, last_line, [*range(width), *margin], beside)


def is_data(cell: Any) -> bool:
    """Return whether a cell is a number, even an invalid one, or stands for a missing one."""
    return Line(0, [cell_text(cell) or ""], "").has_data


def _find_header(head: list[Line], options: ReadingOptions) -> Header:
    """If no column has N's name, the header reaches the last column with a number.

    N is then "the only column" only if no other could be meant.
    """
    if named_row(head, options.column) is not None:
        return find_header([head], options)
    numbers = (at for line in head for at in range(len(line.cells)) if line.has_number(at))
    width = max(numbers, default=0) + 1
    padded = [line._replace(cells=line.cells + [""] * (width - len(line.cells))) for line in head]
    return find_header([padded], options, width)


def _own_columns(n_index: int, lines: list[Line], merged: list[Area]) -> range:
    """Return the columns around N, up to an empty one on each side."""
    filled = {at for line in lines for at, cell in enumerate(line.cells) if cell.strip()}
    filled.update(at for area in merged for at in area.columns[:MAX_COLUMNS])
    left = right = n_index
    while left - 1 in filled:
        left -= 1
    while right + 1 in filled:
        right += 1
    return range(left, right + 1)


def _is_header_cell(area: Area, header: Header, own: range, lines: list[Line]) -> bool:
    """Return whether merged cells in the header's line are part of it, and not a note beside it."""
    n_index = header.n_index
    below = (line for line in lines if line.number > area.bottom)
    has_values = any(any(line.cells[area.left : area.right + 1]) for line in below)
    if area.bottom == header.line:
        return area.left in own or has_values
    # These cells would take rows from the data.
    taken = [line for line in lines[1:] if line.number <= area.bottom]
    if any(is_data(cell) for line in taken for cell in line.cells[n_index : n_index + 1]):
        return False
    return n_index in area.columns or (area.left in own and has_values)


def _with_merged_cells(
    sheet: Sheet, header: Header, merged: list[Area], lines: list[Line]
) -> Header:
    """Widen a header to the rows of its merged cells.

    A column's name joins the header cells above it, from the top down.
    """
    top = min(area.top for area in merged)
    bottom = max(area.bottom for area in merged)
    name_line = header.line or 0
    above_or_below = [area for area in sheet.merged if not area.top <= name_line <= area.bottom]
    rows = unmerged(islice(sheet.rows(top - 1), bottom - top + 1), merged + above_or_below)
    columns = zip(*(map(cell_text, cells) for _, cells in rows), strict=True)
    joined = row_texts([" ".join(dict.fromkeys(filter(None, column))) for column in columns])
    joined += [""] * (len(header.names) - len(joined))
    names = [name.strip() or f"column_{at}" for at, name in enumerate(joined, 1)]
    names[header.n_index] = header.names[header.n_index]
    notes = [
        f"line {line.number} taken as part of the header: {printable(line.text, 200)}"
        for line in lines[1:]
        if line.number <= bottom
    ]
    return header._replace(names=names, fields=len(names), notes=header.notes + notes)


def _filled_columns(sheet: Sheet, after: int, first: int) -> list[int]:
    """Return the columns, from ``first`` on, that have a value below a line."""
    filled = set[int]()
    if first < sheet.width:
        for _, cells in sheet.rows(after):
            margin = cells[first:]
            if margin.count("") < len(margin):
                filled.update(at for at, cell in enumerate(margin, first) if str(cell).strip())
    return sorted(filled)
