"""Decide whether ``1,000`` and ``1.000`` are one or a thousand, from the file's other numbers."""

from collections.abc import Set
from typing import Literal, NamedTuple

OTHER_MARK = {".": ",", ",": "."}
UNKNOWN_DELIMITER = "?"
"""Stands for the delimiter of a result that did not record it."""

Meaning = Literal["decimal", "thousands", "ambiguous"]


class Clue(NamedTuple):
    """What one number shows about a point or a comma.

    - ``42.5`` and ``1,234,567`` each show that the point is "decimal".
    - ``0.125`` and ``1234.567`` show that too, and also that it has "three decimals".
    - ``1.250`` shows nothing, and "needs a decision".
    """

    mark: str
    shows: Literal["decimal", "three decimals", "needs a decision"]


Clues = frozenset[Clue]


class Marks(NamedTuple):
    """A file's decimal and thousands marks. None means that the file does not show it."""

    decimal: str | None = None
    thousands: str | None = None

    def meaning(self, mark: str) -> Meaning:
        if mark == self.decimal:
            return "decimal"
        return "thousands" if self.decimal or mark == self.thousands else "ambiguous"


def decide_marks(clues: Set[Clue], delimiter: str | None) -> Marks:
    """Return what a file's numbers and its delimiter show.

    >>> decide_marks(set(), ",").meaning(",")
    'thousands'
    >>> decide_marks({Clue(",", "decimal")}, ",").meaning(",")
    'ambiguous'
    """
    proved = {clue.mark for clue in clues if clue.shows == "decimal"}
    if not proved:
        return Marks(thousands="," if delimiter == "," else None)
    if len(proved) > 1:
        return Marks()
    (mark,) = proved
    # Where the mark often separates thousands, a typo such as 3,00 must not turn 1,000 into 1.
    often_separates_thousands = mark == "," or delimiter in (";", UNKNOWN_DELIMITER)
    if often_separates_thousands and Clue(mark, "three decimals") not in clues:
        return Marks(thousands=OTHER_MARK[mark])
    return Marks(mark, OTHER_MARK[mark])


def undecided(clues: Set[Clue]) -> list[str]:
    """Return the marks that some number of the file needs a decision on."""
    return sorted(clue.mark for clue in clues if clue.shows == "needs a decision")


def are_read_alike(clues: Set[Clue], marks: Marks, other_marks: Marks) -> bool:
    """Return whether the numbers that gave some clues have the same values under both marks."""
    return all(marks.meaning(mark) == other_marks.meaning(mark) for mark in undecided(clues))


def notes_on_marks(clues: Set[Clue], marks: Marks) -> list[str]:
    """Return notes that say how numbers such as ``1,000`` were read."""
    texts = {
        "decimal": "have three decimals, as other numbers show; --decimal-mark overrides this",
        "thousands": "are read as thousands; --decimal-mark overrides this",
        "ambiguous": "are ambiguous; give --decimal-mark . or --decimal-mark , to read them",
    }
    return [f"numbers such as 1{m}200 {texts[marks.meaning(m)]}" for m in undecided(clues)]
