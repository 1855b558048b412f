"""Find the rows that only add up other rows. docs/inputs.md states the rule."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from solver.rules import MAX_N, Positions

from ..arrays import matches
from .evidence import DetectedFormat
from .rows import GridBatch, Rows
from .validation import ValidatedBatch

_TOTAL = (
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*|razem|итого|合計|合计)"
)

_Mark = Literal["formula", "first cell", "later cell", "last row only", "none"]


class _Row(NamedTuple):
    """A row with a valid N."""

    line: int
    n: int
    above: int
    """The sum of all N above it, those of totals too."""
    mark: _Mark
    label: str | None


@dataclass
class _Tally:
    """Applies the rule to rows, in order."""

    marks: tuple[_Mark, ...]
    """What may mark a total above the last row."""
    totals: list[int] = field(default_factory=list)
    last_total: tuple[int, ...] = ()
    """The latest row's line, if that row is a total should it be the last."""
    possible_total: tuple[int, ...] = ()
    """The latest row's line, if that row would be such a total but does not add up."""
    labels_of_data: set[str] = field(default_factory=set)
    sum_of_totals: int = 0
    sum_at_last_total: int = 0

    def add(self, row: _Row) -> None:
        overall = row.above - self.sum_of_totals
        adds_up = row.n in (overall, overall - self.sum_at_last_total)
        mark = "none" if row.label in self.labels_of_data else row.mark
        is_total = adds_up and overall > 0 and mark in self.marks
        closes_table = is_total or mark not in ("later cell", "none")
        self.last_total = (row.line,) if closes_table and adds_up else ()
        self.possible_total = (row.line,) if closes_table and not adds_up else ()
        if is_total:
            self.totals.append(row.line)
            self.sum_of_totals += row.n
            self.sum_at_last_total = overall
        elif row.label:
            self.labels_of_data.add(row.label)


class TotalSearch:
    """Searches a file's batches, in order, for totals.

    To look for labels in every row is slow, and a file's first total equals the sum of all N above
    it. So labels are looked for only where some N does, until the file has shown a likely total.
    """

    def __init__(self, rows: Rows) -> None:
        self._formula_lines = rows.sum_lines
        self._reads_all_labels = rows.detected.may_have_totals
        self._sum = 0
        # Only the last row shows which of the two applies.
        self._with_later_cells = _Tally(("formula", "first cell", "later cell"))
        self._without = _Tally(("formula", "first cell"))

    def add(self, validated: ValidatedBatch) -> None:
        batch = validated.batch
        assert isinstance(batch, GridBatch)
        rows = np.flatnonzero(validated.has_n)
        if not len(rows):
            return
        numbers = validated.numbers if validated.has_n.all() else validated.numbers[rows]
        chosen = [len(rows) - 1]
        if self._reads_all_labels or _has_running_sum(numbers, self._sum):
            has_word = matches(batch.records(rows), f"(?i){_TOTAL}")
            has_formula = np.isin(batch.lines(rows), list(self._formula_lines))
            chosen = np.union1d(np.flatnonzero(has_word | has_formula), chosen).tolist()

        start = 0
        for index, line in zip(chosen, batch.lines(rows[chosen]).tolist(), strict=True):
            self._sum += _exact_sum(numbers[start:index])
            is_formula = line in self._formula_lines
            mark, label = ("formula", None) if is_formula else _label(batch.cells(int(rows[index])))
            row = _Row(line, int(numbers[index]), self._sum, mark, label)
            self._with_later_cells.add(row)
            self._without.add(row)
            start = index
        self._sum += row.n
        self._reads_all_labels |= bool(self._with_later_cells.totals)

    def decide(self, detected: DetectedFormat) -> DetectedFormat:
        """Return a format with the totals of all the batches that were added."""
        tally = self._with_later_cells if self._with_later_cells.last_total else self._without
        return replace(
            detected,
            may_have_totals=self._reads_all_labels or bool(tally.last_total + tally.possible_total),
            total_lines=tuple(sorted({*tally.totals, *tally.last_total})),
            possible_total_lines=tally.possible_total,
        )


def _label(cells: Sequence[str]) -> tuple[_Mark, str | None]:
    """Return where a row has a total's label, and that label."""
    stripped = (cell.strip(" *:=-_").casefold() for cell in cells)
    first, *others = filter(None, stripped)
    if re.fullmatch(f"{_TOTAL}|.+ (sub)?total", first):
        return "first cell", first
    # "Total sales" may close a table. Further up, it could be "Total Energies".
    if re.fullmatch(r"totals?\W.+", first):
        return "last row only", first
    label = next(filter(re.compile(_TOTAL).fullmatch, others), None)
    return "later cell" if label else "none", label


def _has_running_sum(numbers: Positions, start: int) -> bool:
    """Return whether a number equals ``start`` plus all the numbers before it."""
    return start <= numbers.max() and start in 2 * numbers - np.cumsum(numbers)


def _exact_sum(numbers: Positions) -> int:
    """Return a sum that may pass 2^63."""
    may_overflow = int(numbers.max(initial=0)) * len(numbers) > MAX_N
    return int(numbers.sum(dtype=object if may_overflow else None))
