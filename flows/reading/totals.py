"""Find total rows: those with a total's label, whose N is exactly the sum of the N above."""

import re
from collections.abc import Iterable

import numpy as np

from solver.rules import MAX_N, Positions

from ..arrays import matches
from .rows import GridBatch
from .validation import ValidatedBatch

_TOTAL = (
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*|razem|итого|合計|合计)"
)


class TotalSearch:
    """A quick test of whether a file may have a total, which spares most files `find_totals`.

    The first total of a file equals the sum of all N above it.
    """

    def __init__(self) -> None:
        self.is_possible = False
        self._sum = 0

    def add(self, validated: ValidatedBatch, total: int, largest: int) -> None:
        """Look at the next batch, given the sum and the largest of its N."""
        positions = validated.positions
        if self._sum <= largest and not self.is_possible:
            # A sum that wraps around can match by chance, which `find_totals` then rules out.
            above = np.cumsum(positions) - positions + self._sum
            equal = np.flatnonzero((positions == above) & (positions > 0))
            if len(equal):
                records = validated.batch.records(validated.good[equal])
                self.is_possible = bool(matches(records, f"(?i){_TOTAL}").any())
        self._sum += total


def find_totals(batches: Iterable[ValidatedBatch]) -> tuple[int, ...]:
    """Return the lines of a file's totals.

    A total adds up all N above it, or those since the last total. A label that an earlier row of
    data has, such as "sum" in a column of operations, marks no total.
    """
    totals: list[int] = []
    # The latest row's line, if that row counts as a total only when it is the last.
    last_row: list[int] = []
    labels_of_data = {""}
    overall = 0
    since_total = 0
    for validated in batches:
        batch = validated.batch
        assert isinstance(batch, GridBatch)
        good = validated.good
        has_word = matches(batch.records(good), f"(?i){_TOTAL}").tolist()
        lines = batch.lines(good).tolist()
        for index, n in enumerate(validated.positions.tolist()):
            last_row = []
            if has_word[index]:
                cells = _filled_cells(batch.cells(int(good[index])))
                label = _label(cells)
                adds_up = overall > 0 and n in (overall, since_total)
                if adds_up and label not in labels_of_data:
                    totals.append(lines[index])
                    since_total = 0
                    continue
                # "Total sales" may close a table. Further up, it could be "Total Energies".
                if adds_up and re.fullmatch(r"totals?\W.+", cells[0]):
                    last_row = [lines[index]]
                labels_of_data.add(label)
            overall += n
            since_total += n
    return (*totals, *last_row)


def _filled_cells(cells: list[str]) -> list[str]:
    stripped = (cell.strip(" *:=-_").casefold() for cell in cells)
    return [cell for cell in stripped if cell]


def _label(cells: list[str]) -> str:
    """Return the cell that calls a row a total, such as "Total" or "East total", or else ""."""
    if re.fullmatch(r".+ (sub)?total", cells[0]):
        return cells[0]
    return next((cell for cell in cells if re.fullmatch(_TOTAL, cell)), "")


def exact_sum(positions: Positions) -> int:
    """Return a sum that may pass 2^63."""
    if int(positions.max(initial=0)) * len(positions) <= MAX_N:
        return int(positions.sum())
    high = int((positions >> 32).sum())
    low = int((positions & 0xFFFFFFFF).sum())
    return (high << 32) + low
