"""Flat columns of text, 64-bit integers or booleans, and their values as a page holds them.

Each kind of column gives its values in plain encoding, or as a `Dictionary`, and its statistics.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from solver.kernels import Bytes

from ..arrays import Indices, Mask, read_only, to_mask, to_numpy, validity
from ..errors import OUR_FAULT, FileError
from .kernels import NULL_CODE, Codes, dictionary_codes, extreme_rows, plain_text
from .metadata import PhysicalType, Statistics
from .spans import Column, TextSpans, is_text_type, spans_of

_MAX_BOUND_BYTES = 4096
"""Longer text is not given as a chunk's minimum or maximum."""
_ALL_BYTES = 1 << 62


class Values(NamedTuple):
    """The encoded values of some rows, without the nulls."""

    encoded: memoryview
    rows: int
    present: Mask | None
    """Which rows have a value, or None if all do."""


class Dictionary(NamedTuple):
    """A column as its distinct values, and a code for each row."""

    values: Values
    codes: Codes


class Text:
    """Strings or bytes, each where it lies."""

    physical_type = PhysicalType.BYTE_ARRAY

    def __init__(self, data: Bytes, spans: Indices) -> None:
        self._data = read_only(data)
        self._spans = spans

    def take(self, rows: Indices) -> "Text":
        return Text(self._data, self._spans[rows])

    def plain(self, page_rows: int, page_bytes: int) -> Iterator[Values]:
        """Yield the values of one page after another."""
        start = 0
        while start < len(self._spans):
            values = self._encoded(self._spans[start : start + page_rows], page_bytes)
            yield values
            start += values.rows

    def _encoded(self, spans: Indices, enough_bytes: int = _ALL_BYTES) -> Values:
        encoded, rows, nulls = plain_text(self._data, spans, enough_bytes)
        return Values(encoded.data, rows, spans[:rows] & 1 == 1 if nulls else None)

    def all_values(self) -> Values:
        return self._encoded(self._spans)

    def as_dictionary(self) -> Dictionary:
        codes, first_rows = dictionary_codes(self._data, self._spans)
        return Dictionary(self._encoded(self._spans[first_rows]), codes)

    def statistics(self) -> Statistics:
        nulls = len(self._spans) - int(np.count_nonzero(self._spans & 1))
        if nulls == len(self._spans):
            return Statistics(nulls=nulls)
        least, greatest = map(self._cell, extreme_rows(self._data, self._spans))
        if max(len(least), len(greatest)) > _MAX_BOUND_BYTES:
            return Statistics(nulls=nulls)
        return Statistics(nulls=nulls, min=least, max=greatest, min_exact=True, max_exact=True)

    def _cell(self, row: int) -> bytes:
        with_length = self._encoded(self._spans[row : row + 1]).encoded
        return bytes(with_length[4:])


class CodedText:
    """Text that comes with a dictionary. That is kept as it is, as its order may have a meaning."""

    physical_type = PhysicalType.BYTE_ARRAY

    def __init__(self, values: TextSpans, codes: Codes) -> None:
        self._values = values
        self._codes = codes

    def __len__(self) -> int:
        return len(self._codes)

    def take(self, rows: Indices) -> "CodedText":
        return CodedText(self._values, self._codes[rows])

    def plain(self, page_rows: int, page_bytes: int) -> Iterator[Values]:
        """Yield the values of one page after another. Only a page is ever expanded."""
        spans = np.append(self._values.spans, 0)  # `NULL_CODE` picks this last one
        return Text(self._values.data, spans[self._codes]).plain(page_rows, page_bytes)

    def as_dictionary(self) -> Dictionary:
        return Dictionary(Text(self._values.data, self._values.spans).all_values(), self._codes)

    def statistics(self) -> Statistics:
        """Compare each value that is used once, and not once for each of its rows."""
        is_used = np.zeros(len(self._values) + 1, np.bool_)
        is_used[self._codes] = True
        statistics = Text(self._values.data, self._values.spans[is_used[:-1]]).statistics()
        statistics.nulls = int(np.count_nonzero(self._codes == NULL_CODE))
        return statistics


class Integers:
    """Signed integers of 64 bits."""

    physical_type = PhysicalType.INT64

    def __init__(self, numbers: NDArray[Any], present: Mask | None) -> None:
        self._numbers = numbers
        self._present = present

    def __len__(self) -> int:
        return len(self._numbers)

    def take(self, rows: Indices | slice) -> Self:
        present = None if self._present is None else self._present[rows]
        return type(self)(self._numbers[rows], present)

    def _without_nulls(self) -> NDArray[Any]:
        return self._numbers if self._present is None else self._numbers[self._present]

    def plain(self, page_rows: int, page_bytes: int) -> Iterator[Values]:
        """Yield the values of one page after another."""
        rows = min(page_rows, page_bytes // self._numbers.itemsize)
        for start in range(0, len(self._numbers), rows):
            yield self.take(slice(start, start + rows)).all_values()

    def all_values(self) -> Values:
        return Values(self._without_nulls().view(np.uint8).data, len(self._numbers), self._present)

    def as_dictionary(self) -> Dictionary:
        """Look the numbers up as cells of eight bytes."""
        data = read_only(self._numbers.view(np.uint8))
        spans = np.arange(0, len(data), 8) << 32 | 8 << 2 | 1
        if self._present is not None:
            spans *= self._present
        codes, first_rows = dictionary_codes(data, spans)
        return Dictionary(Integers(self._numbers[first_rows], None).all_values(), codes)

    def statistics(self) -> Statistics:
        numbers = self._without_nulls()
        nulls = len(self._numbers) - len(numbers)
        if not len(numbers):
            return Statistics(nulls=nulls)
        least = numbers.min().tobytes()
        greatest = numbers.max().tobytes()
        return Statistics(nulls=nulls, min=least, max=greatest, min_exact=True, max_exact=True)


class Booleans(Integers):
    """Booleans, which take a bit each. No plan gives them a dictionary."""

    physical_type = PhysicalType.BOOLEAN

    def all_values(self) -> Values:
        bits = np.packbits(self._without_nulls(), bitorder="little")
        return Values(bits.data, len(self._numbers), self._present)


FlatColumn = Text | CodedText | Integers


def is_flat_type(kind: pa.DataType) -> bool:
    """Return whether `as_flat` takes an Arrow array of this type."""
    if pa.types.is_dictionary(kind):
        return is_text_type(kind.value_type)
    return is_text_type(kind) or pa.types.is_int64(kind) or pa.types.is_boolean(kind)


def as_flat(column: Column | CodedText | Integers) -> FlatColumn | None:
    """Return a column as one of this module's, or None if it is of another type."""
    if isinstance(column, TextSpans):
        return Text(column.data, column.spans)
    if isinstance(column, CodedText | Integers):
        return column
    kind = column.type
    if not is_flat_type(kind):
        return None
    if pa.types.is_int64(kind):
        return Integers(to_numpy(column), validity(column))
    if pa.types.is_boolean(kind):
        return Booleans(to_mask(column), validity(column))
    if not pa.types.is_dictionary(kind):
        return as_flat(spans_of(column))
    if column.dictionary.null_count:
        raise FileError(f"a dictionary holds a null. {OUR_FAULT}")
    indices = column.indices
    codes = to_numpy(indices).astype(np.int32)
    if (present := validity(indices)) is not None:
        codes[~present] = NULL_CODE
    return CodedText(spans_of(column.dictionary), codes)
