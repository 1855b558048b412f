"""Fail a file in which another table starts further down, as its N may be in another column."""

import re
from typing import NamedTuple

import numpy as np

from ...arrays import Indices, Mask, matches
from ...errors import FileError, printable
from ...settings.options import ReadingOptions
from ..rows import GridBatch, Reason, Rows
from ..validation import ValidatedBatch
from .header import Line, comparable, plain_name

_OF_A_HEADER = [Reason.NOT_A_NUMBER, Reason.TOO_MANY_FIELDS, Reason.TOO_FEW_FIELDS]


class _Heading(NamedTuple):
    """A row of words, which may start another table."""

    line: Line
    has_gap_above: bool
    has_two_rows: bool


class SecondHeaderSearch:
    """Searches a file's batches, in order, for a second header.

    That is a row with the header's names in another order, or a heading above a good N. A heading
    is one or two rows of words. It counts if it has one of the header's names, or if an empty line
    sets it apart. The same header again is only a reject.
    """

    def __init__(self, rows: Rows, options: ReadingOptions) -> None:
        self._header = rows.detected.header
        self._is_on = options.header_line is None and len(rows.schema) > 1
        self._names = list(map(plain_name, rows.schema.names))
        self._n_index = rows.n_index
        self._n_name = self._names[rows.n_index]
        self._delimiter = rows.detected.character("delimiter") or ","
        self._other_names = set(self._names) - {self._n_name}
        self._second: Line | None = None

        # What the next batch needs to know of the rows so far.
        self._has_good_row = False
        self._gap_since_good_row = False
        self._last_cells: list[str] = []
        self._waiting: list[_Heading] = []
        """The headings in the last rows, on which the next batch must decide."""

    def refuse_second_header(self) -> None:
        if self._second and self._header:
            raise FileError(
                f"line {self._second.number:,} looks like a second, different header: "
                f"{printable(', '.join(self._second.cells), 100)!r}. Give each table a file of its "
                f"own. If that line is only a bad row, give --header-line {self._header.line or 0}"
            )

    def add(self, validated: ValidatedBatch) -> None:
        count = len(validated.reasons)
        if not self._is_on or self._second or not count:
            return
        waiting, self._waiting = self._waiting, []
        for heading in waiting:
            self._check_heading(heading, validated, 0)
        suspects = self._suspects(validated)
        ends_badly = bool(validated.reasons[-1])
        has_gap_at_end = False
        if len(suspects) or ends_badly:
            gap_above = self._gaps_above(validated)
            has_name = matches(validated.batch.records(suspects), self._name_pattern())
            for row in suspects[has_name | gap_above[suspects]].tolist():
                self._check_row(validated, row, gap_above[row])
            has_gap_at_end = ends_badly and gap_above[-1]
        self._has_good_row |= bool(len(validated.positions))
        self._gap_since_good_row = has_gap_at_end
        self._last_cells = _line(validated, count - 1).cells if ends_badly else []

    def _suspects(self, validated: ValidatedBatch) -> Indices:
        """Return the rows whose N is a word, or is the name of a column such as 2024."""
        rows = validated.bad
        if len(rows):
            rows = rows[np.isin(validated.reasons[rows], _OF_A_HEADER)]
        numbers = [int(name) for name in self._names if name.isdecimal() and len(name) < 19]
        if numbers:
            rows = np.union1d(rows, validated.good[np.isin(validated.positions, numbers)])
        return rows

    def _gaps_above(self, validated: ValidatedBatch) -> Mask:
        """Return for each row whether an empty line lies between it and the good row above."""
        assert isinstance(validated.batch, GridBatch)
        gaps = np.cumsum(validated.batch.after_gap()) + self._gap_since_good_row
        at_last_good_row = np.maximum.accumulate(np.where(validated.reasons == 0, gaps, 0))
        gap_above: Mask = gaps > np.append(0, at_last_good_row[:-1])
        return gap_above

    def _name_pattern(self) -> str:
        """Return a pattern for the few rows in which a cell is a column's name."""
        edge = f"(^|$|{re.escape(self._delimiter)})"
        padding = r'[\s\pZ"]*'
        words = (map(re.escape, name.split()) for name in [self._n_name, *self._names[:200]])
        names = "|".join(map(r"[\s\pZ]+".join, words))
        return f"(?i){edge}{padding}({names}){padding}{edge}"

    def _check_row(self, validated: ValidatedBatch, row: int, has_gap_above: bool) -> None:
        assert self._header
        line = _line(validated, row)
        cells = comparable(line.cells)
        if self._second or len(cells) < 2 or self._header.is_repeated_in(line.cells):
            return
        shared = set(cells) & set(self._names)
        if self._moved_n(cells) is not None and len(shared) > max(len(cells) / 2, 1):
            self._second = line  # the same names, in another order
            return

        # Right below a header, a row of words holds questions or units.
        above = _line(validated, row - 1).cells if row else self._last_cells
        has_good_row = self._has_good_row or bool((validated.reasons[:row] == 0).any())
        if not has_good_row or self._header.is_repeated_in(above):
            return
        if line.has_data or not any(map(str.isalpha, "".join(cells))):
            return
        assert isinstance(validated.batch, GridBatch)
        follows_words = _is_words(Line(0, above, "")) and not validated.batch.after_gap()[row]
        self._check_heading(_Heading(line, has_gap_above, follows_words), validated, row + 1)

    def _check_heading(self, heading: _Heading, validated: ValidatedBatch, row_below: int) -> None:
        """Take a heading for a second header if a table continues below it."""
        assert self._header
        assert isinstance(validated.batch, GridBatch)
        if row_below == len(validated.reasons):
            self._waiting.append(heading)
            return
        below = _line(validated, row_below)
        has_gap_below = validated.batch.after_gap()[row_below]
        if validated.reasons[row_below]:
            is_second_row = _is_words(below) and not self._header.is_repeated_in(below.cells)
            if is_second_row and not heading.has_two_rows:
                self._check_heading(heading._replace(has_two_rows=True), validated, row_below + 1)
            return
        cells = comparable(heading.line.cells)
        moved_n = self._moved_n(cells)
        heads_numbers = moved_n is not None and below.has_number(moved_n)
        has_header_name = heads_numbers or not self._other_names.isdisjoint(cells)
        # One word is only a section's title, and a hole is more usual in a bad row of data.
        is_full = sum(map(bool, cells)) > 1 and not heading.line.has_hole
        # In a file with an empty line after every row, a gap above says nothing.
        is_set_apart = heading.has_gap_above and not has_gap_below
        if has_header_name or (is_set_apart and (is_full or heading.has_two_rows)):
            self._second = heading.line

    def _moved_n(self, cells: list[str]) -> int | None:
        """Return where a row has the N column's name, if that is in another column."""
        index = cells.index(self._n_name) if self._n_name in cells else None
        return None if index == self._n_index else index


def _is_words(line: Line) -> bool:
    return line.width > 0 and not line.has_data


def _line(validated: ValidatedBatch, row: int) -> Line:
    batch = validated.batch
    assert isinstance(batch, GridBatch)
    return Line(int(batch.lines(np.array([row]))[0]), batch.cells(row), "")
