"""What the search has found in a file's rows so far."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Mark = Literal["formula", "first cell", "later cell", "beside", "n alone", "none"]
"""What makes a row look like a total: its formula, a cell with a label, or having only an N.

A label "beside" a sheet's table may be another table's, so its row is rejected and never skipped.
"""


class Row(NamedTuple):
    """A row with a valid N."""

    line: int
    n: int
    above: int
    """The sum of all N above it, those of totals too."""
    mark: Mark
    label: str | None
    is_first: bool
    has_cells_beside: bool
    """Whether a sheet's row has filled cells beside the table."""

    @property
    def is_unlabelled(self) -> bool:
        return self.mark in ("n alone", "none")


@dataclass
class LabelledRows:
    """The rows above the last that have a total's label or formula.

    Such a row is a subtotal if its N is the sum of the data above it, from the top or from an
    earlier subtotal on. It is data if it is the first row, or if earlier data has the same label.
    """

    subtotals: list[Row] = field(default_factory=list)
    sum_of_subtotals: int = 0
    data_lines: list[int] = field(default_factory=list)
    sum_of_data: int = 0
    labels_of_data: set[str] = field(default_factory=set)
    sum_to_latest: int = 0
    """The sum of all N up to and with the latest of these rows."""
    _group_starts: set[int] = field(default_factory=lambda: {0})
    """The sum of the data above each place where a group of rows may start."""

    def add(self, row: Row) -> None:
        self.sum_to_latest = row.above + row.n
        if self.looks_like_total(row) and self.adds_up(row) and not row.is_first:
            self.subtotals.append(row)
            self._group_starts.add(self.data_above(row))
            self.sum_of_subtotals += row.n
            return
        self.data_lines.append(row.line)
        self.sum_of_data += row.n
        if row.label:
            self.labels_of_data.add(row.label)

    @property
    def subtotal_lines(self) -> list[int]:
        return [row.line for row in self.subtotals]

    def looks_like_total(self, row: Row) -> bool:
        return not row.is_unlabelled and row.label not in self.labels_of_data

    def data_above(self, row: Row) -> int:
        return row.above - self.sum_of_subtotals

    def adds_up(self, row: Row) -> bool:
        return self.data_above(row) - row.n in self._group_starts


@dataclass
class Findings:
    """All that the decision needs to know of a file."""

    labelled: LabelledRows = field(default_factory=LabelledRows)
    last: Row | None = None
    """The last row with an N, unless a total that the workbook declares follows it."""
    fuller_rows: int = 0
    """How many of the first rows fill more than N under the header. The count stops at two."""
    fuller_rows_with_margins: int = 0
    """The same count, if the cells beside a sheet's table are taken for part of it."""
