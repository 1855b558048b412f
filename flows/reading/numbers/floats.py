"""Read written numbers as floats, where a float keeps every digit that is written."""

from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from solver.kernels import Bytes, U, kernel

from ...arrays import Indices, Mask, Offsets, string_parts, strings, take, to_mask, to_numpy
from .numerals import Shapes

_IS_ALPHANUMERIC_OR_SIGN = np.array(
    [bytes([byte]).isalnum() or byte in b"+-" for byte in range(256)]
)


def read_floats(shapes: Shapes) -> tuple[NDArray[np.float64], Mask]:
    """Return the floats, and where they fit."""
    fits_by_shape = shapes.per_row("fits_float").astype(bool)
    fits = fits_by_shape | (shapes.per_row("reason") == 0)
    data, offsets = _plain_forms(*string_parts(shapes.text), shapes.per_row("mark"))
    text = strings(data, offsets, fits)
    values = text.cast(pa.float64())

    # A long number was usually printed from a float, and then its float prints as the same text.
    # Only the others need the slow check.
    rows = np.flatnonzero(fits & ~fits_by_shape)
    rows = rows[to_mask(pc.not_equal(take(values, rows).cast(pa.string()), take(text, rows)))]
    fits[rows] = list(map(_survives_as_float, take(text, rows).to_pylist()))
    return to_numpy(values), fits


@kernel
def _plain_forms(data: Bytes, offsets: Offsets, marks: Indices) -> tuple[Bytes, Offsets]:
    """Drop padding and grouping, and turn each number's decimal mark into a point."""
    plain = np.empty_like(data)
    ends = np.zeros_like(offsets)
    size = U(0)
    for row, mark in enumerate(marks):
        for at in range(U(offsets[row]), U(offsets[row + 1])):
            is_mark = data[at] == mark
            plain[size] = ord(".") if is_mark else data[at]
            size += U(is_mark or _IS_ALPHANUMERIC_OR_SIGN[data[at]])
        ends[row + 1] = size
    return plain, ends


def _survives_as_float(text: str) -> bool:
    """Return whether a number comes back when its float is printed with as many digits.

    >>> _survives_as_float("0.10000000000000001"), _survives_as_float("9.007199254740993e15")
    (True, False)
    """
    mantissa = text.lower().partition("e")[0].lstrip("+-")
    if "." in mantissa:
        mantissa = mantissa.rstrip("0")
    digits = len(mantissa.replace(".", "").lstrip("0"))
    try:
        return not digits or Decimal(f"{float(text):.{digits - 1}e}") == Decimal(text)
    except InvalidOperation:  # its exponent is past any limit
        return False
