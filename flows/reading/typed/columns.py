"""What Parquet and Arrow IPC share: columns that keep their types, if a result can hold them."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...arrays import Indices, take, to_arrow
from ...errors import FileError, describe, printable
from ...parquet.descriptions import PANDAS, attach_descriptions, json_entry
from ...parquet.writer import StoredRowGroup
from ..headers.header import choose_column
from ..headers.names import unique_names
from ..rows import Batch, Opener, Request, RowGroupBatch, Rows
from .arrow_types import as_text, converted, storable

_T = TypeVar("_T")

BATCH_ROWS = 1 << 18
BATCH_BYTES = 32 << 20

SPARK = b"org.apache.spark."
SPARK_SCHEMA = SPARK + b"sql.parquet.row.metadata"
"""Spark's other footer entries are kept, as they say in which calendar old dates are."""


def rows_that_fit(rows: int, size: int) -> int:
    """Return how many rows fit in a batch, given that ``rows`` rows take ``size`` bytes."""
    return min(BATCH_BYTES * rows // max(size, 1) + 1, BATCH_ROWS)


def runs(pieces: Iterable[_T], share: Callable[[_T], float]) -> Iterator[list[_T]]:
    """Put small pieces together, as few rows make a poor row group. A share of 1 fills a run."""
    run: list[_T] = []
    total = 0.0
    for piece in pieces:
        total += share(piece)
        if run and total > 1:
            yield run
            run = []
            total = share(piece)
        run.append(piece)
    if run:
        yield run


def _storable_field(field: pa.Field) -> pa.Field:
    try:
        field = field.with_type(storable(field.type))
        if not (pa.types.is_integer(field.type) or field.type == pa.string()):
            pq.ParquetWriter(pa.MockOutputStream(), pa.schema([field])).close()
    except (pa.ArrowException, OSError) as error:
        raise FileError(
            f"the column {printable(field.name, 60)!r} is of the type {field.type}, which Parquet "
            f"cannot hold ({describe(error)}); convert it, or remove it"
        ) from None
    return field


def check_values(array: pa.Array, name: str) -> None:
    """Check offsets and values, which PyArrow's readers do not, and on which others would fail."""
    try:
        array.validate(full=True)
    except pa.ArrowException as error:
        raise FileError(
            f"the column {printable(name, 60)!r} is damaged ({describe(error)}); export the file "
            "again"
        ) from None


def joined(pieces: Iterable[pa.Array]) -> pa.Array:
    """Return consecutive pieces of a column as one, in the type that `typed_rows` would give it."""
    arrays = [converted(piece, storable(piece.type)) for piece in pieces]
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)


class Part(NamedTuple):
    """Some rows of a typed file."""

    rows: int
    size: int
    """The bytes that the rows take in memory, once decoded."""
    column: Callable[[int], pa.Array]
    """Return a column as `joined` gives it."""
    stored: StoredRowGroup | None = None


def parts_of(batches: Iterable[pa.RecordBatch]) -> Iterator[Part]:
    """Cut and join record batches into parts of a usual size."""

    def slices() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            rows = rows_that_fit(len(batch), batch.get_total_buffer_size())
            yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))

    def share(batch: pa.RecordBatch) -> float:
        return max(2 * len(batch) / BATCH_ROWS, float(batch.nbytes) / BATCH_BYTES, 1 / 256)

    def column(run: list[pa.RecordBatch], index: int) -> pa.Array:
        return joined(batch.column(index) for batch in run)

    for run in runs(slices(), share):
        yield Part(sum(map(len, run)), sum(batch.nbytes for batch in run), partial(column, run))


def typed_rows(
    schema: pa.Schema,
    count_rows: Callable[[], int],
    parts: Callable[[int], Iterable[Part]],
    request: Request,
    notes: Iterable[str] = (),
    wide_integers: Container[str] = (),
) -> Rows:
    """Return the rows of a file with this schema. ``parts`` is told the index of N."""
    entries = schema.metadata or {}
    fields = attach_descriptions(list(map(_storable_field, schema)), entries)
    index_name, index_values = _pandas_index(schema)
    if index_values and len(index_values) == count_rows():
        fields.append(pa.field(index_name, pa.int64()))
    names = [field.name for field in fields]
    n_index = (
        names.index("n") if request.is_result else choose_column(names, request.options.column)
    )

    def columns(part: Part, index: range, chosen: Sequence[int]) -> list[pa.Array]:
        return [part.column(at) if at < len(schema) else _range_array(index) for at in chosen]

    def batches() -> Iterator[Batch]:
        first = 0
        for part in parts(n_index):
            read = partial(columns, part, index_values[first : first + part.rows])
            lines = partial(np.add, first + 1)
            records = partial(_records, read, names)
            make = partial(RowGroupBatch, stored=part.stored) if part.stored else Batch
            yield make(read, lines, records, 2 * part.size + 32 * part.rows)
            first += part.rows

    text_notes = [
        f"the column {printable(old.name, 60)!r} is stored as text, as its numbers are too wide"
        for at, (old, new) in enumerate(zip(schema, fields, strict=False))
        if at != n_index
        if old.name in wide_integers or _count_decimals(old) > _count_decimals(new)
    ]
    detected = request.detected._replace(notes=(*text_notes, *notes))
    calendar = {
        key: entries[key] for key in entries if key.startswith(SPARK) and key != SPARK_SCHEMA
    }
    return Rows(pa.schema(fields, calendar), n_index, batches(), count_rows, detected)


def _count_decimals(field: pa.Field) -> int:
    return str(field.type).count("decimal")


def _pandas_index(schema: pa.Schema) -> tuple[str, range]:
    """Return a named, evenly spaced index, which pandas keeps in the metadata alone."""
    for index in json_entry(schema.metadata, PANDAS).get("index_columns", []):
        if isinstance(index, dict) and index.get("name") not in (None, *schema.names):
            return str(index["name"]), range(index["start"], index["stop"], index["step"])
    return "", range(0)


def _range_array(values: range) -> pa.Array:
    return to_arrow(np.arange(values.start, values.stop, values.step))


def read_with_polars(reader: str, open_stream: Opener, request: Request) -> Rows:
    """Open a file with Polars' 128-bit integers, which PyArrow cannot. They become text."""
    import polars as pl

    wide = pl.selectors.by_dtype(pl.Int128, pl.UInt128)
    as_stored = getattr(pl, reader)(open_stream()).lazy()
    frame = as_stored.cast({wide: pl.String})
    stored = (batch for part in frame.collect_batches() for batch in part.to_arrow().to_batches())
    return typed_rows(
        frame.clear().collect().to_arrow().schema,
        lambda: as_stored.select(pl.len()).collect().item(),
        lambda _: parts_of(stored),
        request,
        wide_integers=as_stored.select(wide).collect_schema(),
    )


def _records(
    columns: Callable[[range], list[pa.Array]], names: list[str], rows: Indices
) -> pa.Array:
    """Write rows as JSON objects."""
    import polars as pl

    def plain(column: pa.Array) -> pa.Array:
        kept = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
        return column if kept else as_text(column)

    chosen = (plain(take(column, rows)) for column in columns(range(len(names))))
    series = [pl.Series(*pair) for pair in zip(unique_names(names), chosen, strict=True)]
    return pl.DataFrame(series).to_struct().struct.json_encode().to_arrow().cast(pa.string())
