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

import numpy as np

from ...arrays import matches, strings
from .areas import column_index, column_letters


class FormulaCell(NamedTuple):
    """A cell with a formula."""

    line: int
    column: int
    result_type: str
    text: str
    result: str | None


_ATTRIBUTES = r'(?: [st]="\w+")*'
_WITHOUT_FORMULA = r"><v>[^<&]*</v></c>| ?/>|><is><t[^<>]*>[^<]*</t></is></c>"


def _cell(group: str) -> str:
    """Return a pattern for a cell with a value, or with a formula that is no total and no array.

    ``group`` names the column's letters. No cell may match in two ways, or a row that fails to
    match would take exponential time.
    """
    adds = r"[^<]*(?:SU[MB]|\+[^<+]*\+)"
    has_own_column = rf"[^<]*(?:\b(?P={group})\$?[0-9]|\[)"
    may_be_total = rf"(?i:(?={adds}){has_own_column})|[^<]*&#"
    formula = rf'<f(?: \w+="(?!array)[\w:]*")*(?: ?/>|>(?!{may_be_total})[^<]*</f>)'
    with_formula = rf">{formula}(?:<v>(?!\s)[^<&]*(?<!\s)</v>|<v ?/>)?</c>"
    place = rf'r="(?P<{group}>[A-Z]{{1,3}})[0-9]{{1,7}}"'
    return rf"<c {place}{_ATTRIBUTES}(?:{_WITHOUT_FORMULA}|{with_formula})"


# A row or a cell may leave out its place if it is the next. Then the one before it must stay.
_ROWS = rf'(?:<row r="[0-9]+"[^<>]*(?<!/)>(?:{_cell("in_row")})*</row>)+(?=<row r=")'
_CELLS = rf'(?:{_cell("alone")})+(?=<c r="|</row>)'
_USUAL = re.compile(f"({_ROWS}|{_CELLS})".encode())

_PLAIN_CELL = rf'<c r="[A-Z]{{1,3}}[0-9]{{1,7}}"{_ATTRIBUTES}(?:{_WITHOUT_FORMULA})'
_PLAIN_ROWS = rf'^(?:<row r="[0-9]+"(?:[^<>]*[^<>/])?>(?:{_PLAIN_CELL})*</row>)+$'
"""Matches rows without formulas. It needs no look-ahead, so RE2 can run it, four times as fast."""

_LAST_BYTES = 1000
_DECLARATION = re.compile(rb"\A[^<]*<\?xml [^<>]*\?>")

# These search only what `_USUAL` has matched.
_LETTERS = re.compile(rb'<c r="([A-Z]+)[^>/]*>')
_LINES = re.compile(rb'<c r="[A-Z]+([0-9]+)[^>/]*>')
_SHARED_TEXT_INDICES = re.compile(rb't="s"[^>]*>(?:<f[^>]*>(?:[^<]*</f>)?)?<v>\s*(\d+)\s*<')
_DOUBTFUL_FORMULAS = re.compile(
    r'<c r="([A-Z]+)([0-9]+)"(?: s="\w+"| t="(\w+)")*><f[^>]*>(?:([^<]*)</f>)?'
    r"(<v>(0|0\.0|)</v>|<v ?/>)?</c>"
)
_CALCULATED_LETTERS = re.compile(
    rb'<c r="([A-Z]+)[^>]*><f[^>]*>(?:[^<]*</f>)?<v>(?!(?:0|0\.0|)</v>)'
)


def take_usual_cells(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yield the usual cells and rows of each block of a sheet's XML, and all the rest of it."""
    has_only_elements = True
    last_byte = b""
    for block in blocks:
        xml = last_byte + block if last_byte else _DECLARATION.sub(b"", block)
        last_byte = block[-1:]
        if _has_tag(xml, b"!") or _has_tag(xml, b"?"):
            has_only_elements = False
        yield _split(block) if has_only_elements else (b"", block)


def _split(block: bytes) -> tuple[bytes, bytes]:
    start = block.find(b'<row r="')
    stop = block.rfind(b'<row r="')
    if _is_found(_PLAIN_ROWS, rows := block[start:stop]):
        return rows, block[:start] + block[stop:]
    pieces = _USUAL.split(block)
    step = _USUAL.groups + 1
    return b"".join(pieces[1::step]), b"".join(pieces[::step])


def _is_found(pattern: str, xml: bytes) -> bool:
    """Search with RE2."""
    offsets = np.array([0, len(xml)], np.int32)
    return bool(matches(strings(np.frombuffer(xml, np.uint8), offsets), pattern)[0])


def _has_tag(xml: bytes, first: bytes) -> bool:
    """Return whether a tag starts with this byte. A search for one byte is far quicker."""
    return first in xml and b"<" + first in xml


def last_line_and_column(usual: bytes, known_column: int) -> tuple[int, int]:
    """Return how far the cells that are not empty reach, and at least ``known_column``.

    The last few cells nearly always show that. To prove it is much quicker than to measure all.
    """
    line, column = _measure(usual[-_LAST_BYTES:])
    column = max(column, known_column)
    later_column = _greater_than(column_letters(column), "A", "Z")
    later_line = _greater_than(str(line), "0", "9")
    beyond = f'<c r="(?:(?:{later_column})[0-9]+|[A-Z]+(?:{later_line}))"[^>/]*>'
    return _measure(usual) if _is_found(beyond, usual) else (line, column)


def _greater_than(number: str, lowest: str, highest: str) -> str:
    """Return a pattern for all greater numbers, whose digits run from ``lowest`` to ``highest``.

    >>> _greater_than("89", "0", "9")
    '[0-9]{3,}|[9-9][0-9]{1}'
    """
    any_digit = f"[{lowest}-{highest}]"
    as_long = (
        f"{number[:at]}[{chr(ord(digit) + 1)}-{highest}]{any_digit}{{{len(number) - at - 1}}}"
        for at, digit in enumerate(number)
        if digit != highest
    )
    return "|".join([f"{any_digit}{{{len(number) + 1},}}", *as_long])


def _measure(usual: bytes) -> tuple[int, int]:
    lines = map(int, set(_LINES.findall(usual)))
    columns = (column_index(letters.decode()) for letters in set(_LETTERS.findall(usual)))
    return max(lines, default=0), max(columns, default=-1)


def shared_text_indices(usual: bytes) -> Iterator[int]:
    """Return which of the workbook's shared texts each cell holds, for those that hold one."""
    return map(int, _SHARED_TEXT_INDICES.findall(usual))


def doubtful_formulas(usual: bytes) -> Iterator[FormulaCell]:
    """Yield the formulas that may never have been calculated: those with no result, or with 0."""
    xml = usual.decode(errors="replace") if _has_tag(usual, b"f") else ""
    for letters, line, kind, text, has_result, result in _DOUBTFUL_FORMULAS.findall(xml):
        result = result if has_result else None
        text = unescape(text).strip()
        yield FormulaCell(int(line), column_index(letters), kind or "n", text, result)


def calculated_columns(usual: bytes) -> set[int]:
    """Return the columns of all other formulas: those with a result that is not 0."""
    found = _CALCULATED_LETTERS.findall(usual) if _has_tag(usual, b"f") else []
    return {column_index(letters.decode()) for letters in set(found)}
