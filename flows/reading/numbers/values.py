"""Turn an N column of any type into positions, and a reason for each row that has none."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from solver.rules import MAX_N, Positions

from ...arrays import Mask, to_mask, to_numpy
from ..rows import Notation, Reason
from .decimal_marks import Clues
from .numerals import read_numerals

_TEXT = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


class Values(NamedTuple):
    """The positions and reasons that were read from a column of N."""

    positions: Positions
    """The N of each row. The value is arbitrary in a row that has a reason."""
    reasons: NDArray[np.uint8]
    clues: Clues = frozenset()
    """What the column's text shows of the decimal mark."""


def read_values(column: pa.Array, notation: Notation, numeric: Mask | None = None) -> Values:
    """Accept every value that is exactly a whole number from 0 to 2^63-1."""
    if pa.types.is_dictionary(column.type):
        return read_values(column.dictionary_decode(), notation, numeric)
    if pa.types.is_integer(column.type):
        values = _integers(column)
    elif pa.types.is_floating(column.type):
        values = _floats(column)
    elif pa.types.is_decimal(column.type):
        exact = Notation(floats_exact_below=MAX_N + 1)
        values = Values(*read_numerals(column.cast(pa.string()), np.ones(len(column), bool), exact))
    elif column.type in _TEXT:
        text = column if column.type == pa.string() else column.cast(pa.binary())
        values = Values(*read_numerals(text, numeric, notation))
    else:
        reasons = np.full(len(column), Reason.NOT_A_NUMBER, np.uint8)
        values = Values(np.zeros(len(column), np.int64), reasons)
    if column.null_count:
        values.reasons[to_mask(column.is_null())] = Reason.EMPTY
    return values


def _integers(column: pa.Array) -> Values:
    positions = to_numpy(column).astype(np.int64, copy=False)
    reason = Reason.TOO_LARGE if column.type == pa.uint64() else Reason.NEGATIVE
    return Values(positions, (positions < 0) * np.uint8(reason))


def _floats(column: pa.Array) -> Values:
    stored = to_numpy(column)
    floats = stored.astype(np.float64, copy=False)
    faults = {
        Reason.NOT_A_NUMBER: ~np.isfinite(floats),
        Reason.NEGATIVE: floats < 0,
        Reason.TOO_LARGE: floats >= 2.0**63,
        # From this size the type cannot hold odd numbers: 2^53 for float64, 2^24 for float32.
        Reason.POSSIBLY_ROUNDED: floats >= 2.0 ** (np.finfo(stored.dtype).nmant + 1),
        Reason.FRACTIONAL: floats != np.floor(floats),
    }
    reasons = np.select(list(faults.values()), list(map(np.uint8, faults)), np.uint8(0))
    return Values(np.where(reasons, 0, floats).astype(np.int64), reasons)
