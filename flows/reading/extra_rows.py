"""Rows that people put into a table, and that are not its data: second headers, and totals."""

import re
from itertools import pairwise

import numpy as np

from solver.rules import Positions

from ..errors import FileError, printable
from .arrays import matches
from .header import Line
from .rows import Batch, Reason, Reasons, Rows
from .scan import Checked

_HAS_NUMBER_CELL = r'(^|[,;\t|])[ "+-]*\d'
_TOTAL = (
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*|razem|итого|合計|合计)"
)
_LABEL = re.compile(rf"^{_TOTAL}\b|\b{_TOTAL}$")


def refuse_second_header(rows: Rows, batch: Batch, reasons: Reasons) -> None:
    """Fail a file in which a row of words starts another table, whose N may lie elsewhere."""
    assert batch.cells
    assert batch.after_gap
    names = [name.casefold() for name in rows.schema.names]
    worded = np.flatnonzero(np.isin(reasons, [Reason.NOT_A_NUMBER, Reason.TOO_MANY_FIELDS]))
    if len(names) == 1 or not len(worded):
        return
    worded = worded[~matches(batch.records(worded), _HAS_NUMBER_CELL)]
    # Another table may have a title, so a gap counts from anywhere since the last good row. But
    # it says nothing in a file that has one after every row.
    good = np.flatnonzero(reasons == 0)
    last_good = np.r_[0, good][np.searchsorted(good, worded)]
    after_gap = batch.after_gap()
    gaps = np.cumsum(after_gap)
    set_apart = (gaps[worded] > gaps[last_good]) & (reasons[last_good] == 0)
    set_apart &= not after_gap.all()
    a_name = "|".join(re.escape(name) for name in names[:200])
    named = matches(batch.records(worded), rf"(?i)(^|[^\pL\d_])({a_name})($|[^\pL\d_])")

    for row, apart in zip(worded[set_apart | named], set_apart[set_apart | named], strict=True):
        if row + 1 == len(reasons) or reasons[row + 1]:
            continue  # no N is taken from under it
        line, below = (Line(0, batch.cells(int(r)), "") for r in (row, row + 1))
        cells = [cell.strip().casefold() for cell in line.cells[: line.width]]
        n_name, others = names[rows.n_index], set(names) - {names[rows.n_index]}
        n_elsewhere = any(
            cell == n_name and at != rows.n_index and below.has_number(at)
            for at, cell in enumerate(cells)
        )
        heads = n_elsewhere or not others.isdisjoint(cells) or (apart and all(cells))
        if heads and len(cells) > 1 and cells != names and not line.has_data:
            number = batch.lines(np.array([row]))[0]
            raise FileError(
                f"line {number:,} looks like a second, different header: "
                f"{printable(', '.join(line.cells), 100)!r}. Give each table a file of its own "
                f"or, if that is only a bad row, give "
                f"--header-line {rows.details['header_line'] or 0}"
            )


class Totals:
    """Finds the rows that are labelled as a total, and hold the sum of the N above them.

    That is the sum of all of them, or of those since the last total.
    """

    def __init__(self) -> None:
        self._overall = self._since_total = 0
        self._labels_of_data: set[str] = {""}

    def among(self, checked: Checked, amount: int, largest: int) -> list[int]:
        """Return the lines of the totals in the next batch, given the sum and the largest N."""
        batch, positions, labelled = checked.batch, checked.positions, []
        if self._since_total <= largest:  # in nearly every batch but the first, it is not
            above = np.cumsum(positions) - positions  # if this wraps around, only chance matches
            starts = (start % 2**63 for start in (self._since_total, self._overall))
            if any(((positions == above + start) & (positions > 0)).any() for start in starts):
                good = checked.good
                labelled = np.flatnonzero(matches(batch.records(good), f"(?i){_TOTAL}")).tolist()
        totals = []
        self._add(exact_sum(positions[: labelled[0]]) if labelled else amount)
        for at, following in pairwise([*labelled, len(positions)]):
            assert batch.cells
            cells = (cell.strip(" *:=-_").casefold() for cell in batch.cells(int(good[at])))
            label = next(filter(_LABEL.search, cells), "")
            adds_up = int(positions[at]) in (self._since_total, self._overall)
            # To repeat the one N above is no feat, so that takes a label with no other word.
            telling = re.fullmatch(_TOTAL, label) or not at or positions[at] != positions[at - 1]
            if adds_up and self._overall and telling and label not in self._labels_of_data:
                totals += batch.lines(good[at : at + 1]).tolist()
                self._since_total, at = 0, at + 1
            else:
                self._labels_of_data.add(label)
            self._add(exact_sum(positions[at:following]))
        return totals

    def _add(self, amount: int) -> None:
        self._overall, self._since_total = self._overall + amount, self._since_total + amount


def exact_sum(positions: Positions) -> int:
    """Return a sum that may pass 2^63."""
    if int(positions.max(initial=0)) * len(positions) < 2**63:
        return int(positions.sum())
    return (int((positions >> 32).sum()) << 32) + int((positions & 0xFFFFFFFF).sum())
