"""Find the rows that only add up other rows.

A total has a total's label or formula, and its N is the exact sum. The rows above the last count
only if the file ends in a total too. docs/inputs.md has the details.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from solver.rules import MAX_N, Positions

from ...arrays import Indices, matches
from ...errors import first_few
from ..evidence import DetectedFormat
from ..rows import GridBatch, Reason, Rows, SheetBatch
from ..validation import ValidatedBatch
from . import labels

_Mark = Literal["formula", "first cell", "later cell", "beside", "n alone", "none"]
"""What makes a row look like a total: its formula, a cell with a label, or having only an N.

A label "beside" a sheet's table may be another table's, so its row is rejected and never skipped.
"""

_UNLABELLED = ("n alone", "none")
_ROWS_SEARCHED_FOR_OTHER_CELLS = 100


class _Row(NamedTuple):
    """A row with a valid N."""

    line: int
    n: int
    above: int
    """The sum of all N above it, those of totals too."""
    mark: _Mark
    label: str | None
    is_first: bool
    beside: Sequence[str]
    """The filled cells of a sheet's row that lie beside the table."""


class TotalSearch:
    """Searches a file's batches, in order, for totals.

    To look for labels in every row is slow, and a file's first total equals the sum of all N above
    it. So labels are looked for only where some N does, until the file has shown a likely total.
    """

    def __init__(self, rows: Rows) -> None:
        self._formula_lines = rows.sum_lines
        self._header_fields = rows.detected.header.fields if rows.detected.header else 0
        self._reads_all_labels = rows.detected.may_have_totals
        self._sum = 0
        self._rows_seen = 0
        self._rows_with_other_cells = 0
        self._rows_with_cells_anywhere = 0
        """The same count, if the cells beside a sheet's table are taken for part of it."""
        self._last: _Row | None = None
        self._last_declared_line = 0
        """The line of the latest total that the workbook itself declares."""

        self._subtotals: list[_Row] = []
        """The rows above the last that are totals if the file ends in one."""
        self._sum_of_subtotals = 0
        self._group_starts = {0}
        """The sum of the data above each place where a group of rows may start."""
        self._labels_of_data: set[str] = set()
        self._unequal_lines: list[int] = []
        """The rows above the last that have a total's label or formula, and are taken for data."""
        self._sum_of_unequal = 0
        self._sum_to_last_label = 0
        """The sum of all N up to and with the latest of these rows or of the subtotals."""

    def add(self, validated: ValidatedBatch) -> None:
        batch = validated.batch
        assert isinstance(batch, GridBatch)
        if batch.faults is not None and (batch.faults == Reason.TOTAL).any():
            declared = np.flatnonzero(batch.faults == Reason.TOTAL)
            self._last_declared_line = int(batch.lines(declared)[-1])
        rows = np.flatnonzero(validated.has_n)
        if not len(rows):
            return
        self._count_rows_with_other_cells(batch, rows)
        self._pass_last_row()
        numbers = validated.numbers if validated.has_n.all() else validated.numbers[rows]
        chosen = [len(rows) - 1]
        if self._reads_all_labels or _has_running_sum(numbers, self._sum):
            has_word = matches(batch.records(rows), f"(?i){labels.ANY_WORD}")
            has_formula = np.isin(batch.lines(rows), list(self._formula_lines))
            chosen = np.union1d(np.flatnonzero(has_word | has_formula), chosen).tolist()

        start = 0
        for index, line in zip(chosen, batch.lines(rows[chosen]).tolist(), strict=True):
            self._pass_last_row()
            self._sum += _exact_sum(numbers[start:index])
            cells, beside = _cells(batch, int(rows[index]))
            mark, label = ("formula", None) if line in self._formula_lines else _mark(cells)
            is_first = self._rows_seen + index == 0
            row = _Row(line, int(numbers[index]), self._sum, mark, label, is_first, beside)
            self._last = self._with_label_beside(row, batch, int(rows[index]))
            start = index
        self._sum += int(numbers[-1])
        self._rows_seen += len(rows)

    def decide(self, detected: DetectedFormat) -> DetectedFormat:
        """Return a format with the totals of all the batches that were added."""
        totals: list[int] = []
        possible_totals: list[int] = []
        last = self._last
        if last and last.line < self._last_declared_line:
            self._pass_last_row()
            totals = self._subtotal_lines()
        elif last and self._is_closing_total(last):
            rows = [*self._subtotals_of(last), last]
            if any(row.mark == "beside" for row in rows):
                possible_totals = [row.line for row in rows]
            else:
                totals = [row.line for row in rows]
        elif last and self._shows_a_wrong_subtotal(last):
            possible_totals = sorted([*self._subtotal_lines(), *self._unequal_lines, last.line])
        elif last and self._has_label_or_formula(last) and last.mark != "later cell":
            possible_totals = [*self._subtotal_lines(), last.line]
        ends_in_label = bool(last and last.label)
        return detected._replace(
            may_have_totals=self._reads_all_labels
            or ends_in_label
            or bool(totals or possible_totals),
            total_lines=tuple(totals),
            possible_total_lines=tuple(possible_totals),
        )

    def notes(self, detected: DetectedFormat) -> list[str]:
        """Name the rows that look like totals and were solved."""
        unsolved = {*detected.total_lines, *detected.possible_total_lines}
        notes = []
        if solved := [line for line in self._subtotal_lines() if line not in unsolved]:
            cause = "the closing total counts it" if unsolved else "no total ends the file"
            notes.append(
                f"looks like a total, but solved, as {cause}: line {first_few(solved, 10)}"
            )
        last = self._last
        if last and last.line not in unsolved and self._is_in_doubt(last):
            notes.append(
                "may be a total, but solved, as that depends on cells beside the table: "
                f"line {last.line}"
            )
        elif last and last.line not in unsolved and last.label in self._labels_of_data:
            notes.append(
                "has a total's label, but solved, as an earlier row of data has it too: "
                f"line {last.line}"
            )
        return notes

    def _with_label_beside(self, row: _Row, batch: GridBatch, index: int) -> _Row:
        """Mark a row that adds up, and has a total's label only beside the sheet's table."""
        if not (isinstance(batch, SheetBatch) and row.mark in _UNLABELLED and row.n > 0):
            return row
        label = batch.label_beside(index) if self._adds_up(row) else None
        return row._replace(mark="beside", label=label) if label else row

    def _subtotal_lines(self) -> list[int]:
        return [row.line for row in self._subtotals]

    def _pass_last_row(self) -> None:
        """Count the latest row as a subtotal or as data, now that another follows it."""
        row, self._last = self._last, None
        if not row or row.mark in _UNLABELLED:
            return
        self._sum_to_last_label = row.above + row.n
        if self._has_label_or_formula(row) and self._adds_up(row) and not row.is_first:
            self._subtotals.append(row)
            self._group_starts.add(self._data_above(row))
            self._sum_of_subtotals += row.n
            self._reads_all_labels = True
            return
        self._unequal_lines.append(row.line)
        self._sum_of_unequal += row.n
        if row.label:
            self._labels_of_data.add(row.label)

    def _is_closing_total(self, row: _Row) -> bool:
        if self._may_be_auto_sum(row):
            return self._is_sum_of_all(row)
        if not self._has_label_or_formula(row):
            return False
        if row.mark == "later cell" and not self._data_above(row):
            return False
        return self._adds_up(row) or self._is_sum_of_all(row)

    def _subtotals_of(self, total: _Row) -> list[_Row]:
        """Return the rows that looked like subtotals, unless the closing total counts them.

        One row may add up by chance. If several are counted, it is the closing total that is wrong.
        A 0 fits whether it is counted or not, and is a total if it has the closing total's label.
        """
        if total.n != total.above or sum(row.n > 0 for row in self._subtotals) > 1:
            return self._subtotals
        return [row for row in self._subtotals if not row.n and row.label == total.label]

    def _shows_a_wrong_subtotal(self, last: _Row) -> bool:
        """Return whether a last row that does not add up shows the labelled rows to be totals.

        It does if it has a subtotal's label, or is the sum of the rows since the latest label, of
        all labelled rows, or of all others.
        """
        if last.mark in _UNLABELLED and not self._may_be_auto_sum(last):
            return False
        if last.label and any(row.label == last.label for row in self._subtotals):
            return True
        if last.mark == "first cell" and last.n == last.above - self._sum_to_last_label > 0:
            return True
        labelled = self._sum_of_subtotals + self._sum_of_unequal
        others = last.above - labelled
        are_several = len(self._subtotals) + len(self._unequal_lines) > 1
        return others > 0 and (last.n == others or (are_several and last.n == labelled))

    def _is_in_doubt(self, last: _Row) -> bool:
        """Return whether the cells beside a sheet's table decide if its last row is a total."""
        is_alone = last.mark == "n alone" and self._rows_with_cells_anywhere >= 2
        return is_alone and self._is_sum_of_all(last)

    def _may_be_auto_sum(self, row: _Row) -> bool:
        """Return whether a row has only an N below fuller rows, as AutoSum leaves it in a CSV."""
        return row.mark == "n alone" and not row.beside and self._rows_with_other_cells >= 2

    def _has_label_or_formula(self, row: _Row) -> bool:
        return row.mark not in _UNLABELLED and row.label not in self._labels_of_data

    def _is_sum_of_all(self, row: _Row) -> bool:
        """Return whether N is the sum of all the rows above, with or without the subtotals."""
        return row.n > 0 and row.n in (row.above, self._data_above(row))

    def _data_above(self, row: _Row) -> int:
        return row.above - self._sum_of_subtotals

    def _adds_up(self, row: _Row) -> bool:
        """Return whether N is the sum of the data above, from the top or from a subtotal on."""
        return self._data_above(row) - row.n in self._group_starts

    def _count_rows_with_other_cells(self, batch: GridBatch, rows: Indices) -> None:
        """Count the first rows that fill more than N under the header, until there are two."""
        if self._header_fields < 2:
            return
        for row in rows[: max(_ROWS_SEARCHED_FOR_OTHER_CELLS - self._rows_seen, 0)].tolist():
            if self._rows_with_other_cells == 2:
                break
            cells, _ = _cells(batch, row)
            self._rows_with_other_cells += _filled(cells[: self._header_fields]) > 1
            self._rows_with_cells_anywhere += _filled(batch.cells(row)[: self._header_fields]) > 1


def _cells(batch: GridBatch, row: int) -> tuple[list[str], list[str]]:
    """Return a row's cells in the table, and the filled ones that lie beside it."""
    cells = batch.cells(row)
    if not isinstance(batch, SheetBatch):
        return cells, []
    table = batch.table_cells(row)
    return table, [cell for cell, own in zip(cells, table, strict=True) if cell.strip() and not own]


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _mark(cells: Sequence[str]) -> tuple[_Mark, str | None]:
    """Return how a row's cells mark it as a total, and its label if it has one."""
    if _filled(cells) == 1:
        return "n alone", None
    first, *others = filter(None, map(labels.plain, cells))
    if labels.is_label(first):
        return "first cell", first
    if first[0].isdigit() and others and labels.is_label(others[0]):  # as in "13,Total East"
        return "later cell", others[0]
    label = next(filter(labels.is_word, others), None)
    return "later cell" if label else "none", label


def _has_running_sum(numbers: Positions, start: int) -> bool:
    """Return whether a number equals ``start`` plus all the numbers before it."""
    return start <= numbers.max() and start in 2 * numbers - np.cumsum(numbers)


def _exact_sum(numbers: Positions) -> int:
    """Return a sum that may pass 2^63."""
    may_overflow = int(numbers.max(initial=0)) * len(numbers) > MAX_N
    return int(numbers.sum(dtype=object if may_overflow else None))
