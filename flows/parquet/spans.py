"""A column of text, as the places of its cells in a buffer.

A reader of CSV or JSON finds these places anyway, and an Arrow array of strings holds them as
offsets. So all text can be encoded from where it lies.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from solver.kernels import Bytes

from ..arrays import Indices, Mask, Offsets, string_parts, to_mask
from ..errors import FileError

_MAX_CELL_BYTES = (1 << 30) - 1


class TextSpans(NamedTuple):
    """Cells of text that have no escapes left."""

    data: Bytes
    spans: Indices
    """Each cell as ``start << 32 | length << 2 | 1``. A null has 0 in the lowest 32 bits."""


def spans_between(data: Bytes, offsets: Offsets, present: Mask | None) -> TextSpans:
    """Return the cells that lie between consecutive offsets, with null where not ``present``."""
    starts = offsets[:-1].astype(np.int64)
    lengths = np.diff(offsets)
    if len(data) > _MAX_CELL_BYTES and lengths.max(initial=0) > _MAX_CELL_BYTES:
        raise FileError("a cell is longer than the limit of 1 GiB; shorten it")
    spans = starts << 32 | lengths.view(np.uint32) << 2 | 1
    return TextSpans(data, spans if present is None else spans * present)


def spans_of(array: pa.Array) -> TextSpans:
    """Return the cells of an Arrow array of strings or bytes."""
    present = to_mask(array.is_valid()) if array.null_count else None
    return spans_between(*string_parts(array), present)
