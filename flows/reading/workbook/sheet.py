"""One sheet's rows, and its cells as text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CellError

from ...arrays import strings, take, texts, to_arrow
from ..headers.header import HEAD_ROWS, Line
from .areas import Area
from .sheet_xml import SheetFacts

DIGITS_KEPT = 10**15
"""Spreadsheets keep 15 digits of a number and zero the rest."""

_NUMBER_TYPES = {float, int}
_PRINTED_FROM = 1e-4
_PRINTED_BELOW = 1e10
"""Between these sizes, neither Python nor Arrow prints an exponent, so their texts are the same."""

Row = tuple[int, list[Any]]
"""A row's line, and its cells. An empty cell is an empty string."""


class Sheet:
    """A sheet from its first filled column on. That column has the index 0."""

    def __init__(self, values: CalamineSheet, facts: SheetFacts) -> None:
        self.name = values.name
        self._values = values
        uncalculated = _uncalculated(values, facts)
        # calamine takes a formula without a result for an empty cell, so it may lie outside.
        filled = [Area(1, max(lines), at, at) for at, lines in uncalculated.items()]
        if values.start and values.end:
            filled.append(Area(1, values.end[0] + 1, values.start[1], values.end[1]))
        self._edge = edge = min((area.left for area in filled), default=0)
        self.width = max((area.right + 1 for area in filled), default=0) - edge
        self.height = max((area.bottom for area in filled), default=0)

        merged = (area.counted_from(edge) for area in facts.merged)
        self.merged = [area for area in merged if 0 <= area.left < self.width]
        self.tables = [table._replace(area=table.area.counted_from(edge)) for table in facts.tables]
        self._sums = [area.counted_from(edge) for area in facts.sums]
        self._uncalculated = {at - edge: lines for at, lines in uncalculated.items()}
        arrays = (area.counted_from(edge) for area in facts.doubtful_arrays)
        self._arrays = [a for a in arrays if a.top in self._uncalculated.get(a.left, ())]

    def sum_lines(self, column: int) -> set[int]:
        """Return the rows in which a column has a formula that sums that column."""
        areas = (area for area in self._sums if column in area.columns)
        return {
            line for area in areas for line in range(area.top, min(area.bottom, self.height) + 1)
        }

    def rows(self, after: int = 0) -> Iterator[Row]:
        """Return the rows below a line. A formula that was never calculated is its text."""
        values = self._values.iter_rows(preserve_errors=True) if self._values.height else iter(())
        rows: Iterator[Row] = enumerate(values, 1)
        if self._uncalculated:
            rows = unmerged(self._with_formulas(values), self._arrays)
        return islice(rows, max(after, 0), None)

    def _with_formulas(self, values: Iterator[list[Any]]) -> Iterator[Row]:
        before = [""] * (self._values.start[1] - self._edge if self._values.start else 0)
        for line in range(1, self.height + 1):
            cells = before + next(values, [])
            cells += [""] * (self.width - len(cells))
            for column, formulas in self._uncalculated.items():
                cells[column] = formulas.get(line, cells[column])
            yield line, cells

    def filled_rows(self, after: int, blank: list[int]) -> Iterator[Row]:
        """Yield the rows below a line that hold something, and add the others to ``blank``."""
        for row in self.rows(after):
            for cell in row[1]:
                if type(cell) is not str or cell.strip():
                    yield row
                    break
            else:
                blank.append(row[0])

    def head(self, header_line: int | None) -> list[Line]:
        """Return the first rows that hold something, from the header's line on if it is given."""
        rows = islice(self.filled_rows((header_line or 0) - 1, []), HEAD_ROWS)
        return [Line(line, cells := row_texts(row), ",".join(cells)) for line, row in rows]


def _uncalculated(values: CalamineSheet, facts: SheetFacts) -> dict[int, dict[int, str]]:
    """Return the text of each formula that has no real result, by column and then by line.

    In a workbook that asks to be recalculated, a stored 0 may be a placeholder. It is a real result
    if any formula in its column has another.
    """
    calculated = facts.calculated_columns | _calculated_arrays(values, facts.doubtful_arrays)
    uncalculated = dict(facts.uncalculated)
    for column in facts.zeros.keys() - calculated:
        uncalculated[column] = facts.zeros[column] | uncalculated.get(column, {})
    return uncalculated


def _calculated_arrays(values: CalamineSheet, arrays: list[Area]) -> set[int]:
    """Return the first column of each array in which a later cell has a result other than 0."""
    if not arrays:
        return set()
    rows = values.to_python(skip_empty_area=False, nrows=max(area.bottom for area in arrays))
    return {
        area.left
        for area in arrays
        if any(any(row[area.left : area.right + 1]) for row in rows[area.top - 1 : area.bottom])
    }


def unmerged(rows: Iterator[Row], areas: Iterable[Area]) -> Iterator[Row]:
    """Give all the cells of each area the value of its first."""
    starting = defaultdict(list)
    for area in areas:
        starting[area.top].append(area)
    if not starting:
        yield from rows
        return
    carried = {}
    for line, cells in rows:
        for area in starting.get(line, ()):
            for index in range(area.left, min(area.right + 1, len(cells))):
                carried[index] = area.bottom, cells[area.left]
        for index, (bottom, value) in carried.items():
            if line <= bottom:
                cells[index] = value
        yield line, cells


def cell_text(cell: Any) -> str | None:
    if type(cell) is float:
        if not cell.is_integer():
            return repr(cell)
        return str(int(cell if abs(cell) < DIGITS_KEPT else Decimal(repr(cell))))
    if type(cell) is str:
        return cell or None
    if type(cell) is bool:
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, timedelta):
        return _duration_text(cell)
    return cell.isoformat(" ") if isinstance(cell, datetime) else str(cell)


def _duration_text(duration: timedelta) -> str:
    """Return hours, minutes and seconds, as in ``37:15:00`` and ``-1:30:00``."""
    hours, rest = divmod(abs(duration), timedelta(hours=1))
    sign = "-" if duration < timedelta(0) else ""
    return f"{sign}{hours}{str(rest).removeprefix('0')}"


def row_texts(row: Sequence[Any]) -> list[str]:
    """Return a row as text, up to its last filled cell."""
    cells = [cell_text(cell) or "" for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def column_texts(cells: Sequence[Any]) -> pa.Array:
    """Return the `cell_text` of each cell. Arrow prints most numbers, as it is much quicker."""
    kinds = set(map(type, cells))
    if kinds == {str}:
        return _plain_texts(cells)
    if kinds.isdisjoint(_NUMBER_TYPES) and CellError not in kinds:
        return _repeated_texts(cells)
    if kinds <= _NUMBER_TYPES:
        numbers = np.fromiter(cells, np.float64, len(cells))
    else:
        numbers = np.array([cell if type(cell) in _NUMBER_TYPES else np.nan for cell in cells])
    sizes = abs(numbers)
    is_printed = ((sizes >= _PRINTED_FROM) & (sizes < _PRINTED_BELOW)) | (sizes == 0)
    printed = to_arrow(numbers + 0.0).cast(pa.string())  # the sum turns -0 into 0
    rows = np.flatnonzero(~is_printed)
    others = texts([cell_text(cells[row]) for row in rows.tolist()])
    places = np.arange(len(cells))
    places[rows] = len(cells) + np.arange(len(rows))
    return take(pa.concat_arrays([printed, others]), places)


def _plain_texts(cells: Sequence[str]) -> pa.Array:
    encoded = list(map(str.encode, cells))
    sizes = np.fromiter(map(len, encoded), np.int32, len(cells))
    offsets = np.append(0, np.cumsum(sizes)).astype(np.int32)
    return strings(np.frombuffer(b"".join(encoded), np.uint8), offsets, sizes > 0)


def _repeated_texts(cells: Sequence[Any]) -> pa.Array:
    """Convert each value only once, as dates and Booleans repeat."""
    places = defaultdict[Any, int](count().__next__)
    indices = np.fromiter(map(places.__getitem__, cells), np.int64, len(cells))
    return take(texts(list(map(cell_text, places))), indices)
