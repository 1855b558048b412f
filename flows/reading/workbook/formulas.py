"""Recognise a formula that sums its own column. Only xlsx shows its formulas.

That is ``SUM`` or ``SUBTOTAL``, as in ``SUM(B2:B9)`` or ``SUM(Sales[n])``, or three or more cells
joined by ``+``.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .areas import Area, column_index

_MAY_BE_A_SUM = re.compile(r"(?i)su[mb]|\+[^+]+\+")

_OWN_SUM = re.compile(r"\+?(?:(?:SUM\(|SUBTOTAL\(\d+,)@(?:[:,+]@)*\)|@(?:\+@){2,})")
"""Matches ``SUM(@:@)`` or ``@+@+@``, where ``@`` stands for cells in the formula's own column."""

_CELL = re.compile(r"\b([A-Z]{1,3})\d+\b")


class Table(NamedTuple):
    """A table that a workbook declares, as Excel's "Format as Table" does."""

    name: str
    area: Area
    column_names: list[str]
    has_total_row: bool


def sums_own_column(formula: str, column: int, tables: Sequence[Table]) -> bool:
    """Return whether a formula in this column adds up cells of this column, and no others.

    >>> sums_own_column("sum( $B$2:B6 )", 1, []), sums_own_column("SUM(A2:A6)", 1, [])
    (True, False)
    """
    if not _MAY_BE_A_SUM.search(formula):
        return False
    formula = _plain(formula)
    for table in tables:
        for spelling in _spellings(table, column):
            formula = formula.replace(_plain(spelling), "@")
    formula = _CELL.sub(lambda cell: "@" if column_index(cell[1]) == column else "?", formula)
    return bool(_OWN_SUM.fullmatch(formula))


def _plain(formula: str) -> str:
    """Drop spaces, letter case, the ``$`` of a fixed cell, and the ``'`` that escapes a name."""
    return re.sub(r"[\s$']", "", formula).upper()


def _spellings(table: Table, column: int) -> list[str]:
    """Return the ways in which a formula names a table's data in this column of the sheet."""
    index = column - table.area.left
    if not 0 <= index < len(table.column_names):
        return []
    name = f"[{table.column_names[index]}]"
    return [f"{table.name}{name}", f"{table.name}[{name}]", f"{table.name}[[#Data],{name}]", name]
