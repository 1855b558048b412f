"""Parquet and Arrow IPC, whose columns keep their types."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import FileError
from ..arrays import as_text, take
from ..header import choose_column, unique_names
from ..rows import Batch, Indices, Opener, Request, Rows
from .arrow_sizes import batch_sizes

MAX_STORED_BATCH_BYTES = 2 << 30

_BATCH_ROWS = 1 << 18
_BATCH_BYTES = 32 << 20
_FIRST_ROWS = 1 << 11
_VIEWS = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}


def read_parquet(open_stream: Opener, request: Request) -> Rows:
    """Open a Parquet file, to be read page by page however large its row groups are."""
    try:
        file = pq.ParquetFile(
            open_stream(),
            pre_buffer=False,
            buffer_size=1 << 20,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's 9999-12-31 wraps around
        )
    except pa.ArrowNotImplementedError:
        return _read_with_polars("scan_parquet", open_stream, request)
    schema, metadata = file.schema_arrow, file.metadata
    n_index = choose_column(schema.names, request.column)
    name = schema.names[n_index]
    # A dot in a name would select the field of a struct.
    columns = [name] if request.only_n and "." not in name else None
    threads = metadata.num_rows > _BATCH_ROWS or len(schema) > 16

    def read() -> Iterator[pa.RecordBatch]:
        # The footer has only encoded sizes, so batches start small and grow by what they weigh.
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        fits = (_rows_that_fit(g.num_rows, g.total_byte_size) for g in groups if g.num_rows)
        most = _BATCH_ROWS if columns else min(fits, default=1)
        for batch in file.iter_batches(
            min(most, _FIRST_ROWS), columns=columns, use_threads=threads
        ):
            fitting = _rows_that_fit(len(batch), batch.get_total_buffer_size())
            file.reader.set_batch_size(min(most, fitting, 8 * len(batch)))
            yield batch

    rows = Rows(_without_views(schema), n_index, _batches(read(), name))
    if request.only_n and pa.types.is_signed_integer(schema.field(n_index).type):
        rows.ceilings = _ceilings(file.metadata, name)
    return rows


def _ceilings(metadata: pq.FileMetaData, name: str) -> list[tuple[int, int]] | None:
    """Return each row group's largest N and rows, if the statistics rule out bad values."""
    index = [metadata.schema.column(i).path for i in range(metadata.num_columns)].index(name)
    ceilings = []
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        known = group.column(index).statistics
        if known is None or not known.has_min_max or known.min < 0 or known.null_count != 0:
            return None
        ceilings.append((max(known.max, 0), group.num_rows))
    return ceilings


def read_arrow(open_stream: Opener, request: Request) -> Rows:
    """Open Arrow IPC, in its file or its stream form."""
    is_file = open_stream().read(6) == b"ARROW1"
    # The pass that wants only N comes first, so the other one need not check.
    sizes = batch_sizes(open_stream(), has_footer=is_file) if request.only_n else []
    if any(size > MAX_STORED_BATCH_BYTES for size in sizes):
        raise FileError(
            f"a batch unpacks to more than the limit of {MAX_STORED_BATCH_BYTES >> 30} GiB; "
            "write it in smaller batches, or as Parquet"
        )
    try:
        reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(open_stream())
    except pa.ArrowNotImplementedError:
        return _read_with_polars("scan_ipc" if is_file else "read_ipc_stream", open_stream, request)
    except pa.ArrowInvalid as error:
        raise FileError("it is cut short, or is not Arrow IPC (Feather 2)") from error
    stored = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
    n_index = choose_column(reader.schema.names, request.column)

    def read() -> Iterator[pa.RecordBatch]:
        for batch in stored:
            batch.validate(full=True)  # nothing has checked these offsets yet
            size = _rows_that_fit(len(batch), batch.get_total_buffer_size())
            yield from (batch.slice(start, size) for start in range(0, len(batch), size))

    schema = _without_views(reader.schema)
    return Rows(schema, n_index, _batches(read(), schema.names[n_index]))


def _read_with_polars(reader: str, open_stream: Opener, request: Request) -> Rows:
    """Open a file with Polars' 128-bit integers, which PyArrow cannot. They become text."""
    import polars as pl

    wide = pl.selectors.by_dtype(pl.Int128, pl.UInt128)
    frame = getattr(pl, reader)(open_stream()).lazy().cast({wide: pl.String})
    schema = frame.clear().collect().to_arrow().schema
    n_index = choose_column(schema.names, request.column)
    stored = (batch for part in frame.collect_batches() for batch in part.to_arrow().to_batches())
    return Rows(_without_views(schema), n_index, _batches(stored, schema.names[n_index]))


def _without_views(fields: Iterable[pa.Field]) -> pa.Schema:
    """Swap the view layouts, which Polars writes and PyArrow cannot take rows from."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, plain(kind.value_type), kind.ordered)
        if not kind.num_fields or not any(view in str(kind) for view in _VIEWS):
            return _VIEWS.get(str(kind), kind)
        children = list(_without_views(map(kind.field, range(kind.num_fields))))
        if pa.types.is_map(kind):
            return pa.map_(*children[0].type)
        if pa.types.is_struct(kind):
            return pa.struct(children)
        fixed = pa.types.is_fixed_size_list(kind)
        return pa.list_(children[0], kind.list_size) if fixed else pa.large_list(children[0])

    return pa.schema([field.with_type(plain(field.type)) for field in fields])


def _rows_that_fit(rows: int, size: int) -> int:
    """Return a batch's rows, if so many ``rows`` take ``size`` bytes."""
    return min(_BATCH_BYTES * rows // max(size, 1) + 1, _BATCH_ROWS)


def _batches(stored: Iterable[pa.RecordBatch], n_name: str) -> Iterator[Batch]:
    first_row, schema = 1, None
    for batch in stored:
        schema = schema or _without_views(batch.schema)
        batch = batch if batch.schema == schema else batch.cast(schema)
        n_index = batch.schema.get_field_index(n_name)
        others = [column for index, column in enumerate(batch.columns) if index != n_index]
        yield Batch(
            n=partial(batch.column, n_index),
            columns=others.copy,
            lines=partial(np.add, first_row),
            records=partial(_records, batch),
        )
        first_row += len(batch)


def _records(batch: pa.RecordBatch, rows: Indices) -> pa.Array:
    """Write rows as JSON objects."""
    import polars as pl

    def plain(column: pa.Array) -> pa.Array:
        kept = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
        return column if kept else as_text(column)

    names = unique_names(batch.schema.names)
    columns = [
        pl.Series(name, plain(take(c, rows))) for name, c in zip(names, batch.columns, strict=True)
    ]
    return pl.DataFrame(columns).to_struct().struct.json_encode().to_arrow().cast(pa.string())
