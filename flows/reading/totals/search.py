"""Collect the rows of a file that look like totals."""

from collections.abc import Sequence

import numpy as np

from solver.rules import MAX_N, Positions

from ...arrays import Indices, matches
from ..rows import GridBatch, Reason, Rows, SheetBatch
from ..validation import ValidatedBatch
from . import labels
from .findings import Findings, Mark, Row

_ROWS_SEARCHED_FOR_OTHER_CELLS = 100


class TotalSearch:
    """Searches a file's batches, in order, and keeps what it finds in `found`.

    To look for labels in every row is slow, and a file's first total equals the sum of all N above
    it. So labels are looked for only where some N does, until the file has shown a likely total.
    """

    def __init__(self, rows: Rows) -> None:
        self.found = Findings()
        self._formula_lines = rows.sum_lines
        self._header_fields = rows.detected.header.fields if rows.detected.header else 0
        self._may_have_totals = rows.detected.may_have_totals
        self._sum = 0
        self._rows_seen = 0

    def add(self, validated: ValidatedBatch) -> None:
        batch = validated.batch
        assert isinstance(batch, GridBatch)
        rows = np.flatnonzero(validated.has_n)
        if len(rows):
            numbers = validated.numbers if validated.has_n.all() else validated.numbers[rows]
            self._count_fuller_rows(batch, rows)
            self._add_rows(batch, rows, numbers)
        if batch.faults is not None and self.found.last:
            declared_totals = np.flatnonzero(batch.faults == Reason.TOTAL)
            if len(declared_totals) and batch.lines(declared_totals)[-1] > self.found.last.line:
                self._pass_last_row()

    def _add_rows(self, batch: GridBatch, rows: Indices, numbers: Positions) -> None:
        """Add up the rows that have an N. Look at the last, and at those that may be totals."""
        self._pass_last_row()
        chosen = [len(rows) - 1]
        has_likely_total = self._may_have_totals or self.found.labelled.subtotals
        if has_likely_total or _has_running_sum(numbers, self._sum):
            has_word = matches(batch.records(rows), f"(?i){labels.ANY_WORD}")
            has_formula = np.isin(batch.lines(rows), list(self._formula_lines))
            chosen = np.union1d(np.flatnonzero(has_word | has_formula), chosen).tolist()

        start = 0
        for index, line in zip(chosen, batch.lines(rows[chosen]).tolist(), strict=True):
            self._pass_last_row()
            self._sum += _exact_sum(numbers[start:index])
            cells, has_beside = _cells(batch, int(rows[index]))
            mark, label = ("formula", None) if line in self._formula_lines else _mark(cells)
            is_first = self._rows_seen + index == 0
            row = Row(line, int(numbers[index]), self._sum, mark, label, is_first, has_beside)
            self.found.last = self._with_label_beside(row, batch, int(rows[index]))
            start = index
        self._sum += int(numbers[-1])
        self._rows_seen += len(rows)

    def _pass_last_row(self) -> None:
        """File the latest row among those above the last, now that another follows it."""
        row, self.found.last = self.found.last, None
        if row and not row.is_unlabelled:
            self.found.labelled.add(row)

    def _with_label_beside(self, row: Row, batch: GridBatch, index: int) -> Row:
        """Mark a row that adds up, and has a total's label only beside the sheet's table."""
        if not (isinstance(batch, SheetBatch) and row.is_unlabelled and row.n > 0):
            return row
        label = batch.label_beside(index) if self.found.labelled.adds_up(row) else None
        return row._replace(mark="beside", label=label) if label else row

    def _count_fuller_rows(self, batch: GridBatch, rows: Indices) -> None:
        fields = self._header_fields
        if fields < 2:
            return
        for row in rows[: max(_ROWS_SEARCHED_FOR_OTHER_CELLS - self._rows_seen, 0)].tolist():
            if self.found.fuller_rows == 2:
                break
            cells, _ = _cells(batch, row)
            self.found.fuller_rows += _filled(cells[:fields]) > 1
            self.found.fuller_rows_with_margins += _filled(batch.cells(row)[:fields]) > 1


def _cells(batch: GridBatch, row: int) -> tuple[list[str], bool]:
    """Return a row's cells in the table, and whether it has filled ones beside the table."""
    cells = batch.cells(row)
    if not isinstance(batch, SheetBatch):
        return cells, False
    table = batch.table_cells(row)
    return table, _filled(cells) > _filled(table)


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _mark(cells: Sequence[str]) -> tuple[Mark, str | None]:
    """Return how a row's cells mark it as a total, and its label if it has one."""
    if _filled(cells) == 1:
        return "n alone", None
    first, *others = filter(None, map(labels.plain, cells))
    if labels.is_label(first):
        return "first cell", first
    label = next(filter(labels.is_label, others), None)
    return "later cell" if label else "none", label


def _has_running_sum(numbers: Positions, start: int) -> bool:
    """Return whether a number equals ``start`` plus all the numbers before it."""
    return start <= numbers.max() and start in 2 * numbers - np.cumsum(numbers)


def _exact_sum(numbers: Positions) -> int:
    """Return a sum that may pass 2^63."""
    may_overflow = int(numbers.max(initial=0)) * len(numbers) > MAX_N
    return int(numbers.sum(dtype=object if may_overflow else None))
