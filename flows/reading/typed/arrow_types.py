"""Turn a column of any Arrow type into one that a result can hold, or into text."""

import json
import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from ...arrays import dictionary_array, take, texts, to_arrow, to_numpy

_MOST_DECIMAL_DIGITS = 38
"""The widest decimal that Polars, DuckDB and Spark hold exactly."""

_INTERVAL = struct.Struct("<3I")


def with_leaves(kind: pa.DataType, leaf: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Return a type with ``leaf`` applied to each plain type in it, and only plain lists."""
    if pa.types.is_run_end_encoded(kind):
        return with_leaves(kind.value_type, leaf)
    if not kind.num_fields or pa.types.is_union(kind):
        return leaf(kind)
    children = map(kind.field, range(kind.num_fields))
    fields = [_for_polars(child.with_type(with_leaves(child.type, leaf))) for child in children]
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        return pa.map_(*fields[0].type, kind.keys_sorted)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(fields[0], kind.list_size)
    return (pa.list_ if pa.types.is_list(kind) else pa.large_list)(fields[0])


def _for_polars(field: pa.Field) -> pa.Field:
    """Give a nested Enum or Categorical of Polars unsigned indices. It panics on signed ones."""
    if pa.types.is_dictionary(field.type) and "_PL_" in str(field.metadata):
        return field.with_type(
            pa.dictionary(pa.uint32(), field.type.value_type, field.type.ordered)
        )
    return field


def storable(kind: pa.DataType) -> pa.DataType:
    """Return the type that holds the same values, and that every reader of Parquet opens."""
    return with_leaves(kind, _storable_leaf)


def _storable_leaf(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        values = storable(kind.value_type)
        if values in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
            # Small indices may be enough for each batch, and too small for all batches together.
            return pa.dictionary(pa.int32(), values, kind.ordered)
        return values.value_type if pa.types.is_dictionary(values) else values
    if pa.types.is_decimal(kind):
        precision = max(kind.precision - min(kind.scale, 0), kind.scale)
        if precision > _MOST_DECIMAL_DIGITS:
            return pa.string()
        return pa.decimal128(precision, max(kind.scale, 0))
    if pa.types.is_timestamp(kind) and re.fullmatch(r"[-+]\d\d:?(?!00)\d\d", kind.tz or ""):
        return pa.timestamp(kind.unit, "UTC")  # Polars knows offsets of whole hours only
    views = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
    return views.get(str(kind), kind)


def converted(array: pa.Array, to: pa.DataType) -> pa.Array:
    """Cast, but take nested layouts apart first: PyArrow has no cast for many of them."""
    kind = array.type
    if kind == to and "dictionary" not in str(kind):
        return array
    if pa.types.is_run_end_encoded(kind):
        rows = array.offset + np.arange(len(array))
        runs = np.searchsorted(to_numpy(array.run_ends), rows, "right")
        return take(converted(array.values, to), runs)
    if pa.types.is_dictionary(kind):
        if not pa.types.is_dictionary(to):
            return converted(array.dictionary, to).take(array.indices)
        values = converted(array.dictionary, to.value_type)
        return dictionary_array(array.indices, values).cast(to)
    if kind == pa.binary(_INTERVAL.size) and to == pa.string():
        return texts([value and _interval_text(value) for value in array.to_pylist()])
    if not kind.num_fields:
        return array.view(to) if pa.types.is_duration(to) else array.cast(to)
    if pa.types.is_struct(kind):
        children = [converted(array.field(at), field.type) for at, field in enumerate(to)]
        return pa.StructArray.from_arrays(children, fields=list(to), mask=array.is_null())
    if pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        sizes = array.value_lengths().fill_null(0).to_numpy()
        offsets = to_arrow(np.r_[0, np.cumsum(sizes)])
        values = converted(array.flatten(), to.value_type)
        return pa.LargeListArray.from_arrays(offsets, values, to, mask=array.is_null())
    buffers = array.buffers()[: to.num_buffers]
    children = [converted(array.values, to.field(0).type)]
    return pa.Array.from_buffers(to, len(array), buffers, -1, array.offset, children)


def _interval_text(stored: bytes) -> str:
    """Return a Parquet interval as text that SQL can cast back to an interval.

    >>> _interval_text(_INTERVAL.pack(0, 3, 0)), _interval_text(_INTERVAL.pack(14, 0, 1500))
    ('3 days', '14 months 1500 milliseconds')
    """
    parts = zip(_INTERVAL.unpack(stored), ("months", "days", "milliseconds"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 days"


def as_text(array: pa.Array) -> pa.Array:
    """Return values of any type as a person would read them. Nested ones become JSON."""
    if isinstance(array, pa.UuidArray):
        return texts([value and str(value) for value in array.to_pylist()])
    if isinstance(array, pa.ExtensionArray):
        return as_text(array.storage)
    if pa.types.is_duration(array.type):
        counts = array.view(pa.int64()).to_pylist()
        return texts([None if count is None else f"{count} {array.type.unit}" for count in counts])
    try:
        return array.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # nested, or bytes that are no text
        # Python's datetime has no nanoseconds, and a smaller range.
        timeless = with_leaves(array.type, lambda t: pa.string() if pa.types.is_temporal(t) else t)
        values = converted(array, timeless).to_pylist()
        return texts([None if value is None else _value_text(value) for value in values])


def _value_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_value_text)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
