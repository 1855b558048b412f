"""A column of text, as the places of its cells in a buffer.

A reader of CSV or JSON finds these places anyway, and an Arrow array of strings holds them as
offsets. So all text can be encoded from where it lies.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from solver.kernels import Bytes

from ..arrays import Indices, Mask, to_arrow, validity
from ..errors import FileError
from .kernels import spans_from_offsets

MAX_TEXT_BYTES = (1 << 30) - 1
"""The most text in an Arrow array that becomes spans, so that every length fits its 30 bits."""

_OFFSET_TYPES = {
    pa.string().id: np.int32,
    pa.binary().id: np.int32,
    pa.large_string().id: np.int64,
    pa.large_binary().id: np.int64,
}


@dataclass(slots=True)
class TextSpans:
    """Cells of text that have no escapes left."""

    data: Bytes
    spans: Indices
    """Each cell as ``start << 32 | length << 2 | 1``. A null has 0 in the lowest 32 bits."""

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, rows: slice | Indices | Mask) -> "TextSpans":
        return TextSpans(self.data, self.spans[rows])

    def lengths(self) -> Indices:
        return (self.spans & 0xFFFFFFFF) >> 2

    def is_present(self) -> Mask:
        """Return which cells are not null."""
        return (self.spans & 1).astype(np.bool_)


Column: TypeAlias = TextSpans | pa.Array
"""A column as the writer takes it."""


def rows_where(column: Column, is_kept: Mask) -> Column:
    """Return some rows of a column. Text is not copied."""
    if isinstance(column, TextSpans) or is_text_type(column.type):
        return spans_of(column)[is_kept]
    return column.filter(to_arrow(is_kept))


def is_text_type(kind: pa.DataType) -> bool:
    """Return whether an Arrow type is strings or bytes that lie between offsets."""
    return kind.id in _OFFSET_TYPES


def spans_between(data: Bytes, offsets: NDArray[Any], present: Mask | None) -> TextSpans:
    """Return the cells that lie between consecutive offsets, with null where not ``present``."""
    first = int(offsets[0])
    data = data[first : offsets[-1]]
    if len(data) > MAX_TEXT_BYTES:
        raise FileError(
            "a column has more text in a few rows than the limit of 1 GiB; shorten its cells"
        )
    spans = spans_from_offsets(offsets, first)
    if present is not None:
        spans *= present
    return TextSpans(data, spans)


def spans_of(array: Column) -> TextSpans:
    """Return the cells of a column of strings or bytes."""
    if isinstance(array, TextSpans):
        return array
    if not len(array):  # such an array need not have buffers
        return TextSpans(np.empty(0, np.uint8), np.empty(0, np.int64))
    _, offset_buffer, data_buffer = array.buffers()
    kind = _OFFSET_TYPES[array.type.id]
    offsets = np.frombuffer(offset_buffer, kind, array.offset + len(array) + 1)[array.offset :]
    return spans_between(np.frombuffer(data_buffer or b"", np.uint8), offsets, validity(array))
