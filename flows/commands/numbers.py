"""N as it is typed on the command line."""

from collections.abc import Sequence

import numpy as np

from solver import MAX_N
from solver.rules import Positions

from ..arrays import texts
from ..errors import UsageError, printable
from ..reading.numerals import read_numerals
from ..reading.rows import Notation, Reason


def complaint(text: str, reason: int) -> str:
    """Return a message that says why a text is not a valid N."""
    return (
        f"{printable(text.strip(), 60)!r} is {Reason(reason).label}; "
        f"N is a whole number from 0 to {MAX_N}, in plain digits if in doubt"
    )


def parse_positions(arguments: Sequence[str]) -> Positions:
    """Read each argument by the rules for files, or refuse them all."""
    positions, reasons, _ = read_numerals(texts(arguments), None, Notation())
    for index in np.flatnonzero(reasons)[:1]:
        raise UsageError(complaint(arguments[index], reasons[index]))
    return positions
