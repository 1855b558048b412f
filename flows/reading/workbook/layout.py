"""Find the table in a sheet: its header, its columns, and what lies beside it.

What lies beside the table takes no row from it:

- A cell in the header's row names a column, as in CSV.
- A comment in the margin gets an unnamed column. A row that has nothing else is rejected as empty.
- A note that is merged over the header's row and others does not make the header taller. Only the
  merged name of N, or of another column of the table, does so.
- A total's label in another declared table marks no row. Any other label beside the table is
  judged by `SheetLayout.table_cells` and `SheetLayout.label_beside`.
"""

from collections import Counter
from itertools import groupby, islice
from typing import Any, NamedTuple

from ...errors import printable
from ...settings.options import ReadingOptions
from ..headers.header import MAX_COLUMNS, Header, Line, find_header, named_row
from ..totals import labels
from .areas import Area
from .sheet import Sheet, cell_text, row_texts, unmerged


class SheetLayout(NamedTuple):
    """Where a sheet's table is."""

    header: Header
    last_header_line: int
    """The line of the header's last row, or 0 without a header."""
    columns: list[int]
    """The sheet's column for each of the header's names."""
    own: range
    """The table's own columns. The others hold notes or other tables."""
    other_tables: list[Area]
    """The tables that the workbook declares, and that do not cover N's column."""

    def table_cells(self, line: int, cells: list[str]) -> list[str]:
        """Return a row with all that lies beside the table left empty.

        A table may have an empty column between its labels and its numbers. So a total's label
        beside it stays, if it has no number of its own and the row has no other text.
        """
        cells = self._without_other_tables(line, cells)
        kept = [cell if at in self.own else "" for at, cell in enumerate(cells)]
        if any(cell.strip() and not is_data(cell) for cell in kept):
            return kept
        beside = [at for at, cell in enumerate(cells) if cell.strip() and at not in self.own]
        for _, run in groupby(enumerate(beside), lambda entry: entry[1] - entry[0]):
            neighbours = [at for _, at in run]
            if not any(is_data(cells[at]) for at in neighbours):
                for at in neighbours:
                    if labels.is_label(labels.plain(cells[at])):
                        kept[at] = cells[at]
        return kept

    def label_beside(self, line: int, cells: list[str]) -> str | None:
        """Return a total's label that may be this table's, beyond an empty column, or another's."""
        cells = self._without_other_tables(line, cells)
        before_n = cells[self.own.start : self.header.n_index]
        if any(cell.strip() and not is_data(cell) for cell in before_n):
            return None  # the row has a label of its own
        beside = (labels.plain(cell) for at, cell in enumerate(cells) if at not in self.own)
        return next(filter(labels.is_label, filter(None, beside)), None)

    def _without_other_tables(self, line: int, cells: list[str]) -> list[str]:
        others = [area.columns for area in self.other_tables if area.top <= line <= area.bottom]
        return ["" if any(at in other for other in others) else c for at, c in enumerate(cells)]


def find_layout(sheet: Sheet, options: ReadingOptions) -> SheetLayout:
    """Find the header, and give a column to each cell in the margin."""
    head = sheet.head(options.header_line)
    header = _find_header(head, options)
    line = header.line or 0
    below = [row for row in head if row.number > line]
    at_header = [area for area in sheet.merged if area.top <= line <= area.bottom]
    own = _own_columns(header, at_header, below)
    tall = [area for area in at_header if _heads_a_column(area, header, own, below)]
    first_line = min((area.top for area in tall), default=line)
    ends = (area.bottom for area in tall if _covers_no_data(area, sheet, header, own, below))
    last_line = max(ends, default=line)
    merged = [
        area
        for area in at_header
        if first_line <= area.top and area.bottom <= last_line
        if area.left in own or any(_fills(row, area) for row in below)
    ]
    if merged:
        header = _with_merged_cells(sheet, header, merged, below)

    width = len(header.names)
    margin = _filled_columns(sheet, last_line, width)
    header = header._replace(names=header.names + [f"column_{at + 1}" for at in margin])
    others = [table.area for table in sheet.tables if header.n_index not in table.area.columns]
    return SheetLayout(header, last_line, [*range(width), *margin], own, others)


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


def _own_columns(header: Header, merged: list[Area], below: list[Line]) -> range:
    """Return the columns around N, as far as each has a name or a value in most rows."""
    values = Counter(at for line in below for at, cell in enumerate(line.cells) if cell.strip())
    used = {at for at, count in values.items() if 2 * count > len(below)}
    used.update(at for at, cell in enumerate(header.cells) if cell.strip())
    used.update(at for area in merged for at in area.columns[:MAX_COLUMNS])
    left = right = header.n_index
    while left - 1 in used:
        left -= 1
    while right + 1 in used:
        right += 1
    return range(left, right + 1)


def _fills(line: Line, area: Area) -> bool:
    """Return whether a line has a value in an area's columns."""
    return any(line.cells[area.left : area.right + 1])


def _heads_a_column(area: Area, header: Header, own: range, below: list[Line]) -> bool:
    """Return whether merged cells name N, or one of our columns that has values in most rows."""
    if header.n_index in area.columns:
        return True
    if area.left not in own:
        return False
    filled = [_fills(line, area) for line in below if line.number > area.bottom]
    return 2 * sum(filled) > len(filled)


def _covers_no_data(
    area: Area, sheet: Sheet, header: Header, own: range, below: list[Line]
) -> bool:
    """Return whether the rows that merged cells reach down to are all part of the header.

    Such a row has no N, and either N's name reaches it too or it divides a wider heading.
    """
    n_index = header.n_index
    taken = [line for line in below if line.number <= area.bottom]
    if any(is_data(cell) for line in taken for cell in line.cells[n_index : n_index + 1]):
        return False
    if not taken or n_index in area.columns:
        return True
    above = [cell for cell in sheet.merged if cell.top <= area.bottom and cell.left in own]
    names_of_n = [cell for cell in above if n_index in cell.columns and cell.top <= area.top]
    end_of_n = max((cell.bottom for cell in names_of_n), default=0)
    headings = [cell for cell in above if len(cell.columns) > 1]
    return all(
        line.number <= end_of_n
        or any(cell.bottom == line.number - 1 and _fills(line, cell) for cell in headings)
        for line in taken
    )


def _with_merged_cells(
    sheet: Sheet, header: Header, merged: list[Area], below: list[Line]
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
        for line in below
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
