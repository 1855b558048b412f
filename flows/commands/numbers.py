"""N as it is typed on the command line."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from solver import MAX_N
from solver.rules import Positions

from ..arrays import texts
from ..errors import UsageError, printable
from ..reading.numbers.numerals import read_numerals
from ..reading.rows import Notation, Reason

_POWER = re.compile(
    r"(?a)(?P<base>\d{1,19}) (?:\^|\*\*) (?P<exponent>\d{1,19}) (?P<offset>[-+]\d{1,19})?",
    re.VERBOSE,
)
"""Matches 2^62, 2**62 and 2^63-1."""

_LARGEST_EXPONENT = 128
"""A larger exponent gives the same outcome as this one, and could take long to compute."""


def complaint(text: str, reason: int) -> str:
    """Return a message that says why a text is not a valid N."""
    return (
        f"{printable(text.strip(), 60)!r} is {Reason(reason).label}; give a whole number from 0 "
        f"to {MAX_N}, written like 1000000, 1e6 or 10^6"
    )


def read_with_powers(words: pa.Array) -> tuple[Positions, NDArray[np.uint8]]:
    """Return each word's N and reason. The rules are those for files, and powers are allowed."""
    positions, reasons, _ = read_numerals(words, None, Notation())
    for index in np.flatnonzero(reasons == Reason.NOT_A_NUMBER).tolist():
        power = _POWER.fullmatch(words[index].as_py().strip())
        if not power:
            continue
        exponent = min(int(power["exponent"]), _LARGEST_EXPONENT)
        value = int(power["base"]) ** exponent + int(power["offset"] or 0)
        row = slice(index, index + 1)
        positions[row], reasons[row], _ = read_numerals(texts([str(value)]), None, Notation())
    return positions, reasons


def parse_positions(arguments: Sequence[str]) -> Positions:
    """Return the N of each argument, or refuse them all if one is invalid."""
    positions, reasons = read_with_powers(texts(arguments))
    for argument, reason in zip(arguments, reasons, strict=True):
        if reason:
            raise UsageError(complaint(argument, reason))
    return positions
