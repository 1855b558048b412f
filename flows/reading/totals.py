"""Find the rows that only add up other rows.

A total has a total's label or formula, and its N is the exact sum. The rows above the last count
only if the file ends in a total too. docs/inputs.md has the details.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from solver.rules import MAX_N, Positions

from ..arrays import Indices, matches
from ..errors import first_few
from . import total_labels
from .evidence import DetectedFormat
from .rows import GridBatch, Reason, Rows, SheetBatch
from .validation import ValidatedBatch

_Mark = Literal["formula", "first cell", "later cell", "n alone", "none"]
"""What makes a row look like a total: its formula, a cell with a label, or having only an N."""

_ROWS_SEARCHED_FOR_OTHER_CELLS = 100


class _Row(NamedTuple):
    """A row with a valid N."""

    line: int
    n: int
    above: int
    """The sum of all N above it, those of totals too."""
    mark: _Mark
    label: str | None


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
        self._last: _Row | None = None
        self._last_declared_line = 0
        """The line of the latest total that the workbook itself declares."""

        self._subtotal_lines: list[int] = []
        """The rows above the last that are totals if the file ends in one."""
        self._sum_of_subtotals = 0
        self._group_starts = {0}
        """The sum of the data above each place where a group of rows may start."""
        self._labels_of_data: set[str] = set()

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
            has_word = matches(batch.records(rows), f"(?i){total_labels.ANY_WORD}")
            has_formula = np.isin(batch.lines(rows), list(self._formula_lines))
            chosen = np.union1d(np.flatnonzero(has_word | has_formula), chosen).tolist()

        cells = batch.table_cells if isinstance(batch, SheetBatch) else batch.cells
        start = 0
        for index, line in zip(chosen, batch.lines(rows[chosen]).tolist(), strict=True):
            self._pass_last_row()
            self._sum += _exact_sum(numbers[start:index])
            is_formula = line in self._formula_lines
            mark, label = ("formula", None) if is_formula else _mark(cells(int(rows[index])))
            self._last = _Row(line, int(numbers[index]), self._sum, mark, label)
            start = index
        self._sum += int(numbers[-1])

    def decide(self, detected: DetectedFormat) -> DetectedFormat:
        """Return a format with the totals of all the batches that were added."""
        totals: list[int] = []
        possible_totals = []
        last = self._last
        if last and last.line < self._last_declared_line:
            self._pass_last_row()
            totals = self._subtotal_lines
        elif last and self._is_closing_total(last):
            totals = [*self._subtotal_lines, last.line]
        elif last and self._has_label_or_formula(last):
            if last.n == last.above > 0:
                # It counts what looked like subtotals. One such row may be data that adds up by
                # chance, and several mean that the closing total is wrong.
                subtotals = self._subtotal_lines if len(self._subtotal_lines) > 1 else []
                totals = [*subtotals, last.line]
            elif last.mark != "later cell":
                possible_totals = [last.line]
        return detected._replace(
            may_have_totals=self._reads_all_labels or bool(totals or possible_totals),
            total_lines=tuple(totals),
            possible_total_lines=tuple(possible_totals),
        )

    def notes(self, detected: DetectedFormat) -> list[str]:
        """Name the rows that look like totals and were solved."""
        solved = sorted(set(self._subtotal_lines) - set(detected.total_lines))
        if not solved:
            return []
        cause = "the closing total counts it" if detected.total_lines else "no total ends the file"
        return [f"looks like a total, but solved, as {cause}: line {first_few(solved, 10)}"]

    def _pass_last_row(self) -> None:
        """Count the latest row as a subtotal or as data, now that another follows it."""
        row, self._last = self._last, None
        if not row:
            return
        if self._has_label_or_formula(row) and self._adds_up(row) and self._data_above(row) > 0:
            self._subtotal_lines.append(row.line)
            self._group_starts.add(self._data_above(row))
            self._sum_of_subtotals += row.n
            self._reads_all_labels = True
        elif row.label:
            self._labels_of_data.add(row.label)

    def _is_closing_total(self, row: _Row) -> bool:
        if row.mark == "n alone":  # what AutoSum leaves in a CSV
            return self._rows_with_other_cells >= 2 and row.n == self._data_above(row) > 0
        if row.mark == "later cell" and not self._data_above(row):
            return False
        return self._has_label_or_formula(row) and self._adds_up(row)

    def _has_label_or_formula(self, row: _Row) -> bool:
        return row.mark not in ("n alone", "none") and row.label not in self._labels_of_data

    def _data_above(self, row: _Row) -> int:
        return row.above - self._sum_of_subtotals

    def _adds_up(self, row: _Row) -> bool:
        """Return whether N is the sum of the data above, from the top or from a subtotal on."""
        return self._data_above(row) - row.n in self._group_starts

    def _count_rows_with_other_cells(self, batch: GridBatch, rows: Indices) -> None:
        """Count, up to two, the first rows that fill more than N under the header."""
        if self._header_fields < 2:
            return
        for row in rows[: max(_ROWS_SEARCHED_FOR_OTHER_CELLS - self._rows_seen, 0)].tolist():
            if self._rows_with_other_cells == 2:
                break
            filled = sum(bool(cell.strip()) for cell in batch.cells(row)[: self._header_fields])
            self._rows_with_other_cells += filled > 1
        self._rows_seen += len(rows)


def _mark(cells: Sequence[str]) -> tuple[_Mark, str | None]:
    """Return how a row's cells mark it as a total, and its label if it has one."""
    if sum(bool(cell.strip()) for cell in cells) == 1:
        return "n alone", None
    first, *others = filter(None, map(total_labels.plain, cells))
    if total_labels.is_label(first):
        return "first cell", first
    if first[0].isdigit() and others and total_labels.is_label(others[0]):  # as in "13,Total East"
        return "later cell", others[0]
    label = next(filter(total_labels.is_word, others), None)
    return "later cell" if label else "none", label


def _has_running_sum(numbers: Positions, start: int) -> bool:
    """Return whether a number equals ``start`` plus all the numbers before it."""
    return start <= numbers.max() and start in 2 * numbers - np.cumsum(numbers)


def _exact_sum(numbers: Positions) -> int:
    """Return a sum that may pass 2^63."""
    may_overflow = int(numbers.max(initial=0)) * len(numbers) > MAX_N
    return int(numbers.sum(dtype=object if may_overflow else None))
