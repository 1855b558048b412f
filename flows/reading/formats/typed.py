"""What Parquet and Arrow IPC share: columns that keep their types, if a result can hold them."""

import json
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import FileError, describe, printable
from ..arrays import Indices, take, texts, to_arrow, to_numpy
from ..header import choose_column
from ..names import unique_names
from ..rows import Batch, Opener, Request, Rows, Stored

BATCH_ROWS = 1 << 18
BATCH_BYTES = 32 << 20

_MOST_DECIMAL_DIGITS = 38
"""Of what Polars, DuckDB and Spark hold exactly."""

_INTERVAL = struct.Struct("<3I")

Columns = Callable[[Sequence[int]], list[pa.Array]]


def rows_that_fit(rows: int, size: int) -> int:
    """Return a batch's rows, if so many ``rows`` take ``size`` bytes."""
    return min(BATCH_BYTES * rows // max(size, 1) + 1, BATCH_ROWS)


def with_leaves(kind: pa.DataType, leaf: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Return a type with ``leaf`` applied to each plain type in it, and only plain lists."""
    if pa.types.is_run_end_encoded(kind):
        return with_leaves(kind.value_type, leaf)
    if not kind.num_fields or pa.types.is_union(kind):
        return leaf(kind)
    children = map(kind.field, range(kind.num_fields))
    fields = [child.with_type(with_leaves(child.type, leaf)) for child in children]
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        return pa.map_(*fields[0].type, kind.keys_sorted)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(fields[0], kind.list_size)
    return (pa.list_ if pa.types.is_list(kind) else pa.large_list)(fields[0])


def _storable_leaf(kind: pa.DataType) -> pa.DataType:
    """Return the type that holds the same values, and that every reader of Parquet opens."""
    if pa.types.is_dictionary(kind):
        values = with_leaves(kind.value_type, _storable_leaf)
        if values in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
            # Small indices may fit each batch, and not all of them together.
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
        values, indices = converted(array.dictionary, to.value_type), array.indices
        if values.null_count:  # Parquet has null only among the indices
            distinct = values.dictionary_encode()
            values, indices = distinct.dictionary, distinct.indices.take(indices)
        indices = indices.cast(to.index_type)
        return pa.DictionaryArray.from_arrays(indices, values, ordered=to.ordered, safe=False)
    if kind == pa.binary(_INTERVAL.size) and to == pa.string():
        return texts([value and _interval_text(value) for value in array.to_pylist()])
    if not kind.num_fields:
        return array.cast(to)
    if pa.types.is_struct(kind):
        children = [converted(array.field(at), field.type) for at, field in enumerate(to)]
        return pa.StructArray.from_arrays(children, fields=list(to), mask=array.is_null())
    if pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        sizes = array.value_lengths().fill_null(0).to_numpy()
        offsets, values = to_arrow(np.r_[0, np.cumsum(sizes)]), array.flatten()
        values = converted(values, to.value_type)
        return pa.LargeListArray.from_arrays(offsets, values, to, mask=array.is_null())
    buffers, children = (
        array.buffers()[: to.num_buffers],
        [converted(array.values, to.field(0).type)],
    )
    return pa.Array.from_buffers(to, len(array), buffers, -1, array.offset, children)


def _interval_text(stored: bytes) -> str:
    """Spell out one of Parquet's intervals, in words that SQL casts back.

    >>> _interval_text(_INTERVAL.pack(0, 3, 0)), _interval_text(_INTERVAL.pack(14, 0, 1500))
    ('3 days', '14 months 1500 milliseconds')
    """
    parts = zip(_INTERVAL.unpack(stored), ("months", "days", "milliseconds"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 days"


def _storable_field(field: pa.Field) -> pa.Field:
    try:
        field = field.with_type(with_leaves(field.type, _storable_leaf))
        if not (pa.types.is_integer(field.type) or field.type == pa.string()):
            pq.ParquetWriter(pa.MockOutputStream(), pa.schema([field])).close()
    except (pa.ArrowException, OSError) as error:
        raise FileError(
            f"the column {printable(field.name, 60)!r} is of the type {field.type}, which Parquet "
            f"cannot hold ({describe(error)}); convert it, or leave it out"
        ) from None
    return field


def joined(pieces: list[pa.Array]) -> pa.Array:
    """Return consecutive pieces of a column as one, in the type that `typed_rows` would give it."""
    pieces = [converted(piece, with_leaves(piece.type, _storable_leaf)) for piece in pieces]
    return pieces[0] if len(pieces) == 1 else pa.concat_arrays(pieces)


class Part(NamedTuple):
    """Some rows of a typed file."""

    rows: int
    columns: Columns
    """Return some columns, each as `joined` gives it."""
    stored: Stored | None = None

    @classmethod
    def of(cls, *batches: pa.RecordBatch) -> "Part":
        def columns(indices: Sequence[int]) -> list[pa.Array]:
            return [joined([batch.column(index) for batch in batches]) for index in indices]

        return cls(sum(map(len, batches)), columns)


def typed_rows(
    schema: pa.Schema,
    count_rows: Callable[[], int],
    parts: Callable[[int], Iterable[Part]],
    request: Request,
) -> Rows:
    """Return the rows of a file with this schema. ``parts`` is told the index of N."""
    stored_width, fields = len(schema), [_storable_field(field) for field in schema]
    index = _pandas_index(schema)
    if index and index[0] not in schema.names and len(index[1]) == count_rows():
        fields.append(pa.field(index[0], pa.int64()))
    names = [field.name for field in fields]
    n_index = choose_column(names, request.options.column)

    def columns(part: Part, first: int, indices: Sequence[int]) -> list[pa.Array]:
        found = part.columns([at for at in indices if at < stored_width])
        if index and stored_width in indices:
            values = index[1][first : first + part.rows]
            numbers = to_arrow(np.arange(values.start, values.stop, values.step))
            found.insert(list(indices).index(stored_width), numbers)
        return found

    def batches() -> Iterator[Batch]:
        first = 0
        for part in parts(n_index):
            read = partial(columns, part, first)
            lines, records = partial(np.add, first + 1), partial(_records, read, names)
            yield Batch(read, lines, records, stored=part.stored)
            first += part.rows

    return Rows(pa.schema(fields), n_index, batches())


def _pandas_index(schema: pa.Schema) -> tuple[str, range] | None:
    """Return a named, evenly spaced index, which pandas keeps in the metadata alone."""
    for index in json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", []):
        if isinstance(index, dict) and index.get("name") is not None:
            return str(index["name"]), range(index["start"], index["stop"], index["step"])
    return None


def read_with_polars(reader: str, open_stream: Opener, request: Request) -> Rows:
    """Open a file with Polars' 128-bit integers, which PyArrow cannot. They become text."""
    import polars as pl

    wide = pl.selectors.by_dtype(pl.Int128, pl.UInt128)
    frame = getattr(pl, reader)(open_stream()).lazy().cast({wide: pl.String})
    stored = (batch for part in frame.collect_batches() for batch in part.to_arrow().to_batches())
    schema = frame.clear().collect().to_arrow().schema
    return typed_rows(schema, lambda: 0, lambda _: map(Part.of, stored), request)


def as_text(array: pa.Array) -> pa.Array:
    """Return values of any type as a person would read them."""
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
        # Python's own times have neither nanoseconds nor the same range.
        timeless = with_leaves(array.type, lambda t: pa.string() if pa.types.is_temporal(t) else t)
        values = converted(array, timeless).to_pylist()
        return texts([None if value is None else str(value) for value in values])


def _records(columns: Columns, names: list[str], rows: Indices) -> pa.Array:
    """Write rows as JSON objects."""
    import polars as pl

    def plain(column: pa.Array) -> pa.Array:
        kept = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
        return column if kept else as_text(column)

    chosen = (plain(take(column, rows)) for column in columns(range(len(names))))
    series = [pl.Series(*pair) for pair in zip(unique_names(names), chosen, strict=True)]
    return pl.DataFrame(series).to_struct().struct.json_encode().to_arrow().cast(pa.string())
