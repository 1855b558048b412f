"""What Parquet and Arrow IPC share: columns that keep their types, if a result can hold them."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...arrays import Indices, take, to_arrow
from ...errors import FileError, describe, printable
from ...parquet.writer import StoredRowGroup
from ..headers.header import choose_column
from ..headers.names import unique_names
from ..rows import Batch, Opener, Request, RowGroupBatch, Rows
from .arrow_types import as_text, converted, storable

BATCH_ROWS = 1 << 18
BATCH_BYTES = 32 << 20

Columns = Callable[[Sequence[int]], list[pa.Array]]


def rows_that_fit(rows: int, size: int) -> int:
    """Return how many rows fit in a batch, given that ``rows`` rows take ``size`` bytes."""
    return min(BATCH_BYTES * rows // max(size, 1) + 1, BATCH_ROWS)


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


def joined(pieces: list[pa.Array]) -> pa.Array:
    """Return consecutive pieces of a column as one, in the type that `typed_rows` would give it."""
    pieces = [converted(piece, storable(piece.type)) for piece in pieces]
    return pieces[0] if len(pieces) == 1 else pa.concat_arrays(pieces)


class Part(NamedTuple):
    """Some rows of a typed file."""

    rows: int
    size: int
    """The bytes that the rows take in memory, once decoded."""
    columns: Columns
    """Return some columns, each as `joined` gives it."""
    stored: StoredRowGroup | None = None

    @classmethod
    def of(cls, *batches: pa.RecordBatch) -> "Part":
        def columns(indices: Sequence[int]) -> list[pa.Array]:
            return [joined([batch.column(index) for batch in batches]) for index in indices]

        return cls(sum(map(len, batches)), sum(batch.nbytes for batch in batches), columns)


def typed_rows(
    schema: pa.Schema,
    count_rows: Callable[[], int],
    parts: Callable[[int], Iterable[Part]],
    request: Request,
) -> Rows:
    """Return the rows of a file with this schema. ``parts`` is told the index of N."""
    stored_width = len(schema)
    fields = [_storable_field(field) for field in schema]
    index = _pandas_index(schema)
    if index and index[0] not in schema.names and len(index[1]) == count_rows():
        fields.append(pa.field(index[0], pa.int64()))
    names = [field.name for field in fields]
    n_index = (
        names.index("n") if request.is_result else choose_column(names, request.options.column)
    )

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
            lines = partial(np.add, first + 1)
            records = partial(_records, read, names)
            make = partial(RowGroupBatch, stored=part.stored) if part.stored else Batch
            yield make(read, lines, records, 2 * part.size + 32 * part.rows)
            first += part.rows

    notes = [
        _text_note(before.name)
        for index, (before, after) in enumerate(zip(schema, fields, strict=False))
        if index != n_index and str(before.type).count("decimal") > str(after.type).count("decimal")
    ]
    return Rows(
        pa.schema(fields),
        n_index,
        batches(),
        count_rows,
        replace(request.detected, notes=tuple(notes)),
    )


def _text_note(name: str) -> str:
    return f"the column {printable(name, 60)!r} is stored as text, as its numbers are too wide"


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
    as_stored = getattr(pl, reader)(open_stream()).lazy()
    frame = as_stored.cast({wide: pl.String})
    stored = (batch for part in frame.collect_batches() for batch in part.to_arrow().to_batches())
    schema = frame.clear().collect().to_arrow().schema
    rows = typed_rows(
        schema,
        lambda: as_stored.select(pl.len()).collect().item(),
        lambda _: map(Part.of, stored),
        request,
    )
    n_name = schema.names[rows.n_index]
    notes = [_text_note(name) for name in as_stored.select(wide).collect_schema() if name != n_name]
    rows.detected = replace(rows.detected, notes=(*rows.detected.notes, *notes))
    return rows


def _records(columns: Columns, names: list[str], rows: Indices) -> pa.Array:
    """Write rows as JSON objects."""
    import polars as pl

    def plain(column: pa.Array) -> pa.Array:
        kept = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
        return column if kept else as_text(column)

    chosen = (plain(take(column, rows)) for column in columns(range(len(names))))
    series = [pl.Series(*pair) for pair in zip(unique_names(names), chosen, strict=True)]
    return pl.DataFrame(series).to_struct().struct.json_encode().to_arrow().cast(pa.string())
