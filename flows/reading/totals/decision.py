"""Decide which rows are totals, once the whole file has been searched.

The last row with an N decides, and the first case that fits applies:

- The total row of an xlsx table follows it. The subtotals are skipped, and the reader skips that
  row, whatever it holds.
- It is a closing total. It is skipped, and so are the subtotals. If any of their labels lies beside
  a sheet's table, they are all rejected instead.
- It shows that a subtotal is wrong. All labelled rows are rejected as possible totals.
- It has a total's formula, or a label in its first cell, but does not add up. It is rejected, and
  so are the subtotals.
- It is data, and so is every row above it.

``--types`` changes none of this: a row that does not fit its types is still added up, and a total's
other cells need not fit.
"""

from ...errors import first_few
from ..evidence import DetectedFormat
from .findings import Findings, LabelledRows, Row


def with_totals(detected: DetectedFormat, found: Findings) -> DetectedFormat:
    """Return a format with the lines to skip as totals, and those to reject as possible totals."""
    last, labelled = found.last, found.labelled
    skipped: list[int] = []
    rejected: list[int] = []
    if not last:
        skipped = labelled.subtotal_lines
    elif _is_closing_total(last, found):
        rows = [*_subtotals_of(last, labelled), last]
        if any(row.mark == "beside" for row in rows):
            rejected = [row.line for row in rows]
        else:
            skipped = [row.line for row in rows]
    elif _shows_a_wrong_subtotal(last, found):
        rejected = sorted([*labelled.subtotal_lines, *labelled.data_lines, last.line])
    elif labelled.looks_like_total(last) and last.mark != "later cell":
        rejected = [*labelled.subtotal_lines, last.line]
    has_likely_total = bool(skipped or rejected or labelled.subtotals or (last and last.label))
    return detected._replace(
        may_have_totals=detected.may_have_totals or has_likely_total,
        total_lines=tuple(skipped),
        possible_total_lines=tuple(rejected),
    )


def notes_on_totals(detected: DetectedFormat, found: Findings) -> list[str]:
    """Name the rows that look like totals and were solved."""
    unsolved = {*detected.total_lines, *detected.possible_total_lines}
    notes = []
    if solved := [line for line in found.labelled.subtotal_lines if line not in unsolved]:
        cause = "the closing total counts it" if unsolved else "no total ends the file"
        notes.append(f"looks like a total, but solved, as {cause}: line {first_few(solved, 10)}")
    last = found.last
    if not last or last.line in unsolved:
        return notes
    if _is_in_doubt(last, found):
        notes.append(
            "may be a total, but solved, as that depends on cells beside the table: "
            f"line {last.line}"
        )
    elif last.label in found.labelled.labels_of_data:
        notes.append(
            "has a total's label, but solved, as an earlier row of data has it too: "
            f"line {last.line}"
        )
    return notes


def _is_closing_total(last: Row, found: Findings) -> bool:
    """Return whether the last row adds up, and has a total's label or formula, or only an N."""
    labelled = found.labelled
    if _may_be_auto_sum(last, found):
        return _is_sum_of_all(last, labelled)
    if not labelled.looks_like_total(last):
        return False
    if last.mark == "later cell" and not labelled.data_above(last):
        return False
    return labelled.adds_up(last) or _is_sum_of_all(last, labelled)


def _subtotals_of(total: Row, labelled: LabelledRows) -> list[Row]:
    """Return the rows that looked like subtotals, unless the closing total counts them.

    One row may add up by chance. If several are counted, it is the closing total that is wrong.
    A 0 fits whether it is counted or not, and is a total if it has the closing total's label.
    """
    subtotals = labelled.subtotals
    if total.n != total.above or sum(row.n > 0 for row in subtotals) > 1:
        return subtotals
    return [row for row in subtotals if not row.n and row.label == total.label]


def _shows_a_wrong_subtotal(last: Row, found: Findings) -> bool:
    """Return whether a last row that does not add up shows the labelled rows to be totals.

    It does if it has a subtotal's label, or is the sum of the rows since the latest label, of all
    labelled rows, or of all others.
    """
    labelled = found.labelled
    if last.is_unlabelled and not _may_be_auto_sum(last, found):
        return False
    if last.label and any(row.label == last.label for row in labelled.subtotals):
        return True
    if last.mark == "first cell" and last.n == last.above - labelled.sum_to_latest > 0:
        return True
    sum_of_labelled = labelled.sum_of_subtotals + labelled.sum_of_data
    sum_of_others = last.above - sum_of_labelled
    if not sum_of_others:  # totals need data to add up
        return False
    are_several = len(labelled.subtotals) + len(labelled.data_lines) > 1
    return last.n == sum_of_others or (are_several and last.n == sum_of_labelled)


def _may_be_auto_sum(last: Row, found: Findings) -> bool:
    """Return whether a row has only an N below fuller rows, as AutoSum leaves it in a CSV.

    A plain list has no fuller rows, so it keeps its last number.
    """
    return last.mark == "n alone" and not last.has_cells_beside and found.fuller_rows >= 2


def _is_in_doubt(last: Row, found: Findings) -> bool:
    """Return whether the cells beside a sheet's table decide if its last row is a total."""
    is_alone = last.mark == "n alone" and found.fuller_rows_with_margins >= 2
    return is_alone and _is_sum_of_all(last, found.labelled)


def _is_sum_of_all(row: Row, labelled: LabelledRows) -> bool:
    """Return whether N is the sum of all the rows above, with or without the subtotals."""
    return row.n > 0 and row.n in (row.above, labelled.data_above(row))
