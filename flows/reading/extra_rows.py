"""Rows that people put into a table, and that are not its data: second headers, and totals."""

import re
from itertools import pairwise

import numpy as np

from solver.rules import Positions

from ..arrays import Mask, matches
from ..errors import FileError, printable
from .header import Line
from .rows import Reason, Rows
from .scan import Checked

_HAS_NUMBER_CELL = r'(^|[,;\t|])[ "+-]*\d'
_TOTAL = (
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*|razem|итого|合計|合计)"
)
_REJECTED_NUMBERS = [Reason.NEGATIVE, Reason.FRACTIONAL]


def refuse_second_header(rows: Rows, checked: Checked) -> None:
    """Fail a file in which a row starts another table, whose N may lie elsewhere."""
    batch, names = checked.batch, [name.casefold() for name in rows.schema.names]
    if len(names) == 1:
        return
    n_name, others = names[rows.n_index], set(names) - {names[rows.n_index]}
    for row, is_set_apart in _possible_headers(checked, names, n_name):
        assert batch.cells
        line = Line(int(batch.lines(np.array([row]))[0]), batch.cells(row), "")
        cells = [cell.strip().casefold() for cell in line.cells[: line.width]]
        has_n_below = row + 1 < len(checked.reasons) and not checked.reasons[row + 1]
        below = Line(0, batch.cells(row + 1) if has_n_below else [], "")
        n_at = cells.index(n_name) if n_name in cells else None
        has_other_name = not others.isdisjoint(cells)
        n_is_elsewhere = n_at not in (None, rows.n_index)
        is_reordered = n_is_elsewhere and 2 * len(set(cells) & set(names)) > len(cells)
        heads_n = n_at is not None and n_is_elsewhere and below.has_number(n_at)
        words_head = heads_n or has_other_name or (is_set_apart and all(cells))
        is_header = (is_reordered and has_other_name) or (
            words_head and has_n_below and not line.has_data
        )
        if is_header and len(cells) > 1 and cells != names:
            raise FileError(
                f"line {line.number:,} looks like a second, different header: "
                f"{printable(', '.join(line.cells), 100)!r}. Give each table a file of its own or, "
                f"if that is only a bad row, give --header-line {rows.details['header_line'] or 0}"
            )


def _possible_headers(checked: Checked, names: list[str], n_name: str) -> list[tuple[int, bool]]:
    """Return the few rows that are worth a closer look, each with whether a gap sets it apart."""
    batch, reasons = checked.batch, checked.reasons
    rows = checked.bad[np.isin(reasons[checked.bad], [Reason.NOT_A_NUMBER, Reason.TOO_MANY_FIELDS])]
    if numbers := [int(name) for name in names if name.isdecimal() and len(name) < 19]:
        rows = np.union1d(rows, checked.good[np.isin(checked.positions, numbers)])
    if not len(rows):
        return []
    assert batch.after_gap
    records, good, after_gap = batch.records(rows), checked.good, batch.after_gap()

    def has_any(words: list[str]) -> Mask:
        any_word = "|".join(map(re.escape, words))
        return matches(records, rf"(?i)(^|[^\pL\d_])({any_word})($|[^\pL\d_])")

    # Another table may have a title, so a gap counts from anywhere since the last good row. But it
    # says nothing in a file that has one after every row.
    last_good, gaps = np.append(0, good)[np.searchsorted(good, rows)], np.cumsum(after_gap)
    set_apart = (gaps[rows] > gaps[last_good]) & (reasons[last_good] == 0) & ~after_gap.all()
    has_n = has_any([n_name])
    has_other = has_any([name for name in names[:200] if name != n_name] or [n_name])
    all_words = ~matches(records, _HAS_NUMBER_CELL)
    chosen = (has_n & has_other) | (all_words & (set_apart | has_n | has_other))
    return list(zip(rows[chosen].tolist(), set_apart[chosen].tolist(), strict=True))


class Totals:
    """Finds the rows that are labelled as a total, and hold the sum of the N above them.

    That is the sum of all of them, or of those since the last total.
    """

    def __init__(self) -> None:
        self._overall = self._since_total = 0
        self._labels_of_data = {""}
        self._sum_is_unknown = False

    def among(self, checked: Checked, amount: int, largest: int) -> list[int]:
        """Return the lines of the totals in the next batch, given the sum and the largest N."""
        batch, positions, labelled = checked.batch, checked.positions, []
        if len(checked.bad) and np.isin(checked.reasons[checked.bad], _REJECTED_NUMBERS).any():
            self._sum_is_unknown = True
        if self._since_total <= largest:  # in nearly every batch but the first, it is not
            above = np.cumsum(positions) - positions  # if this wraps around, only chance matches
            starts = (start % 2**63 for start in (self._since_total, self._overall))
            if any(((positions == above + start) & (positions > 0)).any() for start in starts):
                records = batch.records(checked.good)
                labelled = np.flatnonzero(matches(records, f"(?i){_TOTAL}")).tolist()
        last = len(positions) - 1
        if self._sum_is_unknown and last >= 0 and last not in labelled:
            labelled.append(last)
        totals, good = [], checked.good if labelled else np.empty(0, np.int64)
        self._add(exact_sum(positions[: labelled[0]]) if labelled else amount)
        for at, following in pairwise([*labelled, len(positions)]):
            assert batch.cells
            label = _label(batch.cells(int(good[at])), is_last=at == last)
            adds_up = int(positions[at]) in (self._since_total, self._overall)
            # With a rejected number above, the last row's sum cannot be checked.
            unchecked = self._sum_is_unknown and at == last and re.fullmatch(_TOTAL, label)
            if (adds_up or unchecked) and self._overall and label not in self._labels_of_data:
                totals += batch.lines(good[at : at + 1]).tolist()
                self._since_total, at = 0, at + 1
            else:
                self._labels_of_data.add(label)
            self._add(exact_sum(positions[at:following]))
        return totals

    def _add(self, amount: int) -> None:
        self._overall, self._since_total = self._overall + amount, self._since_total + amount


def _label(cells: list[str], *, is_last: bool) -> str:
    """Return the cell that calls a row a total: "Total", "East total" or, last, "Total sales"."""
    filled = [text for cell in cells if (text := cell.strip(" *:=-_").casefold())]
    if re.fullmatch(r".+ (sub)?total|totals? .+" if is_last else r".+ (sub)?total", filled[0]):
        return filled[0]
    return next((cell for cell in filled if re.fullmatch(_TOTAL, cell)), "")


def exact_sum(positions: Positions) -> int:
    """Return a sum that may pass 2^63."""
    if int(positions.max(initial=0)) * len(positions) < 2**63:
        return int(positions.sum())
    return (int((positions >> 32).sum()) << 32) + int((positions & 0xFFFFFFFF).sum())
