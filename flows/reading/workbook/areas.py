"""Rectangles of cells, and the references such as ``B2:D9`` that name them."""

import re
from functools import lru_cache
from typing import NamedTuple

_REFERENCE = re.compile(r"\$?([A-Za-z]{1,7})\$?([0-9]{1,10})")


class Area(NamedTuple):
    """The first and last line, counted from 1, and the first and last column, counted from 0."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def columns(self) -> range:
        return range(self.left, self.right + 1)

    def counted_from(self, column: int) -> "Area":
        """Return the same cells, where this column has the index 0."""
        return self._replace(left=self.left - column, right=self.right - column)


def parse_cell(reference: str) -> tuple[int, int]:
    """Return a cell's line and column.

    >>> parse_cell("AA7")
    (7, 26)
    """
    match = _REFERENCE.fullmatch(reference)
    if not match:
        raise ValueError(f"{reference[:20]!r} names no cell")
    return int(match[2]), column_index(match[1])


def parse_area(reference: str) -> Area:
    """Return the area of ``B2:D9``, or of one cell."""
    first, _, last = reference.partition(":")
    top, left = parse_cell(first)
    bottom, right = parse_cell(last or first)
    return Area(top, bottom, left, right)


@lru_cache(maxsize=1024)
def column_index(letters: str) -> int:
    """Return 0 for A, and 26 for AA."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def column_letters(index: int) -> str:
    """Return A for 0, and AA for 26."""
    return "" if index < 0 else column_letters(index // 26 - 1) + chr(ord("A") + index % 26)
