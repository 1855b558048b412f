"""Take the cells that need no closer look out of a sheet's XML, before the parser sees it.

A call from the parser for every cell would take several times as long as calamine takes for the
whole sheet. These patterns match only whole cells, as the common programs spell them. Whatever they
do not match goes to the parser, so a spelling that they lack costs time and changes nothing.
"""

import re
from functools import cache

from .areas import column_index

_LETTERS = re.compile(rb'<c r="([A-Z]+)[^>/]*>')
_LINES = re.compile(rb'<c r="[A-Z]+([0-9]+)[^>/]*>')
_SHARED_TEXT_INDICES = re.compile(rb't="s"[^>]*>(?:<f[^>]*>(?:[^<]*</f>)?)?<v>([^<]*)')


def take_usual_cells(block: bytes, zero_is_uncalculated: bool) -> tuple[bytes, bytes]:
    """Return the usual cells and rows of a block of XML, and all the rest of it."""
    pattern = _usual_cells(zero_is_uncalculated)
    pieces = pattern.split(block)
    step = pattern.groups + 1
    return b"".join(pieces[1::step]), b"".join(pieces[::step])


def last_line_and_column(usual: bytes) -> tuple[int, int]:
    """Return how far the cells that are not empty reach."""
    lines = map(int, set(_LINES.findall(usual)))
    columns = (column_index(letters.decode()) for letters in set(_LETTERS.findall(usual)))
    return max(lines, default=0), max(columns, default=-1)


def shared_text_indices(usual: bytes) -> list[bytes]:
    """Return which of the workbook's shared texts each cell holds, for those that hold one."""
    return _SHARED_TEXT_INDICES.findall(usual)


@cache
def _usual_cells(zero_is_uncalculated: bool) -> re.Pattern[bytes]:
    result = r"[^<&\s0]|0\.0*[1-9]" if zero_is_uncalculated else r"[^<&\s]"
    row = rf'<row r="[0-9]+"[^<>]*(?<!/)>(?:{_cell("in_row", result)})*</row>'
    # A row or a cell may leave out its place if it is the next. Then the one before it must stay.
    rows = rf'(?:{row})+(?=<row r=")'
    cells = rf'(?:{_cell("alone", result)})+(?=<c r="|</row>)'
    return re.compile(f"({rows}|{cells})".encode())


def _cell(group: str, result: str) -> str:
    """Return a pattern for a cell with a value, or with a calculated formula that is no total.

    ``group`` names the column's letters, and ``result`` is how a formula's result may start. No
    cell may match in two ways, or a row that fails to match would take exponential time.
    """
    adds = r"[^<]*(?:SU[MB]|\+[^<+]*\+)"
    has_own_column = rf"[^<]*(?:\b(?P={group})\$?[0-9]|\[)"
    may_be_total = rf"(?i:(?={adds}){has_own_column})|[^<]*&#"
    formula = rf'<f(?: \w+="[\w:]*")*(?: ?/>|>(?!{may_be_total})[^<]*</f>)'
    contents = (
        r"><v>[^<&]*</v></c>",
        r" ?/>",
        r"><is><t[^<>]*>[^<]*</t></is></c>",
        rf'(?<!t="str")>{formula}<v>(?:{result})[^<&]*</v></c>',
        rf'(?<=t="str")>{formula}(?:<v>[^<]*</v>|<v/>)</c>',
    )
    place = rf'r="(?P<{group}>[A-Z]{{1,3}})[0-9]{{1,7}}"'
    return rf'<c {place}(?: [st]="\w+")*(?:{"|".join(contents)})'
