"""Convert between NumPy and Arrow arrays without copying.

`pyarrow.array` and `to_numpy` import pandas where it is installed, which would be a third of a
small run's time.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from solver.kernels import Bytes

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Offsets = NDArray[np.int32]

_arrow_type = cache(pa.from_numpy_dtype)
_NUMPY_TYPES = {
    _arrow_type(kind).id: kind
    for kind in map(np.dtype, ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"])
}


def _bitmap(mask: Mask | None) -> pa.Buffer | None:
    return None if mask is None else pa.py_buffer(np.packbits(mask, bitorder="little"))


def to_arrow(values: NDArray[Any], valid: Mask | None = None) -> pa.Array:
    """Wrap numbers or booleans; null where ``valid`` is false."""
    return typed_array(_arrow_type(values.dtype), values, valid)


def typed_array(kind: pa.DataType, values: NDArray[Any], valid: Mask | None) -> pa.Array:
    """Wrap values that lie in memory as those of an Arrow type do."""
    data = _bitmap(values) if values.dtype == np.bool_ else pa.py_buffer(values)
    return pa.Array.from_buffers(kind, len(values), [_bitmap(valid), data])


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """View an array of numbers. Where it is null, the number is arbitrary."""
    kind = _NUMPY_TYPES[array.type.id]
    values = np.frombuffer(array.buffers()[1] or b"", kind, array.offset + len(array))
    return values[array.offset :]


def to_mask(array: pa.Array) -> Mask:
    """Return a boolean Arrow array as a NumPy array. Where it is null, the value is arbitrary."""
    return _bits(array.buffers()[1], array.offset, len(array))


def validity(array: pa.Array) -> Mask | None:
    """Return which rows of a flat array have a value, or None if all do."""
    return _bits(array.buffers()[0], array.offset, len(array)) if array.null_count else None


def _bits(bitmap: pa.Buffer | None, first: int, count: int) -> Mask:
    packed = np.frombuffer(bitmap or b"", np.uint8)[first // 8 :]
    skipped = first % 8
    return np.unpackbits(packed, count=skipped + count, bitorder="little")[skipped:].view(np.bool_)


def strings(data: Bytes, offsets: Offsets, valid: Mask | None = None) -> pa.Array:
    """Wrap UTF-8 bytes as strings, the i-th from ``offsets[i]`` to ``offsets[i + 1]``."""
    buffers = [_bitmap(valid), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def string_parts(array: pa.Array) -> tuple[Bytes, Offsets]:
    """Return a string array's buffers, read-only. This is the inverse of `strings`."""
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(
        memoryview(offsets).toreadonly(), np.int32, array.offset + len(array) + 1
    )
    return np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8), bounds[array.offset :]


def texts(values: Sequence[str | None]) -> pa.Array:
    """Return Python strings as an array, with backslash escapes for invalid Unicode."""
    encoded = [value.encode("utf-8", "backslashreplace") if value else b"" for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    valid = np.array([value is not None for value in values]) if None in values else None
    return strings(np.frombuffer(b"".join(encoded), np.uint8), offsets, valid)


def dictionary_array(indices: pa.Array, values: pa.Array) -> pa.Array:
    """Return a dictionary array whose dictionary has no null and no value twice.

    Arrow allows both, and the readers of Parquet do not.
    """
    distinct = values.dictionary_encode()
    if len(distinct.dictionary) < len(values):
        values = distinct.dictionary
        indices = distinct.indices.take(indices)
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def leaf_arrays(array: pa.Array) -> Iterator[pa.Array]:
    """Yield the arrays of plain values in an array that may be nested."""
    if not array.type.num_fields:
        yield array
        return
    for child in array.flatten() if pa.types.is_struct(array.type) else [array.values]:
        yield from leaf_arrays(child)


def take(array: pa.Array, rows: Indices) -> pa.Array:
    """Return some rows of an array of any type."""
    return array.take(to_arrow(rows))


def matches(text: pa.Array, pattern: str) -> Mask:
    """Return where a regular expression, in RE2's syntax, is found in strings."""
    import pyarrow.compute as pc

    return to_mask(pc.and_kleene(pc.match_substring_regex(text, pattern), text.is_valid()))


def read_only(data: Bytes) -> Bytes:
    """Return a read-only view. Numba would compile each kernel again for bytes that are not."""
    if not data.flags.writeable:
        return data
    view = data.view()
    view.flags.writeable = False
    return view
