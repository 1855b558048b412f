"""Take the cells that need no closer look out of a sheet's XML, before the parser sees it.

A call from the parser for every cell would take several times as long as calamine takes for the
whole sheet. These patterns match only whole cells, as the common programs spell them. Whatever they
do not match goes to the parser, so a spelling that they lack costs time and changes nothing.

In a comment, CDATA or a processing instruction, what looks like a cell is none. So everything from
the first of these on goes to the parser.
"""

import re
from collections.abc import Iterable, Iterator
from html import unescape
from typing import NamedTuple

from .areas import column_index


class FormulaCell(NamedTuple):
    """A cell with a formula."""

    line: int
    column: int
    result_type: str
    text: str
    result: str | None


def _cell(group: str) -> str:
    """Return a pattern for a cell with a value, or with a formula that is no total and no array.

    ``group`` names the column's letters. The cell is an atomic group: otherwise, a row that fails
    to match could take exponential time.
    """
    adds = r"[^<]*(?:SU[MB]|\+[^<+]*\+)"
    has_own_column = rf"[^<]*(?:\b(?P={group})\$?[0-9]|\[)"
    may_be_total = rf"(?i:(?={adds}){has_own_column})|[^<]*&#"
    formula = rf'<f(?: \w+="(?!array)[\w:]*")*(?: ?/>|>(?!{may_be_total})[^<]*</f>)'
    contents = (
        r"><v>[^<&]*</v></c>",
        r" ?/>",
        r"><is><t[^<>]*>[^<]*</t></is></c>",
        rf">{formula}(?:<v>(?!\s)[^<&]*(?<!\s)</v>|<v ?/>)?</c>",
    )
    place = rf'r="(?P<{group}>[A-Z]{{1,3}})[0-9]{{1,7}}"'
    return rf'(?><c {place}(?: [st]="\w+")*(?:{"|".join(contents)}))'


# A row or a cell may leave out its place if it is the next. Then the one before it must stay.
_ROWS = rf'(?:<row r="[0-9]+"[^<>]*(?<!/)>(?:{_cell("in_row")})*</row>)+(?=<row r=")'
_CELLS = rf'(?:{_cell("alone")})+(?=<c r="|</row>)'
_USUAL = re.compile(f"({_ROWS}|{_CELLS})".encode())

_DECLARATION = re.compile(rb"\A[^<]*<\?xml [^<>]*\?>")

# These search only what `_USUAL` has matched.
_LETTERS = re.compile(rb'<c r="([A-Z]+)[^>/]*>')
_LINES = re.compile(rb'<c r="[A-Z]+([0-9]+)[^>/]*>')
_SHARED_TEXT_INDICES = re.compile(rb't="s"[^>]*>(?:<f[^>]*>(?:[^<]*</f>)?)?<v>([^<]*)')
_DOUBTFUL_FORMULAS = re.compile(
    r'<c r="([A-Z]+)([0-9]+)"(?: s="\w+"| t="(\w+)")*><f[^>]*>(?:([^<]*)</f>)?'
    r"(<v>(0|0\.0|)</v>|<v ?/>)?</c>"
)
_CALCULATED_LETTERS = re.compile(
    rb'<c r="([A-Z]+)[^>]*><f[^>]*>(?:[^<]*</f>)?<v>(?!(?:0|0\.0|)</v>)'
)


def take_usual_cells(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yield the usual cells and rows of each block of a sheet's XML, and all the rest of it."""
    step = _USUAL.groups + 1
    has_only_elements = True
    last_byte = b""
    for block in blocks:
        xml = last_byte + block if last_byte else _DECLARATION.sub(b"", block)
        last_byte = block[-1:]
        if b"<!" in xml or b"<?" in xml:
            has_only_elements = False
        pieces = _USUAL.split(block) if has_only_elements else [block]
        yield b"".join(pieces[1::step]), b"".join(pieces[::step])


def last_line_and_column(usual: bytes) -> tuple[int, int]:
    """Return how far the cells that are not empty reach."""
    lines = map(int, set(_LINES.findall(usual)))
    columns = (column_index(letters.decode()) for letters in set(_LETTERS.findall(usual)))
    return max(lines, default=0), max(columns, default=-1)


def shared_text_indices(usual: bytes) -> list[bytes]:
    """Return which of the workbook's shared texts each cell holds, for those that hold one."""
    return _SHARED_TEXT_INDICES.findall(usual)


def doubtful_formulas(usual: bytes) -> Iterator[FormulaCell]:
    """Yield the formulas that may never have been calculated: those with no result, or with 0."""
    xml = usual.decode(errors="replace") if b"<f" in usual else ""
    for letters, line, kind, text, has_result, result in _DOUBTFUL_FORMULAS.findall(xml):
        result = result if has_result else None
        text = unescape(text).strip()
        yield FormulaCell(int(line), column_index(letters), kind or "n", text, result)


def calculated_columns(usual: bytes) -> set[int]:
    """Return the columns of all other formulas: those with a result that is not 0."""
    found = _CALCULATED_LETTERS.findall(usual) if b"<f" in usual else []
    return {column_index(letters.decode()) for letters in set(found)}
